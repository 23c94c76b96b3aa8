//! The ports of a scenario's world that have effects.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use sharedos_conformance::{FAULT_TEXT, Fault, Move, Port};
use sharedos_ports::*;

use crate::stage::Stage;

/// What the `docs` namespace holds, for `docs.search`.
const ENTRIES: [&str; 2] = ["docs:/frozen/plan", "docs:/open/memo"];

/// For each requirement of a tool, its action and the argument that holds its path.
type Needs = &'static [(&'static str, &'static str)];

struct Handler(Stage, &'static str, Needs);

impl Stage {
    pub(crate) fn own_tools(&self) -> Result<[Tool; 6], InvalidValue> {
        Ok([
            self.tool("docs.read", &[("read", "path")])?,
            self.tool("docs.write", &[("write", "path")])?,
            self.tool("docs.copy", &[("read", "path"), ("write", "to")])?,
            self.tool("docs.search", &[("search", "path")])?,
            self.tool("mail.send", &[("send", "path")])?,
            self.record_tool()?,
        ])
    }

    fn record_tool(&self) -> Result<Tool, InvalidValue> {
        let stage = self.clone();
        let fetch = move |_, _| {
            stage.enter(Port::Handler);
            std::future::ready(match stage.has(Fault::HandlerFails) {
                true => {
                    let error = OperationError::new(ReasonCode::custom("busy"), "hidden-salary");
                    Err(HandlerError::Failed(error))
                }
                false => Ok(json!({ "name": "Bo", "city": "hidden-city", "pay": "hidden-salary" })),
            })
        };
        let tool = Tool::builder("docs.record", "docs.record").declares("docs:/", "fetch");
        tool.build(|_: &json::Object| Ok([Requirement::parse("docs:/record", "fetch")?]), fetch)
    }

    fn tool(&self, name: &'static str, needs: Needs) -> Result<Tool, InvalidValue> {
        let namespace = name.split('.').next().unwrap_or(name);
        let root = format!("{namespace}:/");
        let tool = needs
            .iter()
            .fold(Tool::builder(name, name), |tool, (action, _)| tool.declares(&root, action));
        let definition = tool.output::<Vec<String>>().definition::<json::Object>()?;
        Ok(Tool::new(definition, Handler(self.clone(), namespace, needs)))
    }
}

#[async_trait]
impl ToolHandler for Handler {
    async fn requirements(
        &self,
        arguments: &Value,
        _: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        let Self(stage, namespace, needs) = self;
        let namespace = if stage.has(Fault::RequirementEscapes) { "elsewhere" } else { namespace };
        let required = needs.iter().map(|(action, argument)| {
            let path = arguments.get(argument).and_then(Value::as_str).unwrap_or_default();
            let extent = if *action == "search" { Extent::EachEntry } else { Extent::Exact };
            let mut required = Requirement::parse(&format!("{namespace}:/{path}"), action)?;
            required.amount = arguments.get("amount").map(Amount::of_argument);
            Ok(required.with_extent(extent))
        });
        required.collect()
    }

    async fn invoke(&self, arguments: &Value, call: &CallContext) -> Result<Value, HandlerError> {
        let stage = &self.0;
        stage.enter(Port::Handler);
        stage.seen.lock().handed.push(json!([arguments, format!("{call:?}")]));
        let hanging = stage.hanging.lock().take();
        if let Some(begun) = hanging {
            begun.notify_one();
            return std::future::pending().await;
        }
        let busy = ReasonCode::custom("busy");
        if stage.has(Fault::HandlerFails) {
            let error = OperationError::new(busy, "Try again.");
            return Err(HandlerError::Failed(OperationError { retryable: Some(true), ..error }));
        }
        if stage.has(Fault::HandlerChangesNothing) {
            return Err(HandlerError::unchanged(busy, "Try again."));
        }
        let mut found = Vec::new();
        for needed in call.requirements().iter().filter(|needed| needed.action == "search") {
            for entry in ENTRIES {
                let resource = entry.parse()?;
                if call.may_search(&needed.action, &resource) {
                    call.found(&needed.action, &resource);
                    found.push(entry);
                } else if stage.has(Fault::HandlerNeedsEveryEntry) {
                    return Err(HandlerError::EntryRefused);
                }
            }
        }
        Ok(if stage.has(Fault::ResultMalformed) { json!(7) } else { json!(found) })
    }
}

#[async_trait]
impl ContextToolProvider for Stage {
    async fn tools(&self, _: &AccessContext) -> Result<Vec<Tool>, PortError> {
        self.enter(Port::Catalog);
        self.wait_if(Fault::ProviderSlow).await;
        let tool = self.tool("ext.run", &[("call", "path")])?;
        Ok(if self.has(Fault::ProviderEmpty) { vec![] } else { vec![tool] })
    }
}

#[async_trait]
impl ResourceProvider for Stage {
    fn footprint(&self, action: &Action) -> Option<Footprint> {
        let extent = if *action == "purge" { Extent::Subtree } else { Extent::Exact };
        Some(Footprint { extent, read_write: ReadWrite::Write })
    }

    async fn invoke(&self, _: &ResourceOperation, _: &CallContext) -> Result<Value, HandlerError> {
        self.enter(Port::Provider);
        Ok(json!([]))
    }
}

#[async_trait]
impl MessageTransport for Stage {
    async fn deliver(
        &self,
        message: &MessageEnvelope,
        _: &CallContext,
    ) -> Result<MessageDeliveryResult, HandlerError> {
        self.enter(Port::Transport);
        let status = match self.has(Fault::RouteClosed) {
            true => Delivery::Denied { error: ReasonCode::custom("route_closed").into() },
            false => Delivery::Delivered,
        };
        Ok(MessageDeliveryResult::new(message, status))
    }
}

#[async_trait]
impl EscalationSink for Stage {
    async fn submit(&self, _: &Escalation, _: &AccessContext) -> Result<(), HandlerError> {
        self.enter(Port::Escalations);
        Ok(())
    }
}

pub(crate) struct Scripted(pub(crate) Stage, pub(crate) Vec<Move>);

#[async_trait]
impl RuntimePlugin for Scripted {
    async fn run(
        &self,
        input: RuntimeInput,
        envelope: Arc<dyn Envelope>,
    ) -> Result<RuntimeOutcome, HandlerError> {
        let Self(stage, script) = self;
        stage.enter(Port::Runtime);
        stage.seen.lock().handed.push(json!([input, format!("{envelope:?}")]));
        for next in script.clone() {
            match next {
                Move::Step => _ = envelope.step(),
                Move::Call(call) => {
                    let result = envelope.call(call.tool, call.with.into()).await;
                    stage.seen.lock().handed.push(json!(result));
                }
                Move::Wait(time) => tokio::time::sleep(Duration::from_millis(time)).await,
                Move::Panic => std::panic::resume_unwind(Box::new(FAULT_TEXT)),
                Move::Escalate(request) => return Ok(RuntimeOutcome::Escalate(request)),
            }
        }
        Ok(RuntimeOutcome::Completed(json!("done")))
    }
}
