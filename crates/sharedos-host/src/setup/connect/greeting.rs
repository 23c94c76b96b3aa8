//! Trying a server's URL before it is moved behind the gateway.

use std::time::Duration;

use sharedos_admin::{Error, Result};
use sharedos_mcp::{Server, Servers};
use tokio::time::timeout;
use toml_edit::DocumentMut;

use super::import::Imported;
use crate::config::{ServerSettings, login_of, options_for_url};

const PATIENCE: Duration = Duration::from_secs(15);

pub(super) enum Greeting {
    /// It works, or cannot be reached now, which says nothing about the gateway.
    NoObjection,
    NeedsLogin,
    /// With the reason.
    CannotBeServed(String),
}

/// It keeps no token, and pins nothing.
pub(super) async fn greet(name: &str, imported: &Imported) -> Result<Greeting> {
    let Some(url) = &imported.url else { return Ok(Greeting::NoObjection) };
    let mut table = DocumentMut::new();
    imported.write(table.as_table_mut());
    let mut settings: ServerSettings =
        toml::from_str(&table.to_string()).map_err(Error::invalid)?;
    settings.values.clone_from(&imported.values);
    if settings.unset_variable().is_some() {
        return Ok(Greeting::NoObjection);
    }

    let scratch = tempfile::tempdir()?;
    let servers = Servers::from_iter([Server::start(options_for_url(
        name,
        &settings,
        Some(scratch.path()),
    )?)?]);
    let status = timeout(PATIENCE, servers.statuses()).await.ok().and_then(|mut all| all.pop());
    servers.shut_down().await;
    let Some(status) = status else { return Ok(Greeting::NoObjection) };
    if status.login.is_none() {
        return Ok(status
            .trouble
            .filter(|_| status.is_incompatible)
            .map_or(Greeting::NoObjection, Greeting::CannotBeServed));
    }
    // Which transport lies behind a login cannot be asked before it.
    if url.trim_end_matches('/').ends_with("/sse") {
        let reason = "its URL is one for the old HTTP with SSE; give the client its URL for Streamable HTTP, which often ends in /mcp";
        return Ok(Greeting::CannotBeServed(reason.to_owned()));
    }
    Ok(match login_of(name, &settings, scratch.path())?.check().await {
        Err(sharedos_login::Error::Unusable(reason)) => Greeting::CannotBeServed(reason),
        _ => Greeting::NeedsLogin,
    })
}
