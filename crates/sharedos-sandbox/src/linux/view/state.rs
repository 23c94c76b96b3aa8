//! All that a view knows. Each operation finds its file in the tree, asks the judge, and then acts.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::sync::Arc;

use fuser::{INodeNo, Notifier};
use rustix::io::Errno;
use sharedos_ports::{Digest, ResourcePath, ResourceRef};

use super::disk::HostFile;
use super::judge::{FILES, Judge};
use super::spec::ViewSpec;
use super::stand_ins::StandIns;
use super::tree::{Dentry, Found, Tree};
use crate::linux::barrier::Barrier;

pub(super) struct State {
    pub(super) tree: Tree,
    pub(super) judge: Judge,
    pub(super) stand_ins: StandIns,
    pub(super) direct: Vec<ResourcePath>,
    pub(super) notifier: Option<Notifier>,
    /// The epoch under which all the cached names were decided, if there is just one.
    pub(super) names_epoch: Option<Digest>,
    /// The files that the process has written to through a map, in vain.
    pub(super) lost_writes: BTreeSet<ResourceRef>,
}

impl State {
    pub(super) fn new(spec: &ViewSpec) -> io::Result<Self> {
        let base = ResourceRef::new(FILES, spec.base.clone());
        Ok(Self {
            tree: Tree::new(HostFile::root(&spec.folder)?, base)?,
            judge: Judge::new(spec)?,
            stand_ins: StandIns::default(),
            direct: spec.direct.clone(),
            notifier: None,
            names_epoch: None,
            lost_writes: BTreeSet::new(),
        })
    }

    pub(super) fn attach(&mut self, barrier: Arc<Barrier>) {
        self.judge.attach(barrier);
        self.tree.nodes.all().for_each(|node| node.is_own = false);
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
            || found.resources().any(|resource| self.judge.shows(resource, &found.file.metadata));
        if is_visible { Ok(found) } else { Err(Errno::ACCESS.into()) }
    }

    /// Has the operating system drop the node's attributes if the host has changed them. Says whether
    /// it had. This notice waits for no lock, so it is the only kind that may be sent from here.
    pub(super) fn expire_attributes(&mut self, number: INodeNo) -> bool {
        let node = self.tree.nodes.get_mut(number);
        let is_outdated = node.is_ok_and(|node| std::mem::take(&mut node.is_outdated));
        if is_outdated && let Some(notifier) = &self.notifier {
            // A notice fails only if there is nothing left to drop.
            let _ = notifier.inval_inode(number, -1, 0);
        }
        is_outdated
    }
}
