//! What a sandbox needs of the machine: finding it, and saying what to do when it is missing.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::Error;

pub(super) const HOW_TO_ALLOW_NAMESPACES: &str = "Set the sysctl `user.max_user_namespaces` above \
    0, and `kernel.unprivileged_userns_clone` to 1 if it exists. On Ubuntu, enable AppArmor's \
    profile `bwrap-userns-restrict`. In a container, allow them in its seccomp and AppArmor \
    profiles and leave /proc unmasked";

/// Finds a program to run outside the sandbox. One that lies in a `distrusted` folder is passed
/// over: `PATH` often names folders of the project, which a confined process can write to.
pub(super) fn find_program(name: &str, distrusted: &[PathBuf]) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let mut folders: Vec<_> = env::split_paths(&path).filter(|path| path.is_absolute()).collect();
    folders.sort_by_key(|folder| !folder.starts_with("/usr"));
    folders.into_iter().map(|folder| folder.join(name)).find(|program| {
        program.is_file()
            && rustix::fs::access(program, Access::EXEC_OK).is_ok()
            && !leads_through(program, distrusted)
    })
}

/// Whether a path, or a folder on the way to it, really lies in one of these folders.
pub(super) fn leads_through(path: &Path, folders: &[PathBuf]) -> bool {
    let mut steps = path.ancestors().filter_map(|step| fs::canonicalize(step).ok());
    steps.any(|step| is_within(&step, folders))
}

/// Whether a path is one of these, or lies below one, going by names alone.
pub(super) fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

pub(super) fn bubblewrap(distrusted: &[PathBuf]) -> Result<PathBuf, Error> {
    let problem = "bubblewrap is missing: there is no `bwrap` on PATH. \
        Install the package `bubblewrap`, as with `sudo apt install bubblewrap`";
    find_program("bwrap", distrusted).ok_or_else(|| Error::Unavailable(problem.into()))
}

pub(super) fn fuse_device() -> Result<(), Error> {
    let remedy = "Load FUSE with `sudo modprobe fuse` and let users open it with \
        `sudo chmod 666 /dev/fuse`, or start the container with `--device /dev/fuse`";
    match File::options().read(true).write(true).open("/dev/fuse") {
        Ok(_) => Ok(()),
        Err(error) => {
            Err(Error::Unavailable(format!("/dev/fuse cannot be opened ({error}). {remedy}")))
        }
    }
}

pub(super) fn helper_missing(helper: &Path, error: &std::io::Error) -> Error {
    let remedy = "If it was moved or upgraded just now, start again";
    Error::Unavailable(format!("the helper {helper:?} cannot be started ({error}). {remedy}"))
}

/// Explains a sandbox that ended before it was ready, from what it wrote on standard error.
pub(super) fn explain_failed_start(complaint: &str) -> Error {
    const SIGNS_OF_NO_NAMESPACES: [&str; 6] =
        ["namespace", "uid map", "RTM_NEWADDR", "make / slave", "mount proc", "pivot_root"];
    let complaint = complaint.trim();
    if SIGNS_OF_NO_NAMESPACES.iter().any(|sign| complaint.contains(sign)) {
        return Error::Unavailable(format!(
            "user namespaces cannot be used ({complaint}). {HOW_TO_ALLOW_NAMESPACES}"
        ));
    }
    if complaint.contains("Unknown option") {
        let remedy = "Upgrade it to 0.10 or later";
        return Error::Unavailable(format!("bubblewrap is too old ({complaint}). {remedy}"));
    }
    if complaint.is_empty() {
        let problem = "the helper ended without a word. \
            Its `main` must call `run_helper_if_asked` first";
        return Error::Unavailable(problem.into());
    }
    Error::Io(std::io::Error::other(complaint.to_owned()))
}
