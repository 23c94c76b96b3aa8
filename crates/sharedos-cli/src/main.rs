//! The `sharedos` command: arguments in, text out. The work is done by `sharedos-host` and
//! `sharedos-server`.

#[macro_use]
mod show;

mod args;
mod browser;
mod commands;
mod failure;
mod inside;
mod locate;
mod logging;
mod malloc;
mod open;
mod pager;
mod parse;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    sharedos_host::run_helper_if_asked();
    malloc::restart_if_long_lived();
    sharedos_host::raise_descriptor_limit();
    let ending = if inside::is_in_sandbox() { inside::run() } else { run(args::Cli::parse()) };
    match ending {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

fn run(cli: args::Cli) -> failure::Result {
    logging::start();
    // With one caller a single thread is faster, since no work moves between threads.
    let mut builder = match cli.command {
        args::Command::Serve(_) | args::Command::Console { .. } => {
            tokio::runtime::Builder::new_multi_thread()
        }
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(commands::run(cli));
    // A read of standard input would otherwise hold the process open.
    runtime.shutdown_background();
    result
}
