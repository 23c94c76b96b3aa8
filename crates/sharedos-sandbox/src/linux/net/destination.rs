//! Where a connection is to go.

use std::net::SocketAddr;

pub(super) use sharedos_net::Host;
use sharedos_ports::{Action, InvalidValue, Namespace, Requirement, ResourcePath, ResourceRef};

pub(super) const CONNECT: Action = Action::literal(sharedos_net::CONNECT);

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
    let path = ResourcePath::new([host.to_string()])?;
    Ok(ResourceRef::new(Namespace::literal(sharedos_net::NAMESPACE), path))
}
