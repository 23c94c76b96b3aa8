//! The host's side of the view, where no link is ever followed.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use sharedos_ports::Segment;

/// The file systems that only this machine's kernel can change, by the numbers that `statfs` gives.
const LOCAL_FILE_SYSTEMS: [u32; 12] = [
    0xEF53,      // ext2, ext3 and ext4
    0x5846_5342, // XFS
    0x9123_683E, // Btrfs
    0x2FC1_2FC1, // ZFS
    0xCA45_1A4E, // bcachefs
    0xF2F5_2010, // F2FS
    0x0102_1994, // tmpfs
    0x794C_7630, // overlayfs
    0xF15F,      // eCryptfs
    0x4D44,      // FAT
    0x2011_BAB0, // exFAT
    0x7366_746E, // ntfs3
];

/// A hold on a file of any kind. It has not been opened, so a device or a FIFO is not disturbed, and
/// what is done through it reaches the file that was inspected, whatever has become of its name.
pub(super) struct HostFile {
    pub(super) handle: File,
    pub(super) metadata: Metadata,
}

impl HostFile {
    const FLAGS: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

    pub(super) fn root(folder: &Path) -> io::Result<Self> {
        Self::of(rustix::fs::open(folder, Self::FLAGS | OFlags::DIRECTORY, Mode::empty())?)
    }

    pub(super) fn of(handle: impl Into<File>) -> io::Result<Self> {
        let handle = handle.into();
        let metadata = handle.metadata()?;
        Ok(Self { handle, metadata })
    }

    /// What lies at `path` below this folder. A link at the end is held itself.
    pub(super) fn below(&self, path: &str) -> io::Result<Option<Self>> {
        let flags = Self::FLAGS | OFlags::NOFOLLOW;
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        match rustix::fs::openat2(&self.handle, path, flags, Mode::empty(), resolve) {
            Ok(handle) => Self::of(handle).map(Some),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn refresh(&mut self) -> io::Result<()> {
        self.metadata = self.handle.metadata()?;
        Ok(())
    }

    pub(super) fn path(&self) -> PathBuf {
        path_of(&self.handle)
    }

    pub(super) fn is_on_local_disk(&self) -> bool {
        let system = rustix::fs::fstatfs(&self.handle);
        system.is_ok_and(|system| LOCAL_FILE_SYSTEMS.contains(&(system.f_type as u32)))
    }

    /// Opens a regular file or a folder.
    pub(super) fn open(&self, flags: OFlags) -> io::Result<File> {
        if !self.metadata.is_file() && !self.metadata.is_dir() {
            return Err(Errno::ACCESS.into());
        }
        reopen(&self.handle, flags)
    }

    pub(super) fn link_target(&self) -> io::Result<Vec<u8>> {
        Ok(rustix::fs::readlinkat(&self.handle, "", Vec::new())?.into_bytes())
    }

    pub(super) fn names(&self) -> io::Result<Vec<OsString>> {
        fs::read_dir(self.path())?.map(|entry| Ok(entry?.file_name())).collect()
    }

    /// No file is given a bit that would run it as its owner or group.
    pub(super) fn set_mode(&self, mode: u32) -> io::Result<()> {
        if self.metadata.is_symlink() {
            return Err(Errno::NOTSUP.into());
        }
        let harmless = if self.metadata.is_dir() { 0o3777 } else { 0o1777 };
        fs::set_permissions(self.path(), Permissions::from_mode(mode & harmless))
    }

    /// Gives a new file in `folder` the bits of `mode` that this program's own umask took away. The
    /// process's umask has been applied to `mode` already.
    pub(super) fn undo_umask(&mut self, mode: u32, folder: &Self) -> io::Result<()> {
        let lost = mode & 0o777 & !self.metadata.mode();
        // Where a folder has a default ACL, that decides and no umask is applied.
        let has_default_acl =
            || rustix::fs::getxattr(folder.path(), "system.posix_acl_default", &mut [0; 0]).is_ok();
        if lost == 0 || has_default_acl() {
            return Ok(());
        }
        // A file system that has no modes refuses this, and the file is none the worse.
        let _ = self.set_mode(self.metadata.mode() | lost);
        self.refresh()
    }
}

/// Opens the very file that `handle` is on, even if it has no name left.
pub(super) fn reopen(handle: impl AsFd, flags: OFlags) -> io::Result<File> {
    Ok(rustix::fs::open(path_of(handle), flags | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Where the file of `handle` is now, or where it was last, with ` (deleted)` at the end.
pub(super) fn real_path(handle: impl AsFd) -> io::Result<PathBuf> {
    fs::read_link(path_of(handle))
}

fn path_of(handle: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_fd().as_raw_fd()).into()
}

pub(super) fn relative(path: &[Segment]) -> String {
    path.iter().map(Segment::as_str).collect::<Vec<_>>().join("/")
}
