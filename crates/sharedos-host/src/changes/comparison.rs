//! Reading the two sides of a changed file and comparing them, within bounds of time and memory.

use std::fmt;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, Instant};

use sharedos_admin::text::safe;
use sharedos_files::journal::{FileDiff, Version};
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

pub use super::order::{Rank, rank};

/// A larger file is not compared by lines.
pub const MAX_TEXT_BYTES: u64 = 8 << 20;
/// How long the command lets [`Lines::compare`] take.
pub const TIME_FOR_A_FILE: Duration = Duration::from_secs(1);
/// As git does, this looks for a NUL only among so many bytes.
pub(super) const SNIFFED_BYTES: usize = 8000;
const LINES_OF_CONTEXT: usize = 3;

/// Git's mode for a symbolic link.
pub const LINK: u32 = 0o120_000;
const PLAIN: u32 = 0o100_644;
const EXECUTABLE: u32 = 0o100_755;

/// A file or a link, as git would keep it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Blob {
    /// One of git's three modes.
    pub mode: u32,
    /// The content of a file, or the target of a link.
    pub bytes: Vec<u8>,
}

/// Why a file is not compared.
#[derive(Debug)]
#[non_exhaustive]
pub enum Omission {
    /// What was there was not kept.
    NotKept,
    /// What was left there is gone.
    ChangedSince,
    /// One side is larger than was asked for.
    TooLarge,
    /// One side cannot be read.
    Unreadable(io::Error),
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotKept => f.write_str("its earlier content was not kept"),
            Self::ChangedSince => f.write_str("someone has changed it since"),
            Self::TooLarge => f.write_str("it is too large to compare"),
            Self::Unreadable(error) => write!(f, "it cannot be read: {}", safe(error)),
        }
    }
}

/// What was there and what was left, if neither has more than `most` bytes.
pub fn read_both(file: &FileDiff, most: u64) -> Result<[Option<Blob>; 2], Omission> {
    if file.before.size().max(file.after.size()) > Some(most) {
        return Err(Omission::TooLarge);
    }
    Ok([read(&file.before, Omission::NotKept)?, read(&file.after, Omission::ChangedSince)?])
}

fn read(version: &Version, if_lost: Omission) -> Result<Option<Blob>, Omission> {
    if !version.exists() {
        return Ok(None);
    }
    if let Some(target) = version.link_target() {
        return Ok(Some(Blob { mode: LINK, bytes: target.into_vec() }));
    }
    let mut content = version.content().map_err(Omission::Unreadable)?.ok_or(if_lost)?;
    let mut bytes = Vec::new();
    content.read_to_end(&mut bytes).map_err(Omission::Unreadable)?;
    let is_executable = version.mode().is_some_and(|mode| mode & 0o100 != 0);
    Ok(Some(Blob { mode: if is_executable { EXECUTABLE } else { PLAIN }, bytes }))
}

/// A side that does not exist has no bytes.
pub fn bytes_of(blob: Option<&Blob>) -> &[u8] {
    blob.map_or(&[], |blob| &blob.bytes)
}

pub(super) fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(SNIFFED_BYTES).any(|byte| *byte == 0)
}

/// Whether git would take `bytes` for text, and they are few enough to compare.
pub fn is_text(bytes: &[u8]) -> bool {
    !is_binary(bytes) && bytes.len() as u64 <= MAX_TEXT_BYTES
}

/// The lines of two texts, and the steps from the old to the new.
#[derive(Debug)]
pub struct Lines<'a> {
    old: Vec<&'a [u8]>,
    new: Vec<&'a [u8]>,
    steps: Vec<DiffOp>,
}

/// Lines that have changed, with up to three unchanged ones on each side.
#[derive(Debug)]
#[non_exhaustive]
pub struct Hunk<'a> {
    /// How many lines of the old text come before it.
    pub old_start: usize,
    /// How many lines of the new text come before it.
    pub new_start: usize,
    /// Each line with its line break, if it has one.
    pub lines: Vec<(Sign, &'a [u8])>,
}

/// Which of the two texts has a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    /// Both.
    Kept,
    /// Only the old one.
    Removed,
    /// Only the new one.
    Added,
}

impl<'a> Lines<'a> {
    /// Once `time` has passed, the lines that remain are given as removed and added whole.
    pub fn compare(old: &'a [u8], new: &'a [u8], time: Duration) -> Self {
        // To git, a lone carriage return ends no line.
        let [old, new] =
            [old, new].map(|text| Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n')));
        let deadline = Instant::now().checked_add(time);
        let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
        Self { old, new, steps }
    }

    /// How many lines were added, and how many removed.
    pub fn counts(&self) -> (usize, usize) {
        let equal = self.steps.iter().filter(|step| step.tag() == DiffTag::Equal);
        let kept: usize = equal.map(|step| step.old_range().len()).sum();
        (self.new.len() - kept, self.old.len() - kept)
    }

    /// The changes, from the top of the file down.
    pub fn hunks(&self) -> impl Iterator<Item = Hunk<'a>> {
        let groups = group_diff_ops(self.steps.clone(), LINES_OF_CONTEXT);
        groups.into_iter().map(|steps| self.hunk(&steps))
    }

    fn hunk(&self, steps: &[DiffOp]) -> Hunk<'a> {
        // Only a hunk at the top of a file begins without context.
        let (old_start, new_start) = match steps.first() {
            Some(DiffOp::Equal { old_index, new_index, .. }) => (*old_index, *new_index),
            _ => (0, 0),
        };
        let mut lines = Vec::new();
        let mut add = |sign, some: Option<&[&'a [u8]]>| {
            lines.extend(some.into_iter().flatten().map(|line| (sign, *line)));
        };
        for step in steps {
            if step.tag() == DiffTag::Equal {
                add(Sign::Kept, self.old.get(step.old_range()));
            } else {
                add(Sign::Removed, self.old.get(step.old_range()));
                add(Sign::Added, self.new.get(step.new_range()));
            }
        }
        Hunk { old_start, new_start, lines }
    }
}

/// "created", "deleted" or "changed".
pub fn status(file: &FileDiff) -> &'static str {
    match (file.before.exists(), file.after.exists()) {
        (false, _) => "created",
        (_, false) => "deleted",
        _ => "changed",
    }
}
