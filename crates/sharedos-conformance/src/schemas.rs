//! The JSON Schemas of the wire types, the manifest and the runner's protocol.

use std::path::Path;

use sharedos_ports::PortError;

macro_rules! schemas {
    ($($module:ident::{$($name:ident),*}),*) => {
        [$($((stringify!($name), schemars::schema_for!($module::$name))),*),*]
    };
}

pub(crate) fn write(folder: &Path) -> Result<(), PortError> {
    use crate::program;

    let schemas = schemas![
        sharedos_ports::{
            AccessContext, Address, AuditEvent, AuthorizationDecision, Capability, CapabilityGrant,
            CapabilityRequest, CapabilityRequirement, Escalation, ExecutionEvent, ExecutionRequest,
            ExecutionResult, MessageDeliveryResult, MessageEnvelope, Reach, ResourceOperation,
            ResourceRef, ResourceResult, ToolCall, ToolDefinition, ToolNamespaceCatalog,
            ToolNamespaceUpdate, ToolResult
        },
        crate::{Declaration, Manifest, Observation},
        program::{Request}
    ];
    std::fs::create_dir_all(folder)?;
    for (name, schema) in schemas {
        let mut schema = schema.to_value();
        schema.sort_all_objects();
        std::fs::write(folder.join(format!("{name}.json")), format!("{schema:#}\n"))?;
    }
    Ok(())
}
