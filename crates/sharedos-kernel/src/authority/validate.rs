//! What makes a grant one that this kernel can honour.

use sharedos_ports::{CapabilityGrant, InvalidValue};

/// A process uses these directly, so no result would pass through a view.
const NAMESPACES_OF_A_PROCESS: [&str; 5] = ["files", "net", "remotes", "secrets", "shell"];

/// Fails if `grant` is [malformed](CapabilityGrant::validate), or has a view that the kernel could
/// not apply. The kernel checks each grant that it loads, and a host should before it issues one.
pub fn validate_grant(grant: &CapabilityGrant) -> Result<(), InvalidValue> {
    grant.validate()?;
    for capability in &grant.capabilities {
        let namespace = capability.resource.namespace.as_str();
        if capability.view.is_some() && NAMESPACES_OF_A_PROCESS.contains(&namespace) {
            let problem = format!("{namespace}: has no fields to hide; leave the view out");
            return Err(InvalidValue::text("grant", grant.id.as_str(), problem));
        }
    }
    Ok(())
}
