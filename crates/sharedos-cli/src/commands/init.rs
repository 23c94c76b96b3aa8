//! `sharedos init`

use std::io::{ErrorKind, Write};

use serde_json::json;

use crate::config::{Source, TEMPLATE};
use crate::failure::{Result, usage};
use crate::{host, show};

pub(super) fn run(source: &Source, json: bool) -> Result {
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
    let (config, known) = (source.read()?, source.trusted().is_ok_and(|it| it.is_some()));
    // Trusting it would also trust a store that came with the folder.
    if config.settings.has_store_file() && !known && std::env::var_os("SHAREDOS_STORE").is_none() {
        let review = source.trust_command();
        return Err(usage(format!(
            "wrote {}, but a store exists already; delete .sharedos unless its grants are yours, then run `{review}`",
            file.display()
        )));
    }
    source.trust(&config)?;

    let server = json!({ "command": "sharedos", "args": ["mcp", "--as", "agent:coder", "--config", file.to_string_lossy()] });
    let client = json!({ "mcpServers": { "sharedos": server } });
    if json {
        return show::json(&json!({ "config": file.to_string_lossy(), "client": client }));
    }
    say!(
        "Wrote {}. Nothing is allowed yet. Next:

  sharedos grant agent:coder @read files:/
  sharedos grant agent:coder @write files:/src --for 8h
  sharedos grant agent:coder request sharedos:/escalation
  sharedos tools --as agent:coder

Then give your MCP client this server:

{}",
        show::safe(file.display()),
        show::safe_json(&format!("{client:#}")),
    );
    Ok(())
}
