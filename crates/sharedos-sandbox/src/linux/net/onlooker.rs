//! Noticing the ports that a program would need a grant for, although it never meets the proxy: a
//! server that is not published, and a connection to a port on which only the machine listens.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use nix::libc;
use nix::sched::{CloneFlags, unshare};
use parking_lot::Mutex;
use sharedos_kernel::{Answer, Process};
use sharedos_net::{CONNECT, LISTEN};
use sharedos_ports::ReadWrite;
use socket2::{Domain, Protocol, SockFilter, Socket, Type};
use tokio::task::spawn_blocking;

use super::ports::{Port, granted_ports, on_port};
use super::settings::NetworkSettings;
use crate::linux::helper::init::PROXY_PORT;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// So that a flood of refused connections cannot hold a thread.
const MAX_PACKETS_AT_A_LOOK: usize = 1024;
/// Of an IPv4 header without options, after which TCP's begins with the sender's port.
const TCP_OFFSET: u32 = 20;

pub(in crate::linux) struct Onlooker {
    process: Process,
    settings: Arc<NetworkSettings>,
    /// Hears each refused connection on the sandbox's loopback, where the machine allows that.
    resets: Option<Socket>,
    /// Each is told of once.
    told: Mutex<BTreeSet<Port>>,
}

impl Onlooker {
    pub(in crate::linux) fn new(
        process: Process,
        settings: Arc<NetworkSettings>,
        resets: Option<OwnedFd>,
    ) -> Arc<Self> {
        Arc::new(Self {
            process,
            settings,
            resets: resets.map(Socket::from),
            told: Mutex::default(),
        })
    }

    /// Looks now and then. `servers` gives the ports that are listened on inside, and may block.
    pub(in crate::linux) async fn follow(
        self: &Arc<Self>,
        servers: impl Fn() -> BTreeSet<u16> + Clone + Send + 'static,
    ) -> Infallible {
        let mut pause = FIRST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            let (onlooker, servers) = (Arc::clone(self), servers.clone());
            drop(spawn_blocking(move || onlooker.look(servers())).await);
        }
    }

    /// Puts what has been missed on the record, with a refusal that files no request. It blocks.
    pub(in crate::linux) fn look(&self, mut servers: BTreeSet<u16>) {
        let mut refused = self.refused_ports();
        servers.remove(&PROXY_PORT);
        if servers.is_empty() && refused.is_empty() {
            return;
        }
        let Some(granted) = granted_ports(&self.process) else { return };
        // The sandbox itself listens on those.
        servers.retain(|port| !granted.contains(&Port::Forwarded(*port)));
        if !refused.is_empty() {
            let outside = listening_ports();
            refused.retain(|port| {
                outside.contains(port)
                    && !granted.contains(&Port::Published(*port))
                    && self.settings.stores.iter().all(|store| store.port != *port)
            });
        }

        let servers =
            servers.into_iter().map(|port| (Port::Published(port), on_port(LISTEN, port)));
        let refused =
            refused.into_iter().map(|port| (Port::Forwarded(port), on_port(CONNECT, port)));
        for (port, wanted) in servers.chain(refused) {
            if let Ok(wanted) = wanted
                && self.process.would(&wanted) == Answer::No
                && self.told.lock().insert(port)
            {
                drop(self.process.access(&wanted, ReadWrite::Write));
            }
        }
    }

    fn refused_ports(&self) -> BTreeSet<u16> {
        let next = || {
            let mut start = [0; TCP_OFFSET as usize + 2];
            self.resets.as_ref()?.read_exact(&mut start).ok()?;
            start.last_chunk().copied().map(u16::from_be_bytes)
        };
        std::iter::from_fn(next).take(MAX_PACKETS_AT_A_LOOK).collect()
    }
}

/// The TCP ports that are listened on in this process's network.
pub(in crate::linux) fn listening_ports() -> BTreeSet<u16> {
    const LISTENING: &str = "0A";
    let port_of = |line: &str| {
        let mut columns = line.split_whitespace();
        let (local, state) = (columns.nth(1)?, columns.nth(1)?);
        u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok().filter(|_| state == LISTENING)
    };
    let tables = ["/proc/self/net/tcp", "/proc/self/net/tcp6"].map(std::fs::read_to_string);
    tables.iter().flatten().flat_map(|table| table.lines()).filter_map(port_of).collect()
}

/// Moves this process to a new network with a loopback, and gives a socket that hears each refused
/// connection there. That takes capabilities, which a process in bubblewrap's own network lacks.
pub(in crate::linux) fn make_watched_network() -> io::Result<OwnedFd> {
    unshare(CloneFlags::CLONE_NEWNET)?;
    bring_loopback_up()?;

    // A closed port answers with the flags RST and ACK, and the sequence number 0.
    let (load_byte, load_word, jump_if_equal, keep) = (0x30, 0x20, 0x15, 0x06);
    let filter = [
        SockFilter::new(load_byte, 0, 0, TCP_OFFSET + 13),
        SockFilter::new(jump_if_equal, 0, 3, 0x14),
        SockFilter::new(load_word, 0, 0, TCP_OFFSET + 4),
        SockFilter::new(jump_if_equal, 0, 1, 0),
        SockFilter::new(keep, 0, 0, TCP_OFFSET + 2),
        SockFilter::new(keep, 0, 0, 0),
    ];
    let socket = Socket::new(Domain::IPV4, Type::RAW.nonblocking(), Some(Protocol::TCP))?;
    socket.attach_filter(&filter)?;
    Ok(socket.into())
}

fn bring_loopback_up() -> io::Result<()> {
    const LOOPBACK_INDEX: u32 = 1;
    let (flags, up) = ((libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16, libc::IFF_UP as u32);
    // A `nlmsghdr`, and then an `ifinfomsg`.
    let mut message = 32_u32.to_ne_bytes().to_vec();
    message.extend([libc::RTM_NEWLINK, flags].map(u16::to_ne_bytes).concat());
    message.extend([0, 0, 0, LOOPBACK_INDEX, up, up].map(u32::to_ne_bytes).concat());

    let mut netlink = Socket::new(libc::AF_NETLINK.into(), Type::RAW, None)?;
    netlink.send(&message)?;
    // A `nlmsghdr`, and then the negated number of the error.
    let mut answer = [0; 20];
    netlink.read_exact(&mut answer)?;
    match answer.last_chunk().copied().map_or(0, i32::from_ne_bytes) {
        0 => Ok(()),
        negated => Err(io::Error::from_raw_os_error(-negated)),
    }
}
