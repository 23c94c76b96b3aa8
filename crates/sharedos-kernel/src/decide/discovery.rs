//! Whether a tool could be used at all, with some arguments.

use sharedos_ports::{
    AuthorizationRequest, CapabilityRequirement, Denial, Extent, Phase, ReasonCode, ToolDefinition,
    ToolRef,
};

use super::decider::Decider;
use super::search::Search;

/// Use counts play no part, so a catalogue does not change by being used.
pub(crate) fn discover(decider: Decider<'_>, tool: &ToolDefinition) -> Result<(), Denial> {
    if !decider.authority.context().enabled_tool_namespaces.contains(&tool.namespace) {
        return Err(ReasonCode::NamespaceDisabled.into());
    }
    for declared in tool.declared() {
        let mut request = discovery_of(declared);
        request.tool = Some(tool_ref(tool));
        Search::run(decider, request).outcome().map_err(Denial::clone)?;
    }
    Ok(())
}

/// The question whether anything at or below `declared` could be allowed.
pub(crate) fn discovery_of(declared: &CapabilityRequirement) -> AuthorizationRequest<'_> {
    let mut request =
        AuthorizationRequest::new(&declared.resource, &declared.action, Phase::Discovery);
    request.extent = Extent::EachEntry;
    request
}

pub(crate) fn tool_ref(tool: &ToolDefinition) -> ToolRef<'_> {
    ToolRef { name: &tool.name, namespace: &tool.namespace }
}
