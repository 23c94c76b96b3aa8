//! `sharedos mcp` and `servers`.

use sharedos_mcp::{Callers, Extensions, Gateway, ServerStatus, Servers, Withheld};
use sharedos_ports::{AccessContext, PortError, async_trait};

use crate::args::Acting;
use crate::config::Source;
use crate::failure::Result;
use crate::host::{Host, Stale};
use crate::show::{self, safe};

struct OneActor(Host, Acting);

#[async_trait]
impl Callers for OneActor {
    async fn context(&self, _: &Extensions) -> std::result::Result<AccessContext, PortError> {
        self.0.context(&self.1).await
    }

    fn trouble(&self) -> Option<String> {
        self.0.store_notice().or_else(|| self.0.live.notice())
    }
}

pub(super) async fn run(source: Source, acting: Acting) -> Result {
    let host = Host::open(source, Stale::FailClosed).await?;
    let served = host.with_kernel(
        |_| true,
        async |kernel, servers| {
            let gateway = Gateway::new(kernel.clone(), OneActor(host.clone(), acting))
                .with_servers(servers.clone());
            Ok(gateway.serve_stdio().await?)
        },
    );
    let served = served.await;
    host.store.close().await;
    served.map(drop)
}

pub(super) async fn statuses(servers: &Servers) -> Vec<ServerStatus> {
    let mut statuses = Vec::new();
    for server in servers.iter() {
        statuses.push(server.status().await);
    }
    statuses
}

pub(super) async fn servers(host: &Host, json: bool) -> Result {
    let statuses = host
        .with_kernel(|_| true, async |_, servers| Ok(statuses(servers).await))
        .await?
        .unwrap_or_default();
    if json {
        return show::json(&statuses);
    }
    let rows = statuses.iter().map(|it| {
        let state =
            it.trouble.as_ref().map_or("up".to_owned(), |trouble| format!("down: {trouble}"));
        [it.name.to_string(), it.tools.len().to_string(), it.withheld.len().to_string(), state]
    });
    show::table(
        ["SERVER", "TOOLS", "WITHHELD", "STATE"],
        rows,
        "No servers. Add one to the configuration as [servers.NAME].",
    )?;
    for status in &statuses {
        for (tool, why) in &status.withheld {
            say!("{}.{} is withheld, {}", status.name, safe(tool), safe(why));
        }
    }
    if statuses.iter().flat_map(|it| it.withheld.values()).any(Withheld::awaits_trust) {
        say!("Review the changes with `sharedos trust`.");
    }
    Ok(())
}
