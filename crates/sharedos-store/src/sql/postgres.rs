//! A store on a PostgreSQL server.

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgExecutor, Row as _};

use super::db::{self, Row, Value};
use super::{IfMissing, PATIENCE, Result, Store, StoreError};

/// The lock is advisory, and not on a row, so that it also orders the instances that create the
/// tables. The timeouts free it from an instance that has frozen while holding it.
const BEGIN: &str = "\
    BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL lock_timeout = '20s'; \
    SET LOCAL idle_in_transaction_session_timeout = '10s'; \
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'; \
    SELECT pg_advisory_xact_lock(8316003855878885235)";

impl Store {
    /// Opens the PostgreSQL database at `url`, creating or upgrading its tables as needed. The URL
    /// takes libpq's `sslmode` and `sslrootcert`. It uses up to nine connections.
    pub async fn postgres(url: &str) -> Result<Self> {
        Self::open_postgres(url, IfMissing::Create).await
    }

    /// As [`postgres`](Self::postgres), but an empty database is [`StoreError::Missing`].
    pub async fn existing_postgres(url: &str) -> Result<Self> {
        Self::open_postgres(url, IfMissing::Refuse).await
    }

    async fn open_postgres(url: &str, if_missing: IfMissing) -> Result<Self> {
        let options = url.parse::<PgConnectOptions>()?.disable_statement_logging();
        // A pool would try again and again, and then report only that it had waited.
        let first = tokio::time::timeout(PATIENCE, options.connect()).await;
        first.map_err(StoreError::unavailable)??.close().await?;
        let pool = |size| {
            let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(PATIENCE);
            db::Pool::Postgres(Pool(pool.connect_lazy_with(options.clone())))
        };
        Self::start(pool(8), pool(1), if_missing).await
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::unavailable(error)
    }
}

async fn fetch(executor: impl PgExecutor<'_>, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
    // Every statement is this crate's own text, and every value is bound.
    let query =
        values.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, value| match value {
            Value::Int(number) => query.bind(number),
            Value::Text(text) => query.bind(text),
        });
    let rows = query.fetch_all(executor).await?.into_iter().map(|row| {
        let value = |n| row.try_get(n).map(Value::Text).or_else(|_| row.try_get(n).map(Value::Int));
        Row((0..row.len()).map(|n| value(n).ok()).collect())
    });
    Ok(rows.collect())
}

#[derive(Clone)]
pub(super) struct Pool(sqlx::PgPool);

impl Pool {
    pub(super) async fn query(&self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
        fetch(&self.0, sql, values).await
    }

    pub(super) async fn begin(&self) -> Result<Transaction> {
        Ok(Transaction(self.0.begin_with(BEGIN).await?))
    }

    pub(super) async fn close(&self) {
        self.0.close().await;
    }
}

pub(super) struct Transaction(sqlx::PgTransaction<'static>);

impl Transaction {
    pub(super) async fn query(&mut self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
        fetch(&mut *self.0, sql, values).await
    }

    pub(super) async fn script(&mut self, sql: &'static str) -> Result<()> {
        Ok(sqlx::raw_sql(sql).execute(&mut *self.0).await.map(drop)?)
    }

    pub(super) async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }
}
