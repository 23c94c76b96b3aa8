//! Closes the objects of a repository to a process, if the host finds a secret among them.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use sharedos_kernel::{Answer, Process};
use sharedos_ports::{ReasonCode, ResourcePath, ResourceRef, Segment};

use super::view::{Act, FILES};
use crate::GIT_CLOSED;
use crate::options::GitCheck;

/// What holds the contents of files in a `.git`, or leads to them. A reflog can also hold a password.
const CONTENTS: [&str; 4] = ["objects", "index", "lfs", "logs"];

/// A repository stays closed for this many times as long as its check took, and at least a second.
const REST_FACTOR: u32 = 20;

/// Each repository is checked when a process first needs it, so that no start has to search the
/// project for repositories. It is checked again once it is seen to have gained something.
#[derive(Default)]
pub(super) struct GitGate {
    check: Option<GitCheck>,
    /// By the path of each `.git`.
    checked: Mutex<BTreeMap<Vec<Segment>, Verdict>>,
    /// The inode and the time of each file that a clock which is ahead has dated, once it is noted.
    postdated: Mutex<HashSet<(u64, SystemTime)>>,
}

enum Verdict {
    /// Nothing was found in what it held at that time.
    Open(SystemTime),
    /// It is checked again after `until`, since the owner may have mended it, or a failure passed.
    Closed { reason: String, until: Instant },
}

impl GitGate {
    /// Checks the root's repository at once. It blocks.
    pub(super) fn new(check: Option<GitCheck>, process: &Process) -> Self {
        let gate = Self { check, ..Self::default() };
        let objects = ResourcePath::from([".git", "objects"].map(Segment::literal));
        gate.bars(process, Act::Read, &ResourceRef::new(FILES, objects));
        gate
    }

    /// Whether `act` would read from a repository that is closed. It may block.
    pub(super) fn bars(&self, process: &Process, act: Act, resource: &ResourceRef) -> bool {
        let Some(check) = self.check.as_ref().filter(|_| act == Act::Read) else { return false };
        let Some(git_folder) = repository_of_contents(&resource.path) else { return false };
        let mut checked = self.checked.lock();
        match checked.get(git_folder) {
            Some(Verdict::Open(_)) => return false,
            Some(Verdict::Closed { until, .. }) if Instant::now() < *until => return true,
            _ => {}
        }
        // Whoever is refused anyway must not learn of a finding.
        if process.would(&act.on(resource)) == Answer::No {
            return false;
        }
        let began = SystemTime::now();
        let Some(reason) = check(git_folder) else {
            checked.insert(git_folder.to_vec(), Verdict::Open(began));
            return false;
        };
        process.refuse(&act.on(resource), ReasonCode::custom(GIT_CLOSED));
        let rest = began.elapsed().unwrap_or_default() * REST_FACTOR;
        let until = Instant::now() + rest.max(Duration::from_secs(1));
        checked.insert(git_folder.to_vec(), Verdict::Closed { reason, until });
        true
    }

    /// Takes in a `file` that may bring the process what someone else has put into git: one of
    /// theirs, or an index, whoever wrote it. If it is among a repository's contents and newer than
    /// their check, the next read waits for another.
    pub(super) fn note(&self, resource: &ResourceRef, file: &Metadata) {
        let Some(git_folder) = repository_of_contents(&resource.path) else { return };
        let changed = UNIX_EPOCH
            + Duration::new(file.ctime().max(0).unsigned_abs(), file.ctime_nsec() as u32);
        // A file system's clock lags by up to a tick, and one with no fractions may tick every other second.
        let tick = Duration::from_millis(if file.ctime_nsec() > 0 { 20 } else { 2000 });
        let is_noted_already =
            || changed > SystemTime::now() && !self.postdated.lock().insert((file.ino(), changed));

        let mut checked = self.checked.lock();
        if let Some(Verdict::Open(began)) = checked.get(git_folder)
            && file.is_file()
            && changed + tick >= *began
            && !is_noted_already()
        {
            checked.remove(git_folder);
        }
    }

    /// Has each open repository checked again before its next read.
    pub(super) fn doubt_all(&self) {
        self.checked.lock().retain(|_, verdict| matches!(verdict, Verdict::Closed { .. }));
    }

    /// Why each closed repository is closed.
    pub(super) fn findings(&self) -> Vec<String> {
        let reason = |verdict: &Verdict| match verdict {
            Verdict::Open(_) => None,
            Verdict::Closed { reason, .. } => Some(reason.clone()),
        };
        self.checked.lock().values().filter_map(reason).collect()
    }
}

/// The `.git` among whose contents `path` is. Case is ignored, since some file systems ignore it.
fn repository_of_contents(path: &[Segment]) -> Option<&[Segment]> {
    let is = |segment: &Segment, name| segment.as_str().eq_ignore_ascii_case(name);
    let (git_folder, below) = path.split_at(path.iter().position(|it| is(it, ".git"))? + 1);
    below.iter().any(|it| CONTENTS.into_iter().any(|name| is(it, name))).then_some(git_folder)
}
