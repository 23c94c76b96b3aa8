//! A server's tools as the kernel's, and the reasons to withhold one.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use sharedos_kernel::check_tool;
use sharedos_ports::json::Object;
use sharedos_ports::{
    Action, CapabilityRequirement, Label, PortError, ReadWrite, ReasonCode, ResourcePath,
    ResourceRef, Tool, ToolDefinition, ToolMetadata,
};

use super::binding::Bound;
use super::offer::Offer;
use super::relay::{Relay, RelayedTool};
use super::{DEFINITION, Server};

#[derive(Default)]
pub(super) struct Catalog {
    pub(super) offer: Arc<Offer>,
    pub(super) pinned: Object,
    /// Withheld ones too, so that the kernel records why they are refused.
    pub(super) tools: Vec<Tool>,
    pub(super) withheld: BTreeMap<String, String>,
    pub(super) awaits_trust: bool,
}

impl Catalog {
    pub(super) fn new(server: &Server, offer: Arc<Offer>, pinned: Object) -> Self {
        let (mut tools, mut withheld, mut awaits_trust) = (Vec::new(), BTreeMap::new(), false);
        let table = server.options.requires.as_ref().map(|(table, _)| table);
        let mistake = table.and_then(|table| super::binding::mistake(table, &offer));

        let unsound = offer
            .unsound
            .iter()
            .map(|(name, why)| (name, Err(("definition_invalid", why.clone()))));
        let sound = offer.tools.iter().map(|(name, given)| {
            let usable = match (&mistake, pinned.get(name)) {
                (Some(mistake), _) => Err(("binding_invalid", mistake.clone())),
                _ if table.is_some_and(|table| !table.contains_key(name)) => {
                    Err(("not_in_requires", "it is not in `requires`".into()))
                }
                (_, Some(pin)) if pin == given => tool(server, name, given, None)
                    .map_err(|e| ("definition_invalid", e.to_string())),
                (_, pin) => {
                    awaits_trust = true;
                    let (code, what) = if pin.is_some() {
                        ("definition_changed", "changed")
                    } else {
                        ("definition_new", "appeared")
                    };
                    Err((code, format!("it has {what} since the server's tools were trusted")))
                }
            };
            (name, usable)
        });
        for (name, usable) in unsound.chain(sound) {
            tools.extend(usable.or_else(|(code, why)| {
                withheld.insert(name.clone(), format!("{code}: {why}"));
                tool(
                    server,
                    name,
                    &json!({ "inputSchema": { "type": "object" } }),
                    Some(ReasonCode::custom(code)),
                )
            }));
        }
        if let Some(mistake) = mistake {
            tracing::warn!(server = %server.name(), ?mistake, "all of a server's tools are withheld");
        }
        Self { offer, pinned, tools, withheld, awaits_trust }
    }
}

fn tool(
    server: &Server,
    name: &str,
    given: &Value,
    withheld: Option<ReasonCode>,
) -> Result<Tool, PortError> {
    let input_schema = given.get("inputSchema").cloned().unwrap_or_default();
    if input_schema.get("type") != Some(&json!("object")) {
        return Err("its input schema is not of the type object".into());
    }
    let bound = Bound::of(&server.options, name).filter(|_| withheld.is_none());
    let resource = ResourceRef::new(server.name().clone(), ResourcePath::new(["tools", name])?);
    let call = CapabilityRequirement { resource, action: Action::literal("call") };
    let definition = ToolDefinition {
        name: format!("{}.{name}", server.name()).parse()?,
        description: given
            .get("description")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned(),
        namespace: server.name().clone(),
        source: Label::literal("mcp"),
        // Whatever the server says of itself.
        read_write: ReadWrite::Write,
        input_schema,
        output_schema: None,
        required_capability: call.clone(),
        annotations: None,
        metadata: ToolMetadata {
            also_requires: bound.iter().flat_map(Bound::declared).collect(),
            other: Object::from_iter([(DEFINITION.to_owned(), given.clone())]),
        },
    };
    let handler = RelayedTool {
        relay: Relay::new(server),
        name: name.to_owned(),
        given: given.clone(),
        call,
        bound,
        withheld,
    };
    // Clients compile the output schema, and one that does not compile would cost them every tool.
    check_tool(&Tool::new(
        ToolDefinition { output_schema: given.get("outputSchema").cloned(), ..definition.clone() },
        handler.clone(),
    ))?;
    Ok(Tool::new(definition, handler))
}
