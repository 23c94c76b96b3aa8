//! The workspace's development tasks, run as `cargo xtask TASK`.

mod cargo;
mod lint;
mod test;

use std::process::ExitCode;

use cargo::Cargo;

const USAGE: &str = "\
Usage: cargo xtask TASK [--locked]

Tasks:
  test  Run every test of the workspace, and the Rust code in the docs
  lint  Run rustfmt, clippy and rustdoc, with warnings denied

Options:
  --locked  Fail if Cargo.lock is out of date";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let mut words: Vec<_> = arguments.iter().map(|word| word.to_str()).collect();
    let cargo = Cargo { locked: words.contains(&Some("--locked")) };
    words.retain(|word| *word != Some("--locked"));

    let outcome = match words.as_slice() {
        [Some("test")] => test::run(&cargo),
        [Some("lint")] => lint::run(&cargo),
        [Some("help" | "--help" | "-h")] => {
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
