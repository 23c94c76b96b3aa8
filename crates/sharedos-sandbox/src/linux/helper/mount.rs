//! The stage that mounts FUSE in namespaces of its own, hands everything to the supervisor and exits.
//!
//! The namespaces then last only as long as their descriptors, so a crash leaves nothing behind.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};

use nix::mount::{MsFlags, mount};
use rustix::process::{getegid, geteuid};

use super::{during, unshare_user_and_mounts};
use crate::linux::channel::Channel;

pub(in crate::linux) const STAGE: &str = "--sharedos-sandbox-stage=mount";

/// The folder that is covered to make room for the mounts. Every machine has it, and no sandbox
/// takes anything from it. Mounting on the project itself would cover its direct folders.
const COVERED: &str = "/dev/pts";

/// Where a mount lies in the stage's mount namespace.
pub(in crate::linux) fn mount_point(index: usize) -> PathBuf {
    Path::new(COVERED).join(index.to_string())
}

/// Makes a mount for each argument. Sends the user and mount namespaces, then a device for each mount.
pub(super) fn run(targets: impl Iterator<Item = OsString>) -> io::Result<i32> {
    let channel = Channel::from_stdin()?;
    unshare_user_and_mounts().map_err(during("make a user namespace"))?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some("tmpfs"), COVERED, Some("tmpfs"), flags, Some("mode=700"))
        .map_err(during("mount in a user namespace"))?;

    let mut files = vec![File::open("/proc/self/ns/user")?, File::open("/proc/self/ns/mnt")?];
    for (index, _target) in targets.enumerate() {
        // Linux wants the device opened in the user namespace that mounts it.
        let device = File::options().read(true).write(true).open("/dev/fuse");
        let device = device.map_err(during("open /dev/fuse"))?;
        let options = format!(
            "fd={},rootmode=40000,user_id={},group_id={}",
            device.as_raw_fd(),
            geteuid().as_raw(),
            getegid().as_raw(),
        );
        let point = mount_point(index);
        fs::create_dir(&point)?;
        mount(Some("sharedos"), &point, Some("fuse.sharedos"), flags, Some(options.as_str()))
            .map_err(during("mount FUSE"))?;
        files.push(device);
    }
    let descriptors: Vec<_> = files.iter().map(File::as_fd).collect();
    channel.send(&(), &descriptors)?;
    Ok(0)
}
