//! Puts git's refs and staged paths back. Git does it, so the commits that are undone stay in the reflog.

use std::fmt::Write;
use std::io::{self, ErrorKind};
use std::slice;

use rustix::fs::{AtFlags, unlinkat};

use super::{Restore, Tally};
use crate::journal::Journal;
use crate::journal::disk::Disk;
use crate::journal::format::Key;
use crate::journal::git::{Git, HEAD, Repository, SKIP_WORKTREE, SYMBOLIC, is_object_id};
use crate::journal::open_entry::Fate;
use crate::journal::replacing::{replace, stage_file};
use crate::journal::state::State;
use crate::journal::writer::EntryWriter;
use crate::path::folders_above;

/// It is no history but the list of stashes, so it goes back as a file does.
pub(super) const STASH_LOG: &str = ".git/logs/refs/stash";
const NO_OBJECT: &str = "0000000000000000000000000000000000000000";

/// Carries out `restores`. Gives back the restore of the list of `stashes`, as git has then left that.
pub(super) fn restore(
    journal: &Journal,
    disk: &Disk,
    writer: &EntryWriter,
    restores: &[Restore],
    mut stashes: Vec<Restore>,
    tally: &mut Tally<'_>,
) -> Vec<Restore> {
    let mut repository = Repository::new(disk);
    let found = repository.states(disk, restores.iter().map(|it| &it.key));
    let (mut deleted, mut moved, mut staged) = (Vec::new(), Vec::new(), Vec::new());
    for (restore, found) in restores.iter().zip(found) {
        match &restore.key {
            key if found != restore.found => {
                tally.count(key, Err(&ErrorKind::AlreadyExists.into()))
            }
            Key::Staged(_) => staged.push(restore),
            _ if restore.wanted == State::Absent => deleted.push(restore),
            _ => moved.push(restore),
        }
    }
    stashes.retain(|it| disk.state(STASH_LOG).is_like(&it.found));

    let refs = Refs { journal, disk, writer, repository };
    // `HEAD` comes first, since git knows no repository without one. The deletions come next, since
    // `a/b` may be in the way of `a`.
    let head: Vec<_> = moved.extract_if(.., |it| it.key.name() == HEAD).collect();
    for batch in [head, deleted, moved] {
        let together = refs.move_refs(&batch);
        for restore in &batch {
            // One that git refuses must not hold up the others.
            let outcome =
                if together.is_ok() { Ok(()) } else { refs.move_refs(slice::from_ref(restore)) };
            tally.count(&restore.key, outcome.as_ref().copied());
        }
    }
    let outcome = refs.stage(&staged);
    staged.iter().for_each(|restore| tally.count(&restore.key, outcome.as_ref().copied()));

    stashes.iter_mut().for_each(|restore| restore.found = disk.state(STASH_LOG));
    stashes
}

struct Refs<'a> {
    journal: &'a Journal,
    disk: &'a Disk,
    writer: &'a EntryWriter,
    repository: Repository,
}

impl Refs<'_> {
    fn move_refs(&self, restores: &[&Restore]) -> io::Result<()> {
        let keys: Vec<_> = restores.iter().map(|it| it.key.clone()).collect();
        let moves_the_stash = keys.iter().any(|key| key.name() == "refs/stash");
        let stashes =
            Vec::from_iter(moves_the_stash.then(|| (STASH_LOG.to_owned(), Fate::Overwritten)));
        self.writer.restore(&stashes, &keys, || {
            let mut commands = String::new();
            for restore in restores {
                commands.extend(self.command_for(restore)?);
            }
            if commands.is_empty() {
                return Ok(());
            }
            self.require_plain(&[
                ".git/packed-refs".to_owned(),
                self.repository.path_of("logs/", HEAD),
            ])?;
            let arguments = ["update-ref", "-m", "sharedos undo", "--no-deref", "-z", "--stdin"];
            Git::new(self.journal, self.disk)?.run(&arguments, commands.as_bytes()).map(drop)
        })
    }

    /// What `git update-ref` is told. A ref that it cannot move is written here, and needs nothing.
    fn command_for(&self, restore: &Restore) -> io::Result<Option<String>> {
        let name = restore.key.name();
        let path = self.repository.path_of("", name);
        let (found, wanted) = restore.values();
        let is_broken = found.is_some_and(|it| !is_object_id(it) && !it.starts_with(SYMBOLIC))
            || gix_index::validate::reference::name(name.into()).is_err();
        if is_broken || wanted.is_some_and(|value| !is_object_id(value)) {
            return match (self.disk.reach(&path), wanted) {
                (Ok(at), None) => {
                    Ok(unlinkat(&at.folder, at.name, AtFlags::empty()).map(|()| None)?)
                }
                (Ok(at), Some(value)) => {
                    let line = format!("{value}\n");
                    replace(
                        &at,
                        |folder| stage_file(folder, line.as_bytes(), 0o644),
                        |rename| rename(),
                    )
                    .map(|()| None)
                }
                // Git makes the folders that are missing.
                (Err(error), Some(value)) if error.kind() == ErrorKind::NotFound && !is_broken => {
                    self.require_plain(&[path, self.repository.path_of("logs/", name)])?;
                    let target = value.strip_prefix(SYMBOLIC).ok_or(error)?;
                    Git::new(self.journal, self.disk)?
                        .run(&["symbolic-ref", "--", name, target], &[])
                        .map(|_| None)
                }
                (Err(error), _) => Err(error),
            };
        }
        self.require_plain(&[path, self.repository.path_of("logs/", name)])?;
        let old = found.filter(|value| is_object_id(value)).unwrap_or_default();
        Ok(Some(match wanted {
            Some(new) => format!("update {name}\0{new}\0{old}\0"),
            None => format!("delete {name}\0{old}\0"),
        }))
    }

    fn stage(&self, restores: &[&Restore]) -> io::Result<()> {
        if restores.is_empty() {
            return Ok(());
        }
        let (mut removals, mut additions, mut sparse) =
            (String::new(), String::new(), String::new());
        for restore in restores {
            let path = self.repository.staged_name(restore.key.name());
            let _ = write!(removals, "0 {NO_OBJECT}\t{path}\0");
            for line in restore.wanted.as_value().unwrap_or_default().lines() {
                let _ = write!(additions, "{}\t{path}\0", line.trim_end_matches(SKIP_WORKTREE));
                sparse.extend(line.ends_with(SKIP_WORKTREE).then(|| format!("{path}\0")));
            }
        }
        self.require_plain(&[self.repository.index_path()])?;
        let git = Git::new(self.journal, self.disk)?;
        let keys: Vec<_> = restores.iter().map(|it| it.key.clone()).collect();
        self.writer.restore(&[], &keys, || {
            git.run(&["update-index", "-z", "--index-info"], (removals + &additions).as_bytes())?;
            if !sparse.is_empty() {
                git.run(&["update-index", "--skip-worktree", "-z", "--stdin"], sparse.as_bytes())?;
            }
            Ok(())
        })
    }

    /// Git would follow a link, and wait for ever at a FIFO.
    fn require_plain(&self, paths: &[String]) -> io::Result<()> {
        for path in paths {
            for path in folders_above(path).chain([path.as_str()]) {
                if matches!(self.disk.state(path), State::Link(_) | State::Special) {
                    return Err(io::Error::other(format!(
                        "{path:?} is a link or a special file; remove it"
                    )));
                }
            }
        }
        Ok(())
    }
}
