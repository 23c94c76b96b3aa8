//! The tool `messages.receive`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_ports::{
    AccessContext, CallContext, HandlerError, InvalidValue, Requirement, ResourceRef, Tool,
    ToolDefinition, ToolHandler, async_trait,
};
use sharedos_store::sql::Store;

/// Agent clients refuse a result that is much larger.
const MAX_RESULT_BYTES: usize = 32 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Receive {
    /// The `next` of an earlier call, to get only what has come since.
    #[serde(default)]
    #[schemars(range(min = 0))]
    after: i64,
}

struct Mailbox(Store);

pub(crate) fn definition() -> Result<ToolDefinition, InvalidValue> {
    let description = "Read your messages, oldest first and up to 20 at a time. None is removed.";
    Tool::builder("messages.receive", description)
        .declares("sharedos.messaging:/", "receive")
        .read_only()
        .definition::<Receive>()
}

pub(crate) fn tool(store: Store) -> Result<Tool, InvalidValue> {
    Ok(Tool::new(definition()?, Mailbox(store)))
}

#[async_trait]
impl ToolHandler for Mailbox {
    async fn requirements(
        &self,
        _: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        let own = "sharedos.messaging:/"
            .parse::<ResourceRef>()?
            .join(context.actor.kind())?
            .join(context.actor.id())?;
        Ok(vec![Requirement::new(own, "receive".parse()?)])
    }

    async fn invoke(&self, arguments: &Value, call: &CallContext) -> Result<Value, HandlerError> {
        let Receive { after } = Receive::deserialize(arguments)
            .map_err(|e| HandlerError::invalid_arguments(e.to_string()))?;
        let mut messages =
            self.0.mail(&call.access().namespace_id, &call.access().actor, after).await?;
        for mail in &messages {
            call.carries(mail.message.labels.as_deref().unwrap_or_default());
        }
        // The first is given whatever its size.
        let mut bytes = 0;
        let fitting = messages.iter().take_while(|message| {
            bytes += json!(message).to_string().len();
            bytes <= MAX_RESULT_BYTES
        });
        messages.truncate(fitting.count().max(1));
        let next = messages.last().map_or(after, |last| last.sequence);
        Ok(json!({ "next": next, "messages": messages }))
    }
}
