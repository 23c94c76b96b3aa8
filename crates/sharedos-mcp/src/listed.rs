//! A server's own definition of a tool, as far as it holds for one actor.

use sharedos_kernel::ListedTool;
use sharedos_ports::ToolDefinition;
use sharedos_ports::json::Object;

use crate::keys::DEFINITION;

/// The definition that the tool's server gave, if it has a server.
pub(crate) fn given_definition(tool: &ListedTool) -> Option<Object> {
    let mut given = tool.definition().metadata.other.get(DEFINITION)?.as_object()?.clone();
    if tool.is_under_view() {
        // A client would reject a result that lacks a required field.
        given.retain(|key, _| key != "outputSchema");
    }
    Some(given)
}

/// A listed tool's definition. Under a view, the server's own definition in its metadata has no
/// output schema either.
pub fn listed_definition(tool: &ListedTool) -> ToolDefinition {
    let mut definition = tool.definition().clone();
    if let Some(given) = given_definition(tool) {
        definition.metadata.other.insert(DEFINITION.to_owned(), given.into());
    }
    definition
}
