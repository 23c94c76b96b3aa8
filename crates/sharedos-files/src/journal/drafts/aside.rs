//! Drafts that are set aside. They become an entry in which the host's files have replaced them, so
//! `diff` shows them, `undo` brings them to the host, and they expire as any entry does. Only a
//! selection by its id takes such an entry.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::{fs, io};

use rustix::fs::lstat;
use sharedos_ports::Id;

use super::{Draft, DraftKind, Drafts, SetAside};
use crate::journal::entry::{Change, Entry, Side};
use crate::journal::entry_file::EntryFile;
use crate::journal::format::{Author, Header, Key};
use crate::journal::shelves::make_private_folder;
use crate::journal::space::{Credit, Need, in_blocks};
use crate::journal::state::State;

/// Each draft takes a descriptor while it is set aside.
const AT_A_TIME: usize = 500;

impl Drafts {
    /// Moves `drafts` to entries of the journal. It gives back those that a command is changing, or has
    /// changed since they were read.
    pub(in crate::journal) fn set_aside<'d>(
        &self,
        drafts: &'d [Draft],
        author: &Author,
    ) -> io::Result<(Vec<SetAside>, Vec<&'d Draft>)> {
        let (mut set_aside, mut staying) = (Vec::new(), Vec::new());
        for batch in drafts.chunks(AT_A_TIME) {
            let (mut locks, mut taken) = (Vec::new(), Vec::new());
            for draft in batch {
                match self.try_take(&draft.path)? {
                    Some(lock) if self.get(&draft.path)?.as_ref() == Some(draft) => {
                        locks.push(lock);
                        taken.push(draft.clone());
                    }
                    _ => staying.push(draft),
                }
            }
            let id = self.move_to_an_entry(&taken, author.clone())?;
            let paths = taken.into_iter().map(|draft| draft.path).collect();
            set_aside.extend(id.map(|id| SetAside { id, paths }));
        }
        Ok((set_aside, staying))
    }

    /// Gives the entry's id, unless `drafts` held nothing.
    fn move_to_an_entry(&self, drafts: &[Draft], author: Author) -> io::Result<Option<String>> {
        let author = Author::new(author.identity, Id::random());
        let header = Header { sets_aside: true, ..Header::new(author, self.owner.disk.clone()) };
        let file = EntryFile::create(&self.journal, &header)?;
        let kept = self.journal.kept_by(&file.id);
        make_private_folder(&kept)?;

        let (mut changes, mut credit) = (BTreeMap::new(), Credit::default());
        for (number, draft) in (1..).zip(drafts.iter().filter(|it| it.kind != DraftKind::Folder)) {
            let state = self.state_of(draft)?;
            let content = state.as_file().map(|_| number);
            if let Some(file) = state.as_file() {
                credit.take(&self.journal, in_blocks(file.size), Need::Unconditional)?;
                fs::hard_link(self.file(&draft.path, ""), kept.join(number.to_string()))?;
            }
            let after = Side { state: self.owner.disk.state(&draft.path), content: None };
            let change = Change { at: header.at, before: Side { state, content }, after };
            changes.insert(Key::Path(draft.path.clone()), vec![change]);
        }
        let entry = Entry {
            id: file.id.clone(),
            last_at: header.at,
            header,
            changes,
            skipped: BTreeMap::new(),
            is_running: false,
            is_finished: false,
        };
        self.journal.close(&entry, &mut credit)?;
        drafts.iter().try_for_each(|draft| self.discard(&draft.path))?;
        Ok(entry.touched().next().map(|_| file.id))
    }

    /// What the host would have if `draft` were applied.
    pub(super) fn state_of(&self, draft: &Draft) -> io::Result<State> {
        let content = self.file(&draft.path, "");
        let target = || Some(fs::read_link(&content).ok()?.as_os_str().as_bytes().to_vec());
        Ok(match draft.kind {
            DraftKind::File | DraftKind::Link => State::of(&lstat(&content)?, target),
            DraftKind::Absence => State::Absent,
            DraftKind::Folder => State::Folder { mode: 0o755 },
        })
    }
}
