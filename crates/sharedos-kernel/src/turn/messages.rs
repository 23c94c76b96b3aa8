//! Sending a message, directly or through the `messages.send` tool.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_ports::{
    Action, Address, AuditKind, Delivery, HandlerError, InvalidValue, MessageDeliveryResult,
    MessageEnvelope, Namespace, Outcome, ReasonCode, Requirement, ResourcePath, ResourceRef, Tool,
};

use super::Turn;
use crate::authority::ResolvedAuthority;
use crate::fault::ProviderKind;
use crate::mediate::{Admission, Intent, Performer};
use crate::operation::{Operation, Subject};
use crate::replay::Keyed;
use crate::schema::check_depth;
use crate::stop::{self, Stop};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SendArguments {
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

impl Recipient {
    fn address(&self) -> Result<Address, InvalidValue> {
        match self {
            Self::Text(text) => text.parse(),
            Self::Address(address) => Ok(address.clone()),
        }
    }
}

/// The kernel carries its calls out itself, in [`Operation::send_for_tool`].
pub(crate) fn send_tool() -> Result<Tool, InvalidValue> {
    Tool::builder("messages.send", "Send a message to an agent, person, group or service.")
        .declares("sharedos.messaging:/", "send")
        .destructive(false)
        .build(
            |args: &SendArguments| Ok([sending_to(&args.recipient.address()?)?]),
            |_, _| async { Err::<(), HandlerError>("only a kernel can send".into()) },
        )
}

fn sending_to(receiver: &Address) -> Result<Requirement, InvalidValue> {
    let path = ResourcePath::new([receiver.kind(), receiver.id().as_str()])?;
    let resource = ResourceRef::new(Namespace::literal("sharedos.messaging"), path);
    Ok(Requirement::new(resource, Action::literal("send")))
}

/// One form whichever way it was sent, so that a rule cannot be dodged by another spelling.
fn shown(recipient: &Address, payload: &Value) -> Value {
    json!({ "recipient": recipient, "payload": payload })
}

/// What the ceiling would be shown of a call of `messages.send`.
pub(crate) fn shown_send_arguments(arguments: &Value) -> Option<Value> {
    let SendArguments { recipient, payload } = SendArguments::deserialize(arguments).ok()?;
    Some(shown(&recipient.address().ok()?, &payload))
}

/// Checks the free-form parts of a message that was not parsed from JSON.
pub(crate) fn check_message(message: &MessageEnvelope) -> Result<(), Stop> {
    let notes = message.provenance.iter().flat_map(|provenance| &provenance.metadata).flatten();
    let mut values = notes.map(|(_, value)| value).chain([&message.payload]);
    values.try_for_each(check_depth).map_err(Stop::invalid)
}

/// What makes two messages the same request. A retry may be stamped afresh.
pub(crate) fn content(message: &MessageEnvelope) -> impl serde::Serialize {
    let MessageEnvelope { sender, receiver, payload, reply_to, provenance, .. } = message;
    (sender, receiver, payload, reply_to, provenance)
}

impl Turn {
    /// Hands `message` to the transport, if the actor may send to its receiver. The ceiling sees
    /// the arguments `recipient`, as an object, and `payload`.
    pub async fn send_message(&self, message: MessageEnvelope) -> MessageDeliveryResult {
        let message_id = message.id.clone();
        let subject = Subject {
            id: Some(message_id.clone()),
            message: Some((message_id.clone(), message.receiver.clone())),
            ..Subject::default()
        };
        let operation = Operation::new(&self.state, subject);
        let ended = operation.run(AuditKind::MessageSent, |it| Box::pin(it.send_message(message)));
        let ended = ended.await;
        let status = match stop::outcome(ended.result) {
            Outcome::Succeeded { output } => return output,
            Outcome::Denied { error } => Delivery::Denied { error },
            Outcome::Failed { error } => Delivery::Failed { error },
        };
        MessageDeliveryResult { message_id, timestamp: ended.at, status, metadata: None }
    }
}

impl Operation {
    async fn send_message(
        &mut self,
        message: MessageEnvelope,
    ) -> Result<MessageDeliveryResult, Stop> {
        let authority = self.begin().await?;
        let context = &self.turn.context;
        if (&message.sender, &message.purpose, &message.trace_id)
            != (&context.actor, &context.purpose, &context.trace_id)
        {
            return Err(Stop::denied(ReasonCode::MessageContextMismatch));
        }
        check_message(&message)?;
        let stamp = Some((&message.trace_id, message.created_at));
        let intent = Intent {
            keyed: Keyed::new(&self.turn, &message.id, stamp, &content(&message))?,
            ..Intent::write(sending_to(&message.receiver).map_err(Stop::invalid)?)
        };
        self.send(&authority, intent, message).await
    }

    pub(super) async fn send_for_tool(
        &mut self,
        authority: &Arc<ResolvedAuthority>,
        intent: Intent,
        SendArguments { recipient, payload }: SendArguments,
    ) -> Result<MessageDeliveryResult, Stop> {
        let receiver = recipient.address().map_err(Stop::invalid)?;
        let message = MessageEnvelope {
            created_at: self.turn.now(),
            ..MessageEnvelope::new(&self.turn.context, receiver, payload)
        };
        self.subject.message = Some((message.id.clone(), message.receiver.clone()));
        self.inner = Some(AuditKind::MessageSent);
        self.send(authority, intent, message).await
    }

    async fn send(
        &mut self,
        authority: &Arc<ResolvedAuthority>,
        mut intent: Intent,
        message: MessageEnvelope,
    ) -> Result<MessageDeliveryResult, Stop> {
        const KIND: ProviderKind = ProviderKind::Transport;
        intent.arguments = Some(Arc::new(shown(&message.receiver, &message.payload)));

        let ports = Arc::clone(&self.turn.ports);
        let Some(transport) = &ports.transport else {
            let missing = ReasonCode::MessageTransportNotConfigured;
            return Err(self.unserved(authority, &intent, missing).await);
        };
        let permit = match self.admit(authority, intent).await? {
            Admission::First(permit) => permit,
            Admission::Again(receipt) => return Ok(receipt),
        };
        let performer = Performer { kind: KIND, failure: ReasonCode::MessageDeliveryFailed };
        let message = &message;
        let effect = |call| async move { transport.deliver(message, &call).await };
        let receipt = self.perform(permit, performer, effect).await?;
        match receipt.status {
            _ if receipt.message_id != message.id => {
                ports.faults.report(KIND, "the receipt is for another message");
                Err(Stop::failed(ReasonCode::InvalidMessageReceipt))
            }
            Delivery::Accepted | Delivery::Delivered => Ok(receipt),
            Delivery::Denied { error } => {
                // The transport did nothing, so there is nothing to guard against a repeat.
                self.performed = None;
                Err(Stop::denied(error))
            }
            Delivery::Failed { error } => Err(Stop::failed(error).after_write()),
        }
    }
}
