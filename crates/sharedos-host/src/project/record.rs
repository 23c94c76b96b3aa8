//! The record of what was trusted, which is kept in the state folder.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sharedos_admin::Result;

use super::Project;
use super::worktree::Worktree;
use crate::config::state::{DefaultStore, digest_of_path, is_absent};
use crate::config::{Config, Environment, Personal, Settled, Storage};

/// A store in the state folder whose configuration is no longer at its path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct AbandonedStore {
    /// Where the configuration was.
    pub config: PathBuf,
    /// The store's file.
    pub store: PathBuf,
}

/// What was trusted. Its paths have their links followed, which can change while the text does not.
#[derive(Serialize, Deserialize)]
pub(crate) struct TrustRecord {
    pub(crate) text: String,
    file: PathBuf,
    root: Option<PathBuf>,
    /// Absent from the records of releases that kept no store ids, and every store in its project.
    default_store: Option<DefaultStore>,
    /// Absent unless the file is in a linked worktree, and shares the store of this one.
    main_file: Option<PathBuf>,
}

impl TrustRecord {
    pub(super) fn covers(&self, config: &Config) -> bool {
        is_same_but_for_layout(&self.text, &config.text)
            && self.file == config.settings.file
            && self.root == config.settings.root
            && self.default_store.unwrap_or_default() == config.default_store
            && *self.main_file.as_ref().unwrap_or(&self.file) == config.settings.main_file
    }

    /// What stays as it is through later trusts.
    fn settled(&self) -> Settled {
        let default_store = Some(self.default_store.unwrap_or_default());
        Settled { root: None, default_store, main_file: self.main_file.clone(), personal: None }
    }

    fn into_config(self, environment: &Environment) -> Result<Config> {
        let main_file = self.main_file.as_ref().unwrap_or(&self.file);
        let personal = Some(Personal::read_trusted(&environment.state, main_file)?);
        let settled = Settled { root: self.root.clone(), personal, ..self.settled() };
        Config::parse(&self.file, self.text, environment, settled)
    }
}

/// Comments, spacing, quoting and the order of keys mean nothing. The order of a list does.
pub(crate) fn is_same_but_for_layout(one: &str, other: &str) -> bool {
    let values = |text: &str| text.parse::<toml::Table>().ok();
    one == other || values(one).is_some_and(|one| Some(one) == values(other))
}

fn record_name(config_file: &Path) -> String {
    format!("trusted-{}.json", digest_of_path(config_file))
}

impl Project {
    /// Its own record or, in a linked worktree that has none, the main checkout's.
    pub(crate) fn trust_record(&self) -> Result<Option<TrustRecord>> {
        Ok(self.own_record()?.or_else(|| Some(self.record_of_main_checkout()?.1)))
    }

    pub(super) fn own_record(&self) -> Result<Option<TrustRecord>> {
        for file in self.record_files() {
            let record = match std::fs::read(file) {
                Ok(bytes) => serde_json::from_slice(&bytes).map_err(std::io::Error::from),
                Err(error) if is_absent(&error) => continue,
                Err(error) => Err(error),
            };
            let damaged =
                |error| self.untrusted(&format!("has a damaged record of trust ({error})"));
            return record.map(Some).map_err(damaged);
        }
        Ok(None)
    }

    /// In a linked worktree, the main checkout's record with its paths moved here.
    pub(super) fn record_of_main_checkout(&self) -> Option<(Worktree, TrustRecord)> {
        let worktree = Worktree::around(&self.file)?;
        let main_file = worktree.to_main(&self.file)?;
        let mut record = self.record_of(&main_file)?;
        record.file.clone_from(&self.file);
        record.root = record.root.map(|root| worktree.to_worktree(&root).unwrap_or(root));
        record.main_file = Some(main_file);
        Some((worktree, record))
    }

    /// What was chosen when this very file was first trusted. The record of the path as it was
    /// given will not do, since a link in that may have led to another project.
    pub(crate) fn settled(&self) -> Option<Settled> {
        let record = self.record_of(&self.file).or_else(|| Some(self.record_of_main_checkout()?.1));
        Some(record?.settled())
    }

    pub(crate) fn last_trusted_config(&self) -> Option<Config> {
        self.trust_record().ok()??.into_config(&self.environment).ok()
    }

    /// What was last trusted at exactly this path, which may be another project's.
    pub(crate) fn last_trusted_config_of(&self, file: &Path) -> Option<Config> {
        self.record_of(file)?.into_config(&self.environment).ok()
    }

    fn record_of(&self, file: &Path) -> Option<TrustRecord> {
        serde_json::from_slice(&self.bytes_of_record(file)?).ok()
    }

    fn bytes_of_record(&self, file: &Path) -> Option<Vec<u8>> {
        std::fs::read(self.environment.state.file(&record_name(file))?).ok()
    }

    fn record_names(&self) -> [String; 2] {
        [record_name(&self.as_given), record_name(&self.file)]
    }

    fn record_files(&self) -> impl Iterator<Item = PathBuf> {
        self.record_names().into_iter().filter_map(|name| self.environment.state.file(&name))
    }

    /// Its own record, that of `main_file` and that of the personal layer, as they are stored.
    pub(crate) fn bytes_of_records(&self, main_file: &Path) -> [Option<Vec<u8>>; 3] {
        let own = self.record_files().find_map(|file| std::fs::read(file).ok());
        let main = (main_file != self.file).then(|| self.bytes_of_record(main_file)).flatten();
        let personal = self.environment.state.trusted_personal_layer(main_file);
        [own, main, personal.and_then(|file| std::fs::read(file).ok())]
    }

    pub(crate) fn has_been_trusted(&self) -> bool {
        matches!(self.trust_record(), Ok(Some(_)))
    }

    /// When the record that counts was written.
    pub(crate) fn trusted_at(&self, main_file: &Path) -> Option<SystemTime> {
        let mut files =
            self.record_files().chain(self.environment.state.file(&record_name(main_file)));
        files.find_map(|file| file.metadata().ok()?.modified().ok())
    }

    pub(crate) fn record_trust(&self, config: &Config) -> Result {
        self.note_opening_of_git(config)?;
        let settings = &config.settings;
        let record = serde_json::to_vec(&TrustRecord {
            text: config.text.clone(),
            file: settings.file.clone(),
            root: settings.root.clone(),
            default_store: Some(config.default_store),
            main_file: Some(settings.main_file.clone()).filter(|main| *main != settings.file),
        })?;
        for name in self.record_names() {
            self.environment.state.write(&name, &record)?;
        }
        Ok(())
    }

    /// Removes the record, so that the configuration has to be trusted anew.
    pub(crate) fn forget_trust(&self) -> std::io::Result<()> {
        self.record_files().filter(|file| file.exists()).try_for_each(std::fs::remove_file)
    }

    /// Whether a release that kept no store ids trusted a configuration whose store is `storage`.
    pub(crate) fn was_trusted_without_id(&self, storage: &Storage) -> bool {
        let Ok(Some(record)) = self.trust_record() else { return false };
        record.default_store.is_none()
            && self.environment.store_override.is_none()
            && record.into_config(&self.environment).is_ok_and(|it| it.settings.store == *storage)
    }

    /// What trusted configurations that have gone left behind. A moved project is among them.
    pub(crate) fn abandoned_stores(&self) -> Vec<AbandonedStore> {
        let state = &self.environment.state;
        let Some(Ok(entries)) = state.path().map(std::fs::read_dir) else { return Vec::new() };
        let mut abandoned = Vec::new();
        for entry in entries.flatten() {
            let bytes = std::fs::read(entry.path()).unwrap_or_default();
            if let Ok(TrustRecord { file, .. }) = serde_json::from_slice(&bytes)
                && !file.exists()
                && let Ok(store) = DefaultStore::InStateFolder.path(&file, state)
                && store.exists()
            {
                abandoned.push(AbandonedStore { config: file, store });
            }
        }
        abandoned.sort();
        abandoned.dedup();
        abandoned
    }
}
