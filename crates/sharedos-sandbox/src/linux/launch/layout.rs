//! Works out which of the machine's paths a sandbox shows, and which it covers.
//!
//! Everything is bound at its real path, so a path has one name to cover. Another name for it becomes
//! a symbolic link.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use sharedos_exec::leads_through;

use super::machine::Machine;
use super::{Launch, OWN_FOLDER};
use crate::Error;
use crate::linux::needs::is_within;
use crate::linux::rest_of_tree::RestOfTree;

/// What is put at a path.
#[derive(Debug)]
pub(super) enum MountPoint {
    /// The machine's own file or folder, read-only.
    Shown,
    /// A read-only copy of one of the machine's files in `/etc`, which is sooner made than a mount.
    Copied,
    /// A symbolic link to this real path.
    Link(PathBuf),
    EmptyFolder,
    EmptyFile,
    View {
        index: usize,
        is_read_only: bool,
    },
}

#[derive(Debug)]
pub(super) struct Layout {
    /// A folder sorts before all that is in it, which is the order of mounting.
    pub(super) entries: BTreeMap<PathBuf, MountPoint>,
    /// The real paths that nothing read-only may show, the project's among them.
    pub(super) hidden: Vec<PathBuf>,
}

impl Layout {
    pub(super) fn new(machine: &Machine, launch: &Launch<'_>) -> Result<Self, Error> {
        let views = launch.mounts.map(|mounts| mounts.targets()).unwrap_or_default();
        // The rest of the work tree has no file of the host's, but what is asked for is shown in it.
        let top = launch.git.rest_of_tree.map(RestOfTree::top);
        let of_the_host = views.iter().filter(|target| Some(*target) != top.as_ref());
        let hidden = real_paths(launch.hidden.iter().chain(of_the_host).chain([&launch.home]));
        let mut layout = Self { entries: BTreeMap::new(), hidden };

        for path in &launch.read {
            check_readable(path)?;
        }
        let mut wanted = BTreeMap::new();
        let mut links = BTreeMap::new();
        let for_git = launch.git.settings.files.iter().filter(|path| check_readable(path).is_ok());
        let asked_for = real_paths(&launch.read);
        for path in machine.shown().iter().chain(&launch.read).chain(for_git) {
            let Ok(real) = fs::canonicalize(path) else { continue };
            let is_link = real != *path;
            // A link in the project is the agent's to point anywhere.
            let is_hidden = is_within(&real, &layout.hidden)
                || (is_link && leads_through(path, &layout.hidden));
            if is_hidden || is_socket(&real) {
                continue;
            }
            if is_link && !path.components().any(|part| part == Component::ParentDir) {
                links.insert(path.components().collect::<PathBuf>(), real.clone());
            }
            let is_copied = is_plain_setting(&real) && !asked_for.contains(&real);
            wanted.insert(real, if is_copied { MountPoint::Copied } else { MountPoint::Shown });
        }

        // A hook that links into the project gets no mount, so the view judges what it leads to.
        for path in &launch.git.settings.files {
            if !is_within(path, &layout.hidden)
                && let Some(target) = link_into(views, path)
            {
                links.entry(path.clone()).or_insert(target);
            }
        }

        for path in real_paths(&machine.private()) {
            if !asked_for.contains(&path) {
                wanted.insert(path.clone(), cover_for(&path));
            }
        }
        for path in layout.hidden.iter().chain(&listening_sockets(&wanted)?) {
            wanted.insert(path.clone(), cover_for(path));
        }
        for (index, target) in views.iter().enumerate() {
            let is_read_only = launch.git.borrowed.contains(target) || Some(target) == top.as_ref();
            wanted.insert(target.clone(), MountPoint::View { index, is_read_only });
        }

        for (path, mut entry) in wanted {
            if let (MountPoint::Copied, Some(MountPoint::View { .. })) =
                (&entry, layout.nearest(&path))
            {
                entry = MountPoint::Shown;
            }
            let is_shown = matches!(layout.nearest(&path), Some(MountPoint::Shown));
            let changes_something = match entry {
                MountPoint::Shown | MountPoint::Copied => !is_shown,
                MountPoint::EmptyFolder | MountPoint::EmptyFile => is_shown,
                MountPoint::View { .. } | MountPoint::Link(_) => true,
            };
            if changes_something {
                layout.entries.insert(path, entry);
            }
        }
        for (path, real) in links {
            // Inside anything that is bound, the machine's own link is there already.
            if matches!(layout.nearest(&path), None | Some(MountPoint::EmptyFolder)) {
                layout.entries.insert(path, MountPoint::Link(real));
            }
        }
        Ok(layout)
    }

    /// Puts a link at `path` if nothing else is there or below, and says whether it did.
    pub(super) fn add_link(&mut self, path: &Path, target: &Path) -> bool {
        let is_free = matches!(self.nearest(path), None | Some(MountPoint::EmptyFolder))
            && !self.entries.keys().any(|other| other.starts_with(path))
            && !path.components().any(|part| part == Component::ParentDir);
        if is_free {
            self.entries.insert(path.to_owned(), MountPoint::Link(target.to_owned()));
        }
        is_free
    }

    /// Whether a path of the machine can be there inside.
    pub(super) fn shows(&self, path: &Path) -> bool {
        matches!(
            self.nearest(path),
            Some(
                MountPoint::Shown
                    | MountPoint::Copied
                    | MountPoint::Link(_)
                    | MountPoint::View { .. }
            )
        )
    }

    /// Whether a folder of the machine, or a file directly in it, can be there inside.
    pub(super) fn shows_any_of(&self, folder: &Path) -> bool {
        let mut inside = self.entries.keys().filter(|path| path.parent() == Some(folder));
        self.shows(folder) || inside.any(|path| self.shows(path) && path.is_file())
    }

    fn nearest(&self, path: &Path) -> Option<&MountPoint> {
        path.ancestors().find_map(|folder| self.entries.get(folder))
    }
}

/// Refuses a path that would replace one of the sandbox's own folders.
fn check_readable(path: &Path) -> Result<(), Error> {
    if !path.is_absolute() {
        return Err(Error::Invalid(format!("{path:?} cannot be read: give its whole path")));
    }
    let Ok(real) = fs::canonicalize(path) else { return Ok(()) };
    let own_folders = [OWN_FOLDER, "/etc", "/tmp", "/var/tmp", "/dev/shm"];
    let holds_own_folder = own_folders.iter().any(|own| Path::new(own).starts_with(&real));
    if holds_own_folder || real.starts_with("/proc") {
        let remedy = "Name only the files or folders that the program needs";
        return Err(Error::Invalid(format!(
            "{path:?} cannot be read, since the sandbox has folders of its own there. {remedy}"
        )));
    }
    Ok(())
}

/// What a link must hold inside to lead where `link` does, if that is through one of `views`.
fn link_into(views: &[PathBuf], link: &Path) -> Option<PathBuf> {
    let target = link.parent()?.join(link.read_link().ok()?);
    let real = fs::canonicalize(link).ok().filter(|real| is_within(real, views));
    leads_through(link, views).then(|| real.unwrap_or(target))
}

fn real_paths<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    paths.into_iter().filter_map(|path| fs::canonicalize(path).ok()).collect()
}

fn cover_for(path: &Path) -> MountPoint {
    if path.is_dir() { MountPoint::EmptyFolder } else { MountPoint::EmptyFile }
}

fn is_plain_setting(path: &Path) -> bool {
    let is_plain = |file: fs::Metadata| file.is_file() && file.mode() & 0o111 == 0;
    path.starts_with("/etc") && fs::metadata(path).is_ok_and(is_plain)
}

fn is_socket(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.file_type().is_socket())
}

/// The machine's unix sockets that lie in shown folders. A read-only mount does not stop a connection.
fn listening_sockets(wanted: &BTreeMap<PathBuf, MountPoint>) -> io::Result<Vec<PathBuf>> {
    let table = match fs::read("/proc/net/unix") {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        table => table?,
    };
    let mut paths = Vec::new();
    for line in table.split(|byte| *byte == b'\n') {
        // The path is the last column, and no other holds a slash. An `@` starts an abstract name.
        let start = line.iter().position(|byte| matches!(byte, b'/' | b'@'));
        if let Some(name) = start.and_then(|start| line.get(start..))
            && name.starts_with(b"/")
        {
            paths.push(PathBuf::from(OsStr::from_bytes(name)));
        }
    }
    paths.sort();
    paths.dedup();
    let mut sockets = real_paths(&paths);
    sockets.retain(|path| path.ancestors().any(|folder| wanted.contains_key(folder)));
    sockets.retain(|path| is_socket(path));
    Ok(sockets)
}
