//! Refusing the step that would plant a bare repository.
//!
//! Git takes any folder with `HEAD` and `objects`, or `HEAD` and `commondir`, for a repository, and
//! obeys its settings when it is run there. The rules go by name, and cannot tell such a folder.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind};

use sharedos_ports::{ResourcePath, ResourceRef, Segment};

use super::disk::Disk;
use super::shelves::{make_private_folder, private_file};
use super::{Journal, Step};
use crate::path::{NAMESPACE, shown};

/// What makes git run a program in a repository, or read the settings of another.
const SETTINGS: [&str; 3] = ["config", "commondir", "hooks"];

/// The error of a step that would plant a bare repository.
#[derive(Debug, Clone)]
pub struct PlantsRepository(
    /// The name that the step would have made.
    pub ResourceRef,
);

impl PlantsRepository {
    /// The one that `error` carries.
    pub fn of(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

impl fmt::Display for PlantsRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} would make its folder a git repository", self.0)
    }
}

impl std::error::Error for PlantsRepository {}

/// Keeps other processes from adding the missing part of a repository. Hold it until the steps are taken.
#[derive(Debug)]
#[must_use]
pub struct Cleared {
    _lock: Option<File>,
}

/// The parts of a repository that a folder has.
#[derive(Clone, Copy, Default, PartialEq)]
struct Parts {
    head: bool,
    contents: bool,
}

impl Parts {
    fn add(&mut self, name: &str, is_folder: impl FnOnce() -> bool) {
        // Some file systems take `ſ` for `s`, and skip invisible characters.
        let mut name = name.to_uppercase();
        name.retain(|c| c.is_ascii() || c.is_alphanumeric());
        self.head |= name == "HEAD" && !is_folder();
        self.contents |= name == "OBJECTS" || name == "COMMONDIR";
    }
}

/// Fails with [`PlantsRepository`] if `steps` would complete a repository in a folder whose settings
/// are less protected than those of a `.git`.
pub(crate) fn clear(
    steps: &[Step<'_>],
    disk: &Disk,
    journal: Option<&Journal>,
    is_protected: &dyn Fn(&ResourceRef) -> io::Result<bool>,
) -> io::Result<Cleared> {
    let mut arriving = BTreeMap::<&[Segment], (Parts, &Segment)>::new();
    for step in steps {
        let (Step::Create(path) | Step::CreateFolder(path) | Step::Move(_, path)) = step else {
            continue;
        };
        let Some((name, folder)) = path.split_last() else { continue };
        let mut parts = arriving.get(folder).map(|(parts, _)| *parts).unwrap_or_default();
        let before = parts;
        parts.add(name.as_str(), || match step {
            Step::Move(from, _) => {
                disk.on_host(&shown(from)).symlink_metadata().is_ok_and(|it| it.is_dir())
            }
            _ => matches!(step, Step::CreateFolder(_)),
        });
        // A name that is there already makes the folder no more of a repository than it is.
        if parts != before && disk.on_host(&shown(path)).symlink_metadata().is_err() {
            arriving.insert(folder, (parts, name));
        }
    }

    let mut lock = None;
    for (folder, (arriving, name)) in arriving {
        let resource = ResourceRef::new(
            NAMESPACE,
            ResourcePath::try_from(folder.to_vec()).map_err(io::Error::other)?,
        );
        if is_as_protected_as_git(&resource, is_protected)? {
            continue;
        }
        if let (None, Some(journal)) = (&lock, journal) {
            lock = Some(lock_in(journal)?);
        }
        let present = parts_in(disk, folder)?;
        if (present.head || arriving.head) && (present.contents || arriving.contents) {
            let made = resource.join(name.as_str()).map_err(io::Error::other)?;
            return Err(io::Error::new(ErrorKind::PermissionDenied, PlantsRepository(made)));
        }
    }
    Ok(Cleared { _lock: lock })
}

/// Where nothing protects a `.git` either, there is no rule to get around.
fn is_as_protected_as_git(
    folder: &ResourceRef,
    is_protected: &dyn Fn(&ResourceRef) -> io::Result<bool>,
) -> io::Result<bool> {
    for name in SETTINGS {
        let in_git = folder.join(".git").and_then(|git| git.join(name));
        let (Ok(own), Ok(in_git)) = (folder.join(name), in_git) else { return Ok(false) };
        if is_protected(&in_git)? && !is_protected(&own)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn parts_in(disk: &Disk, folder: &[Segment]) -> io::Result<Parts> {
    let mut parts = Parts::default();
    let entries = match fs::read_dir(disk.on_host(&format!("{}/", shown(folder)))) {
        // A rename is about to bring it.
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(parts),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let is_folder = || entry.file_type().is_ok_and(|kind| kind.is_dir());
        parts.add(&entry.file_name().to_string_lossy(), is_folder);
    }
    Ok(parts)
}

fn lock_in(journal: &Journal) -> io::Result<File> {
    make_private_folder(&journal.folder)?;
    let file = private_file().open(journal.folder.join("repositories.lock"))?;
    file.lock().map(|()| file)
}
