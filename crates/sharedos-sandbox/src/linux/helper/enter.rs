//! The stage that enters the namespaces where the views are mounted, and becomes bubblewrap.
//!
//! It also gives the sandbox its network. Its one message comes with the socket that hears refused
//! connections there, if it could make one.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::statvfs::{FsFlags, statvfs};
use rustix::process::geteuid;

use super::{during, unshare_user_and_mounts};
use crate::linux::channel::Channel;
use crate::linux::net::make_watched_network;

pub(in crate::linux) const STAGE: &str = "--sharedos-sandbox-stage=enter";

/// Ends the paths of the namespaces to enter. Bubblewrap's command line follows.
pub(in crate::linux) const THEN: &str = "--";

pub(super) fn run(mut arguments: impl Iterator<Item = OsString>) -> io::Result<i32> {
    let paths = arguments.by_ref().take_while(|argument| argument != THEN);
    let namespaces = paths.map(File::open).collect::<io::Result<Vec<_>>>()?;
    for namespace in &namespaces {
        setns(namespace, CloneFlags::empty())
            .map_err(during("enter the namespace of the project's mount"))?;
    }

    if geteuid().is_root() {
        if namespaces.is_empty() {
            unshare_user_and_mounts().map_err(during("make a user namespace"))?;
        } else {
            unshare(CloneFlags::CLONE_NEWNS).map_err(during("make a mount namespace"))?;
        }
        protect_devices().map_err(during("make /dev read-only"))?;
    }

    let bubblewrap = arguments.next().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = sharedos_exec::command_at(bubblewrap.as_ref())?;
    let resets = make_watched_network().ok();
    if resets.is_none() {
        command.arg("--unshare-net");
    }
    Channel::from_stdin()?.send(&(), &Vec::from_iter(resets.as_ref().map(AsFd::as_fd)))?;
    Err(during("start bubblewrap")(command.args(arguments).exec()))
}

/// Bubblewrap binds the machine's own `/dev/null` and the like. Root owns those, and needs no
/// capability to change their modes. On a read-only mount it cannot, and they still work.
fn protect_devices() -> nix::Result<()> {
    let current = statvfs("/dev")?.flags();
    let mut flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY;
    // A user namespace may not clear these.
    flags.set(MsFlags::MS_NOSUID, current.contains(FsFlags::ST_NOSUID));
    flags.set(MsFlags::MS_NODEV, current.contains(FsFlags::ST_NODEV));
    flags.set(MsFlags::MS_NOEXEC, current.contains(FsFlags::ST_NOEXEC));
    mount(None::<&str>, "/dev", None::<&str>, flags, None::<&str>)
}
