//! Keeping web pages away from a server, including a page whose name has been pointed at it.

use http::header::{HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, Uri};

/// The header that shows a request to be of another site.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OtherSite {
    /// `Host` is missing, or is not the server's.
    Host,
    /// An `Origin` is not the server's.
    Origin,
}

/// Fails unless the request's `Host` is one that `is_ours` accepts, and each `Origin` is that same
/// host and port under one of `schemes`. With no schemes, every request that has an `Origin` fails.
pub fn check_site(
    headers: &HeaderMap,
    uri: &Uri,
    schemes: &[&str],
    is_ours: impl FnOnce(&Authority) -> bool,
) -> Result<(), OtherSite> {
    let host = match headers.get(HOST) {
        Some(host) => Authority::try_from(host.as_bytes()).ok(),
        // HTTP/2 has the host in the URI.
        None => uri.authority().cloned(),
    };
    let host = host.filter(is_ours).ok_or(OtherSite::Host)?;
    for origin in headers.get_all(ORIGIN) {
        let origin = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        if !origin.is_some_and(|(scheme, site)| schemes.contains(&scheme) && host == *site) {
            return Err(OtherSite::Origin);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(uri: &str, headers: &[(&str, &str)], schemes: &[&str]) -> Result<(), OtherSite> {
        let mut request = http::Request::get(uri);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let request = request.body(()).unwrap();
        check_site(request.headers(), request.uri(), schemes, |host| host.host() == "ours.example")
    }

    #[test]
    fn the_uri_counts_only_without_a_host_header() {
        assert_eq!(check("/", &[("host", "ours.example")], &[]), Ok(()));
        assert_eq!(check("http://ours.example/", &[], &[]), Ok(()));
        assert_eq!(check("/", &[], &[]), Err(OtherSite::Host));
        for host in ["other.example", "not a host"] {
            assert_eq!(check("http://ours.example/", &[("host", host)], &[]), Err(OtherSite::Host));
        }
    }

    #[test]
    fn every_origin_must_be_the_host_under_a_listed_scheme() {
        let own = [("host", "ours.example:81"), ("origin", "http://ours.example:81")];
        assert_eq!(check("/", &own, &["http"]), Ok(()));
        assert_eq!(check("/", &own, &[]), Err(OtherSite::Origin));
        for other in ["null", "https://ours.example:81", "http://ours.example:82"] {
            let headers = [&own[..], &[("origin", other)]].concat();
            assert_eq!(check("/", &headers, &["http"]), Err(OtherSite::Origin), "{other}");
        }
    }
}
