//! `sharedos namespaces`

use sharedos_host::Host;

use crate::args::Switch;
use crate::failure::Result;
use crate::show;

pub(super) async fn run(host: &Host, switch: Option<Switch>, json: bool) -> Result {
    let catalog = match switch {
        None => host.namespaces().await?,
        Some(Switch::Enable { name }) => host.switch_namespace(&name, true).await?,
        Some(Switch::Disable { name }) => host.switch_namespace(&name, false).await?,
    };
    if json {
        return Ok(show::json(&catalog)?);
    }
    let rows = catalog.namespaces.iter().map(|entry| {
        let state = if entry.enabled { "enabled" } else { "disabled" };
        [entry.namespace.to_string(), entry.tool_count.to_string(), state.to_owned()]
    });
    Ok(show::table(["NAMESPACE", "TOOLS", "STATE"], rows, "No tools.")?)
}
