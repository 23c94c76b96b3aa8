//! The stage that repeats the host's edits through a view's mount, so that Linux tells the file
//! watchers inside. The view knows this process, and only pretends to do what it asks.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;

use nix::sched::{CloneFlags, setns};
use rustix::fs::{
    AtFlags, FileType, Mode, OFlags, ResolveFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT,
};
use serde::{Deserialize, Serialize};

use crate::linux::channel::Channel;

pub(in crate::linux) const STAGE: &str = "--sharedos-sandbox-stage=echo";

const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY);

/// What is to seem to happen to a name.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::linux) enum Gesture {
    MakeFile,
    MakeFolder,
    Touch,
    Remove,
}

#[derive(Serialize, Deserialize)]
pub(in crate::linux) struct Step {
    pub(in crate::linux) gesture: Gesture,
    /// Relative to the mount.
    pub(in crate::linux) folder: String,
    pub(in crate::linux) name: String,
}

/// Receives where the mount is, with the namespaces that lead there. Then it receives one step at a
/// time, and answers when that is done.
pub(super) fn run() -> io::Result<i32> {
    let channel = Channel::from_stdin()?;
    let (mount, namespaces) = channel.receive::<OsString>()?;
    for namespace in namespaces {
        setns(namespace, CloneFlags::empty())?;
    }
    while let Ok((Step { gesture, folder, name }, _)) = channel.receive() {
        // It fails if the name has changed again, which brings another echo.
        let _ = open_folder(&mount, &folder).and_then(|folder| perform(gesture, &folder, &name));
        channel.send(&(), &[])?;
    }
    Ok(0)
}

/// Anywhere but on the view, a gesture would be a real change. So no link is followed.
fn open_folder(mount: &OsString, folder: &str) -> rustix::io::Result<OwnedFd> {
    let root = rustix::fs::open(mount, FOLDER, Mode::empty())?;
    let on_the_view = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
    rustix::fs::openat2(root, folder, FOLDER, Mode::empty(), on_the_view)
}

fn perform(gesture: Gesture, folder: &OwnedFd, name: &str) -> rustix::io::Result<()> {
    match gesture {
        Gesture::MakeFile => {
            rustix::fs::mknodat(folder, name, FileType::RegularFile, Mode::RUSR, 0)
        }
        Gesture::MakeFolder => rustix::fs::mkdirat(folder, name, Mode::RUSR),
        Gesture::Remove => rustix::fs::unlinkat(folder, name, AtFlags::empty()),
        Gesture::Touch => {
            // With this one time alone, Linux reports a write and not a change of attributes.
            let [last_access, last_modification] =
                [UTIME_OMIT, UTIME_NOW].map(|tv_nsec| Timespec { tv_sec: 0, tv_nsec });
            let times = Timestamps { last_access, last_modification };
            rustix::fs::utimensat(folder, name, &times, AtFlags::SYMLINK_NOFOLLOW)
        }
    }
}
