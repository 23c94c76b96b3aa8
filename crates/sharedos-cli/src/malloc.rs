//! Keeps a gateway from holding on to the buffers of commands that have ended.
//!
//! The FUSE library allocates 16 MiB for each sandbox and touches little of it. Once glibc has freed
//! one such block it takes the next from its heap, clears all of it, and seldom gives it back. A fixed
//! threshold prevents that, and safe Rust can set one only through the environment of a new program.

use std::env;
use std::os::unix::process::CommandExt;

const THRESHOLD: (&str, &str) = ("MALLOC_MMAP_THRESHOLD_", "8388608");
const LONG_LIVED: [&str; 2] = ["mcp", "serve"];

/// Replaces this process with the same command under the threshold. If that fails, it goes on without.
#[expect(clippy::disallowed_methods, reason = "it is this very program, in its own environment")]
pub(crate) fn restart_if_long_lived() {
    let (variable, bytes) = THRESHOLD;
    let mut words = env::args_os().take_while(|word| word != "--");
    if cfg!(target_env = "gnu")
        && env::var_os(variable).is_none()
        && words.any(|word| LONG_LIVED.iter().any(|command| word == *command))
        && let Ok(program) = env::current_exe()
    {
        let mut again = std::process::Command::new(program);
        drop(again.args(env::args_os().skip(1)).env(variable, bytes).exec());
    }
}
