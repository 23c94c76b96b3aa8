//! The resources and prompts of the servers behind the gateway.

use rmcp::model::GetPromptRequestParams;
use serde_json::{Value, json};
use sharedos_kernel::{GateVerdict, Turn, model_name};
use sharedos_ports::{
    CapabilityRequirement, InvalidValue, Label, Namespace, OperationError, ReasonCode,
    ResourceOperation,
};

use super::progress::Reporter;
use super::{Gateway, Request};
use crate::Server;
use crate::upstream::Kind;

/// Where a request that no server could answer is put, to be refused on the record.
const NOBODY: &Namespace = &Namespace::literal("?");

fn prompt_name(server: &Namespace, prompt: &str) -> String {
    model_name(&format!("{server}.{prompt}"), &Label::literal("mcp"))
}

impl Gateway {
    async fn settled_turn(
        &self,
        request: &Request,
    ) -> Result<(Turn, Vec<&Server>), OperationError> {
        self.servers.settle().await;
        let turn = self.turn(&request.extensions).await?;
        let enabled = &turn.context().enabled_tool_namespaces;
        let servers =
            self.servers.iter().filter(|server| enabled.contains(server.name())).collect();
        Ok((turn, servers))
    }

    pub(super) async fn list(
        &self,
        kind: Kind,
        request: &Request,
    ) -> Result<Value, OperationError> {
        let (turn, servers) = self.settled_turn(request).await?;
        let mut items = Vec::new();
        for server in servers {
            for (key, mut item) in server.offered(kind) {
                if let (Kind::Prompt, Some(name)) = (kind, item.get_mut("name")) {
                    *name = prompt_name(server.name(), &key).into();
                }
                // No grant could name one whose key is no path segment, so it is left out.
                if let Ok(needed) = kind.requirement(server.name(), &key) {
                    items.push((needed, item));
                }
            }
        }
        Ok(json!({ kind.field(): turn.list_resources(items).await? }))
    }

    pub(super) async fn read(&self, uri: &str, request: &Request) -> Result<Value, OperationError> {
        self.with_approval(&Reporter::new(request), || self.read_once(uri, request)).await
    }

    /// URIs pass unchanged, so that the links in a tool's result can be followed. One goes to a
    /// server that lists it, else to one with a template for it, else to the only one with resources.
    async fn read_once(&self, uri: &str, request: &Request) -> Result<Value, OperationError> {
        let (turn, servers) = self.settled_turn(request).await?;
        let fits = |template: &str| uri.starts_with(template.split('{').next().unwrap_or(template));
        let mut candidates: Vec<_> =
            servers.iter().filter(|it| it.offers(Kind::Resource, |listed| listed == uri)).collect();
        candidates.extend(servers.iter().filter(|server| server.offers(Kind::Template, fits)));
        let serving: Vec<_> = servers.iter().filter(|server| server.has_resources()).collect();
        if let [only] = serving.as_slice() {
            candidates.push(only);
        }

        let needs = |server| Kind::Resource.requirement(server, uri);
        let mut chosen = candidates.first().map_or(NOBODY, |server| server.name());
        for server in &candidates {
            let Ok(needed) = needs(server.name()) else { break };
            if turn.explain(needed).await.decision.is_allowed() {
                chosen = server.name();
                break;
            }
        }
        self.invoke(&turn, needs(chosen), None).await
    }

    pub(super) async fn prompt(
        &self,
        asked: GetPromptRequestParams,
        request: &Request,
    ) -> Result<Value, OperationError> {
        let attempt = || self.prompt_once(asked.clone(), request);
        self.with_approval(&Reporter::new(request), attempt).await
    }

    async fn prompt_once(
        &self,
        asked: GetPromptRequestParams,
        request: &Request,
    ) -> Result<Value, OperationError> {
        let (turn, servers) = self.settled_turn(request).await?;
        let mut prompts = servers.iter().flat_map(|server| {
            server.offered(Kind::Prompt).into_iter().map(|(name, _)| (server.name(), name))
        });
        let found = prompts.find(|(server, name)| prompt_name(server, name) == asked.name);
        let (server, name) = found.unwrap_or((NOBODY, asked.name));
        let needed = Kind::Prompt.requirement(server, &name);
        self.invoke(&turn, needed, asked.arguments.map(Into::into)).await
    }

    /// A name that no resource can spell never reaches the kernel, so its refusal is recorded here.
    async fn invoke(
        &self,
        turn: &Turn,
        needed: Result<CapabilityRequirement, InvalidValue>,
        input: Option<Value>,
    ) -> Result<Value, OperationError> {
        match needed {
            Ok(CapabilityRequirement { resource, action }) => {
                let mut operation = ResourceOperation::new(resource, action);
                operation.input = input;
                turn.invoke_resource(operation).await.outcome.into_result()
            }
            Err(problem) => {
                let verdict = GateVerdict::new(Label::literal("mcp"), ReasonCode::InvalidRequest);
                self.kernel.record_gate(turn.context(), verdict).await?;
                Err(OperationError::new(ReasonCode::InvalidRequest, problem.to_string()))
            }
        }
    }
}
