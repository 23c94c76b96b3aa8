//! A server's tools as the kernel's, and the reasons to withhold one.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use sharedos_bindings::{BindingError, Bindings};
use sharedos_kernel::check_tool;
use sharedos_ports::json::{Object, is_canonically_equal};
use sharedos_ports::{
    Action, CapabilityRequirement, PortError, ReadWrite, ReasonCode, ResourcePath, ResourceRef,
    ShortName, Tool, ToolDefinition, ToolMetadata,
};

use super::definition::{INSTRUCTIONS, pinned_form_of};
use super::offer::Offer;
use super::options::ServerOptions;
use super::relay::Relay;
use super::relayed::RelayedTool;
use super::withheld::Withheld;
use crate::keys::DEFINITION;

#[derive(Default)]
pub(super) struct Catalog {
    pub(super) offer: Arc<Offer>,
    pub(super) pinned: Object,
    /// Withheld ones too, so that the kernel records why they are refused.
    pub(super) tools: Vec<Tool>,
    pub(super) withheld: BTreeMap<String, Withheld>,
    pub(super) instructions: Option<String>,
    /// Whether a change to the pins could change it.
    pub(super) awaits_trust: bool,
}

impl Catalog {
    pub(super) fn new(
        server: &ServerOptions,
        relay: &Relay,
        offer: Arc<Offer>,
        pinned: Object,
    ) -> Self {
        let table = server.bindings.as_ref();
        let mistake = check_bindings(server, &offer).err();
        if let Some(mistake) = &mistake {
            let server = &server.name;
            tracing::warn!(%server, ?mistake, "all of a server's tools are withheld");
        }
        let pinned_form = |name: &String, given| {
            let pin = pinned.get(name).ok_or(Withheld::DefinitionNew)?;
            pinned_form_of(given, pin).cloned().ok_or(Withheld::DefinitionChanged)
        };
        let admit = |name: &String, given| {
            if let Some(mistake) = &mistake {
                return Err(Withheld::BindingInvalid(mistake.clone()));
            }
            if table.is_some_and(|table| !table.contains_key(name)) {
                return Err(Withheld::NotInRequires);
            }
            tool(server, relay, name, pinned_form(name, given)?, None)
                .map_err(|error| Withheld::DefinitionInvalid(error.to_string()))
        };

        let mut catalog = Self { withheld: offer.left_out.clone(), ..Self::default() };
        for (name, problem) in &offer.unsound {
            catalog.withhold(server, relay, name, Withheld::DefinitionInvalid(problem.clone()));
        }
        for (name, given) in &offer.definitions {
            if name == INSTRUCTIONS {
                match pinned_form(name, given) {
                    Ok(text) => catalog.instructions = text.as_str().map(String::from),
                    Err(reason) => _ = catalog.withheld.insert(name.clone(), reason),
                }
                continue;
            }
            match admit(name, given) {
                Ok(tool) => catalog.tools.push(tool),
                Err(reason) => catalog.withhold(server, relay, name, reason),
            }
        }
        let awaits_trust = !is_canonically_equal(&offer.definitions, &pinned);
        Self { offer, pinned, awaits_trust, ..catalog }
    }

    fn withhold(&mut self, server: &ServerOptions, relay: &Relay, name: &str, reason: Withheld) {
        let blank = json!({ "inputSchema": { "type": "object" } });
        // If the name itself is what is wrong, no call can reach the tool, so it needs no stand-in.
        if let Ok(stand_in) = tool(server, relay, name, blank, Some(reason.code())) {
            self.tools.push(stand_in);
        }
        self.withheld.insert(name.to_owned(), reason);
    }
}

/// Fails unless each tool that has bindings exists and suits them.
fn check_bindings(server: &ServerOptions, offer: &Offer) -> Result<(), String> {
    let tools = server.bindings.iter().flat_map(BTreeMap::keys);
    for tool in tools.filter(|tool| !offer.unsound.contains_key(*tool)) {
        let Some(given) = offer.definitions.get(tool) else {
            return Err(format!("`requires` names {tool:?}, which is no tool of the server"));
        };
        let schema = given.get("inputSchema").unwrap_or(&Value::Null);
        server.bindings_of(tool).check(schema).map_err(|error| match error {
            BindingError::UnknownArgument(argument) => {
                format!("`requires` names {argument:?}, which is no argument of {tool}")
            }
            BindingError::TwoFormats(argument) => {
                format!("`requires` reads {argument:?} of {tool} in two ways")
            }
            BindingError::NoPathResolver => {
                format!("{tool} is bound to files, but nothing resolves paths")
            }
        })?;
    }
    Ok(())
}

fn tool(
    server: &ServerOptions,
    relay: &Relay,
    name: &str,
    given: Value,
    withheld: Option<ReasonCode>,
) -> Result<Tool, PortError> {
    let input_schema = given.get("inputSchema").cloned().unwrap_or_default();
    let bindings = if withheld.is_none() { server.bindings_of(name) } else { Bindings::default() };
    let resource = ResourceRef::new(server.name.clone(), ResourcePath::new(["tools", name])?);
    let call = CapabilityRequirement { resource, action: Action::literal("call") };
    let mut definition = ToolDefinition {
        name: format!("{}.{name}", server.name).parse()?,
        description: given
            .get("description")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned(),
        namespace: server.name.clone(),
        source: ShortName::literal("mcp"),
        // Whatever the server says of itself.
        read_write: ReadWrite::Write,
        input_schema,
        output_schema: None,
        required_capability: call.clone(),
        annotations: None,
        metadata: ToolMetadata {
            also_requires: bindings.always_required().collect(),
            may_require: bindings.sometimes_required().collect(),
            other: Object::new(),
        },
    };
    let mut shown = given.clone();
    let handler = RelayedTool {
        relay: relay.clone(),
        name: name.to_owned(),
        given,
        call,
        bindings,
        withheld,
    };
    check_tool(&Tool::new(definition.clone(), handler.clone()))?;

    // Clients compile the output schema, and one that does not compile would cost them every tool.
    if let Some(fields) = shown.as_object_mut()
        && let Some(schema) = fields.get("outputSchema")
    {
        let with_output =
            ToolDefinition { output_schema: Some(schema.clone()), ..definition.clone() };
        if check_tool(&Tool::new(with_output, handler.clone())).is_err() {
            fields.retain(|key, _| key != "outputSchema");
        }
    }
    definition.metadata.other.insert(DEFINITION.to_owned(), shown);
    Ok(Tool::new(definition, handler))
}
