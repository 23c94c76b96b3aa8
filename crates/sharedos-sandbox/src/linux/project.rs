//! What a process may do in the project as a whole, and the folders that it gets directly.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, mkdirat, openat};
use rustix::io::Errno;
use sharedos_files::journal::file_at;
use sharedos_kernel::{Answer, Process};
use sharedos_ports::{Extent, ResourcePath, ResourceRef};

use super::pause::known;
use super::view::{Act, FILES};
use super::{hard_links, needs};
use crate::error::Error;
use crate::options::SandboxOptions;

/// Whether the process may do anything at all in the project. In an outage it says yes. It may block.
pub(super) fn is_visible_to(process: &Process) -> bool {
    let root = ResourceRef::new(FILES, ResourcePath::default());
    Act::ALL.into_iter().any(|act| process.would_reach(&act.action(), &root) != Answer::No)
}

/// The folders in which a process may be able to write.
pub(super) fn agents_folders(options: &SandboxOptions) -> Vec<PathBuf> {
    let root = options.project.as_ref().map(|(root, _)| root.clone());
    let repository = options.outer_repository().map(|it| it.folder);
    [root, repository, options.homes.canonicalize().ok()].into_iter().flatten().collect()
}

/// Whether the process may read the file at `path` below the root. In an outage it says no. It may block.
pub(super) fn may_read(process: &Process, path: &str) -> bool {
    file_at(path).is_some_and(|file| process.would(&Act::Read.on(&file)) == Answer::Yes)
}

/// Whether unbounded grants let the process read and write all of `folder`, and that raises no
/// label, which only the view could do. It may block.
pub(super) fn may_use_directly(process: &Process, folder: &ResourcePath) -> io::Result<bool> {
    for act in Act::ALL {
        let wanted =
            act.on(&ResourceRef::new(FILES, folder.clone())).with_extent(Extent::EachEntry);
        if !known(process.would_freely(&wanted))? || known(process.is_labelled(&wanted))? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Opens a direct folder, through no link, and makes it if it is missing. It gives none, and logs why,
/// if a write in the folder could change a file outside it.
pub(super) fn open_direct(
    options: &SandboxOptions,
    root: &Path,
    folder: &ResourcePath,
) -> Result<Option<(OwnedFd, PathBuf)>, Error> {
    let path: PathBuf =
        root.iter().chain(folder.iter().map(|name| name.as_str().as_ref())).collect();
    let mut own_files = options.never_visible.iter().chain(&options.read_only);
    if folder.is_empty() || own_files.any(|own| own.starts_with(&path) || path.starts_with(own)) {
        let problem = "cannot be direct, since it is the root or holds the host's own files";
        return Err(Error::Invalid(format!("the folder {folder} {problem}")));
    }

    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let unusable = |errno: Errno| {
        if needs::is_passing(&errno.into()) {
            return Error::Io(errno.into());
        }
        let remedy = "make it a real folder, with no link on the way";
        Error::Invalid(format!("the direct folder {folder} cannot be opened ({errno}); {remedy}"))
    };
    let mut opened = openat(CWD, root, flags, Mode::empty()).map_err(unusable)?;
    for name in folder.iter() {
        match mkdirat(&opened, name.as_str(), Mode::from_raw_mode(0o777)) {
            Ok(()) | Err(Errno::EXIST) => {}
            Err(errno) => return Err(unusable(errno)),
        }
        opened = openat(&opened, name.as_str(), flags, Mode::empty()).map_err(unusable)?;
    }
    let reason = match hard_links::leading_out_of(&opened) {
        Ok(None) => return Ok(Some((opened, path))),
        Ok(Some(file)) => format!(
            "{:?} has a hard link outside it. Have your package manager copy files, not link them",
            path.join(file)
        ),
        Err(error) => format!("it cannot be searched for hard links ({error})"),
    };
    tracing::warn!("files:{folder} is not direct for this program, and so is slower: {reason}");
    Ok(None)
}
