//! `sharedos requests`, `approve` and `reject`.

use std::time::Duration;

use serde_json::json;
use sharedos_host::text::{safe, shell_word};
use sharedos_host::{Approval, Host, Request};

use super::grants::show_issued;
use crate::failure::Result;
use crate::show::{self, BOLD};

pub(super) async fn list(host: &Host, json: bool) -> Result {
    let requests = host.requests().await?;
    if json {
        return Ok(show::json(&requests)?);
    }
    for request in &requests {
        show_request(host, request).await?;
    }
    if requests.is_empty() {
        say!("No request is waiting.");
    } else {
        say!("Answer with `sharedos approve ID` or `sharedos reject ID`.");
    }
    Ok(())
}

async fn show_request(host: &Host, request: &Request) -> Result {
    let Request { identity: asker, escalation, .. } = request;
    let id = &escalation.id;
    let via = if asker.authority == asker.owner {
        String::new()
    } else {
        format!(" via {}", safe(&asker.authority))
    };
    say!(
        "{BOLD}{}{BOLD:#}  {}{via}, for {}, at {}",
        show::id(id),
        safe(&asker.actor),
        shell_word(&asker.purpose),
        show::time(escalation.requested_at)
    );
    for capability in escalation.requested_authority.iter().flat_map(|asked| &asked.capabilities) {
        say!("  asks     {}", show::capability(capability));
    }
    for warning in host.request_warnings(request).await? {
        say!("  warning  {}", safe(warning));
    }
    say!("  says     {}\n", safe(json!(escalation.reason)));
    Ok(())
}

pub(super) async fn approve(host: &Host, id: &str, length: Option<Duration>, json: bool) -> Result {
    let approval = length.map_or(Approval::Once, Approval::For);
    show_issued(&host.approve(id, approval).await?, json)
}

pub(super) async fn reject(host: &Host, id: &str, json: bool) -> Result {
    let request = host.reject(id).await?;
    if json {
        show::json(&json!({ "rejected": request.escalation.id }))?;
    } else {
        say!("Rejected {}.", show::id(&request.escalation.id));
    }
    Ok(())
}
