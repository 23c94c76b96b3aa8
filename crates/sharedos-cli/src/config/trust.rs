//! A configuration names programs to run and says what is refused, and a checkout or an agent's
//! other tools can change it. So where they could, it counts only as the operator last accepted it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sharedos_ports::Digest;

use super::state::{self, DefaultStore};
use super::{Config, Storage, store_override};
use crate::failure::{Failure, Result, Status, usage};
use crate::{show, typed};

/// The paths are those with their links followed, which can change while the text does not.
#[derive(Serialize, Deserialize)]
pub(crate) struct Trusted {
    pub(crate) text: String,
    file: PathBuf,
    root: Option<PathBuf>,
    /// Absent from the records of releases that kept no store ids, and every store in its project.
    default_store: Option<DefaultStore>,
}

impl From<&Config> for Trusted {
    fn from(config: &Config) -> Self {
        Self {
            text: config.text.clone(),
            file: config.settings.file.clone(),
            root: config.settings.root.clone(),
            default_store: Some(config.default_store),
        }
    }
}

impl Trusted {
    fn covers(&self, config: &Config) -> bool {
        self.text == config.text
            && self.file == config.settings.file
            && self.root == config.settings.root
            && self.default_store.unwrap_or_default() == config.default_store
    }

    fn into_config(self) -> Result<Config> {
        let default_store = self.default_store.unwrap_or_default();
        Config::parse(&self.file, self.text, self.root, Some(default_store))
    }
}

/// Each trusted configuration that is no longer at its path, with the store that it left in the
/// state folder. A project that has been moved is among them.
pub(crate) fn abandoned_stores() -> Vec<(PathBuf, PathBuf)> {
    let Some(Ok(entries)) = state::folder().map(std::fs::read_dir) else { return Vec::new() };
    let mut abandoned = Vec::new();
    for entry in entries.flatten() {
        let record = std::fs::read(entry.path()).unwrap_or_default();
        if let Ok(Trusted { file, .. }) = serde_json::from_slice(&record)
            && !file.exists()
            && let Ok(store) = DefaultStore::InStateFolder.path(&file)
            && store.exists()
        {
            abandoned.push((file, store));
        }
    }
    abandoned.sort();
    abandoned.dedup();
    abandoned
}

fn record_name(config_file: &Path) -> String {
    format!("trusted-{}.json", Digest::of_bytes(config_file.as_os_str().as_encoded_bytes()))
}

/// Where the configuration is.
#[derive(Clone)]
pub(crate) struct Source {
    /// With the links above it followed.
    pub(crate) file: PathBuf,
    as_given: PathBuf,
    /// Whether it was found in the working directory, and not named.
    found: bool,
}

impl Source {
    pub(crate) fn new(named: Option<PathBuf>) -> Result<Self> {
        let as_given = std::path::absolute(named.as_deref().unwrap_or(Path::new("sharedos.toml")))
            .map_err(usage)?;
        let real = as_given
            .parent()
            .and_then(|folder| Some(folder.canonicalize().ok()?.join(as_given.file_name()?)));
        Ok(Self {
            file: real.unwrap_or_else(|| as_given.clone()),
            as_given,
            found: named.is_none(),
        })
    }

    fn record_names(&self) -> [String; 2] {
        [record_name(&self.as_given), record_name(&self.file)]
    }

    fn records(&self) -> impl Iterator<Item = PathBuf> {
        self.record_names().into_iter().filter_map(|name| Some(state::folder()?.join(name)))
    }

    /// The record of trust as it is stored.
    pub(super) fn record(&self) -> Option<Vec<u8>> {
        self.records().find_map(|record| std::fs::read(record).ok())
    }

    pub(crate) fn trusted(&self) -> Result<Option<Trusted>> {
        for record in self.records() {
            match std::fs::read(&record) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                read => {
                    let parsed = read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
                    return parsed.map(Some).map_err(|error| {
                        self.untrusted(&format!("has a damaged record of trust ({error})"))
                    });
                }
            }
        }
        Ok(None)
    }

    pub(crate) fn trust(&self, config: &Config) -> Result {
        let record = serde_json::to_vec(&Trusted::from(config))?;
        self.record_names().iter().try_for_each(|name| state::write(name, &record))
    }

    /// Removes the record, so that the configuration has to be trusted anew.
    pub(crate) fn distrust(&self) -> std::io::Result<()> {
        self.records().filter(|record| record.exists()).try_for_each(std::fs::remove_file)
    }

    /// Whether a release that kept no store ids trusted a configuration whose store is `place`.
    pub(crate) fn was_trusted_without_id(&self, place: &Storage) -> bool {
        let Ok(Some(trusted)) = self.trusted() else { return false };
        trusted.default_store.is_none()
            && store_override().is_none()
            && trusted.into_config().is_ok_and(|config| config.settings.store == *place)
    }

    /// What was chosen when this very file was first trusted. The record of the path as it was
    /// given will not do, since a link in that may have led to another project.
    fn pinned_store(&self) -> Option<DefaultStore> {
        let record = std::fs::read(state::folder()?.join(record_name(&self.file))).ok()?;
        let trusted: Trusted = serde_json::from_slice(&record).ok()?;
        Some(trusted.default_store.unwrap_or_default())
    }

    /// The file as it stands, and as it would count once trusted.
    pub(crate) fn read_to_trust(&self) -> Result<Config> {
        self.read(self.pinned_store())
    }

    fn read(&self, default_store: Option<DefaultStore>) -> Result<Config> {
        if !self.file.exists() {
            return Err(usage(format!(
                "there is no {}; run `sharedos init`, or name one with --config",
                self.file.display()
            )));
        }
        Config::parse(&self.file, typed::file(&self.file)?, None, default_store)
    }

    /// The file as it stands, if it is sound and may be used.
    pub(crate) fn current(&self) -> Result<Config> {
        let config = self.read(Some(self.pinned_store().unwrap_or_default()))?;
        let under_root = |root: &PathBuf| {
            self.file.starts_with(root)
                || self.file.canonicalize().is_ok_and(|it| it.starts_with(root))
        };
        // Once trusted it stays so, or changing `root` would be a way out.
        match self.trusted()? {
            Some(trusted) if !trusted.covers(&config) => {
                Err(self.untrusted("has changed since it was trusted"))
            }
            None if self.found || config.settings.root.as_ref().is_some_and(under_root) => {
                Err(self.untrusted("is not trusted yet"))
            }
            _ => Ok(config),
        }
    }

    /// The current file or, failing that, the one last trusted, so that revoking and auditing go on.
    pub(crate) fn current_or_last(&self) -> Result<(Config, Option<Failure>)> {
        self.current().map(|config| (config, None)).or_else(|trouble| {
            let last = self.trusted().ok().flatten().and_then(|last| last.into_config().ok());
            last.map(|last| (last, Some(trouble.clone()))).ok_or(trouble)
        })
    }

    pub(crate) fn trust_command(&self) -> String {
        let here =
            std::env::current_dir().is_ok_and(|here| here.join("sharedos.toml") == self.file);
        let config = if here && self.found {
            String::new()
        } else {
            format!(" --config {}", show::word(self.file.display()))
        };
        format!("sharedos trust{config}")
    }

    fn untrusted(&self, state: &str) -> Failure {
        Status::FailedClosed.saying(format!(
            "{} {state}; review it with `{}`",
            self.file.display(),
            self.trust_command()
        ))
    }
}
