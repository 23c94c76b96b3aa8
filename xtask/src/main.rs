//! The workspace's development tasks, run as `cargo xtask TASK`.
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]

mod bench;
mod cargo;
mod clients;
mod codegen;
mod confinement;
mod conformance;
mod fuzz;
mod interop;
mod lint;
mod packages;
mod peers;
mod screenshot;
mod test;

use std::process::ExitCode;

use cargo::Cargo;

const USAGE: &str = "\
Usage: cargo xtask TASK [--locked] [--complete]

Tasks:
  test               Run every test of the workspace and the packages, and the code in the docs
  test --packages    Test only the Python and npm packages
  lint               Run rustfmt, clippy, rustdoc and the scripts' linters, with warnings denied
  conformance        Run the matrix; add --row ID, --json, or one of --python, --node and --command PROGRAM
  package [--debug]  Build the wheels and the npm tarballs for this platform into target/packages
  bench [GROUP...]   Measure against the peers; add --json for the ratios alone
  clients [NAME...]  Drive Claude Code, Codex, Gemini CLI and opencode with a scripted model
  interop            Run the client scenarios of MCP's conformance suite; add --scenario NAME for one
  fuzz [TARGET...]   Fuzz each parser for a minute; add -max_total_time=SECONDS for longer
  screenshot         Take the README's picture of the console
  codegen [--check]  Write the generated files, or fail if one is stale

Options:
  --locked    Fail if Cargo.lock is out of date
  --complete  Fail, and leave nothing out, if this machine cannot confine a process";

fn main() -> ExitCode {
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|word| word.display().to_string()).collect();
    let mut words: Vec<_> = arguments.iter().map(String::as_str).collect();
    let cargo = Cargo { locked: words.contains(&"--locked") };
    let must_be_complete = words.contains(&"--complete");
    words.retain(|word| !["--locked", "--complete"].contains(word));

    if must_be_complete && let Err(error) = confinement::require(&cargo) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }

    let outcome = match words.as_slice() {
        ["test"] => test::run(&cargo, false),
        ["test", "--packages"] => test::run(&cargo, true),
        ["lint"] => lint::run(&cargo),
        ["conformance", options @ ..] => conformance::run(&cargo, options),
        ["package"] => packages::package(&cargo, false).map(drop),
        ["package", "--debug"] => packages::package(&cargo, true).map(drop),
        ["bench", options @ ..] => bench::run(&cargo, options),
        ["clients", options @ ..] => clients::run(&cargo, options),
        ["interop", options @ ..] => interop::run(&cargo, options),
        ["fuzz", words @ ..] => fuzz::run(words),
        ["screenshot"] => screenshot::run(&cargo),
        ["codegen"] => codegen::run(&cargo, false),
        ["codegen", "--check"] => codegen::run(&cargo, true),
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
