//! Joining granted ports of the machine's loopback to the same ports of the sandbox's.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::future::{pending, ready};
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use sharedos_kernel::{Answer, Process};
use sharedos_net::{CONNECT, Destination, Host, LISTEN, requirement};
use sharedos_ports::{Action, InvalidValue, ReadWrite, Requirement, ResourceRef, async_trait};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::client::{Client, Clients};
use super::echo::Echoes;
use super::gate::{Gate, is_for_requests};
use super::passage::{Grounds, Guarded, Passage};
use super::proxy::join_to;
use super::refusal::Refusal;
use super::splice::splice;
use crate::linux::helper::init::PROXY_PORT;

const PAUSE_BEFORE_RETRY: Duration = Duration::from_secs(1);

/// The sandbox's own loopback.
#[async_trait]
pub(in crate::linux) trait Loopback: Send + Sync {
    async fn listen(&self, port: u16) -> io::Result<TcpListener>;

    async fn connect(&self, port: u16) -> io::Result<TcpStream>;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Port {
    /// A server of the machine's, which the sandbox can reach.
    Forwarded(u16),
    /// A server in the sandbox, which the machine can reach.
    Published(u16),
}

/// Keeps a listener on each granted port, and on no other. It never returns.
pub(super) async fn serve(
    loopback: &Arc<dyn Loopback>,
    on_ready: impl FnOnce(),
    clients: &Clients,
) {
    let mut serving: BTreeMap<Port, BoxFuture<'_, ()>> = BTreeMap::new();
    let mut on_ready = Some(on_ready);
    loop {
        let process = clients.gate.process.clone();
        let looking = spawn_blocking(move || (process.epoch(), granted_ports(&process)));
        // It fails only as the runtime shuts down.
        let Ok((epoch, ports)) = looking.await else { return pending().await };
        // In an outage the listeners stay, and their connections wait.
        let ports = ports.unwrap_or_else(|| serving.keys().copied().collect());
        serving.retain(|port, _| ports.contains(port));
        for port in ports {
            if let Entry::Vacant(entry) = serving.entry(port) {
                let first_attempt = port.listen(loopback, &clients.gate).await;
                entry.insert(Box::pin(port.serve(first_attempt, loopback, clients)));
            }
        }
        if let Some(on_ready) = on_ready.take() {
            on_ready();
        }

        let has_ports = !serving.is_empty();
        tokio::select! {
            _ = join_all(serving.values_mut()), if has_ports => {}
            () = clients.gate.process.changed_from(epoch) => {}
        }
    }
}

/// `action` on `net:/localhost/PORT`.
pub(super) fn on_port(action: &'static str, port: u16) -> Result<Requirement, InvalidValue> {
    Ok(requirement(Destination { host: Host::Localhost, port }.top()?, Action::literal(action)))
}

/// It is `None` in an outage.
pub(super) fn granted_ports(process: &Process) -> Option<BTreeSet<Port>> {
    let localhost: ResourceRef = "net:/localhost".parse().ok()?;
    let mut ports = BTreeSet::new();
    for held in process.capabilities_around(&localhost)? {
        let Some(Ok(port)) = held.resource.path.get(1).map(|it| it.as_str().parse()) else {
            continue;
        };
        let would =
            |action| on_port(action, port).map_or(Answer::No, |it| process.would(&it)).known();
        // With both, a connection would go round in a circle.
        if port != PROXY_PORT && would(LISTEN)? {
            ports.insert(Port::Published(port));
        } else if is_for_requests(&held) || would(CONNECT)? {
            ports.insert(Port::Forwarded(port));
        }
    }
    Some(ports)
}

impl Port {
    async fn listen(
        self,
        loopback: &Arc<dyn Loopback>,
        gate: &Arc<Gate>,
    ) -> Result<TcpListener, Refusal> {
        match self {
            Self::Forwarded(port) => Ok(loopback.listen(port).await?),
            Self::Published(port) => {
                gate.decide(move |gate| allow_listening(gate, port)).await?;
                Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?)
            }
        }
    }

    /// Never returns.
    async fn serve(
        self,
        mut attempt: Result<TcpListener, Refusal>,
        loopback: &Arc<dyn Loopback>,
        clients: &Clients,
    ) {
        if let (Self::Published(port), Err(Refusal::Unreachable(error))) = (self, &attempt) {
            tracing::warn!(
                "the port {port} is not published while the machine cannot listen on it: {error}"
            );
        }
        // Another program may be using the port for now.
        let listener = loop {
            if let Ok(listener) = attempt {
                break listener;
            }
            sleep(PAUSE_BEFORE_RETRY).await;
            attempt = self.listen(loopback, &clients.gate).await;
        };
        let serve = |client: Client, stream| {
            let loopback = Arc::clone(loopback);
            async move {
                // The connection has no way to carry a refusal, and is closed.
                drop(match self {
                    Self::Forwarded(port) => {
                        join_to(
                            &client,
                            Destination { host: Host::Localhost, port },
                            ready(Some(stream)),
                        )
                        .await
                    }
                    Self::Published(port) => let_in(client, stream, &*loopback, port).await,
                });
            }
        };
        clients.accept(listener, serve).await;
    }
}

fn allow_listening(gate: &Gate, port: u16) -> Result<Passage, Refusal> {
    let (epoch, wanted) = (gate.process.epoch(), on_port(LISTEN, port)?);
    // While the store is down, a program could take its place.
    if gate.is_store_among(&[Ipv4Addr::LOCALHOST.into()], port)? {
        return Err(gate.refuse_store(&wanted));
    }
    gate.access(&wanted, ReadWrite::Write)?;
    let grounds = Arc::new(Grounds::Accesses {
        all: vec![wanted.clone()],
        kind: ReadWrite::Write,
        is_sending: false.into(),
    });
    Ok(Passage {
        destination: Destination { host: Host::Localhost, port },
        wanted,
        grounds,
        way: None,
        epoch,
    })
}

async fn let_in(
    client: Client,
    outside: TcpStream,
    loopback: &dyn Loopback,
    port: u16,
) -> Result<(), Refusal> {
    let passage = client.gate.decide(move |gate| allow_listening(gate, port)).await?;
    client.gate.barrier.pass().await?;
    let inside = loopback.connect(port).await?;
    let (outside, slots) =
        (Guarded::new(outside, &client.gate, &passage), Arc::clone(&client.slots));
    client.carry(passage, async move { splice(inside, outside, Echoes::default(), &slots).await });
    Ok(())
}
