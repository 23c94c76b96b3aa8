//! Which of the owner's tips `HEAD` is built on. Without that, any old or unrelated branch would let an
//! agent roll a file back, or delete it, wherever it is.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

use crate::journal::git::{Commits, Git, Version};

/// The commit at which two others have parted, if they are related.
type Fork = Option<(String, Commits)>;

pub(super) struct Lineage {
    git: Git,
    head: String,
    tips: BTreeSet<String>,
    /// Where the owner left the branch that is checked out.
    own_tip: Option<String>,
    /// As git spells them.
    paths: Vec<String>,
    nearest: OnceCell<Option<BTreeSet<String>>>,
    forks: RefCell<HashMap<(String, String), Option<Fork>>>,
    picked: RefCell<HashMap<String, bool>>,
}

impl Lineage {
    pub(super) fn new(
        git: Git,
        head: String,
        tips: BTreeSet<String>,
        own_tip: Option<String>,
        paths: Vec<String>,
    ) -> Self {
        let (nearest, forks, picked) = Default::default();
        Self { git, head, tips, own_tip, paths, nearest, forks, picked }
    }

    /// Whether `HEAD` takes `version` at `path` from one of the tips `sources`, which all have it, and that
    /// takes back nothing that another tip has brought. `has_it` tells whether a tip has the version.
    pub(super) fn takes(
        &self,
        sources: &BTreeSet<&str>,
        path: &str,
        version: &Version,
        has_it: impl Fn(&str) -> bool,
    ) -> bool {
        let Some(nearest) = self.nearest.get_or_init(|| self.find_nearest()) else { return false };
        let rivals = Vec::from_iter(nearest.iter().chain(&self.own_tip).filter(|it| !has_it(it)));
        let fork_has_it = |a: &str, b: &str| Some(self.version_at_fork(a, b, path)? == *version);
        let (near, far): (Vec<&str>, Vec<&str>) =
            sources.iter().partition(|tip| nearest.contains(**tip));
        near.into_iter().chain(far).any(|tip| {
            rivals.iter().all(|rival| fork_has_it(tip, rival) == Some(false))
                && (nearest.contains(tip)
                    || fork_has_it(tip, &self.head) == Some(true)
                    || self.is_picked(tip))
        })
    }

    /// The tips from which `HEAD` descends by way of no other.
    fn find_nearest(&self) -> Option<BTreeSet<String>> {
        if self.tips.contains(&self.head) {
            return Some(BTreeSet::from([self.head.clone()]));
        }
        let input: String = self.tips.iter().map(|tip| format!("{tip}\n")).collect();
        let beyond = self.ask(&["rev-list", "--stdin"], &format!("{input}^{}\n", self.head))?;
        let beyond = BTreeSet::from_iter(beyond.lines());
        let behind = self.tips.iter().map(String::as_str).filter(|tip| !beyond.contains(tip));
        let behind = Vec::from_iter(behind);
        if behind.is_empty() {
            return Some(BTreeSet::new());
        }
        let nearest = self.ask(&[&["merge-base", "--independent"], &behind[..]].concat(), "")?;
        Some(nearest.lines().map(str::to_owned).collect())
    }

    /// Before unrelated commits, there was nothing.
    fn version_at_fork(&self, a: &str, b: &str, path: &str) -> Option<Version> {
        let mut forks = self.forks.borrow_mut();
        match forks.entry((a.to_owned(), b.to_owned())).or_insert_with(|| self.fork(a, b)) {
            Some(Some((id, commits))) => commits.version(id, path).cloned(),
            Some(None) => Some(Version::Absent),
            None => None,
        }
    }

    fn fork(&self, a: &str, b: &str) -> Option<Fork> {
        // Unlike `merge-base`, this does not fail for unrelated commits.
        let range = self.ask(&["rev-parse", &format!("{a}...{b}")], "")?;
        let Some(id) = range.lines().find_map(|line| line.strip_prefix('^')) else {
            return Some(None);
        };
        let paths = Vec::from_iter(self.paths.iter().map(String::as_str));
        Some(Some((id.to_owned(), Commits::read(&self.git, [id], &paths).ok()?)))
    }

    /// A rebase or a cherry-pick keeps the author, the date and the subject of a commit.
    fn is_picked(&self, tip: &str) -> bool {
        let look = || {
            let list =
                |most, range: &str| self.ask(&["rev-list", "--format=%at %ae %s", most, range], "");
            let own = list("-1", tip)?;
            let own = own.lines().nth(1)?;
            Some(list("-10000", &format!("{tip}..{}", self.head))?.lines().any(|it| it == own))
        };
        *self.picked.borrow_mut().entry(tip.to_owned()).or_insert_with(|| look() == Some(true))
    }

    fn ask(&self, words: &[&str], input: &str) -> Option<String> {
        let printed = self.git.run(&[&["--no-replace-objects"], words].concat(), input.as_bytes());
        Some(String::from_utf8_lossy(&printed.ok()?).into_owned())
    }
}
