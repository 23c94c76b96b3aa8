//! Decides about drafts, which the rules that draft let pass.

use std::io;

use rustix::io::Errno;
use sharedos_kernel::{Answer, Permit, Process};
use sharedos_ports::{ReadWrite, ResourceRef, RuleName};

use super::{Act, Judge, any};
use crate::linux::pause::known;

impl Judge {
    /// A draft of the configuration is as harmless as any other.
    fn asked_about_draft(&self, resource: &ResourceRef) -> Option<&Process> {
        self.process().filter(|_| !self.own_files.is_never_visible(resource))
    }

    pub(in crate::linux::view) fn would_draft(
        &self,
        act: Act,
        resource: &ResourceRef,
    ) -> io::Result<bool> {
        let process = self.asked_about_draft(resource);
        known(process.map_or(Answer::No, |it| it.would(&act.on(resource).on_draft())))
    }

    /// The journal does not tell of a draft, so each change to one has an event of its own.
    pub(in crate::linux::view) fn require_draft(
        &self,
        act: Act,
        resource: &ResourceRef,
    ) -> io::Result<Permit> {
        let process = self.asked_about_draft(resource).ok_or_else(|| self.refuse(act, resource))?;
        let read_write = if act.is_change() { ReadWrite::Write } else { ReadWrite::Read };
        process.access(&act.on(resource).on_draft(), read_write).or_else(|denial| {
            known(Answer::from(&denial))?;
            Err(Errno::ACCESS.into())
        })
    }

    pub(in crate::linux::view) fn shows_draft(&self, resource: &ResourceRef) -> io::Result<bool> {
        any(Act::ALL, |act| self.would_draft(act, resource))
    }

    /// The rule that refuses `act`, although it is granted.
    pub(in crate::linux::view) fn refusing_rule(
        &self,
        act: Act,
        resource: &ResourceRef,
    ) -> Option<RuleName> {
        self.asked(act, resource)?.refusing_rule(&act.on(resource))
    }
}
