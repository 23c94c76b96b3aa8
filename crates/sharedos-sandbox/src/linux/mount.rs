//! The FUSE mounts on which views are served.

mod fusermount;

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use super::channel::{Channel, blocking};
use super::system::System;
use super::{helper, needs};
use crate::Error;

/// Keeps FUSE mounts alive, for any number of launches.
#[derive(Debug)]
pub(crate) struct Mounts {
    /// Where each mount appears inside a sandbox.
    targets: Vec<PathBuf>,
    location: Location,
}

#[derive(Debug)]
enum Location {
    /// A user namespace and its mount namespace, which the rest of the machine does not see.
    Namespaces([OwnedFd; 2]),
    /// A private folder, where only bubblewrap may use namespaces, as under Ubuntu's AppArmor.
    Folder(fusermount::Folder),
}

impl Mounts {
    /// Gives a FUSE device for each target. Each must be served before a launch uses the mounts.
    pub(crate) async fn new(
        helper: &Path,
        targets: Vec<PathBuf>,
    ) -> Result<(Self, Vec<OwnedFd>), Error> {
        let helper = helper.to_owned();
        blocking(move || {
            needs::fuse_device()?;
            fusermount::remove_dead_mounts(&targets);
            let (location, devices) = match mount_in_namespaces(&helper, &targets) {
                Ok(mounted) => mounted,
                Err(Error::Io(refusal)) if !needs::is_passing(&refusal) => {
                    mount_in_folder(&targets, &refusal)?
                }
                Err(error) => return Err(error),
            };
            Ok((Self { targets, location }, devices))
        })
        .await
    }

    pub(super) fn targets(&self) -> &[PathBuf] {
        &self.targets
    }

    /// The namespaces to enter, in order, to reach the mounts.
    pub(super) fn namespaces(&self) -> &[OwnedFd] {
        match &self.location {
            Location::Namespaces(namespaces) => namespaces,
            Location::Folder(_) => &[],
        }
    }

    /// Where the mount for the target with this index lies, in those namespaces.
    pub(super) fn source(&self, index: usize) -> PathBuf {
        match &self.location {
            Location::Namespaces(_) => helper::mount::mount_point(index),
            Location::Folder(folder) => folder.mount_point(index),
        }
    }
}

fn mount_in_namespaces(
    helper: &Path,
    targets: &[PathBuf],
) -> Result<(Location, Vec<OwnedFd>), Error> {
    let (channel, theirs) = Channel::pair()?;
    let run = || {
        let mut stage = helper::command(helper, helper::mount::STAGE)?;
        stage.args(targets).stdin(theirs);
        helper::output(stage)
    };
    let output = run().map_err(|error| needs::explain_failed_helper(helper, error))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(complaint.trim()).into());
    }
    let ((), descriptors) = channel.receive().map_err(|error| {
        if needs::is_passing(&error) { error.into() } else { needs::explain_failed_start("") }
    })?;
    let mut descriptors = descriptors.into_iter();
    match (descriptors.next(), descriptors.next()) {
        (Some(user), Some(mounts)) if descriptors.len() == targets.len() => {
            Ok((Location::Namespaces([user, mounts]), descriptors.collect()))
        }
        _ => Err(io::Error::other("the helper sent too few descriptors").into()),
    }
}

fn mount_in_folder(
    targets: &[PathBuf],
    refusal: &io::Error,
) -> Result<(Location, Vec<OwnedFd>), Error> {
    match fusermount::Folder::mount(targets) {
        Ok((folder, devices)) => Ok((Location::Folder(folder), devices)),
        Err(error) if needs::is_passing(&error) => Err(error.into()),
        Err(error) => {
            let system = System::this();
            let (install, allow) =
                (system.how_to_install("fuse3"), system.how_to_allow_namespaces());
            Err(Error::Unavailable(format!(
                "FUSE cannot be mounted in a user namespace ({refusal}), \
                 nor by fusermount3 ({error}). {install}, or allow user namespaces. {allow}"
            )))
        }
    }
}
