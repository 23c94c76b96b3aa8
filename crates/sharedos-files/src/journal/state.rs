//! What is at a path at one moment.

use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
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
    /// It could not be looked at, or not before someone else changed it.
    Unknown,
}

/// Seconds and nanoseconds since 1970.
pub(super) type FileTime = (i64, i64);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FileState {
    pub(super) mode: u32,
    pub(super) size: u64,
    pub(super) modified: FileTime,
    /// No program can set this time back, so it tells of a change that the others hide.
    pub(super) changed: FileTime,
    pub(super) inode: u64,
}

impl State {
    /// `target` is asked for only if `file` is a link.
    pub(super) fn of(file: &Metadata, target: impl FnOnce() -> Option<OsString>) -> Self {
        let mode = file.mode() & 0o7777;
        if file.is_file() {
            Self::File(FileState {
                mode,
                size: file.size(),
                modified: (file.mtime(), file.mtime_nsec()),
                changed: (file.ctime(), file.ctime_nsec()),
                inode: file.ino(),
            })
        } else if file.is_dir() {
            Self::Folder { mode }
        } else if file.is_symlink() {
            target().map_or(Self::Unknown, |it| Self::Link(BASE64_STANDARD.encode(it.into_vec())))
        } else {
            Self::Special
        }
    }

    /// Whether `other` holds the same, as far as can be told without reading it. A file that has only
    /// been moved, linked or restored does.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(a), Self::File(b)) => {
                (a.mode, a.size, a.modified) == (b.mode, b.size, b.modified)
            }
            (Self::Unknown, _) => false,
            _ => self == other,
        }
    }
}
