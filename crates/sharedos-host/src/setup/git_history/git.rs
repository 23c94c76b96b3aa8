//! Reading from a repository that may be hostile.

use std::collections::HashSet;
use std::io::{ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use sharedos_admin::{Error, Result};
use sharedos_exec::{Programs, output_by};

/// With these, git reads only the repository's own settings, and takes each object as it is.
const ENVIRONMENT: [(&str, &str); 5] = [
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_GRAFT_FILE", "/dev/null/none"),
    ("GIT_WORK_TREE", "/"),
];

/// What each commit has that none of its parents has.
const LIST_CHANGES: &str = "-c core.commitGraph=false diff-tree --stdin -r -c --root --raw -z \
    --no-abbrev --no-commit-id --no-renames";

pub(super) struct Git {
    programs: Programs,
    git_folder: PathBuf,
    deadline: Instant,
}

pub(super) struct Object {
    pub(super) id: String,
    pub(super) kind: String,
    pub(super) size: usize,
}

impl Object {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = str::from_utf8(line).ok()?.split(' ');
        let (id, kind) = (fields.next()?.to_owned(), fields.next()?.to_owned());
        Some(Self { id, kind, size: fields.next()?.parse().ok()? })
    }
}

/// The id of a blob, and a path from the work tree at which it is found.
pub(super) type Name = (String, String);

impl Git {
    pub(super) fn new(programs: Programs, git_folder: PathBuf, deadline: Instant) -> Self {
        Self { programs, git_folder, deadline }
    }

    /// Those of `ids` that exist.
    pub(super) fn objects(&self, ids: &[impl AsRef<str>]) -> Result<Vec<Object>> {
        let listing = succeeded(self.run(self.command("cat-file --batch-check --buffer")?, ids)?)?;
        Ok(listing.split(|byte| *byte == b'\n').filter_map(Object::parse).collect())
    }

    /// Calls `visit` with the id and the content of each of `blobs`.
    pub(super) fn read(&self, blobs: &[&str], mut visit: impl FnMut(&str, &[u8])) -> Result {
        let output = succeeded(self.run(self.command("cat-file --batch --buffer")?, blobs)?)?;
        let mut rest = output.as_slice();
        while let Some(end) = rest.iter().position(|byte| *byte == b'\n') {
            let blob = rest.get(..end).and_then(Object::parse).ok_or_else(unreadable)?;
            let (content, after) = rest.split_at(end + 1).1.split_at_checked(blob.size).unzip();
            visit(&blob.id, content.ok_or_else(unreadable)?);
            rest = after.and_then(|after| after.get(1..)).unwrap_or_default();
        }
        Ok(())
    }

    /// The blobs that `commits` bring in. An unreferenced commit may have lost its parent, at which git
    /// gives up. The blobs that then stay without a name are still examined.
    pub(super) fn names_in_commits(&self, commits: &[&str]) -> Result<Vec<Name>> {
        let listing = self.run(self.command(LIST_CHANGES)?, commits)?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        let fields: Vec<_> = listing.split('\0').collect();
        let names = fields.as_chunks().0.iter().filter_map(|[change, path]| {
            Some((change.rsplit(' ').nth(1)?.to_owned(), (*path).to_owned()))
        });
        Ok(names.collect())
    }

    pub(super) fn names_in_index(&self, index: &Path) -> Result<Vec<Name>> {
        let mut git = self.command("ls-files --stage -z")?;
        git.env("GIT_INDEX_FILE", index);
        let listing = self.run(git, &[""])?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        let names = listing.split('\0').filter_map(|entry| {
            let (staged, path) = entry.split_once('\t')?;
            Some((staged.split(' ').nth(1)?.to_owned(), path.to_owned()))
        });
        Ok(names.collect())
    }

    /// The ids of all that was committed before `time`. It walks the history.
    pub(super) fn committed_before(&self, time: SystemTime) -> Result<HashSet<String>> {
        let last = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().saturating_sub(1);
        let words = "rev-list --objects --no-object-names --missing=allow-any --all --reflog";
        let listing = self.run(self.command(&format!("{words} --min-age={last}"))?, &[""])?.stdout;
        Ok(String::from_utf8_lossy(&listing).lines().map(str::to_owned).collect())
    }

    fn command(&self, words: &str) -> Result<Command> {
        let mut git = self.programs.git_command(Path::new("/")).map_err(cannot_run)?;
        git.args(words.split(' ')).envs(ENVIRONMENT).env("GIT_DIR", &self.git_folder);
        Ok(git)
    }

    fn run(&self, mut git: Command, lines: &[impl AsRef<str>]) -> Result<Output> {
        let text: String = lines.iter().flat_map(|line| [line.as_ref(), "\n"]).collect();
        let mut input = tempfile::tempfile()?;
        input.write_all(text.as_bytes())?;
        input.rewind()?;
        git.stdin(input);
        output_by(git, self.deadline).map_err(cannot_run)
    }
}

/// Git's complaints are dropped, since they can quote a credential.
fn succeeded(output: Output) -> Result<Vec<u8>> {
    if output.status.success() { Ok(output.stdout) } else { Err(unreadable()) }
}

fn unreadable() -> Error {
    Error::failed("git cannot read all of it; `git fsck` may say why")
}

fn cannot_run(error: std::io::Error) -> Error {
    match error.kind() {
        ErrorKind::TimedOut => Error::failed("git took too long"),
        ErrorKind::FileTooLarge => Error::failed("its history is too large"),
        _ => Error::failed(format!("cannot run git: {error}")),
    }
}
