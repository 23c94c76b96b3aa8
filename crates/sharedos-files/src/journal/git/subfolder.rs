//! Keeps git from moving on without the files outside a root that is a subfolder of its work tree.
//!
//! Those cannot be written. If the index or the current branch changed there all the same, the
//! owner's next `git commit -a` would revert that change.

use super::{HEAD, MAX_REF_BYTES, Replacement, Repository, SYMBOLIC, ask, differing, is_object_id};
use crate::journal::disk::Disk;

impl Repository {
    /// Whether putting the file `from` in the place of `to` would stage or commit a change outside the
    /// root. Git replaces its index and its refs in that way. In doubt it would.
    pub(in crate::journal) fn changes_outside_the_root(
        &mut self,
        disk: &Disk,
        from: &str,
        to: &str,
    ) -> bool {
        if self.prefix.is_empty() || !self.has_keys_in(to) {
            return false;
        }
        let changed = if to == self.index_path() {
            differing(&mut self.index, disk, to, Replacement::File(from)).map(Vec::from_iter)
        } else {
            // A `HEAD` that names another branch comes after a new index, which has been judged.
            let Some(commit) = text_of(disk, from).filter(|it| is_object_id(it)) else {
                return false;
            };
            if !self.is_checked_out(disk, to) {
                return false;
            }
            self.paths_changed_by(disk, &commit)
        };
        changed.is_none_or(|paths| paths.iter().any(|path| !path.starts_with(&self.prefix)))
    }

    /// Whether `path` is the file of `HEAD` or of the branch that it names.
    fn is_checked_out(&self, disk: &Disk, path: &str) -> bool {
        let head = self.path_of("", HEAD);
        let value = text_of(disk, &head).unwrap_or_default();
        path == head || value.strip_prefix(SYMBOLIC).is_some_and(|it| path == self.path_of("", it))
    }

    fn paths_changed_by(&self, disk: &Disk, commit: &str) -> Option<Vec<String>> {
        let list = |words: &[&str]| ask(disk, &self.own, words).ok().flatten();
        let listing = list(&["diff-tree", "-r", "-z", "--name-only", HEAD, commit, "--"])
            // There is no commit yet.
            .or_else(|| list(&["ls-tree", "-r", "-z", "--name-only", commit]))?;
        Some(String::from_utf8_lossy(&listing).split_terminator('\0').map(str::to_owned).collect())
    }
}

fn text_of(disk: &Disk, path: &str) -> Option<String> {
    Some(str::from_utf8(&disk.read(path, MAX_REF_BYTES).ok()?).ok()?.trim().to_owned())
}
