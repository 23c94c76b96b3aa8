//! Making one start's copy of the user's files, and leading a sandbox's `HOME` to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sharedos_files::AtomicFile;
use tempfile::TempDir;

use super::model::is_toml;
use super::{Dotfiles, Places, Settings};
use crate::error::{Error, Result};
use crate::json_file::JsonFile;
use crate::sandbox_home::{HomeFile, merge};
use crate::toml_file::{TomlFile, to_toml};
use crate::{Client, SettingsFile};

/// Two folders that each sandbox has for itself, by their paths inside.
#[derive(Debug, Clone, Copy)]
pub struct Inside<'a> {
    /// Where it shows its [`Snapshot`].
    pub snapshot: &'a Path,
    /// An empty folder that it can write.
    pub private: &'a Path,
}

/// One start's copy of the user's files, which is deleted when this is dropped.
#[derive(Debug)]
pub struct Snapshot {
    folder: TempDir,
    /// Tells it from a copy whose process was killed.
    _in_use: File,
    /// Held while the session's `HOME` is set up, so that two starts take turns.
    turn: Option<File>,
    home: PathBuf,
}

/// What the last start put in a `HOME`, so that what the user has removed since goes there too.
#[derive(Default, Serialize, Deserialize)]
struct Installed {
    links: BTreeMap<PathBuf, PathBuf>,
    /// By the client's program.
    settings: BTreeMap<String, BTreeSet<Vec<String>>>,
}

impl Dotfiles {
    /// Copies the files to a folder beside `home`. It waits for any other start in that home to
    /// [`finish`](Snapshot::finish).
    pub fn snapshot(&self, home: &Path) -> Result<Snapshot> {
        let beside = records_of(home);
        for folder in [home, &beside] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let turn = File::open(&beside)?;
        turn.lock()?;
        remove_abandoned(&beside)?;

        let folder = tempfile::tempdir_in(&beside)?;
        let in_use = File::open(folder.path())?;
        in_use.lock()?;
        for (inside, contents) in &self.files {
            let path = folder.path().join(inside);
            fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
            let mode = if contents.is_executable { 0o700 } else { 0o600 };
            let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
            file.write_all(&contents.bytes)?;
        }
        Ok(Snapshot { folder, _in_use: in_use, turn: Some(turn), home: home.to_owned() })
    }

    /// Gives the snapshot's `HOME` its links, and the clients' settings there their values.
    ///
    /// What is in a link's way is moved, and `set_aside` gets its old and new path from that `HOME`.
    pub fn install(
        &self,
        snapshot: &Snapshot,
        inside: Inside<'_>,
        mut set_aside: impl FnMut(&Path, &Path),
    ) -> Result {
        let home = &snapshot.home;
        let record = records_of(home).join("installed.json");
        let recorded = fs::read(&record).unwrap_or_default();
        let before: Installed = serde_json::from_slice(&recorded).unwrap_or_default();
        let mut now = self.to_install(inside);
        // A start without a client leaves that client's settings as they are.
        for (program, keys) in &before.settings {
            now.settings.entry(program.clone()).or_insert_with(|| keys.clone());
        }

        // Each step is tried, so that one broken folder costs only what belongs in it.
        let mut steps = Vec::new();
        for (link, target) in before.links.iter().filter(|(it, _)| !now.links.contains_key(*it)) {
            let unlinked = HomeFile::open(home, link).and_then(|file| file.unlink_from(target));
            steps.push((link.as_path(), unlinked.map_err(Error::from)));
        }
        for (link, target) in &now.links {
            let moved = |place: &Path| set_aside(link, place);
            let linked =
                HomeFile::open(home, link).and_then(|file| file.link_to(target, home, moved));
            steps.push((link, linked.map_err(Error::from)));
        }
        for (client, settings) in &self.settings {
            let earlier = before.settings.get(client.program()).cloned().unwrap_or_default();
            let file = Path::new(Places::of(*client).settings_inside);
            if !settings.is_empty() || !earlier.is_empty() {
                let edit = |copy: &Path| Ok(vec![edited(copy.join(file), &earlier, settings)?]);
                steps.push((file, merge(home, edit).map(drop)));
            }
        }

        let text = serde_json::to_vec(&now).map_err(Error::new)?;
        if text != recorded {
            AtomicFile::at(&record)?.replace_with(&text)?;
        }
        steps.into_iter().try_for_each(|(file, step)| {
            step.map_err(|problem| {
                let file = home.join(file);
                Error::new(format!("{} was not set up: {problem}; delete it", file.display()))
            })
        })
    }

    fn to_install(&self, inside: Inside<'_>) -> Installed {
        // The record is JSON, and no client could name such a skill either.
        let links = self.links.iter().filter(|link| link.to_str().is_some());
        let mut links: BTreeMap<_, _> =
            links.map(|link| (link.clone(), inside.snapshot.join(link))).collect();
        let per_sandbox = self.settings.iter().filter_map(|(it, _)| Places::of(*it).per_sandbox);
        links.extend(per_sandbox.map(|folder| (folder.into(), inside.private.to_owned())));

        let keys_of = |(client, settings): &(Client, Settings)| {
            (client.program().to_owned(), settings.keys().cloned().collect())
        };
        Installed { links, settings: self.settings.iter().map(keys_of).collect() }
    }
}

impl Snapshot {
    /// The folder to show read-only.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Says that the `HOME` is set up, which lets another start have its turn.
    pub fn finish(&mut self) {
        self.turn = None;
    }
}

/// It lies beside the home, where no confined process can reach it.
fn records_of(home: &Path) -> PathBuf {
    home.with_extension("dotfiles")
}

fn remove_abandoned(snapshots: &Path) -> io::Result<()> {
    for entry in fs::read_dir(snapshots)? {
        let path = entry?.path();
        if path.is_dir() && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
            // The next start tries again.
            drop(fs::remove_dir_all(&path));
        }
    }
    Ok(())
}

/// The file with `settings` in it, and without the rest of the `earlier` ones.
fn edited(
    path: PathBuf,
    earlier: &BTreeSet<Vec<String>>,
    settings: &Settings,
) -> Result<SettingsFile> {
    let gone = earlier.iter().filter(|keys| !settings.contains_key(*keys));
    let wanted = settings.iter().filter_map(|(keys, value)| {
        let (key, section) = keys.split_last()?;
        Some((section.iter().map(String::as_str).collect::<Vec<_>>(), key, value))
    });
    if is_toml(&path) {
        let mut file = TomlFile::read(path)?;
        gone.for_each(|keys| file.prune(keys));
        for (section, key, value) in wanted {
            file.set(&section, key, to_toml(value))?;
        }
        return Ok(file.finish());
    }
    let file = JsonFile::read(path)?;
    gone.for_each(|keys| file.prune(keys));
    for (section, key, value) in wanted {
        file.set(&section, key, value.clone())?;
    }
    Ok(file.finish())
}
