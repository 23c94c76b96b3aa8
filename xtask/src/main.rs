//! The workspace's development tasks, run as `cargo xtask TASK`.

mod bench;
mod cargo;
mod codegen;
mod conformance;
mod lint;
mod peers;
mod test;

use std::process::ExitCode;

use cargo::Cargo;

const USAGE: &str = "\
Usage: cargo xtask TASK [--locked]

Tasks:
  test               Run every test of the workspace, and the code in the docs
  lint               Run rustfmt, clippy, rustdoc and the scripts' linters, with warnings denied
  conformance        Run the matrix; add --row ID, --json, or --command PROGRAM to test another kernel
  bench [GROUP...]   Measure against the peers; add --json for the ratios alone
  codegen [--check]  Write the generated files, or fail if one is stale

Options:
  --locked  Fail if Cargo.lock is out of date";

fn main() -> ExitCode {
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|word| word.display().to_string()).collect();
    let mut words: Vec<_> = arguments.iter().map(String::as_str).collect();
    let cargo = Cargo { locked: words.contains(&"--locked") };
    words.retain(|word| *word != "--locked");

    let outcome = match words.as_slice() {
        ["test"] => test::run(&cargo),
        ["lint"] => lint::run(&cargo),
        ["conformance", options @ ..] => conformance::run(&cargo, options),
        ["bench", options @ ..] => bench::run(&cargo, options),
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
