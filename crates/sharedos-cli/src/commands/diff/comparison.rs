//! Reading the two sides of a file and comparing them, within bounds of time and memory.

use std::fmt;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, Instant};

use sharedos_host::journal::{FileDiff, Version};
use sharedos_host::text::safe;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

/// A larger file is not compared by lines.
pub(super) const MAX_TEXT_BYTES: u64 = 8 << 20;
/// As git does, this looks for a NUL only among so many bytes.
pub(super) const SNIFFED_BYTES: usize = 8000;
/// After this, the lines that remain are given as removed and added whole.
const TIME_FOR_A_FILE: Duration = Duration::from_secs(1);

pub(super) const LINK: u32 = 0o120_000;
const PLAIN: u32 = 0o100_644;
const EXECUTABLE: u32 = 0o100_755;

/// A file or a link, as git would keep it.
pub(super) struct Blob {
    pub(super) mode: u32,
    pub(super) bytes: Vec<u8>,
}

/// Why a file is not compared.
pub(super) enum Omission {
    NotKept,
    ChangedSince,
    TooLarge,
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
pub(super) fn read_both(file: &FileDiff, most: u64) -> Result<[Option<Blob>; 2], Omission> {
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

pub(super) fn bytes_of(blob: Option<&Blob>) -> &[u8] {
    blob.map_or(&[], |blob| &blob.bytes)
}

pub(super) fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(SNIFFED_BYTES).any(|byte| *byte == 0)
}

/// The lines of two texts, and the steps from the old to the new.
pub(super) struct Lines<'a> {
    pub(super) old: Vec<&'a [u8]>,
    pub(super) new: Vec<&'a [u8]>,
    pub(super) steps: Vec<DiffOp>,
}

impl<'a> Lines<'a> {
    /// There are none if either side is no text, or too long a one.
    pub(super) fn of(old: &'a [u8], new: &'a [u8]) -> Option<Self> {
        let is_text = |it: &[u8]| !is_binary(it) && it.len() as u64 <= MAX_TEXT_BYTES;
        (is_text(old) && is_text(new)).then(|| Self::of_any(old, new))
    }

    pub(super) fn of_any(old: &'a [u8], new: &'a [u8]) -> Self {
        // To git, a lone carriage return ends no line.
        let [old, new] =
            [old, new].map(|text| Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n')));
        let deadline = Instant::now() + TIME_FOR_A_FILE;
        let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
        Self { old, new, steps }
    }
}

/// How much of a file has changed.
pub(super) enum Size {
    Lines { added: usize, removed: usize },
    Binary,
}

impl Size {
    pub(super) fn of(file: &FileDiff) -> Result<Self, Omission> {
        let [old, new] = read_both(file, MAX_TEXT_BYTES)?;
        let Some(lines) = Lines::of(bytes_of(old.as_ref()), bytes_of(new.as_ref())) else {
            return Ok(Self::Binary);
        };
        let equal = lines.steps.iter().filter(|step| step.tag() == DiffTag::Equal);
        let kept: usize = equal.map(|step| step.old_range().len()).sum();
        Ok(Self::Lines { added: lines.new.len() - kept, removed: lines.old.len() - kept })
    }
}

pub(super) fn status(file: &FileDiff) -> &'static str {
    match (file.before.exists(), file.after.exists()) {
        (false, _) => "created",
        (_, false) => "deleted",
        _ => "changed",
    }
}
