//! Reviewing and undoing what was changed in the root.
//!
//! None of it needs a trusted configuration, since that may be what an agent has broken.

pub mod comparison;
mod git;
mod order;
mod protected_commits;

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use sharedos_admin::text::safe;
use sharedos_admin::{Acting, Error, ErrorKind, Result};
use sharedos_files::Journal;
use sharedos_files::journal::{
    Author, Diff, Left, Obstacle, RefDiff, Selection, UndoPlan, Undone, is_object_id,
};
use sharedos_ports::{
    AuditEvent, AuditKind, AuditOutcome, Digest, Id, Identity, Purpose, Source, Timestamp,
    UndoStart,
};

pub use self::git::Commit;
use self::git::{made_since, start_of};
pub use self::protected_commits::ProtectedCommit;
use crate::host::Host;

const MAX_COMMITS: usize = 20;

/// The commits that a branch has gained.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Commits {
    /// The newest 20, newest first.
    pub listed: Vec<Commit>,
    /// Whether there are more.
    pub has_more: bool,
}

impl Host {
    /// The net changes of `selection`.
    pub async fn diff(&self, selection: &Selection) -> Result<Diff> {
        let (journal, root) = (self.undo_journal()?, self.root()?.to_owned());
        let selection = selection.clone();
        blocking(move || journal.diff(&root, &selection)).await
    }

    /// For each ref of `diff`, the commits that it has gained. There are none to give for one that is
    /// no local branch or detached `HEAD`, or if git cannot tell.
    pub async fn commits_in(&self, diff: &Diff) -> Result<Vec<Option<Commits>>> {
        let git = self.git_in(self.root()?);
        let ranges: Vec<_> = diff.refs.iter().map(|it| gained_by(it, start_of(diff))).collect();
        let list = move |range: Option<[String; 2]>| {
            let [tip, limit] = range?;
            let count = format!("--max-count={}", MAX_COMMITS + 1);
            let mut commits = git.commits(&[&count, &tip, &limit])?;
            let has_more = commits.len() > MAX_COMMITS;
            commits.truncate(MAX_COMMITS);
            Some(Commits { listed: commits, has_more })
        };
        blocking(move || Ok(ranges.into_iter().map(list).collect())).await
    }

    /// Plans to take `selection` back. With `force`, what others have changed since goes back too.
    pub async fn plan_undo(&self, selection: &Selection, force: bool) -> Result<UndoPlan> {
        let (journal, root) = (self.undo_journal()?, self.root()?.to_owned());
        let selection = selection.clone();
        blocking(move || journal.plan_undo(&root, &selection, force)).await
    }

    /// Carries `plan` out as the owner's act, and tells `progress` how many of its restores it has
    /// come to. The undo is an entry of the log, and can itself be undone.
    pub async fn undo(
        &self,
        plan: UndoPlan,
        mut progress: impl FnMut(usize) + Send + 'static,
    ) -> Result<Undone> {
        let operator = self.operator();
        let author = self.owner_as_author();

        // As a call is, it is on the record before it runs, so that no crash can hide it.
        let entries = plan.entries.iter().map(|entry| entry.id.clone()).collect();
        let kind = AuditKind::UndoStarted(UndoStart::new(operator.login, entries));
        let identity = Arc::new(author.identity.clone());
        let mut event = AuditEvent::new(kind, AuditOutcome::Succeeded, Timestamp::now(), identity);
        event.operation_id = Some(author.operation_id.clone());
        event.source = Some(Source::Host);
        if !plan.entries.is_empty() {
            self.record_or_keep(event).await;
        }
        let undone = blocking(move || plan.apply(author, &mut progress)).await?;
        // An entry's drafts go with it. An undo must not fail for want of a store.
        if let Err(error) = self.review_offers().await {
            tracing::warn!("a request may still offer drafts that were undone: {}", safe(error));
        }
        Ok(undone)
    }

    pub(crate) fn owner_as_author(&self) -> Author {
        let owner = Acting::new(self.operator().owner, Purpose::literal("administration"));
        Author::new(Identity::from(&self.bare_context(&owner)), Id::random())
    }

    /// How a [`Selection`] names `path`, which is absolute or starts from the current folder. It need
    /// not exist, and no link below the root is followed.
    pub fn path_from_root(&self, path: &Path) -> Result<String> {
        let root = self.root()?;
        let mut whole = PathBuf::new();
        for component in std::path::absolute(path)?.components() {
            match component {
                Component::ParentDir => drop(whole.pop()),
                name => whole.push(name),
            }
            if !whole.starts_with(root) {
                whole = whole.canonicalize().unwrap_or(whole);
            }
        }
        match whole.strip_prefix(root).map(Path::to_str) {
            Ok(Some("")) => Ok(".".to_owned()),
            Ok(Some(below)) => Ok(below.to_owned()),
            Ok(None) => Err(Error::invalid(format!("the path {path:?} is not UTF-8"))),
            Err(_) => Err(Error::invalid(format!(
                "the path {path:?} is outside the root, {root:?}; paths start from the current folder"
            ))),
        }
    }

    pub(crate) fn root(&self) -> Result<&Path> {
        self.settings().root.as_deref().ok_or_else(|| {
            Error::invalid("this project has no files to review or undo; set `root` under [files]")
        })
    }

    pub(crate) fn undo_journal(&self) -> Result<Journal> {
        self.root()?;
        match &self.journal {
            Some(journal) if journal.can_undo() => Ok(journal.clone()),
            Some(_) => Err(Error::invalid(
                "undo is off, so no changes are kept; under [undo], give `keep` a time such as \
                 \"14d\", and for `serve` on PostgreSQL set `folder`",
            )),
            None => Err(Error::invalid(
                "there is no state folder, so no changes are kept; set HOME or XDG_STATE_HOME",
            )),
        }
    }
}

/// The same for two plans only if they would do the same to the same versions of the same files.
/// It is for comparing within one process.
pub fn digest_of_plan(plan: &UndoPlan) -> Digest {
    let UndoPlan { entries, resumes, restores, left, drafts, .. } = plan;
    let ids = Vec::from_iter(entries.iter().map(|entry| &entry.id));
    // Unlike its JSON, a restore's `Debug` has what was found at its path.
    Digest::of_bytes(format!("{:?}", (ids, resumes, restores, left, drafts)))
}

/// Whether a forced undo would restore any of `left`.
pub fn yields_to_force(left: &[Left]) -> bool {
    left.iter().any(|it| matches!(it.obstacle, Obstacle::ChangedSince | Obstacle::BranchMoved))
}

/// The arguments with which `git rev-list` finds what `moved` has gained since `start`.
fn gained_by(moved: &RefDiff, start: Timestamp) -> Option<[String; 2]> {
    // An agent can write anything into a ref's file, such as an option.
    let is_id = |value: &&String| is_object_id(value);
    let is_local = moved.name == "HEAD" || moved.name.starts_with("refs/heads/");
    let tip = moved.after.as_ref().filter(is_id).filter(|_| is_local)?;
    let limit = match moved.before.as_ref().filter(is_id) {
        Some(before) => format!("^{before}"),
        None => made_since(start),
    };
    Some([tip.clone(), limit])
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await.map_err(Error::failed)?;
    outcome.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::new(ErrorKind::NotFound, error),
        io::ErrorKind::InvalidInput => Error::invalid(error),
        _ => error.into(),
    })
}
