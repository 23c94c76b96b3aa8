//! Listing a repository's objects from its files, which needs no git and no walk of the history.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sharedos_files::journal::is_object_id;

use super::repository::Repository;
use crate::config::state::is_absent;

const INDEX_V2: &[u8] = b"\xfftOc\0\0\0\x02";

/// A folder of loose objects, or the index of a pack.
pub(super) struct Holder {
    pub(super) path: PathBuf,
    /// No program can set this time back.
    pub(super) changed: SystemTime,
    pub(super) is_pack: bool,
}

/// A repack writes its pack before it removes anything, so the packs are listed last.
pub(super) fn holders(repository: &Repository) -> io::Result<Vec<Holder>> {
    let mut holders = Vec::new();
    for objects in &repository.object_folders {
        for (path, found) in entries(objects)? {
            if found.is_dir() && name_of(&path).len() == 2 {
                holders.push(Holder { path, changed: change_time(&found), is_pack: false });
            }
        }
        for (path, found) in entries(&objects.join("pack"))? {
            if found.is_file() && name_of(&path).ends_with(".idx") {
                holders.push(Holder { path, changed: change_time(&found), is_pack: true });
            }
        }
    }
    Ok(holders)
}

pub(super) fn all_ids(repository: &Repository) -> io::Result<Vec<String>> {
    let mut ids = Vec::new();
    for holder in holders(repository)? {
        ids.extend(holder.files()?.into_iter().flat_map(|file| file.ids));
    }
    Ok(ids)
}

/// A loose object, or the index of a pack.
pub(super) struct ObjectFile {
    pub(super) path: PathBuf,
    pub(super) changed: SystemTime,
    pub(super) ids: Vec<String>,
}

impl Holder {
    pub(super) fn files(&self) -> io::Result<Vec<ObjectFile>> {
        if self.is_pack {
            let ids = ids_in_index(name_of(&self.path), &fs::read(&self.path)?).unwrap_or_default();
            return Ok(vec![ObjectFile { path: self.path.clone(), changed: self.changed, ids }]);
        }
        let files = entries(&self.path)?.into_iter().filter_map(|(path, found)| {
            let id = format!("{}{}", name_of(&self.path), name_of(&path));
            let is_object = found.is_file() && is_object_id(&id);
            is_object.then(|| ObjectFile { path, changed: change_time(&found), ids: vec![id] })
        });
        Ok(files.collect())
    }
}

/// See gitformat-pack(5). Git has no use for an index that this cannot read.
fn ids_in_index(name: &str, index: &[u8]) -> Option<Vec<String>> {
    // A pack is named by a hash of the kind that the repository uses.
    let is_sha256 = name.split(['-', '.']).any(|part| part.len() == 64);
    let id_length = if is_sha256 { 32 } else { 20 };
    let (rest, gap) = index.strip_prefix(INDEX_V2).map_or((index, 4), |rest| (rest, 0));
    let (fan_out, table) = rest.split_at_checked(256 * 4)?;
    let count = u32::from_be_bytes(*fan_out.last_chunk()?) as usize;
    table
        .chunks_exact(gap + id_length)
        .take(count)
        .map(|row| row.get(gap..).map(hex::encode))
        .collect()
}

/// What git removes meanwhile is left out.
fn entries(folder: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let listing = match fs::read_dir(folder) {
        Err(error) if is_absent(&error) => return Ok(Vec::new()),
        listing => listing?,
    };
    let mut entries = Vec::new();
    for entry in listing {
        let entry = entry?;
        match entry.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            found => entries.push((entry.path(), found?)),
        }
    }
    Ok(entries)
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn change_time(file: &Metadata) -> SystemTime {
    let (seconds, nanoseconds) = (file.ctime().try_into(), file.ctime_nsec().try_into());
    UNIX_EPOCH + Duration::new(seconds.unwrap_or_default(), nanoseconds.unwrap_or_default())
}
