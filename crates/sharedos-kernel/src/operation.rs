//! The frame around every operation: it begins on a live turn, and ends with one event whatever
//! happens in between.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Serialize;
use sharedos_ports::{
    Action, Address, AuditEvent, AuditKind, AuditOutcome, CapabilityRequest, Check, Denial, Digest,
    Ending, GrantId, Id, Phase, ReadWrite, ReasonCode, Requirement, ResourceRef, Source, Timestamp,
    ToolName,
};
use tracing::Instrument;

use crate::authority::{AuthorityRefresh, ResolvedAuthority};
use crate::decision::Decision;
use crate::detach::Detachable;
use crate::fault::Reported;
use crate::replay::Claim;
use crate::search::Search;
use crate::signal::Signal;
use crate::stop::Stop;
use crate::time::Moment;
use crate::turn::{self, TurnState};

/// What an operation's events say it was about.
#[derive(Default)]
pub(crate) struct Subject {
    pub(crate) id: Option<Id>,
    pub(crate) tool: Option<ToolName>,
    pub(crate) resource: Option<ResourceRef>,
    pub(crate) action: Option<Action>,
    /// A message's id and receiver.
    pub(crate) message: Option<(Id, Address)>,
    pub(crate) requested_authority: Option<Arc<CapabilityRequest>>,
}

/// How an operation ended.
pub(crate) struct Ended<T> {
    pub(crate) result: Result<T, Stop>,
    pub(crate) at: Timestamp,
    /// What the record calls it, if the result is `Ok`.
    pub(crate) success: AuditOutcome,
    pub(crate) may_have_written: bool,
}

/// One attempt, and the events that it has not written yet.
pub(crate) struct Operation {
    pub(crate) turn: Arc<TurnState>,
    pub(crate) subject: Subject,
    /// Raised when the caller hangs up.
    pub(crate) hung_up: Arc<Signal>,
    /// The grant that allowed the operation's first requirement.
    pub(crate) grant_id: Option<GrantId>,
    pub(crate) ending: Ending,
    /// What the record will call a success.
    pub(crate) success: AuditOutcome,
    /// For a tool that is an operation of another kind, the event of that kind.
    pub(crate) inner: Option<fn(Ending) -> AuditKind>,
    pub(crate) claim: Option<Box<Claim>>,
    /// The grants that have been charged.
    pub(crate) charged: Vec<GrantId>,
    /// Set once the effect has begun, unless it turns out to have changed nothing.
    pub(crate) performed: Option<ReadWrite>,
    authority_hash: Option<Digest>,
    unwritten: Vec<AuditEvent>,
}

impl Operation {
    /// Boxed, since every future that held it would copy it.
    pub(crate) fn new(turn: &Arc<TurnState>, subject: Subject) -> Box<Self> {
        Box::new(Self {
            turn: Arc::clone(turn),
            subject,
            hung_up: Arc::default(),
            grant_id: None,
            ending: Ending::default(),
            success: AuditOutcome::Succeeded,
            inner: None,
            claim: None,
            charged: Vec::new(),
            performed: None,
            authority_hash: turn.authority.as_ref().ok().map(|held| held.authorizer.hash()),
            unwritten: Vec::with_capacity(2),
        })
    }

    /// Runs `body` and records how it ended, even if the caller stops waiting.
    pub(crate) fn run<T: Serialize + Send + Sync + 'static>(
        mut self: Box<Self>,
        kind: impl FnOnce(Ending) -> AuditKind + Send + 'static,
        body: impl FnOnce(&mut Self) -> BoxFuture<'_, Result<T, Stop>> + Send + 'static,
    ) -> impl Future<Output = Ended<T>> {
        let span = tracing::debug_span!(
            "operation",
            trace = self.turn.context.trace_id.as_str(),
            id = self.subject.id.as_ref().map(Id::as_str),
            tool = self.subject.tool.as_ref().map(ToolName::as_str),
        );
        let (hung_up, tasks) = (self.hung_up.clone(), self.turn.ports.tasks.clone());
        let work = async move {
            let result = body(&mut self).await;
            if self.performed.is_none() && !self.charged.is_empty() {
                Box::pin(self.refund()).await;
            }
            let (stop, success) = (result.as_ref().err(), self.success);
            let mut ending = std::mem::take(&mut self.ending);
            ending.rule = stop.and_then(|stop| stop.0.rule.clone());
            if let Some(inner) = self.inner {
                self.end(inner(ending.clone()), stop);
                (self.success, ending.echo) = (AuditOutcome::Succeeded, true);
            }
            let at = self.end(kind(ending), stop);
            // Too late to refuse: the host hears of it, and the caller keeps the result.
            let _: Result<(), Reported> = self.write().await;
            match (self.claim.take(), self.performed) {
                (Some(claim), Some(_)) => Box::pin(claim.settle(&self.turn, &result)).await,
                (Some(claim), None) => Box::pin(claim.release(&self.turn)).await,
                (None, _) => {}
            }
            let may_have_written = self.performed == Some(ReadWrite::Write);
            Ended { result, at, success, may_have_written }
        };
        Detachable::new(work.instrument(span), hung_up, tasks)
    }

    /// Runs `work`, which records itself, to its end even if the caller stops waiting.
    pub(crate) fn detached<F: Future<Output: Send> + Send + 'static>(
        self: Box<Self>,
        work: impl FnOnce(Box<Self>) -> F,
    ) -> Detachable<F> {
        let (hung_up, tasks) = (self.hung_up.clone(), self.turn.ports.tasks.clone());
        Detachable::new(work(self), hung_up, tasks)
    }

    /// The checks that come before all others, and the authority that the operation runs under.
    pub(crate) async fn begin(&mut self) -> Result<Arc<ResolvedAuthority>, Stop> {
        self.begin_at().await.map(|(authority, _)| authority)
    }

    /// As [`begin`](Self::begin), with the moment at which the turn was found alive.
    pub(crate) async fn begin_at(&mut self) -> Result<(Arc<ResolvedAuthority>, Moment), Stop> {
        let moment = self.turn.moment()?;
        let TurnState { ports, context, identity, policy, authority, .. } = &*self.turn;
        let mut authority = authority.clone();
        if ports.refresh == AuthorityRefresh::PerOperation && authority.is_ok() {
            authority = Box::pin(ports.resolver.resolve(context, &ports.faults)).await;
            let resolved = turn::resolved(&authority, policy, self.turn.now(), identity);
            self.authority_hash = resolved.authority_hash;
            self.unwritten.push(resolved);
        }
        authority.map(|authority| (authority, moment)).map_err(|unavailable| {
            Stop::denied(ReasonCode::AuthorityUnavailable).because(unavailable.cause().clone())
        })
    }

    /// Notes an event, for the caller to fill in where it lies.
    #[inline]
    fn note(&mut self, kind: AuditKind, outcome: AuditOutcome, at: Timestamp) -> &mut AuditEvent {
        let identity = Arc::clone(&self.turn.identity);
        let event = self.unwritten.push_mut(AuditEvent::new(kind, outcome, at, identity));
        if let Some((id, receiver)) = &self.subject.message {
            (event.message_id, event.receiver) = (Some(id.clone()), Some(receiver.clone()));
        }
        event.authority_hash = self.authority_hash;
        event.operation_id.clone_from(&self.subject.id);
        event.tool.clone_from(&self.subject.tool);
        event.source = Some(Source::Kernel);
        event
    }

    /// Notes `decision`: each requirement if it allows, each unmet one if it does not. Returns the
    /// grant that allows the first requirement, or the whole operation's denial.
    pub(crate) fn note_decision(
        &mut self,
        decision: &Decision<'_>,
        charged: bool,
    ) -> Result<GrantId, Denial> {
        let refused = decision.denial().map(|(search, _)| search);
        let deciding = refused.or(decision.searches.first()).ok_or(ReasonCode::InvalidRequest)?;
        let lacking = decision.lacking();
        for search in &decision.searches {
            if refused.is_none() || search.outcome().is_err() {
                let event = self.note_search(search, decision.judge.moment.latest);
                event.consumed =
                    Some(search.outcome().is_ok_and(|grant| {
                        charged && decision.judge.budgets(grant).next().is_some()
                    }));
                // A request may list a thousand capabilities, so it is written only once.
                if std::ptr::eq(deciding, search) {
                    event.requested_authority.clone_from(&lacking);
                }
            }
        }
        self.subject.resource = Some(deciding.request.resource.clone());
        self.subject.action = Some(deciding.request.action.clone());
        match deciding.outcome() {
            Ok(grant) => Ok(self.grant_id.insert(grant.id.clone()).clone()),
            Err(denial) => Err(Denial { required_authority: lacking, ..denial.clone() }),
        }
    }

    /// As [`note_decision`](Self::note_decision), with one event, as a question has.
    pub(crate) fn note_deciding_search(
        &mut self,
        decision: &Decision<'_>,
    ) -> Result<GrantId, Denial> {
        let before = self.unwritten.len();
        let noted = self.note_decision(decision, false);
        let Subject { resource, action, .. } = &self.subject;
        let mut events = self.unwritten.split_off(before).into_iter();
        self.unwritten.extend(events.find(|it| it.resource == *resource && it.action == *action));
        noted
    }

    /// Notes that the host acts on its own authority.
    pub(crate) fn note_host(&mut self, Requirement { resource, action, .. }: Requirement) {
        let kind = AuditKind::AuthorizationChecked(Check::default());
        let event = self.note(kind, AuditOutcome::Allowed, self.turn.now());
        (event.resource, event.action) = (Some(resource), Some(action));
        event.source = Some(Source::Host);
    }

    fn note_search(&mut self, search: &Search<'_>, at: Timestamp) -> &mut AuditEvent {
        let request = &search.request;
        let discovery = matches!(request.phase, Phase::Discovery);
        let check = Check { extent: request.extent, discovery, ..Check::default() };
        let (check, outcome, reason, grant_id) = match search.outcome() {
            Ok(grant) => (check, AuditOutcome::Allowed, None, Some(grant.id.clone())),
            Err(denial) => (
                Check {
                    rejected_grants: search.near_misses(),
                    denial: denial.metadata.clone(),
                    ..check
                },
                AuditOutcome::Denied,
                Some(denial.reason.clone()),
                denial.matched_grant_id.clone(),
            ),
        };
        let event = self.note(AuditKind::AuthorizationChecked(check), outcome, at);
        event.resource = Some(request.resource.clone());
        event.action = Some(request.action.clone());
        event.grant_id = grant_id;
        event.fail_closed = reason.as_ref().is_some_and(ReasonCode::is_infrastructure);
        event.reason = reason;
        event
    }

    /// Notes the event that ends the operation, and returns its time.
    pub(crate) fn end(&mut self, kind: AuditKind, stop: Option<&Stop>) -> Timestamp {
        let at = self.turn.now();
        let (resource, action) = (self.subject.resource.clone(), self.subject.action.clone());
        let (grant_id, requested) =
            (self.grant_id.clone(), self.subject.requested_authority.take());
        let event = self.note(kind, self.success, at);
        (event.resource, event.action) = (resource, action);
        (event.grant_id, event.requested_authority) = (grant_id, requested);
        if let Some(Stop(stop)) = stop {
            event.outcome = stop.outcome;
            event.reason = Some(stop.error.code.clone());
            event.cause.clone_from(&stop.cause);
            event.source = Some(stop.source);
            event.grant_id = stop.grant_id.clone().or(event.grant_id.take());
            event.fail_closed =
                stop.outcome == AuditOutcome::Denied && stop.error.code.is_infrastructure();
        }
        tracing::debug!(
            kind = event.kind.name(),
            outcome = %event.outcome,
            reason = event.reason.as_ref().map(ReasonCode::as_str),
        );
        at
    }

    /// Writes what has been noted, and withholds an answer that is not on the record.
    pub(crate) async fn disclose<T>(&mut self, answer: Result<T, Stop>) -> Result<T, Stop> {
        let written = self.write().await;
        let answer = answer?;
        written.map(|()| answer).map_err(|Reported| Stop::denied(ReasonCode::AuditUnavailable))
    }

    /// Writes what has been noted, in one batch.
    pub(crate) async fn write(&mut self) -> Result<(), Reported> {
        let written = self.turn.recorder.record(&self.turn.ports, &self.unwritten).await;
        self.unwritten.clear();
        written
    }
}
