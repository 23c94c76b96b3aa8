//! One access of a process, on its way through admission.

use std::pin::pin;
use std::sync::Weak;

use futures_util::FutureExt;
use sharedos_ports::{AuditKind, Check, Denial, Draw, Label, ReasonCode, Requirement, Source};

use super::ProcessState;
use super::ledger::AccessKind;
use crate::decide::{Decision, Marked};
use crate::fault::Reported;
use crate::pipeline::{Basis, Caller, Failure, Permit, Record, admit, raise_labels};

struct Access<'a> {
    process: &'a ProcessState,
    basis: &'a Basis,
    wanted: &'a Requirement,
    kind: AccessKind,
}

impl Caller for Access<'_> {
    type Refusal = Denial;

    /// Only a charge is written at once. All else waits for the next batch.
    async fn record(&mut self, decision: &Decision<'_>, charged: Vec<Draw>) -> Result<(), Denial> {
        let Self { process, basis, wanted, kind } = *self;
        let outcome = decision.outcome();
        let was_charged = !charged.is_empty();
        let has_event = process.ledger.lock().count(wanted, kind, outcome);
        if has_event || was_charged {
            let mut record = process.record(basis);
            drop(record.note_decision(decision, was_charged));
            let mut events = record.take_events();
            for event in &mut events {
                if let AuditKind::AuthorizationChecked(check) = &mut event.kind {
                    check.journaled = kind == AccessKind::Journaled && outcome.is_ok();
                    check.draft = wanted.is_draft;
                }
            }
            process.backlog.add(events);
        }
        if was_charged {
            process.live.count_as_paid(charged.into_iter().map(|draw| draw.budget.grant_id));
            Box::pin(process.write()).await.map_err(|Reported| ReasonCode::AuditUnavailable)?;
        }
        outcome.map(drop).map_err(Denial::clone)
    }

    async fn raise(&mut self, marked: &[Marked<'_>]) -> Result<(), Denial> {
        Ok(self.process.raise(marked).await?)
    }
}

impl ProcessState {
    pub(super) fn access(&self, wanted: &Requirement, kind: AccessKind) -> Result<Permit, Denial> {
        let basis = self.live.basis().inspect_err(|reason| self.refuse(wanted, reason.clone()))?;
        let mut decision = Decision::of(basis.decider(), self.live.search(&basis, wanted));
        let mut access = Access { process: self, basis: &basis, wanted, kind };

        // Labels come before the charge, since an access may be refused by what it raises itself.
        if let Some(decided_by) = &basis.labels {
            let raised = self.block_on(raise_labels(&mut access, &decision));
            raised.inspect_err(|denial| self.refuse(wanted, denial.reason.clone()))?;
            // Labels only grow, so this ends.
            if self.live.labels().len() > decided_by.len() {
                return self.access(wanted, kind);
            }
        }
        // The lock is held until a charge is on the record, so that no other thread acts on it sooner.
        let charging = decision.draws_on_budgets().then(|| self.charging.lock());
        if charging.is_some() {
            decision.count_as_paid(self.live.paid());
        }
        self.block_on(admit(&mut access, decision))
    }

    /// An access that is unbounded and unlabelled waits for nothing, and is done at the first poll.
    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let _timers = self.runtime.enter();
        let mut work = pin!(work);
        work.as_mut().now_or_never().unwrap_or_else(|| self.runtime.block_on(work))
    }

    /// Notes a refusal that no search for a grant made.
    pub(super) fn refuse(&self, wanted: &Requirement, reason: ReasonCode) {
        if self.live.over.is_cancelled()
            || !self.ledger.lock().count_refused(wanted, &reason.clone().into())
        {
            return;
        }
        let basis = self.live.last_basis();
        let mut record = self.record(&basis);
        record.subject.resource = Some(wanted.resource.clone());
        record.subject.action = Some(wanted.action.clone());
        let mut failure = Failure::denied(reason);
        if matches!(failure.error.code, ReasonCode::Other(_)) {
            failure.source = Source::Host;
        }
        let mut check = Check::default();
        // If a rule refuses it too, the record names the rule and the grant, as it would for a call.
        if failure.error.code == ReasonCode::HostPolicyDenied
            && let Some(denial) = self.denial_of(&basis, wanted)
            && denial.reason == ReasonCode::HostPolicyDenied
            && denial.metadata.ask.is_empty()
        {
            failure.grant_id.clone_from(&denial.matched_grant_id);
            check.denial = denial.metadata.clone();
        }
        record.note_ending(AuditKind::AuthorizationChecked(check), Some(&failure));
        self.backlog.add(record.take_events());
    }

    pub(super) async fn raise(&self, marked: &[Marked<'_>]) -> Result<(), ReasonCode> {
        if !marked.is_empty() {
            Box::pin(self.live.raise(marked)).await?;
            marked.iter().for_each(|it| self.note_as_shown(&it.labels));
        }
        Ok(())
    }

    /// The ending of the process and the result of its call bear all that it was shown.
    pub(super) fn note_as_shown(&self, labels: &[Label]) {
        if let Some(call) = self.live.origin.call.as_ref().and_then(Weak::upgrade) {
            call.carries(labels);
        }
        let shown = &mut self.ledger.lock().end.labels;
        for label in labels {
            if let Err(position) = shown.binary_search(label) {
                shown.insert(position, label.clone());
            }
        }
    }

    pub(super) fn record(&self, basis: &Basis) -> Record {
        Record::new(&basis.turn, self.live.origin.subject())
    }

    /// Writes what has been noted. If that fails, the process is refused everything until it works.
    pub(super) async fn write(&self) -> Result<(), Reported> {
        let written = self.backlog.write(&self.live.ports).await;
        self.live.set_record_down(written.is_err());
        written
    }
}
