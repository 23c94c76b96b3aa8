//! Telling the addresses of the internet from all others.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Whether `address` is that of one host on the public internet.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = match address.octets() {
        // "This network", which Linux takes for this machine.
        [0, ..] => true,
        // Carrier-grade NAT, which overlay networks use too.
        [100, 64..=127, ..] => true,
        // Protocol assignments, and benchmarking.
        [192, 0, 0, _] | [198, 18..=19, ..] => true,
        // Multicast, reserved and broadcast.
        [224..=255, ..] => true,
        _ => address.is_loopback() || address.is_private() || address.is_link_local(),
    };
    !is_special
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let carried =
        |high: u16, low: u16| Ipv4Addr::from_bits((u32::from(high) << 16) | u32::from(low));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address that they carry.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(carried(high, low))
        }
        // Protocol assignments, among them Teredo's tunnels.
        [0x2001, 0..=0x1ff, ..] => false,
        // Global unicast.
        [0x2000..=0x3fff, ..] => true,
        _ => false,
    }
}
