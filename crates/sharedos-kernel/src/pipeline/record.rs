//! The events of one attempt.

mod backlog;

use std::sync::Arc;

use sharedos_ports::{
    Action, AuditEvent, AuditKind, AuditOutcome, CapabilityRequest, Check, Denial, Digest, GrantId,
    Id, Phase, ProcessKind, ReasonCode, Requirement, ResourceRef, Source, Timestamp, ToolName,
};

pub(crate) use self::backlog::Backlog;
use super::abridge::abridge;
use super::failure::Failure;
use super::intent::Matter;
use super::turn::{Basis, TurnState, resolved_event};
use crate::authority::AuthorityRefresh;
use crate::decide::{Decision, Search};
use crate::fault::Reported;

/// What an attempt's events say it was about.
#[derive(Default)]
pub(crate) struct Subject {
    pub(crate) id: Option<Id>,
    pub(crate) tool: Option<ToolName>,
    pub(crate) resource: Option<ResourceRef>,
    pub(crate) action: Option<Action>,
    pub(crate) matter: Option<Matter>,
    pub(crate) process: Option<ProcessKind>,
}

/// Notes the events of one attempt, and writes them in batches.
pub(crate) struct Record {
    pub(crate) turn: Arc<TurnState>,
    pub(crate) subject: Subject,
    /// The grant that allowed the first requirement.
    grant_id: Option<GrantId>,
    authority_hash: Option<Digest>,
    unwritten: Vec<AuditEvent>,
    has_written: bool,
}

impl Record {
    pub(crate) fn new(turn: &Arc<TurnState>, subject: Subject) -> Self {
        Self {
            turn: Arc::clone(turn),
            subject,
            grant_id: None,
            authority_hash: turn.authority.as_ref().ok().map(|held| held.snapshot().hash),
            unwritten: Vec::new(),
            has_written: false,
        }
    }

    /// The checks that come before all others: the turn is alive, and its authority and its
    /// session's labels are known.
    pub(crate) async fn begin(&mut self) -> Result<Basis, Failure> {
        let mut basis = Basis::of(Arc::clone(&self.turn))?;
        let TurnState { ports, context, policy, identity, .. } = &*self.turn;
        if ports.refresh == AuthorityRefresh::PerOperation {
            // Boxed, or every operation's future would have room for this rare and large one.
            let authority = Box::pin(ports.resolver.resolve(context, &ports.faults)).await;
            let resolved = resolved_event(&authority, policy, self.turn.now(), identity);
            self.authority_hash = resolved.authority_hash;
            self.unwritten.push(resolved);
            basis.authority = authority.map_err(|why| Failure::without_authority(&why))?;
        }
        basis.read_labels().await?;
        Ok(basis)
    }

    /// Notes an operation's decision: each requirement if it allows, each unmet one if it does not.
    /// Returns the grant that allows the first requirement, or the whole operation's denial.
    pub(crate) fn note_decision(
        &mut self,
        decision: &Decision<'_>,
        was_charged: bool,
    ) -> Result<GrantId, Denial> {
        let deciding = deciding_search(decision)?;
        let lacking = decision.lacking();
        for search in &decision.searches {
            if search.outcome().is_ok() != deciding.outcome().is_ok() {
                continue;
            }
            let event = self.note_search(search, decision.decider.moment.latest);
            let is_bounded = search.outcome().is_ok_and(|it| decision.decider.is_bounded(it));
            event.consumed = Some(was_charged && is_bounded);
            // A request may list a thousand capabilities, so it is written only once.
            if std::ptr::eq(search, deciding) {
                event.requested_authority.clone_from(&lacking);
            }
        }
        self.conclude_from(decision, deciding, lacking)
    }

    /// As [`note_decision`](Self::note_decision), with the one event that a question has.
    pub(crate) fn note_answer(&mut self, decision: &Decision<'_>) -> Result<GrantId, Denial> {
        let deciding = deciding_search(decision)?;
        let lacking = decision.lacking();
        let event = self.note_search(deciding, decision.decider.moment.latest);
        event.consumed = Some(false);
        event.requested_authority.clone_from(&lacking);
        self.conclude_from(decision, deciding, lacking)
    }

    /// Notes that the host acts on its own authority.
    pub(crate) fn note_host(&mut self, requirement: Requirement) {
        let kind = AuditKind::AuthorizationChecked(Check::default());
        let event = self.note(kind, AuditOutcome::Allowed, self.turn.now());
        event.resource = Some(requirement.resource);
        event.action = Some(requirement.action);
        event.source = Some(Source::Host);
    }

    /// Notes the event that ends the attempt. It is a success unless there is a `failure`.
    pub(crate) fn note_ending(
        &mut self,
        kind: AuditKind,
        failure: Option<&Failure>,
    ) -> &mut AuditEvent {
        let resource = self.subject.resource.clone();
        let action = self.subject.action.clone();
        let grant_id = self.grant_id.clone();
        let asks_for = match (&kind, &self.subject.matter) {
            (AuditKind::EscalationRequested(_), Some(Matter::Escalation { asks_for })) => {
                asks_for.clone()
            }
            _ => None,
        };

        let event = self.note(kind, AuditOutcome::Succeeded, self.turn.now());
        event.resource = resource;
        event.action = action;
        event.grant_id = grant_id;
        event.requested_authority = asks_for;
        if let Some(failure) = failure {
            event.outcome = failure.outcome;
            event.reason = Some(failure.error.code.clone());
            event.cause.clone_from(&failure.cause);
            event.source = Some(failure.source);
            event.fail_closed =
                failure.outcome == AuditOutcome::Denied && failure.error.code.is_infrastructure();
            if failure.grant_id.is_some() {
                event.grant_id.clone_from(&failure.grant_id);
            }
        }
        tracing::debug!(
            kind = event.kind.name(),
            outcome = %event.outcome,
            reason = event.reason.as_ref().map(ReasonCode::as_str),
        );
        event
    }

    /// What has been noted, for an attempt that writes in batches of its own.
    pub(crate) fn take_events(&mut self) -> Vec<AuditEvent> {
        self.unwritten.iter_mut().for_each(abridge);
        std::mem::take(&mut self.unwritten)
    }

    /// Writes what has been noted, in one batch.
    pub(crate) async fn write(&mut self) -> Result<(), Failure> {
        self.unwritten.iter_mut().for_each(abridge);
        let written = self.turn.write(&self.unwritten).await;
        self.unwritten.clear();
        self.has_written |= written.is_ok();
        written.map_err(|Reported| Failure::denied(ReasonCode::AuditUnavailable))
    }

    /// Writes the last events. It is too late to refuse, so only the host hears of a failure.
    pub(crate) async fn write_ending(&mut self) {
        if self.has_written {
            self.unwritten.iter_mut().for_each(abridge);
            let _: Result<(), Reported> = self.turn.ports.write_ending(&self.unwritten).await;
        } else {
            drop(self.write().await);
        }
    }

    /// Writes what has been noted, and withholds an answer that is not on the record.
    pub(crate) async fn disclose<T>(&mut self, answer: Result<T, Failure>) -> Result<T, Failure> {
        let written = self.write().await;
        let answer = answer?;
        written?;
        Ok(answer)
    }

    fn note(&mut self, kind: AuditKind, outcome: AuditOutcome, at: Timestamp) -> &mut AuditEvent {
        let identity = Arc::clone(&self.turn.identity);
        // Events are large, and two at a time are the rule.
        if self.unwritten.capacity() == 0 {
            self.unwritten.reserve_exact(2);
        }
        let event = self.unwritten.push_mut(AuditEvent::new(kind, outcome, at, identity));
        if let Some(Matter::Message { id, receiver }) = &self.subject.matter {
            event.message_id = Some(id.clone());
            event.receiver = Some(receiver.clone());
        }
        event.authority_hash = self.authority_hash;
        event.operation_id.clone_from(&self.subject.id);
        event.tool.clone_from(&self.subject.tool);
        event.process = self.subject.process;
        event.source = Some(Source::Kernel);
        event
    }

    fn note_search(&mut self, search: &Search<'_>, at: Timestamp) -> &mut AuditEvent {
        let request = &search.request;
        let mut check = Check::default();
        check.extent = request.extent;
        check.discovery = matches!(request.phase, Phase::Discovery);
        if let Err(denial) = search.outcome() {
            check.rejected_grants = search.near_misses();
            check.denial = denial.metadata.clone();
        }

        let event = self.note(AuditKind::AuthorizationChecked(check), AuditOutcome::Allowed, at);
        event.resource = Some(request.resource.clone());
        event.action = Some(request.action.clone());
        match search.outcome() {
            Ok(grant) => event.grant_id = Some(grant.id.clone()),
            Err(denial) => {
                event.outcome = AuditOutcome::Denied;
                event.grant_id.clone_from(&denial.matched_grant_id);
                event.reason = Some(denial.reason.clone());
                event.fail_closed = denial.reason.is_infrastructure();
            }
        }
        event
    }

    /// Makes the deciding search the subject of the ending.
    fn conclude_from(
        &mut self,
        decision: &Decision<'_>,
        deciding: &Search<'_>,
        lacking: Option<Arc<CapabilityRequest>>,
    ) -> Result<GrantId, Denial> {
        self.subject.resource = Some(deciding.request.resource.clone());
        self.subject.action = Some(deciding.request.action.clone());
        match deciding.outcome() {
            Ok(grant) => {
                self.grant_id = Some(grant.id.clone());
                Ok(grant.id.clone())
            }
            Err(denial) => {
                let mut denial = denial.clone();
                denial.required_authority = lacking;
                if let Some(waiver) = decision.waiver() {
                    denial.metadata.ask = waiver.rules;
                }
                Err(denial)
            }
        }
    }
}

/// The search that refuses the operation or, if none does, the first.
fn deciding_search<'d, 'a>(decision: &'d Decision<'a>) -> Result<&'d Search<'a>, ReasonCode> {
    let refusing = decision.denial().map(|(search, _)| search);
    refusing.or(decision.searches.first()).ok_or(ReasonCode::InvalidRequest)
}
