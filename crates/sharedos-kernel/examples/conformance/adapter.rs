//! Plays a scenario's steps on the kernel.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_conformance::{
    Ask, Call, Declaration, FAULT_TEXT, Implementation, Installed, Observation, Question, Rule,
    Scenario, Step,
};
use sharedos_kernel::{AuthorityRefresh, GateVerdict, Kernel, Tally, Turn};
use sharedos_ports::*;
use sharedos_store::MemoryReplay;
use tokio::sync::Notify;

use crate::project::{self, Project};
use crate::stage::Stage;
use crate::tools::Scripted;

/// The ports that decide and record.
pub(crate) struct Ports {
    pub(crate) grants: Arc<dyn GrantSource>,
    pub(crate) usage: Arc<dyn UsageStore>,
    pub(crate) replay: Arc<dyn ReplayStore>,
    pub(crate) labels: Arc<dyn LabelStore>,
    pub(crate) audit: Arc<dyn AuditSink>,
    pub(crate) policy: Arc<dyn PolicySource<Policy = Vec<Rule>>>,
    pub(crate) ceiling: Arc<dyn HostCeiling<Policy = Vec<Rule>>>,
}

/// The kernel.
pub(crate) struct Adapter {
    /// The kernel is built over whatever this makes of the stage's ports.
    pub(crate) wrap: fn(&Stage, Ports) -> Ports,
    /// The sandbox's helper program. Without one, no command is run.
    pub(crate) helper: Option<PathBuf>,
}

impl Default for Adapter {
    fn default() -> Self {
        Self { wrap: |_, ports| ports, helper: None }
    }
}

/// Keeps the panics that scenarios ask for off standard error.
pub(crate) fn quieten_faults() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if panic.payload_as_str() != Some(FAULT_TEXT) {
            usual(panic);
        }
    }));
}

impl Adapter {
    fn kernel(&self, stage: &Stage, project: Option<&Project>) -> Result<Kernel, PortError> {
        let port = || Arc::new(stage.clone());
        let ports = Ports {
            grants: port(),
            usage: port(),
            replay: Arc::new(MemoryReplay::default()),
            labels: port(),
            audit: port(),
            policy: port(),
            ceiling: port(),
        };
        let Ports { grants, usage, replay, labels, audit, policy, ceiling } =
            (self.wrap)(stage, ports);
        let (clock, hook) = (stage.clone(), stage.clone());
        let builder = Kernel::builder(grants, audit)
            .usage_store(usage)
            .delegation_resolver(port())
            .replay_store(replay)
            .label_store(labels)
            .tools(stage.own_tools()?)
            .tools(project.map(|project| project.shell.clone()))
            .tool_provider(port())
            .resource_provider("docs".parse()?, port())
            .message_transport(port())
            .escalation_sink(port())
            .load_deadline(Duration::from_millis(500))
            .clock(move || *clock.clock.lock())
            .on_provider_error(move |error| hook.seen.lock().reported.push(error.kind.to_string()))
            .authority_refresh(match stage.scenario.refresh {
                true => AuthorityRefresh::PerOperation,
                false => AuthorityRefresh::PerTurn,
            });
        let builder = match stage.scenario.policy {
            Installed::Both => builder.policy(policy, ceiling),
            Installed::Source => builder.unenforced_policy_source(policy),
            Installed::Ceiling => builder.host_ceiling(ceiling),
            Installed::Neither => builder,
        };
        Ok(builder.build()?)
    }
}

#[async_trait]
impl Implementation for Adapter {
    async fn declarations(&self) -> Result<Vec<Declaration>, PortError> {
        Ok(Vec::from_iter(project::excuse(self.helper.as_deref()).await))
    }

    async fn play(&self, scenario: Scenario) -> Result<Vec<Observation>, PortError> {
        let project = match &self.helper {
            Some(helper) if Project::is_needed_by(&scenario) => Some(Project::new(helper)?),
            _ => None,
        };
        let stage = Stage::new(scenario)?;
        let kernel = self.kernel(&stage, project.as_ref())?;
        let mut player = Player { kernel, stage: &stage, turn: None };
        let Scenario { context, grants, steps, .. } = &stage.scenario;
        let ids: Vec<_> = grants.iter().map(|grant| grant.id.clone()).collect();

        let mut observations = Vec::new();
        for step in steps {
            let result = player.take(step.clone()).await?;
            let spent = stage.usage.spent(&context.namespace_id, &ids).await?;
            let spent = spent.iter().map(|spent| spent.total().uses);
            let spent = ids.iter().cloned().zip(spent).collect();
            observations.push(Observation {
                result,
                spent,
                ..std::mem::take(&mut stage.seen.lock())
            });
        }
        Ok(observations)
    }
}

struct Player<'a> {
    kernel: Kernel,
    stage: &'a Stage,
    turn: Option<Turn>,
}

fn succeeded(output: impl serde::Serialize) -> Value {
    json!({ "status": "succeeded", "output": output })
}

fn denied(error: OperationError) -> Value {
    json!({ "status": "denied", "error": error })
}

fn requirement(Ask { action, on, owner, also, named }: Ask) -> Result<Requirement, InvalidValue> {
    let mut requirement = Requirement::parse(&on, &action)?;
    requirement.resource.owner = owner.as_deref().map(str::parse).transpose()?;
    for reading in also {
        let add =
            if reading.suffices { Requirement::or_wider } else { Requirement::also_judged_as };
        requirement = add(requirement, reading.on.parse()?, reading.action.parse()?);
    }
    Ok(requirement.named_to_depth(named.unwrap_or(0)))
}

async fn call(turn: &Turn, Call { tool, with, id }: Call) -> ToolResult {
    let Some(id) = id else { return turn.call(tool, with.into()).await };
    let (trace_id, requested_at) = (turn.context().trace_id.clone(), turn.context().now);
    let mut call = ToolCall::new(id, tool, with.into(), turn.context());
    call.trace_id = trace_id;
    call.requested_at = requested_at;
    turn.invoke_tool(call).await
}

async fn ask(turn: &Turn, question: Question) -> Result<Value, InvalidValue> {
    Ok(match question {
        Question::Authorize(ask) => json!(turn.authorize(requirement(ask)?).await),
        Question::List {} => match turn.list_tools().await {
            Ok(tools) => succeeded(
                tools.iter().map(sharedos_kernel::ListedTool::definition).collect::<Vec<_>>(),
            ),
            Err(error) => denied(error),
        },
    })
}

impl Player<'_> {
    async fn take(&mut self, step: Step) -> Result<Value, PortError> {
        let Self { kernel, stage, .. } = self;
        let context = AccessContext { now: *stage.clock.lock(), ..stage.scenario.context.clone() };
        let turn = self.turn.as_ref().ok_or("no turn is open");
        Ok(match step {
            Step::Faults(faults) => {
                *stage.faults.lock() = faults;
                Value::Null
            }
            Step::Clock(seconds) => {
                let start = stage.scenario.context.now;
                *stage.clock.lock() = start.saturating_add(Duration::from_secs(seconds));
                Value::Null
            }
            Step::Revoke(id) => json!(stage.grants.revoke(&context.namespace_id, &id, context.now)),
            Step::Open(changes) => {
                let mut wire = json::Object::deserialize(json!(context))?;
                wire.extend(changes);
                let Ok(context) = AccessContext::deserialize(wire) else {
                    return Ok(denied(ReasonCode::InvalidContext.into()));
                };
                self.turn = Some(kernel.open_turn(context).await);
                succeeded(())
            }
            Step::Call(one) => json!(call(turn?, one).await),
            Step::Race(calls) => {
                let turn = turn?;
                json!(join_all(calls.into_iter().map(|one| call(turn, one))).await)
            }
            Step::HangUp(one) => {
                let begun = Arc::clone(stage.hanging.lock().insert(Arc::new(Notify::new())));
                let result = tokio::select! {
                    result = call(turn?, one) => json!(result),
                    () = begun.notified() => json!({ "status": "abandoned" }),
                };
                kernel.settled().await;
                result
            }
            Step::Leave(question) => {
                let result = tokio::select! {
                    biased;
                    () = stage.waiting.notified() => json!({ "status": "abandoned" }),
                    answer = ask(turn?, question) => answer?,
                };
                kernel.settled().await;
                result
            }
            Step::Resource(ask) => {
                let Requirement { resource, action, .. } = requirement(ask)?;
                json!(turn?.invoke_resource(ResourceOperation::new(resource, action)).await)
            }
            Step::Authorize(asked) => ask(turn?, Question::Authorize(asked)).await?,
            Step::List {} => ask(turn?, Question::List {}).await?,
            Step::Send { to, payload, from } => {
                let mut message = MessageEnvelope::new(turn?.context(), to.parse()?, payload);
                message.sender = from.as_deref().map_or(Ok(message.sender), str::parse)?;
                json!(turn?.send_message(message).await)
            }
            Step::Escalate(request) => json!(turn?.escalate(request).await),
            Step::Execute { agent, from, script, options, state } => {
                let agent = agent.as_deref().map_or(Ok(context.actor.clone()), str::parse)?;
                let mut message = MessageEnvelope::new(&context, agent, json!("go"));
                message.sender = from.as_deref().map_or(Ok(message.sender), str::parse)?;
                let mut request = ExecutionRequest::new(message);
                request.options = options;
                request.state = state;
                json!(kernel.execute(context, request, Scripted(stage.clone(), script)).await)
            }
            Step::Gate(reason) => {
                let verdict = GateVerdict::new("filter".parse()?, reason);
                kernel.record_gate(&context, verdict).await.map_or_else(denied, succeeded)
            }
            Step::Tally {} => {
                let Tally { infrastructure, policy, escalations, .. } =
                    stage.audit.events().iter().collect();
                succeeded(
                    json!({ "infrastructure": infrastructure, "policy": policy, "escalations": escalations }),
                )
            }
        })
    }
}
