//! Bringing each granted port of the machine's loopback to the same port of the sandbox's.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::io;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use sharedos_kernel::Process;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::client::{Client, Clients};
use super::destination::{CONNECT, Destination, Host, resource_of};
use super::splice::splice;

const PAUSE_BEFORE_RETRY: Duration = Duration::from_secs(1);

/// Keeps a listener on each granted port, and on no other. It never returns.
pub(super) async fn serve(
    listen: impl Fn(u16) -> BoxFuture<'static, io::Result<TcpListener>> + Sync,
    on_ready: impl FnOnce(),
    clients: &Clients,
) {
    let mut forwarding: BTreeMap<u16, BoxFuture<'_, ()>> = BTreeMap::new();
    let mut on_ready = Some(on_ready);
    loop {
        let process = clients.gate.process.clone();
        let looking = spawn_blocking(move || (process.epoch(), granted_ports(&process)));
        // It fails only as the runtime shuts down.
        let Ok((epoch, ports)) = looking.await else { return pending().await };

        // In an outage the listeners stay, and their connections wait.
        let ports = ports.unwrap_or_else(|| forwarding.keys().copied().collect());
        forwarding.retain(|port, _| ports.contains(port));
        for port in ports {
            if let Entry::Vacant(entry) = forwarding.entry(port) {
                let first_attempt = listen(port).await;
                entry.insert(Box::pin(forward(port, first_attempt, &listen, clients)));
            }
        }
        if let Some(on_ready) = on_ready.take() {
            on_ready();
        }
        let has_ports = !forwarding.is_empty();
        tokio::select! {
            _ = join_all(forwarding.values_mut()), if has_ports => {}
            () = clients.gate.process.changed_from(epoch) => {}
        }
    }
}

fn granted_ports(process: &Process) -> Option<BTreeSet<u16>> {
    let localhost = resource_of(&Host::Localhost).ok()?;
    let mut ports = BTreeSet::new();
    for resource in process.named_below(&CONNECT, &localhost)? {
        if let [_, port] = &*resource.path {
            ports.extend(port.as_str().parse::<u16>());
        }
    }
    Some(ports)
}

/// Never returns.
async fn forward(
    port: u16,
    mut attempt: io::Result<TcpListener>,
    listen: &impl Fn(u16) -> BoxFuture<'static, io::Result<TcpListener>>,
    clients: &Clients,
) {
    // A program inside may be using the port itself for now.
    let listener = loop {
        if let Ok(listener) = attempt {
            break listener;
        }
        sleep(PAUSE_BEFORE_RETRY).await;
        attempt = listen(port).await;
    };
    clients.accept(listener, |client, inside| connect(client, inside, port)).await;
}

async fn connect(client: Client, inside: TcpStream, port: u16) {
    let destination = Destination { host: Host::Localhost, port };
    if let Ok((outside, passage)) = client.gate.open(destination).await {
        let slots = client.slots.clone();
        client.carry(passage, async move { splice(inside, outside, &slots).await });
    }
}
