//! Running an effect at most once under the id that its caller chose.

use std::convert::Infallible;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use sharedos_ports::{
    AuditOutcome, Digest, Id, Label, Outcome, ReasonCode, ReplayRecord, ReplayStore, Timestamp,
};

use super::failure::Failure;
use super::turn::TurnState;
use crate::fault::{ProviderKind, Reported};

/// How often a running effect says so. One that is silent for three beats has lost its process.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// The trace and the time that a caller wrote into its request.
#[derive(Clone)]
pub(crate) struct Stamp {
    pub(crate) trace: Id,
    pub(crate) at: Timestamp,
}

/// A request that may be sent again under the same id.
#[derive(Clone)]
pub(crate) struct ReplayRequest {
    id: Id,
    stamp: Option<Stamp>,
    input: Digest,
}

impl ReplayRequest {
    /// Describes a request, if there is a store to remember it in.
    pub(crate) fn new(
        turn: &TurnState,
        id: &Id,
        stamp: Option<Stamp>,
        input: &impl Serialize,
    ) -> Result<Option<Self>, Failure> {
        if turn.ports.replay.is_none() {
            return Ok(None);
        }
        let input = serde_json::to_value(input).and_then(|input| Digest::of_exact_json(&input));
        Ok(Some(Self { id: id.clone(), stamp, input: input.map_err(|_| unavailable())? }))
    }

    /// Claims the id, unless the same request has run before.
    pub(super) async fn claim(&self, turn: &TurnState) -> Result<Claimed, Failure> {
        let claim = Claim(self.record(turn)?);
        let store = store(turn)?;
        let held = turn.ports.faults.ask(ProviderKind::Replay, || store.claim(&claim.0)).await;
        match held {
            Err(Reported) => {
                // The store may have kept the claim and lost only its answer.
                claim.release(turn).await;
                Err(unavailable())
            }
            Ok(None) => Ok(Claimed::First(Box::new(claim))),
            Ok(Some(held)) if held.input != self.input => {
                Err(Failure::failed(ReasonCode::ReplayConflict))
            }
            Ok(Some(ReplayRecord { outcome: Some(outcome), labels, .. })) => {
                Ok(Claimed::Before(outcome, labels))
            }
            Ok(Some(held)) if held.seen_at.saturating_add(3 * HEARTBEAT) < claim.0.seen_at => {
                Err(Failure::failed(ReasonCode::ReplayInterrupted))
            }
            Ok(Some(_)) => {
                let mut pending = Failure::failed(ReasonCode::ReplayPending);
                pending.error.retryable = Some(true);
                Err(pending)
            }
        }
    }

    fn record(&self, turn: &TurnState) -> Result<ReplayRecord, Failure> {
        let now = turn.now();
        let retention = turn.ports.replay_retention;
        let requested_at = self.stamp.as_ref().map_or(now, |stamp| stamp.at);
        let is_stale = requested_at <= now.saturating_sub(retention)
            || requested_at > now.saturating_add(retention);
        if is_stale {
            return Err(Failure::denied(ReasonCode::StaleRequest));
        }

        let context = &turn.context;
        let caller = (&context.actor, &context.authority, &context.owner, &context.purpose);
        let trace = self.stamp.as_ref().map(|stamp| &stamp.trace);
        Ok(ReplayRecord {
            namespace_id: context.namespace_id.clone(),
            key: Digest::of_json(&(caller, &self.id, trace)).map_err(|_| unavailable())?,
            input: self.input,
            holder: Id::random(),
            seen_at: now,
            // Twice over, so that an instance whose clock is behind still finds it.
            keep_until: requested_at.max(now).saturating_add(retention.saturating_mul(2)),
            outcome: None,
            labels: Vec::new(),
        })
    }
}

pub(super) enum Claimed {
    /// Nobody has used the id.
    First(Box<Claim>),
    /// The same request has run before, and ended so, with these labels.
    Before(Outcome, Vec<Label>),
}

/// The right to run an effect, which must be settled or released.
pub(super) struct Claim(ReplayRecord);

impl Claim {
    /// Shows that the effect is still running, for as long as it is polled.
    pub(super) async fn keep_alive(claim: Option<&Self>, turn: &TurnState) -> Infallible {
        let Some(Self(record)) = claim else { return std::future::pending().await };
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            keep(turn, &ReplayRecord { seen_at: turn.now(), ..record.clone() }).await;
        }
    }

    /// Keeps the result of an effect that began. A refusal changed nothing, and neither did
    /// what is safe to retry, so those are not kept.
    pub(super) async fn settle(
        self,
        turn: &TurnState,
        result: &Result<Value, Failure>,
        labels: Vec<Label>,
    ) {
        let outcome = match result {
            Ok(output) => Outcome::Succeeded { output: output.clone() },
            Err(failure) => match (failure.outcome, failure.error.retryable) {
                (AuditOutcome::Denied, None) | (_, Some(true)) => return self.release(turn).await,
                (AuditOutcome::Failed, _) => Outcome::Failed { error: failure.error.clone() },
                _ => Outcome::Failed { error: ReasonCode::ReplayInterrupted.into() },
            },
        };
        keep(turn, &ReplayRecord { outcome: Some(outcome), labels, ..self.0 }).await;
    }

    pub(super) async fn release(self, turn: &TurnState) {
        if let Ok(store) = store(turn) {
            let released = turn.ports.faults.ask(ProviderKind::Replay, || store.release(&self.0));
            let _: Result<(), Reported> = released.await;
        }
    }
}

/// A write that fails leaves the claim open, and so errs on the side of not running again.
async fn keep(turn: &TurnState, record: &ReplayRecord) {
    if let Ok(store) = store(turn) {
        let kept = turn.ports.faults.ask(ProviderKind::Replay, || store.settle(record));
        let _: Result<(), Reported> = kept.await;
    }
}

fn unavailable() -> Failure {
    Failure::denied(ReasonCode::ReplayUnavailable)
}

fn store(turn: &TurnState) -> Result<&dyn ReplayStore, Failure> {
    turn.ports.replay.as_deref().ok_or_else(unavailable)
}
