//! The one path to an effect: decide, charge, record, run.

use std::future::Future;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use sharedos_ports::{
    CallContext, GrantId, HandlerError, ReadWrite, ReasonCode, Requirement, Tool,
};
use smallvec::SmallVec;

use crate::authority::ResolvedAuthority;
use crate::call::{CallState, ProgressListener};
use crate::decision::Decision;
use crate::fault::{ProviderKind, Reported};
use crate::operation::Operation;
use crate::replay::{self, Claim, Claimed, Keyed};
use crate::stop::Stop;
use crate::time::Moment;

/// What an operation wants to do.
pub(crate) struct Intent {
    /// Never empty.
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) tool: Option<Tool>,
    /// What the ceiling is shown.
    pub(crate) arguments: Option<Arc<Value>>,
    pub(crate) read_write: ReadWrite,
    pub(crate) progress: Option<ProgressListener>,
    pub(crate) keyed: Option<Box<Keyed>>,
}

impl Intent {
    pub(crate) fn write(requirement: Requirement) -> Self {
        Self { read_write: ReadWrite::Write, ..Self::read(requirement) }
    }

    pub(crate) fn read(requirement: Requirement) -> Self {
        Self::reading(vec![requirement])
    }

    pub(crate) fn reading(requirements: Vec<Requirement>) -> Self {
        Self {
            requirements,
            tool: None,
            arguments: None,
            read_write: ReadWrite::Read,
            progress: None,
            keyed: None,
        }
    }
}

pub(crate) enum Admission<T> {
    First(Permit),
    /// The same request has succeeded before, with this output.
    Again(T),
}

/// The host code that carries an effect out, and the code for when it breaks.
pub(crate) struct Performer {
    pub(crate) kind: ProviderKind,
    pub(crate) failure: ReasonCode,
}

/// Proof that an intent was allowed, charged and recorded. Only [`Operation::admit`] makes one,
/// and only [`Operation::perform`] runs host code, which consumes it.
#[must_use]
pub(crate) struct Permit {
    pub(crate) intent: Intent,
    /// For each requirement, the grant that allowed it.
    pub(crate) grants: SmallVec<[GrantId; 1]>,
    pub(crate) authority: Arc<ResolvedAuthority>,
    pub(crate) moment: Moment,
    _made_here: (),
}

impl Operation {
    /// Decides `intent` without charging, for an operation that nothing can carry out. A caller
    /// without the authority is denied, and never learns of `missing`.
    pub(crate) async fn unserved(
        &mut self,
        authority: &ResolvedAuthority,
        intent: &Intent,
        missing: ReasonCode,
    ) -> Stop {
        let turn = Arc::clone(&self.turn);
        let mut decision = match turn.decide(authority, intent.requests()) {
            Ok(decision) => decision,
            Err(stop) => return stop,
        };
        decision.count_uses().await;
        match self.note_decision(&decision, false) {
            Ok(_) => Stop::failed(missing),
            Err(denial) => Stop::refused(&denial),
        }
    }

    /// Decides `intent`, charges its bounded grants and puts the decision on the record.
    ///
    /// Rare branches are boxed, here and in what it calls, because each call copies the whole future.
    pub(crate) async fn admit<T: DeserializeOwned>(
        &mut self,
        authority: &Arc<ResolvedAuthority>,
        intent: Intent,
    ) -> Result<Admission<T>, Stop> {
        let turn = Arc::clone(&self.turn);
        let (grants, moment) = {
            let mut decision = turn.decide(authority, intent.requests())?;
            if decision.denial().is_some() {
                // So that the denial describes all that the operation lacks.
                decision.count_uses().await;
            } else if let Some(keyed) = &intent.keyed
                // Before the charge, since the first run may have spent the last use.
                && let Some(output) = Box::pin(self.recall(keyed, &decision)).await?
            {
                return Ok(Admission::Again(output));
            } else {
                self.charged = decision.charge().await;
            }
            self.note_decision(&decision, !self.charged.is_empty())
                .map_err(|d| Stop::refused(&d))?;
            (allowing_grants(&decision), decision.judge.moment)
        };
        self.write().await.map_err(|Reported| Stop::denied(ReasonCode::AuditUnavailable))?;
        let authority = Arc::clone(authority);
        Ok(Admission::First(Permit { intent, grants, authority, moment, _made_here: () }))
    }

    /// Gives back the uses that were charged for an effect that changed nothing.
    pub(crate) async fn refund(&mut self) {
        let (ports, namespace) = (&self.turn.ports, &self.turn.context.namespace_id);
        if let Some(store) = &ports.usage {
            let refund = || store.refund(namespace, &self.charged);
            // A refund that fails costs a use, which errs on the side of less authority.
            self.ending.refunded = ports.faults.ask(ProviderKind::Usage, refund).await.is_ok();
        }
    }

    /// Claims the caller's id or, if the same request has run before, gives its result.
    async fn recall<T: DeserializeOwned>(
        &mut self,
        keyed: &Keyed,
        decision: &Decision<'_>,
    ) -> Result<Option<T>, Stop> {
        let first = match replay::claim(&self.turn, keyed).await? {
            Claimed::First(claim) => {
                self.claim = Some(claim);
                return Ok(None);
            }
            Claimed::Before(outcome) => outcome,
        };
        self.note_decision(decision, false).map_err(|d| Stop::refused(&d))?;
        let first = self.disclose(Ok(first)).await?;
        (self.ending.replayed, self.inner) = (true, None);
        let output = first.into_result().map_err(Stop::failed)?;
        T::deserialize(output).map(Some).map_err(|_| Stop::failed(ReasonCode::ReplayConflict))
    }

    /// Runs the effect until it ends or the caller hangs up.
    pub(crate) async fn perform<T, F: Future<Output = Result<T, HandlerError>>>(
        &mut self,
        permit: Permit,
        Performer { kind, failure }: Performer,
        effect: impl FnOnce(CallContext) -> F,
    ) -> Result<T, Stop> {
        if self.hung_up.is_raised() {
            return Err(Stop::interrupted());
        }
        self.performed = Some(permit.intent.read_write);
        let call = Arc::new(CallState::new(Arc::clone(&self.turn), permit));
        let faults = &self.turn.ports.faults;
        let finished = faults.run(kind, async {
            tokio::select! {
                biased;
                result = effect(Arc::clone(&call) as CallContext) => Some(result),
                () = self.hung_up.raised() => None,
                never = async { Box::pin(Claim::beat(self.claim.as_deref(), &self.turn)).await } => match never {},
            }
        });
        let finished = finished.await;

        let guard = call.close().await;
        self.ending.withheld_entries = (guard.withheld > 0).then_some(guard.withheld);
        let changed_nothing = match &finished {
            Ok(Some(Err(HandlerError::Unchanged(_)))) => true,
            Ok(Some(Err(HandlerError::EntryRefused))) => {
                guard.faulted || guard.first_refusal.is_some()
            }
            _ => false,
        };
        if changed_nothing {
            self.performed = None;
        }
        let may_have_written = self.performed == Some(ReadWrite::Write);
        let stop = match (finished, guard.first_refusal) {
            (Ok(None), _) => Stop::interrupted(),
            _ if guard.faulted && may_have_written => {
                Stop::failed(ReasonCode::HostPolicyUnavailable)
            }
            _ if guard.faulted => Stop::denied(ReasonCode::HostPolicyUnavailable),
            (Ok(Some(Ok(output))), _) => return Ok(output),
            (Ok(Some(Err(HandlerError::EntryRefused))), Some(denial)) => Stop::refused(denial),
            (Ok(Some(Err(error))), _) => self.handler_failed(error, kind, failure),
            (Err(Reported), _) => Stop::failed(failure),
        };
        Err(if may_have_written { stop.after_write() } else { stop })
    }

    /// Passes on what a handler meant for the caller, and keeps anything else for the host.
    pub(crate) fn handler_failed(
        &self,
        error: HandlerError,
        kind: ProviderKind,
        failure: ReasonCode,
    ) -> Stop {
        let faults = &self.turn.ports.faults;
        match error {
            HandlerError::Failed(error) | HandlerError::Unchanged(error) => {
                return Stop::failed(error);
            }
            HandlerError::Internal(error) => faults.report(kind, error),
            _ => {
                faults.report(kind, "the handler reported a refusal that the ceiling did not make")
            }
        };
        Stop::failed(failure)
    }
}

fn allowing_grants(decision: &Decision<'_>) -> SmallVec<[GrantId; 1]> {
    decision.searches.iter().filter_map(|s| Some(s.outcome().ok()?.id.clone())).collect()
}
