//! The instructions, resources and prompts of the servers behind the gateway.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_kernel::{GateVerdict, Turn, model_name};
use sharedos_ports::json::Object;
use sharedos_ports::{
    CapabilityRequirement, Namespace, OperationError, ReasonCode, ResourceOperation, ShortName,
};

use super::Gateway;
use super::request::Request;
use super::requester::Client;
use crate::Server;
use crate::upstream::{COMPLETE, Kind};
use crate::wire::RpcError;

/// Where a request that no server could answer is put, to be refused on the record.
const NOBODY: &Namespace = &Namespace::literal("?");

fn prompt_name(server: &Namespace, prompt: &str) -> String {
    model_name(&format!("{server}.{prompt}"), &ShortName::literal("mcp"))
}

/// What a request does to a resource or a prompt.
struct ResourceRequest {
    kind: Kind,
    /// Its URI, or its name as the client knows it.
    name: String,
    arguments: Option<Object>,
    /// The argument to suggest values for, in place of reading or getting it.
    completing: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Reference {
    #[serde(rename = "ref/prompt")]
    Prompt { name: String },
    #[serde(rename = "ref/resource")]
    Template { uri: String },
}

#[derive(Deserialize)]
struct PartialArgument {
    name: String,
    value: String,
}

impl Gateway {
    /// Adds the instructions of each server of which the caller is shown a tool.
    pub(super) async fn with_instructions(&self, mut result: Value, request: &Request) -> Value {
        self.servers.settle().await;
        let mut written = Vec::new();
        for server in self.servers.iter() {
            written.extend(server.instructions().await.map(|text| (server.name(), text)));
        }
        if !written.is_empty()
            && let Ok(turn) = self.turn(&request.extensions).await
            && let Ok(tools) = turn.explain_tools().await
            && let Some(fields) = result.as_object_mut()
        {
            let shown = || tools.iter().filter(|(_, why)| why.is_none());
            written
                .retain(|(server, _)| shown().any(|(it, _)| it.definition().namespace == **server));
            let sections = written.iter().map(|(server, text)| {
                format!("# From the server {server}, whose tools start with {server}__\n\n{text}")
            });
            if !written.is_empty() {
                fields.insert(
                    "instructions".to_owned(),
                    Vec::from_iter(sections).join("\n\n").into(),
                );
            }
        }
        result
    }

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

    pub(super) async fn read(
        &self,
        request: &Request,
        client: &Arc<Client>,
    ) -> Result<Value, RpcError> {
        let name = request.param("uri")?;
        let wanted =
            ResourceRequest { kind: Kind::Resource, name, arguments: None, completing: None };
        self.relay(wanted, request, client).await
    }

    pub(super) async fn prompt(
        &self,
        request: &Request,
        client: &Arc<Client>,
    ) -> Result<Value, RpcError> {
        let (name, arguments) = (request.param("name")?, request.param("arguments")?);
        let wanted = ResourceRequest { kind: Kind::Prompt, name, arguments, completing: None };
        self.relay(wanted, request, client).await
    }

    /// It takes the same grant as the prompt or template would, and its rules read the same arguments.
    pub(super) async fn complete(
        &self,
        request: &Request,
        client: &Arc<Client>,
    ) -> Result<Value, RpcError> {
        let (kind, name) = match request.param("ref")? {
            Reference::Prompt { name } => (Kind::Prompt, name),
            Reference::Template { uri } => (Kind::Template, uri),
        };
        let typed: PartialArgument = request.param("argument")?;
        let earlier = request.params.get("context").and_then(|it| it.get("arguments")?.as_object());
        let mut arguments = earlier.cloned().unwrap_or_default();
        arguments.insert(typed.name.clone(), typed.value.into());
        let wanted = ResourceRequest {
            kind,
            name,
            arguments: Some(arguments),
            completing: Some(typed.name),
        };
        // Someone is typing, so this waits for no approval.
        self.relay_once(&wanted, request, client).await.map_err(|it| self.protocol_error(it))
    }

    async fn relay(
        &self,
        wanted: ResourceRequest,
        request: &Request,
        client: &Arc<Client>,
    ) -> Result<Value, RpcError> {
        let relayed =
            self.with_approval(client, || self.relay_once(&wanted, request, client)).await;
        relayed.map_err(|error| self.protocol_error(error))
    }

    async fn relay_once(
        &self,
        wanted: &ResourceRequest,
        request: &Request,
        client: &Arc<Client>,
    ) -> Result<Value, OperationError> {
        let (turn, servers) = self.settled_turn(request).await?;
        let (server, key) = match wanted.kind {
            Kind::Prompt => prompt_named(&wanted.name, &servers),
            _ => (server_of(&wanted.name, &servers, &turn).await, wanted.name.clone()),
        };
        match wanted.kind.requirement(server, &key) {
            Ok(CapabilityRequirement { resource, action }) => {
                let mut operation = ResourceOperation::new(resource, action);
                operation.input = wanted.arguments.clone().map(Value::Object);
                let note = |argument| Object::from_iter([(COMPLETE.to_owned(), json!(argument))]);
                operation.metadata = wanted.completing.as_ref().map(note);
                let turn = turn.with_requester(client.clone());
                turn.invoke_resource(operation).await.outcome.into_result()
            }
            // A name that no resource can spell never reaches the kernel, so it is recorded here.
            Err(problem) => {
                let verdict =
                    GateVerdict::new(ShortName::literal("mcp"), ReasonCode::InvalidRequest);
                self.kernel.record_gate(turn.context(), verdict).await?;
                Err(OperationError::new(ReasonCode::InvalidRequest, problem.to_string()))
            }
        }
    }
}

/// The server of the prompt that a client knows as `shown`, and its name there.
fn prompt_named<'a>(shown: &str, servers: &[&'a Server]) -> (&'a Namespace, String) {
    let mut prompts = servers.iter().flat_map(|server| {
        server.offered(Kind::Prompt).into_iter().map(|(name, _)| (server.name(), name))
    });
    let found = prompts.find(|(server, name)| prompt_name(server, name) == shown);
    found.unwrap_or((NOBODY, shown.to_owned()))
}

/// URIs pass unchanged, so that the links in a result can be followed. One goes to a server that
/// lists it, has a template for it or has linked to it, in that order, or to the only one with
/// resources. Of several, it goes to the first on which it may be read.
async fn server_of<'a>(uri: &str, servers: &[&'a Server], turn: &Turn) -> &'a Namespace {
    let fits = |template: &str| uri.starts_with(template.split('{').next().unwrap_or(template));
    let serving: Vec<_> = servers.iter().filter(|server| server.has_resources()).collect();
    let mut claims = Vec::new();
    for server in &serving {
        let is_listed = server.offers(Kind::Resource, |listed| listed == uri);
        let is_linked = server.links().has_shown(uri, turn.context());
        let claim = [is_listed, server.offers(Kind::Template, fits), is_linked];
        if claim.contains(&true) || serving.len() == 1 {
            claims.push((claim, server.name()));
        }
    }
    claims.sort_by_key(|(claim, _)| Reverse(*claim));
    for (_, server) in &claims {
        if let Ok(needed) = Kind::Resource.requirement(server, uri)
            && turn.explain(needed).await.decision.is_allowed()
        {
            return server;
        }
    }
    claims.first().map_or(NOBODY, |(_, server)| server)
}
