//! A store on a PostgreSQL server.

mod connections;
mod parameters;
mod target;
mod tunnel;

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection, Row as _};

use self::connections::{Connections, Lease};
use self::parameters::Parameters;
use self::target::{Target, TlsMode};
use self::tunnel::Tunnel;
use super::db::{self, Durability, Row, Value};
use super::{ACQUIRE_TIMEOUT, IfMissing, Result, Store, StoreError};

/// The lock is advisory, and not on a row, so that it also orders the instances that create the
/// tables. The timeouts free it from an instance that has frozen while holding it.
const BEGIN: &str = "\
    BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL lock_timeout = '20s'; \
    SET LOCAL idle_in_transaction_session_timeout = '10s'; \
    SELECT pg_advisory_xact_lock(8316003855878885235)";
const WRITTEN: &str = "SET LOCAL synchronous_commit = off";
const SYNCED: &str = "SELECT set_config('synchronous_commit', 'on', true) \
    WHERE current_setting('synchronous_commit') = 'off'";

/// For a read, which may be large, and for the lock, which the server gives up on sooner.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// For one statement of a write. Every other write waits meanwhile.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

impl Store {
    /// Opens the PostgreSQL database at `url`, creating or upgrading its tables as needed. It uses
    /// up to nine connections, and the database must be in UTF-8.
    ///
    /// The URL and the `PG*` variables are read as libpq reads them, and an option that cannot be
    /// honoured is refused. Beyond loopback and unix sockets, `sslmode` defaults to `verify-full`.
    pub async fn postgres(url: &str) -> Result<Self> {
        Self::open_postgres(url, IfMissing::Create).await
    }

    /// As [`postgres`](Self::postgres), but an empty database is [`StoreError::Missing`].
    pub async fn existing_postgres(url: &str) -> Result<Self> {
        Self::open_postgres(url, IfMissing::Refuse).await
    }

    /// The host and port at which [`postgres`](Self::postgres) finds the server of `url`, by its
    /// name and by `hostaddr`. Behind a unix socket, it is taken to listen on `localhost` too.
    pub fn postgres_addresses(url: &str) -> Result<Vec<(String, u16)>> {
        let Target { options, address, .. } = target_of(url)?;
        let mut addresses = Vec::new();
        for host in [options.get_host(), &address] {
            let host = if host.starts_with('/') { "localhost" } else { host };
            addresses.push((host.to_lowercase(), options.get_port()));
        }
        addresses.dedup();
        Ok(addresses)
    }

    async fn open_postgres(url: &str, if_missing: IfMissing) -> Result<Self> {
        let target = target_of(url)?;
        let (options, tunnel) = with_timeout(ACQUIRE_TIMEOUT, connect_once(target)).await?;
        let pool = |size| {
            let connections = Connections::new(options.clone(), size);
            db::Pool::Postgres(Pool { connections, _tunnel: tunnel.clone() })
        };
        Self::start(pool(8), pool(1), if_missing).await
    }
}

/// Gives up on a server that has fallen silent.
async fn with_timeout<T, E: Into<StoreError>>(
    limit: Duration,
    asking: impl Future<Output = std::result::Result<T, E>>,
) -> Result<T> {
    match tokio::time::timeout(limit, asking).await {
        Ok(answer) => answer.map_err(Into::into),
        Err(_) => Err(StoreError::unavailable(format!("it gave no answer within {limit:?}"))),
    }
}

/// A standby takes no writes, and may still show a grant that has been revoked.
async fn refuse_standby(connection: &mut PgConnection) -> Result<()> {
    match fetch(connection, "SELECT 1 WHERE pg_is_in_recovery()", vec![]).await?.is_empty() {
        true => Ok(()),
        false => Err(StoreError::unavailable("the server is a standby; connect to the primary")),
    }
}

fn target_of(url: &str) -> Result<Target> {
    let environment = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
    Target::new(&Parameters::read(url, &environment)?)
}

/// Finds out whether the database can be reached and used, and returns the way to it.
async fn connect_once(target: Target) -> Result<(PgConnectOptions, Option<Arc<Tunnel>>)> {
    // The store has no floats, and PgBouncer refuses a connection that sets their digits.
    let options = target.options.clone().disable_statement_logging().extra_float_digits(None);
    let (options, tunnel) = match &target.tls_mode {
        TlsMode::None => (options.ssl_mode(PgSslMode::Disable), None),
        TlsMode::IfOffered => (options.ssl_mode(PgSslMode::Prefer), None),
        TlsMode::Unverified => (options.ssl_mode(PgSslMode::Require), None),
        TlsMode::SystemRoots => (options.ssl_mode(PgSslMode::VerifyFull), None),
        TlsMode::OwnRoots { file, check_name } => {
            let tunnel = Tunnel::open(&target, file, *check_name).await?;
            (options.socket(tunnel.folder()).ssl_mode(PgSslMode::Disable), Some(Arc::new(tunnel)))
        }
    };

    let mut connection = options.connect().await.map_err(|error| match error {
        // rustls's errors come as invalid data.
        sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::InvalidData => no_tls(cause),
        sqlx::Error::Tls(cause) => no_tls(cause),
        error => error.into(),
    })?;
    refuse_standby(&mut connection).await?;
    let encoding = db::only(fetch(&mut connection, "SHOW server_encoding", vec![]).await?)?;
    connection.close().await?;
    match encoding.text(0)? {
        "UTF8" => Ok((options, tunnel)),
        other => Err(StoreError::Refused(format!(
            "the database's encoding is {other}, and SharedOS needs UTF-8; make one with \
             `createdb --encoding=UTF8 --template=template0`, and restore any dump into it"
        ))),
    }
}

fn no_tls(cause: impl std::fmt::Display) -> StoreError {
    StoreError::unavailable(format!(
        "no trusted TLS connection could be made: {cause}; use the host name in the server's \
         certificate and name its authority with sslrootcert, or on a network that you trust \
         set sslmode=disable"
    ))
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::unavailable(error)
    }
}

async fn fetch(connection: &mut PgConnection, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
    // Every statement is this crate's own text, and every value is bound.
    let query =
        values.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, value| match value {
            Value::Int(number) => query.bind(number),
            Value::Text(text) => query.bind(text),
        });
    let rows = query.fetch_all(connection).await?.into_iter().map(|row| {
        let value = |n| row.try_get(n).map(Value::Text).or_else(|_| row.try_get(n).map(Value::Int));
        Row((0..row.len()).map(|n| value(n).ok()).collect())
    });
    Ok(rows.collect())
}

#[derive(Clone)]
pub(super) struct Pool {
    connections: Arc<Connections>,
    /// Kept open for as long as a connection may be made.
    _tunnel: Option<Arc<Tunnel>>,
}

impl Pool {
    pub(super) async fn query(&self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
        let mut lease = self.connections.lease().await?;
        let rows = with_timeout(READ_TIMEOUT, fetch(&mut lease.connection, sql, values)).await?;
        lease.release();
        Ok(rows)
    }

    pub(super) async fn begin(&self, durability: Durability) -> Result<Transaction> {
        let setting = if durability == Durability::Synced { SYNCED } else { WRITTEN };
        let begin = AssertSqlSafe(format!("{BEGIN}; {setting}"));
        let mut lease = self.connections.lease().await?;
        with_timeout(READ_TIMEOUT, lease.connection.execute(begin)).await?;
        Ok(Transaction(lease))
    }

    pub(super) async fn close(&self) {
        self.connections.close().await;
    }
}

pub(super) struct Transaction(Lease);

impl Transaction {
    pub(super) async fn query(&mut self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
        with_timeout(WRITE_TIMEOUT, fetch(&mut self.0.connection, sql, values)).await
    }

    /// It has no deadline, since a migration takes as long as its tables need.
    pub(super) async fn script(&mut self, sql: &'static str) -> Result<()> {
        Ok(self.0.connection.execute(sql).await.map(drop)?)
    }

    pub(super) async fn commit(mut self) -> Result<()> {
        match with_timeout(WRITE_TIMEOUT, self.0.connection.execute("COMMIT")).await {
            Ok(_) => self.0.release(),
            Err(StoreError::Unavailable(cause)) => {
                let doubt = format!("a commit may or may not have taken effect: {cause}");
                return Err(StoreError::unavailable(doubt));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
