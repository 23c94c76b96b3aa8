//! A question from a running effect to whoever waits for it, and the answer on its way back.

use std::sync::Arc;

use serde_json::Value;
use sharedos_ports::{
    AccessContext, Call, Draw, GrantId, OperationError, ReasonCode, Requirement, Unanswered,
};

use super::admit::{Caller, Permit, admit};
use super::failure::Failure;
use super::labels::Labels;
use super::record::{Record, Subject};
use super::running::Running;
use super::turn::TurnState;
use crate::decide::{Decision, Marked};
use crate::fault::ProviderKind;

fn no_input(why: &str) -> OperationError {
    OperationError::new(ReasonCode::custom("input_required"), format!("It needs input, and {why}."))
}

fn under_a_view() -> OperationError {
    no_input("a grant with a view lets no question through")
}

impl Running {
    pub(super) async fn round(
        &self,
        wanted: Requirement,
        question: Value,
    ) -> Result<Value, Unanswered> {
        let Some(requester) = &self.release.requester else {
            return Err(Unanswered::NotAsked(no_input("there is nobody to ask")));
        };
        self.decide_again(&wanted).await.map_err(Unanswered::NotAsked)?;
        if let Some(labels) = &self.release.labels {
            labels.confirm(None).await.map_err(|it| Unanswered::NotAsked(it.into_error()))?;
        }

        let faults = &self.basis.turn.ports.faults;
        let answer = faults.run(ProviderKind::Progress, async { requester.answer(question).await });
        let Ok(Some(answer)) = answer.await else {
            return Err(Unanswered::Abandoned(no_input("no answer came")));
        };
        // A person may have taken minutes, and the answer may hold all that the session has seen since.
        self.decide_again(&wanted).await.map_err(Unanswered::Abandoned)?;
        Ok(answer)
    }

    /// Decides the operation and `wanted` on a new load, and records that.
    pub(super) async fn decide_again(
        &self,
        wanted: &Requirement,
    ) -> Result<Permit, OperationError> {
        if self.is_cancelled() {
            return Err(ReasonCode::Interrupted.into());
        }
        if !self.release.views.is_empty() {
            return Err(under_a_view());
        }
        let subject = Subject {
            id: Some(self.operation_id().clone()),
            tool: self.intent.tool.as_ref().map(|tool| tool.name.clone()),
            ..Subject::default()
        };
        let mut record = Record::new(&self.fresh_turn().await, subject);
        let decided = self.decide_into(&mut record, wanted).await;
        record.disclose(decided).await.map_err(Failure::into_error)
    }

    async fn fresh_turn(&self) -> Arc<TurnState> {
        let first = &self.basis.turn;
        let mut context = AccessContext::clone(&first.context);
        // The clock may have stepped back since the first turn last read it.
        context.now = context.now.max(first.now());
        TurnState::reload(&first.ports, context, first.agent.get()).await
    }

    async fn decide_into(
        &self,
        record: &mut Record,
        wanted: &Requirement,
    ) -> Result<Permit, Failure> {
        let basis = record.begin().await?;
        // What was waived for the call is waived for its questions.
        let waives: Vec<_> = self.allowances.iter().flat_map(|it| it.waives.clone()).collect();
        let mut asking = self.intent.request(&wanted.action, &wanted.resource);
        asking.waives = &waives;

        let mut paid = self.paid.lock().await;
        let mut decision = Decision::new(basis.decider(), self.intent.requests().chain([asking]));
        decision.count_as_paid(paid.clone());
        let labels = self.release.labels.as_deref();
        admit(&mut Round { record, paid: &mut paid, labels }, decision).await
    }
}

/// A question or its answer, as it asks for admission. A call and its questions share one use.
struct Round<'a> {
    record: &'a mut Record,
    paid: &'a mut Vec<GrantId>,
    labels: Option<&'a Labels>,
}

impl Caller for Round<'_> {
    type Refusal = Failure;

    async fn record(&mut self, decision: &Decision<'_>, charged: Vec<Draw>) -> Result<(), Failure> {
        self.paid.extend(charged.iter().map(|draw| draw.budget.grant_id.clone()));
        if let Err(mut denial) = self.record.note_decision(decision, !charged.is_empty()) {
            // No request is filed for an operation that has begun.
            denial.metadata.ask.clear();
            return Err(Failure::refused(&denial));
        }
        if decision.allowances().iter().any(|allowance| allowance.view.is_some()) {
            return Err(Failure::failed(under_a_view()));
        }
        self.record.write().await
    }

    /// They become durable with the call's own, before anything is released.
    async fn raise(&mut self, marked: &[Marked<'_>]) -> Result<(), Failure> {
        if let Some(labels) = self.labels {
            labels.add_marked(marked);
        }
        Ok(())
    }
}
