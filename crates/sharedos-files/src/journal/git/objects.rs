//! Git's objects. A repack removes them by the gigabyte, and loses none.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::PathBuf;

use super::Git;
use crate::journal::Journal;
use crate::journal::disk::Disk;
use crate::journal::entry::Entry;
use crate::journal::format::Key;

const PACKS: &str = ".git/objects/pack";

/// Whether `key` is a loose object, or a file of a pack, in the root's repository.
pub(in crate::journal) fn is_object(key: &Key) -> bool {
    key.as_path().is_some_and(|path| loose_id(path).is_some() || pack_of(path).is_some())
}

/// Whether `text` is the whole id of a git object, by SHA-1 or SHA-256.
pub fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn loose_id(path: &str) -> Option<String> {
    let (folder, name) = path.strip_prefix(".git/objects/")?.split_once('/')?;
    let id = format!("{folder}{name}");
    (folder.len() == 2 && is_object_id(&id)).then_some(id)
}

/// The path without its extension, which the files of one pack share.
fn pack_of(path: &str) -> Option<&str> {
    let (pack, _extension) = path.rsplit_once('.')?;
    let hash = pack.strip_prefix(PACKS)?.strip_prefix("/pack-")?;
    hash.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(pack)
}

/// The files that `entries` have kept of objects which their repository still has in a sound pack.
pub(in crate::journal) fn spare_objects(
    journal: &Journal,
    entries: impl Iterator<Item = Entry>,
) -> Vec<PathBuf> {
    // Checking the packs takes long, so it is done once for each root.
    let mut packed_in = HashMap::new();
    let mut spare = Vec::new();
    for entry in entries {
        let (kept, disk) = (kept_objects(journal, &entry), &entry.header.disk);
        // What git cannot vouch for is not spare.
        let Some(Ok(git)) = (!kept.is_empty()).then(|| Git::new(journal, disk)) else { continue };
        let packed = packed_in.entry(disk.root.clone());
        let packed = packed.or_insert_with(|| packed_ids(&git, disk).unwrap_or_default());
        spare.extend(spare_among(&git, packed, &kept).unwrap_or_default());
    }
    spare
}

fn kept_objects<'e>(journal: &Journal, entry: &'e Entry) -> BTreeMap<&'e str, PathBuf> {
    let mut kept = BTreeMap::new();
    for (key, changes) in entry.changes.iter().filter(|(key, _)| is_object(key)) {
        let files = changes.iter().filter_map(|change| change.before.content);
        let mut files = files.map(|content| journal.kept_by(&entry.id).join(content.to_string()));
        kept.extend(key.as_path().zip(files.find(|file| file.exists())));
    }
    kept
}

fn spare_among(
    git: &Git,
    packed: &HashSet<String>,
    kept: &BTreeMap<&str, PathBuf>,
) -> io::Result<Vec<PathBuf>> {
    let mut spare_packs = HashSet::new();
    for (path, file) in kept.iter().filter(|(path, _)| path.ends_with(".idx")) {
        if ids_in(git, File::open(file)?)?.iter().all(|id| packed.contains(id)) {
            spare_packs.extend(pack_of(path));
        }
    }
    let is_spare = |path: &str| {
        loose_id(path).is_some_and(|id| packed.contains(&id))
            || pack_of(path).is_some_and(|it| spare_packs.contains(it))
    };
    Ok(kept.iter().filter(|(path, _)| is_spare(path)).map(|(_, file)| file.clone()).collect())
}

/// An agent could write an index that lists any object, so each pack is checked against its own.
fn packed_ids(git: &Git, disk: &Disk) -> io::Result<HashSet<String>> {
    let mut ids = HashSet::new();
    for name in disk.reach(PACKS)?.names()? {
        let index = format!("{PACKS}/{name}");
        let Some(pack) = pack_of(&index).filter(|_| name.ends_with(".idx")) else { continue };
        let pack = format!("{pack}.pack");
        let is_sound = disk.state(&pack).as_file().is_some()
            && disk
                .on_host(&pack)
                .to_str()
                .is_some_and(|pack| git.run(&["verify-pack", pack], &[]).is_ok());
        if is_sound {
            ids.extend(ids_in(git, disk.open(&index)?.0)?);
        }
    }
    Ok(ids)
}

fn ids_in(git: &Git, index: File) -> io::Result<Vec<String>> {
    let listing = git.run_on(&["show-index"], index.into())?;
    let listing = String::from_utf8_lossy(&listing);
    Ok(listing.lines().filter_map(|line| line.split(' ').nth(1)).map(str::to_owned).collect())
}
