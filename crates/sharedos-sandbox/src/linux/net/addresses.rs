//! Finding addresses, and telling whether two lead to one machine.

use std::io;
use std::net::{IpAddr, ToSocketAddrs, UdpSocket};

/// Asks the system's resolver. It blocks.
pub(super) fn resolve(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
}

/// Whether two addresses are known to lead to one machine.
pub(super) fn is_same_machine(one: IpAddr, other: IpAddr) -> bool {
    one == other || (is_this_machine(one) && is_this_machine(other))
}

/// Only an address of this machine can be bound. Nothing is sent.
fn is_this_machine(address: IpAddr) -> bool {
    address.is_loopback() || address.is_unspecified() || UdpSocket::bind((address, 0)).is_ok()
}
