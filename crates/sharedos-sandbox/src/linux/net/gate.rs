//! The way of one connection: decide the name, resolve it once, decide the address, dial that.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use sharedos_kernel::{Foresight, Permit, Process, ProcessCall};
use sharedos_net::{CONNECT, Destination, Host, REQUESTS, is_public, requirement};
use sharedos_ports::{Action, Capability, Extent, ReadWrite, Requirement, Scope, ToolName};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::addresses::is_same_machine;
use super::dial::{Stream, Traffic, Way, dial, proxy_for};
use super::passage::{Grounds, Passage};
use super::refusal::{self, Refusal};
use super::settings::NetworkSettings;
use crate::linux::barrier::Barrier;
use crate::linux::pause::{Transient, Undecided, known};
use crate::secret::Secret;

/// For resolving and dialling together.
pub(super) const OPENING_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ADDRESSES: usize = 16;
/// A look-up cannot be cancelled, and holds a thread even after its client has left.
const MAX_LOOKUPS: usize = 32;

type Resolver = Box<dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync>;

/// Opens the connections of one process. Its synchronous methods block.
pub(super) struct Gate {
    pub(super) process: Process,
    pub(super) barrier: Arc<Barrier>,
    pub(super) settings: Arc<NetworkSettings>,
    /// The program's optional hosts that have not been refused yet.
    optional: Mutex<Vec<Host>>,
    resolver: Resolver,
    lookups: Arc<Semaphore>,
}

pub(super) enum Route {
    Tunnel(Passage),
    /// Nothing is allowed yet. Each request is decided.
    Inside,
}

impl Gate {
    pub(super) fn new(
        barrier: Arc<Barrier>,
        settings: Arc<NetworkSettings>,
        optional: &[String],
        resolver: impl Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            process: barrier.process.clone(),
            barrier,
            settings,
            optional: Mutex::new(optional.iter().flat_map(|host| Host::parse(host)).collect()),
            resolver: Box::new(resolver),
            lookups: Arc::new(Semaphore::new(MAX_LOOKUPS)),
        })
    }

    /// Takes a `step` that blocks, waiting out an outage.
    pub(super) async fn decide<T: Send + 'static>(
        self: &Arc<Self>,
        step: impl Fn(&Self) -> Result<T, Refusal> + Send + Sync + 'static,
    ) -> Result<T, Refusal> {
        let gate = Arc::clone(self);
        self.barrier.pause.retry_spawned(move || step(&gate)).await
    }

    pub(super) async fn route(
        self: &Arc<Self>,
        destination: &Destination,
    ) -> Result<Route, Refusal> {
        let destination = destination.clone();
        self.decide(move |gate| gate.route_to(&destination)).await
    }

    /// This comes before any look-up, because a name can itself carry data out.
    pub(super) fn route_to(&self, destination: &Destination) -> Result<Route, Refusal> {
        let epoch = self.process.epoch();
        let wanted = Requirement::new(destination.top()?, Action::literal(CONNECT));
        if self.settings.stores.contains(destination) {
            return Err(self.refuse_store(&wanted));
        }
        if self.is_granted_in_parts(destination)? {
            return Ok(Route::Inside);
        }
        // As a write, so that the connection is recorded by name and not only counted.
        self.access(&wanted, ReadWrite::Write).map_err(|it| self.ask_about(it, destination))?;
        if self.is_judged_in_parts(&wanted)? {
            return Ok(Route::Inside);
        }
        let (destination, grounds) = (destination.clone(), Arc::new(Grounds::Tunnel));
        Ok(Route::Tunnel(Passage { destination, wanted, grounds, way: None, epoch }))
    }

    /// Whether the actor has a secret for `destination`, or a grant of some of the requests to it.
    fn is_granted_in_parts(&self, destination: &Destination) -> Result<bool, Refusal> {
        let top = destination.top()?;
        let held = self.process.capabilities_around(&top).ok_or(io::Error::from(Undecided))?;
        let reaches = |it: &Capability| {
            it.scope == Scope::Descendants || it.resource.path.len() >= top.path.len()
        };
        Ok(held.iter().any(|it| reaches(it) && is_for_requests(it))
            || !self.usable_secrets(destination)?.is_empty())
    }

    /// Whether a rule or a label could tell one request over a connection from another.
    fn is_judged_in_parts(&self, connection: &Requirement) -> io::Result<bool> {
        let any_request = |action| {
            requirement(connection.resource.clone(), Action::literal(action))
                .with_extent(Extent::Subtree)
        };
        let parts = request_for(REQUESTS.map(any_request).into());
        known(self.process.policy_tells_apart(&parts, connection))
    }

    /// Those that the actor is granted, unless their source is empty. The policy has no say in this,
    /// or a new label would lift the limits that come with a secret.
    pub(super) fn usable_secrets(&self, destination: &Destination) -> io::Result<Vec<&Secret>> {
        let mut usable = Vec::new();
        for secret in self.settings.secrets_for(destination) {
            if known(self.process.holds(&secret.requirement()))? && secret.value() != Ok(None) {
                usable.push(&**secret);
            }
        }
        Ok(usable)
    }

    /// Dials the destination of `passage`, and notes the way in it.
    pub(super) async fn open(
        self: &Arc<Self>,
        passage: &mut Passage,
        traffic: Traffic,
    ) -> Result<(Box<dyn Stream>, Way), Refusal> {
        let opening = async {
            let lookup =
                Arc::clone(&self.lookups).acquire_owned().await.map_err(io::Error::other)?;
            let decided = passage.clone();
            let find_ways = move |gate: &Self| {
                let _lookup = &lookup;
                gate.ways_for(&decided, traffic)
            };
            let ways = self.decide(find_ways).await?;
            self.barrier.pass().await?;
            Ok::<_, Refusal>(dial(ways, &passage.destination, traffic).await?)
        };
        let (stream, way) = timeout(OPENING_TIMEOUT, opening).await.map_err(io::Error::from)??;
        passage.way = Some(way.clone());
        Ok((stream, way))
    }

    /// The ways that may be taken. It is an error if all are refused.
    pub(super) fn ways_for(
        &self,
        passage: &Passage,
        traffic: Traffic,
    ) -> Result<Vec<Way>, Refusal> {
        let Passage { destination, wanted, .. } = passage;
        let proxy = proxy_for(&self.settings.proxies, destination, traffic);
        let mut addresses = match self.addresses_of(&destination.host) {
            // Behind a proxy, public names often do not resolve.
            Err(_) if proxy.is_some() => Vec::new(),
            addresses => addresses?,
        };
        if self.is_store_among(&addresses, destination.port)? {
            return Err(self.refuse_store(wanted));
        }
        addresses.truncate(MAX_ADDRESSES);
        let addresses =
            addresses.into_iter().map(|address| SocketAddr::new(address, destination.port));
        let ways = match proxy {
            Some(proxy) => vec![Way::ByProxy { proxy, addresses: addresses.collect() }],
            None => addresses.map(Way::Direct).collect(),
        };

        let (mut open, mut closed) = (Vec::new(), Vec::new());
        for way in ways {
            match self.lacking_for(&way, passage)? {
                Some(lacking) => closed.push(lacking),
                None => open.push(way),
            }
        }
        match closed.first() {
            Some(lacking) if open.is_empty() => Err(self.refuse_unnamed(lacking)),
            _ => Ok(open),
        }
    }

    /// Fails unless what `passage` wants may take `way`.
    pub(super) fn check_way(&self, way: &Way, passage: &Passage) -> Result<(), Refusal> {
        self.lacking_for(way, passage)?.map_or(Ok(()), |lacking| Err(self.refuse_unnamed(&lacking)))
    }

    /// What a capability has yet to name before `way` is open, since it may lead to a private address.
    fn lacking_for(&self, way: &Way, passage: &Passage) -> Result<Option<Requirement>, Refusal> {
        let Passage { destination, wanted, .. } = passage;
        if way.addresses().is_empty() {
            let on_that_host = wanted.clone().named_to_depth(1);
            return Ok((!known(self.process.holds(&on_that_host))?).then_some(on_that_host));
        }
        // A request to a private host has needed such a capability already.
        if wanted.least_depth > 0 {
            return Ok(None);
        }
        for address in way.addresses().iter().filter(|address| !is_public(address.ip())) {
            let private = match destination.host {
                Host::Localhost => destination.clone(),
                _ => Destination::from(*address),
            };
            let connection = requirement(private.top()?, Action::literal(CONNECT));
            let path = wanted.resource.path.get(2..).unwrap_or_default();
            let there = requirement(private.resource(path)?, wanted.action.clone())
                .with_extent(wanted.extent);
            if known(self.process.would(&connection))? {
                self.access(&connection, ReadWrite::Write)?;
            } else if there == connection
                || known(self.process.holds(&connection))?
                || !known(self.process.would_freely(&there))?
                || known(self.process.is_against_policy(&connection))?
            {
                return Ok(Some(there));
            }
        }
        Ok(None)
    }

    /// Decides a passage again at each change of authority, and returns once it is refused.
    pub(super) async fn until_refused(self: &Arc<Self>, mut passage: Passage) {
        loop {
            self.process.changed_from(passage.epoch).await;
            let Ok(renewed) = Arc::clone(self).renew(passage).await else { return };
            passage = renewed;
        }
    }

    pub(super) async fn renew(self: Arc<Self>, passage: Passage) -> Result<Passage, Refusal> {
        self.decide(move |gate| gate.decide_again(&passage)).await
    }

    fn decide_again(&self, passage: &Passage) -> Result<Passage, Refusal> {
        let epoch = self.process.epoch();
        match &*passage.grounds {
            Grounds::Tunnel => {
                self.access(&passage.wanted, ReadWrite::Write)?;
                if self.is_granted_in_parts(&passage.destination)?
                    || self.is_judged_in_parts(&passage.wanted)?
                {
                    return Err(Refusal::Malformed(
                        "each request to this host is decided from now on; connect again",
                    ));
                }
            }
            Grounds::Accesses { all, kind, is_sending } => {
                all.iter().try_for_each(|wanted| self.access(wanted, *kind).map(drop))?;
                if is_sending.load(Ordering::Acquire) && self.foresee(all)? != Foresight::Access {
                    return Err(Refusal::Malformed("a rule has come to bear on it; send it again"));
                }
            }
            Grounds::Call { call, is_sending } => {
                let checked = call.check(is_sending.load(Ordering::Acquire));
                checked
                    .map_err(|refused| Refusal::of_call(&self.process.context().actor, *refused))?;
            }
        }
        passage.way.iter().try_for_each(|way| self.check_way(way, passage))?;
        Ok(Passage { epoch, ..passage.clone() })
    }

    /// How a request that changes something, and needs `all`, has to be decided.
    pub(super) fn foresee(&self, all: &[Requirement]) -> io::Result<Foresight> {
        Ok(self.process.foresee(&request_for(all.to_vec())).ok_or(Undecided)?)
    }

    pub(super) fn access(&self, wanted: &Requirement, kind: ReadWrite) -> Result<Permit, Refusal> {
        let actor = &self.process.context().actor;
        self.process
            .access(wanted, kind)
            .map_err(|denial| Refusal::by_kernel(actor, wanted, denial))
    }

    /// Puts what `refusal` lacked to a person, if an approval should open it.
    pub(super) fn ask_about(&self, refusal: Refusal, destination: &Destination) -> Refusal {
        let wanted = refusal
            .wanted()
            .filter(|_| !refusal.is_undecided() && self.is_worth_asking_for(destination));
        let request = wanted.and_then(|wanted| self.process.ask_for(wanted));
        refusal.with_request(request)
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

    fn addresses_of(&self, host: &Host) -> io::Result<Vec<IpAddr>> {
        Ok(match host {
            Host::Localhost => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            Host::Address(address) => vec![*address],
            Host::Name(name) => (self.resolver)(name)?.iter().map(IpAddr::to_canonical).collect(),
        })
    }

    /// A store's name is resolved each time, since it can move. If that fails, its port is closed.
    pub(super) fn is_store_among(&self, addresses: &[IpAddr], port: u16) -> io::Result<bool> {
        for store in self.settings.stores.iter().filter(|store| store.port == port) {
            for of_store in self.addresses_of(&store.host)? {
                if addresses.iter().any(|address| is_same_machine(*address, of_store)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn refuse_unnamed(&self, wanted: &Requirement) -> Refusal {
        self.process.refuse(wanted, refusal::private_address());
        Refusal::private_address(&self.process.context().actor, wanted)
    }

    pub(super) fn refuse_store(&self, wanted: &Requirement) -> Refusal {
        self.process.refuse(wanted, refusal::store_address());
        Refusal::store_address(wanted)
    }
}

/// The call of `net.request` that needs `all`.
pub(super) fn request_for(all: Vec<Requirement>) -> ProcessCall {
    ProcessCall::new(ToolName::literal(sharedos_net::TOOL), all)
}

/// Whether `capability` is for some requests, and not for the whole connection.
pub(super) fn is_for_requests(capability: &Capability) -> bool {
    let lists =
        |action: &str| capability.actions.iter().any(|it| *it == action || *it == Action::ANY);
    let is_below_a_port = capability.resource.path.len() > 2;
    REQUESTS.into_iter().any(lists) && (is_below_a_port || !lists(CONNECT))
}
