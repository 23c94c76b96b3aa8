//! A store in a file.
//!
//! SQLite is called directly, on the writer's own thread. A driver that hands each statement to
//! another thread spends more time on that than on the commit.

mod reserve;
mod watch;

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::types::{Value as Stored, ValueRef};
use rusqlite::{Connection, OpenFlags, params_from_iter};
use tokio::sync::Semaphore;

use self::reserve::Reserve;
use self::watch::Watch;
use super::db::{self, Durability, Row, Value};
use super::{ACQUIRE_TIMEOUT, IfMissing, Result, Store, StoreError};

/// On macOS a sync without `fullfsync` stops at the drive's cache. The system caches the file too,
/// so a small cache of our own loses little. What is deleted is overwritten, since the arguments of
/// an answered request would otherwise stay in free pages.
const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
    PRAGMA fullfsync = ON; PRAGMA cache_size = -512; PRAGMA secure_delete = ON";

impl Store {
    /// Opens the SQLite database at `path`, creating or upgrading it as needed. A file or folder
    /// that this creates is private to the user, and git ignores such a folder.
    ///
    /// If the file is later deleted, replaced or restored, every call is [`StoreError::Replaced`].
    pub async fn sqlite(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_sqlite(path.as_ref(), IfMissing::Create).await
    }

    /// As [`sqlite`](Self::sqlite), but a file that is missing or holds no store is [`StoreError::Missing`].
    pub async fn existing_sqlite(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_sqlite(path.as_ref(), IfMissing::Refuse).await
    }

    async fn open_sqlite(path: &Path, if_missing: IfMissing) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let opened = blocking(move || {
            // Switching to WAL does not wait for other processes, so they take turns here.
            let turn = prepare(&path, if_missing)?;
            let reserve = Reserve::beside(&path);
            reserve.release_for_wal();
            let (watch, connection) = Watch::start(&path, || connect(&path, if_missing))?;
            reserve.restore();
            let writing = Pool::new(path, Arc::new(watch));
            writing.0.idle.lock().push(writing.watched(connection));
            Ok((turn, writing))
        });
        let (_turn, writing) = opened.await?;
        let readers = Pool::new(writing.0.path.clone(), Arc::clone(&writing.0.watch));
        Self::start(db::Pool::Sqlite(readers), db::Pool::Sqlite(writing), if_missing).await
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::unavailable(error)
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(StoreError::unavailable)?
}

/// Runs `writer` on a thread that it may block.
pub(super) fn spawn(writer: impl Future<Output = ()> + Send + 'static) -> io::Result<()> {
    let run = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .map(|it| it.block_on(writer))
    };
    std::thread::Builder::new().name("sqlite".to_owned()).spawn(run).map(drop)
}

/// Creates what is missing, and locks the folder.
fn prepare(path: &Path, if_missing: IfMissing) -> Result<File> {
    if if_missing == IfMissing::Refuse && is_missing_or_empty(path)? {
        return Err(StoreError::Missing);
    }
    let folder = path.parent().ok_or(io::Error::from(ErrorKind::IsADirectory))?;
    if !folder.exists() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        std::fs::write(folder.join(".gitignore"), "*\n")?;
    }
    let lock = File::open(folder)?;
    // Any reader of the folder can hold this lock, and that must not block a revocation.
    if !lock_with_timeout(&lock)? && is_missing_or_empty(path)? {
        let problem =
            format!("another process has locked {} for {ACQUIRE_TIMEOUT:?}", folder.display());
        return Err(StoreError::unavailable(problem));
    }
    match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        created => created.and_then(|_| lock.sync_all())?,
    }
    if is_missing_or_empty(path)? {
        // These are left from an earlier store, and a process that had it open may still use them.
        for file in watch::wal_files(path)?.iter().filter(|file| file.exists()) {
            std::fs::remove_file(file)?;
        }
    }
    Ok(lock)
}

fn lock_with_timeout(folder: &File) -> io::Result<bool> {
    let began = Instant::now();
    while began.elapsed() < ACQUIRE_TIMEOUT {
        match folder.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Ok(false)
}

fn is_missing_or_empty(path: &Path) -> io::Result<bool> {
    Ok(!path.try_exists()? || path.metadata()?.len() == 0)
}

fn connect(path: &Path, if_missing: IfMissing) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.busy_timeout(ACQUIRE_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(32);
    // The settings below would change another program's database for good.
    if if_missing == IfMissing::Refuse && !connection.table_exists(None, c"replays")? {
        return Err(StoreError::Missing);
    }
    if is_missing_or_empty(path)? {
        // This lets the file shrink, and can be chosen only before its first page.
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    connection.execute_batch(SETTINGS)?;
    // The first read opens the WAL files.
    connection.query_row("PRAGMA schema_version", [], |_| Ok(()))?;
    Ok(connection)
}

/// A connection that checkpoints as it closes only if the files are still its own.
struct WatchedConnection {
    connection: Connection,
    watch: Arc<Watch>,
}

impl Drop for WatchedConnection {
    fn drop(&mut self) {
        if self.watch.may_checkpoint(&self.connection) {
            drop(self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false));
        }
    }
}

#[derive(Clone)]
pub(super) struct Pool(Arc<Connections>);

struct Connections {
    path: PathBuf,
    watch: Arc<Watch>,
    idle: Mutex<Vec<WatchedConnection>>,
    /// Bounds the queries that run on other threads, and so the connections.
    running: Semaphore,
}

impl Pool {
    fn new(path: PathBuf, watch: Arc<Watch>) -> Self {
        let running = Semaphore::new(4);
        Self(Arc::new(Connections { path, watch, idle: Mutex::default(), running }))
    }

    fn watched(&self, connection: Connection) -> WatchedConnection {
        WatchedConnection { connection, watch: Arc::clone(&self.0.watch) }
    }

    fn idle(&self) -> Option<Lease> {
        self.0.idle.lock().pop().map(|connection| Lease(Some(connection), self.clone()))
    }

    fn lease(&self) -> Result<Lease> {
        if self.0.running.is_closed() {
            return Err(StoreError::unavailable("it has been closed"));
        }
        if let Some(lease) = self.idle() {
            return Ok(lease);
        }
        self.0.watch.check_files()?;
        let connection = connect(&self.0.path, IfMissing::Create)?;
        Ok(Lease(Some(self.watched(connection)), self.clone()))
    }

    pub(super) async fn query(&self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
        let _running = self.0.running.acquire().await.map_err(StoreError::unavailable)?;
        let pool = self.clone();
        let sql = sql.to_owned();
        blocking(move || pool.lease()?.checked_rows(&sql, values)).await
    }

    /// A reader waits for no lock, and this takes less time than waking another thread would.
    pub(super) async fn query_inline(
        &self,
        sql: &'static str,
        values: Vec<Value>,
    ) -> Result<Vec<Row>> {
        match self.idle() {
            Some(lease) => lease.checked_rows(sql, values),
            None => self.query(sql, values).await,
        }
    }

    pub(super) fn begin(&self, durability: Durability) -> Result<Lease> {
        let lease = self.lease()?;
        lease.connection()?.execute_batch(match durability {
            Durability::Written => "PRAGMA synchronous = NORMAL",
            Durability::Synced => "PRAGMA synchronous = FULL",
        })?;
        // A transaction that read first could not wait for the lock; it would fail at once.
        lease.checked_rows("BEGIN IMMEDIATE", Vec::new()).map(|_| lease)
    }

    pub(super) fn sync(&self) -> Result<()> {
        Ok(self.0.watch.sync_log()?)
    }

    pub(super) fn is_replaced(&self) -> bool {
        self.0.watch.is_replaced()
    }

    pub(super) async fn close(&self) {
        self.0.running.close();
        let idle = std::mem::take(&mut *self.0.idle.lock());
        drop(tokio::task::spawn_blocking(|| drop(idle)).await);
    }
}

/// A connection that goes back to its pool, with any open transaction undone.
pub(super) struct Lease(Option<WatchedConnection>, Pool);

impl Lease {
    fn connection(&self) -> Result<&Connection> {
        let open = self.0.as_ref().ok_or_else(|| StoreError::unavailable("it has been closed"))?;
        Ok(&open.connection)
    }

    /// The files are checked afterwards, so that the check covers what was read or committed.
    fn checked_rows(&self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
        let rows = self.rows(sql, values);
        self.1.0.watch.check(self.connection()?)?;
        rows
    }

    fn rows(&self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
        // SQLite takes `$2` for a name, and `?2` for a number.
        let mut statement = self.connection()?.prepare_cached(&sql.replace('$', "?"))?;
        let width = statement.column_count();
        let values = values.into_iter().map(|value| match value {
            Value::Int(number) => Stored::Integer(number),
            Value::Text(text) => Stored::Text(text),
        });
        let rows = statement.query_map(params_from_iter(values), |row| {
            let value = |column| match row.get_ref(column).ok()? {
                ValueRef::Integer(number) => Some(Value::Int(number)),
                other => other.as_str().ok().map(Value::from),
            };
            Ok(Row((0..width).map(value).collect()))
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    pub(super) async fn query(&mut self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
        self.rows(sql, values)
    }

    pub(super) async fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection()?.execute_batch(sql)?)
    }

    pub(super) async fn commit(self) -> Result<()> {
        self.checked_rows("COMMIT", Vec::new()).map(drop)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let clean = |it: &Connection| it.is_autocommit() || it.execute_batch("ROLLBACK").is_ok();
        let reusable =
            self.0.take().filter(|it| clean(&it.connection) && !self.1.0.running.is_closed());
        self.1.0.idle.lock().extend(reusable);
    }
}
