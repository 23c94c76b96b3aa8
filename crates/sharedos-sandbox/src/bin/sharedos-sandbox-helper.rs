//! The helper of a sandbox, for programs that do not call `run_helper_if_asked` themselves.

use std::process::ExitCode;

fn main() -> ExitCode {
    sharedos_sandbox::run_helper_if_asked();
    eprintln!("This program is a part of the SharedOS sandbox, and does nothing by itself.");
    ExitCode::from(2)
}
