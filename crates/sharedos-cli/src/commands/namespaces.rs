//! `sharedos namespaces`

use sharedos_kernel::Asker;
use sharedos_ports::{Purpose, ToolNamespaceUpdate};

use crate::args::{Acting, Switch};
use crate::failure::{Result, usage};
use crate::host::Host;
use crate::{show, vocabulary};

pub(super) async fn run(host: &Host, switch: Option<Switch>, json: bool) -> Result {
    let owner = Acting {
        actor: host.settings().owner.clone(),
        purpose: Purpose::literal("administration"),
        via: None,
    };
    let mut update = ToolNamespaceUpdate::default();
    if let Some(switch @ (Switch::Enable { name } | Switch::Disable { name })) = &switch {
        vocabulary::one_of("tool namespace", name.trim(), host.settings().tool_namespaces())
            .map_err(usage)?;
        let side = if matches!(switch, Switch::Enable { .. }) {
            &mut update.enable
        } else {
            &mut update.disable
        };
        side.insert(name.trim().parse()?);
    }
    let catalog = host.in_turn(
        &owner,
        |_| true,
        async |turn, _| {
            Ok(match switch {
                None => turn.tool_namespaces(Asker::Host).await.into_result()?,
                Some(_) => turn.update_tool_namespaces(Asker::Host, update).await.into_result()?,
            })
        },
    );
    let catalog = catalog.await?;
    if json {
        return show::json(&catalog);
    }
    let rows = catalog.namespaces.iter().map(|it| {
        [
            it.namespace.to_string(),
            it.tool_count.to_string(),
            if it.enabled { "enabled" } else { "disabled" }.to_owned(),
        ]
    });
    show::table(["NAMESPACE", "TOOLS", "STATE"], rows, "No tools.")
}
