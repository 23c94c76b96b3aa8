//! Which names git tracks. Git is asked only when the answer is first needed, and after its index
//! has changed.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};
use std::{env, fs, thread};

use foldhash::HashSet;
use sharedos_ports::Segment;

use super::state::relative;

/// The process can put a FIFO where git expects a file.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Tracked {
    folder: PathBuf,
    /// The inode and the time of the index that `paths` came from.
    version: Option<(u64, SystemTime)>,
    /// Each tracked file, and each folder above one.
    paths: HashSet<String>,
}

impl Tracked {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, version: None, paths: HashSet::default() }
    }

    pub(super) fn includes(&mut self, path: &[Segment]) -> bool {
        let Some(version) = self.index_version() else { return false };
        if self.version != Some(version) {
            // If git fails, its last answer is the best that there is.
            if let Some(listing) = list_files(&self.folder) {
                self.paths = with_folders(&listing);
            }
            self.version = Some(version);
        }
        self.paths.contains(&relative(path))
    }

    fn index_version(&self) -> Option<(u64, SystemTime)> {
        let mut git_folder = self.folder.join(".git");
        if git_folder.is_file() {
            // A linked worktree or a submodule.
            let mut pointer = String::new();
            fs::File::open(&git_folder).ok()?.take(8192).read_to_string(&mut pointer).ok()?;
            git_folder = self.folder.join(pointer.strip_prefix("gitdir:")?.trim());
        }
        let index = fs::metadata(git_folder.join("index")).ok()?;
        Some((index.ino(), index.modified().ok()?))
    }
}

fn with_folders(listing: &[u8]) -> HashSet<String> {
    let mut paths = HashSet::default();
    for mut path in listing.split(|byte| *byte == 0).flat_map(str::from_utf8) {
        while paths.insert(path.to_owned()) {
            let Some((folder, _)) = path.rsplit_once('/') else { break };
            path = folder;
        }
    }
    paths
}

/// This git runs unconfined, so it is kept from running anything that the project could supply.
fn list_files(folder: &Path) -> Option<Vec<u8>> {
    let search_path = env::var_os("PATH")?;
    let is_outside = |programs: &PathBuf| {
        programs.is_absolute() && programs.canonicalize().is_ok_and(|it| !it.starts_with(folder))
    };
    let search_path = env::join_paths(env::split_paths(&search_path).filter(is_outside)).ok()?;
    let mut git = Command::new("git")
        .args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
        .args(["--git-dir=.git", "ls-files", "-z", "--recurse-submodules"])
        .current_dir(folder)
        .env_clear()
        .env("PATH", Some(search_path).filter(|path| !path.is_empty())?)
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_ALLOW_PROTOCOL", "")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;

    let mut output = git.stdout.take()?;
    let (sender, receiver) = mpsc::channel();
    let reading = thread::Builder::new().spawn(move || {
        let mut listing = Vec::new();
        if output.read_to_end(&mut listing).is_ok() {
            let _ = sender.send(listing);
        }
    });
    let listing = reading.ok().and_then(|_| receiver.recv_timeout(PATIENCE).ok());
    if listing.is_none() {
        let _ = git.kill();
    }
    let has_succeeded = git.wait().ok()?.success();
    listing.filter(|_| has_succeeded)
}
