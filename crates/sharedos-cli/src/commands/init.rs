//! `sharedos init`

use std::io::{ErrorKind, Write};

use serde_json::json;

use crate::config::{Source, TEMPLATE, store_override};
use crate::failure::{Result, usage};
use crate::store::{self, Found};
use crate::{host, show};

pub(super) async fn run(source: &Source, json: bool) -> Result {
    let (file, owner) = (&source.file, format!("human:{}", host::login()));
    let mut created = std::fs::File::create_new(file).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => usage(format!(
            "{} exists already; to use it, run `{}`",
            file.display(),
            source.trust_command()
        )),
        _ => format!("cannot write {}: {error}", file.display()).into(),
    })?;
    created.write_all(TEMPLATE.replace("OWNER", &json!(owner).to_string()).as_bytes())?;
    let config = source.read_to_trust()?;
    let place = &config.settings.store;
    let was_trusted = source.trusted().is_ok_and(|it| it.is_some());
    let has_store = config.settings.has_store_file();
    let stopped = |problem: String| usage(format!("wrote {}, but {problem}", file.display()));
    // Trusting it would also trust a store that came with the folder.
    if has_store && !was_trusted && store_override().is_none() {
        return Err(stopped(format!(
            "a store exists already; delete {place} unless its grants are yours, then run `{}`",
            source.trust_command()
        )));
    }
    let mut grants = "Nothing is allowed yet.";
    match store::find_if_reachable(source, place).await? {
        Some(Found::Expected(store)) => {
            store::remember(place, &store).await?;
            let all = store.grants(&config.settings.tenant).await?;
            store.close().await;
            let has_grants = all.iter().any(|grant| !grant.ended);
            // The state folder outlives a project, so these may be another's that had this path.
            if has_grants
                && store_override().is_none()
                && !file.with_file_name(".sharedos").exists()
            {
                source.distrust()?;
                return Err(stopped(format!(
                    "an earlier project at this path left grants; delete {place} unless they should count, then run `{}`",
                    source.trust_command()
                )));
            }
            if has_grants {
                grants = "Its store has grants from before, which count; see `sharedos grants`.";
            }
        }
        Some(Found::Lost(loss)) => return Err(stopped(loss.with_remedy(place, source))),
        None => {}
    }
    source.trust(&config)?;

    let server = json!({ "command": "sharedos", "args": ["mcp", "--as", "agent:coder", "--config", file.to_string_lossy()] });
    let client = json!({ "mcpServers": { "sharedos": server } });
    if json {
        let (config, store) = (file.to_string_lossy(), place.to_string());
        return show::json(&json!({ "config": config, "store": store, "client": client }));
    }
    say!(
        "Wrote {}. {grants} Next:

  sharedos grant agent:coder @read files:/
  sharedos grant agent:coder @write files:/src --for 8h
  sharedos grant agent:coder request sharedos:/escalation
  sharedos tools --as agent:coder

Grants and the audit trail are kept in {}.

Then give your MCP client this server:

{}",
        show::safe(file.display()),
        show::safe(place),
        show::safe_json(&format!("{client:#}")),
    );
    Ok(())
}
