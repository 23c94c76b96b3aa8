//! Taking drafts away from a session, with what it has staged of them.

use std::collections::BTreeMap;
use std::{fs, io};

use sharedos_ports::Receipt;

use super::{Draft, Drafts};
use crate::journal::format::{Author, Key};
use crate::journal::git::{Git, Repository};
use crate::journal::selection::Selection;
use crate::journal::state::State;

const REJECTION: &str = "rejection";

/// Drafts that a session no longer has.
#[derive(Debug)]
#[non_exhaustive]
pub struct Dropped {
    /// The entries in which they were set aside.
    pub entries: Vec<String>,
    /// The drafts.
    pub drafts: Vec<Draft>,
    /// The paths of those that stay, since a command is writing them.
    pub in_use: Vec<String>,
}

impl Drafts {
    /// Sets aside the drafts whose paths `is_wanted`, as the act of `author`.
    pub fn drop_all(
        &self,
        is_wanted: impl Fn(&str) -> bool,
        author: Author,
    ) -> io::Result<Dropped> {
        let mut drafts = self.list()?;
        drafts.retain(|draft| is_wanted(&draft.path));
        let (set_aside, in_use) = self.set_aside(&drafts, &author)?;
        let in_use: Vec<_> = in_use.into_iter().map(|draft| draft.path.clone()).collect();
        drafts.retain(|draft| !in_use.contains(&draft.path));
        Ok(Dropped { entries: set_aside.into_iter().map(|it| it.id).collect(), drafts, in_use })
    }

    /// Leaves word for the session's next command that a person has rejected its drafts.
    pub fn note_rejection(&self, request: &Receipt) -> io::Result<()> {
        self.write_json(&self.folder.join(REJECTION), request)
    }

    /// Gives that word, once.
    pub fn take_rejection(&self) -> Option<Receipt> {
        let file = self.folder.join(REJECTION);
        let receipt = fs::read(&file).ok()?;
        fs::remove_file(file).ok().and_then(|()| serde_json::from_slice(&receipt).ok())
    }

    /// What the session has done in its working tree.
    pub fn selection(&self) -> Selection {
        let (actor, session) = (Some(self.actor().clone()), Some(self.session().clone()));
        Selection { actor, session, ..Selection::default() }
    }

    /// Makes the root's index agree with `HEAD` at `paths`, as the act of `author`. It spares each path
    /// whose entry in the index is not the session's work.
    pub fn unstage(&self, paths: &[String], author: Author) -> io::Result<()> {
        let mut left = BTreeMap::new();
        let selection = Selection { paths: paths.to_vec(), ..self.selection() };
        for entry in self.journal.select(self.root(), &selection)? {
            for key in paths.iter().cloned().map(Key::Staged) {
                let last = entry.changes.get(&key).and_then(|changes| changes.last());
                left.extend(last.map(|change| (key, change.after.state.clone())));
            }
        }
        let disk = &self.owner.disk;
        let mut repository = Repository::new(disk);
        let found = repository.states(disk, left.keys());
        let is_as_left = |((_, left), found): &((Key, State), State)| left.is_like(found);
        let keys = left.into_iter().zip(found).filter(is_as_left).map(|((key, _), _)| key);
        let keys: Vec<_> = keys.collect();
        // Git would follow a link, and wait for ever at a FIFO.
        if keys.is_empty() || disk.state(&repository.index_path()).as_file().is_none() {
            return Ok(());
        }
        let names: String =
            keys.iter().map(|key| repository.staged_name(key.name()) + "\0").collect();
        let reset =
            ["--literal-pathspecs", "reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul"];
        let git = Git::new(&self.journal, disk)?;
        self.begin_entry(author).restore(&[], &keys, || git.run(&reset, names.as_bytes()).map(drop))
    }
}
