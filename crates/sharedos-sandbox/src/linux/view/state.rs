//! All that a view knows. Each operation finds its file in the tree, asks the judge, and then acts.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::sync::Arc;

use foldhash::HashSet;
use fuser::INodeNo;
use rustix::io::Errno;
use sharedos_files::journal::EntryWriter;
use sharedos_kernel::Permit;
use sharedos_ports::{Digest, ResourcePath, ResourceRef};

use super::disk::HostFile;
use super::effects::Effects;
use super::judge::{FILES, Judge, any};
use super::spec::ViewSpec;
use super::stand_ins::StandIns;
use super::tree::{Dentry, Found, Tree};
use crate::linux::barrier::Barrier;
use crate::linux::helper::notify;

pub(super) struct State {
    pub(super) tree: Tree,
    pub(super) judge: Judge,
    /// That of the process which is attached.
    pub(super) entry: Option<Arc<EntryWriter>>,
    pub(super) stand_ins: StandIns,
    pub(super) direct: Vec<ResourcePath>,
    device: Arc<File>,
    /// The nodes that changed while the operating system was still taking in their lookup.
    pub(super) unannounced: HashSet<INodeNo>,
    /// The epoch under which all the cached names were decided, if there is just one.
    pub(super) names_epoch: Option<Digest>,
    /// The files that the process has written to through a map, in vain.
    pub(super) lost_writes: BTreeSet<ResourceRef>,
}

impl State {
    pub(super) fn new(spec: &ViewSpec, device: Arc<File>) -> io::Result<Self> {
        let base = ResourceRef::new(FILES, spec.base.clone());
        Ok(Self {
            tree: Tree::new(HostFile::root(&spec.folder)?, base)?,
            judge: Judge::new(spec)?,
            entry: None,
            stand_ins: StandIns::default(),
            direct: spec.direct.clone(),
            device,
            unannounced: HashSet::default(),
            names_epoch: None,
            lost_writes: BTreeSet::new(),
        })
    }

    pub(super) fn attach(&mut self, barrier: Arc<Barrier>, entry: Arc<EntryWriter>) {
        self.entry = Some(entry);
        self.judge.attach(barrier);
        self.tree.nodes.all().for_each(|node| node.is_own = false);
    }

    pub(super) fn effects(&self, permit: Permit) -> io::Result<Effects<'_>> {
        Ok(Effects::new(
            permit,
            self.entry.as_deref().ok_or(Errno::ACCESS)?,
            &self.judge,
            &self.tree,
        ))
    }

    pub(super) fn dentry(&mut self, folder: INodeNo, name: &OsStr) -> io::Result<Dentry> {
        self.judge.require_attached()?;
        self.tree.dentry(folder, name)
    }

    /// The root is always there, since the sandbox is built around it.
    pub(super) fn find_visible(&mut self, number: INodeNo) -> io::Result<Found> {
        self.stand_ins.refuse(number)?;
        let found = self.tree.find(number)?;
        let is_visible = number == INodeNo::ROOT
            || any(found.resources(), |resource| self.judge.shows(resource, &found.file.metadata))?;
        if is_visible { Ok(found) } else { Err(Errno::ACCESS.into()) }
    }

    /// Has the operating system drop the node's attributes if the host has changed them. Says whether
    /// it had.
    pub(super) fn expire_attributes(&mut self, number: INodeNo) -> bool {
        let Ok(node) = self.tree.nodes.get_mut(number) else { return false };
        let is_outdated = node.is_outdated;
        node.is_outdated =
            is_outdated && notify::expire_attributes(&self.device, number.0).is_err();
        if node.is_outdated {
            self.unannounced.insert(number);
        }
        is_outdated
    }
}
