//! A configuration names programs to run and says what is refused, and a checkout or an agent's
//! other tools can change it. So where they could, it counts only as the operator last accepted it.

use std::fs::DirBuilder;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sharedos_ports::Digest;

use super::Config;
use crate::failure::{Failure, Result, Status, usage};
use crate::{show, typed};

pub(super) fn folder() -> Option<PathBuf> {
    let set = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Some(set.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("sharedos"))
}

/// The paths are those with their links followed, which can change while the text does not.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Trusted {
    pub(crate) text: String,
    file: PathBuf,
    root: Option<PathBuf>,
}

impl From<&Config> for Trusted {
    fn from(Config { text, settings, .. }: &Config) -> Self {
        Self { text: text.clone(), file: settings.file.clone(), root: settings.root.clone() }
    }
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

    fn records(&self) -> impl Iterator<Item = PathBuf> {
        let name = |path: &PathBuf| {
            format!("trusted-{}.json", Digest::of_bytes(path.as_os_str().as_encoded_bytes()))
        };
        [&self.as_given, &self.file]
            .map(name)
            .into_iter()
            .filter_map(|name| Some(folder()?.join(name)))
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
        let folder = folder()
            .ok_or_else(|| usage("set XDG_STATE_HOME to a folder that records what you trust"))?;
        let write = |record: PathBuf| {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(&serde_json::to_vec(&Trusted::from(config))?)?;
            draft.as_file().sync_all()?;
            draft.persist(record).map(drop).map_err(std::io::Error::from)
        };
        let written = self.records().try_for_each(write);
        written.map_err(|error| {
            format!("cannot write to {}: {error}; set XDG_STATE_HOME", folder.display()).into()
        })
    }

    /// The file as it stands, trusted or not.
    pub(crate) fn read(&self) -> Result<Config> {
        if !self.file.exists() {
            return Err(usage(format!(
                "there is no {}; run `sharedos init`, or name one with --config",
                self.file.display()
            )));
        }
        Config::parse(&self.file, typed::file(&self.file)?, None)
    }

    /// The file as it stands, if it is sound and may be used.
    pub(crate) fn current(&self) -> Result<Config> {
        let config = self.read()?;
        let under_root = |root: &PathBuf| {
            self.file.starts_with(root)
                || self.file.canonicalize().is_ok_and(|it| it.starts_with(root))
        };
        // Once trusted it stays so, or changing `root` would be a way out.
        match self.trusted()? {
            Some(trusted) if trusted != Trusted::from(&config) => {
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
            let last = self
                .trusted()
                .ok()
                .flatten()
                .and_then(|last| Config::parse(&last.file, last.text, last.root).ok());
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
