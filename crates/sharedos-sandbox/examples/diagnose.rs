//! Prints what keeps this machine from confining a process, and fails if anything does:
//! `cargo run --example diagnose`.

use std::io;
use std::process::ExitCode;

fn main() -> io::Result<ExitCode> {
    sharedos_sandbox::run_helper_if_asked();
    diagnose()
}

#[tokio::main(flavor = "current_thread")]
async fn diagnose() -> io::Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    for finding in sharedos_sandbox::diagnose(&std::env::current_exe()?).await {
        if let Some(problem) = finding.problem {
            println!("{}: {problem}", finding.need);
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}
