//! The paths of `net:/`, which are `HOST` or `HOST/PORT`.

use std::net::IpAddr;
use std::num::NonZeroU16;

use sharedos_admin::{Error, Result};
use sharedos_ports::ResourcePath;

/// Fails unless a connection could have this path, or one below it.
pub(super) fn check_path(path: &ResourcePath) -> Result {
    let segments: Vec<&str> = path.iter().map(AsRef::as_ref).collect();
    match segments.as_slice() {
        [] => Ok(()),
        [scheme, host, ..] if scheme.ends_with(':') && !scheme.ends_with("::") => {
            let host = host.rsplit('@').next().unwrap_or(host);
            Err(Error::invalid(format!("a host is named without a URL; write {}", mended(host))))
        }
        [host] => check_host(host),
        [host, port] => check_host(host).and_then(|()| check_port(host, port)),
        [host, ..] => Err(Error::invalid(format!(
            "nothing lies below a host but its ports; write {} or add /PORT",
            mended(host)
        ))),
    }
}

/// Fails unless `host` is spelt as the proxy spells it when it asks.
pub(super) fn check_host(host: &str) -> Result {
    if host.contains(['*', '?', '{']) || host.starts_with('.') {
        return Err(Error::invalid(
            "a grant takes no pattern; name each host, as in net:/example.com, \
             or write net:/ for every public one",
        ));
    }
    if is_plain_host(host) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{host:?} is not a host name in lower-case ASCII, or an address; write {}",
        mended(host)
    )))
}

fn check_port(host: &str, port: &str) -> Result {
    if is_plain_port(port) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{port:?} is not a port from 1 to 65535; write net:/{host}, or such as net:/{host}/443"
    )))
}

fn is_plain_host(host: &str) -> bool {
    if let Ok(address) = host.parse::<IpAddr>() {
        return address.to_string() == host;
    }
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    host.split('.').all(|label| !label.is_empty() && label.bytes().all(is_plain))
}

fn is_plain_port(port: &str) -> bool {
    port.parse::<NonZeroU16>().is_ok_and(|number| number.to_string() == port)
}

/// The resource that was probably meant by `typed`, which may end in `:PORT`.
fn mended(typed: &str) -> String {
    let (host, port) = match typed.rsplit_once(':') {
        Some((host, port)) if is_plain_port(port) && typed.parse::<IpAddr>().is_err() => {
            (host, format!("/{port}"))
        }
        _ => (typed, String::new()),
    };
    let host = host.trim_matches(['[', ']', '.']).to_lowercase();
    let host = host.parse::<IpAddr>().map_or(host, |address| address.to_string());
    if is_plain_host(&host) { format!("net:/{host}{port}") } else { "net:/HOST".to_owned() }
}
