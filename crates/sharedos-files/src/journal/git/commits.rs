//! What commits have at some paths. An agent can put any bytes under an object's name, and git reads
//! them unchecked, so each object is hashed here.

use std::collections::{HashMap, HashSet};
use std::io;

use gix_index::hash::{Kind as Hash, ObjectId};
use gix_object::{Kind, TreeRefIter};
use serde::{Deserialize, Serialize};

use super::Git;

const OBJECTS_PER_CALL: usize = 1000;
const FOLDER: u32 = 0o40000;

/// What is at a path, as git sees it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::journal) enum Version {
    /// Nothing, or a folder.
    Absent,
    /// A file, a link or a submodule.
    Entry { mode: u32, id: String },
}

impl Version {
    pub(in crate::journal) const LINK: u32 = 0o120000;
    const SUBMODULE: u32 = 0o160000;

    /// The version of a file or a link with git's `mode` and these `bytes`.
    pub(in crate::journal) fn of_blob(mode: u32, bytes: &[u8]) -> Option<Self> {
        Some(Self::Entry { mode, id: id_of(Kind::Blob, bytes)?.to_string() })
    }

    /// The commit, if it is a submodule.
    pub(in crate::journal) fn commit(&self) -> Option<&str> {
        if let Self::Entry { mode: Self::SUBMODULE, id } = self { Some(id) } else { None }
    }
}

/// The trees of some commits, as far as they lie on the way to some paths.
#[derive(Default)]
pub(in crate::journal) struct Commits {
    /// The top tree of each commit.
    tops: HashMap<String, String>,
    trees: HashMap<String, HashMap<String, Version>>,
}

impl Commits {
    /// Calls git once for each level of folders, however many `commits` and `paths` there are.
    pub(in crate::journal) fn read<'a>(
        git: &Git,
        commits: impl IntoIterator<Item = &'a str>,
        paths: &[&str],
    ) -> io::Result<Self> {
        let mut read = Self::default();
        for_each_object(git, commits.into_iter().collect(), Kind::Commit, |id, bytes| {
            let top = bytes.strip_prefix(b"tree ").and_then(|rest| rest.get(..id.len()));
            read.tops.insert(id.to_owned(), str::from_utf8(top?).ok()?.to_owned());
            Some(())
        })?;
        let names: HashSet<_> = paths.iter().flat_map(|path| path.split('/')).collect();
        let folders: HashSet<_> =
            paths.iter().flat_map(|path| crate::path::folders_above(path)).collect();

        let mut level: HashSet<_> =
            read.tops.values().map(|id| (String::new(), id.clone())).collect();
        while !level.is_empty() {
            let unread = level.iter().map(|(_, id)| id.as_str());
            let unread = unread.filter(|id| !read.trees.contains_key(*id)).collect();
            for_each_object(git, unread, Kind::Tree, |id, bytes| {
                read.trees.insert(id.to_owned(), entries(bytes, &names)?);
                Some(())
            })?;
            let mut next = HashSet::new();
            for (prefix, id) in level {
                for (name, version) in read.trees.get(&id).into_iter().flatten() {
                    if let Version::Entry { mode: FOLDER, id } = version
                        && folders.contains(format!("{prefix}{name}").as_str())
                    {
                        next.insert((format!("{prefix}{name}/"), id.clone()));
                    }
                }
            }
            level = next;
        }
        Ok(read)
    }

    /// Whether `commit` was found, and is sound.
    pub(in crate::journal) fn has(&self, commit: &str) -> bool {
        self.tops.contains_key(commit)
    }

    /// There is none if an object on the way is missing or forged.
    pub(in crate::journal) fn version(&self, commit: &str, path: &str) -> Option<&Version> {
        let mut tree = self.tops.get(commit)?;
        let mut names = path.split('/').peekable();
        while let Some(name) = names.next() {
            match self.trees.get(tree)?.get(name) {
                Some(Version::Entry { mode: FOLDER, id }) => tree = id,
                Some(version) if names.peek().is_none() => return Some(version),
                _ => break,
            }
        }
        Some(&Version::Absent)
    }
}

fn entries(tree: &[u8], wanted: &HashSet<&str>) -> Option<HashMap<String, Version>> {
    let mut entries = HashMap::new();
    for entry in TreeRefIter::from_bytes(tree, Hash::Sha1) {
        let entry = entry.ok()?;
        if let Some(name) = str::from_utf8(entry.filename).ok().filter(|it| wanted.contains(it)) {
            let version =
                Version::Entry { mode: entry.mode.kind() as u32, id: entry.oid.to_string() };
            entries.insert(name.to_owned(), version);
        }
    }
    Some(entries)
}

/// Shows `take` each of the objects `ids` that is a sound one of this `kind`.
fn for_each_object(
    git: &Git,
    ids: HashSet<&str>,
    kind: Kind,
    mut take: impl FnMut(&str, &[u8]) -> Option<()>,
) -> io::Result<()> {
    for batch in Vec::from_iter(ids).chunks(OBJECTS_PER_CALL) {
        let arguments = ["--no-replace-objects", "cat-file", "--batch=%(objectsize)"];
        let printed = git.run(&arguments, (batch.join("\n") + "\n").as_bytes())?;
        let mut rest = printed.as_slice();
        for id in batch {
            let named = ObjectId::from_hex(id.as_bytes()).ok();
            let is_sound = |bytes: &&[u8]| named.is_some() && id_of(kind, bytes) == named;
            if let Some(bytes) = next_object(&mut rest).filter(is_sound) {
                take(id, bytes);
            }
        }
    }
    Ok(())
}

/// Takes one answer off what `cat-file` has `printed`. That for a missing object is a line with no size.
fn next_object<'a>(printed: &mut &'a [u8]) -> Option<&'a [u8]> {
    let line = printed.split_off(..=printed.iter().position(|byte| *byte == b'\n')?)?;
    let size: usize = str::from_utf8(line).ok()?.trim_end().parse().ok()?;
    printed.split_off(..size.checked_add(1)?)?.get(..size)
}

fn id_of(kind: Kind, bytes: &[u8]) -> Option<ObjectId> {
    gix_object::compute_hash(Hash::Sha1, kind, bytes).ok()
}
