//! Logging in to the servers that are reached by URL.

use sharedos_admin::lookup::one_of;
use sharedos_admin::{Error, Result};
use sharedos_login::{Begun, LoggedOut, Login};

use crate::config::{ServerSettings, login_of};
use crate::host::Host;

impl Host {
    /// Begins a login to `server`. Gateways that are running take it up once it is finished.
    pub async fn begin_login(&self, server: &str) -> Result<Begun> {
        self.require_trust()?;
        let (login, settings) = self.login_to(server)?;
        if let Some(variable) = settings.unset_variable() {
            return Err(Error::invalid(format!("{variable} is not set, and {server} needs it")));
        }
        // Only its answer to a request says where its issuer is, and which scopes it wants.
        self.server_status(server).await?;
        login
            .begin()
            .await
            .map_err(|error| Error::failed(format!("cannot log in to {server}: {error}")))
    }

    /// Each server that takes a login, and whether one is kept for it. No server is asked.
    pub fn logins(&self) -> Result<Vec<(&str, bool)>> {
        let servers = self.settings().servers.iter().filter(|(_, server)| server.may_log_in());
        servers.map(|(name, _)| Ok((name.as_str(), self.login_to(name)?.0.is_kept()))).collect()
    }

    /// Ends the login to `server`, also for the gateways that are running.
    pub async fn log_out(&self, server: &str) -> Result<LoggedOut> {
        self.login_to(server)?.0.log_out().await.map_err(Error::failed)
    }

    fn login_to(&self, name: &str) -> Result<(Login, &ServerSettings)> {
        let settings = self.settings();
        one_of("server", name, settings.servers.keys())?;
        let server = settings.servers.get(name).filter(|server| server.may_log_in()).ok_or_else(|| {
            Error::invalid(format!(
                "{name} takes no login; that is for a server with a `url`, and with no `token_env` or header `authorization`"
            ))
        })?;
        Ok((login_of(name, server, &settings.state.logins(&settings.main_file)?)?, server))
    }
}
