//! All that a view knows. Each operation finds its file in the tree, asks the judge, and then acts.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::sync::Arc;

use foldhash::HashSet;
use fuser::INodeNo;
use rustix::io::Errno;
use sharedos_files::journal::{Drafts, EntryWriter, TrackedFiles};
use sharedos_kernel::Permit;
use sharedos_ports::{Digest, ResourcePath, ResourceRef};

use super::disk::HostFile;
use super::echo::Echoes;
use super::effects::Effects;
use super::judge::{FILES, Judge};
use super::overlay::Overlay;
use super::spec::ViewSpec;
use super::tree::{Dentry, Found, Thread, Tree};
use crate::linux::barrier::Barrier;
use crate::linux::helper::notify;

pub(super) struct State {
    pub(super) tree: Tree,
    pub(super) judge: Judge,
    /// That of the process which is attached.
    pub(super) entry: Option<Arc<EntryWriter>>,
    pub(super) tracked: TrackedFiles,
    pub(super) direct: Vec<ResourcePath>,
    pub(super) device: Arc<File>,
    pub(super) echoes: Echoes,
    /// The nodes that changed while the operating system was still taking in their lookup.
    pub(super) unannounced: HashSet<INodeNo>,
    /// The paths whose drafts may have changed, and whose cached names have yet to be reviewed.
    pub(super) redrafted: Vec<String>,
    /// The thread that is looking up git's `info/exclude` again, in order to write to it.
    pub(super) exclude_writer: Option<Thread>,
    /// The epoch under which all the cached names were decided, if there is just one.
    pub(super) names_epoch: Option<Digest>,
    /// The files that the process has written to through a map, in vain.
    pub(super) lost_writes: BTreeSet<ResourceRef>,
}

impl State {
    pub(super) fn new(spec: &ViewSpec, device: Arc<File>) -> io::Result<Self> {
        let base = ResourceRef::new(FILES, spec.base.clone());
        let (root, repository) = spec.project.clone();
        let overlay = Overlay::new(spec.substitutes.clone());
        Ok(Self {
            tree: Tree::new(HostFile::root(&spec.folder)?, base, overlay)?,
            judge: Judge::new(spec)?,
            entry: None,
            tracked: TrackedFiles::new(root, repository),
            direct: spec.direct.clone(),
            device,
            echoes: Echoes::default(),
            unannounced: HashSet::default(),
            redrafted: Vec::new(),
            exclude_writer: None,
            names_epoch: None,
            lost_writes: BTreeSet::new(),
        })
    }

    pub(super) fn attach(
        &mut self,
        barrier: Arc<Barrier>,
        entry: Arc<EntryWriter>,
        drafts: Option<Drafts>,
    ) -> io::Result<()> {
        // The watch comes first, so that no change falls between the two.
        self.tree.nodes.watches.watch_drafts(drafts.as_ref().map(Drafts::folder));
        self.redrafted.extend(self.tree.overlay.load(drafts)?);
        self.entry = Some(entry);
        self.judge.attach(barrier);
        self.tree.nodes.all().for_each(|node| node.is_own = false);
        Ok(())
    }

    pub(super) fn entry(&self) -> io::Result<&EntryWriter> {
        Ok(self.entry.as_deref().ok_or(Errno::ACCESS)?)
    }

    pub(super) fn effects(&self, permit: Permit) -> io::Result<Effects<'_>> {
        Ok(Effects::new(permit, self.entry()?, &self.judge, &self.tree))
    }

    pub(super) fn dentry(&mut self, folder: INodeNo, name: &OsStr) -> io::Result<Dentry> {
        self.judge.require_attached()?;
        self.tree.dentry(folder, name)
    }

    /// The root is always there, since the sandbox is built around it.
    pub(super) fn find_visible(&mut self, number: INodeNo) -> io::Result<Found> {
        let found = self.tree.find(number)?;
        let is_visible = number == INodeNo::ROOT || self.judge.shows_found(&found)?;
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
