//! What is remembered of one repository from one start to the next, in the state folder.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sharedos_files::AtomicFile;
use sharedos_ports::Timestamp;

use super::examination::Findings;
use super::object_files::Holder;
use crate::config::state::digest_of_path;

/// A folder that changed less than this long ago can change again and keep its time. A pack never changes.
const COARSEST_CLOCK: Duration = Duration::from_secs(2);

/// It is locked for as long as this lives, so that two starts do not examine the same objects.
pub(super) struct Memory {
    /// The first eight bytes of each id that has been cleared. It is read only if a holder has changed.
    cleared: File,
    record_file: PathBuf,
    pub(super) record: Record,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// When the last examination began, if there has been one.
    pub(super) examined_at: Option<Timestamp>,
    /// The time of change that each holder had then.
    holders: BTreeMap<String, SystemTime>,
    /// What closes git, until it is gone or accepted.
    pub(super) findings: Findings,
    /// The blobs that had no name, which a commit may yet give them.
    #[serde(default)]
    pub(super) unnamed: Vec<String>,
}

impl Record {
    /// That of an examination of `holders` which begins now.
    pub(super) fn of(holders: &[Holder]) -> Self {
        let is_settled =
            |it: &&Holder| it.is_pack || it.changed.elapsed().is_ok_and(|age| age > COARSEST_CLOCK);
        let holders = holders.iter().filter(is_settled).map(|it| (key(it), it.changed)).collect();
        Self { examined_at: Some(Timestamp::now()), holders, ..Self::default() }
    }

    pub(super) fn covers(&self, holder: &Holder) -> bool {
        self.holders.get(&key(holder)) == Some(&holder.changed)
    }
}

fn key(holder: &Holder) -> String {
    holder.path.to_string_lossy().into_owned()
}

impl Memory {
    /// A record that is lost or damaged only means that more is examined.
    pub(super) fn open(folder: &Path, git_folder: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let stem = folder.join(digest_of_path(git_folder).to_string());
        let mut options = File::options();
        let cleared =
            options.read(true).append(true).create(true).open(stem.with_extension("ids"))?;
        cleared.lock()?;
        let record_file = stem.with_extension("json");
        let record = fs::read(&record_file).ok().and_then(|it| serde_json::from_slice(&it).ok());
        Ok(Self { cleared, record_file, record: record.unwrap_or_default() })
    }

    /// Those of `ids` that have not been cleared, once each.
    pub(super) fn uncleared(&mut self, ids: Vec<String>) -> io::Result<Vec<String>> {
        let mut left: HashMap<_, _> = ids.into_iter().map(|id| (prefix(&id), id)).collect();
        let count = self.cleared.metadata()?.len() / 8;
        self.cleared.rewind()?;
        let (mut file, mut cleared) = (BufReader::new(&self.cleared), [0; 8]);
        for _ in 0..count {
            file.read_exact(&mut cleared)?;
            left.remove(&cleared);
        }
        Ok(left.into_values().collect())
    }

    /// Keeps `record`, and clears those of `ids` that it has no finding about.
    pub(super) fn save(&mut self, ids: &[String], record: Record) -> io::Result<()> {
        let harmless = ids.iter().filter(|id| !record.findings.contains_key(*id));
        // A crash may have left part of an id.
        self.cleared.set_len(self.cleared.metadata()?.len() / 8 * 8)?;
        self.cleared.write_all(&Vec::from_iter(harmless.flat_map(|id| prefix(id))))?;
        AtomicFile::at(&self.record_file)?.replace_with(&serde_json::to_vec(&record)?)?;
        self.record = record;
        Ok(())
    }
}

fn prefix(id: &str) -> [u8; 8] {
    let prefix = id.get(..16).and_then(|digits| u64::from_str_radix(digits, 16).ok());
    prefix.unwrap_or_default().to_be_bytes()
}
