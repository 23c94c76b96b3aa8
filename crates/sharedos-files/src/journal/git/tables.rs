//! Git's index and its packed refs, each read as a table of names and values.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use gix_index::entry::Flags;
use gix_index::hash::Kind;

use crate::journal::disk::Disk;
use crate::journal::state::{FileState, State};

/// Ends the line of a staged file that a sparse checkout leaves out.
pub(in crate::journal) const SKIP_WORKTREE: &str = " skip-worktree";
const MAX_BYTES: usize = 256 << 20;

pub(super) type Table = Arc<BTreeMap<String, String>>;
type Parse<T> = fn(&[u8]) -> Option<T>;

/// Reads tables of one kind. It remembers the last, since git writes each under another name first.
pub(super) struct Tables<T = BTreeMap<String, String>> {
    parse: Parse<T>,
    last: Option<(FileState, Option<Arc<T>>)>,
}

impl<T: Default> Tables<T> {
    pub(super) fn new(parse: Parse<T>) -> Self {
        Self { parse, last: None }
    }

    /// A missing file is an empty table. There is none if the file cannot be understood.
    pub(super) fn at(&mut self, disk: &Disk, path: &str) -> Option<Arc<T>> {
        let file = match disk.state(path) {
            State::Absent => return Some(Arc::default()),
            state => *state.as_file()?,
        };
        if let Some((last, table)) = &self.last
            && last.identity == file.identity
            && last.is_like(&file)
        {
            return table.clone();
        }
        let table = (self.parse)(&disk.read(path, MAX_BYTES as u64).ok()?).map(Arc::new);
        self.last = Some((file, table.clone()));
        table
    }
}

pub(super) fn parse_packed_refs(bytes: &[u8]) -> Option<BTreeMap<String, String>> {
    let lines = str::from_utf8(bytes).ok()?.lines().filter(|line| !line.starts_with(['#', '^']));
    lines
        .map(|line| line.split_once(' ').map(|(id, name)| (name.to_owned(), id.to_owned())))
        .collect()
}

/// There is none for a split index, whose file holds only a part of the paths.
pub(super) fn decode_index(bytes: &[u8]) -> Option<gix_index::State> {
    let options = gix_index::decode::Options {
        thread_limit: Some(1),
        alloc_limit_bytes: Some(2 * MAX_BYTES),
        ..Default::default()
    };
    let time = filetime::FileTime::zero();
    // An agent wrote these bytes, and the library does not promise to take any without a panic.
    let decode = || gix_index::State::from_bytes(bytes, time, Kind::Sha1, options).ok();
    let (index, _) = std::panic::catch_unwind(decode).ok()??;
    index.link().is_none().then_some(index)
}

/// The value of a path has a line for each of its stages, as `git update-index --index-info` takes it.
pub(super) fn parse_index(bytes: &[u8]) -> Option<BTreeMap<String, String>> {
    let index = decode_index(bytes).filter(|index| !index.is_sparse())?;
    let mut table = BTreeMap::<String, String>::new();
    for entry in index.entries().iter().filter(|entry| !entry.flags.contains(Flags::INTENT_TO_ADD))
    {
        let value = table.entry(str::from_utf8(entry.path(&index)).ok()?.to_owned()).or_default();
        let flag = if entry.flags.contains(Flags::SKIP_WORKTREE) { SKIP_WORKTREE } else { "" };
        writeln!(value, "{:o} {} {}{flag}", entry.mode.bits(), entry.id, entry.stage_raw()).ok()?;
    }
    Some(table)
}
