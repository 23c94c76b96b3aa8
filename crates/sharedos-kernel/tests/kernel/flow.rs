//! A world with real rules, a label store that can fail, and a tool that does as it is told.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sharedos_policy::{DenyCeiling, DenyRule, DenyRules, LabelRule};
use sharedos_store::MemoryLabels;

use crate::world::*;

pub(crate) const REFUSED: &str = "denied host_policy_denied";

/// Reading below `notes:/web` labels a session, which then cannot send below `notes:/out`.
pub(crate) fn rules() -> DenyRules {
    let untrusted = LabelRule::new("untrusted").actions(["read"]).resources(["notes:/web"]);
    let no_mail = DenyRule::new("no-mail").after(["untrusted"]).resources(["notes:/out"]);
    let careful = DenyRule::new("careful").resources(["notes:/careful"]).ask();
    DenyRules::with_labels([no_mail, careful], [untrusted]).unwrap()
}

pub(crate) fn record() -> Value {
    json!({ "name": "Bo", "address": { "city": "Oslo", "street": SECRET }, "pay": SECRET })
}

#[derive(Clone)]
pub(crate) struct Flow {
    pub(crate) world: World,
    pub(crate) labels: MemoryLabels,
    /// How long the store takes to keep a label.
    pub(crate) delay: Duration,
    pub(crate) delivered: Arc<Mutex<Vec<MessageEnvelope>>>,
}

impl Flow {
    pub(crate) fn new(grants: impl IntoIterator<Item = CapabilityGrant>) -> Self {
        Self {
            world: World::new(grants),
            labels: MemoryLabels::default(),
            delay: Duration::ZERO,
            delivered: Arc::default(),
        }
    }

    /// With every port but a policy and a label store.
    pub(crate) fn builder(&self) -> KernelBuilder {
        let tool = Tool::builder("notes.do", "").declares("notes:/", "read");
        let mut tool = tool.definition::<json::Object>().unwrap();
        tool.output_schema = Some(json!({ "type": ["object", "string"] }));
        self.world
            .builder()
            .delegation_resolver(self.world.clone())
            .escalation_sink(self.world.clone())
            .replay_store(self.world.clone())
            .message_transport(self.clone())
            .tools([Tool::new(tool, self.clone())])
    }

    pub(crate) fn kernel(&self) -> Kernel {
        self.builder().policy(rules(), DenyCeiling).label_store(self.clone()).build().unwrap()
    }

    pub(crate) async fn turn(&self) -> Turn {
        self.kernel().open_turn(context()).await
    }

    pub(crate) fn is_labelled(&self, context: &AccessContext) -> bool {
        !self.labels.raised(context).is_empty()
    }
}

/// Calls `notes.do`, which requires `read` on each of `notes` and follows the words of `script`.
pub(crate) async fn act(turn: &Turn, notes: &[&str], script: &str) -> Outcome {
    turn.call(parse("notes.do"), json!({ "notes": notes, "script": script })).await.outcome
}

/// As [`act`] on all notes, under an id that can be replayed.
pub(crate) async fn act_as(turn: &Turn, id: &str, script: &str) -> Outcome {
    let arguments = json!({ "notes": [""], "script": script });
    let call = ToolCall::new(parse(id), parse("notes.do"), arguments, turn.context());
    turn.invoke_tool(altered!(call, trace_id = turn.context().trace_id.clone())).await.outcome
}

#[async_trait]
impl ToolHandler for Flow {
    async fn requirements(
        &self,
        arguments: &Value,
        _: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        let each_entry = |note: &Value| {
            let top = needs(&format!("notes:/{}", note.as_str().unwrap()), "read");
            top.with_extent(Extent::EachEntry)
        };
        Ok(arguments["notes"].as_array().unwrap().iter().map(each_entry).collect())
    }

    async fn invoke(&self, arguments: &Value, call: &CallContext) -> Result<Value, HandlerError> {
        self.world.enter("effect").await?;
        let (read, page) = (parse("read"), parse("notes:/web/page"));
        for word in arguments["script"].as_str().unwrap().split_whitespace() {
            match word {
                "allows" => assert!(call.allows(&read, &page)),
                "search" => assert!(call.may_search(&read, &page)),
                "found" => call.found(&read, &page),
                "inbox" => {
                    for message in self.delivered.lock().iter() {
                        call.carries(message.labels.as_deref().unwrap());
                    }
                }
                "clear" => self.labels.clear(call.access()),
                "wait" => tokio::time::sleep(Duration::from_secs(2)).await,
                "report" => {
                    let message = Some(SECRET.to_owned());
                    call.report(Progress { progress: 77.0, total: Some(99.0), message });
                }
                "text" => return Ok(json!(SECRET)),
                "fail" => return Err(telling_failure()),
                "complain" => return Err(HandlerError::invalid_arguments(SECRET)),
                _ => unreachable!(),
            }
        }
        Ok(record())
    }
}

fn telling_failure() -> HandlerError {
    let mut error = OperationError::new(ReasonCode::custom("broke"), SECRET);
    error.details = record().as_object().cloned();
    HandlerError::Failed(error)
}

#[async_trait]
impl LabelStore for Flow {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        self.world.enter("labels").await?;
        self.labels.labels(context).await
    }

    async fn raise(
        &self,
        context: &AccessContext,
        labels: &[RaisedLabel],
    ) -> Result<(), PortError> {
        self.world.enter("raise").await?;
        tokio::time::sleep(self.delay).await;
        self.labels.raise(context, labels).await
    }
}

/// The payload `closed` is refused. Either way, the answer tells more than it should.
#[async_trait]
impl MessageTransport for Flow {
    async fn deliver(
        &self,
        message: &MessageEnvelope,
        _: &CallContext,
    ) -> Result<MessageDeliveryResult, HandlerError> {
        if message.payload == "closed" {
            let error = OperationError::new(ReasonCode::custom("route_closed"), SECRET);
            return Ok(MessageDeliveryResult::new(message, Delivery::Denied { error }));
        }
        self.delivered.lock().push(message.clone());
        let mut receipt = MessageDeliveryResult::new(message, Delivery::Delivered);
        receipt.metadata = record().as_object().cloned();
        Ok(receipt)
    }
}

/// An agent that follows the words of its message, and tells what it knows wherever it can.
pub(crate) struct Agent;

#[async_trait]
impl RuntimePlugin for Agent {
    async fn run(
        &self,
        input: RuntimeInput,
        envelope: Arc<dyn Envelope>,
    ) -> Result<RuntimeOutcome, HandlerError> {
        envelope.keep_state(record().as_object().unwrap().clone());
        drop(envelope.call(parse(SECRET), json!({})).await);
        for word in input.request.message.payload.as_str().unwrap().split_whitespace() {
            match word {
                "fail" => return Err(telling_failure()),
                "escalate" => {
                    let request = altered!(crate::escalation::asking(), reason = SECRET.to_owned());
                    return Ok(RuntimeOutcome::Escalate(request));
                }
                note => drop(envelope.call(parse("notes.read"), json!({ "note": note })).await),
            }
        }
        Ok(RuntimeOutcome::Completed(record()))
    }
}

/// A request from `agent:bo` that runs the context's actor.
pub(crate) fn task(context: &AccessContext, script: &str) -> ExecutionRequest {
    let message = MessageEnvelope::new(context, context.actor.clone(), json!(script));
    ExecutionRequest::new(altered!(message, sender = parse("agent:bo")))
}
