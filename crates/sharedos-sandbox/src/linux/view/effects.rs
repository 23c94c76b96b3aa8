//! Each way in which the view changes the project. All of them take the kernel's [`Permit`], and
//! are noted in the process's entry of the journal first.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, Timestamps};
use rustix::io::Errno;
use sharedos_files::journal::{EntryWriter, PlantsRepository, Step, Unkept, file_at};
use sharedos_kernel::Permit;
use sharedos_ports::{ReasonCode, ResourcePath, ResourceRef, Segment};

use super::disk::{HostFile, relative};
use super::judge::{Act, Judge};
use super::tree::{Dentry, Found, Tree};
use crate::{PLANTS_REPOSITORY, UNMAKES_REPOSITORY};

pub(super) struct Effects<'a> {
    _permit: Permit,
    entry: &'a EntryWriter,
    judge: &'a Judge,
    tree: &'a Tree,
}

impl<'a> Effects<'a> {
    pub(super) fn new(
        permit: Permit,
        entry: &'a EntryWriter,
        judge: &'a Judge,
        tree: &'a Tree,
    ) -> Self {
        Self { _permit: permit, entry, judge, tree }
    }

    pub(super) fn make_folder(&self, at: &Dentry, mode: u32) -> io::Result<HostFile> {
        let permissions = Mode::from_raw_mode(mode & 0o1777);
        self.make(at, Step::CreateFolder, mode, || {
            rustix::fs::mkdirat(&at.folder.handle, at.text(), permissions)
        })
    }

    pub(super) fn make_special(
        &self,
        at: &Dentry,
        kind: FileType,
        mode: u32,
    ) -> io::Result<HostFile> {
        let permissions = Mode::from_raw_mode(mode & 0o777);
        self.make(at, Step::Create, mode, || {
            rustix::fs::mknodat(&at.folder.handle, at.text(), kind, permissions, 0)
        })
    }

    pub(super) fn make_symlink(&self, at: &Dentry, target: &Path) -> io::Result<HostFile> {
        self.make(at, Step::Create, 0, || {
            rustix::fs::symlinkat(target, &at.folder.handle, at.text())
        })
    }

    fn make<'d>(
        &self,
        at: &'d Dentry,
        step: fn(&'d [Segment]) -> Step<'d>,
        mode: u32,
        make: impl FnOnce() -> rustix::io::Result<()>,
    ) -> io::Result<HostFile> {
        self.take(&[step(&at.resource.path)], || {
            make()?;
            let mut made = at.file()?.ok_or(Errno::NOENT)?;
            made.undo_umask(mode, &at.folder).map(|()| made)
        })
    }

    /// Fails if the name is taken. The file's handle is open with `flags`.
    pub(super) fn make_file(&self, at: &Dentry, flags: OFlags, mode: u32) -> io::Result<HostFile> {
        let flags = flags | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let permissions = Mode::from_raw_mode(mode & 0o777);
        self.take(&[Step::Create(&at.resource.path)], || {
            let file = rustix::fs::openat(&at.folder.handle, at.text(), flags, permissions)?;
            let mut made = HostFile::of(file)?;
            made.undo_umask(mode, &at.folder).map(|()| made)
        })
    }

    /// Makes a file that holds `bytes`. Fails if the name is taken.
    pub(super) fn make_copy(&self, at: &Dentry, mode: u32, bytes: &mut dyn Read) -> io::Result<()> {
        let mut made = self.make_file(at, OFlags::WRONLY, mode)?;
        self.take(&[Step::Append(&at.resource.path)], || {
            io::copy(bytes, &mut made.handle).map(drop)
        })
    }

    pub(super) fn link(&self, file: &HostFile, at: &Dentry) -> io::Result<()> {
        // What is followed is the entry in `/proc`, which leads to the held file and no further.
        let follow = AtFlags::SYMLINK_FOLLOW;
        self.take(&[Step::Create(&at.resource.path)], || {
            Ok(rustix::fs::linkat(CWD, file.path(), &at.folder.handle, at.text(), follow)?)
        })
    }

    pub(super) fn remove(&self, at: &Dentry, flags: AtFlags) -> io::Result<()> {
        let steps: Vec<_> =
            self.still_written(at).into_iter().chain([Step::Remove(&at.resource.path)]).collect();
        self.take(&steps, || Ok(rustix::fs::unlinkat(&at.folder.handle, at.text(), flags)?))
    }

    /// `moves` has the old and the new name of the file and of all that it holds. Unless the rename
    /// `replaces` a file that has been seen, it fails if `to` has been taken since.
    pub(super) fn rename(
        &self,
        (from, to): (&Dentry, &Dentry),
        moves: &[(ResourceRef, ResourceRef)],
        direct: &[ResourcePath],
        mut flags: RenameFlags,
        replaces: bool,
    ) -> io::Result<()> {
        flags.set(RenameFlags::NOREPLACE, !replaces || !flags.is_empty());
        let (source, target) = (&from.folder.handle, &to.folder.handle);
        let mut steps = Vec::from_iter(self.still_written(to));
        for (from, to) in moves {
            // Another process may change it there directly.
            let enters = |folder: &ResourcePath| {
                to.path.starts_with(folder) && !from.path.starts_with(folder)
            };
            steps.extend(direct.iter().any(enters).then_some(Step::Write(&from.path)));
            steps.push(Step::Move(&from.path, &to.path));
        }
        self.take(&steps, || {
            match rustix::fs::renameat_with(source, from.text(), target, to.text(), flags) {
                // NFS and many FUSE file systems take no flags.
                Err(Errno::INVAL) if !replaces => {
                    Ok(rustix::fs::renameat(source, from.text(), target, to.text())?)
                }
                renamed => Ok(renamed?),
            }
        })
    }

    /// Opens a file for writing, which changes it only if that truncates it.
    pub(super) fn open(&self, found: &Found, flags: OFlags) -> io::Result<File> {
        let open = || found.file.open(flags);
        if flags.contains(OFlags::TRUNC) { self.alter(found, open) } else { open() }
    }

    /// Changes the content of a file.
    pub(super) fn alter<T>(
        &self,
        found: &Found,
        change: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        self.take(&by_each_name(found, Step::Write), change)
    }

    /// Adds to the end of a file.
    pub(super) fn append<T>(
        &self,
        found: &Found,
        change: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        self.take(&by_each_name(found, Step::Append), change)
    }

    pub(super) fn set_mode(&self, found: &Found, mode: u32) -> io::Result<()> {
        self.take(&by_each_name(found, Step::Amend), || found.file.set_mode(mode))
    }

    pub(super) fn set_times(&self, found: &Found, times: &Timestamps) -> io::Result<()> {
        self.take(&by_each_name(found, Step::Amend), || {
            Ok(rustix::fs::utimensat(CWD, found.file.path(), times, AtFlags::empty())?)
        })
    }

    /// A file that is open for writing can still change once its name is gone.
    fn still_written<'d>(&self, at: &'d Dentry) -> Option<Step<'d>> {
        let mut descriptors = self.tree.open_descriptors(self.tree.nodes.child(&at.name)?);
        descriptors.any(|descriptor| descriptor.writes).then_some(Step::Write(&at.resource.path))
    }

    /// It fails with `Unkept::BeingCopied` if a large file has to be copied first.
    fn take<T>(&self, steps: &[Step<'_>], act: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        if let Some(Step::Remove(path) | Step::Move(path, _)) =
            steps.iter().find(|it| it.unmakes_the_repository())
            && self.entry.can_undo()
        {
            let resource = file_at(&relative(path)).ok_or(Errno::ACCESS)?;
            return Err(self.judge.refuse_for(
                ReasonCode::custom(UNMAKES_REPOSITORY),
                Act::Delete,
                &resource,
            ));
        }
        let is_protected = |file: &_| self.judge.is_against_policy(Act::Create, file);
        let on_the_record = |error| match PlantsRepository::of(&error) {
            Some(PlantsRepository(made)) => {
                self.judge.refuse_for(ReasonCode::custom(PLANTS_REPOSITORY), Act::Create, made)
            }
            None => error,
        };
        let _cleared =
            self.entry.refuse_bare_repository(steps, &is_protected).map_err(on_the_record)?;
        let may_discard = |path: &str| self.judge.may_discard(&file_at(path).ok_or(Errno::ACCESS)?);
        let with_errno = |error| match Unkept::of(&error) {
            Some(Unkept::Refused(_)) => Errno::ACCESS.into(),
            _ => error,
        };
        self.entry.prepare(steps, &may_discard).map_err(with_errno)?.act(act)
    }
}

/// A change to a draft is no change to the project.
fn by_each_name<'a>(found: &'a Found, step: fn(&'a [Segment]) -> Step<'a>) -> Vec<Step<'a>> {
    let is_in_project = !found.is_deleted && found.layer.is_host();
    found.resources().filter(|_| is_in_project).map(|resource| step(&resource.path)).collect()
}
