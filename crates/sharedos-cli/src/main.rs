//! The `sharedos` command. It reads configuration and wires the crates together; every decision is
//! the kernel's.

#[macro_use]
mod show;

mod advice;
mod args;
mod commands;
mod config;
mod failure;
mod host;
mod mailbox;
mod serve;
mod servers;
mod signals;
mod store;
mod typed;
mod vocabulary;

use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

fn main() -> ExitCode {
    let cli = args::Cli::parse();
    let filter = std::env::var("RUST_LOG").ok().and_then(|filter| filter.parse().ok());
    let filter =
        filter.unwrap_or_else(|| Targets::new().with_target("sharedos", LevelFilter::WARN));
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(filter)
        .init();

    // One caller is served sooner by one thread, which hands nothing over.
    let mut runtime = match cli.command {
        args::Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build();
    let result = runtime.map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(commands::run(cli));
        // A read of standard input would otherwise hold the process open.
        runtime.shutdown_background();
        result
    });
    result.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
