//! A token that changes whenever a file does.

use std::io::{self, Read, Seek};

use cap_std::fs::{File, MetadataExt};
use sharedos_ports::{Digest, Segment};

use crate::error::{Problem, Result};

/// File times move in ticks of some milliseconds, so two quick writes can share one. Hashing the
/// start of the file tells those apart, at a cost that does not grow with it.
const HASHED_BYTES: u64 = 1 << 20;

/// The version of `file`, which is left at its start.
pub(crate) fn of(mut file: &File) -> io::Result<String> {
    let meta = file.metadata()?;
    let facts = format!("{} {} {} {}\n", meta.ino(), meta.len(), meta.mtime(), meta.mtime_nsec());
    let mut facts = facts.into_bytes();
    file.rewind()?;
    file.take(HASHED_BYTES).read_to_end(&mut facts)?;
    file.rewind()?;
    Ok(format!("{:.24}", Digest::of_bytes(facts)))
}

/// Fails unless `file` is at the `expected` version, if there is one.
pub(crate) fn check(file: &File, expected: Option<&str>, path: &[Segment]) -> Result<()> {
    match expected {
        Some(expected) if expected != of(file)? => Err(Problem::STALE.at(path)),
        _ => Ok(()),
    }
}
