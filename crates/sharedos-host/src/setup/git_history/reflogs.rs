//! Searching reflogs for credentials. Git writes there the whole command line of a `pull`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sharedos_admin::{Error, Result};
use sharedos_files::Secret;
use sharedos_ports::Digest;

use super::repository::Repository;
use super::{Examiner, GitFinding};
use crate::config::state::{digest_of_path, replace_file};

/// By the digest of the URL that holds each.
type Secrets = BTreeMap<String, Secret>;

/// What is remembered of a repository's reflogs, so that only those that have changed are read.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Reflogs {
    /// By the path below the repository.
    read: BTreeMap<String, Reflog>,
    accepted: BTreeSet<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Reflog {
    stamp: (u64, SystemTime),
    secrets: Secrets,
}

/// Which credentials are findings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    All,
    Unaccepted,
    /// None, now or later, of those that are there.
    AcceptAll,
}

impl Examiner {
    pub(super) fn examine_reflogs(
        &self,
        repository: &Repository,
        wanted: Wanted,
    ) -> Result<Vec<GitFinding>> {
        let folder = self.memory_folder()?;
        let name = format!("{}.reflogs", digest_of_path(&repository.on_host));
        let stored = fs::read(folder.join(&name)).ok();
        let last: Reflogs =
            stored.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
        let mut now = Reflogs { read: BTreeMap::new(), accepted: last.accepted.clone() };
        let mut findings = Vec::new();
        for (path, stamp) in reflogs_of(repository) {
            let key = path.to_string_lossy().into_owned();
            let secrets = match last.read.get(&key).filter(|it| it.stamp == stamp) {
                Some(reflog) => reflog.secrets.clone(),
                None => secrets_in(&repository.on_host.join(&path))?,
            };
            if wanted == Wanted::AcceptAll {
                now.accepted.extend(secrets.keys().cloned());
            }
            let counts = |url: &String| wanted == Wanted::All || !now.accepted.contains(url);
            if let Some((_, &secret)) = secrets.iter().find(|(url, _)| counts(url)) {
                findings
                    .push(GitFinding::Reflog { path: repository.git_folder.join(path), secret });
            }
            now.read.insert(key, Reflog { stamp, secrets });
        }
        if now != last {
            replace_file(&folder, &name, &serde_json::to_vec(&now).map_err(Error::failed)?)?;
        }
        Ok(findings)
    }
}

/// Each comes with its size and its time of change. No link is followed.
fn reflogs_of(repository: &Repository) -> Vec<(PathBuf, (u64, SystemTime))> {
    let mut paths = Vec::from_iter(repository.worktree_folders().map(|own| own.join("logs")));
    let mut reflogs = Vec::new();
    while let Some(path) = paths.pop() {
        let on_host = repository.on_host.join(&path);
        let Ok(found) = on_host.symlink_metadata() else { continue };
        if found.is_dir() {
            let entries = fs::read_dir(on_host).into_iter().flatten().flatten();
            paths.extend(entries.map(|entry| path.join(entry.file_name())));
        } else if found.is_file() {
            reflogs.push((path, (found.len(), found.modified().unwrap_or(SystemTime::UNIX_EPOCH))));
        }
    }
    reflogs
}

fn secrets_in(reflog: &Path) -> io::Result<Secrets> {
    let mut secrets = Secrets::new();
    let file = match File::open(reflog) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(secrets),
        file => file?,
    };
    for line in BufReader::new(file).split(b'\n') {
        for url in urls_in(&String::from_utf8_lossy(&line?)) {
            let secret = Secret::in_file("url", url.as_bytes());
            secrets.extend(secret.map(|it| (Digest::of_bytes(url).to_string(), it)));
        }
    }
    Ok(secrets)
}

/// The URLs that git was given. One in the subject of a commit is none of them.
fn urls_in(line: &str) -> impl Iterator<Item = &str> {
    let message = line.split_once('\t').map_or("", |(_, message)| message);
    let command = message.strip_prefix("clone: ").or_else(|| message.split(": ").next());
    command.unwrap_or_default().split(' ').filter(|word| word.contains("://"))
}
