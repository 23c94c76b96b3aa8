//! The system calls that would reach past the namespaces.
//!
//! Unix sockets are left alone: asyncio needs them, and the machine's own are out of reach.

use std::collections::BTreeMap;
use std::io;

use nix::libc;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// On x86-64, each call has a second number with this bit set, for the x32 ABI.
const X32: i64 = 0x4000_0000;
const X32_IOCTL: i64 = X32 | 514;

/// Filters this thread, and all that it starts. A call of another architecture kills its process.
pub(super) fn install() -> io::Result<()> {
    let program = compile().map_err(io::Error::other)?;
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

fn compile() -> Result<BpfProgram, BackendError> {
    let typing = vec![argument_is(1, libc::TIOCSTI as _)?, argument_is(1, libc::TIOCLINUX as _)?];
    let always = Vec::new;
    let mut refused = BTreeMap::from([
        (libc::SYS_ioctl, typing.clone()),
        // A virtual machine's sockets to its host belong to no network namespace.
        (libc::SYS_socket, vec![argument_is(0, libc::AF_VSOCK as _)?]),
        // What a ring does passes no filter.
        (libc::SYS_io_uring_setup, always()),
        (libc::SYS_io_uring_enter, always()),
        (libc::SYS_io_uring_register, always()),
        // The user's keyrings are inherited.
        (libc::SYS_add_key, always()),
        (libc::SYS_keyctl, always()),
        (libc::SYS_request_key, always()),
    ]);
    if cfg!(target_arch = "x86_64") {
        for (number, rules) in refused.clone() {
            refused.insert(X32 | number, rules);
        }
        refused.insert(X32_IOCTL, typing);
    }
    let refusal = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, architecture)?.try_into()
}

/// Compares the lower 32 bits, since Linux ignores the rest of these arguments.
fn argument_is(index: u8, value: u64) -> Result<SeccompRule, BackendError> {
    let condition = SeccompCondition::new(index, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value)?;
    SeccompRule::new(vec![condition])
}
