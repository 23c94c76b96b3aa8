//! The kernel under the conformance matrix, which `cargo xtask conformance` runs. It is also the
//! model for an adapter of your own.

mod adapter;
mod project;
mod stage;
mod tools;

use std::process::ExitCode;

use adapter::Adapter;

fn main() -> ExitCode {
    sharedos_sandbox::run_helper_if_asked();
    adapter::quieten_faults();
    run()
}

#[tokio::main(flavor = "current_thread")]
async fn run() -> ExitCode {
    let adapter = Adapter { helper: std::env::current_exe().ok(), ..Adapter::default() };
    sharedos_conformance::main(Some(&adapter)).await
}
