//! Which files come last, since a person seldom reads them.

use std::io::Read;

use sharedos_files::journal::{FileDiff, Version};

use super::comparison::{SNIFFED_BYTES, is_binary};

const LOCK_FILE_ENDINGS: [&str; 7] =
    [".lock", ".lockb", ".lockfile", "-lock.json", "-lock.yaml", "-shrinkwrap.json", "go.sum"];
const GENERATED_ENDINGS: [&str; 5] = [".min.js", ".min.css", ".js.map", ".css.map", ".snap"];
const GENERATED_FOLDERS: [&str; 5] = ["build", "coverage", "dist", "generated", "vendor"];
/// What generators write in the first lines of a file.
const GENERATED_MARKS: [&str; 2] = ["@generated", "DO NOT EDIT"];
const MARKED_LINES: usize = 5;

/// What kind of file it is. The kinds that a person is likelier to read sort first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Rank {
    /// Text that someone wrote.
    Written,
    /// A package manager's list of versions.
    LockFile,
    /// The output of a build or a generator.
    Generated,
    /// No text.
    Binary,
}

/// Judges by the file's name and its first bytes.
pub fn rank(file: &FileDiff) -> Rank {
    // By what it was, so that an agent cannot move a file down by marking it.
    let is_new = !file.before.exists();
    let start = start_of(if is_new { &file.after } else { &file.before });
    let text = String::from_utf8_lossy(&start);
    let ends_with_any = |endings: &[&str]| endings.iter().any(|it| file.path.ends_with(it));
    let is_marked = |line: &str| GENERATED_MARKS.iter().any(|mark| line.contains(mark));
    if is_binary(&start) {
        Rank::Binary
    } else if ends_with_any(&LOCK_FILE_ENDINGS) {
        Rank::LockFile
    } else if ends_with_any(&GENERATED_ENDINGS)
        || file.path.rsplit('/').skip(1).any(|folder| GENERATED_FOLDERS.contains(&folder))
        || (!is_new && text.lines().take(MARKED_LINES).any(is_marked))
    {
        Rank::Generated
    } else {
        Rank::Written
    }
}

fn start_of(version: &Version) -> Vec<u8> {
    let mut start = Vec::new();
    // What cannot be read is reported when the file's turn comes.
    if let Ok(Some(content)) = version.content() {
        let _ = content.take(SNIFFED_BYTES as u64).read_to_end(&mut start);
    }
    start
}
