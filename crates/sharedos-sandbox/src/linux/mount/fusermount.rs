//! Mounting through `fusermount3`, on a private folder of the machine.
//!
//! Such a mount outlasts a crash. So a supervisor holds a lock on its folder, and each start removes
//! the folders that nobody holds.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{env, io, thread};

use rustix::process::geteuid;
use sharedos_exec::Programs;

use crate::linux::channel::{Channel, PATIENCE};
use crate::linux::{helper, needs};

const PROGRAM: &str = "fusermount3";
const LOCK_PAUSE: Duration = Duration::from_millis(5);

/// One supervisor's mounts. They are removed when it is dropped.
#[derive(Debug)]
pub(super) struct Folder {
    path: PathBuf,
    programs: Programs,
    _lock: File,
}

impl Folder {
    pub(super) fn mount(targets: &[PathBuf]) -> io::Result<(Self, Vec<OwnedFd>)> {
        let folder = Self::create(needs::programs(targets).system_first())?;
        let devices = (0..targets.len()).map(|index| folder.mount_one(index));
        let devices = devices.collect::<io::Result<_>>()?;
        Ok((folder, devices))
    }

    pub(super) fn mount_point(&self, index: usize) -> PathBuf {
        self.path.join(index.to_string())
    }

    fn create(programs: Programs) -> io::Result<Self> {
        let parent = parent_folder();
        DirBuilder::new().mode(0o700).recursive(true).create(&parent)?;
        // Until the new folder is locked, another start would take it for dead.
        let _parent_lock = lock_parent(&parent, PATIENCE)?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let path = parent.join(format!("{}-{}", process::id(), now.as_nanos()));
        fs::create_dir(&path)?;
        let lock = File::open(&path)?;
        lock.lock()?;
        Ok(Self { path, programs, _lock: lock })
    }

    fn mount_one(&self, index: usize) -> io::Result<OwnedFd> {
        let point = self.mount_point(index);
        fs::create_dir(&point)?;
        let (channel, theirs) = Channel::pair()?;
        let mut mount = self.programs.command(PROGRAM)?;
        mount.args(["-o", "nosuid,nodev,fsname=sharedos,subtype=sharedos", "--"]).arg(&point);
        mount.env("_FUSE_COMMFD", "0").stdin(theirs);
        let output = helper::output(mount)?;
        if !output.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim()));
        }
        channel.receive_descriptors()?.pop().ok_or_else(|| io::Error::other("it sent no device"))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // What cannot be removed now is tried again by the next start.
        for point in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            if let Ok(mut unmount) = self.programs.command(PROGRAM) {
                unmount.args(["-u", "-z", "--"]).arg(point.path()).stdin(Stdio::null());
                let _ = helper::output(unmount);
            }
            let _ = fs::remove_dir(point.path());
        }
        let _ = fs::remove_dir(&self.path);
    }
}

/// Removes what crashed supervisors of this user have left.
pub(super) fn remove_dead_mounts(distrusted: &[PathBuf]) {
    let parent = parent_folder();
    let Ok(_parent_lock) = lock_parent(&parent, Duration::ZERO) else { return };
    for entry in fs::read_dir(&parent).into_iter().flatten().flatten() {
        let path = entry.path();
        if let Ok(lock) = File::open(&path)
            && lock.try_lock().is_ok()
        {
            drop(Folder {
                path,
                programs: needs::programs(distrusted).system_first(),
                _lock: lock,
            });
        }
    }
}

fn parent_folder() -> PathBuf {
    let runtime = env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    let base = runtime.filter(|folder| folder.is_absolute()).unwrap_or_else(env::temp_dir);
    base.join(format!("sharedos-mounts-{}", geteuid().as_raw()))
}

/// Anyone could have made a folder of that name in `/tmp`, so it is checked first.
fn lock_parent(parent: &Path, patience: Duration) -> io::Result<File> {
    let metadata = fs::symlink_metadata(parent)?;
    if !metadata.is_dir() || metadata.uid() != geteuid().as_raw() || metadata.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{parent:?} is not a folder of this user's alone")));
    }
    let lock = File::open(parent)?;
    let deadline = Instant::now() + patience;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => thread::sleep(LOCK_PAUSE),
            Err(TryLockError::WouldBlock) => {
                let problem =
                    format!("another SharedOS holds {parent:?}, and may have been stopped");
                return Err(io::Error::new(io::ErrorKind::TimedOut, problem));
            }
        }
    }
}
