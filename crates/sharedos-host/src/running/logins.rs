//! Logging in to the servers that are reached by URL.

use std::path::Path;

use sharedos_admin::lookup::one_of;
use sharedos_admin::{Error, Result};
use sharedos_clients::references;
use sharedos_login::{Begun, LoggedOut, Login, OAuth};
use sharedos_mcp::{Endpoint, ServerOptions};

use crate::config::ServerSettings;
use crate::host::Host;

impl Host {
    /// Begins a login to `server`. Gateways that are running take it up once it is finished.
    pub async fn begin_login(&self, server: &str) -> Result<Begun> {
        self.require_trust()?;
        let (login, settings) = self.login_to(server)?;
        if let Some(variable) = settings.sent_variables().find(|it| settings.value_of(it).is_none())
        {
            return Err(Error::invalid(format!("{variable} is not set, and {server} needs it")));
        }
        // Only its answer to a request says where its issuer is, and which scopes it wants.
        self.server_status(server).await?;
        login
            .begin()
            .await
            .map_err(|error| Error::failed(format!("cannot log in to {server}: {error}")))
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

/// `folder` is where its tokens are kept.
pub(crate) fn login_of(name: &str, server: &ServerSettings, folder: &Path) -> Result<Login> {
    let table = server.oauth.clone().unwrap_or_default();
    let mut oauth = OAuth::default();
    oauth.client_id = table.client_id.map(|id| id.trim().to_owned());
    oauth.client_secret = table.client_secret_env.and_then(|variable| server.value_of(&variable));
    oauth.scopes = table
        .scopes
        .map(|all| all.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned).collect());
    oauth.callback_port = table.callback_port.map(Into::into);
    Login::new(&url_of(server), oauth, folder, format!("sharedos login {name}"))
        .map_err(Error::invalid)
}

/// How to reach a server that has a `url`. Without a folder for `logins`, it gets none.
pub(crate) fn options_for_url(
    name: &str,
    server: &ServerSettings,
    logins: Option<&Path>,
) -> Result<ServerOptions> {
    let token = server.token_env.as_deref().and_then(|variable| server.value_of(variable));
    let headers = server.headers.iter();
    let headers = headers
        .map(|(name, text)| (name.clone(), references::expand(text, |it| server.value_of(it))));
    let options = ServerOptions::new(name.parse()?, Endpoint::Url { url: url_of(server), token })
        .headers(headers);
    // A URL that is malformed is the trouble of this server alone, which its start will tell.
    let login = logins
        .filter(|_| server.may_log_in())
        .and_then(|folder| login_of(name, server, folder).ok());
    Ok(login.into_iter().fold(options, ServerOptions::authorizer))
}

fn url_of(server: &ServerSettings) -> String {
    server.with_values(server.url.as_deref().unwrap_or_default())
}
