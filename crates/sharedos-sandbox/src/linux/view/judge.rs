//! Puts what a process does with files to the kernel, as the actions of the file tools.

mod asking;
mod drafts;
mod files;
mod own_files;
mod visibility;

use std::fs::Metadata;
use std::io;
use std::sync::Arc;

use rustix::io::Errno;
use sharedos_kernel::{Answer, Permit, Process};
use sharedos_ports::{Action, Digest, Namespace, ReadWrite, ReasonCode, Requirement, ResourceRef};

use self::own_files::OwnFiles;
use super::spec::ViewSpec;
use crate::linux::barrier::Barrier;
use crate::linux::pause::{Undecided, known};

pub(crate) const FILES: Namespace = Namespace::literal(sharedos_files::NAMESPACE);

/// An action of the file tools.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Act {
    Read,
    List,
    Stat,
    Search,
    Grep,
    Create,
    /// `create`, of a symbolic link.
    CreateLink,
    Replace,
    Append,
    Delete,
}

impl Act {
    pub(crate) const ALL: [Self; 9] = [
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

    pub(crate) fn action(self) -> Action {
        match self {
            Self::Read => const { Action::literal("read") },
            Self::List => const { Action::literal("list") },
            Self::Stat => const { Action::literal("stat") },
            Self::Search => const { Action::literal("search") },
            Self::Grep => const { Action::literal("grep") },
            Self::Create | Self::CreateLink => const { Action::literal("create") },
            Self::Replace => const { Action::literal("replace") },
            Self::Append => const { Action::literal("append") },
            Self::Delete => const { Action::literal("delete") },
        }
    }

    fn is_change(self) -> bool {
        matches!(
            self,
            Self::Create | Self::CreateLink | Self::Replace | Self::Append | Self::Delete
        )
    }

    pub(crate) fn on(self, resource: &ResourceRef) -> Requirement {
        let mut wanted = Requirement::new(resource.clone(), self.action());
        wanted.is_link = self == Self::CreateLink;
        wanted
    }
}

pub(super) struct Judge {
    /// That of the process which is attached.
    barrier: Option<Arc<Barrier>>,
    own_files: OwnFiles,
}

impl Judge {
    pub(super) fn new(spec: &ViewSpec) -> io::Result<Self> {
        let folder = spec.folder.canonicalize()?;
        Ok(Self { barrier: None, own_files: OwnFiles::new(&folder, spec) })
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

    pub(super) fn require_attached(&self) -> io::Result<()> {
        if self.is_attached() { Ok(()) } else { Err(Errno::ACCESS.into()) }
    }

    fn process(&self) -> Option<&Process> {
        self.barrier.as_ref().map(|barrier| &barrier.process)
    }

    pub(super) fn barrier(&self) -> Option<&Arc<Barrier>> {
        self.barrier.as_ref()
    }

    /// The barrier, if the process has a label that it has yet to take in.
    pub(super) fn closed_barrier(&self) -> Option<Arc<Barrier>> {
        self.barrier.as_ref().filter(|barrier| !barrier.is_clear()).cloned()
    }

    pub(super) fn epoch(&self) -> Option<Digest> {
        self.process().map(Process::epoch)
    }

    /// The process to ask, unless no grant could allow `act` on `resource`.
    fn asked(&self, act: Act, resource: &ResourceRef) -> Option<&Process> {
        let is_barred =
            self.own_files.is_never_visible(resource) || self.own_files.is_read_only(resource);
        self.process().filter(|_| !is_barred && !self.is_in_closed_git(act, resource))
    }

    fn is_in_closed_git(&self, act: Act, resource: &ResourceRef) -> bool {
        self.barrier.as_ref().is_some_and(|it| it.git.bars(&it.process, act, resource))
    }

    /// See [`GitGate::note`](crate::linux::git_gate::GitGate::note).
    pub(super) fn note_for_git(&self, resource: &ResourceRef, file: &Metadata) {
        self.barrier.iter().for_each(|barrier| barrier.git.note(resource, file));
    }

    /// Decides, with the charge and the record that go with a decision.
    pub(super) fn require(&self, act: Act, resource: &ResourceRef) -> io::Result<Permit> {
        let process = self.asked(act, resource).ok_or_else(|| self.refuse(act, resource))?;
        let wanted = act.on(resource);
        let decided = match act.is_change() {
            true => process.access_journaled(&wanted),
            false => process.access(&wanted, ReadWrite::Read),
        };
        decided.or_else(|denial| {
            known(Answer::from(&denial))?;
            if !denial.metadata.ask.is_empty() {
                self.ask_about(act, resource);
            }
            Err(Errno::ACCESS.into())
        })
    }

    /// Refuses `act` whatever has been granted, and puts that on the record.
    pub(super) fn refuse(&self, act: Act, resource: &ResourceRef) -> io::Error {
        let reason = match self.is_in_closed_git(act, resource) {
            true => ReasonCode::custom(crate::GIT_CLOSED),
            false => ReasonCode::HostPolicyDenied,
        };
        self.refuse_for(reason, act, resource)
    }

    pub(super) fn refuse_for(
        &self,
        reason: ReasonCode,
        act: Act,
        resource: &ResourceRef,
    ) -> io::Error {
        if let Some(process) = self.process() {
            process.refuse(&act.on(resource), reason);
        }
        Errno::ACCESS.into()
    }

    /// Records an access that an outage has stopped before it could be [required](Self::require).
    pub(super) fn note_outage(&self, act: Act, resource: &ResourceRef) {
        if let Some(outage) = self.process().and_then(Process::outage) {
            self.refuse_for(outage.reason, act, resource);
        }
    }

    /// Whether `act` would be allowed. Like each question here it fails in an outage, because
    /// programs act on a "no": git would commit the deletion of a file that looked absent.
    pub(super) fn would(&self, act: Act, resource: &ResourceRef) -> io::Result<bool> {
        known(self.asked(act, resource).map_or(Answer::No, |it| it.would(&act.on(resource))))
    }

    /// Whether a rule would refuse `act` even if it were granted.
    pub(super) fn is_against_policy(&self, act: Act, resource: &ResourceRef) -> io::Result<bool> {
        let process = self.asked(act, resource);
        known(process.map_or(Answer::Yes, |it| it.is_against_policy(&act.on(resource))))
    }

    pub(super) fn is_labelled(&self, act: Act, resource: &ResourceRef) -> io::Result<bool> {
        known(self.asked(act, resource).map_or(Answer::No, |it| it.is_labelled(&act.on(resource))))
    }

    /// The paths at or below `resource` that a grant of `act` names.
    pub(super) fn granted_below(
        &self,
        act: Act,
        resource: &ResourceRef,
    ) -> io::Result<Vec<ResourceRef>> {
        let Some(process) = self.asked(act, resource) else { return Ok(Vec::new()) };
        Ok(process.named_below(&act.action(), resource).ok_or(Undecided)?)
    }
}

/// The first of `items` that passes a test which can fail.
pub(super) fn first<T: Copy>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(T) -> io::Result<bool>,
) -> io::Result<Option<T>> {
    for item in items {
        if test(item)? {
            return Ok(Some(item));
        }
    }
    Ok(None)
}

pub(super) fn any<T: Copy>(
    items: impl IntoIterator<Item = T>,
    test: impl FnMut(T) -> io::Result<bool>,
) -> io::Result<bool> {
    Ok(first(items, test)?.is_some())
}

pub(super) fn all<T: Copy>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(T) -> io::Result<bool>,
) -> io::Result<bool> {
    Ok(!any(items, |item| Ok(!test(item)?))?)
}
