//! Where a connection is to go.

use std::fmt;
use std::net::SocketAddr;
use std::num::NonZeroU16;

use sharedos_ports::{InvalidValue, Namespace, ResourcePath, ResourceRef};

use crate::host::Host;

/// A host and a port. It is shown as in a URL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    /// The host.
    pub host: Host,
    /// The port.
    pub port: u16,
}

impl Destination {
    /// Reads `HOST:PORT`, or a bare `HOST` if there is a `default_port`. An IPv6 address is in brackets.
    pub fn parse(text: &str, default_port: Option<u16>) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => {
                (host, port.parse::<NonZeroU16>().ok()?.get())
            }
            Some(_) => return None,
            None => (text, default_port?),
        };
        let lacks_brackets = host.contains(':') && !host.starts_with('[');
        Some(Self { host: Host::parse(host).filter(|_| !lacks_brackets)?, port })
    }

    /// `net:/HOST/PORT`, followed by `path`.
    pub fn resource(&self, path: &[impl AsRef<str>]) -> Result<ResourceRef, InvalidValue> {
        let (host, port) = (self.host.to_string(), self.port.to_string());
        let segments = [host.as_str(), &port].into_iter().chain(path.iter().map(AsRef::as_ref));
        Ok(ResourceRef::new(Namespace::literal(crate::NAMESPACE), ResourcePath::new(segments)?))
    }

    /// `net:/HOST/PORT`.
    pub fn top(&self) -> Result<ResourceRef, InvalidValue> {
        self.resource(&[""; 0])
    }
}

impl From<SocketAddr> for Destination {
    fn from(address: SocketAddr) -> Self {
        Self { host: address.ip().into(), port: address.port() }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host.in_url(), self.port)
    }
}
