//! Where a configuration is, and whether it counts.
//!
//! A configuration names programs to run and says what is refused, and a checkout or an agent's
//! other tools can change it. So where they could, it counts only as the operator last accepted it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sharedos_ports::Address;

use crate::config::{Config, Environment, Storage};
use crate::error::{Error, ErrorKind, Result};
use crate::input::read_text;
use crate::state::{DefaultStore, StateFolder, digest_of_path, is_absent};
use crate::text::shell_word;

const USUAL_NAME: &str = "sharedos.toml";

/// The place of a configuration, which need not exist yet.
///
/// As for the command, `SHAREDOS_STORE` overrides the store that the configuration names.
#[derive(Clone)]
pub struct Project {
    /// With the links above it followed.
    file: PathBuf,
    as_given: PathBuf,
    /// Whether it was found in the working directory, and not named.
    was_found: bool,
    pub(crate) environment: Environment,
    pub(crate) catches_signals: bool,
    /// The program that sets a sandbox up, if not this one.
    pub(crate) helper: Option<PathBuf>,
}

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
}

impl TrustRecord {
    fn covers(&self, config: &Config) -> bool {
        self.text == config.text
            && self.file == config.settings.file
            && self.root == config.settings.root
            && self.default_store.unwrap_or_default() == config.default_store
    }

    fn into_config(self, environment: &Environment) -> Result<Config> {
        let default_store = self.default_store.unwrap_or_default();
        Config::parse(&self.file, self.text, environment, self.root, Some(default_store))
    }
}

fn record_name(config_file: &Path) -> String {
    format!("trusted-{}.json", digest_of_path(config_file))
}

impl Project {
    /// The project that `file` configures.
    ///
    /// A file that is named like this, and that lies outside its own file root, may be used
    /// without being trusted. Once it has been trusted, each change to it needs trust again.
    pub fn at(file: impl AsRef<Path>) -> Result<Self> {
        let as_given = std::path::absolute(file).map_err(Error::invalid)?;
        let real_folder = as_given.parent().and_then(|folder| folder.canonicalize().ok());
        let file = match (real_folder, as_given.file_name()) {
            (Some(folder), Some(name)) => folder.join(name),
            _ => as_given.clone(),
        };
        let store_override =
            std::env::var("SHAREDOS_STORE").ok().filter(|store| !store.trim().is_empty());
        let environment = Environment { state: StateFolder::from_environment(), store_override };
        Ok(Self {
            file,
            as_given,
            was_found: false,
            environment,
            catches_signals: false,
            helper: None,
        })
    }

    /// The project of `./sharedos.toml`, which always has to be trusted.
    pub fn in_working_directory() -> Result<Self> {
        Ok(Self { was_found: true, ..Self::at(USUAL_NAME)? })
    }

    /// Keeps the records of trust, and the store unless the configuration names one, in `folder`.
    /// The default is the command's: `$XDG_STATE_HOME/sharedos`, or `~/.local/state/sharedos`.
    pub fn state_folder(mut self, folder: impl AsRef<Path>) -> Result<Self> {
        let folder = std::path::absolute(folder).map_err(Error::invalid)?;
        self.environment.state = StateFolder::at(folder);
        Ok(self)
    }

    /// Makes an operation that starts a kernel end in good order at a [stop
    /// signal](crate::stop_signal), with [`ErrorKind::Interrupted`]. This is for command-line
    /// programs, since the process keeps ignoring those signals afterwards.
    #[must_use]
    pub fn catching_signals(self) -> Self {
        Self { catches_signals: true, ..self }
    }

    /// Names the program that sets each sandbox up, such as the `sharedos` command. Without it that
    /// is this program, whose `main` must then start with
    /// [`run_helper_if_asked`](crate::run_helper_if_asked). With neither, no sandbox starts.
    pub fn sandbox_helper(self, program: impl AsRef<Path>) -> Result<Self> {
        let program = std::path::absolute(program).map_err(Error::invalid)?;
        Ok(Self { helper: Some(program), ..self })
    }

    /// The configuration's file, with the links above it followed.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The configuration's `actor`, who acts when nobody is named. A change to it counts once it is
    /// trusted.
    pub fn default_actor(&self) -> Result<Option<Address>> {
        let config =
            self.current_config().or_else(|trouble| self.last_trusted_config().ok_or(trouble))?;
        Ok(config.actor)
    }

    /// The file as it stands, if it is sound and may be used.
    pub(crate) fn current_config(&self) -> Result<Config> {
        let config = self.read_config(Some(self.pinned_store().unwrap_or_default()))?;
        // Once trusted it stays so, or changing `root` would be a way out.
        match self.trust_record()? {
            Some(record) if !record.covers(&config) => {
                Err(self.untrusted("has changed since it was trusted"))
            }
            None if self.was_found || self.is_under_root(&config) => {
                Err(self.untrusted("is not trusted yet"))
            }
            _ => Ok(config),
        }
    }

    /// The file as it stands, and as it would count once trusted.
    pub(crate) fn config_to_trust(&self) -> Result<Config> {
        let config = self.read_config(self.pinned_store())?;
        config.check_standing_grants()?;
        Ok(config)
    }

    pub(crate) fn last_trusted_config(&self) -> Option<Config> {
        self.trust_record().ok()??.into_config(&self.environment).ok()
    }

    /// What was last trusted at exactly this path, which may be another project's.
    pub(crate) fn last_trusted_config_of(&self, file: &Path) -> Option<Config> {
        self.record_of(file)?.into_config(&self.environment).ok()
    }

    fn record_of(&self, file: &Path) -> Option<TrustRecord> {
        let bytes = std::fs::read(self.environment.state.file(&record_name(file))?).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Whether the store may hold standing grants from the last trust.
    pub(crate) fn may_have_standing_grants(&self) -> bool {
        let was_never_trusted = matches!(self.trust_record(), Ok(None));
        !was_never_trusted && self.last_trusted_config().is_none_or(|it| !it.standing.is_empty())
    }

    /// Such a file is only pointed out. Using it would let any folder above decide the rules.
    fn file_in_a_folder_above(&self) -> Option<PathBuf> {
        let name = self.file.file_name()?;
        self.file.ancestors().skip(2).map(|folder| folder.join(name)).find(|file| file.is_file())
    }

    fn read_config(&self, default_store: Option<DefaultStore>) -> Result<Config> {
        if !self.file.exists() {
            if let Some(above) = self.file_in_a_folder_above() {
                return Err(Error::invalid(format!(
                    "there is no {}, but there is {}; go to that folder, or name it with --config",
                    self.file.display(),
                    above.display()
                )));
            }
            return Err(Error::invalid(format!(
                "there is no {}; run `sharedos init`, or name one with --config",
                self.file.display()
            )));
        }
        Config::parse(&self.file, read_text(&self.file)?, &self.environment, None, default_store)
    }

    fn is_under_root(&self, config: &Config) -> bool {
        let Some(root) = &config.settings.root else { return false };
        self.file.starts_with(root)
            || self.file.canonicalize().is_ok_and(|target| target.starts_with(root))
    }

    /// What was chosen when this very file was first trusted. The record of the path as it was
    /// given will not do, since a link in that may have led to another project.
    fn pinned_store(&self) -> Option<DefaultStore> {
        Some(self.record_of(&self.file)?.default_store.unwrap_or_default())
    }

    fn record_names(&self) -> [String; 2] {
        [record_name(&self.as_given), record_name(&self.file)]
    }

    fn record_files(&self) -> impl Iterator<Item = PathBuf> {
        self.record_names().into_iter().filter_map(|name| self.environment.state.file(&name))
    }

    /// The record of trust as it is stored.
    pub(crate) fn trust_record_bytes(&self) -> Option<Vec<u8>> {
        self.record_files().find_map(|file| std::fs::read(file).ok())
    }

    pub(crate) fn trust_record(&self) -> Result<Option<TrustRecord>> {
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

    pub(crate) fn has_been_trusted(&self) -> bool {
        matches!(self.trust_record(), Ok(Some(_)))
    }

    pub(crate) fn record_trust(&self, config: &Config) -> Result {
        let record = serde_json::to_vec(&TrustRecord {
            text: config.text.clone(),
            file: config.settings.file.clone(),
            root: config.settings.root.clone(),
            default_store: Some(config.default_store),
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

    /// Whether a release that kept no store ids trusted a configuration whose store is `place`.
    pub(crate) fn was_trusted_without_id(&self, place: &Storage) -> bool {
        let Ok(Some(record)) = self.trust_record() else { return false };
        record.default_store.is_none()
            && self.environment.store_override.is_none()
            && record.into_config(&self.environment).is_ok_and(|it| it.settings.store == *place)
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

    pub(crate) fn trust_command(&self) -> String {
        let is_here = std::env::current_dir().is_ok_and(|here| here.join(USUAL_NAME) == self.file);
        if is_here && self.was_found {
            "sharedos trust".to_owned()
        } else {
            format!("sharedos trust --config {}", shell_word(self.file.display()))
        }
    }

    pub(crate) fn untrusted(&self, state: &str) -> Error {
        let message =
            format!("{} {state}; review it with `{}`", self.file.display(), self.trust_command());
        Error::new(ErrorKind::Untrusted, message)
    }
}

/// Leaves out the store, whose URL can hold a password.
impl std::fmt::Debug for Project {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Project").field("file", &self.file).finish_non_exhaustive()
    }
}
