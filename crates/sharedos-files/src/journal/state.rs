//! What is at a path, or in git, at one moment.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum State {
    Absent,
    File(FileState),
    Folder {
        mode: u32,
    },
    /// A symbolic link. Its target need not be text, so it is in Base64.
    Link(String),
    /// A FIFO, a socket or a device.
    Special,
    /// Where a ref points, or what the index has for a path.
    Value(String),
    /// It could not be looked at, or not before someone else changed it.
    Unknown,
}

/// Seconds and nanoseconds since 1970.
pub(super) type FileTime = (i64, i64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FileState {
    pub(super) mode: u32,
    pub(super) size: u64,
    pub(super) modified: FileTime,
    /// No program can set this time back, so it tells of a change that the others hide.
    pub(super) changed: FileTime,
    /// The numbers of its device and its inode.
    pub(super) identity: (u64, u64),
}

impl FileState {
    #[allow(clippy::unnecessary_cast, reason = "the types of these fields differ between systems")]
    pub(super) fn of(file: &Stat) -> Self {
        Self {
            mode: file.st_mode as u32 & 0o7777,
            size: file.st_size as u64,
            modified: (file.st_mtime as i64, file.st_mtime_nsec as i64),
            changed: (file.st_ctime as i64, file.st_ctime_nsec as i64),
            identity: (file.st_dev as u64, file.st_ino as u64),
        }
    }

    /// Whether git takes it for a program.
    pub(super) fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }

    /// Whether `other` holds the same, as far as can be told without reading it. A file that has only
    /// been moved or linked does.
    ///
    /// An archive gives many files one time, so the inode counts. The device may have another number
    /// after a restart.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let signs = |it: &Self| (it.identity.1, it.mode, it.size, it.modified);
        signs(self) == signs(other)
    }
}

impl State {
    /// `target` is asked for only if `file` is a link.
    pub(super) fn of(file: &Stat, target: impl FnOnce() -> Option<Vec<u8>>) -> Self {
        match FileType::from_raw_mode(file.st_mode) {
            FileType::RegularFile => Self::File(FileState::of(file)),
            FileType::Directory => Self::Folder { mode: FileState::of(file).mode },
            FileType::Symlink => {
                target().map_or(Self::Unknown, |target| Self::Link(BASE64_STANDARD.encode(target)))
            }
            _ => Self::Special,
        }
    }

    /// See [`FileState::is_like`].
    pub(super) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(a), Self::File(b)) => a.is_like(b),
            (Self::Unknown, _) => false,
            _ => self == other,
        }
    }

    pub(super) fn as_file(&self) -> Option<&FileState> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub(super) fn as_value(&self) -> Option<&str> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    pub(super) fn link_target(&self) -> Option<OsString> {
        let Self::Link(target) = self else { return None };
        BASE64_STANDARD.decode(target).ok().map(OsString::from_vec)
    }

    pub(super) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}
