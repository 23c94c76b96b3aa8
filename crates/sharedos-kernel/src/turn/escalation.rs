//! Asking a person, directly or through the `sharedos.escalate` tool.

use std::sync::Arc;

use serde_json::json;
use sharedos_ports::limits::{MAX_ACTIONS, MAX_CAPABILITIES, MAX_REASON_CHARS};
use sharedos_ports::{
    Action, AuditKind, AuditOutcome, CallContext, Capability, Escalation, EscalationRequest,
    EscalationStatus, HandlerError, Id, InvalidValue, Namespace, Outcome, ReasonCode, Requirement,
    ResourceRef, Segment, Tool,
};

use super::{Turn, TurnState};
use crate::authority::ResolvedAuthority;
use crate::fault::ProviderKind;
use crate::mediate::{Admission, Intent, Performer};
use crate::operation::{Operation, Subject};
use crate::stop::{self, Stop};

/// The kernel carries its calls out itself, in [`Operation::file`].
pub(crate) fn escalate_tool() -> Result<Tool, InvalidValue> {
    let description = "Ask a person for permission that you lack. Pass on the `needs` of the \
        denial. Nothing is granted until they approve.";
    Tool::builder("sharedos.escalate", description)
        .declares("sharedos:/escalation", "request")
        .destructive(false)
        .build(
            |_: &EscalationRequest| Ok([escalating()]),
            |_, _| async { Err::<(), HandlerError>("only a kernel can escalate".into()) },
        )
}

fn escalating() -> Requirement {
    let path = [Segment::literal("escalation")].into();
    Requirement::new(
        ResourceRef::new(Namespace::literal("sharedos"), path),
        Action::literal("request"),
    )
}

impl Turn {
    /// Puts a request to the owner, if the actor holds `request` on `sharedos:/escalation`. It
    /// grants nothing, and is recorded as `escalated`: neither a denial nor a failure.
    pub async fn escalate(&self, request: EscalationRequest) -> Outcome<Escalation> {
        stop::outcome(self.state.escalate(request).await)
    }
}

impl TurnState {
    pub(crate) async fn escalate(
        self: &Arc<Self>,
        request: EscalationRequest,
    ) -> Result<Escalation, Stop> {
        let operation =
            Operation::new(self, Subject { id: Some(Id::random()), ..Subject::default() });
        let ended = operation.run(AuditKind::EscalationRequested, |operation| {
            Box::pin(async {
                let authority = operation.begin().await?;
                let arguments = Some(Arc::new(json!(request)));
                let intent = Intent { arguments, ..Intent::write(escalating()) };
                operation.file(&authority, intent, request).await.map_err(Stop::disguised)
            })
        });
        ended.await.result
    }

    /// Only the reason and the needs are the agent's to choose.
    fn escalation(
        &self,
        authority: &ResolvedAuthority,
        request: EscalationRequest,
    ) -> Result<Escalation, String> {
        let EscalationRequest { reason, needs } = request;
        if reason.trim().is_empty() || reason.chars().nth(MAX_REASON_CHARS).is_some() {
            return Err(format!("give a reason of 1 to {MAX_REASON_CHARS} characters"));
        }
        let (requested_at, count) = (self.now(), needs.len());
        let needs = needs.into_iter().take(MAX_CAPABILITIES).map(Capability::from);
        let asked = authority.request(needs, requested_at);
        let mut merged = asked.iter().flat_map(|asked| &asked.capabilities);
        if count > MAX_CAPABILITIES || !merged.all(|c| (1..=MAX_ACTIONS).contains(&c.actions.len()))
        {
            return Err(format!(
                "list at most {MAX_CAPABILITIES} needs, each with 1 to {MAX_ACTIONS} actions"
            ));
        }
        Ok(Escalation {
            reason,
            reviewer: self.context.owner.clone(),
            requested_at,
            requested_authority: asked,
            status: EscalationStatus::Pending,
        })
    }
}

impl Operation {
    pub(super) async fn file(
        &mut self,
        authority: &Arc<ResolvedAuthority>,
        intent: Intent,
        request: EscalationRequest,
    ) -> Result<Escalation, Stop> {
        let turn = Arc::clone(&self.turn);
        let escalation = turn.escalation(authority, request).map_err(Stop::bad_arguments)?;
        self.subject.requested_authority.clone_from(&escalation.requested_authority);

        let failure = ReasonCode::EscalationFailed;
        let Some(sink) = &turn.ports.escalations else {
            return Err(self.unserved(authority, &intent, failure).await);
        };
        let permit = match self.admit(authority, intent).await? {
            Admission::First(permit) => permit,
            Admission::Again(escalation) => return Ok(escalation),
        };
        let filed = &escalation;
        let effect = |call: CallContext| async move { sink.submit(filed, call.access()).await };
        self.perform(permit, Performer { kind: ProviderKind::Escalation, failure }, effect).await?;
        self.success = AuditOutcome::Escalated;
        Ok(escalation)
    }
}
