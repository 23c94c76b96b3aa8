//! Reaching the paths of an entry, in a tree that an agent has shaped.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cap_std::fs::Permissions;
use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, fstat, openat, readlinkat, statat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::state::{FileState, State};
use crate::path::folders_above;

const MAX_POINTER_BYTES: u64 = 4096;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Disk {
    pub(crate) root: PathBuf,
    /// A repository outside the root, which is judged as `.git`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) git_folder: Option<PathBuf>,
    /// The top of its work tree, if the root is a subfolder of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) top: Option<PathBuf>,
}

/// A git repository that lies outside the root and is judged as its `.git`. The root is a linked
/// worktree, a submodule, or a subfolder of the work tree. Neither path has a link in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OuterRepository {
    /// The folder that has the objects and the refs.
    pub folder: PathBuf,
    /// The top of the work tree: the root, or a folder above it.
    pub top: PathBuf,
}

/// A name in a folder that was reached through no link.
pub(super) struct Reached<'a> {
    pub(super) folder: OwnedFd,
    pub(super) name: &'a str,
}

impl Disk {
    pub(crate) fn new(root: PathBuf, repository: Option<OuterRepository>) -> Self {
        let (git_folder, top) = repository.map(|it| (it.folder, it.top)).unzip();
        Self { top: top.filter(|top| *top != root), root, git_folder }
    }

    /// What git's paths have before those of the root: nothing, or a folder and a slash.
    pub(super) fn below_top(&self) -> String {
        let path = self.top.as_ref().and_then(|top| self.root.strip_prefix(top).ok());
        path.map(|path| format!("{}/", path.display())).unwrap_or_default()
    }

    /// What the file `.git` at the top of the work tree holds, if the repository is outside the root.
    pub(super) fn git_pointer(&self) -> Option<String> {
        self.git_folder.as_ref()?;
        let top = Self::new(self.top.as_ref().unwrap_or(&self.root).clone(), None);
        String::from_utf8(top.read(".git", MAX_POINTER_BYTES).ok()?).ok()
    }

    /// The folder that holds `path`, and the way from there.
    fn split<'a, 'p>(&'a self, path: &'p str) -> (&'a PathBuf, &'p str) {
        match (&self.git_folder, path.strip_prefix(".git/")) {
            (Some(git_folder), Some(below)) => (git_folder, below),
            // A subfolder has no file of that name to point there.
            (Some(git_folder), None) if path == ".git" && self.top.is_some() => (git_folder, "."),
            _ => (&self.root, path),
        }
    }

    /// As [`state`](Self::state) for each of `paths`, and sooner. Each folder on the way must be among
    /// them, or have just been reached through no link.
    pub(super) fn glance(&self, paths: &[&str]) -> Vec<State> {
        let states = paths.iter().map(|path| state_in(CWD, self.on_host(path).as_os_str()));
        let mut states: Vec<_> = states.collect();
        // A folder can be moved onto one that holds links. That fails, but only after this has looked.
        let links = paths.iter().zip(&states).filter(|(_, state)| matches!(state, State::Link(_)));
        let links: HashSet<_> = links.map(|(path, _)| *path).collect();
        for (path, state) in paths.iter().zip(&mut states) {
            let mut folders = folders_above(path);
            if folders.any(|folder| links.contains(folder)) {
                *state = State::Absent;
            }
        }
        states
    }

    pub(super) fn on_host(&self, path: &str) -> PathBuf {
        let (folder, below) = self.split(path);
        folder.join(below)
    }

    /// The repository at `path`. For `.git` that is never the file which points to it. It fails if a
    /// link is on the way.
    pub(super) fn git_folder_on_host(&self, path: &str) -> io::Result<PathBuf> {
        self.reach(&format!("{path}/HEAD"))?;
        Ok(self.on_host(&format!("{path}/")))
    }

    /// The reverse of [`on_host`](Self::on_host), for a path with no `..`, if that is in the project.
    pub(super) fn path_of(&self, on_host: &Path) -> Option<String> {
        let path = match self.git_folder.as_ref().and_then(|it| on_host.strip_prefix(it).ok()) {
            Some(below) => Path::new(".git").join(below),
            None => on_host.strip_prefix(&self.root).ok()?.to_owned(),
        };
        Some(path.to_str()?.trim_end_matches('/').to_owned())
    }

    /// What is at `path`. Nothing is, below a link.
    pub(super) fn state(&self, path: &str) -> State {
        match self.reach(path) {
            Ok(reached) => reached.state(),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                State::Absent
            }
            Err(_) => State::Unknown,
        }
    }

    /// Fails with `NotADirectory` if a link is on the way. A damaged journal cannot lead out of the root.
    pub(super) fn reach<'p>(&self, path: &'p str) -> io::Result<Reached<'p>> {
        let (top, below) = self.split(path);
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let mut reached = Reached { folder: openat(CWD, top, flags, Mode::empty())?, name: "." };
        for name in below.split('/').filter(|_| below != ".") {
            if matches!(name, "" | "." | "..") {
                return Err(ErrorKind::InvalidInput.into());
            }
            let folder =
                if reached.name == "." { reached.folder } else { reached.open_folder()? };
            reached = Reached { folder, name };
        }
        Ok(reached)
    }

    /// Opens the regular file at `path` for reading.
    pub(super) fn open(&self, path: &str) -> io::Result<(File, FileState)> {
        self.reach(path)?.open_file()
    }

    /// The first `most` bytes of the regular file at `path`.
    pub(super) fn read(&self, path: &str, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path)?.0.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl Reached<'_> {
    pub(super) fn state(&self) -> State {
        state_in(&self.folder, self.name.as_ref())
    }

    pub(super) fn open_folder(&self) -> io::Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        match openat(&self.folder, self.name, flags, Mode::empty()) {
            Err(Errno::LOOP) => Err(Errno::NOTDIR.into()),
            opened => Ok(opened?),
        }
    }

    /// The names in this folder.
    pub(super) fn names(&self) -> io::Result<Vec<String>> {
        let names = Dir::new(self.open_folder()?)?
            .map(|it| Ok(it?.file_name().to_string_lossy().into_owned()));
        let mut names: Vec<_> = names.collect::<io::Result<_>>()?;
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// Whether a change to this file shows under no other name.
    pub(super) fn is_only_name(&self) -> bool {
        statat(&self.folder, self.name, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|it| it.st_nlink == 1)
    }

    /// Sets the mode of a file or a folder, which need not be readable.
    pub(super) fn set_mode(&self, mode: u32) -> io::Result<()> {
        let folder = cap_std::fs::Dir::from(self.folder.try_clone()?);
        let permissions = Permissions::from_std(std::fs::Permissions::from_mode(mode));
        // Should a link have taken its place just now, this follows it no further than the folder.
        folder.set_permissions(self.name, permissions)
    }

    /// It looks first, because merely opening a device can have an effect.
    pub(super) fn open_file(&self) -> io::Result<(File, FileState)> {
        self.state().as_file().ok_or(ErrorKind::NotFound)?;
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(openat(&self.folder, self.name, flags, Mode::empty())?);
        let state = *State::of(&fstat(&file)?, || None).as_file().ok_or(ErrorKind::NotFound)?;
        Ok((file, state))
    }
}

fn state_in(folder: impl AsFd, name: &std::ffi::OsStr) -> State {
    match statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(file) => State::of(&file, || Some(readlinkat(&folder, name, []).ok()?.into_bytes())),
        Err(Errno::NOENT | Errno::NOTDIR) => State::Absent,
        Err(_) => State::Unknown,
    }
}
