//! Each way in which the view changes the project. All of them take the kernel's [`Permit`].

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, Timestamps};
use rustix::io::Errno;
use sharedos_kernel::Permit;

use super::disk::HostFile;
use super::tree::Dentry;

pub(super) fn make_folder(_: &Permit, at: &Dentry, mode: u32) -> io::Result<()> {
    Ok(rustix::fs::mkdirat(&at.folder.handle, at.text(), Mode::from_raw_mode(mode & 0o1777))?)
}

pub(super) fn make_special(_: &Permit, at: &Dentry, kind: FileType, mode: u32) -> io::Result<()> {
    let permissions = Mode::from_raw_mode(mode & 0o777);
    Ok(rustix::fs::mknodat(&at.folder.handle, at.text(), kind, permissions, 0)?)
}

pub(super) fn make_symlink(_: &Permit, at: &Dentry, target: &Path) -> io::Result<()> {
    Ok(rustix::fs::symlinkat(target, &at.folder.handle, at.text())?)
}

/// Fails if the name is taken.
pub(super) fn make_file(_: &Permit, at: &Dentry, flags: OFlags, mode: u32) -> io::Result<File> {
    let flags = flags | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let permissions = Mode::from_raw_mode(mode & 0o777);
    Ok(rustix::fs::openat(&at.folder.handle, at.text(), flags, permissions)?.into())
}

pub(super) fn link(_: &Permit, file: &HostFile, at: &Dentry) -> io::Result<()> {
    // What is followed is the entry in `/proc`, which leads to the held file and no further.
    let follow = AtFlags::SYMLINK_FOLLOW;
    Ok(rustix::fs::linkat(CWD, file.path(), &at.folder.handle, at.text(), follow)?)
}

pub(super) fn remove(_: &Permit, at: &Dentry, flags: AtFlags) -> io::Result<()> {
    Ok(rustix::fs::unlinkat(&at.folder.handle, at.text(), flags)?)
}

/// Unless the rename `replaces` a file that has been seen, it fails if `to` has been taken since.
pub(super) fn rename(
    _: &Permit,
    from: &Dentry,
    to: &Dentry,
    mut flags: RenameFlags,
    replaces: bool,
) -> io::Result<()> {
    flags.set(RenameFlags::NOREPLACE, !replaces || !flags.is_empty());
    let (source, target) = (&from.folder.handle, &to.folder.handle);
    match rustix::fs::renameat_with(source, from.text(), target, to.text(), flags) {
        // NFS and many FUSE file systems take no flags.
        Err(Errno::INVAL) if !replaces => {
            Ok(rustix::fs::renameat(source, from.text(), target, to.text())?)
        }
        renamed => Ok(renamed?),
    }
}

/// Opens `file` for writing, or to truncate it.
pub(super) fn open_to_change(_: &Permit, file: &HostFile, flags: OFlags) -> io::Result<File> {
    file.open(flags)
}

/// Changes the content of a file that is open.
pub(super) fn alter<T>(
    _: &Permit,
    file: &File,
    change: impl FnOnce(&File) -> io::Result<T>,
) -> io::Result<T> {
    change(file)
}

pub(super) fn set_mode(_: &Permit, file: &HostFile, mode: u32) -> io::Result<()> {
    file.set_mode(mode)
}

pub(super) fn set_times(_: &Permit, file: &HostFile, times: &Timestamps) -> io::Result<()> {
    Ok(rustix::fs::utimensat(CWD, file.path(), times, AtFlags::empty())?)
}
