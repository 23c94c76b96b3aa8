//! Opening a store in a file.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use sqlx::ConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

use super::db::Pool;
use super::{PATIENCE, Result, Store, StoreError};

impl Store {
    /// Opens the SQLite database at `path`, creating or upgrading it as needed. A file or folder
    /// that this creates is private to the user, and git ignores such a folder.
    pub async fn sqlite(path: impl AsRef<Path>) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // On macOS a plain sync stops at the drive's cache.
            .pragma("fullfsync", "ON")
            .busy_timeout(PATIENCE)
            .disable_statement_logging();
        let pool = |size| {
            let pool = SqlitePoolOptions::new().max_connections(size).acquire_timeout(PATIENCE);
            Pool::Sqlite(pool.test_before_acquire(false).connect_lazy_with(options.clone()))
        };
        // Switching to WAL does not wait for other processes, so they take turns here.
        let prepared = tokio::task::spawn_blocking(move || prepare(&path)).await;
        let _turn = prepared.map_err(StoreError::unavailable)??;
        Self::start(pool(2), pool(1)).await
    }
}

/// Creates what is missing, and locks the folder.
fn prepare(path: &Path) -> io::Result<File> {
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    if !folder.exists() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        std::fs::write(folder.join(".gitignore"), "*\n")?;
    }
    let lock = File::open(folder)?;
    lock.lock()?;
    match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        created => created.and_then(|_| lock.sync_all())?,
    }
    Ok(lock)
}
