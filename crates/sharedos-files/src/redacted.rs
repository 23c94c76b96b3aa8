//! The file tools show a client's settings without their secrets, and leave such a file as it is.

use std::io::{Seek, Write};

use cap_std::fs::File;
use sharedos_ports::Segment;

use crate::ClientSettings;
use crate::error::{At, Problem, Result};
use crate::tree::Name;

impl Name<'_> {
    /// What may be read of `file`, which was opened by this name.
    pub(crate) fn redacted(self, file: File) -> Result<File> {
        let Some(shown) = self.without_secrets(&file)? else { return Ok(file) };
        let mut copy = tempfile::tempfile()?;
        copy.write_all(&shown)?;
        copy.rewind()?;
        Ok(File::from_std(copy))
    }

    /// A change would drop a secret or confirm a guess at it, and a move would lay it open.
    pub(crate) fn require_no_secrets(self) -> Result<()> {
        if self.client_settings().is_none() {
            return Ok(());
        }
        match self.without_secrets(&self.open_file(&mut cap_std::fs::OpenOptions::new())?)? {
            Some(_) => Err(Problem::HOLDS_SECRETS.at(self.path)),
            None => Ok(()),
        }
    }

    fn client_settings(self) -> Option<ClientSettings> {
        ClientSettings::at(self.path.iter().map(Segment::as_str))
    }

    fn without_secrets(self, mut file: &File) -> Result<Option<Vec<u8>>> {
        let Some(kind) = self.client_settings() else { return Ok(None) };
        let bytes = ClientSettings::read(file).at(self.path)?;
        file.rewind()?;
        Ok(kind.without_secrets(&bytes, b""))
    }
}
