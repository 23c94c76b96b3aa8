//! A login that a person makes in a browser.

use std::collections::BTreeSet;
use std::fmt;

use oauth2::{AuthUrl, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope};
use url::Url;

use crate::callback::Callback;
use crate::discovery::{Discovered, discover, lists};
use crate::error::{Error, Result};
use crate::issuer::Registration;
use crate::login::Login;
use crate::record::Record;
use crate::tokens::Tokens;
use crate::web::Web;

/// The scope by which OpenID Connect asks for a refresh token.
const OFFLINE: &str = "offline_access";

/// How a login goes on.
#[derive(Debug)]
pub enum Begun {
    /// A person has to visit a URL.
    Pending(Box<PendingLogin>),
    /// The client has logged in as itself.
    Unattended,
}

/// A login that waits for a person. An earlier one goes on working until it is finished.
pub struct PendingLogin {
    login: Login,
    web: Web,
    registration: Registration,
    scopes: BTreeSet<String>,
    callback: Callback,
    url: Url,
    state: CsrfToken,
    verifier: PkceCodeVerifier,
    /// Whether the issuer has said that it names itself in each answer.
    names_itself: bool,
}

impl Login {
    /// Fails unless a person could log in. It registers nothing.
    pub async fn check(&self) -> Result {
        let (web, _, found) = self.discover().await?;
        if found.is_guessed {
            return Err(Error::unusable("it wants a credential, and describes no login"));
        }
        authorization_endpoint(&web, &found).await?;
        if self.oauth.client_id.is_none() {
            web.check(found.registration_endpoint()?).await?;
        }
        Ok(())
    }

    /// Finds the issuer, and registers a client there unless the owner has one.
    pub async fn begin(&self) -> Result<Begun> {
        let (web, record, found) = self.discover().await?;
        let (own, mut scopes) = (self.own_client(&record, &found)?, self.scopes(&record, &found));
        if let Some(own) =
            own.as_ref().filter(|_| self.may_be_unattended(&record) && found.offers_unattended())
        {
            match self.issuer(&web, own).as_the_client(&scopes).await {
                // The issuer offers that grant, but not to this client.
                Err(Error::Refused { code, .. }) if code == "unauthorized_client" => {}
                tokens => {
                    self.keep(own.clone(), scopes, tokens?, true).await?;
                    return Ok(Begun::Unattended);
                }
            }
        }

        let authorization = authorization_endpoint(&web, &found).await?;
        let callback = Callback::listen(self.oauth.callback_port).await?;
        let registration = match own {
            Some(own) => own,
            None => Registration::new(&web, &found, &callback.url).await?,
        };
        // By itself it would take the place of the issuer's default scopes.
        if !scopes.is_empty() && lists(&found.issuer.scopes_supported, OFFLINE) {
            scopes.insert(OFFLINE.to_owned());
        }
        let client = self
            .issuer(&web, &registration)
            .client()
            .set_auth_uri(AuthUrl::from_url(authorization.clone()));
        let client = client.set_redirect_uri(RedirectUrl::from_url(callback.url.clone()));
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let mut request = client.authorize_url(CsrfToken::new_random).set_pkce_challenge(challenge);
        request = request
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .add_extra_param("resource", &found.resource);
        if scopes.contains(OFFLINE) {
            request = request.add_extra_param("prompt", "consent");
        }
        let (url, state) = request.url();
        let names_itself =
            found.issuer.authorization_response_iss_parameter_supported == Some(true);
        let login = self.clone();
        Ok(Begun::Pending(
            PendingLogin {
                login,
                web,
                registration,
                scopes,
                callback,
                url,
                state,
                verifier,
                names_itself,
            }
            .into(),
        ))
    }

    async fn discover(&self) -> Result<(Web, Record, Discovered)> {
        let (web, record) = (Web::beside(&self.server).await?, self.file.read()?);
        let found =
            discover(&web, &self.server, &record.challenge.clone().unwrap_or_default()).await?;
        Ok((web, record, found))
    }

    async fn keep(
        &self,
        registration: Registration,
        scopes: BTreeSet<String>,
        tokens: Tokens,
        is_unattended: bool,
    ) -> Result {
        let mut locked = self.file.lock().await?;
        locked.record.log_in(registration, scopes, tokens, is_unattended);
        Ok(locked.save()?)
    }
}

impl PendingLogin {
    /// What the person has to visit. It is `https`, or `http` on the loopback.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// The scopes that it asks for, which the server has chosen.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.scopes.iter().map(String::as_str)
    }

    /// Waits until the browser is sent back, and gives the URL at which it arrives.
    pub async fn wait(&self) -> Result<String> {
        Ok(self.callback.visit(|url| self.is_answered_by(url.as_str())).await?.into())
    }

    /// Whether `url` is where the browser has been sent back to for this login.
    pub fn is_answered_by(&self, url: &str) -> bool {
        parameter(url, "state").as_ref() == Some(self.state.secret())
    }

    /// Gets the tokens for the answer in `url`, and stores them.
    pub async fn finish(self, url: &str) -> Result {
        let issuer = &self.registration.issuer;
        // An answer of another issuer's would hand its code to this one.
        let is_from_issuer =
            parameter(url, "iss").map_or(!self.names_itself, |named| named == *issuer);
        if !self.is_answered_by(url) || !is_from_issuer {
            return Err(Error::unusable(format!("that is no answer of {issuer} to this login")));
        }
        let Some(code) = parameter(url, "code") else {
            let code = parameter(url, "error").unwrap_or_else(|| "no code".to_owned());
            return Err(Error::Refused { code, description: parameter(url, "error_description") });
        };
        let issuer = self.login.issuer(&self.web, &self.registration);
        let tokens = issuer.redeem(code, self.verifier, &self.callback.url).await?;
        self.login.keep(self.registration, self.scopes, tokens, false).await
    }
}

/// Where a person is sent. All is checked first, so that they do not give their consent for nothing.
async fn authorization_endpoint<'a>(
    web: &Web,
    Discovered { issuer, .. }: &'a Discovered,
) -> Result<&'a Url> {
    let has_pkce = lists(&issuer.code_challenge_methods_supported, "S256");
    let Some(endpoint) = issuer.authorization_endpoint.as_ref().filter(|_| has_pkce) else {
        return Err(Error::unusable(
            "its issuer offers no login in a browser with PKCE, which MCP requires",
        ));
    };
    web.check(endpoint).await?;
    web.check(&issuer.token_endpoint).await?;
    Ok(endpoint)
}

fn parameter(url: &str, name: &str) -> Option<String> {
    Url::parse(url.trim())
        .ok()?
        .query_pairs()
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into())
}

impl fmt::Debug for PendingLogin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingLogin").finish_non_exhaustive()
    }
}
