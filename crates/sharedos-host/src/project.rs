//! Where a configuration is, and whether it counts.
//!
//! A configuration names programs to run and says what is refused, and a checkout or an agent's
//! other tools can change it. So where they could, it counts only as the operator last accepted it.

pub(crate) mod aliases;
mod embedded;
pub(crate) mod live_rules;
pub(crate) mod personal;
mod record;
pub(crate) mod secrets;
pub(crate) mod store;
mod worktree;

use std::path::{Path, PathBuf};

use sharedos_admin::text::shell_word;
use sharedos_admin::{Error, ErrorKind, Result};
use sharedos_ports::Address;

use self::embedded::Embedded;
pub use self::personal::PersonalChange;
pub use self::record::AbandonedStore;
pub(crate) use self::record::is_same_but_for_layout;
use crate::config::state::{DefaultStore, StateFolder};
use crate::config::{Config, Environment, Settled, search_path};
use sharedos_files::read_text;

pub(crate) const USUAL_NAME: &str = "sharedos.toml";

/// Where a configuration is. Its file need not exist yet, and [an embedder's
/// tenant](Self::of_tenant) has none.
///
/// As for the command, `SHAREDOS_STORE` overrides the store that the configuration names.
#[derive(Clone)]
pub struct Project {
    /// With the links above it followed.
    file: PathBuf,
    as_given: PathBuf,
    /// Whether it was found from the working directory, and not named.
    was_found: bool,
    pub(crate) environment: Environment,
    pub(crate) catches_signals: bool,
    /// The program that sets a sandbox up, if not this one.
    pub(crate) helper: Option<PathBuf>,
    /// What stands in place of the file, whose path is then empty.
    pub(crate) embedded: Option<Embedded>,
}

impl Project {
    /// The project that `file` configures.
    ///
    /// A file whose path is given here, and that lies outside its own file root, may be used
    /// without being trusted. Once it has been trusted, each change to it needs trust again.
    pub fn at(file: impl AsRef<Path>) -> Result<Self> {
        let as_given = std::path::absolute(file).map_err(Error::invalid)?;
        let real_folder = as_given.parent().and_then(|folder| folder.canonicalize().ok());
        let file = match (real_folder, as_given.file_name()) {
            (Some(folder), Some(name)) => folder.join(name),
            _ => as_given.clone(),
        };
        let store_override = store_from_environment();
        let environment = Environment { state: StateFolder::from_environment(), store_override };
        Ok(Self {
            file,
            as_given,
            was_found: false,
            environment,
            catches_signals: false,
            helper: None,
            embedded: None,
        })
    }

    /// The project of `./sharedos.toml`, which always has to be trusted.
    pub fn in_working_directory() -> Result<Self> {
        Ok(Self { was_found: true, ..Self::at(USUAL_NAME)? })
    }

    /// The project of the nearest `sharedos.toml`, in the working directory or a folder above it.
    /// It always has to be trusted. With none, it is the one [here](Self::in_working_directory).
    pub fn nearest() -> Result<Self> {
        match nearest_file() {
            Some(file) => Ok(Self { was_found: true, ..Self::at(file)? }),
            None => Self::in_working_directory(),
        }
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
        Ok(self.config_in_force()?.actor)
    }

    /// The file as it stands or, if that may not be used, as it was last trusted.
    pub(crate) fn config_in_force(&self) -> Result<Config> {
        self.current_config().or_else(|trouble| self.last_trusted_config().ok_or(trouble))
    }

    /// The file and the personal layer as they stand, if they are sound and may be used.
    pub(crate) fn current_config(&self) -> Result<Config> {
        let config = self.config_with_trusted_file()?;
        self.check_personal_trust(&config)?;
        Ok(config)
    }

    /// The same, whether or not the personal layer is trusted.
    pub(crate) fn config_with_trusted_file(&self) -> Result<Config> {
        // One that has never been trusted keeps its store beside it.
        let untrusted =
            Settled { default_store: Some(DefaultStore::InProject), ..Settled::default() };
        let config = self.read_config(self.settled().unwrap_or(untrusted))?;
        let own = self.own_record()?;
        if own.as_ref().is_some_and(|record| record.covers(&config)) {
            return Ok(config);
        }
        let inherited = self.record_of_main_checkout();
        if let Some((worktree, record)) = &inherited
            && record.covers(&config)
        {
            if config.settings.starts_code_under(&worktree.top) {
                return Err(self.untrusted("starts a program that lies in this worktree"));
            }
            return Ok(config);
        }
        // A file that was once trusted always needs trust, or changing `root` would avoid it.
        if own.is_some() || inherited.is_some() {
            Err(self.untrusted("has changed since it was trusted"))
        } else if self.was_found || self.is_under_root(&config) {
            Err(self.untrusted("is not trusted yet"))
        } else {
            Ok(config)
        }
    }

    /// The file as it stands, and as it would count once trusted.
    pub(crate) fn config_to_trust(&self) -> Result<Config> {
        let config = self.read_config(self.settled().unwrap_or_default())?;
        config.check_personal_rules()?;
        config.check_standing_grants()?;
        config.settings.check_owners_programs(&search_path())?;
        Ok(config)
    }

    /// Whether the store may hold standing grants from the last trust.
    pub(crate) fn may_have_standing_grants(&self) -> bool {
        let was_never_trusted = matches!(self.trust_record(), Ok(None));
        !was_never_trusted && self.last_trusted_config().is_none_or(|it| !it.standing.is_empty())
    }

    fn read_config(&self, settled: Settled) -> Result<Config> {
        self.require_file()?;
        if !self.file.exists() {
            return Err(Error::invalid(format!(
                "there is no {}; run `sharedos init`, or name one with --config",
                self.file.display()
            )));
        }
        Config::parse(
            &self.file,
            read_text(&self.file).map_err(Error::invalid)?,
            &self.environment,
            settled,
        )
    }

    fn is_under_root(&self, config: &Config) -> bool {
        let Some(root) = &config.settings.root else { return false };
        self.file.starts_with(root)
            || self.file.canonicalize().is_ok_and(|target| target.starts_with(root))
    }

    pub(crate) fn trust_command(&self) -> String {
        if self.was_found && nearest_file().is_some_and(|nearest| nearest == self.file) {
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

fn store_from_environment() -> Option<String> {
    std::env::var("SHAREDOS_STORE").ok().filter(|store| !store.trim().is_empty())
}

fn nearest_file() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    // A broken link counts as a file, so that the search does not go on to a folder above.
    here.ancestors().map(|it| it.join(USUAL_NAME)).find(|file| file.symlink_metadata().is_ok())
}

/// Leaves out the store, whose URL can hold a password.
impl std::fmt::Debug for Project {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Project").field("file", &self.file).finish_non_exhaustive()
    }
}
