//! Works out what can go back, so that nobody else's work goes with it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::Path;

use super::{Action, Left, Obstacle, Restore, UndoPlan, drafts, refs};
use crate::journal::Journal;
use crate::journal::entry::{Entry, Side};
use crate::journal::format::{Key, Undoes};
use crate::journal::git::{self, HEAD, Repository, SYMBOLIC};
use crate::journal::history::{History, Location, Source, Timeline};
use crate::journal::selection::Selection;
use crate::journal::state::State;
use crate::path::{STAGING, is_in_git};

impl Journal {
    /// Plans to take back what `selection` has changed in the folder `root`, whose path has no link in
    /// it. With `force`, what others have changed since goes back too. It blocks, and changes nothing
    /// in `root`.
    ///
    /// If the latest entry is an undo that was interrupted, the default selection finishes that.
    pub fn plan_undo(
        &self,
        root: &Path,
        selection: &Selection,
        force: bool,
    ) -> io::Result<UndoPlan> {
        self.complete_abandoned_entries()?;
        let mut entries = self.select(root, selection)?;
        let ids = |entries: &[Entry]| entries.iter().map(|entry| entry.id.clone()).collect();
        let Selection { since, paths, .. } = selection.clone();
        let mut undoes =
            Undoes { entries: ids(&entries), since, paths, force, resumes: Vec::new() };

        let is_default = selection.takes_the_latest() && selection.paths.is_empty();
        let latest =
            self.select(root, &Selection::default())?.pop().filter(Entry::is_interrupted_undo);
        let earlier =
            latest.as_ref().and_then(|it| Some((it.id.clone(), it.header.undoes.clone()?)));
        match earlier {
            Some((id, earlier)) if is_default || earlier.entries == undoes.entries => {
                let resumes = earlier.resumes.iter().cloned().chain([id]).collect();
                undoes = if is_default {
                    Undoes { force: force || earlier.force, ..earlier }
                } else {
                    undoes
                };
                undoes.resumes = resumes;
                entries = self.read_each(&undoes.entries)?;
            }
            // An undo that took several attempts goes back as one.
            _ => {
                let attempts = entries
                    .iter()
                    .flat_map(|entry| &entry.header.undoes)
                    .flat_map(|it| &it.resumes);
                let attempts: Vec<_> =
                    attempts.filter(|id| !undoes.entries.contains(id)).cloned().collect();
                entries.splice(..0, self.read_each(&attempts)?);
                undoes.entries = ids(&entries);
            }
        }
        let Some(history) = History::of(self, entries) else { return Ok(UndoPlan::default()) };
        let attempts = self.read_each(&undoes.resumes)?;
        let left_by_attempts = attempts.iter().flat_map(|entry| &entry.changes);
        let left_by_attempts =
            left_by_attempts.filter_map(|(key, all)| Some((key, &all.last()?.after.state)));
        let planner = Planner {
            history: &history,
            undoes: &undoes,
            left_by_attempts: left_by_attempts.collect(),
        };
        let (restores, left) = planner.plan()?;
        let drafts_by_session = drafts::of(&history, &undoes)?;
        let drafts = drafts_by_session.iter().flat_map(|(_, drafts)| drafts);
        Ok(UndoPlan {
            drafts: drafts.map(|draft| draft.path.clone()).collect(),
            drafts_by_session,
            entries: history.entries.iter().map(|it| it.entry.summary()).collect(),
            resumes: !undoes.resumes.is_empty(),
            restores,
            left,
            skipped: if undoes.paths.is_empty() { history.skipped() } else { BTreeMap::new() },
            target: Some((self.clone(), history.disk.clone(), undoes)),
        })
    }

    /// Those that have expired are left out.
    fn read_each(&self, ids: &[String]) -> io::Result<Vec<Entry>> {
        ids.iter().filter_map(|id| self.read(id).transpose()).collect()
    }
}

struct Planner<'a> {
    history: &'a History,
    undoes: &'a Undoes,
    /// How the interrupted attempts at this undo have left each key.
    left_by_attempts: HashMap<&'a Key, &'a State>,
}

enum Verdict {
    Nothing,
    Restore(Restore),
    Leave(Obstacle),
}

impl Planner<'_> {
    fn plan(&self) -> io::Result<(Vec<Restore>, Vec<Left>)> {
        let disk = &self.history.disk;
        let timelines = self.history.timelines(self.undoes.since, &self.undoes.paths);
        let mut repository = Repository::new(disk);
        let found = repository.states(disk, timelines.keys().copied());
        let (mut restores, mut left) = (Vec::new(), Vec::new());
        for ((key, timeline), found) in timelines.iter().zip(found) {
            match self.judge(key, timeline, found)? {
                Verdict::Restore(restore) => restores.push(restore),
                Verdict::Leave(Obstacle::ChangedSince) if is_gits_note(key) => {}
                Verdict::Leave(obstacle) => left.push(Left { key: (*key).clone(), obstacle }),
                Verdict::Nothing => {}
            }
        }

        spare_moved_files(&timelines, &mut restores, &mut left);
        if !self.undoes.force && self.is_branch_stuck(&timelines, &restores, &left, &mut repository)
        {
            let staged = |it: &Restore| Key::Staged(it.key.name().to_owned());
            let in_index = repository.states(disk, &Vec::from_iter(restores.iter().map(staged)));
            let mut in_index = in_index.into_iter();
            let is_tracked = |it: &mut Restore| match (&it.key, in_index.next()) {
                (Key::Ref(name), _) => name == HEAD,
                (_, in_index) => {
                    in_index != Some(State::Absent) || timelines.contains_key(&staged(it))
                }
            };
            let stuck = restores.extract_if(.., is_tracked);
            left.extend(stuck.map(|it| Left { key: it.key, obstacle: Obstacle::BranchMoved }));
        }
        self.spare_folders_in_use(&mut restores, &mut left);
        left.sort_by(|a, b| a.key.cmp(&b.key));
        Ok((restores, left))
    }

    fn judge(&self, key: &Key, timeline: &Timeline<'_>, found: State) -> io::Result<Verdict> {
        // An agent's hooks and git settings reach the host only if they are named.
        let is_draft = timeline.all.iter().any(|made| made.by.entry.header.sets_aside);
        if is_draft && is_in_git(key.name()) && !self.undoes.paths.iter().any(|it| is_in_git(it)) {
            return Ok(Verdict::Nothing);
        }
        let force = self.undoes.force;
        let mut start =
            if force { timeline.first } else { self.history.last_unbroken_start(timeline)? };
        let is_object = git::is_object(key);
        if is_object {
            // Also one that came and went may be needed, since a repack made it of older ones.
            let mut all = timeline.all.iter();
            start =
                all.position(|made| made.change.before.state.as_file().is_some()).unwrap_or(start);
        }
        let (Some((wanted, source)), Some(last)) =
            (self.history.before(timeline, start)?, timeline.all.last())
        else {
            return Ok(Verdict::Nothing);
        };
        let is_partial = start > timeline.first && !is_object;
        let wanted = &wanted.state;
        let is_unchanged = !is_partial
            && !is_object
            && *wanted == last.change.after.state
            && *wanted != State::Unknown;
        // Commits that were undone stay among the objects and in the reflogs.
        let size = |state: &State| state.as_file().map(|file| file.size);
        let has_only_grown = size(&last.change.after.state) >= size(wanted);
        let stays = (is_history(key) && *wanted == State::Absent)
            || (is_reflog(key) && found != State::Absent && has_only_grown);
        if is_unchanged || stays || *wanted == State::Special {
            return Ok(Verdict::Nothing);
        }
        if self.holds(key, &found, wanted, source.as_ref())? {
            // What was done to a file before someone else changed it is still there.
            let first = self.history.before(timeline, timeline.first)?;
            return Ok(match first.filter(|_| is_partial && key.in_work_tree().is_some()) {
                Some((first, source))
                    if !self.holds(key, &found, &first.state, source.as_ref())? =>
                {
                    Verdict::Leave(Obstacle::ChangedSince)
                }
                _ => Verdict::Nothing,
            });
        }
        if found == State::Unknown && key.as_path().is_some() {
            let problem =
                "it cannot be looked at; undo this entry again once its folder can be read";
            return Ok(Verdict::Leave(Obstacle::Failed(problem.to_owned())));
        }
        if *wanted == State::Unknown || (wanted.as_file().is_some() && source.is_none()) {
            return Ok(if is_object {
                Verdict::Nothing
            } else {
                Verdict::Leave(Obstacle::NotKept)
            });
        }

        let left = &last.change.after.state;
        let is_as_left = || -> io::Result<bool> {
            let content = key.as_path().zip(left.as_file());
            let content =
                content.map(|(path, file)| self.history.source_of_left(last.by, path, file));
            // A later undo may have put it back, with a new time.
            self.holds(key, &found, left, content.transpose()?.flatten().as_ref())
        };
        let is_half_undone = self.left_by_attempts.get(key).is_some_and(|it| it.is_like(&found));
        if !force && !found.is_like(left) && !is_half_undone && !is_as_left()? {
            return Ok(Verdict::Leave(Obstacle::ChangedSince));
        }
        let action = match (&found, wanted) {
            (State::Absent, _) => Action::Recreate,
            (_, State::Absent) => Action::Remove,
            _ => Action::Revert,
        };
        let is_folder = [&found, wanted].iter().all(|it| it.is_folder() || **it == State::Absent);
        let (key, wanted) = (key.clone(), wanted.clone());
        Ok(Verdict::Restore(Restore { key, action, is_folder, is_partial, found, wanted, source }))
    }

    /// Whether what is `found` at `key` is `wanted`, whose content is at `source`.
    fn holds(
        &self,
        key: &Key,
        found: &State,
        wanted: &State,
        source: Option<&Source>,
    ) -> io::Result<bool> {
        let (Some(path), State::File(file), State::File(wanted)) = (key.as_path(), found, wanted)
        else {
            return Ok(found.is_like(wanted));
        };
        let here = Source { location: Location::Live(path.to_owned(), *file), size: file.size };
        let has_the_bytes =
            |source: &Source| source.has_the_bytes_of(&here, &self.history.disk).unwrap_or(false);
        Ok(file.mode == wanted.mode && source.is_some_and(has_the_bytes))
    }

    /// Whether the changes moved the branch that was checked out, and that cannot be taken back: the
    /// owner has built on it, or switched to another.
    fn is_branch_stuck(
        &self,
        timelines: &BTreeMap<&Key, Timeline<'_>>,
        restores: &[Restore],
        left: &[Left],
        repository: &mut Repository,
    ) -> bool {
        let head = Key::Ref(HEAD.to_owned());
        let Some(last) = timelines.get(&head).and_then(|timeline| timeline.all.last()) else {
            return false;
        };
        let is_stuck = |key: &Key| {
            left.iter().any(|it| it.key == *key)
                || restores.iter().any(|it| it.key == *key && it.is_partial)
        };
        let as_left = &last.change.after.state;
        let Some(branch) = as_left.as_value().and_then(|value| value.strip_prefix(SYMBOLIC)) else {
            return is_stuck(&head);
        };
        let branch = Key::Ref(branch.to_owned());
        let has_switched = repository.states(&self.history.disk, [&head]).first() != Some(as_left)
            && !self.left_by_attempts.contains_key(&head);
        is_stuck(&head)
            || is_stuck(&branch)
            || (has_switched && restores.iter().any(|it| it.key == branch))
    }

    /// A folder goes only if all that it holds does.
    fn spare_folders_in_use(&self, restores: &mut Vec<Restore>, left: &mut Vec<Left>) {
        let mut going = HashSet::new();
        let mut staying = HashSet::new();
        for restore in restores.iter().rev() {
            let Some(path) = restore.key.as_path() else { continue };
            let is_emptied = || {
                let names = self.history.disk.reach(path).and_then(|folder| folder.names());
                let goes = |name: &String| {
                    name == STAGING || going.contains(format!("{path}/{name}").as_str())
                };
                names.is_ok_and(|names| names.iter().all(goes))
            };
            if restore.found.is_folder() && !restore.wanted.is_folder() && !is_emptied() {
                staying.insert(restore.key.clone());
            } else if restore.action == Action::Remove {
                going.insert(path);
            }
        }
        let stuck =
            restores.extract_if(.., |it| staying.contains(&it.key)).filter(|it| !it.is_folder);
        left.extend(stuck.map(|it| Left { key: it.key, obstacle: Obstacle::ChangedSince }));
    }
}

/// A file that was moved and then edited cannot go back as it was, so even by force it stays where it is.
fn spare_moved_files(
    timelines: &BTreeMap<&Key, Timeline<'_>>,
    restores: &mut Vec<Restore>,
    left: &mut Vec<Left>,
) {
    let identity = |side: &Side| side.content.and(side.state.as_file()).map(|file| file.identity);
    let lost = left.iter().filter(|it| it.obstacle == Obstacle::NotKept);
    let lost = lost.filter_map(|it| timelines.get(&it.key)).flat_map(Timeline::selected);
    let lost: HashSet<_> = lost.filter_map(|made| identity(&made.change.before)).collect();
    let holds_one = |restore: &mut Restore| {
        let last = timelines.get(&restore.key).and_then(|timeline| timeline.all.last());
        restore.found.as_file().is_some()
            && last.and_then(|it| identity(&it.change.after)).is_some_and(|it| lost.contains(&it))
    };
    let stuck = restores.extract_if(.., holds_one);
    left.extend(stuck.map(|it| Left { key: it.key, obstacle: Obstacle::NotKept }));
}

fn is_reflog(key: &Key) -> bool {
    key.as_path().is_some_and(|path| {
        let of_worktree = path.starts_with(".git/worktrees/") && path.ends_with("/logs/HEAD");
        (path.starts_with(".git/logs/") || of_worktree)
            && path != refs::STASH_LOG
            && !path.ends_with(".lock")
    })
}

fn is_history(key: &Key) -> bool {
    git::is_object(key) || is_reflog(key)
}

/// Whether `key` is a file such as `FETCH_HEAD`, which git rewrites in passing.
fn is_gits_note(key: &Key) -> bool {
    let name =
        key.as_path().filter(|path| path.starts_with(".git/")).and_then(|it| it.rsplit('/').next());
    name.is_some_and(|name| !name.contains(char::is_lowercase))
        || key.name().starts_with(".git/objects/")
}
