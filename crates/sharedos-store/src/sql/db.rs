//! One interface to both databases. Statements use what both share: `$1` parameters, and columns
//! of text or 64-bit integers.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sharedos_ports::{Address, Digest, GrantId, Id, Namespace, NamespaceId, Timestamp};

#[cfg(feature = "postgres")]
use super::postgres;
#[cfg(feature = "sqlite")]
use super::sqlite;
use super::{Result, StoreError};

/// Expands `$body` once for each database.
macro_rules! each {
    ($value:expr, $inner:ident => $body:expr) => {
        match $value {
            #[cfg(feature = "sqlite")]
            Self::Sqlite($inner) => $body,
            #[cfg(feature = "postgres")]
            Self::Postgres($inner) => $body,
        }
    };
}

/// For operations that only SQLite needs.
macro_rules! if_sqlite {
    ($value:expr, $inner:ident => $body:expr, $otherwise:expr) => {
        match $value {
            #[cfg(feature = "sqlite")]
            Self::Sqlite($inner) => $body,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => $otherwise,
        }
    };
}

/// A list of parameters.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::db::Value::from($value)),*] };
}
pub(super) use values;

#[derive(Clone)]
pub(super) enum Pool {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlite::Pool),
    #[cfg(feature = "postgres")]
    Postgres(postgres::Pool),
}

/// Shows nothing, since the options hold a password.
impl std::fmt::Debug for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}

/// What a commit waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Durability {
    /// It survives the death of this process. The next sync covers it too, since there is one log.
    Written,
    /// It survives a power cut.
    Synced,
}

pub(super) enum Transaction {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlite::Lease),
    #[cfg(feature = "postgres")]
    Postgres(postgres::Transaction),
}

impl Pool {
    pub(super) async fn query(&self, sql: &'static str, values: Vec<Value>) -> Result<Vec<Row>> {
        each!(self, pool => pool.query(sql, values).await)
    }

    /// Runs `sql`, which has `namespace` for `$1` and ends with `IN`, on all of `ids`.
    pub(super) async fn query_each(
        &self,
        sql: &'static str,
        namespace: &NamespaceId,
        ids: &[GrantId],
    ) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for ids in ids.chunks(256) {
            // Each length is another prepared statement, so the list is padded to one of a few.
            let length = ids.len().next_power_of_two();
            let marks: Vec<_> = (2..length + 2).map(|n| format!("${n}")).collect();
            let sql = format!("{sql} ({})", marks.join(","));
            let mut values = values![namespace];
            values.extend(ids.iter().cycle().take(length).map(Value::from));
            rows.extend(each!(self, pool => pool.query(&sql, values).await)?);
        }
        Ok(rows)
    }

    /// As [`query`](Self::query), for a lookup by key that every turn makes.
    pub(super) async fn query_inline(
        &self,
        sql: &'static str,
        values: Vec<Value>,
    ) -> Result<Vec<Row>> {
        if_sqlite!(self, pool => pool.query_inline(sql, values).await, self.query(sql, values).await)
    }

    /// Begins the only write in progress, among all processes.
    pub(super) async fn begin(&self, durability: Durability) -> Result<Transaction> {
        Ok(match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(pool) => Transaction::Sqlite(pool.begin(durability)?),
            #[cfg(feature = "postgres")]
            Self::Postgres(pool) => Transaction::Postgres(pool.begin(durability).await?),
        })
    }

    /// Brings all that has been committed to the disk. PostgreSQL does so by itself, within a second.
    pub(super) fn sync(&self) -> Result<()> {
        if_sqlite!(self, pool => pool.sync(), Ok(()))
    }

    /// Runs the task that writes.
    pub(super) fn spawn(&self, writer: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => sqlite::spawn(writer)?,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => drop(tokio::spawn(writer)),
        }
        Ok(())
    }

    /// Copies what has been committed from SQLite's log into its main file, where it survives the
    /// loss of that log. The commits are durable already, so a failure here fails nothing.
    pub(super) async fn checkpoint(&self) {
        if_sqlite!(self, pool => drop(pool.query("PRAGMA wal_checkpoint(FULL)", vec![]).await), ());
    }

    /// Checkpoints and then empties SQLite's log, which still holds what rows no longer do. If a
    /// reader is in the way, later writes overwrite the log instead.
    pub(super) async fn empty_log(&self) {
        if_sqlite!(self, pool => drop(pool.query("PRAGMA wal_checkpoint(TRUNCATE)", vec![]).await), ());
    }

    /// Returns the space of deleted rows to the system. PostgreSQL keeps it for new rows.
    pub(super) async fn shrink(&self) -> Result<()> {
        if_sqlite!(self, pool => pool.shrink().await?, ());
        self.empty_log().await;
        Ok(())
    }

    pub(super) fn release_reserve(&self) {
        if_sqlite!(self, pool => pool.reserve().release(), ());
    }

    pub(super) fn restore_reserve(&self) {
        if_sqlite!(self, pool => pool.reserve().restore(), ());
    }

    pub(super) fn check_room(&self) -> Result<()> {
        if_sqlite!(self, pool => pool.reserve().check_room(), Ok(()))
    }

    /// Whether a crash that loses a commit ends this process too.
    pub(super) fn is_in_process(&self) -> bool {
        if_sqlite!(self, _pool => true, false)
    }

    pub(super) fn is_replaced(&self) -> bool {
        if_sqlite!(self, pool => pool.is_replaced(), false)
    }

    pub(super) async fn close(&self) {
        each!(self, pool => pool.close().await);
    }
}

impl Transaction {
    pub(super) async fn query(&mut self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
        each!(self, open => open.query(sql, values).await)
    }

    /// Inserts rows of `width` values each, many to a statement.
    pub(super) async fn insert(
        &mut self,
        table: &'static str,
        width: usize,
        values: Vec<Value>,
    ) -> Result<()> {
        let mut values = values.into_iter();
        while values.len() >= width {
            let chunk: Vec<_> = values.by_ref().take(width * 64).collect();
            let marks: Vec<_> = (1..=chunk.len()).map(|n| format!("${n}")).collect();
            let rows: Vec<_> = marks.chunks(width).map(|row| row.join(",")).collect();
            let sql = format!("INSERT INTO {table} VALUES ({})", rows.join("),("));
            self.query(&sql, chunk).await?;
        }
        Ok(())
    }

    pub(super) async fn script(&mut self, sql: &'static str) -> Result<()> {
        each!(self, open => open.script(sql).await)
    }

    pub(super) async fn commit(self) -> Result<()> {
        each!(self, open => open.commit().await)
    }
}

pub(super) enum Value {
    Int(i64),
    Text(String),
}

impl Value {
    pub(super) fn json(value: &impl Serialize) -> Result<Self> {
        serde_json::to_string(value).map(Self::Text).map_err(StoreError::unavailable)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

/// In microseconds.
impl From<Timestamp> for Value {
    fn from(at: Timestamp) -> Self {
        Self::Int(jiff::Timestamp::from(at).as_microsecond())
    }
}

macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl From<&$type> for Value {
            fn from(value: &$type) -> Self {
                Self::Text(value.to_string())
            }
        }
    )*};
}
as_text!(str, Address, Digest, GrantId, Id, Namespace, NamespaceId);

/// `None` stands for a value of any other type.
pub(super) struct Row(pub(super) Vec<Option<Value>>);

fn damaged(problem: impl ToString) -> StoreError {
    StoreError::Damaged(problem.to_string())
}

impl Row {
    pub(super) fn int(&self, column: usize) -> Result<i64> {
        match self.0.get(column) {
            Some(Some(Value::Int(number))) => Ok(*number),
            _ => Err(damaged("expected a number")),
        }
    }

    pub(super) fn count(&self, column: usize) -> Result<u64> {
        self.int(column)?.try_into().map_err(damaged)
    }

    pub(super) fn time(&self, column: usize) -> Result<Timestamp> {
        // `Timestamp::MAX` has a fraction of a second, which jiff does not take in microseconds.
        let nanoseconds = i128::from(self.int(column)?) * 1000;
        jiff::Timestamp::from_nanosecond(nanoseconds).map(Timestamp::from).map_err(damaged)
    }

    pub(super) fn text(&self, column: usize) -> Result<&str> {
        match self.0.get(column) {
            Some(Some(Value::Text(text))) => Ok(text),
            _ => Err(damaged("expected text")),
        }
    }

    pub(super) fn parse<T: std::str::FromStr<Err: ToString>>(&self, column: usize) -> Result<T> {
        self.text(column)?.parse().map_err(damaged)
    }

    pub(super) fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(self.text(column)?).map_err(damaged)
    }
}

/// The row of a query that always has one.
pub(super) fn only(mut rows: Vec<Row>) -> Result<Row> {
    rows.pop().ok_or_else(|| damaged("a row is missing"))
}
