//! Admitting an agent, and running it inside an envelope.

mod envelope;
mod log;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use sharedos_ports::json::Object;
use sharedos_ports::limits::{MAX_STEPS, MAX_TIMEOUT_MS, MAX_TOOL_CALLS};
use sharedos_ports::{
    AccessContext, Action, Address, AuditOutcome, Budgets, Call, Escalation, ExecutionOptions,
    ExecutionOutcome, ExecutionRequest, ExecutionResult, HandlerError, Label, MessageEnvelope,
    Namespace, ReadWrite, ReasonCode, Requirement, ResourcePath, ResourceRef, RuntimeInput,
    RuntimeOutcome, RuntimePlugin,
};
use tokio_util::sync::CancellationToken;

use self::envelope::ExecutionEnvelope;
use self::log::Log;
use super::catalog::ListedTool;
use super::listings::reach_under;
use super::messages::{check_message, content, matter, stamp};
use super::turn::Turn;
use crate::fault::{ProviderKind, Reported};
use crate::pipeline::{
    Basis, ESCALATION_KEY, Effect, EffectError, Failure, Form, Intent, Kind, Operation, Plan,
    Provider, ReplayRequest, Running, Subject, labels_of_session, mediate,
};
use crate::schema::check_depth;

static RUNTIME: Provider = Provider {
    kind: ProviderKind::Runtime,
    failed: ReasonCode::RuntimeFailed,
    invalid: ReasonCode::RuntimeFailed,
};

/// How long a runtime may go on after its call of `sharedos.escalate`, to keep its state.
const WIND_DOWN: Duration = Duration::from_secs(5);

/// The output of an execution that did not fail, as a replay store keeps it.
#[derive(Deserialize)]
struct Finish {
    #[serde(default)]
    output: Value,
    escalation: Option<Escalation>,
    state: Option<Object>,
}

/// Runs the request's agent in `turn`, which was opened for this execution.
pub(crate) async fn execute(
    turn: Turn,
    request: ExecutionRequest,
    runtime: Box<dyn RuntimePlugin>,
    cancelled: impl Future<Output = ()>,
) -> ExecutionResult {
    let log = Arc::new(Log::new(turn.state(), request.execution_id.clone()));
    let execution = Execution { turn: turn.clone(), request, runtime, log: Arc::clone(&log) };
    let cancel = CancellationToken::new();
    let mut mediated = pin!(mediate(turn.state(), execution, cancel.clone()));
    let ended = tokio::select! {
        biased;
        () = cancelled => {
            cancel.cancel();
            mediated.await
        }
        ended = &mut mediated => ended,
    };

    if ended.tells_no_more {
        log.forget_course();
    }
    match ended.into_typed() {
        Ok(Finish { escalation: Some(escalation), state, .. }) => {
            log.finish(ExecutionOutcome::Escalated { escalation }, state)
        }
        Ok(Finish { output, state, .. }) => {
            log.finish(ExecutionOutcome::Succeeded { output }, state)
        }
        Err(failure) => {
            let outcome = match failure.outcome {
                AuditOutcome::Denied => ExecutionOutcome::Denied { error: failure.into_error() },
                AuditOutcome::Interrupted => {
                    ExecutionOutcome::Cancelled { error: failure.into_error() }
                }
                _ => ExecutionOutcome::Failed { error: failure.into_error() },
            };
            log.finish(outcome, None)
        }
    }
}

struct Execution {
    turn: Turn,
    request: ExecutionRequest,
    runtime: Box<dyn RuntimePlugin>,
    log: Arc<Log>,
}

impl Operation for Execution {
    fn describe(&self) -> (Kind, Subject) {
        let subject = Subject {
            id: Some(self.request.execution_id.clone()),
            matter: Some(matter(&self.request.message)),
            ..Subject::default()
        };
        (Kind::Execution, subject)
    }

    async fn plan(self, basis: &Basis) -> Result<Plan, Failure> {
        let mut intent = intent_of(&self.request, basis)?;
        let budgets =
            budgets(self.request.options.unwrap_or_default()).map_err(Failure::invalid)?;
        if basis.labels.is_some() {
            intent.carries =
                labels_of_message(&self.request.message, intent.audience.as_ref(), basis).await?;
        }
        let effect = Effect::new(&RUNTIME, Form::Execution, move |running| {
            self.run_and_label(budgets, running)
        });
        Ok(Plan { intent, effect: Ok(effect.composite()) })
    }
}

/// Checks that the request is for this turn.
fn intent_of(request: &ExecutionRequest, basis: &Basis) -> Result<Intent, Failure> {
    let ExecutionRequest { execution_id, agent, message, state, options, metadata, .. } = request;
    let actor = &basis.turn.context.actor;
    if !matches!(agent, Address::Agent { .. }) {
        return Err(Failure::invalid("only an agent can be run"));
    }
    if actor != agent && *actor != message.sender {
        return Err(Failure::denied(ReasonCode::ActorMismatch));
    }
    if message.receiver != *agent {
        return Err(Failure::denied(ReasonCode::ReceiverMismatch));
    }
    check_message(message, basis)?;
    let mut notes = state.iter().chain(metadata).flat_map(|object| object.values());
    notes.try_for_each(check_depth).map_err(Failure::invalid)?;

    let path = ResourcePath::new(["agent", agent.id().as_str()]).map_err(Failure::invalid)?;
    let resource = ResourceRef::new(Namespace::literal("sharedos.execution"), path);
    // What the agent writes is tracked call by call.
    let mut intent =
        Intent::new(vec![Requirement::new(resource, Action::literal("invoke"))], ReadWrite::Read);
    if message.sender != *actor && !request.is_from_the_actor {
        intent.audience = Some(message.sender.clone());
    }
    let input = (content(message), state, options, metadata);
    intent.replay = ReplayRequest::new(&basis.turn, execution_id, Some(stamp(message)), &input)?;
    Ok(intent)
}

/// A message that the host wrote itself has no labels yet. It is taken to come from the sender's
/// session of the same id, as a sub-agent's task does.
async fn labels_of_message(
    message: &MessageEnvelope,
    other_sender: Option<&Address>,
    basis: &Basis,
) -> Result<Vec<Label>, Failure> {
    match (&message.labels, other_sender) {
        (None, Some(sender)) => {
            let session = AccessContext { actor: sender.clone(), ..(*basis.turn.context).clone() };
            labels_of_session(&basis.turn.ports, &session).await
        }
        (labels, _) => Ok(labels.clone().unwrap_or_default()),
    }
}

impl Execution {
    /// However the agent ends, what it says may hold all that its session has been shown.
    async fn run_and_label(
        self,
        budgets: Budgets,
        running: Arc<Running>,
    ) -> Result<Value, EffectError> {
        let result = self.run(budgets, Arc::clone(&running)).await;
        let mut basis = running.basis.clone();
        basis.read_labels().await.map_err(EffectError::Stopped)?;
        running.carries(basis.labels.as_deref().unwrap_or_default());
        result
    }

    async fn run(self, budgets: Budgets, running: Arc<Running>) -> Result<Value, EffectError> {
        let Self { turn, request, runtime, log } = self;
        turn.state().agent.get_or_init(|| request.agent.clone());
        log.start(&request.agent);

        let tools = turn.recorded_tools().await.map_err(|failure| {
            // A listing counts only as a denial, and only if its event was kept.
            let is_counted = failure.outcome == AuditOutcome::Denied
                && failure.error.code != ReasonCode::AuditUnavailable;
            EffectError::NotBegun(if is_counted { failure.echoed() } else { failure })
        })?;
        let tools = tools.iter().map(ListedTool::for_model).collect();
        let reach = reach_under(&running.basis).await;
        let input = RuntimeInput { request, tools, reach, budgets };
        if running.cancel.is_cancelled() {
            return Err(EffectError::NotBegun(Failure::interrupted()));
        }
        let faults = &turn.state().ports.faults;

        let envelope = Arc::new(ExecutionEnvelope::new(turn.clone(), running, budgets, log));
        let outcome = run_within_budgets(&*runtime, input, &envelope, &turn).await;
        let mut finish = match (envelope.close().await, outcome) {
            (Some(escalation), _) => Object::from_iter([(ESCALATION_KEY.to_owned(), escalation)]),
            (None, Ok(RuntimeOutcome::Escalate(request))) => {
                let filed = envelope.escalate(request).await;
                let escalation = filed.map_err(|failure| EffectError::Stopped(failure.echoed()))?;
                Object::from_iter([(ESCALATION_KEY.to_owned(), escalation)])
            }
            (None, Ok(RuntimeOutcome::Completed(output))) => {
                if let Err(problem) = check_depth(&output) {
                    faults.report(RUNTIME.kind, problem);
                    return Err(EffectError::Stopped(
                        Failure::failed(RUNTIME.invalid.clone()).by_envelope(),
                    ));
                }
                Object::from_iter([("output".to_owned(), output)])
            }
            (None, Err(error)) => return Err(error),
        };
        if let Some(state) = envelope.take_state().map(Value::Object) {
            // The result is worth more than a state that cannot be handed on.
            match check_depth(&state) {
                Ok(()) => _ = finish.insert("state".to_owned(), state),
                Err(problem) => _ = faults.report(RUNTIME.kind, problem),
            }
        }
        Ok(finish.into())
    }
}

async fn run_within_budgets(
    runtime: &dyn RuntimePlugin,
    input: RuntimeInput,
    envelope: &Arc<ExecutionEnvelope>,
    turn: &Turn,
) -> Result<RuntimeOutcome, EffectError> {
    let faults = &turn.state().ports.faults;
    let time = input.budgets.time;
    let run = faults.run(RUNTIME.kind, async { runtime.run(input, envelope.clone()).await });
    let cut_off = async {
        envelope.closed().await;
        if envelope.has_escalated() {
            drop(tokio::time::timeout(WIND_DOWN, envelope.cancelled()).await);
        }
    };
    let finished = tokio::select! {
        biased;
        () = tokio::time::sleep(time) => None,
        () = cut_off => None,
        finished = run => Some(finished),
    };
    let failure = match finished {
        Some(Ok(Ok(outcome))) => return Ok(outcome),
        // A runtime cannot vouch for its calls, so its word counts only if it made none.
        Some(Ok(Err(HandlerError::Unchanged(error)))) if !envelope.has_called() => {
            return Err(EffectError::NotBegun(Failure::failed(error).by_envelope()));
        }
        Some(Ok(Err(error))) => RUNTIME.failure(error, faults),
        Some(Err(Reported)) => Failure::failed(RUNTIME.failed.clone()),
        None if envelope.was_cancelled() => Failure::cancelled_execution(),
        None => {
            let mut failure = Failure::cancelled_execution();
            failure.error.message = "The execution ran past its budgets.".to_owned();
            failure
        }
    };
    Err(EffectError::Stopped(failure.by_envelope()))
}

fn budgets(options: ExecutionOptions) -> Result<Budgets, String> {
    let within = |name: &str, value: u32, most: u32| match (1..=most).contains(&value) {
        true => Ok(value),
        false => Err(format!("{name} must be from 1 to {most}")),
    };
    let steps = within("maxSteps", options.max_steps.unwrap_or(16), MAX_STEPS)?;
    let tool_calls =
        within("maxToolCalls", options.max_tool_calls.unwrap_or(steps), MAX_TOOL_CALLS)?;
    let time = within("timeoutMs", options.timeout_ms.unwrap_or(120_000), MAX_TIMEOUT_MS)?;
    Ok(Budgets { steps, tool_calls, time: Duration::from_millis(time.into()) })
}
