//! What follows an operation's result: settling its charge and its claim, and recording its ending.

use serde_json::Value;
use sharedos_ports::{AuditOutcome, ReasonCode, Timestamp};

use super::{Ended, Impact, Mediation};
use crate::fault::{ProviderKind, Reported};
use crate::pipeline::{Failure, Kind, Matter, TurnState};

impl Mediation {
    /// Settles the charge and the claim by what happened, and records the ending.
    pub(super) async fn conclude(mut self, kind: Kind, result: Result<Value, Failure>) -> Ended {
        let may_have_written = self.impact == Impact::Written;
        let result = result.map_err(|failure| {
            self.record.turn.with_hint_of_newer_grants(kind.reword(failure, may_have_written))
        });
        if self.impact == Impact::Nothing && !self.charged.is_empty() {
            self.ending.refunded = Box::pin(self.refund()).await.is_ok();
        }

        let labels = self.labels.as_ref().map(|labels| labels.names()).unwrap_or_default();
        self.ending.labels.clone_from(&labels);
        let is_unlabelled =
            result.as_ref().is_err_and(|it| it.error.code == ReasonCode::LabelStoreUnavailable);
        let tells_no_more = self.ending.viewed || is_unlabelled;
        let (outcome, at) = self.note_endings(kind, &result);
        self.record.write_ending().await;

        let turn = &self.record.turn;
        match (self.claim, self.impact) {
            (Some(claim), Impact::Nothing) => Box::pin(claim.release(turn)).await,
            (Some(claim), _) => Box::pin(claim.settle(turn, &result, labels)).await,
            (None, _) => {}
        }
        Ended { result, at, outcome, may_have_written, tells_no_more }
    }

    /// A refund that fails costs a use, which errs on the side of less authority.
    async fn refund(&self) -> Result<(), Reported> {
        let TurnState { ports, context, .. } = &*self.record.turn;
        let store = ports.usage.as_ref().ok_or(Reported)?;
        let refund = || store.refund(&context.namespace_id, &self.charged);
        ports.faults.ask(ProviderKind::Usage, refund).await
    }

    /// A tool that sends or escalates ends with the event of that kind, which the tool's own echoes.
    /// Returns the outcome of the first, and the time of the last.
    fn note_endings(
        &mut self,
        kind: Kind,
        result: &Result<Value, Failure>,
    ) -> (AuditOutcome, Timestamp) {
        let failure = result.as_ref().err();
        let mut ending = std::mem::take(&mut self.ending);
        ending.rule = failure.and_then(|failure| failure.rule.clone());
        ending.echo = kind.is_echo(result);

        let inner = match &self.record.subject.matter {
            _ if kind != Kind::Tool || ending.replayed => None,
            Some(Matter::Message { .. }) => Some(Kind::Message),
            Some(Matter::Escalation { .. }) => Some(Kind::Escalation),
            None => None,
        };
        let outcome = inner.as_ref().unwrap_or(&kind).outcome(result);
        if let Some(inner) = inner {
            self.record.note_ending(inner.event(ending.clone()), failure).outcome = outcome;
            ending.echo = true;
        }
        let own_outcome = kind.outcome(result);
        let event = self.record.note_ending(kind.event(ending), failure);
        event.outcome = own_outcome;
        (outcome, event.at)
    }
}
