//! The one spelling of a host.

use std::fmt;
use std::net::IpAddr;

const LOCALHOST: &str = "localhost";
const MAX_NAME_BYTES: usize = 253;

/// A network host. It is shown in the spelling that grants and rules are compared with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Host {
    /// This machine's loopback, whatever a resolver would say.
    Localhost,
    /// In lower case and ASCII, with no trailing dot.
    Name(String),
    /// An IPv4 address is never in its IPv6-mapped form.
    Address(IpAddr),
}

impl Host {
    /// Reads a host as browsers do, so `0x7f.1` is an address and not a name.
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(address) = text.parse::<IpAddr>() {
            return Some(address.into());
        }
        match url::Host::parse(text).ok()? {
            url::Host::Ipv4(address) => Some(IpAddr::V4(address).into()),
            url::Host::Ipv6(address) => Some(IpAddr::V6(address).into()),
            url::Host::Domain(name) => match name.strip_suffix('.').unwrap_or(&name) {
                LOCALHOST => Some(Self::Localhost),
                name => is_host_name(name).then(|| Self::Name(name.to_owned())),
            },
        }
    }

    /// Whether it is known, without a look-up, not to be on the public internet.
    pub fn is_private(&self) -> bool {
        match self {
            Self::Localhost => true,
            Self::Name(_) => false,
            Self::Address(address) => !crate::is_public(*address),
        }
    }

    /// Whether it is known, without a look-up, to be this machine's loopback.
    pub fn is_loopback(&self) -> bool {
        matches!(self, Self::Address(address) if address.is_loopback()) || *self == Self::Localhost
    }

    /// Its spelling in a URL, where an IPv6 address is in brackets.
    pub fn in_url(&self) -> String {
        match self {
            Self::Address(IpAddr::V6(address)) => format!("[{address}]"),
            other => other.to_string(),
        }
    }
}

/// Whether `name` is a domain name in lower-case ASCII, with no trailing dot.
pub fn is_host_name(name: &str) -> bool {
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(is_plain);
    name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label)
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        Self::Address(address.to_canonical())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Localhost => f.write_str(LOCALHOST),
            Self::Name(name) => f.write_str(name),
            Self::Address(address) => address.fmt(f),
        }
    }
}
