//! Asking an issuer for a client and for tokens.

use std::collections::BTreeSet;
use std::pin::Pin;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request};
use oauth2::basic::{BasicClient, BasicErrorResponse};
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, PkceCodeVerifier, RedirectUrl, RefreshToken, Scope,
    TokenUrl,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;
use url::form_urlencoded::byte_serialize;

use crate::discovery::{Discovered, lists};
use crate::error::{Error, Result};
use crate::tokens::{Tokens, in_standard_form, tokens_in};
use crate::web::Web;

const SECRET_IN_HEADER: &str = "client_secret_basic";
const SECRET_IN_BODY: &str = "client_secret_post";

type Client =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

/// A client of one issuer, for one resource. Its tokens and its secret go to these endpoints alone.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Registration {
    pub(crate) issuer: String,
    resource: String,
    token_endpoint: Url,
    revocation_endpoint: Option<Url>,
    pub(crate) client_id: String,
    /// Only one that the issuer has made. The owner's own is never stored.
    client_secret: Option<String>,
    has_secret_in_body: bool,
}

/// A [`Registration`] with all that its requests need.
pub(crate) struct Issuer<'a> {
    pub(crate) web: &'a Web,
    pub(crate) registration: &'a Registration,
    /// The owner's secret for this client.
    pub(crate) secret: Option<&'a str>,
}

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

impl Registration {
    /// For a client that the owner has registered.
    pub(crate) fn of(client_id: &str, Discovered { resource, issuer, .. }: &Discovered) -> Self {
        let methods = &issuer.token_endpoint_auth_methods_supported;
        Self {
            issuer: issuer.issuer.clone(),
            resource: resource.clone(),
            token_endpoint: issuer.token_endpoint.clone(),
            revocation_endpoint: issuer.revocation_endpoint.clone(),
            client_id: client_id.to_owned(),
            client_secret: None,
            has_secret_in_body: lists(methods, SECRET_IN_BODY) && !lists(methods, SECRET_IN_HEADER),
        }
    }

    /// Registers a new client, by RFC 7591.
    pub(crate) async fn new(web: &Web, found: &Discovered, redirect: &Url) -> Result<Self> {
        let methods = &found.issuer.token_endpoint_auth_methods_supported;
        let method =
            ["none", SECRET_IN_HEADER, SECRET_IN_BODY].into_iter().find(|it| lists(methods, it));
        let wanted = json!({
            "client_name": "SharedOS",
            "application_type": "native",
            "redirect_uris": [redirect],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method.unwrap_or("none"),
        });
        let answer = web
            .send(post(found.registration_endpoint()?, "application/json", wanted.to_string())?)
            .await?;
        let registered = serde_json::from_slice::<Registered>(answer.body()).ok();
        let Some(registered) = registered.filter(|_| answer.status().is_success()) else {
            let refusal = serde_json::from_slice::<BasicErrorResponse>(answer.body());
            let why = refusal.map_or(answer.status().to_string(), |refusal| refusal.to_string());
            return Err(Error::unusable(format!(
                "the issuer has not registered a client ({why}); register one there yourself and set \
                 `oauth` for this server, or give it a key with `token_env`"
            )));
        };
        let method = registered.token_endpoint_auth_method.as_deref().or(method);
        Ok(Self {
            client_secret: registered.client_secret.filter(|_| method != Some("none")),
            has_secret_in_body: method == Some(SECRET_IN_BODY),
            ..Self::of(&registered.client_id, found)
        })
    }
}

impl Issuer<'_> {
    fn client_secret(&self) -> Option<&str> {
        self.registration.client_secret.as_deref().or(self.secret)
    }

    pub(crate) fn client(&self) -> Client {
        let Registration { client_id, token_endpoint, has_secret_in_body, .. } = self.registration;
        let client = BasicClient::new(ClientId::new(client_id.clone()))
            .set_token_uri(TokenUrl::from_url(token_endpoint.clone()))
            .set_auth_type(if *has_secret_in_body {
                AuthType::RequestBody
            } else {
                AuthType::BasicAuth
            });
        let secret = self.client_secret().map(|secret| ClientSecret::new(secret.to_owned()));
        secret.into_iter().fold(client, Client::set_client_secret)
    }

    pub(crate) async fn redeem(
        &self,
        code: String,
        verifier: PkceCodeVerifier,
        redirect: &Url,
    ) -> Result<Tokens> {
        let client = self.client().set_redirect_uri(RedirectUrl::from_url(redirect.clone()));
        let request =
            client.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(verifier);
        tokens_in(
            request
                .add_extra_param("resource", &self.registration.resource)
                .request_async(self.web)
                .await,
        )
    }

    pub(crate) async fn refresh(&self, token: &str) -> Result<Tokens> {
        let (client, refresh) = (self.client(), RefreshToken::new(token.to_owned()));
        let request = client
            .exchange_refresh_token(&refresh)
            .add_extra_param("resource", &self.registration.resource);
        let mut tokens = tokens_in(request.request_async(self.web).await)?;
        // An issuer that sends no new one means the old one to last.
        tokens.refresh.get_or_insert_with(|| token.to_owned());
        Ok(tokens)
    }

    /// The client credentials grant.
    pub(crate) async fn as_the_client(&self, scopes: &BTreeSet<String>) -> Result<Tokens> {
        let client = self.client();
        let request =
            client.exchange_client_credentials().add_scopes(scopes.iter().cloned().map(Scope::new));
        tokens_in(
            request
                .add_extra_param("resource", &self.registration.resource)
                .request_async(self.web)
                .await,
        )
    }

    /// Says whether the issuer has a way to revoke them.
    pub(crate) async fn revoke(&self, tokens: &Tokens) -> Result<bool> {
        let Registration { revocation_endpoint, client_id, has_secret_in_body, .. } =
            self.registration;
        let Some(endpoint) = revocation_endpoint else { return Ok(false) };
        // The library's own request is for HTTPS alone, also on the loopback.
        let encoded = |text: &str| String::from_iter(byte_serialize(text.as_bytes()));
        let (id, secret) = (encoded(client_id), self.client_secret().map(encoded));
        let token = encoded(tokens.refresh.as_ref().unwrap_or(&tokens.access));
        let (form, login) = match secret {
            None => (format!("token={token}&client_id={id}"), None),
            Some(secret) if *has_secret_in_body => {
                (format!("token={token}&client_id={id}&client_secret={secret}"), None)
            }
            Some(secret) => {
                (format!("token={token}"), Some(BASE64_STANDARD.encode(format!("{id}:{secret}"))))
            }
        };
        let mut request = post(endpoint, "application/x-www-form-urlencoded", form)?;
        let login = login.and_then(|login| HeaderValue::try_from(format!("Basic {login}")).ok());
        request.headers_mut().extend(login.map(|login| (AUTHORIZATION, login)));
        let answer = self.web.send(request).await?;
        Ok(answer.status().is_success())
    }
}

fn post(url: &Url, kind: &str, body: String) -> Result<HttpRequest> {
    let request =
        Request::post(url.as_str()).header(CONTENT_TYPE, kind).header(ACCEPT, "application/json");
    request.body(body.into()).map_err(|_| Error::unusable("a URL is malformed"))
}

impl<'a> AsyncHttpClient<'a> for Web {
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<HttpResponse>> + Send + 'a>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        Box::pin(async { Ok(in_standard_form(self.send(request).await?)) })
    }
}
