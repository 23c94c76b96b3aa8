//! Asking a person: directly, through the `sharedos.escalate` tool, or because a rule says so.

mod describe;

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_ports::limits::MAX_WAIT_SECONDS;
use sharedos_ports::{
    AccessContext, Action, Call, Escalation, EscalationRequest, EscalationSink, EscalationStatus,
    HandlerError, Id, Namespace, OperationError, Outcome, ReadWrite, ReasonCode, Receipt,
    Requirement, ResourceRef, Segment, Tool, ToolDefinition, ToolName, Waiver, async_trait,
};
use tokio_util::sync::CancellationToken;

pub(super) use self::describe::describe_refusal;
use self::describe::{Described, describe_request};
use super::catalog::{Behaviour, BuildError, Catalog, CatalogTool};
use super::turn::Turn;
use crate::decide::Decision;
use crate::fault::{Faults, ProviderKind, Reported};
use crate::pipeline::{
    Basis, Effect, Failure, Form, Intent, Kind, Matter, Operation, Plan, Provider, Record, Subject,
    into_outcome, mediate,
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
        let wait = request.wait;
        let mut ended = self.attempt(Escalating::new(self, request)).await;
        if let (Some(seconds), Ok(escalation)) = (wait, &mut ended.result) {
            self.wait_for_answer(escalation, seconds).await;
        }
        into_outcome(ended.into_typed())
    }

    /// Files an operation that only rules which ask have refused, if the actor may escalate, and
    /// tells of that in its `denial`.
    pub(super) async fn ask_about(
        &self,
        denial: &mut OperationError,
        intent: &Intent,
        waiver: Waiver,
    ) {
        let Ok(basis) = Record::new(self.state(), Subject::default()).begin().await else { return };
        if intent.requirements.contains(&may_escalate()) {
            return;
        }
        let Some(tool) = self.providers().tools.get(&ToolName::literal(ESCALATE_TOOL)) else {
            return;
        };
        let refused_tool = intent.tool.as_ref().map(|tool| &tool.name);
        let filed = match describe_refusal(refused_tool, intent, waiver, &basis) {
            Ok(escalation) => {
                let sink = self.state().ports.escalations.clone();
                let filing = Filing::new(sink, Arc::clone(&tool.definition), escalation);
                if !filing.could_be_allowed(&basis) {
                    return;
                }
                mediate(self.state(), filing, CancellationToken::new())
                    .await
                    .into_typed::<Escalation>()
            }
            Err(failure) => Err(failure),
        };
        match filed {
            Ok(filed) => *denial = denial.clone().with_request(filed.receipt()),
            Err(failure) => {
                denial.message += &format!(" No request was filed: {}", failure.error.message);
            }
        }
    }

    /// Waits for the answer to a pending `escalation`, whose record is complete, and writes it in.
    pub(super) async fn wait_for_answer(&self, escalation: &mut Value, seconds: u32) {
        let Ok(mut asked) = Escalation::deserialize(&*escalation) else { return };
        let sink = self.state().ports.escalations.as_deref();
        let patience = Duration::from_secs(seconds.into());
        let faults = &self.state().ports.faults;
        if asked.status == EscalationStatus::Pending
            && let Ok(Some(receipt)) =
                answer(sink, &asked.id, self.context(), patience, faults).await
        {
            asked.take_receipt(receipt);
            *escalation = json!(asked);
        }
    }
}

/// How the actor's own request stands once it is answered, or when `patience` runs out.
pub(crate) async fn answer(
    sink: Option<&dyn EscalationSink>,
    id: &Id,
    context: &AccessContext,
    patience: Duration,
    faults: &Faults,
) -> Result<Option<Receipt>, Reported> {
    let Some(sink) = sink else { return Ok(None) };
    let patience = patience.min(Duration::from_secs(MAX_WAIT_SECONDS.into()));
    let waiting = faults.run(SINK.kind, async { sink.wait(id, context, patience).await });
    match tokio::time::timeout(patience + faults.deadline, waiting).await {
        Ok(answer) => answer?.map_err(|error| faults.report(SINK.kind, error)),
        Err(late) => Err(faults.report(SINK.kind, late)),
    }
}

/// For how many seconds a call of `tool` asks to wait for a person.
pub(super) fn wait_asked_for(tool: &ToolName, arguments: &Value) -> Option<u32> {
    if *tool != ESCALATE_TOOL {
        return None;
    }
    EscalationRequest::deserialize(arguments).ok()?.wait
}

/// Takes `wait` out of a call of `sharedos.escalate`, which then answers at once. It is for a host
/// that does the waiting itself, with [`Kernel::wait_for_answer`](crate::Kernel::wait_for_answer).
pub fn take_wait(tool: &ToolName, arguments: &mut Value) -> Option<Duration> {
    // One that is too long stays, and is refused with the call.
    let seconds = wait_asked_for(tool, arguments).filter(|seconds| *seconds <= MAX_WAIT_SECONDS)?;
    arguments.as_object_mut()?.remove("wait");
    Some(Duration::from_secs(seconds.into()))
}

fn may_escalate() -> Requirement {
    let place =
        ResourceRef::new(Namespace::literal("sharedos"), [Segment::literal("escalation")].into());
    Requirement::new(place, Action::literal("request"))
}

/// A request that the host or a runtime passes on.
pub(super) struct Escalating {
    turn: Turn,
    request: EscalationRequest,
}

impl Escalating {
    pub(super) fn new(turn: &Turn, request: EscalationRequest) -> Self {
        Self { turn: turn.clone(), request }
    }
}

impl Operation for Escalating {
    fn describe(&self) -> (Kind, Subject) {
        (Kind::Escalation, Subject { id: Some(Id::random()), ..Subject::default() })
    }

    async fn plan(self, basis: &Basis) -> Result<Plan, Failure> {
        let arguments = Arc::new(json!(self.request));
        let tools = match self.request.call {
            Some(_) => self.turn.catalog().await?,
            None => &self.turn.providers().tools,
        };
        let described = describe_request(self.request, tools, basis).await?;
        Ok(plan_filing(basis.turn.ports.escalations.clone(), described, arguments))
    }
}

/// A request that the kernel makes for an actor. To a rule it comes through `sharedos.escalate`, so
/// that whoever is refused that tool files nothing this way either.
pub(super) struct Filing {
    id: Id,
    plan: Plan,
}

impl Filing {
    pub(super) fn new(
        sink: Option<Arc<dyn EscalationSink>>,
        tool: Arc<ToolDefinition>,
        escalation: Escalation,
    ) -> Self {
        let id = escalation.id.clone();
        let needs = escalation.capabilities().iter().cloned().map(Into::into);
        let arguments = Arc::new(json!(EscalationRequest::new(&escalation.reason, needs)));
        let mut plan = plan_filing(sink, Described { escalation, hides_needs: false }, arguments);
        plan.intent.tool = Some(tool);
        Self { id, plan }
    }

    /// The actor did not choose to ask, so no refusal of its asking belongs on the record.
    pub(super) fn could_be_allowed(&self, basis: &Basis) -> bool {
        Decision::new(basis.decider(), self.plan.intent.requests()).denial().is_none()
    }
}

impl Operation for Filing {
    fn describe(&self) -> (Kind, Subject) {
        (Kind::Escalation, Subject { id: Some(self.id.clone()), ..Subject::default() })
    }

    async fn plan(self, _: &Basis) -> Result<Plan, Failure> {
        Ok(self.plan)
    }
}

pub(crate) fn escalate_tool(sink: Arc<dyn EscalationSink>) -> Result<CatalogTool, BuildError> {
    CatalogTool::built_in(escalate_definition()?, EscalateTool(sink))
}

pub(super) fn escalate_definition() -> Result<ToolDefinition, BuildError> {
    let description = "Ask a person for permission that you lack. Give the `call` that was refused, \
        or pass on the `needs` of the denial. Nothing is granted until they approve, \
        which you can `wait` for.";
    let definition = Tool::builder(ESCALATE_TOOL, description)
        .declares("sharedos:/escalation", "request")
        .destructive(false)
        .definition::<EscalationRequest>()?;
    Ok(definition)
}

struct EscalateTool(Arc<dyn EscalationSink>);

#[async_trait]
impl Behaviour for EscalateTool {
    async fn plan(
        &self,
        _: &ToolDefinition,
        arguments: Arc<Value>,
        others: &Catalog,
        basis: &Basis,
    ) -> Result<Plan, Failure> {
        let request =
            EscalationRequest::deserialize(&*arguments).map_err(Failure::bad_arguments)?;
        let described = describe_request(request, others, basis).await?;
        Ok(plan_filing(Some(Arc::clone(&self.0)), described, arguments))
    }
}

fn plan_filing(
    sink: Option<Arc<dyn EscalationSink>>,
    Described { mut escalation, hides_needs }: Described,
    arguments: Arc<Value>,
) -> Plan {
    let mut intent = Intent::new(vec![may_escalate()], ReadWrite::Write);
    intent.arguments = Some(arguments);
    intent.matter = Some(Matter::Escalation { asks_for: escalation.requested_authority.clone() });

    let effect = sink.ok_or(ReasonCode::EscalationFailed).map(|sink| {
        Effect::new(&SINK, Form::Receipt, move |call| async move {
            sink.submit(&escalation, call.access()).await?;
            let receipt = sink.receipt(&escalation, call.access()).await;
            escalation.take_receipt(receipt.map_err(HandlerError::Internal)?);
            // The one names grants, and the other would be kept along with a replayed result.
            escalation.waiver = None;
            escalation.call = None;
            if hides_needs {
                escalation.requested_authority = None;
            }
            Ok(json!(escalation))
        })
    });
    Plan { intent, effect }
}
