//! The paths of `net:/`, which are `HOST`, `HOST/PORT` or `HOST/PORT/PATH`.

use std::net::IpAddr;
use std::num::NonZeroU16;

use sharedos_ports::{InvalidValue, ResourcePath};

use crate::host::Host;
use crate::url_path::SLASH;

/// Fails unless a connection or a request could have this path, or one below it.
pub fn check_path(path: &ResourcePath) -> Result<(), InvalidValue> {
    let segments: Vec<&str> = path.iter().map(AsRef::as_ref).collect();
    match segments.as_slice() {
        [] => Ok(()),
        [scheme, host, ..] if scheme.ends_with(':') && !scheme.ends_with("::") => {
            let host = host.rsplit('@').next().unwrap_or(host);
            Err(invalid(host, format!("a host is named without a URL; write {}", suggestion(host))))
        }
        [host] => check_host(host),
        [host, port, below @ ..] => {
            check_host(host)?;
            check_port(host, port)?;
            below.iter().try_for_each(|segment| check_segment(host, segment))
        }
    }
}

fn check_segment(host: &str, segment: &str) -> Result<(), InvalidValue> {
    let problem = if segment.contains(['*', '?']) {
        "a grant takes no pattern and no query; it covers all below its path"
    } else if segment.replace(SLASH, "").contains(['%', ';']) {
        "write the path decoded and without `;`; only a slash stays encoded, as %2F"
    } else {
        return Ok(());
    };
    Err(invalid(host, problem))
}

/// Fails unless `host` is in the spelling that a connection is decided with.
pub fn check_host(host: &str) -> Result<(), InvalidValue> {
    if host.contains(['*', '?', '{']) || host.starts_with('.') {
        return Err(invalid(
            host,
            "a grant takes no pattern; name each host, as in net:/example.com, \
             or write net:/ for every public one",
        ));
    }
    if Host::parse(host).is_some_and(|parsed| parsed.to_string() == host) {
        return Ok(());
    }
    Err(invalid(
        host,
        format!(
            "{host:?} is not a host name in lower-case ASCII, or an address; write {}",
            suggestion(host)
        ),
    ))
}

/// Fails unless `port`, which follows `host` in a path, is a port in its plain spelling.
pub fn check_port(host: &str, port: &str) -> Result<(), InvalidValue> {
    if is_plain_port(port) {
        return Ok(());
    }
    Err(invalid(
        host,
        format!(
            "{port:?} is not a port from 1 to 65535; write net:/{host}, or such as net:/{host}/443, \
             and any path after the port"
        ),
    ))
}

fn is_plain_port(port: &str) -> bool {
    port.parse::<NonZeroU16>().is_ok_and(|number| number.to_string() == port)
}

/// The resource that was probably meant by `typed`, which may end in `:PORT`.
fn suggestion(typed: &str) -> String {
    let (host, port) = match typed.rsplit_once(':') {
        Some((host, port)) if is_plain_port(port) && typed.parse::<IpAddr>().is_err() => {
            (host, format!("/{port}"))
        }
        _ => (typed, String::new()),
    };
    match Host::parse(host.trim_matches(['[', ']', '.'])) {
        Some(host) => format!("net:/{host}{port}"),
        None => "net:/HOST".to_owned(),
    }
}

fn invalid(host: &str, problem: impl Into<String>) -> InvalidValue {
    InvalidValue::text("host", host, problem.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_has_one_spelling_and_any_other_is_corrected() {
        for (other, canonical) in [
            ("Docs.rs", "docs.rs"),
            ("docs.rs.", "docs.rs"),
            ("bücher.example", "xn--bcher-kva.example"),
            ("0x7f.1", "127.0.0.1"),
            ("::ffff:10.0.0.1", "10.0.0.1"),
            ("[::1]", "::1"),
        ] {
            assert!(check_host(canonical).is_ok(), "{canonical}");
            let error = check_host(other).unwrap_err();
            assert!(error.problem().ends_with(&format!("write net:/{canonical}")), "{error}");
        }
    }
}
