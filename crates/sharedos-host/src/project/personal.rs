//! Trusting the personal layer. It has one record for all of a project's worktrees.

use std::path::{Path, PathBuf};

use sharedos_admin::{Error, ErrorKind, Result};

use super::{Project, is_same_but_for_layout};
use crate::config::state::replace_file;
use crate::config::{Config, Personal, without_values};

/// A personal layer to review. Servers' values are hidden in both texts.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PersonalChange {
    /// Where it is.
    pub file: PathBuf,
    /// What was trusted, which is empty the first time.
    pub before: String,
    /// What is to be trusted.
    pub after: String,
}

impl PersonalChange {
    /// How `layer` differs from the text `old`, if it does.
    pub(crate) fn between(old: &str, layer: &Personal) -> Option<Self> {
        (!is_same_but_for_layout(old, &layer.text)).then(|| Self {
            file: layer.file.clone(),
            before: without_values(old),
            after: without_values(&layer.text),
        })
    }
}

impl Project {
    /// How the layer of `config` differs from the one that was trusted, if it does.
    pub(crate) fn personal_change(&self, config: &Config) -> Result<Option<PersonalChange>> {
        let trusted = Personal::read_trusted(&self.environment.state, &config.settings.main_file)?;
        Ok(PersonalChange::between(&trusted, &config.personal))
    }

    /// A grant that was taken out of the layer lasts until the next trust, so nothing may go on
    /// before that.
    pub(super) fn check_personal_trust(&self, config: &Config) -> Result {
        let Some(PersonalChange { file, .. }) = self.personal_change(config)? else {
            return Ok(());
        };
        let message = format!(
            "your personal layer {} has changed since it was trusted; review it with `{}`",
            file.display(),
            self.trust_command()
        );
        Err(Error::new(ErrorKind::Untrusted, message))
    }

    pub(crate) fn record_personal_trust(&self, config: &Config) -> Result {
        let record = self.environment.state.trusted_personal_layer(&config.settings.main_file);
        match (record, self.personal_change(config)?) {
            (Some(record), Some(_)) => write_private(&record, &config.personal.text),
            _ => Ok(()),
        }
    }
}

pub(crate) fn write_private(file: &Path, text: &str) -> Result {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    replace_file(file.parent().unwrap_or(file), &name, text.as_bytes())
        .map_err(|error| Error::failed(format!("cannot write {}: {error}", file.display())))
}
