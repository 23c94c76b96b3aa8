//! Puts what a process does with files to the kernel, as the actions of the file tools.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fuser::FileAttr;
use rustix::io::Errno;
use sharedos_files::Files;
use sharedos_kernel::Process;
use sharedos_ports::{
    Action, Digest, Extent, Namespace, ReadWrite, ReasonCode, Requirement, ResourcePath,
    ResourceRef, Segment,
};

use super::ViewSpec;
use super::tracked::{Tracked, Tracking};
use crate::linux::barrier::Barrier;

const FILES: Namespace = Namespace::literal("files");

/// Names that the built-in lists refuse only within a certain folder, as `workflows` in `.github`.
const REFUSED_WITHIN_A_FOLDER: [&str; 6] =
    ["workflows", "hooks", "settings.json", "ci", "config.toml", "fish"];

/// An action of the file tools.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Act {
    Read,
    List,
    Stat,
    Search,
    Grep,
    Create,
    Replace,
    Append,
    Delete,
}

impl Act {
    const ALL: [Self; 9] = [
        Self::Read,
        Self::List,
        Self::Stat,
        Self::Search,
        Self::Grep,
        Self::Create,
        Self::Replace,
        Self::Append,
        Self::Delete,
    ];

    fn action(self) -> Action {
        match self {
            Self::Read => const { Action::literal("read") },
            Self::List => const { Action::literal("list") },
            Self::Stat => const { Action::literal("stat") },
            Self::Search => const { Action::literal("search") },
            Self::Grep => const { Action::literal("grep") },
            Self::Create => const { Action::literal("create") },
            Self::Replace => const { Action::literal("replace") },
            Self::Append => const { Action::literal("append") },
            Self::Delete => const { Action::literal("delete") },
        }
    }

    fn is_change(self) -> bool {
        matches!(self, Self::Create | Self::Replace | Self::Append | Self::Delete)
    }

    fn on(self, resource: &ResourceRef) -> Requirement {
        Requirement::new(resource.clone(), self.action())
    }

    fn below(self, folder: &ResourceRef) -> Requirement {
        self.on(folder).with_extent(Extent::EachEntry)
    }
}

/// The folders, widest first, in which a program that is refused `act` may need to go on. A new name
/// may be a temporary one that differs each time, and a new or hidden one may be a folder.
fn folders_at_stake(act: Act, resource: &ResourceRef) -> Vec<ResourceRef> {
    let mut folders = Vec::new();
    if let (Act::Create, [above @ .., _]) = (act, &*resource.path) {
        folders
            .extend(ResourcePath::try_from(above.to_vec()).map(|it| ResourceRef::new(FILES, it)));
    }
    if act == Act::Create || !act.is_change() {
        folders.push(resource.clone());
    }
    // One name is no ground to ask for the whole project.
    folders.retain(|folder| !folder.path.is_empty());
    folders
}

pub(super) struct Judge {
    /// That of the process which is attached.
    barrier: Option<Arc<Barrier>>,
    base: ResourcePath,
    files: Files,
    never_visible: Vec<ResourcePath>,
    read_only: Vec<ResourcePath>,
    tracked: Tracked,
}

impl Judge {
    pub(super) fn new(spec: ViewSpec) -> io::Result<Self> {
        let folder = spec.folder.canonicalize()?;
        Ok(Self {
            barrier: None,
            never_visible: paths_within(&folder, &spec.base, &spec.never_visible),
            read_only: paths_within(&folder, &spec.base, &spec.read_only),
            files: spec.files.protecting(spec.never_visible),
            base: spec.base,
            tracked: Tracked::new(folder)?,
        })
    }

    pub(super) fn attach(&mut self, barrier: Arc<Barrier>) {
        self.barrier = Some(barrier);
    }

    pub(super) fn detach(&mut self) {
        self.barrier = None;
    }

    pub(super) fn is_attached(&self) -> bool {
        self.barrier.is_some()
    }

    fn process(&self) -> Option<&Process> {
        self.barrier.as_ref().map(|barrier| &barrier.process)
    }

    /// The barrier, if the process has a label that it has yet to take in.
    pub(super) fn closed_barrier(&self) -> Option<Arc<Barrier>> {
        self.barrier.as_ref().filter(|barrier| !barrier.is_clear()).cloned()
    }

    pub(super) fn epoch(&self) -> Option<Digest> {
        self.process().map(Process::epoch)
    }

    /// See [`Process::undecided`].
    pub(super) fn undecided(&self) -> Option<u64> {
        self.process().map(Process::undecided)
    }

    /// Fails if a "no" may have come from an outage since [`undecided`](Self::undecided) gave
    /// `before`. Programs act on a file's absence: git would commit its deletion.
    pub(super) fn require_decided_since(&self, before: Option<u64>) -> io::Result<()> {
        if self.undecided() == before { Ok(()) } else { Err(Errno::IO.into()) }
    }

    /// The resource at `path` below the view's folder.
    pub(super) fn resource(&self, path: &[Segment]) -> Option<ResourceRef> {
        let path = ResourcePath::try_from([&self.base, path].concat()).ok()?;
        Some(ResourceRef::new(FILES, path))
    }

    /// The process to ask, unless no grant could allow `act` on `resource`.
    fn asked(&self, act: Act, resource: &ResourceRef) -> Option<&Process> {
        let is_barred = covers(&self.never_visible, resource)
            || (act.is_change() && covers(&self.read_only, resource));
        self.process().filter(|_| !is_barred)
    }

    /// Decides, with the charge and the record that go with a decision.
    pub(super) fn require(&self, act: Act, resource: &ResourceRef) -> io::Result<()> {
        let process = self.asked(act, resource).ok_or_else(|| self.refuse(act, resource))?;
        let effect = if act.is_change() { ReadWrite::Write } else { ReadWrite::Read };
        let Err(denial) = process.access(&act.on(resource), effect) else { return Ok(()) };
        if !denial.metadata.ask.is_empty() {
            self.ask_about(act, resource);
        }
        Err(Errno::ACCESS.into())
    }

    /// If only rules that ask refuse `act`, asks for enough that one approval does the job. Programs
    /// change a file in many steps, and give up at the first that fails.
    pub(super) fn ask_about(&self, act: Act, resource: &ResourceRef) {
        let Some(process) = self.asked(act, resource) else { return };
        let rules = process.rules_that_ask(&act.on(resource));
        if rules.is_empty() {
            return;
        }
        let is_asked_alike = |wanted: &Requirement| process.rules_that_ask(wanted) == rules;
        let mut wider = folders_at_stake(act, resource).into_iter().map(|it| act.below(&it));
        let place = wider.find(is_asked_alike).unwrap_or_else(|| act.on(resource));

        for step in Act::ALL.into_iter().filter(|step| act.is_change() || !step.is_change()) {
            let wanted = step.on(&place.resource).with_extent(place.extent);
            if is_asked_alike(&wanted) {
                process.ask_to_waive(&wanted);
            }
        }
    }

    /// A symbolic link can stand for a folder, and so give its name to files that were judged by
    /// another. It may not have a name below which a rule would refuse them.
    pub(super) fn require_room_for_link(&self, link: &ResourceRef) -> io::Result<()> {
        let mut below = REFUSED_WITHIN_A_FOLDER.iter().flat_map(|name| link.join(name));
        match below.find(|planted| !self.could(Act::Create, planted)) {
            Some(planted) if self.could(Act::Create, link) => self.require(Act::Create, &planted),
            _ => Ok(()),
        }
    }

    /// Refuses `act` whatever has been granted, and puts that on the record.
    pub(super) fn refuse(&self, act: Act, resource: &ResourceRef) -> io::Error {
        if let Some(process) = self.process() {
            process.refuse(&act.on(resource), ReasonCode::HostPolicyDenied);
        }
        Errno::ACCESS.into()
    }

    pub(super) fn could(&self, act: Act, resource: &ResourceRef) -> bool {
        self.asked(act, resource).is_some_and(|process| process.could(&act.on(resource)))
    }

    /// Whether only rules that ask refuse `act`.
    pub(super) fn would_ask(&self, act: Act, resource: &ResourceRef) -> bool {
        let process = self.asked(act, resource);
        process.is_some_and(|process| !process.rules_that_ask(&act.on(resource)).is_empty())
    }

    pub(super) fn is_labelled(&self, act: Act, resource: &ResourceRef) -> bool {
        self.asked(act, resource).is_some_and(|process| process.is_labelled(&act.on(resource)))
    }

    /// The paths at or below `resource` that a grant of `act` names.
    pub(super) fn granted_below(&self, act: Act, resource: &ResourceRef) -> Vec<ResourceRef> {
        let process = self.asked(act, resource);
        process.map(|process| process.named_below(&act.action(), resource)).unwrap_or_default()
    }

    pub(super) fn leads_to_a_grant(&self, resource: &ResourceRef) -> bool {
        Act::ALL.into_iter().any(|act| !self.granted_below(act, resource).is_empty())
    }

    /// Whether the process may learn that nothing is at `resource`.
    pub(super) fn may_name(&self, resource: &ResourceRef) -> bool {
        Act::ALL.into_iter().any(|act| self.could(act, resource))
    }

    /// Whether the process may learn that `file` is at `resource`.
    pub(super) fn shows(&mut self, resource: &ResourceRef, file: &Metadata) -> bool {
        let is_device = file.file_type().is_block_device() || file.file_type().is_char_device();
        if is_device || covers(&self.never_visible, resource) {
            return false;
        }
        if covers(&self.read_only, resource) {
            let may_know = self.may_name(resource) || self.may_read_index();
            return may_know && self.tracking(resource) >= Tracking::Recent;
        }
        if self.may_name(resource) {
            return !self.files.protects(file);
        }
        (file.is_dir() && self.could_reach(resource)) || self.keeps_name_for_git(resource)
    }

    fn could_reach(&self, resource: &ResourceRef) -> bool {
        let Some(process) = self.process() else { return false };
        Act::ALL.into_iter().any(|act| process.could_reach(&act.action(), resource))
    }

    /// Whether `file` is one of the host's own, which no grant opens.
    pub(super) fn protects(&self, file: &Metadata) -> bool {
        self.files.protects(file)
    }

    /// Git would commit the deletion of a tracked file that it could not see. If the index holds
    /// the file's `stat`, whoever may read the index learns little from the file's own.
    pub(super) fn keeps_name_for_git(&mut self, resource: &ResourceRef) -> bool {
        self.may_read_index() && self.tracking(resource) == Tracking::Unchanged
    }

    /// Whether git might take the absence of `resource` for a deletion.
    pub(super) fn would_be_missed_by_git(&mut self, resource: &ResourceRef) -> bool {
        self.may_read_index() && self.tracking(resource) != Tracking::Untracked
    }

    /// How git last saw a file that it [would miss](Self::would_be_missed_by_git).
    pub(super) fn as_indexed(&self, resource: &ResourceRef, like: FileAttr) -> Option<FileAttr> {
        self.tracked.as_indexed(&resource.path, like)
    }

    fn may_read_index(&self) -> bool {
        let index = ResourcePath::from([Segment::literal(".git"), Segment::literal("index")]);
        self.could(Act::Read, &ResourceRef::new(FILES, index))
    }

    fn tracking(&mut self, resource: &ResourceRef) -> Tracking {
        if self.base.is_empty() {
            self.tracked.tracking(&resource.path)
        } else {
            Tracking::Untracked
        }
    }
}

/// Case is ignored, since some file systems ignore it.
fn covers(paths: &[ResourcePath], resource: &ResourceRef) -> bool {
    let is_same = |(a, b): (&Segment, &Segment)| a.as_str().eq_ignore_ascii_case(b.as_str());
    paths.iter().any(|path| {
        path.len() <= resource.path.len() && path.iter().zip(resource.path.iter()).all(is_same)
    })
}

/// The paths that `files` have in the view of `folder`: a link's own, and that of its target. The
/// files need not exist.
fn paths_within(folder: &Path, base: &ResourcePath, files: &[PathBuf]) -> Vec<ResourcePath> {
    let in_view = |real: PathBuf| {
        let mut below = real.strip_prefix(folder).ok()?.iter();
        below.try_fold(base.clone(), |path, name| path.join(name.to_str()?).ok())
    };
    let mut paths = Vec::new();
    for file in files.iter().flat_map(std::path::absolute) {
        // Its nearest folder that exists, with the links on the way there resolved.
        let own_name = file.ancestors().skip(1).find_map(|above| {
            Some(above.canonicalize().ok()?.join(file.strip_prefix(above).ok()?))
        });
        paths.extend(own_name.and_then(in_view));
        paths.extend(file.canonicalize().ok().and_then(in_view));
    }
    paths.dedup();
    paths
}
