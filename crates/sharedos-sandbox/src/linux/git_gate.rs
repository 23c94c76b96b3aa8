//! Closes the objects of a repository to a process, if the host finds a secret among them.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use sharedos_kernel::{Answer, Process};
use sharedos_ports::{ReasonCode, ResourcePath, ResourceRef, Segment};

use super::view::{Act, FILES};
use crate::GIT_CLOSED;
use crate::options::GitCheck;

/// What holds the contents of files in a `.git`, or leads to them. A reflog can also hold a password.
const CONTENTS: [&str; 4] = ["objects", "index", "lfs", "logs"];

/// Each repository is checked once for a process, when that first needs it. So no start has to search
/// the project for repositories.
#[derive(Default)]
pub(super) struct GitGate {
    check: Option<GitCheck>,
    /// By the path of each `.git`, why it is closed, if it is.
    checked: Mutex<BTreeMap<Vec<Segment>, Option<String>>>,
}

impl GitGate {
    /// Checks the root's repository at once. It blocks.
    pub(super) fn new(check: Option<GitCheck>, process: &Process) -> Self {
        let gate = Self { check, checked: Mutex::default() };
        let objects = ResourcePath::from([".git", "objects"].map(Segment::literal));
        gate.bars(process, Act::Read, &ResourceRef::new(FILES, objects));
        gate
    }

    /// Whether `act` would read from a repository that is closed. It may block.
    pub(super) fn bars(&self, process: &Process, act: Act, resource: &ResourceRef) -> bool {
        let Some(check) = self.check.as_ref().filter(|_| act == Act::Read) else { return false };
        let Some(git_folder) = repository_of_contents(&resource.path) else { return false };
        let mut checked = self.checked.lock();
        if let Some(finding) = checked.get(git_folder) {
            return finding.is_some();
        }
        // Whoever is refused anyway must not learn of a finding.
        if process.would(&act.on(resource)) == Answer::No {
            return false;
        }
        let finding = check(git_folder);
        let is_closed = finding.is_some();
        if is_closed {
            process.refuse(&act.on(resource), ReasonCode::custom(GIT_CLOSED));
        }
        checked.insert(git_folder.to_vec(), finding);
        is_closed
    }

    /// Why each closed repository is closed.
    pub(super) fn findings(&self) -> Vec<String> {
        self.checked.lock().values().flatten().cloned().collect()
    }
}

/// The `.git` among whose contents `path` is. Case is ignored, since some file systems ignore it.
fn repository_of_contents(path: &[Segment]) -> Option<&[Segment]> {
    let is = |segment: &Segment, name| segment.as_str().eq_ignore_ascii_case(name);
    let (git_folder, below) = path.split_at(path.iter().position(|it| is(it, ".git"))? + 1);
    below.iter().any(|it| CONTENTS.into_iter().any(|name| is(it, name))).then_some(git_folder)
}
