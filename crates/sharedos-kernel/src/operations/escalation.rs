//! Asking a person, directly or through the `sharedos.escalate` tool.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_ports::limits::{MAX_ACTIONS, MAX_CAPABILITIES, MAX_REASON_CHARS};
use sharedos_ports::{
    Action, Call, Capability, Escalation, EscalationRequest, EscalationSink, Id, Namespace,
    Outcome, ReadWrite, ReasonCode, Requirement, ResourceRef, Segment, Tool, ToolDefinition,
    async_trait,
};

use super::catalog::{Behaviour, BuildError, Entry};
use super::turn::Turn;
use crate::authority::request_for;
use crate::fault::ProviderKind;
use crate::pipeline::{
    Basis, Effect, Failure, Intent, Kind, Matter, Operation, Plan, Provider, Subject, into_outcome,
};

pub(super) const ESCALATE_TOOL: &str = "sharedos.escalate";

static SINK: Provider = Provider {
    kind: ProviderKind::Escalation,
    failed: ReasonCode::EscalationFailed,
    invalid: ReasonCode::EscalationFailed,
};

impl Turn {
    /// Puts a request to the owner, if the actor holds `request` on `sharedos:/escalation`. It
    /// grants nothing, and is recorded as `escalated`: neither a denial nor a failure.
    pub async fn escalate(&self, request: EscalationRequest) -> Outcome<Escalation> {
        into_outcome(self.attempt(Escalating::new(self, request)).await.into_typed())
    }
}

pub(super) struct Escalating {
    sink: Option<Arc<dyn EscalationSink>>,
    request: EscalationRequest,
}

impl Escalating {
    pub(super) fn new(turn: &Turn, request: EscalationRequest) -> Self {
        Self { sink: turn.providers().escalations.clone(), request }
    }
}

impl Operation for Escalating {
    fn describe(&self) -> (Kind, Subject) {
        (Kind::Escalation, Subject { id: Some(Id::random()), ..Subject::default() })
    }

    async fn plan(self, basis: &Basis) -> Result<Plan, Failure> {
        let arguments = Arc::new(json!(self.request));
        plan_escalating(self, arguments, basis)
    }
}

pub(crate) fn escalate_tool(sink: Arc<dyn EscalationSink>) -> Result<Entry, BuildError> {
    let description = "Ask a person for permission that you lack. Pass on the `needs` of the \
        denial. Nothing is granted until they approve.";
    let definition = Tool::builder(ESCALATE_TOOL, description)
        .declares("sharedos:/escalation", "request")
        .destructive(false)
        .definition::<EscalationRequest>()?;
    Entry::built_in(definition, EscalateTool(sink))
}

struct EscalateTool(Arc<dyn EscalationSink>);

#[async_trait]
impl Behaviour for EscalateTool {
    async fn plan(
        &self,
        _: &ToolDefinition,
        arguments: Arc<Value>,
        basis: &Basis,
    ) -> Result<Plan, Failure> {
        let request =
            EscalationRequest::deserialize(&*arguments).map_err(Failure::bad_arguments)?;
        plan_escalating(Escalating { sink: Some(Arc::clone(&self.0)), request }, arguments, basis)
    }
}

fn plan_escalating(
    Escalating { sink, request }: Escalating,
    arguments: Arc<Value>,
    basis: &Basis,
) -> Result<Plan, Failure> {
    let escalation = describe(request, basis).map_err(Failure::bad_arguments)?;
    let place =
        ResourceRef::new(Namespace::literal("sharedos"), [Segment::literal("escalation")].into());
    let requirement = Requirement::new(place, Action::literal("request"));
    let mut intent = Intent::new(vec![requirement], ReadWrite::Write);
    intent.arguments = Some(arguments);
    intent.matter = Some(Matter::Escalation { asks_for: escalation.requested_authority.clone() });

    let effect = sink.ok_or(ReasonCode::EscalationFailed).map(|sink| {
        Effect::new(&SINK, |call| async move {
            sink.submit(&escalation, call.access()).await?;
            Ok(json!(escalation))
        })
    });
    Ok(Plan { intent, effect })
}

/// Only the reason and the needs are the agent's to choose.
fn describe(request: EscalationRequest, basis: &Basis) -> Result<Escalation, String> {
    let EscalationRequest { reason, needs, .. } = request;
    if reason.trim().is_empty() || reason.chars().nth(MAX_REASON_CHARS).is_some() {
        return Err(format!("give a reason of 1 to {MAX_REASON_CHARS} characters"));
    }
    let too_much =
        || format!("list at most {MAX_CAPABILITIES} needs, each with 1 to {MAX_ACTIONS} actions");
    if needs.len() > MAX_CAPABILITIES {
        return Err(too_much());
    }
    let context = &basis.turn.context;
    let now = basis.turn.now();
    let asked = request_for(context, needs.into_iter().map(Capability::from), now);
    let mut merged = asked.iter().flat_map(|asked| &asked.capabilities);
    if !merged.all(|capability| (1..=MAX_ACTIONS).contains(&capability.actions.len())) {
        return Err(too_much());
    }
    let mut escalation = Escalation::new(reason, context.owner.clone(), now);
    escalation.requested_authority = asked;
    Ok(escalation)
}
