//! What a killed program or an outage has left in the journal, and not on the record.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use sharedos_ports::{AuditEvent, Timestamp};

use super::Journal;
use super::entry::{Entry, Side, Status};
use super::entry_file::EntryFile;
use super::format::{self, Line, Reader};
use super::open_entry::OpenEntry;
use super::shelves::{Shelf, files_in};
use super::unrecorded::Unrecorded;

/// One operation's events, which nobody else is recording while this is held. Its methods block.
pub struct LeftBehind(Source);

enum Source {
    Entry(Box<OpenEntry>),
    Unsent { path: PathBuf, events: Vec<AuditEvent>, _lock: File },
}

impl Journal {
    /// Keeps events that the store could not take, until they are [left behind](Self::left_behind).
    pub fn keep_unsent(&self, events: &[AuditEvent]) -> io::Result<()> {
        let Some(first) = events.first() else { return Ok(()) };
        let mut lines = Vec::new();
        events.iter().try_for_each(|event| format::encode(event, &mut lines))?;
        let path =
            self.made_shelf(Shelf::Unsent)?.join(format!("{} {}", Timestamp::now(), first.id));
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        file.lock()?;
        file.write_all(&lines)
    }

    /// All that is waiting for the record and has no writer: the changes first, and then the endings.
    pub fn left_behind(&self) -> io::Result<impl Iterator<Item = io::Result<LeftBehind>> + use<>> {
        let journal = self.clone();
        let entries = self.open_ids()?.into_iter();
        let entries = entries.map(move |id| journal.take_over(id));
        let unsent = files_in(&self.shelf(Shelf::Unsent))?.into_iter().map(read_unsent);
        Ok(entries.chain(unsent).filter_map(Result::transpose))
    }

    /// Notes how dead writers have left the files, which an undo is about to hide. An entry for which
    /// that fails is still read as after a crash.
    pub(super) fn complete_abandoned_entries(&self) -> io::Result<()> {
        for id in self.open_ids()? {
            if let Ok(Some(LeftBehind(Source::Entry(mut entry)))) = self.take_over(id) {
                let _ = entry.note_all_after();
            }
        }
        Ok(())
    }

    /// Gives a dead writer's entry the lines that it lacks.
    fn take_over(&self, id: String) -> io::Result<Option<LeftBehind>> {
        let path = self.shelf(Shelf::Open).join(&id);
        let Some(mut file) = lock_if_free(&path)? else { return Ok(None) };
        let Some(read) = Entry::read(&id, &path, &file, Status::Ended)? else {
            return self.remove_entry(Shelf::Open, &id).map(|()| None);
        };
        file.rewind()?;
        let mut reader = Reader::new(&path, &file);
        reader.header()?;
        let mut unrecorded = Unrecorded::default();
        while let Some(line) = reader.next()? {
            unrecorded.take_in(line);
        }
        let length = reader.bytes_read;
        let unfinished = read.as_left_by_a_crash(&file, unrecorded.unfinished())?;
        file.set_len(length)?;

        let mut entry = OpenEntry::new(Some(self.clone()), read.header);
        if entry.header.author.command.is_some() {
            entry.unrecorded = unrecorded;
        }
        for (key, Side { state, content }) in unfinished {
            // It died between linking a file into the journal and removing it from the project.
            if let (Some(file), Some(content)) = (state.as_file(), content) {
                let kept = self.kept_by(&id).join(content.to_string());
                if kept.metadata().is_ok_and(|kept| (kept.dev(), kept.ino()) == file.identity) {
                    fs::remove_file(kept)?;
                }
            }
            entry.note(Line::After { key, state, content })?;
        }
        entry.file = Some(EntryFile { id, path, file, length });
        Ok(Some(LeftBehind(Source::Entry(Box::new(entry)))))
    }
}

fn read_unsent(path: PathBuf) -> io::Result<Option<LeftBehind>> {
    let Some(file) = lock_if_free(&path)? else { return Ok(None) };
    let mut reader = Reader::new(&path, &file);
    let events = std::iter::from_fn(|| reader.next().transpose()).collect::<io::Result<_>>()?;
    Ok(Some(LeftBehind(Source::Unsent { path, events, _lock: file })))
}

/// There is none if someone holds the file, has finished with it, or has only just made it.
fn lock_if_free(path: &Path) -> io::Result<Option<File>> {
    let file = match File::options().read(true).write(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(None),
        Err(TryLockError::Error(error)) => return Err(error),
    }
    let facts = file.metadata()?;
    let is_new =
        facts.len() == 0 && facts.modified()?.elapsed().is_ok_and(|age| age.as_secs() < 3600);
    Ok((path.exists() && !is_new).then_some(file))
}

impl LeftBehind {
    /// The next events to record, of which the store may have some already. When there are none,
    /// this is done with, and leaves the journal.
    pub fn next_events(&mut self) -> io::Result<Vec<AuditEvent>> {
        match &mut self.0 {
            Source::Entry(entry) => {
                let mut events = entry.begin_recording(u64::MAX)?;
                if events.is_empty() {
                    entry.finish()?;
                }
                // The first attempt, if there was one, came after the entry's start.
                events.iter_mut().for_each(|event| event.at = entry.header.at);
                Ok(events)
            }
            Source::Unsent { path, events, .. } if events.is_empty() => {
                fs::remove_file(path).map(|()| Vec::new())
            }
            Source::Unsent { events, .. } => Ok(events.clone()),
        }
    }

    /// Takes in that the store has the events that were last given.
    pub fn recorded(&mut self) -> io::Result<()> {
        match &mut self.0 {
            Source::Entry(entry) => entry.end_recording(),
            Source::Unsent { events, .. } => {
                events.clear();
                Ok(())
            }
        }
    }
}

impl std::fmt::Debug for LeftBehind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LeftBehind").finish_non_exhaustive()
    }
}
