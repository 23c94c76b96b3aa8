//! Puts files, links and folders back. It runs unconfined in a tree that an agent has shaped, so it
//! follows no link.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;

use rustix::fs::{self as sys, AtFlags};

use super::{Action, Restore, Tally};
use crate::journal::disk::{Disk, Reached};
use crate::journal::history::Location;
use crate::journal::open_entry::Fate;
use crate::journal::replacing::{HARMLESS, as_mode, replace, stage_file};
use crate::journal::state::State;
use crate::journal::writer::EntryWriter;
use crate::path::STAGING;

/// What the owner needs of a folder to change its entries.
const OPEN: u32 = 0o700;

pub(super) struct Restorer<'a> {
    disk: &'a Disk,
    writer: &'a EntryWriter,
    /// The modes that folders are to have once their entries are in place.
    folder_modes: BTreeMap<String, u32>,
}

/// A restore on its way through the passes.
struct Job {
    restore: Restore,
    outcome: io::Result<()>,
    /// The job of the path from which its file is moved back.
    moved_from: Option<usize>,
}

impl Job {
    fn path(&self) -> &str {
        self.restore.key.name()
    }

    /// The path of the file that has its content, if that is elsewhere in the project.
    fn live_source(&self) -> Option<&str> {
        match &self.restore.source.as_ref()?.location {
            Location::Live(path, _) if path != self.path() => Some(path),
            _ => None,
        }
    }
}

impl<'a> Restorer<'a> {
    pub(super) fn new(disk: &'a Disk, writer: &'a EntryWriter) -> Self {
        Self { disk, writer, folder_modes: BTreeMap::new() }
    }

    /// `restores` are in the order of their paths, so a folder comes before what it holds.
    pub(super) fn restore(&mut self, restores: Vec<Restore>, tally: &mut Tally<'_>) {
        let job = |restore| Job { restore, outcome: Ok(()), moved_from: None };
        let mut jobs: Vec<_> = restores.into_iter().map(job).collect();
        self.secure_sources(&mut jobs);

        let moves = jobs.iter().enumerate().filter_map(|(user, job)| Some((job.moved_from?, user)));
        let moves: BTreeMap<_, _> = moves.collect();
        let others = jobs.iter_mut().enumerate().filter(|(at, _)| !moves.contains_key(at));
        self.pass(others.map(|(_, job)| job), |this, job| this.clear_file(job));
        self.pass(jobs.iter_mut(), |this, job| this.make_folder(&mut job.restore));
        self.pass(jobs.iter_mut().filter(|job| job.moved_from.is_some()), |this, job| {
            this.move_back(job)
        });
        // A file that could not be moved back is still where it was.
        for (holder, user) in moves {
            if let Ok([holder, Job { outcome: Err(error), .. }]) =
                jobs.get_disjoint_mut([holder, user])
            {
                holder.outcome = Err(io::Error::new(error.kind(), error.to_string()));
            }
        }
        self.pass(jobs.iter_mut().rev(), |this, job| this.clear_folder(&mut job.restore));
        for mut job in jobs {
            if job.outcome.is_ok() && job.moved_from.is_none() {
                job.outcome = self.put(&job.restore);
            }
            tally.count(&job.restore.key, job.outcome.as_ref().copied());
        }
        for (path, mode) in std::mem::take(&mut self.folder_modes).into_iter().rev() {
            // One that has been removed needs no mode.
            let _ = self.set_folder_mode(&path, mode);
        }
    }

    fn pass<'j>(
        &mut self,
        jobs: impl Iterator<Item = &'j mut Job>,
        act: fn(&mut Self, &mut Job) -> io::Result<()>,
    ) {
        for job in jobs.filter(|job| job.outcome.is_ok()) {
            job.outcome = act(self, job);
        }
    }

    /// A content that was only moved is still in the project. It is moved back if its place is free
    /// and its file is to go. Otherwise it is copied aside before any other job can touch it.
    fn secure_sources(&self, jobs: &mut [Job]) {
        let positions: HashMap<_, _> =
            jobs.iter().enumerate().map(|(at, job)| (job.path().to_owned(), at)).collect();
        let mut users = BTreeMap::<usize, Vec<usize>>::new();
        for (user, job) in jobs.iter().enumerate() {
            if let Some(holder) = job.live_source().and_then(|path| positions.get(path)) {
                users.entry(*holder).or_default().push(user);
            }
        }
        for (at, users) in users {
            if let [user] = users[..]
                && let Ok([holder, user]) = jobs.get_disjoint_mut([at, user])
                && (holder.restore.action, user.restore.action)
                    == (Action::Remove, Action::Recreate)
                && holder.restore.found.as_file().map(|it| (it.size, it.mode))
                    == user.restore.wanted.as_file().map(|it| (it.size, it.mode))
            {
                user.moved_from = Some(at);
                continue;
            }
            let Some(holder) = jobs.get_mut(at) else { continue };
            match self.reach(&holder.restore).and_then(|_| self.writer.keep_now(holder.path())) {
                Ok(kept) => {
                    for user in users {
                        let source = jobs.get_mut(user).and_then(|job| job.restore.source.as_mut());
                        source
                            .into_iter()
                            .for_each(|source| source.location = Location::Kept(kept.clone()));
                    }
                }
                Err(error) => holder.outcome = Err(error),
            }
        }
    }

    /// Removes a file or a link that nothing of its kind replaces.
    fn clear_file(&mut self, job: &mut Job) -> io::Result<()> {
        let Restore { found, wanted, .. } = &job.restore;
        let is_in_the_way = !found.is_folder()
            && *found != State::Absent
            && (wanted.is_folder() || *wanted == State::Absent);
        if is_in_the_way {
            self.remove(&mut job.restore, AtFlags::empty())?;
        }
        Ok(())
    }

    fn clear_folder(&mut self, restore: &mut Restore) -> io::Result<()> {
        if restore.found.is_folder() && !restore.wanted.is_folder() {
            // An interrupted undo may have left one.
            let _ = sys::unlinkat(self.reach(restore)?.open_folder()?, STAGING, AtFlags::empty());
            self.remove(restore, AtFlags::REMOVEDIR)?;
        }
        Ok(())
    }

    fn remove(&mut self, restore: &mut Restore, flags: AtFlags) -> io::Result<()> {
        let at = self.reach_to_change(restore)?;
        self.change(restore.key.name(), Fate::Removed, || {
            Ok(sys::unlinkat(&at.folder, at.name, flags)?)
        })?;
        restore.found = State::Absent;
        Ok(())
    }

    fn make_folder(&mut self, restore: &mut Restore) -> io::Result<()> {
        let State::Folder { mode } = restore.wanted else { return Ok(()) };
        let path = restore.key.name();
        if restore.found == State::Absent {
            self.add_folder(path, mode | OPEN)?;
        }
        self.folder_modes.insert(path.to_owned(), mode);
        Ok(())
    }

    fn add_folder(&mut self, path: &str, mode: u32) -> io::Result<()> {
        let at = self.make_way(path)?;
        self.change(path, Fate::Spared, || Ok(sys::mkdirat(&at.folder, at.name, as_mode(mode))?))
    }

    fn move_back(&mut self, job: &mut Job) -> io::Result<()> {
        let Some(Location::Live(from, expected)) =
            job.restore.source.as_ref().map(|it| &it.location)
        else {
            return Err(ErrorKind::NotFound.into());
        };
        let (source, target) = (self.make_way(from)?, self.reach_to_change(&job.restore)?);
        if !source.state().is_like(&State::File(*expected)) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let to = job.path();
        let fates = [
            (from.clone(), Fate::MovedTo(to.to_owned())),
            (to.to_owned(), Fate::ReplacedBy(from.clone())),
        ];
        self.writer.restore(&fates, &[], || {
            Ok(sys::renameat(&source.folder, source.name, &target.folder, target.name)?)
        })
    }

    /// Writes a file or a link under another name, and then gives it its own.
    fn put(&mut self, restore: &Restore) -> io::Result<()> {
        let path = restore.key.name();
        match (&restore.wanted, &restore.source) {
            (State::File(wanted), Some(source)) => {
                let at = self.reach_to_change(restore)?;
                if matches!(&source.location, Location::Live(live, file) if live == path && file.size == source.size)
                    && at.is_only_name()
                {
                    return self.change(path, Fate::Spared, || at.set_mode(wanted.mode & HARMLESS));
                }
                let mut content = source.open(self.disk)?;
                let stage = |folder: &OwnedFd| {
                    stage_file(folder, &mut content, wanted.mode)?;
                    match content.limit() {
                        0 => Ok(()),
                        _ => Err(io::Error::other("its earlier content has just been cut short")),
                    }
                };
                replace(&at, stage, |act| self.change(path, Fate::Removed, act))
            }
            (State::Link(_), _) => {
                let at = self.reach_to_change(restore)?;
                let target = restore.wanted.link_target().ok_or(ErrorKind::InvalidData)?;
                replace(
                    &at,
                    |folder| Ok(sys::symlinkat(target, folder, STAGING)?),
                    |act| self.change(path, Fate::Removed, act),
                )
            }
            _ => Ok(()),
        }
    }

    fn set_folder_mode(&self, path: &str, mode: u32) -> io::Result<()> {
        let at = self.disk.reach(path)?;
        match at.state() {
            State::Folder { mode: found } if found != mode => {
                self.change(path, Fate::Spared, || at.set_mode(mode))
            }
            _ => Ok(()),
        }
    }

    /// Fails if the path is no longer as the plan found it.
    fn reach<'p>(&self, restore: &'p Restore) -> io::Result<Reached<'p>> {
        as_found(self.disk.reach(restore.key.name())?, restore)
    }

    fn reach_to_change<'p>(&mut self, restore: &'p Restore) -> io::Result<Reached<'p>> {
        as_found(self.make_way(restore.key.name())?, restore)
    }

    /// Reaches `path` in a folder that is there and can be written.
    fn make_way<'p>(&mut self, path: &'p str) -> io::Result<Reached<'p>> {
        let parent = path.rsplit_once('/').map_or(".", |(parent, _)| parent);
        match self.disk.state(parent) {
            State::Absent if parent != "." => self.add_folder(parent, 0o777)?,
            State::Folder { mode } if mode & OPEN != OPEN => {
                self.set_folder_mode(parent, mode | OPEN)?;
                self.folder_modes.entry(parent.to_owned()).or_insert(mode);
            }
            _ => {}
        }
        self.disk.reach(path)
    }

    fn change(
        &self,
        path: &str,
        fate: Fate,
        act: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        self.writer.restore(&[(path.to_owned(), fate)], &[], act)
    }
}

fn as_found<'p>(at: Reached<'p>, restore: &Restore) -> io::Result<Reached<'p>> {
    let state = at.state();
    let is_as_found =
        state.is_like(&restore.found) || (state.is_folder() && restore.found.is_folder());
    if is_as_found { Ok(at) } else { Err(ErrorKind::AlreadyExists.into()) }
}
