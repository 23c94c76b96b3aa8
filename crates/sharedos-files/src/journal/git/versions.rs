//! The version that git would give a file on disk.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;

use serde::{Deserialize, Serialize};

use super::Version;
use crate::journal::disk::Disk;
use crate::journal::state::State;

/// A larger file is nobody's version.
const MAX_BYTES: u64 = 64 << 20;

/// How git may have written the ends of a file's lines.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::journal) enum LineEnds {
    #[default]
    AsCommitted,
    Crlf,
}

impl LineEnds {
    pub(in crate::journal) const ALL: [Self; 2] = [Self::AsCommitted, Self::Crlf];

    /// What git writes for `blob`.
    pub(in crate::journal) fn written(self, blob: Vec<u8>) -> Vec<u8> {
        match self {
            Self::AsCommitted => blob,
            Self::Crlf => Vec::from_iter(blob.split(|byte| *byte == b'\n')).join(&b"\r\n"[..]),
        }
    }
}

impl Version {
    /// The version that the host has at `path`, where it is in this `state`.
    pub(in crate::journal) fn on_host(
        disk: &Disk,
        path: &str,
        state: &State,
        ends: LineEnds,
    ) -> Option<Self> {
        Self::of(state, ends, || Ok(disk.open(path)?.0))
    }

    /// The version of what is in this `state`. If that is a file, `open` opens it.
    pub(in crate::journal) fn of(
        state: &State,
        ends: LineEnds,
        open: impl FnOnce() -> io::Result<File>,
    ) -> Option<Version> {
        match state {
            State::Absent | State::Folder { .. } => Some(Version::Absent),
            State::Link(_) => Version::of_blob(Version::LINK, &state.link_target()?.into_vec()),
            State::File(file) if file.size <= MAX_BYTES => {
                let mut bytes = Vec::new();
                open().ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
                let mode = if file.is_executable() { 0o100755 } else { 0o100644 };
                match ends {
                    LineEnds::AsCommitted => Version::of_blob(mode, &bytes),
                    LineEnds::Crlf => Version::of_blob(mode, &without_carriage_returns(&bytes)?),
                }
            }
            _ => None,
        }
    }
}

/// There is none unless every line break is CRLF.
fn without_carriage_returns(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut lines: Vec<_> = bytes.split(|byte| *byte == b'\n').collect();
    for line in lines.iter_mut().rev().skip(1) {
        *line = line.strip_suffix(b"\r")?;
    }
    Some(lines.join(&b'\n'))
}
