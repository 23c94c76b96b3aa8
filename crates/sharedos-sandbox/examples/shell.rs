//! An agent with a confined shell, in a temporary project: `cargo run --example shell`.

use std::error::Error;
use std::fs;

use serde_json::json;
use sharedos_files::Files;
use sharedos_kernel::Kernel;
use sharedos_ports::{AccessContext, Capability, CapabilityGrant};
use sharedos_sandbox::{Sandbox, SandboxOptions};
use sharedos_store::{FixedGrants, MemoryAudit};

fn main() -> Result<(), Box<dyn Error>> {
    // The sandbox starts this program again as its helper, which must have no threads yet.
    sharedos_sandbox::run_helper_if_asked();
    run()
}

#[tokio::main]
async fn run() -> Result<(), Box<dyn Error>> {
    let project = tempfile::tempdir()?;
    let root = project.path().canonicalize()?;
    fs::write(root.join("notes.txt"), "Ship on Friday.")?;
    fs::write(root.join("salaries.txt"), "Ana earns plenty.")?;

    let homes = tempfile::tempdir()?;
    let mut options = SandboxOptions::new(homes.path());
    options.project = Some((root.clone(), Files::open(&root)?));
    let sandbox = Sandbox::new(options);

    // Ana lets her agent run commands, see what files there are, and read one of them.
    let context = AccessContext::new(
        "demo".parse()?,
        "agent:coder".parse()?,
        "human:ana".parse()?,
        "review".parse()?,
    );
    let context = context.enable("shell".parse()?);
    let capabilities = [
        Capability::exact("shell:/", ["run"])?,
        Capability::descendants("files:/", ["list"])?,
        Capability::exact("files:/notes.txt", ["read"])?,
    ];
    let grant = CapabilityGrant::for_context("review".parse()?, &context, capabilities);

    let kernel = Kernel::builder(FixedGrants::new([grant]), MemoryAudit::default())
        .tools([sandbox.tool()?])
        .build()?;
    let turn = kernel.open_turn(context).await;

    for command in ["cat notes.txt", "cat salaries.txt"] {
        let result = turn.call("shell.run".parse()?, json!({ "command": command })).await;
        println!("{}", result.outcome.into_result()?);
    }
    Ok(())
}
