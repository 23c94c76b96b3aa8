//! Replacing a file in one step, by way of a staging name in its folder.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;

use rustix::fs::{self as sys, AtFlags, Mode, OFlags};

use super::disk::Reached;
use crate::path::STAGING;

/// A restored file is the owner's, so it gets no bit that would run it as them.
pub(super) const HARMLESS: u32 = 0o1777;

/// Has `stage` make the staging name, and `commit` run the rename that it is given.
pub(super) fn replace(
    at: &Reached<'_>,
    stage: impl FnOnce(&OwnedFd) -> io::Result<()>,
    commit: impl FnOnce(&dyn Fn() -> io::Result<()>) -> io::Result<()>,
) -> io::Result<()> {
    // The file tools use the same staging name, under the same lock.
    sys::flock(&at.folder, sys::FlockOperation::LockExclusive)?;
    let clear = || sys::unlinkat(&at.folder, STAGING, AtFlags::empty()).unwrap_or_default();
    clear();
    let rename = || Ok(sys::renameat(&at.folder, STAGING, &at.folder, at.name)?);
    stage(&at.folder).and_then(|()| commit(&rename)).inspect_err(|_| clear())
}

/// The file gets the present time, so that build tools notice it.
pub(super) fn stage_file(folder: &OwnedFd, mut content: impl Read, mode: u32) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(sys::openat(folder, STAGING, flags, as_mode(0o600))?);
    io::copy(&mut content, &mut file)?;
    Ok(sys::fchmod(&file, as_mode(mode & HARMLESS))?)
}

pub(super) fn as_mode(mode: u32) -> Mode {
    Mode::from_raw_mode(mode as sys::RawMode)
}
