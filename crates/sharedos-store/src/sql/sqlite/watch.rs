//! Noticing that the open database is no longer the one at its path.
//!
//! SQLite goes on using files that have been deleted or replaced. A process in that state would
//! record calls where nobody can read them, and never see another revocation.
//!
//! Only SQLite opens the main file and the index, since closing any other descriptor of one would
//! drop all of this process's locks on it.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};

use crate::sql::{Result, StoreError};

/// The write-ahead log and its index, which SQLite keeps beside the file that `path` leads to.
pub(super) fn wal_files(path: &Path) -> io::Result<[PathBuf; 2]> {
    let real = path.canonicalize()?;
    Ok(["-wal", "-shm"].map(|ending| {
        let mut name = real.clone().into_os_string();
        name.push(ending);
        name.into()
    }))
}

/// A file that SQLite holds open, so that no other can be given its inode.
struct OpenFile {
    path: PathBuf,
    inode: Inode,
}

/// The numbers of a device, and of a file on it.
type Inode = (u64, u64);

impl OpenFile {
    fn at(path: PathBuf) -> io::Result<Self> {
        Ok(Self { inode: inode_at(&path)?, path })
    }

    fn is_at_its_path(&self) -> io::Result<bool> {
        Ok(if_present(inode_at(&self.path))? == Some(self.inode))
    }

    /// Its stamp, if it is still at its path.
    fn stamp(&self) -> io::Result<Option<Stamp>> {
        let file = if_present(self.path.metadata())?;
        Ok(file.filter(|it| (it.dev(), it.ino()) == self.inode).as_ref().map(Stamp::from))
    }
}

/// Once a file's times have been asked for, Linux gives its next write a finer one. Each sync of the
/// log would then have to write its inode too.
#[cfg(target_os = "linux")]
fn inode_at(path: &Path) -> io::Result<Inode> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};

    let file = statx(CWD, path, AtFlags::empty(), StatxFlags::INO)?;
    Ok((makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino))
}

#[cfg(not(target_os = "linux"))]
fn inode_at(path: &Path) -> io::Result<Inode> {
    path.metadata().map(|file| (file.dev(), file.ino()))
}

fn if_present<T>(found: io::Result<T>) -> io::Result<Option<T>> {
    match found {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        found => found.map(Some),
    }
}

/// Differs once a file has been written to.
#[derive(PartialEq)]
struct Stamp {
    size: u64,
    changed: (i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        Self { size: file.size(), changed: (file.ctime(), file.ctime_nsec()) }
    }
}

/// Which store a database holds, and how far its audit chain has come.
#[derive(Clone)]
struct ChainPosition {
    id: String,
    head: i64,
}

impl ChainPosition {
    fn read(connection: &Connection) -> rusqlite::Result<Self> {
        let mut statement = connection.prepare_cached("SELECT id, head FROM identity, state")?;
        statement.query_row([], |row| Ok(Self { id: row.get(0)?, head: row.get(1)? }))
    }

    /// Reads the main file alone, without the newer pages in the log that would hide a change.
    fn read_main_file(path: &Path) -> rusqlite::Result<Self> {
        let bytes = path.as_os_str().as_encoded_bytes();
        let escaped: String = bytes.iter().map(|byte| format!("%{byte:02x}")).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)?;
        // During a checkpoint the header counts pages that are yet to come. This tolerates that.
        connection.execute_batch("PRAGMA writable_schema = ON")?;
        Self::read(&connection)
    }

    fn follows(&self, earlier: &Self) -> bool {
        self.id == earlier.id && self.head >= earlier.head
    }
}

/// The main file as it was last seen.
struct Checkpointed {
    stamp: Stamp,
    /// `None` until a checkpoint has brought it the tables.
    position: Option<ChainPosition>,
}

pub(super) struct Watch {
    main: OpenFile,
    log: OpenFile,
    index: OpenFile,
    checkpointed: Mutex<Checkpointed>,
    /// The furthest that any connection has seen. `None` until the tables exist.
    committed: Mutex<Option<ChainPosition>>,
    /// It is never cleared, because this process has missed whatever changed at the path since.
    replaced: AtomicBool,
}

impl Watch {
    /// Watches the files that `connect` opens. The log lasts for as long as any connection does.
    pub(super) fn start(
        path: &Path,
        connect: impl FnOnce() -> Result<Connection>,
    ) -> Result<(Self, Connection)> {
        let main = OpenFile::at(path.to_owned())?;
        let connection = connect()?;
        let [log, index] = wal_files(path)?;
        let stamp = Stamp::from(&path.metadata()?);
        let position = ChainPosition::read_main_file(path).ok();
        let watch = Self {
            main,
            log: OpenFile::at(log)?,
            index: OpenFile::at(index)?,
            checkpointed: Mutex::new(Checkpointed { stamp, position }),
            committed: Mutex::default(),
            replaced: AtomicBool::new(false),
        };
        Ok((watch, connection))
    }

    /// Fails unless `connection` is to the store that is at the path now.
    pub(super) fn check(&self, connection: &Connection) -> Result<()> {
        self.check_files()?;
        // Taken before the read, so that a commit in between cannot look like a step back.
        let earlier = self.committed.lock().clone();
        let now = match (ChainPosition::read(connection), earlier) {
            (Ok(now), Some(earlier)) if !now.follows(&earlier) => return Err(self.mark_replaced()),
            (Ok(now), _) => now,
            (Err(error), Some(_)) => return Err(error.into()),
            (Err(_), None) => return Ok(()),
        };
        let mut committed = self.committed.lock();
        if committed.as_ref().is_none_or(|furthest| now.follows(furthest)) {
            *committed = Some(now);
        }
        Ok(())
    }

    /// The part of [`check`](Self::check) that needs no connection.
    pub(super) fn check_files(&self) -> Result<()> {
        if self.is_replaced() {
            return Err(StoreError::Replaced);
        }
        match (self.main.stamp()?, self.log.is_at_its_path()?, self.index.is_at_its_path()?) {
            (Some(stamp), true, true) => self.check_main_file(stamp),
            _ => Err(self.mark_replaced()),
        }
    }

    /// A copy made over the file keeps its inode. A checkpoint writes to it too, but only ever
    /// takes it forward.
    fn check_main_file(&self, stamp: Stamp) -> Result<()> {
        let mut last = self.checkpointed.lock();
        if last.stamp == stamp {
            return Ok(());
        }
        // The read takes no lock, so it can meet a page that a checkpoint has half written.
        for _ in 0..5 {
            let position = ChainPosition::read_main_file(&self.main.path).ok();
            let follows = |earlier| position.as_ref().is_some_and(|now| now.follows(earlier));
            if last.position.as_ref().is_none_or(follows) {
                *last = Checkpointed { stamp, position };
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(self.mark_replaced())
    }

    /// SQLite keeps no lock on the log, so it is safe to open.
    pub(super) fn sync_log(&self) -> io::Result<()> {
        File::open(&self.log.path)?.sync_data()
    }

    pub(super) fn is_replaced(&self) -> bool {
        self.replaced.load(Ordering::Relaxed)
    }

    fn mark_replaced(&self) -> StoreError {
        self.replaced.store(true, Ordering::Relaxed);
        StoreError::Replaced
    }

    /// The last connection to close copies its log into the main file, and then deletes whichever
    /// log is at the path. That must not harm another store.
    pub(super) fn may_checkpoint(&self, connection: &Connection) -> bool {
        self.check(connection).is_ok() || self.lost_only_its_log()
    }

    /// If so, this process has the last copy of some commits, and nothing has come in their place.
    fn lost_only_its_log(&self) -> bool {
        let Ok(Some(stamp)) = self.main.stamp() else { return false };
        let no_other_log = match self.log.path.metadata() {
            Ok(log) => log.size() == 0 && (log.dev(), log.ino()) != self.log.inode,
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        no_other_log && self.checkpointed.lock().stamp == stamp
    }
}
