//! An agent over a real directory: `cargo run --example quickstart [-- DIR]`. It changes nothing.

use serde_json::json;
use sharedos_files::Files;
use sharedos_kernel::Kernel;
use sharedos_policy::{DenyCeiling, DenyRule, DenyRules};
use sharedos_ports::{AccessContext, Capability, CapabilityGrant};
use sharedos_store::{FixedGrants, MemoryAudit};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = Files::open(std::env::args_os().nth(1).unwrap_or(".".into()))?;

    // Ana lets her agent look at everything and write under notes/. Policy keeps secrets from it.
    let (scout, ana) = ("agent:scout".parse()?, "human:ana".parse()?);
    let context =
        AccessContext::new("demo".parse()?, scout, ana, "review".parse()?).enable("files".parse()?);
    let look = Capability::descendants("files:/", ["read", "grep"])?;
    let write = Capability::descendants("files:/notes", ["create"])?;
    let grant = CapabilityGrant::for_context("review".parse()?, &context, [look, write]);
    let rules = DenyRules::new([DenyRule::new("secrets").resources(["files:/**/.env"])])?;

    let audit = MemoryAudit::default();
    let kernel = Kernel::builder(FixedGrants::new([grant]), audit.clone())
        .policy(rules, DenyCeiling)
        .tools(files.tools())
        .build()?;
    let turn = kernel.open_turn(context).await;

    let tools = turn.list_tools().await?;
    println!("Tools: {:?}", tools.iter().map(|tool| &tool.definition().name).collect::<Vec<_>>());

    let call = async |tool: &str, arguments: serde_json::Value| {
        println!("\n{tool} {arguments}");
        let outcome = turn.call(tool.parse()?, arguments).await.outcome;
        println!("  {outcome}");
        Ok::<_, sharedos_ports::InvalidValue>(outcome.into_result().unwrap_or_default())
    };
    let found = call("files.grep", json!({ "path": ".", "pattern": "e", "limit": 1 })).await?;
    if let Some(path) = found.pointer("/matches/0/path") {
        call("files.read", json!({ "path": path, "limit": 1 })).await?;
    }
    call("files.create", json!({ "path": "src/evil.rs", "content": "" })).await?;
    call("files.read", json!({ "path": ".env" })).await?;

    println!("\nAudit trail:");
    audit.events().iter().for_each(|event| println!("  {event}"));
    Ok(())
}
