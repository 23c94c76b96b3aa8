//! A loopback port for a server that must be told its number before it starts.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicU32, Ordering};

/// Systems hand out ports above these, so no other socket gets one by chance meanwhile.
const FIRST: u32 = 20_000;
const COUNT: u32 = 10_000;

/// A port that is free now, and that this process has not given out before.
pub fn unused() -> io::Result<u16> {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    // Each process starts somewhere else.
    let start = std::process::id() % 100 * 100;
    let next = |_| (FIRST + (start + TRIED.fetch_add(1, Ordering::Relaxed)) % COUNT) as u16;
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    (0..COUNT).map(next).find(is_free).ok_or_else(|| io::Error::other("no port is free"))
}
