//! An entry while it is written: which lines a change gets, and what is kept of it.

use std::collections::{HashMap, HashSet};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, mem};

use sharedos_ports::{AuditEvent, Timestamp};

use super::Journal;
use super::caches::Caches;
use super::entry::{Entry, Side, Status};
use super::entry_file::EntryFile;
use super::format::{self, Before, Header, Key, Line};
use super::git::{self, IndexBefore, Replacement, Repository, Tips};
use super::keeper::{Keeper, Kept, LARGE, Live, Store, Unkept};
use super::space::Need;
use super::state::{FileState, State};
use super::unrecorded::Unrecorded;

/// A path that has been left alone for this long is kept again, so that undo can go back part of the way.
const QUIET_SPELL: Duration = Duration::from_secs(30);
/// A larger file is kept only once, unless someone else has changed it since.
const MAX_KEPT_AGAIN: u64 = 8 << 20;

/// What a change does to the content that is at a path.
pub(super) enum Fate {
    Spared,
    Extended,
    Overwritten,
    Removed,
    MovedTo(String),
    ReplacedBy(String),
}

/// A change between its note and its end.
#[derive(Default)]
pub(super) struct Pending {
    /// The paths, each as it was.
    paths: Vec<(Key, State)>,
    git_keys: Vec<Key>,
    /// What has been kept by a link, on the word that its name is about to go.
    links: Vec<Live>,
    /// Those of its paths that could move a branch.
    with_branches: Vec<String>,
    indexes: Vec<IndexBefore>,
}

/// How the operation last left a key.
struct Last {
    side: Side,
    at: Instant,
    is_in_cache: bool,
}

pub(super) struct OpenEntry {
    pub(super) journal: Option<Journal>,
    pub(super) header: Header,
    /// It is made for the first change.
    pub(super) file: Option<EntryFile>,
    /// Lines that are yet to be written to the file.
    unwritten: Vec<u8>,
    /// The keys that have a `Before` line and no `After` yet.
    changing: HashMap<Key, Last>,
    /// The others that have been changed, outside caches.
    settled: HashMap<Key, Last>,
    pub(super) unrecorded: Unrecorded,
    /// How many lines there were at each of the last two calls of `due`.
    lines_at_ticks: [u64; 2],
    pub(super) keeper: Keeper,
    /// Git's files that were refused a change outside the root, since that was last asked.
    pub(super) refused_outside: HashSet<String>,
    /// Whether a change could have moved a `HEAD`.
    pub(super) has_changed_refs: bool,
    caches: Caches,
    repository: Repository,
    /// It is opened for the first change to a branch.
    tips: Option<Tips>,
}

impl OpenEntry {
    pub(super) fn new(journal: Option<Journal>, header: Header) -> Self {
        Self {
            repository: Repository::new(&header.disk),
            journal,
            header,
            file: None,
            unwritten: Vec::new(),
            changing: HashMap::new(),
            settled: HashMap::new(),
            unrecorded: Unrecorded::default(),
            lines_at_ticks: [0; 2],
            keeper: Keeper::default(),
            refused_outside: HashSet::new(),
            caches: Caches::default(),
            has_changed_refs: false,
            tips: None,
        }
    }

    /// The journal, if it keeps what changes replace.
    pub(super) fn keeping(&self) -> Option<&Journal> {
        self.journal.as_ref().filter(|journal| journal.can_undo())
    }

    pub(super) fn changes_outside_the_root(&mut self, (path, fate): &(String, Fate)) -> bool {
        let disk = &self.header.disk;
        let is_outside = match fate {
            // That name stands for the repository above, so the root cannot get one of its own.
            _ if path == ".git" => disk.top.is_some(),
            Fate::ReplacedBy(source) => {
                self.repository.changes_outside_the_root(disk, source, path)
            }
            _ => false,
        };
        self.refused_outside.extend(is_outside.then(|| path.clone()));
        is_outside
    }

    pub(super) fn begin_change(
        &mut self,
        fates: &[(String, Fate)],
        git_keys: &[Key],
        may_discard: &dyn Fn(&str) -> io::Result<bool>,
    ) -> io::Result<Pending> {
        let mut pending = Pending { git_keys: git_keys.to_vec(), ..Pending::default() };
        let mut losses = Vec::new();
        let paths: Vec<_> = fates.iter().map(|(path, _)| path.as_str()).collect();
        for ((path, fate), state) in fates.iter().zip(self.header.disk.glance(&paths)) {
            self.has_changed_refs |= git::has_refs(path);
            if self.journal.is_some() {
                pending.indexes.extend(self.repository.index_before(&self.header.disk, path));
            }
            if let Some(keys) = self.git_keys_at_stake(path, fate) {
                pending.git_keys.extend(keys);
                continue;
            }
            let key = Key::Path(path.clone());
            self.note_before(&key, &state, matches!(fate, Fate::Removed | Fate::ReplacedBy(_)))?;
            if let Some(file) = state.as_file() {
                losses.extend(self.loss(fate, file).map(|is_removed| (path, *file, is_removed)));
            }
            pending.paths.push((key, state));
        }
        let states = self.repository.states(&self.header.disk, &pending.git_keys);
        for (key, state) in pending.git_keys.iter().zip(&states) {
            self.note_before(key, state, false)?;
        }
        self.flush()?;

        pending
            .with_branches
            .extend(paths.into_iter().filter(|it| Tips::depend_on(it)).map(str::to_owned));
        let kept = self.keep(&losses, &mut pending.links, may_discard);
        match kept.and_then(|()| self.begin_moving_branches(&pending.with_branches)) {
            Ok(()) => Ok(pending),
            Err(error) => {
                self.withdraw(pending.links);
                Err(error)
            }
        }
    }

    fn begin_moving_branches(&mut self, paths: &[String]) -> io::Result<()> {
        let (Some(journal), [_, ..]) = (&self.journal, paths) else { return Ok(()) };
        let tips = match &mut self.tips {
            Some(tips) => tips,
            none => none.insert(Tips::open(journal, &self.header.disk)?),
        };
        tips.begin(&self.header.disk, paths)
    }

    pub(super) fn end_change(&mut self, mut pending: Pending) {
        if let (Some(tips), [_, ..]) = (&mut self.tips, &pending.with_branches[..]) {
            for index in &pending.indexes {
                if let Some(staged) = self.repository.staged_since(&self.header.disk, index) {
                    tips.note_staged(&index.path, staged);
                }
            }
            tips.end(&self.header.disk, &pending.with_branches);
        }
        let paths: Vec<_> = pending.paths.iter().map(|(key, _)| key.name()).collect();
        for ((key, before), state) in pending.paths.iter().zip(self.header.disk.glance(&paths)) {
            if let (State::File(before), State::File(after)) = (before, &state) {
                // Whatever is done next to a file that has stayed would be done to the kept one.
                self.withdraw(pending.links.extract_if(.., |link| link.is_of(after)).collect());
                self.keeper.follow(before, after);
            }
            self.note_left(key, state);
        }
        let states = self.repository.states(&self.header.disk, &pending.git_keys);
        for (key, state) in pending.git_keys.iter().zip(states) {
            self.note_left(key, state);
        }
    }

    /// If `path` is where git keeps refs or its index, those that `fate` could change.
    fn git_keys_at_stake(&mut self, path: &str, fate: &Fate) -> Option<Vec<Key>> {
        self.keeping()?;
        let replacement = match fate {
            Fate::Removed | Fate::MovedTo(_) => Replacement::Nothing,
            Fate::ReplacedBy(source) => Replacement::File(source),
            Fate::Spared | Fate::Extended | Fate::Overwritten => Replacement::Unknown,
        };
        self.repository.keys_at_stake(&self.header.disk, path, replacement)
    }

    /// If `fate` destroys the content of `file`, whether it does so by removing the name.
    fn loss(&mut self, fate: &Fate, file: &FileState) -> Option<bool> {
        match fate {
            Fate::Spared => None,
            // What a large file was is still there, at its start.
            Fate::Extended if file.size > LARGE => None,
            Fate::Extended | Fate::Overwritten => Some(false),
            Fate::Removed | Fate::ReplacedBy(_) => Some(true),
            // Nothing that is done to it there will be kept.
            Fate::MovedTo(target) => self.keeps_nothing_at(target).then_some(false),
        }
    }

    fn keeps_nothing_at(&mut self, path: &str) -> bool {
        let is_direct =
            |journal: &Journal| journal.direct.iter().any(|it| Path::new(path).starts_with(it));
        self.journal.as_ref().is_some_and(is_direct)
            || self.repository.has_keys_in(path)
            || self.cache_above(path).is_some()
    }

    fn cache_above(&mut self, path: &str) -> Option<usize> {
        let Header { author, disk, .. } = &self.header;
        // A file tool does not reach the index of a linked worktree.
        let is_blind = || author.command.is_none() && disk.state(".git").as_file().is_some();
        let mut tracks = |folder: &str| is_blind() || self.repository.tracks_in(disk, folder);
        self.caches.above(self.journal.as_ref()?, path, &mut tracks)
    }

    fn note_before(&mut self, key: &Key, state: &State, is_removed: bool) -> io::Result<()> {
        // An object that git has just packed may be the only copy of an old one.
        let is_object = git::is_object(key) && self.keeping().is_some();
        let is_unpromised =
            is_object && is_removed && state.as_file().is_some_and(|it| !self.keeper.knows(it));
        if self.changing.get(key).is_some_and(|last| last.side.state == *state) && !is_unpromised {
            return Ok(());
        }
        if let Some((key, last)) = self.changing.remove_entry(key) {
            self.note_after(key, last)?;
        }

        let cache = key.as_path().and_then(|path| self.cache_above(path));
        let own = self.settled.remove(key).filter(|last| last.side.state.is_like(state));
        let content = state
            .as_file()
            .filter(|_| cache.is_none() && self.keeping().is_some())
            .and_then(|file| {
                let need = match own {
                    _ if is_unpromised || self.header.undoes.is_some() => Need::Unconditional,
                    None if is_object => Need::Unconditional,
                    None => Need::Required,
                    Some(last)
                        if last.at.elapsed() > QUIET_SPELL && file.size <= MAX_KEPT_AGAIN =>
                    {
                        Need::Optional
                    }
                    Some(_) => return self.keeper.number_of(file),
                };
                Some(self.keeper.promise(file, need))
            });
        let side = Side { state: state.clone(), content };
        self.changing
            .insert(key.clone(), Last { side, at: Instant::now(), is_in_cache: cache.is_some() });
        self.note(Line::Before(Before {
            key: key.clone(),
            at: Timestamp::now(),
            state: state.clone(),
            content,
            cache,
        }))
    }

    fn note_left(&mut self, key: &Key, state: State) {
        if let Some(last) = self.changing.get_mut(key) {
            let content = state.as_file().and_then(|file| self.keeper.number_of(file));
            (last.side, last.at) = (Side { state, content }, Instant::now());
        }
    }

    fn note_after(&mut self, key: Key, last: Last) -> io::Result<()> {
        let Side { state, content } = last.side.clone();
        if !last.is_in_cache && self.keeping().is_some() {
            self.settled.insert(key.clone(), last);
        }
        self.note(Line::After { key, state, content })
    }

    pub(super) fn note_all_after(&mut self) -> io::Result<()> {
        for (key, last) in mem::take(&mut self.changing) {
            self.note_after(key, last)?;
        }
        self.flush()
    }

    /// Keeps the content of each of `losses`, which has a path, its file, and whether that is removed.
    fn keep(
        &mut self,
        losses: &[(&String, FileState, bool)],
        links: &mut Vec<Live>,
        may_discard: &dyn Fn(&str) -> io::Result<bool>,
    ) -> io::Result<()> {
        let (Some(journal), Some(file), [_, ..]) = (&self.journal, &self.file, losses) else {
            return Ok(());
        };
        let store = Store { journal, disk: &self.header.disk, folder: journal.kept_by(&file.id) };
        let mut is_being_copied = false;
        let mut discarded = Vec::new();
        for (path, file, is_removed) in losses {
            match self.keeper.keep(&store, path, file, *is_removed) {
                Kept::Yes => {}
                Kept::AsLink(link) => links.push(link),
                Kept::Later => is_being_copied = true,
                Kept::No if may_discard(path)? => discarded.push(file),
                Kept::No => return Err(Unkept::Refused(path.to_string()).into()),
            }
        }
        if is_being_copied {
            return Err(Unkept::BeingCopied.into());
        }
        discarded.into_iter().for_each(|file| self.keeper.discard(file));
        Ok(())
    }

    fn withdraw(&mut self, links: Vec<Live>) {
        if let (Some(journal), Some(file)) = (&self.journal, &self.file) {
            links
                .into_iter()
                .for_each(|link| self.keeper.withdraw(&journal.kept_by(&file.id), link));
        }
    }

    /// Where the content is kept that got its number last.
    pub(super) fn newest_kept(&self) -> Option<PathBuf> {
        let folder = self.journal.as_ref()?.kept_by(&self.file.as_ref()?.id);
        Some(folder.join(self.keeper.last_number.to_string()))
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

    fn flush(&mut self) -> io::Result<()> {
        let Some(journal) = self.journal.as_ref().filter(|_| !self.unwritten.is_empty()) else {
            return Ok(());
        };
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(EntryFile::create(journal, &self.header)?),
        };
        let length = file.length;
        file.append(&self.header, &self.unwritten)?;
        self.unwritten.clear();
        if journal.can_undo() {
            // The record needs the lines, so they go in whether or not they can be counted.
            let _ = self.keeper.credit.take(journal, file.length - length, Need::Unconditional);
        }
        Ok(())
    }

    pub(super) fn due(&mut self) -> io::Result<Vec<AuditEvent>> {
        let [quiet, last] = self.lines_at_ticks;
        let events = self.begin_recording(quiet);
        self.lines_at_ticks = [last, self.unrecorded.lines];
        events
    }

    /// The events about the paths that have not changed since the first `lines` lines.
    pub(super) fn begin_recording(&mut self, lines: u64) -> io::Result<Vec<AuditEvent>> {
        self.note_all_after()?;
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

    pub(super) fn mark_finished(&mut self) -> io::Result<()> {
        self.note_all_after()?;
        self.note(Line::Finished)?;
        self.flush()
    }

    /// Nothing is noted after this. An entry with changes that are not on the record stays open.
    pub(super) fn finish(&mut self) -> io::Result<Option<(Journal, Entry)>> {
        let noted = self.note_all_after();
        let (Some(journal), Some(mut file)) = (self.journal.take(), self.file.take()) else {
            return noted.map(|()| None);
        };
        noted?;
        file.file.rewind()?;
        // One that an earlier writer began may have kept files, whatever this journal does.
        let can_undo = journal.can_undo() || journal.kept_by(&file.id).exists();
        let entry = can_undo.then(|| Entry::read(&file.id, &file.path, &file.file, Status::Ended));
        let entry = entry.transpose()?.flatten();
        match &entry {
            _ if !self.unrecorded.is_empty() => {}
            Some(entry) => journal.close(entry, &mut self.keeper.credit)?,
            None => fs::remove_file(&file.path)?,
        }
        Ok(entry.map(|entry| (journal, entry)))
    }
}
