//! Finding a server's issuer, and what that offers.

use serde::{Deserialize, Deserializer};
use url::Url;

use crate::challenge::Challenge;
use crate::error::{Error, Result};
use crate::web::{Web, origin_of};

/// A server's description of itself, by RFC 9728.
#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

/// An issuer's description of itself, by RFC 8414.
#[derive(Deserialize)]
pub(crate) struct IssuerMetadata {
    pub(crate) issuer: String,
    pub(crate) token_endpoint: Url,
    #[serde(default, deserialize_with = "url_if_any")]
    pub(crate) authorization_endpoint: Option<Url>,
    #[serde(default, deserialize_with = "url_if_any")]
    pub(crate) registration_endpoint: Option<Url>,
    #[serde(default, deserialize_with = "url_if_any")]
    pub(crate) revocation_endpoint: Option<Url>,
    pub(crate) scopes_supported: Option<Vec<String>>,
    pub(crate) grant_types_supported: Option<Vec<String>>,
    pub(crate) code_challenge_methods_supported: Option<Vec<String>>,
    pub(crate) token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub(crate) authorization_response_iss_parameter_supported: Option<bool>,
}

pub(crate) struct Discovered {
    /// What a token is asked for.
    pub(crate) resource: String,
    /// The scopes that the server lists.
    pub(crate) scopes: Vec<String>,
    pub(crate) issuer: IssuerMetadata,
    /// Whether there was no metadata at all, so that the endpoints are those of 2025-03-26.
    pub(crate) is_guessed: bool,
}

impl Discovered {
    pub(crate) fn registration_endpoint(&self) -> Result<&Url> {
        self.issuer.registration_endpoint.as_ref().ok_or_else(|| {
            Error::unusable("its issuer registers no client; register one there yourself, and set `oauth` for this server")
        })
    }

    pub(crate) fn offers_unattended(&self) -> bool {
        lists(&self.issuer.grant_types_supported, "client_credentials")
    }
}

/// Some issuers write an endpoint that they lack as an empty string.
fn url_if_any<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Url>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.and_then(|text| text.parse().ok()))
}

/// Whether a list of an issuer's is there and has `entry`.
pub(crate) fn lists(list: &Option<Vec<String>>, entry: &str) -> bool {
    list.iter().flatten().any(|listed| listed == entry)
}

pub(crate) async fn discover(web: &Web, server: &Url, challenge: &Challenge) -> Result<Discovered> {
    let places = match &challenge.resource_metadata {
        Some(named) => vec![parse(named)?],
        None => vec![
            well_known(server, "oauth-protected-resource", server.path()),
            well_known(server, "oauth-protected-resource", ""),
        ],
    };
    let Some(described) = web.first_document::<ResourceMetadata>(places).await? else {
        return as_its_own_issuer(web, server).await;
    };
    // Otherwise a server could have a token made for another one, and use it there.
    if !covers(&parse(&described.resource)?, server) {
        return Err(Error::unusable(format!(
            "the server's metadata is about {}, and not about itself",
            described.resource
        )));
    }
    let name = described.authorization_servers.first();
    let name = name.ok_or_else(|| Error::unusable("the server's metadata names no issuer"))?;
    let issuer = metadata_of(web, name).await?;
    let issuer = issuer
        .ok_or_else(|| Error::unusable(format!("the issuer {name} does not describe itself")))?;
    let scopes = described.scopes_supported.unwrap_or_default();
    Ok(Discovered { resource: described.resource, scopes, issuer, is_guessed: false })
}

/// A server of 2025-03-26 has no metadata of its own.
async fn as_its_own_issuer(web: &Web, server: &Url) -> Result<Discovered> {
    let origin = origin_of(server);
    let described = metadata_of(web, &origin).await?;
    let is_guessed = described.is_none();
    let endpoint = |name: &str| parse(&format!("{origin}/{name}"));
    let issuer = described.unwrap_or(IssuerMetadata {
        issuer: origin.clone(),
        token_endpoint: endpoint("token")?,
        authorization_endpoint: Some(endpoint("authorize")?),
        registration_endpoint: Some(endpoint("register")?),
        revocation_endpoint: None,
        scopes_supported: None,
        grant_types_supported: None,
        code_challenge_methods_supported: Some(vec!["S256".to_owned()]),
        token_endpoint_auth_methods_supported: None,
        authorization_response_iss_parameter_supported: None,
    });
    let resource = format!("{origin}{}", server.path().trim_end_matches('/'));
    Ok(Discovered { resource, scopes: Vec::new(), issuer, is_guessed })
}

async fn metadata_of(web: &Web, name: &str) -> Result<Option<IssuerMetadata>> {
    let (url, bare_name) = (parse(name)?, name.trim_end_matches('/'));
    let mut places = vec![
        well_known(&url, "oauth-authorization-server", url.path()),
        well_known(&url, "openid-configuration", url.path()),
        parse(&format!("{bare_name}/.well-known/openid-configuration"))?,
    ];
    places.dedup();
    match web.first_document::<IssuerMetadata>(places).await? {
        Some(found) if found.issuer.trim_end_matches('/') != bare_name => {
            Err(Error::unusable(format!("the issuer {name} claims to be {}", found.issuer)))
        }
        found => Ok(found),
    }
}

fn well_known(site: &Url, name: &str, path: &str) -> Url {
    let mut url = site.clone();
    url.set_path(&format!("/.well-known/{name}{}", path.trim_end_matches('/')));
    url.set_query(None);
    _ = (url.set_username(""), url.set_password(None));
    url
}

fn covers(resource: &Url, server: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    resource.origin() == server.origin() && folder(server).starts_with(&folder(resource))
}

fn parse(text: &str) -> Result<Url> {
    Url::parse(text)
        .map_err(|_| Error::unusable(format!("the server's metadata has {text:?} for a URL")))
}
