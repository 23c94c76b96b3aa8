//! The drafts of the caller's session, which the tools that only read see in place of the host's files.

use std::collections::BTreeMap;
use std::io;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use sharedos_ports::Segment;

use crate::journal::{Draft, DraftKind, Drafts};
use crate::path::shown;

pub(crate) struct Drafted {
    /// It has their contents.
    pub(crate) folder: Dir,
    /// By the path of their folder, and then by their name.
    drafts: BTreeMap<String, BTreeMap<String, Draft>>,
}

impl Drafted {
    /// There is none if there are no `drafts`.
    pub(crate) fn load(drafts: &Drafts) -> io::Result<Option<Self>> {
        let mut by_folder = BTreeMap::<_, BTreeMap<_, _>>::new();
        for draft in drafts.list()? {
            let (folder, name) = draft.path.rsplit_once('/').unwrap_or((".", &draft.path));
            by_folder.entry(folder.to_owned()).or_default().insert(name.to_owned(), draft.clone());
        }
        if by_folder.is_empty() {
            return Ok(None);
        }
        let folder = Dir::open_ambient_dir(drafts.folder(), ambient_authority())?;
        Ok(Some(Self { folder, drafts: by_folder }))
    }

    pub(crate) fn at(&self, path: &[Segment]) -> Option<&Draft> {
        let (name, folder) = path.split_last()?;
        self.directly_in(folder)?.get(name.as_str())
    }

    pub(crate) fn directly_in(&self, folder: &[Segment]) -> Option<&BTreeMap<String, Draft>> {
        self.drafts.get(&shown(folder))
    }
}

impl Draft {
    /// Whether it is something that the actor has put at a name where it may not see the host's file.
    pub(crate) fn is_own_secret(&self) -> bool {
        self.is_hidden && self.kind != DraftKind::Absence
    }
}
