//! What a configuration leaves outside the reach of grants and rules.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::settings::{ServerSettings, Settings};
use crate::error::{Error, Result};
use crate::warning::Warning;

impl Settings {
    /// What the operator should know before trusting it.
    pub(crate) fn exposures(&self) -> Vec<Warning> {
        let unconfined = self.unconfined_servers().map(|name| Warning::Unconfined(name.to_owned()));
        let direct = self.sandbox.direct.iter().cloned().map(Warning::DirectFolder);
        unconfined.chain(direct).collect()
    }

    /// Each server that takes code from a file or folder under the root, with that place.
    pub(crate) fn servers_under_root(&self) -> impl Iterator<Item = (String, PathBuf)> {
        self.servers.iter().filter_map(|(name, server)| {
            Some((name.clone(), self.code_under(self.root.as_ref()?, server)?))
        })
    }

    /// Whether a server, or the program to notify, takes code from under `area`.
    pub(crate) fn starts_code_under(&self, area: &Path) -> bool {
        self.servers.values().any(|server| self.code_under(area, server).is_some())
            || self.notify.iter().any(|line| line.file_under(area, &search_path()).is_some())
    }

    /// Fails if an agent could rewrite the program to notify, as `search_path` finds it.
    pub(crate) fn check_notify(&self, search_path: &OsString) -> Result {
        let (Some(line), Some(root)) = (&self.notify, &self.root) else { return Ok(()) };
        match line.file_under(root, search_path) {
            Some(file) => Err(Error::invalid(format!(
                "`notify` runs unconfined, and an agent could change {}; \
                 move that out of the file root",
                file.display()
            ))),
            None => Ok(()),
        }
    }

    fn code_under(&self, area: &Path, server: &ServerSettings) -> Option<PathBuf> {
        let line = server.command_line(self.folder())?;
        let search_path = server.env.get("PATH").map_or_else(search_path, OsString::from);
        // A confined server starts in the root unless the configuration lies under that.
        let folder = if self.folder().starts_with(area) { self.folder() } else { area };
        let own_file = line.file_under(area, &search_path);
        own_file.or_else(|| line.takes_code_from_its_folder().then(|| folder.to_owned()))
    }
}

pub(crate) fn search_path() -> OsString {
    std::env::var_os("PATH").unwrap_or_default()
}
