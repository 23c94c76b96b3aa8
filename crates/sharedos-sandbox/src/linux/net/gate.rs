//! The way of one connection: decide the name, resolve it once, decide the address, dial that.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use parking_lot::Mutex;
use sharedos_kernel::{Permit, Process};
use sharedos_ports::{Digest, ReadWrite, Requirement};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::addresses::{is_public, is_same_machine};
use super::destination::{Destination, Host};
use super::outside::Outside;
use super::refusal::{self, Refusal};
use crate::linux::barrier::Barrier;
use crate::linux::pause::{Transient, known};

/// For deciding, resolving and dialling together.
const OPENING_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address is tried alone before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 16;
/// A look-up cannot be cancelled, and holds a thread even after its client has left.
const MAX_LOOKUPS: usize = 32;

type Resolver = Box<dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync>;

/// Opens the connections of one process. Its synchronous methods block.
pub(super) struct Gate {
    pub(super) process: Process,
    barrier: Arc<Barrier>,
    stores: Vec<Destination>,
    /// The program's optional hosts that have not been refused yet.
    optional: Mutex<Vec<Host>>,
    resolver: Resolver,
    lookups: Arc<Semaphore>,
}

/// What an open connection was allowed as.
#[derive(Debug, Clone)]
pub(super) struct Passage {
    destination: Destination,
    address: SocketAddr,
    /// Read before the decision, so that no change after it is missed.
    pub(super) epoch: Digest,
}

impl Gate {
    pub(super) fn new(
        barrier: Arc<Barrier>,
        stores: &[(String, u16)],
        optional: &[String],
        resolver: impl Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync + 'static,
    ) -> Arc<Self> {
        // What is no host is the folder of a unix socket, whose server is on this machine.
        let store = |(host, port): &(String, u16)| Destination {
            host: Host::parse(host).unwrap_or(Host::Localhost),
            port: *port,
        };
        Arc::new(Self {
            process: barrier.process.clone(),
            barrier,
            stores: stores.iter().map(store).collect(),
            optional: Mutex::new(optional.iter().flat_map(|host| Host::parse(host)).collect()),
            resolver: Box::new(resolver),
            lookups: Arc::new(Semaphore::new(MAX_LOOKUPS)),
        })
    }

    pub(super) async fn open(
        self: &Arc<Self>,
        destination: Destination,
    ) -> Result<(Outside, Passage), Refusal> {
        self.barrier.pause.retry(|| self.try_to_open(destination.clone())).await
    }

    async fn try_to_open(
        self: &Arc<Self>,
        destination: Destination,
    ) -> Result<(Outside, Passage), Refusal> {
        let opening = async {
            let lookup = self.lookups.clone().acquire_owned().await.map_err(io::Error::other)?;
            let gate = self.clone();
            let deciding = spawn_blocking(move || {
                let _lookup = lookup;
                gate.passages_to(&destination)
            });
            let passages = deciding.await.map_err(io::Error::from)??;
            self.barrier.pass().await?;
            let (stream, passage) = dial(passages).await?;
            Ok((Outside::new(stream, Arc::clone(self), passage.clone()), passage))
        };
        timeout(OPENING_TIMEOUT, opening).await.map_err(io::Error::from)?
    }

    /// Decides an open connection again at each change of authority, and returns once it is refused.
    pub(super) async fn until_refused(self: &Arc<Self>, mut passage: Passage) {
        loop {
            self.process.changed_from(passage.epoch).await;
            let Ok(renewed) = Arc::clone(self).renew(passage).await else { return };
            passage = renewed;
        }
    }

    /// Decides an open connection again, waiting out an outage.
    pub(super) async fn renew(self: Arc<Self>, passage: Passage) -> Result<Passage, Refusal> {
        let decide = || {
            let (gate, passage) = (Arc::clone(&self), passage.clone());
            async {
                spawn_blocking(move || gate.decide_again(passage)).await.map_err(io::Error::from)?
            }
        };
        self.barrier.pause.retry(decide).await
    }

    /// The addresses of `destination` that may be dialled. It is an error if all are refused.
    pub(super) fn passages_to(&self, destination: &Destination) -> Result<Vec<Passage>, Refusal> {
        let epoch = self.process.epoch();
        let requirement = destination.requirement()?;
        if self.stores.contains(destination) {
            return Err(self.refuse_store(&requirement));
        }
        // This comes before the look-up, because a name can itself carry data out.
        if let Err(refusal) = self.access(&requirement) {
            let is_worth_asking = !refusal.is_undecided() && self.is_worth_asking_for(destination);
            let request = is_worth_asking.then(|| self.process.ask_for(&requirement)).flatten();
            return Err(refusal.with_request(request));
        }

        let mut addresses = self.addresses_of(&destination.host)?;
        if self.is_store_among(&addresses, destination.port)? {
            return Err(self.refuse_store(&requirement));
        }
        addresses.truncate(MAX_ADDRESSES);

        let mut open = Vec::new();
        let mut closed = Vec::new();
        for address in addresses {
            let address = SocketAddr::new(address, destination.port);
            let passage = Passage { destination: destination.clone(), address, epoch };
            match passage.to_be_named()? {
                Some(private) if !self.is_named(&private)? => closed.push(private),
                Some(private) => {
                    self.access(&private)?;
                    open.push(passage);
                }
                None => open.push(passage),
            }
        }
        match closed.first() {
            Some(private) if open.is_empty() => Err(self.refuse_private(private)),
            _ => Ok(open),
        }
    }

    /// An approval names the very address, which would open a private one. So of those, only a port
    /// of the loopback is asked about. Where a name leads is not known until it is granted.
    fn is_worth_asking_for(&self, destination: &Destination) -> bool {
        let address = match destination.host {
            Host::Name(_) => {
                let mut optional = self.optional.lock();
                return optional.extract_if(.., |host| *host == destination.host).count() == 0;
            }
            Host::Localhost => Ipv4Addr::LOCALHOST.into(),
            Host::Address(address) => address,
        };
        (is_public(address) || address.is_loopback())
            && self.is_store_among(&[address], destination.port).is_ok_and(|is_store| !is_store)
    }

    fn decide_again(&self, passage: Passage) -> Result<Passage, Refusal> {
        let epoch = self.process.epoch();
        self.access(&passage.destination.requirement()?)?;
        if let Some(private) = passage.to_be_named()? {
            if !self.is_named(&private)? {
                return Err(self.refuse_private(&private));
            }
            self.access(&private)?;
        }
        Ok(Passage { epoch, ..passage })
    }

    fn addresses_of(&self, host: &Host) -> io::Result<Vec<IpAddr>> {
        Ok(match host {
            Host::Localhost => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            Host::Address(address) => vec![*address],
            Host::Name(name) => (self.resolver)(name)?.iter().map(IpAddr::to_canonical).collect(),
        })
    }

    /// A store's name is resolved each time, since it can move. If that fails, its port is closed.
    fn is_store_among(&self, addresses: &[IpAddr], port: u16) -> io::Result<bool> {
        for store in self.stores.iter().filter(|store| store.port == port) {
            for of_store in self.addresses_of(&store.host)? {
                if addresses.iter().any(|address| is_same_machine(*address, of_store)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn access(&self, requirement: &Requirement) -> Result<Permit, Refusal> {
        // As a write, so that the connection is recorded by name and not only counted.
        self.process.access(requirement, ReadWrite::Write).map_err(|denial| {
            Refusal::by_kernel(&self.process.context().actor, &requirement.resource, denial)
        })
    }

    fn is_named(&self, requirement: &Requirement) -> io::Result<bool> {
        known(self.process.is_named(&requirement.action, &requirement.resource))
    }

    fn refuse_private(&self, requirement: &Requirement) -> Refusal {
        self.process.refuse(requirement, refusal::private_address());
        Refusal::private_address(&self.process.context().actor, &requirement.resource)
    }

    fn refuse_store(&self, requirement: &Requirement) -> Refusal {
        self.process.refuse(requirement, refusal::store_address());
        Refusal::store_address(&requirement.resource)
    }
}

impl Passage {
    /// What a capability must name exactly, if the address is not a public one.
    fn to_be_named(&self) -> Result<Option<Requirement>, Refusal> {
        if is_public(self.address.ip()) {
            return Ok(None);
        }
        let requirement = match self.destination.host {
            Host::Localhost => self.destination.requirement()?,
            _ => Destination::from(self.address).requirement()?,
        };
        Ok(Some(requirement))
    }
}

/// Takes the first address that answers, so that a broken IPv6 route costs only a moment.
async fn dial(passages: Vec<Passage>) -> io::Result<(TcpStream, Passage)> {
    if passages.is_empty() {
        return Err(io::Error::other("it has no address"));
    }
    let attempts = passages.into_iter().zip(0..).map(|(passage, position)| {
        Box::pin(async move {
            sleep(HEAD_START * position).await;
            let stream = TcpStream::connect(passage.address).await?;
            stream.set_nodelay(true)?;
            io::Result::Ok((stream, passage))
        })
    });
    let (first, _others) = select_ok(attempts).await?;
    Ok(first)
}
