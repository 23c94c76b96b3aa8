//! Stand-ins for refused files that git tracks, and that are no longer as its index describes them.
//!
//! `git commit PATH` records a deletion if it cannot `stat` a file, and the file's own `stat` is a
//! secret. A stand-in has the one from the index, so git leaves it alone. Nothing else works on it.

use std::io;

use foldhash::HashMap;
use fuser::{FileAttr, INodeNo};
use rustix::io::Errno;
use sharedos_ports::ResourceRef;

/// Above the numbers of all other nodes.
const FIRST_NUMBER: u64 = 3 << 62;

#[derive(Default)]
pub(super) struct StandIns {
    numbers: HashMap<ResourceRef, INodeNo>,
    attributes: HashMap<INodeNo, FileAttr>,
}

impl StandIns {
    /// Gives the stand-in's number, which differs from the one that its `stat` shows.
    pub(super) fn enter(&mut self, resource: ResourceRef, attributes: FileAttr) -> INodeNo {
        let next = INodeNo(FIRST_NUMBER + self.numbers.len() as u64);
        let number = *self.numbers.entry(resource).or_insert(next);
        self.attributes.insert(number, attributes);
        number
    }

    pub(super) fn get(&self, number: INodeNo) -> Option<FileAttr> {
        self.attributes.get(&number).copied()
    }

    /// Fails if `number` is a stand-in.
    pub(super) fn refuse(&self, number: INodeNo) -> io::Result<()> {
        if self.attributes.contains_key(&number) { Err(Errno::ACCESS.into()) } else { Ok(()) }
    }
}
