//! Keeping a login fresh, with no person at hand.
//!
//! Many issuers take a refresh token only once, and end the login if it comes twice. So a renewal holds
//! a lock, reads the file again first, and writes the new tokens before anything uses them.

use std::time::Duration;

use sharedos_mcp::Authorizer;
use sharedos_ports::{Timestamp, async_trait};

use crate::challenge::{Challenge, MAX_SCOPES};
use crate::discovery::discover;
use crate::error::{Error, Result};
use crate::login::Login;
use crate::record::{Locked, Record};
use crate::tokens::Tokens;
use crate::web::Web;

/// After a renewal has failed, the old token is used for this long, unless the server rejects it.
const TIME_BETWEEN_TRIES: Duration = Duration::from_secs(30);

#[async_trait]
impl Authorizer for Login {
    async fn token(&self) -> Option<String> {
        let tokens = self.file.read().ok()?.tokens?;
        if !tokens.is_due() {
            return Some(tokens.access);
        }
        let Ok(mut locked) = self.file.lock().await else { return Some(tokens.access) };
        if locked.record.tokens.as_ref().is_some_and(Tokens::is_due) {
            // If it fails, the old one may still serve, and the server will say.
            drop(self.renew_under(&mut locked).await);
        }
        locked.record.access_token().map(str::to_owned)
    }

    async fn renew(
        &self,
        rejected: Option<&str>,
        challenge: &str,
    ) -> Result<Option<String>, String> {
        let mut locked = self.file.lock().await.map_err(|error| error.to_string())?;
        if let Some(newer) = locked.record.access_token().filter(|token| Some(*token) != rejected) {
            return Ok(Some(newer.to_owned()));
        }
        locked.record.challenge = Some(Challenge::parse(challenge));
        match self.renew_under(&mut locked).await {
            Ok(true) => Ok(locked.record.access_token().map(str::to_owned)),
            Ok(false) | Err(Error::Refused { .. }) => Ok(None),
            Err(error) => Err(error.to_string()),
        }
    }

    async fn note_missing_scope(&self, challenge: &str) {
        let Ok(mut locked) = self.file.lock().await else { return };
        let (Record { challenge: known, missing_scopes, .. }, challenge) =
            (&mut locked.record, Challenge::parse(challenge));
        let room = MAX_SCOPES.saturating_sub(missing_scopes.len());
        missing_scopes.extend(challenge.scopes.iter().take(room).cloned());
        known.get_or_insert(challenge);
        drop(locked.save());
    }

    fn login_id(&self) -> Option<String> {
        self.file.read().ok()?.login_id
    }

    fn is_login_due(&self) -> bool {
        let Ok(Record { challenge, missing_scopes, scopes, tokens, .. }) = self.file.read() else {
            return false;
        };
        (challenge.is_some() && tokens.is_none()) || !missing_scopes.is_subset(&scopes)
    }

    fn login_command(&self) -> String {
        self.command.clone()
    }
}

impl Login {
    /// Says whether there are new tokens, which have then been stored.
    async fn renew_under(&self, locked: &mut Locked) -> Result<bool> {
        let renewed = self.renew_in(&mut locked.record).await;
        match (&renewed, &mut locked.record.tokens) {
            (Ok(true), _) => {}
            // Only this says that the login is over. After any other failure it may work again.
            (Err(Error::Refused { code, .. }), tokens) if code == "invalid_grant" => *tokens = None,
            (_, Some(tokens)) if tokens.is_due() => {
                tokens.renew_at = Some(Timestamp::now().saturating_add(TIME_BETWEEN_TRIES));
            }
            _ => {}
        }
        locked.save()?;
        renewed
    }

    /// Says whether `record` has new tokens.
    async fn renew_in(&self, record: &mut Record) -> Result<bool> {
        let refresh = record.tokens.as_ref().and_then(|tokens| tokens.refresh.as_deref());
        let is_unattended = self.may_be_unattended(record);
        if refresh.is_none() && !is_unattended {
            return Ok(false);
        }
        let web = Web::beside(&self.server).await?;
        if let Some(registration) = &record.registration {
            let issuer = self.issuer(&web, registration);
            record.tokens = Some(match refresh.filter(|_| !is_unattended) {
                Some(token) => issuer.refresh(token).await?,
                None => issuer.as_the_client(&record.scopes).await?,
            });
            return Ok(true);
        }
        let found =
            discover(&web, &self.server, &record.challenge.clone().unwrap_or_default()).await?;
        let Some(own) = self.own_client(record, &found)?.filter(|_| found.offers_unattended())
        else {
            return Ok(false);
        };
        let scopes = self.scopes(record, &found);
        let tokens = self.issuer(&web, &own).as_the_client(&scopes).await?;
        record.log_in(own, scopes, tokens, true);
        Ok(true)
    }
}
