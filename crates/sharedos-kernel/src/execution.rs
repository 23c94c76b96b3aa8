//! Admitting an agent, and running it inside an envelope.

mod envelope;
mod log;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sharedos_ports::limits::{MAX_STEPS, MAX_TIMEOUT_MS, MAX_TOOL_CALLS};
use sharedos_ports::{
    AccessContext, Action, Address, AuditKind, AuditOutcome, Budgets, Escalation, ExecutionOptions,
    ExecutionOutcome, ExecutionRequest, ExecutionResult, Namespace, OperationError, ReadWrite,
    ReasonCode, Requirement, ResourcePath, ResourceRef, RuntimeInput, RuntimeOutcome,
    RuntimePlugin,
};

use self::envelope::Enclosure;
use self::log::Log;
use crate::Kernel;
use crate::fault::ProviderKind;
use crate::mediate::{Admission, Intent, Performer, Permit};
use crate::operation::{Operation, Subject};
use crate::replay::Keyed;
use crate::schema::check_depth;
use crate::stop::Stop;
use crate::turn::{check_message, content};

/// The endings that are not errors.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Finish {
    Output(Value),
    Escalation(Escalation),
}

impl Kernel {
    /// Opens a turn for the context's actor and, if it holds `invoke` on
    /// `sharedos.execution:/agent/ID`, has `runtime` run that agent within the request's budgets.
    ///
    /// The agent acts with the actor's grants. The actor is the agent itself, or the message's sender.
    pub async fn execute(
        &self,
        context: AccessContext,
        request: ExecutionRequest,
        runtime: impl RuntimePlugin + 'static,
    ) -> ExecutionResult {
        self.execute_until(context, request, runtime, std::future::pending()).await
    }

    /// As [`execute`](Self::execute), ending `cancelled` once `cancel` resolves. Dropping the
    /// future cancels too, but leaves nobody to take the result.
    pub async fn execute_until(
        &self,
        context: AccessContext,
        request: ExecutionRequest,
        runtime: impl RuntimePlugin + 'static,
        cancel: impl Future<Output = ()>,
    ) -> ExecutionResult {
        let id = request.execution_id.clone();
        let turn =
            self.open_turn(AccessContext { execution_id: Some(id.clone()), ..context }).await;
        let log = Arc::new(Log::new(&turn.state, id.clone()));
        let message = Some((request.message.id.clone(), request.message.receiver.clone()));
        let subject = Subject { id: Some(id), message, ..Subject::default() };

        let (operation, running) = (Operation::new(&turn.state, subject), Arc::clone(&log));
        let hung_up = operation.hung_up.clone();
        let ended = operation.run(AuditKind::TurnEnded, |operation| {
            Box::pin(async move { operation.execute(request, &runtime, running).await })
        });
        let ended = hung_up.raise_on(cancel, ended).await;
        log.finish(match ended.result {
            Ok(Finish::Output(output)) => ExecutionOutcome::Succeeded { output },
            Ok(Finish::Escalation(escalation)) => ExecutionOutcome::Escalated { escalation },
            Err(Stop(stop)) => match stop.outcome {
                AuditOutcome::Denied => ExecutionOutcome::Denied { error: stop.error },
                AuditOutcome::Interrupted => ExecutionOutcome::Cancelled { error: stop.error },
                _ => ExecutionOutcome::Failed { error: stop.error },
            },
        })
    }
}

impl Operation {
    async fn execute(
        &mut self,
        request: ExecutionRequest,
        runtime: &dyn RuntimePlugin,
        log: Arc<Log>,
    ) -> Result<Finish, Stop> {
        let authority = self.begin().await?;
        let intent = self.admission(&request)?;
        let budgets = budgets(request.options.unwrap_or_default()).map_err(Stop::invalid)?;
        let permit = match self.admit(&authority, intent).await.map_err(cancelled)? {
            Admission::First(permit) => permit,
            Admission::Again(finish) => {
                if let Finish::Escalation(_) = finish {
                    (self.success, self.ending.echo) = (AuditOutcome::Escalated, true);
                }
                return Ok(finish);
            }
        };

        self.turn.agent.get_or_init(|| request.agent.clone());
        log.start(&request.agent);
        let tools = self.turn.list_tools().await.inspect_err(|Stop(stop)| {
            // A listing counts only as a denial, and only if its event was kept.
            self.ending.echo = stop.outcome == AuditOutcome::Denied
                && stop.error.code != ReasonCode::AuditUnavailable;
        })?;
        let tools = tools.iter().map(|tool| tool.definition().into()).collect();
        let reach = self.turn.reach_under(&authority).await;
        let enclosure = Arc::new(Enclosure::new(&self.turn, budgets, log));
        let input = RuntimeInput { request, tools, reach, budgets };

        let finish = self.run_agent(permit, runtime, input, &enclosure).await;
        finish.map_err(|mut stop| {
            let own = stop.0.error.retryable;
            stop.0.error.retryable = if enclosure.may_have_written() { Some(false) } else { own };
            stop
        })
    }

    /// Checks that the request is for this turn.
    fn admission(&self, request: &ExecutionRequest) -> Result<Intent, Stop> {
        let ExecutionRequest { execution_id, agent, message, state, options, metadata, .. } =
            request;
        let context = &self.turn.context;
        if !matches!(agent, Address::Agent { .. }) {
            return Err(Stop::invalid("only an agent can be run"));
        }
        if ![agent, &message.sender].contains(&&context.actor) {
            return Err(Stop::denied(ReasonCode::ActorMismatch));
        }
        if message.receiver != *agent {
            return Err(Stop::denied(ReasonCode::ReceiverMismatch));
        }
        if (&message.purpose, &message.trace_id) != (&context.purpose, &context.trace_id) {
            return Err(Stop::denied(ReasonCode::MessageContextMismatch));
        }
        check_message(message)?;
        let mut notes = state.iter().chain(metadata).flat_map(|object| object.values());
        notes.try_for_each(check_depth).map_err(Stop::invalid)?;

        let path = ResourcePath::new(["agent", agent.id().as_str()]).map_err(Stop::invalid)?;
        let resource = ResourceRef::new(Namespace::literal("sharedos.execution"), path);
        let stamp = Some((&message.trace_id, message.created_at));
        let input = (content(message), state, options, metadata);
        Ok(Intent {
            keyed: Keyed::new(&self.turn, execution_id, stamp, &input)?,
            // What the agent writes is tracked call by call.
            ..Intent::read(Requirement::new(resource, Action::literal("invoke")))
        })
    }

    /// Returns only when every call of the runtime's is on the record.
    async fn run_agent(
        &mut self,
        permit: Permit,
        runtime: &dyn RuntimePlugin,
        input: RuntimeInput,
        enclosure: &Arc<Enclosure>,
    ) -> Result<Finish, Stop> {
        const KIND: ProviderKind = ProviderKind::Runtime;
        let time = input.budgets.time;
        let effect = |_| async move {
            tokio::select! {
                biased;
                () = enclosure.closed() => Ok(None),
                () = tokio::time::sleep(time) => Ok(None),
                outcome = runtime.run(input, Arc::clone(enclosure) as _) => outcome.map(Some),
            }
        };
        let performer = Performer { kind: KIND, failure: ReasonCode::RuntimeFailed };
        let outcome = self.perform(permit, performer, effect).await;
        if enclosure.has_called() {
            // A runtime cannot vouch that its calls changed nothing.
            self.performed = Some(ReadWrite::Read);
        }

        let escalation = match (enclosure.close().await, outcome) {
            (Some(escalation), _) => Ok(escalation),
            (None, Ok(Some(RuntimeOutcome::Escalate(request)))) => {
                self.turn.escalate(request).await
            }
            (None, Ok(Some(RuntimeOutcome::Completed(output)))) => {
                return check_depth(&output).map(|()| Finish::Output(output)).map_err(|problem| {
                    self.turn.ports.faults.report(KIND, problem);
                    Stop::failed(ReasonCode::RuntimeFailed).by_envelope()
                });
            }
            (None, Ok(None)) => {
                let mut stop = cancelled(Stop::interrupted());
                stop.0.error.message = "The execution ran past its budgets.".to_owned();
                return Err(stop);
            }
            (None, Err(stop)) => return Err(cancelled(stop).by_envelope()),
        };
        (self.success, self.ending.echo) = (AuditOutcome::Escalated, true);
        escalation.map(Finish::Escalation)
    }
}

/// An execution has a code of its own for being cut off.
fn cancelled(mut stop: Stop) -> Stop {
    if stop.0.outcome != AuditOutcome::Interrupted {
        return stop;
    }
    stop.0.error = OperationError { retryable: Some(true), ..ReasonCode::TurnCancelled.into() };
    stop.by_envelope()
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
