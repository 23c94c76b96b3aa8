//! Requests to URLs that a server has named, which must not lead where the server itself could not reach.

use std::net::SocketAddr;
use std::time::Duration;

use http::header::{ACCEPT, LOCATION};
use http::{Request, Response};
use reqwest::redirect::Policy;
use serde::de::DeserializeOwned;
use sharedos_mcp::{client_builder, with_causes};
use sharedos_net::{Host, is_public};
use tokio::time::timeout;
use url::Url;

use crate::error::{Error, Result};

const TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 3;

pub(crate) struct Web {
    /// Whether the server is on a private address, so that its issuer may be too.
    allows_private: bool,
}

impl Web {
    /// Fails if a token would travel to `server` unencrypted.
    pub(crate) async fn beside(server: &Url) -> Result<Self> {
        let addresses = Self { allows_private: true }.check(server).await?;
        Ok(Self {
            allows_private: !addresses.is_empty() && !addresses.iter().any(|it| is_public(it.ip())),
        })
    }

    /// Fails unless `url` may be used, and gives the addresses that it was judged by. Behind a proxy
    /// there may be none.
    pub(crate) async fn check(&self, url: &Url) -> Result<Vec<SocketAddr>> {
        let host = url.host_str().and_then(Host::parse);
        let is_encrypted = url.scheme() == "https";
        let is_local = url.scheme() == "http" && host.as_ref().is_some_and(Host::is_loopback);
        if !is_encrypted && !is_local {
            return Err(Error::unusable(format!(
                "a login needs HTTPS, which {} is not",
                origin_of(url)
            )));
        }
        let authority = format!(
            "{}:{}",
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or(443)
        );
        let found = timeout(TIME_LIMIT, tokio::net::lookup_host(authority)).await;
        let addresses: Vec<_> = found.into_iter().flatten().flatten().collect();
        let is_private =
            host.is_none_or(|it| it.is_private()) || addresses.iter().any(|it| !is_public(it.ip()));
        if is_private && !self.allows_private {
            return Err(Error::unusable(format!(
                "the server is public, and its login leads to the private address {}",
                origin_of(url)
            )));
        }
        Ok(addresses)
    }

    /// It follows no redirect, since the request may carry a credential.
    pub(crate) async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>> {
        let request = reqwest::Request::try_from(request)
            .map_err(|_| Error::unusable("a URL is malformed"))?;
        let (url, origin) = (request.url(), origin_of(request.url()));
        let unreachable = |error: reqwest::Error| {
            Error::Unreachable(format!(
                "{origin} cannot be reached: {}",
                with_causes(&error.without_url())
            ))
        };
        let mut client = client_builder(url).redirect(Policy::none()).timeout(TIME_LIMIT);
        client = client.user_agent(concat!("sharedos/", env!("CARGO_PKG_VERSION")));
        // A second look-up could give another address.
        if let (Some(name), addresses @ [_, ..]) = (url.domain(), self.check(url).await?.as_slice())
        {
            client = client.resolve_to_addrs(name, addresses);
        }
        let mut answer =
            client.build().map_err(unreachable)?.execute(request).await.map_err(unreachable)?;
        let status = answer.status();
        if status.is_server_error() || status == http::StatusCode::TOO_MANY_REQUESTS {
            return Err(Error::Unreachable(format!("{origin} has answered {status}")));
        }
        let mut response = Response::new(Vec::new());
        (*response.status_mut(), *response.headers_mut()) = (status, answer.headers().clone());
        while let Some(chunk) = answer.chunk().await.map_err(unreachable)? {
            response.body_mut().extend(chunk);
            if response.body().len() > MAX_BODY_BYTES {
                return Err(Error::unusable(format!("an answer of {origin} is over 1 MiB")));
            }
        }
        Ok(response)
    }

    /// The first of `urls` that has a document of this kind. Some sites answer any path with a page.
    pub(crate) async fn first_document<T: DeserializeOwned>(
        &self,
        urls: Vec<Url>,
    ) -> Result<Option<T>> {
        for mut url in urls {
            for _ in 0..=MAX_REDIRECTS {
                let request =
                    Request::get(url.as_str()).header(ACCEPT, "application/json").body(Vec::new());
                let answer =
                    self.send(request.map_err(|_| Error::unusable("a URL is malformed"))?).await?;
                if let (true, Ok(document)) =
                    (answer.status().is_success(), serde_json::from_slice(answer.body()))
                {
                    return Ok(Some(document));
                }
                let location =
                    answer.headers().get(LOCATION).filter(|_| answer.status().is_redirection());
                let Some(next) = location.and_then(|it| url.join(it.to_str().ok()?).ok()) else {
                    break;
                };
                url = next;
            }
        }
        Ok(None)
    }
}

/// The rest of a URL can hold a key.
pub(crate) fn origin_of(url: &Url) -> String {
    match url.origin().is_tuple() {
        true => url.origin().ascii_serialization(),
        false => format!("a URL with {}:", url.scheme()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    #[tokio::test]
    async fn a_private_address_is_open_only_beside_a_private_server() {
        // Neither is looked up or connected to.
        let public = Web::beside(&"https://9.9.9.9/mcp".parse().unwrap()).await.unwrap();
        let private = Web::beside(&"https://10.0.0.1/mcp".parse().unwrap()).await.unwrap();
        for url in [
            "https://10.0.0.2/",
            "https://[::ffff:10.0.0.2]/",
            "https://0x7f.1/",
            "http://localhost/",
        ] {
            let url = url.parse().unwrap();
            assert!(
                public.check(&url).await.unwrap_err().to_string().contains("private address"),
                "{url}"
            );
            assert!(private.check(&url).await.is_ok(), "{url}");
        }
        assert!(public.check(&"https://9.9.9.10/".parse().unwrap()).await.is_ok());
        assert!(Web::beside(&"http://10.0.0.1/mcp".parse().unwrap()).await.is_err());
    }

    #[tokio::test]
    async fn a_request_that_may_carry_a_credential_is_not_redirected() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/token", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for (mut stream, status) in listener.incoming().flatten().zip([307, 200]) {
                assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
                write!(stream, "HTTP/1.0 {status} -\r\nlocation: /other\r\n\r\n").unwrap();
            }
        });
        let answer =
            Web { allows_private: true }.send(Request::post(url).body(Vec::new()).unwrap()).await;
        assert_eq!(answer.unwrap().status(), 307);
    }
}
