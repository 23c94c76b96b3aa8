//! Sending a message, directly or through the `messages.send` tool.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sharedos_ports::limits::MAX_MESSAGE_LABELS;
use sharedos_ports::{
    Action, Address, CallContext, Delivery, InvalidValue, MessageDeliveryResult, MessageEnvelope,
    MessageTransport, Namespace, Outcome, ReadWrite, ReasonCode, Requirement, ResourcePath,
    ResourceRef, Tool, ToolDefinition, async_trait,
};

use super::catalog::{Behaviour, BuildError, Catalog, CatalogTool};
use super::turn::Turn;
use crate::fault::ProviderKind;
use crate::pipeline::{
    Basis, Effect, EffectError, Failure, Form, Intent, Kind, Matter, Operation, Plan, Provider,
    ReplayRequest, Stamp, Subject, into_outcome,
};
use crate::schema::check_depth;

static TRANSPORT: Provider = Provider {
    kind: ProviderKind::Transport,
    failed: ReasonCode::MessageDeliveryFailed,
    invalid: ReasonCode::InvalidMessageReceipt,
};

impl Turn {
    /// Hands `message` to the transport, if the actor may send to its receiver. The ceiling sees
    /// the arguments `recipient`, as an object, and `payload`.
    pub async fn send_message(&self, message: MessageEnvelope) -> MessageDeliveryResult {
        let message_id = message.id.clone();
        let transport = self.providers().transport.clone();
        let ended = self.attempt(Sending { transport, message }).await;
        let timestamp = ended.at;
        let status = match into_outcome(ended.into_typed()) {
            Outcome::Succeeded { output: receipt } => return receipt,
            Outcome::Denied { error } => Delivery::Denied { error },
            Outcome::Failed { error } => Delivery::Failed { error },
        };
        MessageDeliveryResult { message_id, timestamp, status, metadata: None }
    }
}

/// A message that its sender wrote whole.
struct Sending {
    transport: Option<Arc<dyn MessageTransport>>,
    message: MessageEnvelope,
}

impl Operation for Sending {
    fn describe(&self) -> (Kind, Subject) {
        let id = Some(self.message.id.clone());
        (Kind::Message, Subject { id, matter: Some(matter(&self.message)), ..Subject::default() })
    }

    async fn plan(self, basis: &Basis) -> Result<Plan, Failure> {
        let Self { transport, message } = self;
        if message.sender != basis.turn.context.actor {
            return Err(Failure::denied(ReasonCode::MessageContextMismatch));
        }
        check_message(&message, basis)?;
        let stamp = Some(stamp(&message));
        let replay = ReplayRequest::new(&basis.turn, &message.id, stamp, &content(&message))?;
        let mut plan = plan_sending(transport, message, basis)?;
        plan.intent.replay = replay;
        Ok(plan)
    }
}

pub(crate) fn send_tool(transport: Arc<dyn MessageTransport>) -> Result<CatalogTool, BuildError> {
    let definition =
        Tool::builder("messages.send", "Send a message to an agent, person, group or service.")
            .declares("sharedos.messaging:/", "send")
            .destructive(false)
            .definition::<SendArguments>()?;
    CatalogTool::built_in(definition, SendTool(transport))
}

struct SendTool(Arc<dyn MessageTransport>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SendArguments {
    recipient: Recipient,
    /// What to tell them: text, or any JSON.
    payload: Value,
}

/// Such as `agent:scout`.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Recipient {
    Text(String),
    Address(Address),
}

#[async_trait]
impl Behaviour for SendTool {
    async fn plan(
        &self,
        _: &ToolDefinition,
        arguments: Arc<Value>,
        _: &Catalog,
        basis: &Basis,
    ) -> Result<Plan, Failure> {
        let SendArguments { recipient, payload } =
            SendArguments::deserialize(&*arguments).map_err(Failure::bad_arguments)?;
        let receiver = match recipient {
            Recipient::Text(text) => text.parse().map_err(Failure::bad_arguments)?,
            Recipient::Address(address) => address,
        };
        // As for any tool, an argument that names no resource is the caller's to mend.
        sending_to(&receiver).map_err(Failure::bad_arguments)?;
        let mut message = MessageEnvelope::new(&basis.turn.context, receiver, payload);
        message.created_at = basis.turn.now();
        plan_sending(Some(Arc::clone(&self.0)), message, basis)
    }
}

fn plan_sending(
    transport: Option<Arc<dyn MessageTransport>>,
    mut message: MessageEnvelope,
    basis: &Basis,
) -> Result<Plan, Failure> {
    if let Some(held) = &basis.labels {
        let labels = message.labels.get_or_insert_default();
        labels.extend_from_slice(held);
        labels.sort_unstable();
        labels.dedup();
    }
    let requirement = sending_to(&message.receiver).map_err(Failure::invalid)?;
    let mut intent = Intent::new(vec![requirement], ReadWrite::Write);
    // One form whichever way it was sent, so that a rule cannot be dodged by another spelling.
    let arguments = json!({ "recipient": message.receiver, "payload": message.payload });
    intent.arguments = Some(Arc::new(arguments));
    intent.matter = Some(matter(&message));

    let effect = match transport {
        Some(transport) => {
            Ok(Effect::new(&TRANSPORT, Form::Receipt, |call| deliver(transport, message, call)))
        }
        None => Err(ReasonCode::MessageTransportNotConfigured),
    };
    Ok(Plan { intent, effect })
}

async fn deliver(
    transport: Arc<dyn MessageTransport>,
    message: MessageEnvelope,
    call: CallContext,
) -> Result<Value, EffectError> {
    let receipt = transport.deliver(&message, &call).await?;
    if receipt.message_id != message.id {
        return Err(EffectError::InvalidAnswer("the receipt is for another message".to_owned()));
    }
    match receipt.status {
        Delivery::Accepted | Delivery::Delivered => Ok(json!(receipt)),
        Delivery::Denied { error } => Err(EffectError::NotBegun(Failure::denied(error))),
        Delivery::Failed { error } => Err(EffectError::Stopped(Failure::failed(error))),
    }
}

fn sending_to(receiver: &Address) -> Result<Requirement, InvalidValue> {
    let path = ResourcePath::new([receiver.kind(), receiver.id().as_str()])?;
    let resource = ResourceRef::new(Namespace::literal("sharedos.messaging"), path);
    Ok(Requirement::new(resource, Action::literal("send")))
}

/// Checks that a message belongs to the turn, and that its free-form parts are within the limits.
pub(super) fn check_message(message: &MessageEnvelope, basis: &Basis) -> Result<(), Failure> {
    let context = &basis.turn.context;
    if message.purpose != context.purpose || message.trace_id != context.trace_id {
        return Err(Failure::denied(ReasonCode::MessageContextMismatch));
    }
    if message.labels.as_ref().is_some_and(|labels| labels.len() > MAX_MESSAGE_LABELS) {
        return Err(Failure::invalid(format!("a message has at most {MAX_MESSAGE_LABELS} labels")));
    }
    let notes = message.provenance.iter().flat_map(|provenance| &provenance.metadata).flatten();
    let mut values = notes.map(|(_, value)| value).chain([&message.payload]);
    values.try_for_each(check_depth).map_err(Failure::invalid)
}

pub(super) fn matter(message: &MessageEnvelope) -> Matter {
    Matter::Message { id: message.id.clone(), receiver: message.receiver.clone() }
}

pub(super) fn stamp(message: &MessageEnvelope) -> Stamp {
    Stamp { trace: message.trace_id.clone(), at: message.created_at }
}

/// What makes two messages the same request. A retry may be stamped afresh.
pub(super) fn content(message: &MessageEnvelope) -> impl Serialize {
    let MessageEnvelope { sender, receiver, payload, reply_to, provenance, .. } = message;
    (sender, receiver, payload, reply_to, provenance)
}
