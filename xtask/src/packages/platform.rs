//! The platforms that the packages are built on.

use std::io;

/// This one, as npm's packages name it.
pub(super) fn name() -> io::Result<&'static str> {
    match (cfg!(all(target_os = "linux", target_env = "gnu")), std::env::consts::ARCH) {
        (true, "x86_64") => Ok("linux-x64-gnu"),
        (true, "aarch64") => Ok("linux-arm64-gnu"),
        _ => Err(io::Error::other("they are built only on Linux with glibc, on x86-64 or ARM64")),
    }
}
