//! Running an effect at most once under the id that its caller chose.

use std::convert::Infallible;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use sharedos_ports::{
    AuditOutcome, Digest, Id, OperationError, Outcome, ReasonCode, ReplayRecord, ReplayStore,
    Timestamp,
};

use crate::fault::{ProviderKind, Reported};
use crate::stop::Stop;
use crate::turn::TurnState;

/// How often a running effect says so. One that is silent for three beats has lost its process.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// An operation whose id the caller chose.
pub(crate) struct Keyed {
    pub(crate) id: Id,
    /// The trace and time that the caller's request names, if it has them.
    pub(crate) stamp: Option<(Id, Timestamp)>,
    pub(crate) input: Digest,
}

impl Keyed {
    /// Describes a request, if there is a store to remember it in.
    pub(crate) fn new(
        turn: &TurnState,
        id: &Id,
        stamp: Option<(&Id, Timestamp)>,
        input: &impl Serialize,
    ) -> Result<Option<Box<Self>>, Stop> {
        if turn.ports.replay.is_none() {
            return Ok(None);
        }
        // Not the protocol's canonical JSON, which rounds large integers and so confuses them.
        let mut input = serde_json::to_value(input).map_err(|_| unavailable())?;
        input.sort_all_objects();
        let stamp = stamp.map(|(trace, at)| (trace.clone(), at));
        Ok(Some(Box::new(Self {
            id: id.clone(),
            stamp,
            input: Digest::of_bytes(input.to_string()),
        })))
    }
}

pub(crate) enum Claimed {
    /// Nobody has used the id.
    First(Box<Claim>),
    /// The same request has run before, and ended so.
    Before(Outcome),
}

/// The right to run an effect, which must be settled or released.
pub(crate) struct Claim(ReplayRecord);

fn unavailable() -> Stop {
    Stop::denied(ReasonCode::ReplayUnavailable)
}

fn store(turn: &TurnState) -> Result<&dyn ReplayStore, Stop> {
    turn.ports.replay.as_deref().ok_or_else(unavailable)
}

pub(crate) async fn claim(turn: &TurnState, keyed: &Keyed) -> Result<Claimed, Stop> {
    let (now, retention, context) = (turn.now(), turn.ports.replay_retention, &turn.context);
    let (trace, requested_at) = keyed.stamp.as_ref().map_or((None, now), |(t, at)| (Some(t), *at));
    if requested_at <= now.saturating_sub(retention) || requested_at > now.saturating_add(retention)
    {
        return Err(Stop::denied(ReasonCode::StaleRequest));
    }
    let caller = (&context.actor, &context.authority, &context.owner, &context.purpose);
    let key = Digest::of_json(&(caller, &keyed.id, trace)).map_err(|_| unavailable())?;
    let claim = Claim(ReplayRecord {
        namespace_id: context.namespace_id.clone(),
        key,
        input: keyed.input,
        holder: Id::random(),
        seen_at: now,
        // Twice over, so that an instance whose clock is behind still finds it.
        keep_until: requested_at.max(now).saturating_add(retention.saturating_mul(2)),
        outcome: None,
    });

    let store = store(turn)?;
    let Ok(held) = turn.ports.faults.ask(ProviderKind::Replay, || store.claim(&claim.0)).await
    else {
        // The store may have kept the claim and lost only its answer.
        claim.release(turn).await;
        return Err(unavailable());
    };
    match held {
        None => Ok(Claimed::First(Box::new(claim))),
        Some(held) if held.input != keyed.input => Err(Stop::failed(ReasonCode::ReplayConflict)),
        Some(ReplayRecord { outcome: Some(outcome), .. }) => Ok(Claimed::Before(outcome)),
        Some(held) if held.seen_at.saturating_add(3 * HEARTBEAT) < now => {
            Err(Stop::failed(ReasonCode::ReplayInterrupted))
        }
        Some(_) => Err(Stop::failed(OperationError {
            retryable: Some(true),
            ..ReasonCode::ReplayPending.into()
        })),
    }
}

impl Claim {
    /// Shows that the effect is still running, for as long as it is polled.
    pub(crate) async fn beat(claim: Option<&Self>, turn: &TurnState) -> Infallible {
        let Some(Self(record)) = claim else { return std::future::pending().await };
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            keep(turn, &ReplayRecord { seen_at: turn.now(), ..record.clone() }).await;
        }
    }

    /// Keeps the result of an effect that began. A refusal changed nothing, and neither did
    /// what is safe to retry, so those are not kept.
    pub(crate) async fn settle(self, turn: &TurnState, result: &Result<impl Serialize, Stop>) {
        let outcome: Outcome<Value> = match result {
            Ok(output) => Outcome::Succeeded { output: json!(output) },
            Err(Stop(stop)) => match (stop.outcome, stop.error.retryable) {
                (AuditOutcome::Denied, None) | (_, Some(true)) => return self.release(turn).await,
                (AuditOutcome::Failed, _) => Outcome::Failed { error: stop.error.clone() },
                _ => Outcome::Failed { error: ReasonCode::ReplayInterrupted.into() },
            },
        };
        keep(turn, &ReplayRecord { outcome: Some(outcome), ..self.0 }).await;
    }

    pub(crate) async fn release(self, turn: &TurnState) {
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
