//! What git's index says of a name. Git is asked only when the answer is first needed, and after
//! the index has changed.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use fuser::{FileAttr, FileType, INodeNo};
use sharedos_ports::Segment;

use super::disk::{HostFile, relative};
use crate::linux::host_git;
use crate::worktree::follow_git_pointer;

/// How long a git that has failed is left alone, unless the index changes.
const PAUSE: Duration = Duration::from_secs(2);

/// How a name stands with git. Only a process that has seen a file can bring about the last two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tracking {
    Untracked,
    /// The index has the name with some other description, or it cannot be read.
    Unconfirmed,
    /// The index describes the file as it is, but is no newer, so git would read the file again.
    Recent,
    /// The index describes the file as it is, and git will believe it.
    Unchanged,
}

/// The inode of an index, and when it was written.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    inode: u64,
    seconds: i64,
    nanoseconds: i64,
}

enum Answer {
    Listed(BTreeMap<String, Indexed>),
    Failed { at: Instant },
}

/// An entry of the index.
struct Indexed {
    mode: u32,
    stamp: Stamp,
}

pub(super) struct Tracked {
    folder: PathBuf,
    root: HostFile,
    last: Option<(Version, Answer)>,
    /// The index of each submodule that has been asked about, by its folder.
    submodules: BTreeMap<String, Version>,
}

impl Tracked {
    pub(super) fn new(folder: PathBuf) -> io::Result<Self> {
        Ok(Self { root: HostFile::root(&folder)?, folder, last: None, submodules: BTreeMap::new() })
    }

    /// A folder stands as the best of the files below it.
    pub(super) fn tracking(&mut self, path: &[Segment]) -> Tracking {
        self.keep_up_with_submodules_above(path);
        match index_version(&self.folder) {
            Ok(version) => self.keep_up_with(version),
            Err(error) if error.kind() == ErrorKind::NotFound => return Tracking::Untracked,
            Err(_) => return Tracking::Unconfirmed,
        }
        let Some((index, Answer::Listed(files))) = &self.last else { return Tracking::Unconfirmed };

        let path = relative(path);
        // `0` is the character after `/`.
        let below = files.range(format!("{path}/")..format!("{path}0"));
        let mut tracking = Tracking::Untracked;
        for (path, Indexed { stamp, .. }) in files.get_key_value(&path).into_iter().chain(below) {
            let file = self.root.below(path).ok().flatten();
            let standing = match file.filter(|file| Stamp::of(&file.metadata) == *stamp) {
                Some(file) if file.metadata.mtime() < index.seconds => return Tracking::Unchanged,
                Some(_) => Tracking::Recent,
                None => Tracking::Unconfirmed,
            };
            tracking = tracking.max(standing);
        }
        tracking
    }

    /// The `stat` on which git would take the file for unchanged without reading it, if there is one.
    /// It goes by the index that [`tracking`](Self::tracking) last read, and by `like` for the owner.
    pub(super) fn as_indexed(&self, path: &[Segment], like: FileAttr) -> Option<FileAttr> {
        let Some((index, Answer::Listed(files))) = &self.last else { return None };
        let Indexed { mode, stamp } = files.get(&relative(path))?;
        let [modified_second, _] = stamp.modified;
        let time = |[seconds, nanoseconds]: [u32; 2]| {
            UNIX_EPOCH + Duration::new(seconds.into(), nanoseconds)
        };
        let is_link = rustix::fs::FileType::from_raw_mode(*mode).is_symlink();
        let was_made_from_a_file = stamp.inode != 0;
        (was_made_from_a_file && i64::from(modified_second) < index.seconds).then(|| FileAttr {
            ino: INodeNo(stamp.inode.into()),
            kind: if is_link { FileType::Symlink } else { FileType::RegularFile },
            perm: (mode & 0o777) as u16,
            size: stamp.size.into(),
            mtime: time(stamp.modified),
            ctime: time(stamp.changed),
            nlink: 1,
            ..like
        })
    }

    /// Git lists a submodule's files with the rest, but they have an index of their own.
    fn keep_up_with_submodules_above(&mut self, path: &[Segment]) {
        for folder in (1..path.len()).filter_map(|depth| path.get(..depth)).map(relative) {
            if let Ok(version) = index_version(&self.folder.join(&folder))
                && self.submodules.insert(folder, version) != Some(version)
            {
                self.last = None;
            }
        }
    }

    fn keep_up_with(&mut self, version: Version) {
        let is_current = match &self.last {
            Some((known, Answer::Listed(_))) => *known == version,
            Some((known, Answer::Failed { at })) => *known == version && at.elapsed() < PAUSE,
            None => false,
        };
        if !is_current {
            let answer = match list_files(&self.folder) {
                Some(files) => Answer::Listed(files),
                None => Answer::Failed { at: Instant::now() },
            };
            self.last = Some((version, answer));
        }
    }
}

fn index_version(folder: &Path) -> io::Result<Version> {
    let mut git_folder = folder.join(".git");
    if git_folder.is_file() {
        git_folder = follow_git_pointer(folder)?;
    }
    let index = fs::metadata(git_folder.join("index"))?;
    Ok(Version { inode: index.ino(), seconds: index.mtime(), nanoseconds: index.mtime_nsec() })
}

/// What the index keeps of a file's `stat`, cut to 32 bits as it is there. A process may be able to
/// put any name in the index, but it can get these right only for a file that it has seen.
#[derive(PartialEq, Eq)]
struct Stamp {
    changed: [u32; 2],
    modified: [u32; 2],
    inode: u32,
    size: u32,
}

impl Stamp {
    /// How many lines follow each name in the output of `git ls-files --debug`.
    const LINES: usize = 5;

    fn of(file: &Metadata) -> Self {
        Self {
            changed: [file.ctime() as u32, file.ctime_nsec() as u32],
            modified: [file.mtime() as u32, file.mtime_nsec() as u32],
            inode: file.ino() as u32,
            size: file.size() as u32,
        }
    }

    fn parse(lines: &str) -> Option<Self> {
        let field = |label| lines.split_once(label)?.1.split_whitespace().next();
        let time = |label| {
            let (seconds, nanoseconds) = field(label)?.split_once(':')?;
            Some([seconds.parse().ok()?, nanoseconds.parse().ok()?])
        };
        Some(Self {
            changed: time("ctime:")?,
            modified: time("mtime:")?,
            inode: field("ino:")?.parse().ok()?,
            size: field("size:")?.parse().ok()?,
        })
    }
}

fn list_files(folder: &Path) -> Option<BTreeMap<String, Indexed>> {
    let arguments =
        ["--git-dir=.git", "ls-files", "-z", "--stage", "--debug", "--recurse-submodules"];
    // Variables such as `GIT_INDEX_FILE` would make it answer for another index.
    let listing = host_git::ask(folder, &[folder.to_owned()], &arguments, [])?;

    let mut files = BTreeMap::new();
    let mut rest = listing.as_slice();
    while !rest.is_empty() {
        let (mode, after_mode) = split_after(rest, b' ', 1)?;
        let mode = u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?;
        let (_hash_and_stage, after_stage) = split_after(after_mode, b'\t', 1)?;
        let (name, after_name) = split_after(after_stage, b'\0', 1)?;
        let (lines, after_lines) = split_after(after_name, b'\n', Stamp::LINES)?;
        let stamp = Stamp::parse(str::from_utf8(lines).ok()?)?;
        // A name that is not text cannot be looked up, but the folders above it are tracked.
        files.insert(String::from_utf8_lossy(name).into_owned(), Indexed { mode, stamp });
        rest = after_lines;
    }
    Some(files)
}

/// What lies before and after the `count`th `separator`.
fn split_after(bytes: &[u8], separator: u8, count: usize) -> Option<(&[u8], &[u8])> {
    let rest = bytes.splitn(count + 1, |byte| *byte == separator).nth(count)?;
    Some((bytes.get(..bytes.len() - rest.len() - 1)?, rest))
}
