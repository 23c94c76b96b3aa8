//! Searching some of a repository's objects for secrets.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use sharedos_admin::Result;
use sharedos_files::Secret;

use super::git::Git;
use super::repository::Repository;
use super::{Examiner, GitFinding, unchecked};

/// How much is read from git at a time, and so the size of the largest file that can be examined.
const MAX_BYTES: usize = 32 << 20;
/// A larger blob that has no name is taken for something else than a file of secrets.
const MAX_UNNAMED_BYTES: usize = 256 << 10;

/// A folder that has one of these as a word of its name is taken to hold made-up secrets.
const TEST_WORDS: &str = "test tests testing testdata testsuite spec specs e2e fixture fixtures \
    mock mocks example examples sample samples demo demos playground";

/// By the id of the blob that each is about.
pub(super) type Findings = BTreeMap<String, GitFinding>;

/// A blob to read.
struct Suspect {
    id: String,
    size: usize,
    /// The path at which the rules hide it. It has none if it is unreferenced.
    path: Option<PathBuf>,
}

impl Examiner {
    /// Examines the blobs among `ids`. Their names come from the commits among `ids` and from the
    /// index, so the rest of the history is not read.
    pub(super) fn examine(&self, repository: &Repository, ids: &[String]) -> Result<Findings> {
        Ok(self.examine_noting_unnamed(repository, ids)?.0)
    }

    /// Also gives the blobs that had no name, and so were searched for less.
    pub(super) fn examine_noting_unnamed(
        &self,
        repository: &Repository,
        ids: &[String],
    ) -> Result<(Findings, Vec<String>)> {
        let (mut findings, mut unnamed) = (Findings::new(), Vec::new());
        if ids.is_empty() {
            return Ok((findings, unnamed));
        }
        let git = self.git(repository);
        let mut batches = vec![HashMap::new()];
        let mut room = MAX_BYTES;
        for suspect in self.suspects(&git, repository, ids)? {
            unnamed.extend(suspect.path.is_none().then(|| suspect.id.clone()));
            if let Some(path) = suspect.path.as_ref().filter(|_| suspect.size > MAX_BYTES) {
                findings.insert(suspect.id, unchecked(path, "git's copy of it is too large"));
                continue;
            }
            if suspect.size > room {
                batches.push(HashMap::new());
                room = MAX_BYTES;
            }
            room -= suspect.size;
            batches.last_mut().map(|batch| batch.insert(suspect.id, suspect.path));
        }
        for batch in batches.iter().filter(|batch| !batch.is_empty()) {
            git.read(&Vec::from_iter(batch.keys().map(String::as_str)), |id, content| {
                let finding = match batch.get(id) {
                    Some(Some(path)) => finding_at(path, content),
                    _ => Secret::in_unnamed_file(content).map(|secret| GitFinding::Unnamed {
                        repository: repository.git_folder.clone(),
                        object: id.to_owned(),
                        secret,
                    }),
                };
                findings.extend(finding.map(|finding| (id.to_owned(), finding)));
            })?;
        }
        Ok((findings, unnamed))
    }

    fn suspects(&self, git: &Git, repository: &Repository, ids: &[String]) -> Result<Vec<Suspect>> {
        let objects = git.objects(ids)?;
        let of_kind = |kind| objects.iter().filter(move |object| object.kind == kind);
        let blobs: HashSet<_> = of_kind("blob").map(|blob| blob.id.as_str()).collect();
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        let mut names =
            git.names_in_commits(&Vec::from_iter(of_kind("commit").map(|it| &*it.id)))?;
        for index in repository.indexes() {
            names.extend(git.names_in_index(&index)?);
        }

        let (mut named, mut hidden, mut matters) = (HashSet::new(), HashMap::new(), HashMap::new());
        for (id, name) in names.iter().filter(|(id, _)| blobs.contains(id.as_str())) {
            named.insert(id);
            let path = || self.path_of(repository, name);
            let is_hidden = || !is_for_tests(&path()) && !self.reader.may_read(&path());
            if *matters.entry(name).or_insert_with(is_hidden) {
                hidden.insert(id, path());
            }
        }
        let suspects = of_kind("blob").filter_map(|blob| {
            let path = hidden.remove(&blob.id);
            let is_unnamed = !named.contains(&blob.id) && blob.size <= MAX_UNNAMED_BYTES;
            (path.is_some() || is_unnamed).then(|| Suspect {
                id: blob.id.clone(),
                size: blob.size,
                path,
            })
        });
        Ok(suspects.collect())
    }
}

fn finding_at(path: &Path, content: &[u8]) -> Option<GitFinding> {
    if content.starts_with(b"version https://git-lfs.") {
        return Some(unchecked(path, "Git LFS keeps its content"));
    }
    let secret = Secret::in_file(&path.file_name()?.to_string_lossy(), content)?;
    Some(GitFinding::Hidden { path: path.to_owned(), secret })
}

fn is_for_tests(path: &Path) -> bool {
    let folders = path.parent().map(Path::to_string_lossy).unwrap_or_default();
    let mut words = folders.split(|c: char| !c.is_alphanumeric());
    words.any(|word| TEST_WORDS.split(' ').any(|listed| listed.eq_ignore_ascii_case(word)))
}
