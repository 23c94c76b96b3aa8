//! The frame around every operation: it begins on a live turn, and ends with one event whatever
//! happens in between.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use sharedos_ports::{
    Action, AuditEvent, AuditKind, AuditOutcome, Check, Denial, Ending, GrantId, Id, Phase,
    ReasonCode, ResourceRef, Source, Timestamp, ToolName,
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::authority::ResolvedAuthority;
use crate::decision::Decision;
use crate::detach::Detachable;
use crate::fault::Reported;
use crate::search::Search;
use crate::stop::Stop;
use crate::turn::TurnState;

/// What an operation's events say it was about.
#[derive(Default)]
pub(crate) struct Subject {
    pub(crate) id: Option<Id>,
    pub(crate) tool: Option<ToolName>,
    pub(crate) resource: Option<ResourceRef>,
    pub(crate) action: Option<Action>,
}

/// One attempt, and the events that it has not written yet.
pub(crate) struct Operation {
    pub(crate) turn: Arc<TurnState>,
    pub(crate) subject: Subject,
    /// Cancelled when the caller hangs up.
    pub(crate) hung_up: CancellationToken,
    /// The grant that allowed the operation's first requirement.
    pub(crate) grant_id: Option<GrantId>,
    pub(crate) ending: Ending,
    authority: Option<Arc<ResolvedAuthority>>,
    unwritten: Vec<AuditEvent>,
}

impl Operation {
    pub(crate) fn new(turn: &Arc<TurnState>, subject: Subject) -> Self {
        Self {
            turn: Arc::clone(turn),
            subject,
            hung_up: CancellationToken::new(),
            grant_id: None,
            ending: Ending::default(),
            authority: None,
            unwritten: Vec::new(),
        }
    }

    /// Runs `body` and records how it ended, even if the caller stops waiting.
    pub(crate) async fn run<T: Send + 'static>(
        turn: &Arc<TurnState>,
        subject: Subject,
        kind: fn(Ending) -> AuditKind,
        body: impl FnOnce(&mut Self) -> BoxFuture<'_, Result<T, Stop>> + Send + 'static,
    ) -> (Result<T, Stop>, Timestamp) {
        let span = tracing::debug_span!(
            "operation",
            trace = turn.context.trace_id.as_str(),
            id = subject.id.as_ref().map(Id::as_str),
            tool = subject.tool.as_ref().map(ToolName::as_str),
        );
        let mut operation = Self::new(turn, subject);
        let hung_up = operation.hung_up.clone();
        let work = async move {
            let result = body(&mut operation).await;
            let mut ending = std::mem::take(&mut operation.ending);
            ending.rule = result.as_ref().err().and_then(|stop| stop.0.rule.clone());
            let at = operation.end(kind(ending), result.as_ref().err());
            // Too late to refuse: the host hears of it, and the caller keeps the result.
            let _: Result<(), Reported> = operation.write().await;
            (result, at)
        };
        Detachable::new(work.instrument(span), hung_up, &turn.ports.tasks).await
    }

    /// The checks that come before all others, and the authority that the operation runs under.
    pub(crate) async fn begin(&mut self) -> Result<Arc<ResolvedAuthority>, Stop> {
        self.turn.moment()?;
        let authority = self.turn.authority.as_ref().map_err(|unavailable| {
            Stop::denied(ReasonCode::AuthorityUnavailable).because(unavailable.cause().clone())
        })?;
        Ok(Arc::clone(self.authority.insert(Arc::clone(authority))))
    }

    fn event(&self, kind: AuditKind, outcome: AuditOutcome, at: Timestamp) -> AuditEvent {
        let mut event = AuditEvent::new(kind, outcome, at, Arc::clone(&self.turn.identity));
        let authority = self.authority.as_ref().or(self.turn.authority.as_ref().ok());
        event.authority_hash = authority.map(|authority| authority.authorizer.hash());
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
                let mut event = self.checked(search, decision.judge.moment.latest);
                event.consumed =
                    Some(search.outcome().is_ok_and(|grant| {
                        charged && decision.judge.budgets(grant).next().is_some()
                    }));
                // A request may list a thousand capabilities, so it is written only once.
                if std::ptr::eq(deciding, search) {
                    event.requested_authority.clone_from(&lacking);
                }
                self.unwritten.push(event);
            }
        }
        self.subject.resource = Some(deciding.request.resource.clone());
        self.subject.action = Some(deciding.request.action.clone());
        match deciding.outcome() {
            Ok(grant) => Ok(self.grant_id.insert(grant.id.clone()).clone()),
            Err(denial) => Err(Denial { required_authority: lacking, ..denial.clone() }),
        }
    }

    fn checked(&self, search: &Search<'_>, at: Timestamp) -> AuditEvent {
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
        let mut event = self.event(AuditKind::AuthorizationChecked(check), outcome, at);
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
        let mut event = self.event(kind, AuditOutcome::Succeeded, at);
        event.resource = self.subject.resource.take();
        event.action = self.subject.action.take();
        event.grant_id = self.grant_id.take();
        if let Some(Stop(stop)) = stop {
            event.outcome = stop.outcome;
            event.reason = Some(stop.error.code.clone());
            event.cause.clone_from(&stop.cause);
            event.source = Some(stop.source);
            event.grant_id = stop.grant_id.clone().or(event.grant_id);
            event.fail_closed =
                stop.outcome == AuditOutcome::Denied && stop.error.code.is_infrastructure();
        }
        tracing::debug!(
            kind = event.kind.name(),
            outcome = %event.outcome,
            reason = event.reason.as_ref().map(ReasonCode::as_str),
        );
        self.unwritten.push(event);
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
