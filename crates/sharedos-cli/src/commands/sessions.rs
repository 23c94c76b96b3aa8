//! `sharedos sessions`

use sharedos_host::Host;
use sharedos_ports::Address;

use crate::failure::Result;
use crate::show;

pub(super) async fn list(host: &Host, actor: Option<&Address>, json: bool) -> Result {
    let sessions = host.sessions(actor).await?;
    if json {
        return Ok(show::json(&sessions)?);
    }
    let mut rows = Vec::new();
    for session in &sessions {
        for raised in &session.labels {
            rows.push([
                session.actor.to_string(),
                session.id.to_string(),
                raised.label.to_string(),
                show::time(raised.at),
                show::origin(raised),
            ]);
        }
    }
    let header = ["ACTOR", "SESSION", "LABEL", "SINCE", "RAISED BY"];
    Ok(show::table(header, rows, "No session has a label.")?)
}
