//! The HTTP client for a server that is reached by URL.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, ClientBuilder, StatusCode, Url};
use sharedos_ports::PortError;

const MAX_REDIRECTS: usize = 10;
/// Less than servers allow. A call on a connection that is just closing could not be sent again.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn client(url: &str) -> Result<Client, PortError> {
    let client = client_builder(&Url::parse(url)?);
    let client = client.pool_idle_timeout(IDLE_TIMEOUT).redirect(Policy::custom(redirect));
    client.build().map_err(|error| {
        let causes = with_causes(&error);
        format!("{causes}; install the system's CA certificates, or set SSL_CERT_FILE").into()
    })
}

/// The start of a client for `url` alone, which uses the owner's proxy only where that is safe.
pub fn client_builder(url: &Url) -> ClientBuilder {
    // A program that wants another provider installs its own first.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly")]
    drop(rustls::crypto::ring::default_provider().install_default());

    let mut client = Client::builder();
    if !may_use_proxy(url) {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        // No certificate will be checked, so a machine that has none will do.
        client = client.tls_certs_only([]);
    }
    client
}

/// An error and its causes, since reqwest's own words say only that something failed.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// A proxy reads all of a plain request, token included, and its loopback is not ours.
fn may_use_proxy(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    let is_local = match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    };
    url.scheme() == "https" && !is_local
}

/// Any other redirect would lose the message, or take the session to another site.
fn redirect(attempt: Attempt<'_>) -> Action {
    let keeps_body = [StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT]
        .contains(&attempt.status());
    let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_body && stays && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tls_to_another_machine_goes_through_a_proxy() {
        let proxied = |url: &str| may_use_proxy(&url.parse().unwrap());
        assert!(proxied("https://mcp.example/") && proxied("https://localhost.example/"));
        assert!(!proxied("http://mcp.example/"));
        for host in
            ["LOCALHOST.", "a.localhost", "127.8.0.1", "0.0.0.0", "[::1]", "[::ffff:7f00:1]"]
        {
            assert!(!proxied(&format!("https://{host}:1/")), "{host}");
        }
    }
}
