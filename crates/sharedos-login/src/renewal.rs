//! Keeping a login fresh, with no person at hand.
//!
//! Many issuers take a refresh token only once, and end the login if it comes twice. So a renewal holds
//! a lock, reads the file again first, and writes the new tokens before anything uses them.

use sharedos_mcp::Authorizer;
use sharedos_ports::{Timestamp, async_trait};

use crate::challenge::Challenge;
use crate::discovery::discover;
use crate::error::{Error, Result};
use crate::login::Login;
use crate::record::Record;
use crate::web::Web;

#[async_trait]
impl Authorizer for Login {
    async fn token(&self) -> Option<String> {
        let tokens = self.file.read().ok()?.tokens?;
        if tokens.renew_at.is_none_or(|at| Timestamp::now() < at) {
            return Some(tokens.access);
        }
        // If that fails, the old one may still serve, and the server will say.
        let renewed = self.replace(Some(&tokens.access), None).await;
        renewed.ok().flatten().or_else(|| self.stored_token())
    }

    async fn renew(
        &self,
        rejected: Option<&str>,
        challenge: &str,
    ) -> Result<Option<String>, String> {
        match self.replace(rejected, Some(Challenge::parse(challenge))).await {
            Err(Error::Refused { .. }) => Ok(None),
            renewed => renewed.map_err(|error| error.to_string()),
        }
    }

    async fn note_missing_scope(&self, challenge: &str) {
        if let Ok(mut locked) = self.file.lock().await {
            locked.record.challenge.get_or_insert_default().add(Challenge::parse(challenge));
            drop(locked.save());
        }
    }

    fn stored_token(&self) -> Option<String> {
        Some(self.file.read().ok()?.tokens?.access)
    }

    fn is_login_due(&self) -> bool {
        let Ok(Record { challenge: Some(challenge), scopes, tokens, .. }) = self.file.read() else {
            return false;
        };
        tokens.is_none() || !challenge.scopes.is_subset(&scopes)
    }

    fn login_command(&self) -> String {
        self.command.clone()
    }
}

impl Login {
    /// A token other than `stale`, if one can be had without a person.
    async fn replace(
        &self,
        stale: Option<&str>,
        challenge: Option<Challenge>,
    ) -> Result<Option<String>> {
        let mut locked = self.file.lock().await?;
        if let Some(newer) = locked.record.access_token().filter(|token| Some(*token) != stale) {
            return Ok(Some(newer.to_owned()));
        }
        if let Some(mut challenge) = challenge {
            let noted = &mut locked.record.challenge;
            // The scopes of a 401 are those for a first login, and a login has been made with those.
            if locked.record.tokens.is_some() {
                challenge.scopes = noted.take().unwrap_or_default().scopes;
            }
            *noted = Some(challenge);
            locked.save()?;
        }
        let renewed = self.renew_in(&mut locked.record).await;
        // Only this says that the login is over. After any other failure it may work again.
        if matches!(&renewed, Err(Error::Refused { code, .. }) if code == "invalid_grant") {
            locked.record.tokens = None;
        }
        locked.save()?;
        Ok(renewed?.then(|| locked.record.access_token().map(str::to_owned)).flatten())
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
