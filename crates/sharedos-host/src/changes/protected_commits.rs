//! Commits that change protected files. The owner's own git writes such a file at a checkout.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::Serialize;
use sharedos_admin::Result;
use sharedos_admin::text::safe;
use sharedos_files::journal::{Changed, Diff, Selection, file_at, is_object_id};

use super::blocking;
use super::git::{Commit, Git, made_since, start_of};
use crate::authority::what_if::is_protected;
use crate::host::Host;

/// A commit that holds a change to a protected file. Escape its paths before you show them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProtectedCommit {
    /// Which.
    #[serde(flatten)]
    pub commit: Commit,
    /// The protected files that it changes.
    pub paths: Vec<String>,
    /// The entry that made it, or the last of those that may have.
    pub entry: String,
}

impl Host {
    /// The commits that were made in `diff` and change a file which the rules keep its authors from
    /// changing, newest first. While the configuration is untrusted, the last trusted rules count.
    pub async fn protected_commits(&self, diff: &Diff) -> Result<Vec<ProtectedCommit>> {
        let mut commits = self.commits_with_paths(self.root()?, diff).await?;
        if commits.is_empty() {
            return Ok(commits);
        }
        let rules = self.rules.last_trusted().await?;
        let mut actors = HashSet::new();
        let authors = diff.entries.iter().map(|entry| &entry.author.identity);
        let authors = authors.filter(|author| actors.insert(&author.actor));
        let contexts: Vec<_> = authors.map(|author| self.context_of(author)).collect();
        let mut verdicts = HashMap::new();
        for ProtectedCommit { paths, .. } in &mut commits {
            paths.retain(|path| {
                *verdicts.entry(path.clone()).or_insert_with(|| {
                    // No rule can speak for a path that is no resource, such as one outside the root.
                    file_at(path).is_none_or(|file| {
                        contexts.iter().any(|context| is_protected(&rules, &file, context))
                    })
                })
            });
        }
        commits.retain(|commit| !commit.paths.is_empty());
        Ok(commits)
    }

    /// As [`protected_commits`](Self::protected_commits), for what one program has `changed`.
    pub(crate) async fn protected_commits_of(
        &self,
        changed: Option<&Changed>,
    ) -> Vec<ProtectedCommit> {
        let Some(changed) = changed.filter(|changed| changed.git > 0) else { return Vec::new() };
        let mut selection = Selection::default();
        selection.id = Some(changed.id.clone());
        let found = async {
            match self.moved_refs(self.root()?, selection).await?.first() {
                Some(diff) => self.protected_commits(diff).await,
                None => Ok(Vec::new()),
            }
        };
        let warn = |error: &_| tracing::warn!("the commits were not examined: {}", safe(error));
        found.await.inspect_err(warn).unwrap_or_default()
    }

    /// The commits that `selection` made in the working tree `root`, that are still on a ref and
    /// that change one of `paths`, newest first.
    pub(crate) async fn commits_holding(
        &self,
        root: &Path,
        selection: Selection,
        paths: &[String],
    ) -> Result<Vec<ProtectedCommit>> {
        let (mut holding, mut seen) = (Vec::new(), HashSet::new());
        for diff in self.moved_refs(root, selection).await? {
            for mut commit in self.commits_with_paths(root, &diff).await?.into_iter().rev() {
                commit.paths.retain(|path| paths.contains(path));
                if !commit.paths.is_empty() && seen.insert(commit.commit.id.clone()) {
                    holding.push(commit);
                }
            }
        }
        let git = self.git_in(root);
        let is_on_no_ref = move |it: &ProtectedCommit| {
            let others = git.commits(&["--max-count=1", &it.commit.id, "--not", "--all"]);
            others.is_some_and(|others| !others.is_empty())
        };
        blocking(move || Ok(holding.into_iter().rev().filter(|it| !is_on_no_ref(it)).collect()))
            .await
    }

    async fn moved_refs(&self, root: &Path, selection: Selection) -> Result<Vec<Diff>> {
        let (journal, root) = (self.undo_journal()?, root.to_owned());
        blocking(move || journal.moved_refs(&root, &selection)).await
    }

    /// The commits that were made in `diff`, each with every path that it changes.
    async fn commits_with_paths(&self, root: &Path, diff: &Diff) -> Result<Vec<ProtectedCommit>> {
        let Some((searches, entry)) = searches_for(diff).zip(diff.entries.last()) else {
            return Ok(Vec::new());
        };
        let (git, entry) = (self.git_in(root), entry.id.clone());
        blocking(move || {
            let mut seen = HashSet::new();
            let found = searches.iter().filter_map(|arguments| {
                git.commits(&Vec::from_iter(arguments.iter().map(String::as_str)))
            });
            let commits: Vec<_> = found.flatten().filter(|it| seen.insert(it.id.clone())).collect();
            let mut changed = changed_paths(&git, &commits).unwrap_or_default();
            let with_paths = |commit: Commit| {
                let paths = changed.remove(&commit.id).unwrap_or_default();
                ProtectedCommit { commit, paths, entry: entry.clone() }
            };
            Ok(commits.into_iter().map(with_paths).collect())
        })
        .await
    }
}

/// Two lists of arguments for `git rev-list`, which between them find what `diff` has committed. One
/// goes by dates, which an agent can forge. The other takes what no other ref has, which misses a
/// commit that has since been merged. Neither takes the older commits of a branch that it merged.
fn searches_for(diff: &Diff) -> Option<[Vec<String>; 2]> {
    // An agent can write anything into a ref's file, such as an option.
    let id = |value: &Option<String>| value.clone().filter(|value| is_object_id(value));
    let local = diff.refs.iter().filter(|moved| !moved.name.starts_with("refs/remotes/"));
    let mut range: Vec<_> = local.filter_map(|moved| id(&moved.after)).collect();
    range.first()?;
    range.insert(0, "--ignore-missing".to_owned());
    range.push("--not".to_owned());
    range.extend(diff.refs.iter().filter_map(|moved| id(&moved.before)));

    let by_date = [vec![made_since(start_of(diff))], range.clone()].concat();
    range.extend(diff.refs.iter().map(|moved| format!("--exclude={}", moved.name)));
    range.push("--glob=refs/*".to_owned());
    Some([by_date, range])
}

/// By the id of each commit. A merge changes what differs from all its parents.
fn changed_paths(git: &Git, commits: &[Commit]) -> Option<HashMap<String, Vec<String>>> {
    let ids: String = commits.iter().map(|commit| format!("{}\n", commit.id)).collect();
    let command = ["diff-tree", "--stdin", "-r", "-c", "--root", "--raw", "--no-renames", "-z"];
    let printed = git.run(&command, &ids)?;
    let (mut changed, mut commit) = (HashMap::<_, Vec<_>>::new(), "");
    let mut fields = printed.split('\0');
    while let Some(field) = fields.next() {
        if field.starts_with(':') {
            changed.entry(commit.to_owned()).or_default().push(git.path_from_root(fields.next()?));
        } else {
            commit = field;
        }
    }
    Some(changed)
}
