//! `sharedos mcp` and `servers`.

use serde::Serialize;
use sharedos_host::text::safe;
use sharedos_host::{Acting, ErrorKind, Host, Project, Running};
use sharedos_mcp::{Callers, Extensions, Gateway, ServerStatus, Withheld};
use sharedos_ports::{AccessContext, PortError, async_trait};

use crate::failure::Result;
use crate::{open, show};

struct OneActor {
    host: Host,
    acting: Acting,
}

#[async_trait]
impl Callers for OneActor {
    async fn context(&self, _: &Extensions) -> Result<AccessContext, PortError> {
        Ok(self.host.context(&self.acting).await?)
    }

    async fn revision(&self) -> Option<String> {
        self.host.revision().await
    }

    fn trouble(&self) -> Option<String> {
        self.host.store_notice().or_else(|| self.host.config_notice())
    }
}

pub(super) async fn run(project: &Project, acting: Acting) -> Result {
    let host = open::to_act_as(project, &acting).await?;
    host.adopt_restrictions(&acting.actor);
    let caller = OneActor { host: host.clone(), acting };
    let approval_wait = host.settings().approval_wait;
    let serve = |Running { kernel, servers, .. }| {
        Gateway::new(kernel, caller)
            .with_servers(servers)
            .with_approval_wait(approval_wait)
            .serve_stdio()
    };
    let served = host.run(serve).await;
    host.close().await;
    match served {
        // A signal is the usual way for a client to end its server.
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
        served => Ok(served??),
    }
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    status: &'a ServerStatus,
    unconfined: bool,
}

pub(super) async fn servers(host: &Host, json: bool) -> Result {
    let statuses = match host.server_statuses().await {
        Err(error) if error.kind() == ErrorKind::Interrupted => Vec::new(),
        statuses => statuses?,
    };
    let unconfined: Vec<_> = host.settings().unconfined_servers().collect();
    if json {
        let listed = statuses.iter().map(|status| Listed {
            status,
            unconfined: unconfined.contains(&status.name.as_str()),
        });
        return Ok(show::json(&listed.collect::<Vec<_>>())?);
    }
    let if_empty = "No servers. Add one to the configuration as [servers.NAME].";
    show::table(["SERVER", "TOOLS", "WITHHELD", "STATE"], statuses.iter().map(row), if_empty)?;
    for server in unconfined {
        say!("{server} runs unconfined, and can do all that you can.");
    }
    for warning in host.servers_without_grants().await? {
        say!("{}.", safe(warning));
    }
    for status in &statuses {
        for (tool, reason) in &status.withheld {
            say!("{}.{} is withheld, {}", status.name, safe(tool), safe(reason));
        }
    }
    if statuses.iter().flat_map(|status| status.withheld.values()).any(Withheld::awaits_trust) {
        say!("Review the changes with `sharedos trust`.");
    }
    Ok(())
}

fn row(status: &ServerStatus) -> [String; 4] {
    let state = match (&status.login, &status.trouble) {
        (Some(command), Some(_)) => format!("needs a login: {command}"),
        (Some(command), None) => format!("up, and some calls need a login: {command}"),
        (None, Some(trouble)) => format!("down: {trouble}"),
        (None, None) => "up".to_owned(),
    };
    let name = status.name.to_string();
    [name, status.tools.len().to_string(), status.withheld.len().to_string(), state]
}
