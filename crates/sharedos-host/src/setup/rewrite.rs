//! Changing a trusted configuration on the owner's behalf, and trusting just that change.

use sharedos_admin::{Error, ErrorKind, Result};

use super::connect::real_settings;
use super::trust::Change;
use crate::config::with_password_masked;
use crate::config::{Config, Settled, without_values};
use crate::project::Project;
use crate::project::personal::write_private;
use crate::warning::Warning;

impl Project {
    /// A named file outside its own root can be used without trust. That will not do here.
    pub(super) fn trusted_config(&self) -> Result<Config> {
        let config = self.current_config()?;
        if !self.has_been_trusted() {
            return Err(self.untrusted("is not trusted yet"));
        }
        Ok(config)
    }

    pub(super) fn parse_text(&self, text: String) -> Result<Config> {
        self.parse_layers(text, None)
    }

    /// Without a `personal` layer, it takes the one that is there.
    pub(super) fn parse_layers(&self, text: String, personal: Option<String>) -> Result<Config> {
        let settled = Settled { personal, ..self.settled().unwrap_or_default() };
        Config::parse(self.file(), text, &self.environment, settled)
    }

    /// Puts the `new` configuration and personal layer in the place of the trusted ones, and trusts
    /// them. Nothing else is accepted.
    pub(super) async fn replace_config(
        &self,
        old: [&str; 2],
        new: [&str; 2],
    ) -> Result<Vec<Warning>> {
        let ([old, old_personal], [new, new_personal]) = (old, new);
        let changed_meanwhile = || {
            let file = self.file().display();
            Error::invalid(format!("{file} has changed meanwhile; run the command again"))
        };
        let config = self.trusted_config()?;
        if config.text != old || config.personal.text != old_personal {
            return Err(changed_meanwhile());
        }
        // A lost store has to stop this while the file is still as it was trusted.
        let host = self.open().await?;
        let mut of_ended_grants = Vec::new();
        let checked = host.standing_changes(&config, &mut of_ended_grants).await;
        host.close().await;
        if old == new && old_personal == new_personal {
            return checked.map(|_| of_ended_grants);
        }
        if old_personal != new_personal {
            write_private(&config.personal.file, new_personal)?;
        }
        if old != new {
            real_settings::replace(self.file(), new)?;
        }

        let mut with_changed_tools = None;
        let review = async |change| match change {
            Change::Config(change) if change.after == with_password_masked(new) => Ok(()),
            Change::Personal(change) if change.after == without_values(new_personal) => Ok(()),
            Change::Config(_) | Change::Personal(_) => Err(changed_meanwhile()),
            // The plan warns of those that it adds, and the others were trusted before.
            Change::ServerUnderRoot { .. } => Ok(()),
            // The whole text has just been found to be the one that was written here.
            Change::Credential { .. } => Ok(()),
            Change::Store(loss) => Err(self.lost_store(&loss)),
            Change::Tools { server, .. } => {
                with_changed_tools = Some(server);
                Err(Error::new(ErrorKind::Untrusted, "a server's tools have changed"))
            }
        };
        let trusted = self.trust(review).await;
        match with_changed_tools {
            // Tools are reviewed last, when the configuration counts already.
            Some(server) => Ok(vec![Warning::ToolsAwaitTrust(server)]),
            None => Ok(trusted?.warnings),
        }
    }
}
