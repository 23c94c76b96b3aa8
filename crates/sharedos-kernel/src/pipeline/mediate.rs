//! The one way to an effect, from top to bottom: plan, admit, run, release, settle and record.

mod conclude;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use sharedos_ports::{
    AuditOutcome, Draw, Ending, HandlerError, Id, Label, Outcome, ReasonCode, Timestamp, ToolName,
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::admit::{Caller, Permit, admit, raise_labels};
use super::detach::detach;
use super::effect::{Effect, Plan};
use super::failure::Failure;
use super::intent::Intent;
use super::kind::Kind;
use super::labels::Labels;
use super::record::{Record, Subject};
use super::release::{EffectError, Release};
use super::replay::{Claim, Claimed};
use super::running::Running;
use super::turn::{Basis, TurnState};
use crate::decide::{Allowance, Decision, Marked};
use crate::fault::Reported;

/// Something that an actor attempts.
pub(crate) trait Operation: Send + 'static {
    /// Its kind, and what it is about as far as is known before anything has been checked.
    fn describe(&self) -> (Kind, Subject);

    /// Checks the request, and says what it wants and how that would be done. It changes nothing.
    fn plan(self, basis: &Basis) -> impl Future<Output = Result<Plan, Failure>> + Send;
}

/// How an operation ended.
pub(crate) struct Ended {
    pub(crate) result: Result<Value, Failure>,
    pub(crate) at: Timestamp,
    /// What the record calls it. For a tool that escalates, that is `Escalated`.
    pub(crate) outcome: AuditOutcome,
    pub(crate) may_have_written: bool,
    /// Whether a view, or a label that is not durable, forbids telling more than `result` does.
    pub(crate) tells_no_more: bool,
}

impl Ended {
    /// The result of an effect whose output is a `T`. Only a replayed one can be anything else.
    pub(crate) fn into_typed<T: DeserializeOwned>(self) -> Result<T, Failure> {
        sharedos_ports::json::from_value(self.result?)
            .map_err(|_| Failure::failed(ReasonCode::ReplayConflict))
    }
}

/// Takes `operation` all the way, and records how it ended even if the caller stops waiting.
/// Cancelling `cancel`, or dropping the future, cuts its effect off.
pub(crate) fn mediate<O: Operation>(
    turn: &Arc<TurnState>,
    operation: O,
    cancel: CancellationToken,
) -> impl Future<Output = Ended> + use<O> {
    let (kind, subject) = operation.describe();
    let span = tracing::debug_span!(
        "operation",
        trace = turn.context.trace_id.as_str(),
        id = subject.id.as_ref().map(Id::as_str),
        tool = subject.tool.as_ref().map(ToolName::as_str),
    );
    let mut mediation = Mediation {
        record: Record::new(turn, subject),
        cancel: cancel.clone(),
        ending: Ending::default(),
        claim: None,
        charged: Vec::new(),
        labels: None,
        impact: Impact::Nothing,
    };
    let work = async move {
        let result = mediation.carry_out(operation).await;
        mediation.conclude(kind, result).await
    };
    detach(&turn.ports.tasks, Some(cancel), work.instrument(span.or_current()))
}

/// One operation on its way.
struct Mediation {
    record: Record,
    cancel: CancellationToken,
    ending: Ending,
    claim: Option<Box<Claim>>,
    /// What bounded grants have paid for the effect.
    charged: Vec<Draw>,
    labels: Option<Arc<Labels>>,
    impact: Impact,
}

/// The most that the effect may have done.
#[derive(Clone, Copy, PartialEq)]
enum Impact {
    /// It never began, or says that it changed nothing.
    Nothing,
    Read,
    Written,
}

/// An operation, as it asks for admission.
struct Applicant<'a> {
    mediation: &'a mut Mediation,
    intent: &'a Intent,
    release: &'a mut Release,
    /// One for each requirement, once the operation is allowed.
    allowances: Vec<Allowance>,
}

impl Caller for Applicant<'_> {
    type Refusal = Failure;

    async fn record(&mut self, decision: &Decision<'_>, charged: Vec<Draw>) -> Result<(), Failure> {
        let mediation = &mut *self.mediation;
        mediation.charged = charged;
        let was_charged = !mediation.charged.is_empty();
        if let Err(denial) = mediation.record.note_decision(decision, was_charged) {
            let mut failure = Failure::refused(&denial);
            failure.approvable = decision.waiver().map(|waiver| (self.intent.clone(), waiver));
            return Err(failure);
        }
        mediation.record.write().await?;
        self.allowances = decision.allowances();
        self.release.take_views(&self.allowances);
        mediation.ending.viewed = !self.release.views.is_empty();
        Ok(())
    }

    /// The labels are durable before the effect, so nothing is done whose result must be withheld.
    async fn raise(&mut self, marked: &[Marked<'_>]) -> Result<(), Failure> {
        let Some(labels) = &self.mediation.labels else { return Ok(()) };
        labels.add(&self.intent.carries, None);
        labels.add_marked(marked);
        Box::pin(labels.keep()).await
    }
}

impl Applicant<'_> {
    /// Releases the `outcome` and `labels` of the request's first run. Nothing is charged or done.
    async fn replay(
        mut self,
        decision: &Decision<'_>,
        outcome: Outcome,
        labels: &[Label],
    ) -> Result<Value, Failure> {
        self.record(decision, Vec::new()).await?;
        self.mediation.ending.replayed = true;
        raise_labels(&mut self, decision).await?;
        if let Some(own) = &self.mediation.labels {
            own.add(labels, None);
        }
        let first = outcome.into_result().map_err(Failure::failed);
        self.release.result(first, self.intent.audience.as_ref(), decision.decider.faults).await
    }
}

impl Mediation {
    async fn carry_out(&mut self, operation: impl Operation) -> Result<Value, Failure> {
        let mut basis = self.record.begin().await?;
        let Plan { mut intent, effect } = operation.plan(&basis).await?;
        if let Some(matter) = intent.matter.take() {
            self.record.subject.matter = Some(matter);
        }
        basis.catch_up()?;

        let mut effect = match effect {
            Ok(effect) => effect,
            Err(missing) => return Err(self.refuse_unserved(&basis, &intent, missing).await),
        };
        self.labels = Labels::new(&basis, &self.record.subject);
        effect.release.labels.clone_from(&self.labels);

        let decision = Decision::new(basis.decider(), intent.requests());
        let release = &mut effect.release;
        let mut applicant =
            Applicant { mediation: self, intent: &intent, release, allowances: Vec::new() };
        // The claim comes before the charge, since the first run may have spent the last use. Steps
        // that most calls skip are boxed, so that their futures are not part of every call's.
        if let (None, Some(request)) = (decision.denial(), &intent.replay) {
            match Box::pin(request.claim(&basis.turn)).await? {
                Claimed::First(claim) => applicant.mediation.claim = Some(claim),
                Claimed::Before(outcome, labels) => {
                    return Box::pin(applicant.replay(&decision, outcome, &labels)).await;
                }
            }
        }
        let permit = admit(&mut applicant, decision).await?;
        let allowances = applicant.allowances;
        self.run(permit, basis, intent, allowances, effect).await
    }

    /// Decides, without charging, an intent that nothing can carry out. A caller without the
    /// authority is denied, and never learns what is `missing`.
    async fn refuse_unserved(
        &mut self,
        basis: &Basis,
        intent: &Intent,
        missing: ReasonCode,
    ) -> Failure {
        let mut decision = Decision::new(basis.decider(), intent.requests());
        decision.count_uses().await;
        match self.record.note_decision(&decision, false) {
            Ok(_) => Failure::failed(missing),
            Err(denial) => Failure::refused(&denial),
        }
    }

    /// Runs the effect until it ends or is cancelled, and releases what it gave. No effect starts
    /// anywhere else.
    async fn run(
        &mut self,
        _: Permit,
        basis: Basis,
        intent: Intent,
        allowances: Vec<Allowance>,
        Effect { release, run, winds_down }: Effect,
    ) -> Result<Value, Failure> {
        if self.cancel.is_cancelled() {
            return Err(Failure::interrupted());
        }
        let turn = &self.record.turn;
        let faults = &turn.ports.faults;
        let provider = release.provider;
        let id = self.record.subject.id.clone().unwrap_or_else(Id::random);
        let cancel = self.cancel.child_token();
        let paid = self.charged.iter().map(|draw| draw.budget.grant_id.clone()).collect();
        let running = Arc::new(Running::new(id, basis, intent, allowances, paid, release, cancel));

        let stopped = |failure| Err(EffectError::Stopped(failure));
        let effect = faults.run(provider.kind, async { run(Arc::clone(&running)).await });
        let result = tokio::select! {
            biased;
            finished = effect => {
                finished.unwrap_or_else(|Reported| stopped(Failure::failed(provider.failed.clone())))
            }
            () = self.cancel.cancelled(), if !winds_down => stopped(Failure::interrupted()),
            never = Claim::keep_alive(self.claim.as_deref(), turn) => match never {},
            never = Labels::keep_up(self.labels.as_deref()) => match never {},
        };
        let account = running.close().await;
        self.ending.withheld_entries = (account.withheld > 0).then_some(account.withheld);

        // A handler's word that the guard refused it counts only if the guard did.
        let result = match (result, account.first_refusal) {
            (Err(EffectError::Handler(HandlerError::EntryRefused)), _) if account.ceiling_broke => {
                Err(EffectError::NotBegun(Failure::denied(ReasonCode::HostPolicyUnavailable)))
            }
            (Err(EffectError::Handler(HandlerError::EntryRefused)), Some(denial)) => {
                Err(EffectError::NotBegun(Failure::refused(denial)))
            }
            (result, _) => result,
        };
        self.impact = match &result {
            Err(EffectError::NotBegun(_) | EffectError::Handler(HandlerError::Unchanged(_))) => {
                Impact::Nothing
            }
            _ if account.may_have_written => Impact::Written,
            _ => Impact::Read,
        };
        let result = match account.ceiling_broke {
            true => Err(Failure::denied(ReasonCode::HostPolicyUnavailable)),
            false => running.release.worded(result, faults),
        };
        let released =
            running.release.result(result, running.intent.audience.as_ref(), faults).await;
        released.map_err(|failure| match self.impact {
            // A denial would say that nothing has happened.
            Impact::Written if is_withheld_by_outage(&failure) => {
                Failure::failed(failure.error.code.clone())
            }
            _ => failure,
        })
    }
}

fn is_withheld_by_outage(failure: &Failure) -> bool {
    use ReasonCode::{HostPolicyUnavailable, LabelStoreUnavailable};

    matches!(failure.error.code, HostPolicyUnavailable | LabelStoreUnavailable)
}
