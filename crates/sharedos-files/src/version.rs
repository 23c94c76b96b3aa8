//! A token that changes whenever a file does.
//!
//! A version that came with only a part of the file has a suffix after a dot. It is valid for every
//! change but `replace`, which would lose what the caller has not seen.

use std::io::{self, Read, Seek};

use cap_std::fs::{File, MetadataExt};
use sharedos_ports::{Digest, Segment};

use crate::error::{Problem, Result};

/// File times move in ticks of some milliseconds, so two quick writes can share one. Hashing the
/// start of the file tells those apart, at a cost that does not grow with it.
const HASHED_BYTES: u64 = 1 << 20;

const PART: &str = ".part";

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

/// `version`, for a caller that has seen a part of the file.
pub(crate) fn partial(version: &str) -> String {
    format!("{version}{PART}")
}

/// `version`, for a caller that has seen all that comes before `offset`, counted in `unit`.
pub(crate) fn seen_up_to(version: &str, offset: u64, unit: &str) -> String {
    format!("{version}{PART}-{offset}-{unit}")
}

pub(crate) fn is_partial(version: &str) -> bool {
    version.contains(PART)
}

/// Whether `expected`, be it whole or partial, is of the file that is now at `version`.
pub(crate) fn matches(expected: &str, version: &str) -> bool {
    expected.split_once(PART).map_or(expected, |(whole, _)| whole) == version
}

/// Fails unless `file` is at the `expected` version, if there is one.
pub(crate) fn check(file: &File, expected: Option<&str>, path: &[Segment]) -> Result<()> {
    match expected {
        Some(expected) if !matches(expected, &of(file)?) => Err(Problem::STALE.at(path)),
        _ => Ok(()),
    }
}
