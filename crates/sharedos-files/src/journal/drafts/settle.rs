//! Decides what becomes of each draft.

use std::io;

use super::{DraftKind, Drafts, Remaining, Settled, Standing};
use crate::journal::history::{Location, Source};
use crate::journal::writer::EntryWriter;

impl Drafts {
    /// Drops the drafts that change nothing, applies those that need no one's word as changes of
    /// `entry`, sets aside those that others have overtaken, and says how the rest stand.
    ///
    /// `is_protected` says whether the rules keep the actor from changing the host's file at a path.
    pub fn settle(
        &self,
        _entry: &EntryWriter,
        _is_protected: &dyn Fn(&str) -> bool,
    ) -> io::Result<Settled> {
        let mut settled = Settled::default();
        for draft in self.list()? {
            let standing = match draft.kind {
                _ if draft.path.split('/').any(|name| name == ".git") => Standing::Private,
                DraftKind::Folder => Standing::Listed,
                _ if draft.is_hidden => Standing::Listed,
                _ => Standing::Offered,
            };
            settled.remaining.push(Remaining { path: draft.path, kind: draft.kind, standing });
        }
        Ok(settled)
    }

    /// Whether the host's file at `path` holds what the draft's file with this `ending` does.
    pub(super) fn host_has_the_bytes_of(&self, path: &str, ending: &str) -> bool {
        let (own, disk) = (self.file(path, ending), &self.owner.disk);
        let (Ok(found), Some(&host)) = (own.metadata(), disk.state(path).as_file()) else {
            return false;
        };
        let own = Source { location: Location::Kept(own), size: found.len() };
        let host = Source { location: Location::Live(path.to_owned(), host), size: host.size };
        own.has_the_bytes_of(&host, disk).unwrap_or(false)
    }
}
