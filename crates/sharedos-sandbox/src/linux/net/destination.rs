//! Where a connection is to go, in the one spelling that grants and rules are compared with.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use sharedos_ports::{Action, InvalidValue, Requirement, ResourceRef};

pub(super) const CONNECT: Action = Action::literal("connect");

const LOCALHOST: &str = "localhost";
const MAX_NAME_BYTES: usize = 253;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Host {
    /// This machine's loopback, whatever a resolver would say.
    Localhost,
    /// In lower case and ASCII, with no trailing dot.
    Name(String),
    /// An IPv4 address is never in its IPv6-mapped form.
    Address(IpAddr),
}

impl Host {
    /// Reads a host as browsers do, so `0x7f.1` is an address and not a name.
    pub(super) fn parse(text: &str) -> Option<Self> {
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
}

fn is_host_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Destination {
    pub(super) host: Host,
    pub(super) port: u16,
}

impl Destination {
    /// `connect` on `net:/HOST/PORT`.
    pub(super) fn requirement(&self) -> Result<Requirement, InvalidValue> {
        let resource = resource_of(&self.host)?.join(self.port.to_string())?;
        Ok(Requirement::new(resource, CONNECT))
    }
}

impl From<SocketAddr> for Destination {
    fn from(address: SocketAddr) -> Self {
        Self { host: address.ip().into(), port: address.port() }
    }
}

/// `net:/HOST`.
pub(super) fn resource_of(host: &Host) -> Result<ResourceRef, InvalidValue> {
    "net:/".parse::<ResourceRef>()?.join(host.to_string())
}
