//! One server's login, and ending it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use sharedos_ports::Digest;
use url::Url;

use crate::discovery::Discovered;
use crate::error::{Error, Result};
use crate::issuer::{Issuer, Registration};
use crate::record::{Record, RecordFile};
use crate::web::Web;

/// What the owner says about a server whose issuer registers no client.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct OAuth {
    /// The client that the owner has registered there, or the URL of its metadata.
    pub client_id: Option<String>,
    /// Its secret. With one and no `callback_port`, the client logs in as itself if the issuer lets it.
    pub client_secret: Option<String>,
    /// The scopes to ask for, in place of those that the server lists.
    pub scopes: Option<Vec<String>>,
    /// The port of `http://127.0.0.1:PORT/callback`, to which the browser is sent back.
    pub callback_port: Option<u16>,
}

/// The login to one server. It holds no token itself, so any number of processes can share it.
#[derive(Clone)]
pub struct Login {
    pub(crate) server: Url,
    pub(crate) oauth: OAuth,
    pub(crate) file: RecordFile,
    pub(crate) command: String,
}

/// What came of a logout. In each case no token is left on this machine.
#[derive(Debug)]
pub enum LoggedOut {
    /// There was no login.
    WasNotLoggedIn,
    /// The issuer has revoked it.
    Revoked,
    /// The issuer offers no revocation, or that failed for this reason.
    Forgotten(Option<Error>),
}

impl Login {
    /// The login to the server at `url`, kept in the private `folder`. A person makes it with `command`.
    pub fn new(url: &str, oauth: OAuth, folder: &Path, command: String) -> Result<Self> {
        let server = Url::parse(url)
            .map_err(|error| Error::unusable(format!("its URL is malformed: {error}")))?;
        let client = oauth.client_id.as_deref().unwrap_or_default();
        let name =
            format!("{:.32}.json", Digest::of_bytes(format!("{server} {client}")).to_string());
        Ok(Self { server, oauth, file: RecordFile(folder.join(name)), command })
    }

    /// Whether tokens are kept. The server may still turn them down.
    pub fn is_kept(&self) -> bool {
        self.file.read().is_ok_and(|record| record.tokens.is_some())
    }

    /// Forgets the tokens and the issuer, and then asks that to revoke them.
    pub async fn log_out(&self) -> Result<LoggedOut> {
        let mut locked = self.file.lock().await?;
        let Record { registration, tokens, .. } = std::mem::take(&mut locked.record);
        locked.save()?;
        drop(locked);
        let Some((registration, tokens)) = registration.zip(tokens) else {
            return Ok(LoggedOut::WasNotLoggedIn);
        };
        let revocation = async {
            let web = Web::beside(&self.server).await?;
            self.issuer(&web, &registration).revoke(&tokens).await
        };
        Ok(match revocation.await {
            Ok(true) => LoggedOut::Revoked,
            outcome => LoggedOut::Forgotten(outcome.err()),
        })
    }

    pub(crate) fn issuer<'a>(&'a self, web: &'a Web, registration: &'a Registration) -> Issuer<'a> {
        Issuer { web, registration, secret: self.oauth.client_secret.as_deref() }
    }

    /// The owner's own client, if there is one. Its secret is for the issuer that it was first used with.
    pub(crate) fn own_client(
        &self,
        record: &Record,
        found: &Discovered,
    ) -> Result<Option<Registration>> {
        let Some(client_id) = &self.oauth.client_id else { return Ok(None) };
        match &record.registration {
            Some(Registration { issuer, .. }) if *issuer != found.issuer.issuer => {
                Err(Error::unusable(format!(
                    "the server's issuer has changed from {issuer} to {}, and your `client_id` is for the \
                 first; if that is as it should be, log out and then in",
                    found.issuer.issuer
                )))
            }
            _ => Ok(Some(Registration::of(client_id, found))),
        }
    }

    /// Whether the client may log in as itself. It never takes the place of a person who has logged in.
    pub(crate) fn may_be_unattended(&self, record: &Record) -> bool {
        let OAuth { client_id, client_secret, callback_port, .. } = &self.oauth;
        let is_confidential = client_id.is_some() && client_secret.is_some();
        is_confidential
            && callback_port.is_none()
            && (record.is_unattended || record.registration.is_none())
    }

    /// The owner's choice, or else what the server asks for and what the last login had. Those that
    /// requests have lacked are added to either.
    pub(crate) fn scopes(&self, record: &Record, found: &Discovered) -> BTreeSet<String> {
        let is_same_issuer =
            record.registration.as_ref().is_none_or(|it| it.issuer == found.issuer.issuer);
        let asked =
            record.challenge.as_ref().map(|it| it.scopes.clone()).filter(|it| !it.is_empty());
        let mut scopes = match &self.oauth.scopes {
            Some(chosen) => chosen.iter().cloned().collect(),
            None => asked.unwrap_or_else(|| found.scopes.iter().cloned().collect()),
        };
        if is_same_issuer {
            scopes.extend(record.missing_scopes.iter().cloned());
            scopes.extend(record.scopes.iter().filter(|_| self.oauth.scopes.is_none()).cloned());
        }
        scopes
    }
}

/// Shows nothing, since any part may be a secret.
impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").finish_non_exhaustive()
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").field("client_id", &self.client_id).finish_non_exhaustive()
    }
}
