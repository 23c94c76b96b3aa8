//! How a server that has a `url` is reached, and logged in to.

use std::path::Path;

use sharedos_admin::{Error, Result};
use sharedos_clients::references;
use sharedos_login::{Login, OAuth};
use sharedos_mcp::{Endpoint, ServerOptions};

use super::settings::ServerSettings;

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
