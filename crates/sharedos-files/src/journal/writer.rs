//! The one door for changes, which the file tools and the sandbox share.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use parking_lot::Mutex;
use sharedos_ports::{AuditEvent, ResourceRef, Segment, Timestamp};

use super::disk::Disk;
use super::format::{self, Author, Before, FORMAT, Header, Line};
use super::state::State;
use super::unrecorded::Unrecorded;
use super::{Journal, Shelf};
use crate::path::{NAMESPACE, shown};

/// What one act does to a path.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Step<'a> {
    /// It makes a file, a folder or a link where there was nothing.
    Create(&'a [Segment]),
    /// It alters a file's content in place.
    Write(&'a [Segment]),
    /// It sets a mode or a time.
    Amend(&'a [Segment]),
    /// It removes the name, or gives it to a new file.
    Remove(&'a [Segment]),
    /// It moves the file from the first name to the second, in place of whatever is there.
    Move(&'a [Segment], &'a [Segment]),
}

impl<'a> Step<'a> {
    fn paths(self) -> impl Iterator<Item = &'a [Segment]> {
        let (path, other) = match self {
            Self::Create(path) | Self::Write(path) | Self::Amend(path) | Self::Remove(path) => {
                (path, None)
            }
            Self::Move(from, to) => (from, Some(to)),
        };
        [path].into_iter().chain(other)
    }
}

/// The entry of one call or process, while that runs. Its methods block. What has not been
/// recorded when it is dropped is [left behind](Journal::left_behind).
///
/// Without a journal it writes nothing, and still works out the changes for the record.
pub struct EntryWriter(Mutex<Entry>);

pub(super) struct Entry {
    journal: Option<Journal>,
    pub(super) header: Header,
    /// It is made for the first change, and locked for as long as it is written.
    file: Option<EntryFile>,
    /// Lines that are yet to be written to the file.
    unwritten: Vec<u8>,
    /// The paths that have a `Before` line and no `After` yet, as the last change left them.
    changing: HashMap<String, State>,
    pub(super) unrecorded: Unrecorded,
    /// How many lines there were at each of the last two calls of `due`.
    lines_at_ticks: [u64; 2],
    /// Whether each folder that has been asked about is a cache.
    caches: HashMap<String, bool>,
}

pub(super) struct EntryFile {
    pub(super) path: PathBuf,
    pub(super) file: File,
    pub(super) length: u64,
}

impl EntryWriter {
    pub(crate) fn new(
        journal: Option<Journal>,
        author: Author,
        root: PathBuf,
        git_folder: Option<PathBuf>,
    ) -> Self {
        let disk = Disk { root, git_folder };
        let header = Header { format: FORMAT, at: Timestamp::now(), author, disk };
        Self(Mutex::new(Entry::new(journal, header, None)))
    }

    /// Notes that `steps` are about to be taken, and then does `act`. If the note cannot be written,
    /// `act` is not done. The caller must have reached each path through no link.
    pub fn change<T>(
        &self,
        steps: &[Step<'_>],
        act: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let entry = &mut *self.0.lock();
        let paths: Vec<_> = steps.iter().flat_map(|step| step.paths()).collect();
        let paths: Vec<_> = paths.into_iter().map(|path| (path, shown(path))).collect();
        for (segments, path) in &paths {
            entry.note_before(segments, path)?;
        }
        entry.flush()?;
        let outcome = act();
        for (_, path) in paths {
            let left = entry.header.disk.state(&path);
            entry.changing.insert(path, left);
        }
        outcome
    }

    /// The events to record now. Call it about twice a second: a change is due once its path has been
    /// quiet for two calls, so that most temporary files come and go unrecorded.
    ///
    /// It gives the same events until it hears that they are [recorded](Self::recorded).
    pub fn due(&self) -> io::Result<Vec<AuditEvent>> {
        let entry = &mut *self.0.lock();
        entry.note_all_after()?;
        let [quiet, last] = entry.lines_at_ticks;
        let events = entry.begin_recording(quiet);
        entry.lines_at_ticks = [last, entry.unrecorded.lines];
        events
    }

    /// As [`due`](Self::due), for an operation that has ended. There are none once all is recorded.
    pub fn remaining(&self) -> io::Result<Vec<AuditEvent>> {
        let entry = &mut *self.0.lock();
        entry.note_all_after()?;
        entry.begin_recording(u64::MAX)
    }

    /// Takes in that the store has the events that were last given.
    pub fn recorded(&self) -> io::Result<()> {
        self.0.lock().end_recording()
    }

    /// Closes the entry, as dropping it does.
    pub fn finish(&self) -> io::Result<()> {
        self.0.lock().finish()
    }
}

impl Drop for EntryWriter {
    fn drop(&mut self) {
        // An entry that cannot be closed is left behind, as after a crash.
        let _ = self.0.get_mut().finish();
    }
}

impl Entry {
    pub(super) fn new(journal: Option<Journal>, header: Header, file: Option<EntryFile>) -> Self {
        Self {
            journal,
            header,
            file,
            unwritten: Vec::new(),
            changing: HashMap::new(),
            unrecorded: Unrecorded::default(),
            lines_at_ticks: [0; 2],
            caches: HashMap::new(),
        }
    }

    fn note_before(&mut self, segments: &[Segment], path: &str) -> io::Result<()> {
        let state = self.header.disk.state(path);
        match self.changing.insert(path.to_owned(), state.clone()) {
            Some(left) if left.is_like(&state) => return Ok(()),
            // Someone else has changed it in between.
            Some(left) => self.note(Line::After { path: path.to_owned(), state: left })?,
            None => {}
        }
        let cache = self.cache_above(segments, path);
        self.note(Line::Before(Before {
            path: path.to_owned(),
            at: Timestamp::now(),
            state,
            cache,
        }))
    }

    /// The length of the path of the outermost cache that holds `path`.
    fn cache_above(&mut self, segments: &[Segment], path: &str) -> Option<usize> {
        let journal = self.journal.as_ref()?;
        for (depth, (length, _)) in (1..).zip(path.match_indices('/')) {
            let folder = path.get(..length)?;
            if !self.caches.contains_key(folder) {
                let resource =
                    ResourceRef::new(NAMESPACE, segments.get(..depth)?.to_vec().try_into().ok()?);
                self.caches.insert(folder.to_owned(), (journal.is_cache)(&resource));
            }
            if self.caches.get(folder) == Some(&true) {
                return Some(length);
            }
        }
        None
    }

    fn note_all_after(&mut self) -> io::Result<()> {
        for (path, state) in std::mem::take(&mut self.changing) {
            self.note(Line::After { path, state })?;
        }
        self.flush()
    }

    pub(super) fn note(&mut self, line: Line) -> io::Result<()> {
        if self.journal.is_some() {
            format::encode(&line, &mut self.unwritten)?;
        }
        if self.header.author.command.is_some() {
            self.unrecorded.take_in(line);
        }
        Ok(())
    }

    /// What a full disk cuts short is written again, in the same place, by the next call.
    fn flush(&mut self) -> io::Result<()> {
        let Some(journal) = self.journal.as_ref().filter(|_| !self.unwritten.is_empty()) else {
            return Ok(());
        };
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(EntryFile::create(journal, &self.header)?),
        };
        file.append(&self.unwritten)?;
        self.unwritten.clear();
        Ok(())
    }

    /// The events about the paths that have not changed since the first `lines` lines.
    pub(super) fn begin_recording(&mut self, lines: u64) -> io::Result<Vec<AuditEvent>> {
        if !self.unrecorded.is_sending() && self.unrecorded.has_any_settled_within(lines) {
            self.note(Line::Recording(lines.min(self.unrecorded.lines)))?;
        }
        self.flush()?;
        Ok(self.unrecorded.events(&self.header, Timestamp::now()))
    }

    pub(super) fn end_recording(&mut self) -> io::Result<()> {
        if self.unrecorded.is_sending() {
            self.note(Line::Recorded)?;
        }
        self.flush()
    }

    pub(super) fn finish(&mut self) -> io::Result<()> {
        let noted = self.note_all_after();
        match self.file.take() {
            Some(file) if noted.is_ok() && self.unrecorded.is_empty() => {
                fs::remove_file(&file.path)
            }
            _ => noted,
        }
    }
}

impl EntryFile {
    fn create(journal: &Journal, header: &Header) -> io::Result<Self> {
        let path = journal.made_shelf(Shelf::Open)?.join(header.digest().to_string());
        let file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
        file.lock()?;
        let mut created = Self { path, file, length: 0 };
        let mut first_line = Vec::new();
        format::encode(header, &mut first_line)?;
        created.append(&first_line)?;
        Ok(created)
    }

    fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        self.file.write_all_at(lines, self.length)?;
        self.length += lines.len() as u64;
        Ok(())
    }
}

impl std::fmt::Debug for EntryWriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("EntryWriter").finish_non_exhaustive()
    }
}
