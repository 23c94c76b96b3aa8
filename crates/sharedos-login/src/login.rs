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

    /// Those that the server has asked for, or else those that it lists, and all that the last login had.
    pub(crate) fn scopes(&self, record: &Record, found: &Discovered) -> BTreeSet<String> {
        let mut scopes = record.challenge.clone().unwrap_or_default().scopes;
        match &self.oauth.scopes {
            // Only a refusal for want of scope adds to the owner's choice.
            Some(chosen) if record.tokens.is_none() => return chosen.iter().cloned().collect(),
            Some(chosen) => scopes.extend(chosen.iter().cloned()),
            None if scopes.is_empty() => scopes.extend(found.scopes.iter().cloned()),
            None => {}
        }
        if record.registration.as_ref().is_some_and(|it| it.issuer == found.issuer.issuer) {
            scopes.extend(record.scopes.iter().cloned());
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
