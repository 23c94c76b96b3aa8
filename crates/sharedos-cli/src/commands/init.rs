//! `sharedos init`

use serde_json::json;
use sharedos_host::Project;
use sharedos_host::text::{safe, safe_json};

use crate::failure::Result;
use crate::show;

pub(super) async fn run(project: &Project, json: bool) -> Result {
    let initialised = project.init().await?;
    show::warnings(&initialised.warnings);

    let file = project.file().to_string_lossy();
    let store = initialised.store.to_string();
    let arguments = ["mcp", "--as", "agent:coder", "--config", &file];
    let server = json!({ "command": "sharedos", "args": arguments });
    let client = json!({ "mcpServers": { "sharedos": server } });
    if json {
        return Ok(show::json(&json!({ "config": file, "store": store, "client": client }))?);
    }
    let grants = if initialised.has_grants {
        "Its store has grants from before, which count; see `sharedos grants`."
    } else {
        "Nothing is allowed yet."
    };
    say!(
        "Wrote {}. {grants} Next:

  sharedos grant agent:coder @read files:/
  sharedos grant agent:coder @write files:/src --for 8h
  sharedos grant agent:coder request sharedos:/escalation
  sharedos tools --as agent:coder

Grants and the audit trail are kept in {}.

Then give your MCP client this server:

{}",
        safe(file),
        safe(store),
        safe_json(&format!("{client:#}")),
    );
    Ok(())
}
