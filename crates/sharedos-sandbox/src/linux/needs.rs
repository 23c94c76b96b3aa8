//! What a sandbox needs of the machine: finding it, and saying what to do when it is missing.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use sharedos_exec::Programs;

use super::system::System;
use crate::Error;
use crate::error::shortage;
use crate::worktree::common_git_folder;

/// The programs to run outside the sandbox. A confined process can write in the `distrusted` folders.
pub(super) fn programs(distrusted: &[PathBuf]) -> Programs {
    // The main checkout of a linked worktree has agents too.
    let repositories = distrusted.iter().filter_map(|folder| common_git_folder(folder));
    let checkouts = repositories
        .filter(|it| it.ends_with(".git"))
        .filter_map(|it| Some(it.parent()?.to_owned()));
    Programs::outside(&Vec::from_iter(checkouts.chain(distrusted.iter().cloned())))
}

/// Whether a path is one of these, or lies below one, going by names alone.
pub(super) fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

pub(super) fn bubblewrap(distrusted: &[PathBuf]) -> Result<PathBuf, Error> {
    programs(distrusted).system_first().find("bwrap").ok_or_else(|| {
        let remedy = System::this().how_to_install("bubblewrap");
        Error::Unavailable(format!("bubblewrap is missing: there is no `bwrap` on PATH. {remedy}"))
    })
}

/// Says that the bubblewrap on this machine `lacks` an option.
pub(super) fn old_bubblewrap(lacks: &str) -> Error {
    let remedy = System::this().how_to_install("bubblewrap");
    Error::Unavailable(format!(
        "bubblewrap is too old ({lacks}). Your distribution's update may do, and version 0.10 does. \
         {remedy}"
    ))
}

pub(super) fn fuse_device() -> Result<(), Error> {
    let opened = File::options().read(true).write(true).open("/dev/fuse");
    opened.map(drop).map_err(explain_fuse_device)
}

fn explain_fuse_device(error: io::Error) -> Error {
    let remedy = match Errno::from_io_error(&error) {
        Some(Errno::NOENT | Errno::NODEV | Errno::NXIO | Errno::PERM) => {
            System::this().how_to_get_fuse()
        }
        Some(Errno::ACCESS) => "Let users open it with `sudo chmod 666 /dev/fuse`".to_owned(),
        _ => return error.into(),
    };
    Error::Unavailable(format!("/dev/fuse cannot be opened ({error}). {remedy}"))
}

/// Whether an error comes of the machine's load at this moment, and not of how it is set up.
pub(super) fn is_passing(error: &io::Error) -> bool {
    error.kind() == ErrorKind::TimedOut || shortage(error).is_some()
}

/// Explains a helper that could not be run.
pub(super) fn explain_failed_helper(helper: &Path, error: io::Error) -> Error {
    if is_passing(&error) {
        return error.into();
    }
    let remedy = "If it was moved or upgraded just now, start again";
    Error::Unavailable(format!("the helper {helper:?} cannot be started ({error}). {remedy}"))
}

/// Explains a sandbox that ended before it was ready, from what it wrote on standard error.
pub(super) fn explain_failed_start(complaint: &str) -> Error {
    const SIGNS_OF_NO_NAMESPACES: [&str; 6] =
        ["namespace", "uid map", "RTM_NEWADDR", "make / slave", "mount proc", "pivot_root"];
    let complaint = complaint.trim();
    let names_namespaces = SIGNS_OF_NO_NAMESPACES.iter().any(|sign| complaint.contains(sign));
    if names_namespaces && shortage(&complaint).is_none() {
        let remedy = System::this().how_to_allow_namespaces();
        return Error::Unavailable(format!(
            "user namespaces cannot be used ({complaint}). {remedy}"
        ));
    }
    if complaint.contains("Unknown option") {
        return old_bubblewrap(complaint);
    }
    if complaint.is_empty() {
        let problem = "the helper ended without a word. \
            Its `main` must call `run_helper_if_asked` first";
        return Error::Unavailable(problem.into());
    }
    Error::Io(io::Error::other(complaint.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_gets_the_remedy_for_its_own_cause() {
        let device = |errno: Errno| explain_fuse_device(errno.into());
        let helper = |errno: Errno| explain_failed_helper(Path::new("/helper"), errno.into());
        let start = |why| explain_failed_start(&format!("Creating new namespace failed: {why}"));
        let remedies =
            ["modprobe", "chmod", "ulimit -n", "file-max", "ulimit -u", "moved", "sysctl -w user"];
        for (error, remedy) in [
            (device(Errno::NOENT), "modprobe"),
            (device(Errno::ACCESS), "chmod"),
            (device(Errno::MFILE), "ulimit -n"),
            (device(Errno::NFILE), "file-max"),
            (helper(Errno::NOENT), "moved"),
            (helper(Errno::MFILE), "ulimit -n"),
            (helper(Errno::AGAIN), "ulimit -u"),
            (start("Operation not permitted"), "sysctl -w user"),
            (start("Resource temporarily unavailable"), "ulimit -u"),
        ] {
            let text = error.to_string();
            assert_eq!(
                Vec::from_iter(remedies.into_iter().filter(|it| text.contains(it))),
                [remedy]
            );
        }
    }
}
