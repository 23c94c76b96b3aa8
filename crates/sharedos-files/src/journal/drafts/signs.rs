//! Tells cheaply whether settling again could come out otherwise.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Drafts, Remaining, Settled, Standing};
use crate::journal::git::TrackedFiles;

/// A branch can move while only the log of `HEAD` shows it.
const GIT_FILES: [&str; 5] = ["HEAD", "logs/HEAD", "index", "index.lock", "config"];

/// It differs from an earlier one if a draft has changed since, or something that its fate depends on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signs {
    /// Each file's inode, and the time of its last change.
    files: Vec<Option<(u64, i64, i64)>>,
    are_held: Vec<bool>,
}

impl Drafts {
    /// The signs of the drafts, which were `last` settled so. With no drafts, it looks at one file.
    pub fn signs(&self, last: &Settled) -> Signs {
        let disk = &self.owner.disk;
        let tracked = TrackedFiles::on(disk.clone());
        let mut files = BTreeSet::from([self.folder.to_path_buf()]);
        let mut git_folders =
            BTreeSet::from_iter(last.remaining.first().map(|_| ".git".to_owned()));
        let mut looked_in = BTreeSet::new();
        for Remaining { path, .. } in last.with(Standing::Offered).chain(last.with(Standing::InUse))
        {
            files.extend([self.file(path, ""), disk.on_host(path)]);
            if looked_in.insert(Path::new(path).parent()) {
                git_folders.extend(tracked.work_tree_of(path).map(|it| it.git_folder().to_owned()));
            }
        }
        for folder in git_folders {
            files.extend(GIT_FILES.map(|name| disk.on_host(&format!("{folder}/{name}"))));
        }
        let sign = |file| {
            fs::symlink_metadata(file).ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))
        };
        Signs {
            files: files.iter().map(sign).collect(),
            are_held: last.with(Standing::InUse).map(|it| self.is_held(&it.path)).collect(),
        }
    }
}
