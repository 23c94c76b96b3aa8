//! Other MCP servers, as tools and resources of a kernel.

mod authorizer;
mod catalog;
mod definition;
mod errors;
mod handshake;
mod http;
mod inbox;
mod launcher;
mod links;
mod listing;
mod offer;
mod options;
mod pipes;
mod process;
mod redact;
mod relay;
mod relayed;
mod result;
mod session;
mod state;
mod supervisor;
mod withheld;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
pub use launcher::{Launched, Launcher, ServerProcess};
pub(crate) use offer::Kind;
pub use options::{Endpoint, Pins, ServerOptions};
use serde::Serialize;
use serde_json::Value;
use sharedos_kernel::KernelBuilder;
use sharedos_ports::json::Object;
use sharedos_ports::limits::MAX_TOOLS;
use sharedos_ports::{AccessContext, ContextToolProvider, Namespace, PortError, Tool, async_trait};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::authorizer::Authorizer;
use self::catalog::Catalog;
use self::definition::INSTRUCTIONS;
pub use self::http::{client_builder, with_causes};
use self::inbox::Failure;
use self::links::Links;
use self::offer::Offer;
use self::relay::Relay;
pub(crate) use self::relayed::COMPLETE;
use self::relayed::Resources;
pub(crate) use self::result::{Fields, MAX_PARSED_VALUES};
use self::state::ServerState;
pub use self::withheld::Withheld;

/// How long after the start a listing waits for a slow server. Clients give up on a listing that
/// takes much longer, and then have no tool at all.
const START_GRACE: Duration = Duration::from_secs(3);
/// How long a listing waits for a server that has said that its lists changed.
const REREAD_GRACE: Duration = Duration::from_secs(1);

/// Of all servers together. It leaves room for the kernel's own.
const MAX_RELAYED_TOOLS: usize = MAX_TOOLS - 256;

/// One server, which is kept running until it is shut down or dropped.
///
/// Its tool `T` is `NAME.T` and needs `call` on `NAME:/tools/T`. Its resources need `read` on
/// `NAME:/resources/URI`, with the URI percent-encoded, and its prompts `get` on `NAME:/prompts/P`.
/// Its questions reach the user of a caller who holds `relay` on `NAME:/client/elicitation`.
pub struct Server {
    options: Arc<ServerOptions>,
    state: watch::Receiver<ServerState>,
    relay: Relay,
    links: Arc<Links>,
    /// With the revision of the pins that it was last checked against.
    catalog: Mutex<Option<(Arc<Catalog>, Option<i64>)>>,
    grace_ends: Instant,
    /// Whether the log has been told that its tools do not fit.
    was_left_out: AtomicBool,
    stop: CancellationToken,
    _stop_when_dropped: DropGuard,
}

/// How a server is doing. It may quote the server, and is for the host alone.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ServerStatus {
    /// The namespace of its tools and resources.
    pub name: Namespace,
    /// Why it is not running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble: Option<String>,
    /// The command by which a person logs in to it, if it needs that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<String>,
    /// Whether it has answered, and in a way that the gateway cannot work with.
    #[serde(skip)]
    pub is_incompatible: bool,
    /// The tools that can be granted.
    pub tools: Vec<String>,
    /// The others, each with the reason. `(instructions)`, or a list such as `(prompts)`, may be too.
    pub withheld: BTreeMap<String, Withheld>,
    /// The sound definitions that it offers now, and its `(instructions)`, which are what to pin.
    #[serde(skip)]
    pub definitions: Object,
}

impl Server {
    /// Starts or dials the server. It is minded on a thread of its own, so that one which floods
    /// slows nothing else.
    pub fn start(options: ServerOptions) -> std::io::Result<Self> {
        let options = Arc::new(options);
        let stop = CancellationToken::new();
        let state = supervisor::spawn(Arc::clone(&options), stop.clone())?;
        Ok(Self {
            relay: Relay::new(options.name.clone(), state.clone(), options.timeout),
            links: Arc::default(),
            options,
            state,
            catalog: Mutex::new(None),
            grace_ends: Instant::now() + START_GRACE,
            was_left_out: AtomicBool::new(false),
            _stop_when_dropped: stop.clone().drop_guard(),
            stop,
        })
    }

    /// The namespace of its tools and resources.
    pub fn name(&self) -> &Namespace {
        &self.options.name
    }

    /// Waits until the first attempt to start it has succeeded or failed, which takes at most 30 s.
    pub async fn started(&self) {
        self.wait_for(|state| state.session.is_some() || state.trouble.is_some()).await;
    }

    /// Waits until `condition` holds, or the supervisor has ended.
    async fn wait_for(&self, condition: impl FnMut(&ServerState) -> bool) {
        drop(self.state.clone().wait_for(condition).await);
    }

    /// Its state once it has [`started`](Self::started).
    pub async fn status(&self) -> ServerStatus {
        self.started().await;
        let catalog = self.catalog().await;
        let trouble =
            self.state.borrow().trouble.clone().or(catalog.as_ref().err().map(ToString::to_string));
        let catalog = catalog.unwrap_or_default();
        let is_offered =
            |name: &&String| *name != INSTRUCTIONS && !catalog.withheld.contains_key(*name);
        let tools = catalog.offer.definitions.keys().filter(is_offered).cloned().collect();
        let ServerState { failure, awaited_login, .. } = self.state.borrow().clone();
        let login = self
            .options
            .authorizer
            .as_ref()
            .filter(|it| awaited_login.is_some() || it.is_login_due());
        ServerStatus {
            name: self.name().clone(),
            trouble,
            login: login.map(|authorizer| authorizer.login_command()),
            is_incompatible: failure.as_ref().is_some_and(Failure::is_lasting),
            tools,
            withheld: catalog.withheld.clone(),
            definitions: catalog.offer.definitions.clone(),
        }
    }

    /// Its instructions, if they are the pinned ones.
    pub(crate) async fn instructions(&self) -> Option<String> {
        self.catalog().await.ok()?.instructions.clone()
    }

    /// Built again when the server's offer changes, or the pins do while something waits to be
    /// trusted. So trusting it counts from the next turn.
    async fn catalog(&self) -> Result<Arc<Catalog>, PortError> {
        let Some(offer) = self.state.borrow().offer.clone() else {
            return self.catalog_while_starting().await;
        };
        let mut cached = self.catalog.lock().await;
        let current = cached.clone().filter(|(catalog, _)| Arc::ptr_eq(&catalog.offer, &offer));
        if let Some((catalog, _)) = current.as_ref().filter(|(catalog, _)| !catalog.awaits_trust) {
            return Ok(Arc::clone(catalog));
        }
        let revision = self.options.pins.revision().await;
        if let Some((catalog, checked_at @ Some(_))) = &current
            && *checked_at == revision
        {
            return Ok(Arc::clone(catalog));
        }
        let pinned = self.options.pins.pinned(self.name(), &offer.definitions).await?;
        let catalog = match current {
            Some((catalog, _)) if catalog.pinned == pinned => catalog,
            _ => Arc::new(Catalog::new(&self.options, &self.relay, offer, pinned)),
        };
        *cached = Some((Arc::clone(&catalog), revision));
        Ok(catalog)
    }

    /// Its pinned tools, for a client that lists only once. A call waits for the server, and goes
    /// ahead only if the tool then is what was pinned.
    async fn catalog_while_starting(&self) -> Result<Arc<Catalog>, PortError> {
        // One that needs a login or a pause keeps its tools, so that a call can be told of that.
        let is_down = |state: &ServerState| {
            state.trouble.is_some()
                && !state.failure.as_ref().is_some_and(Failure::bars_every_request)
        };
        if is_down(&self.state.borrow()) {
            return Ok(Arc::default());
        }
        let mut cached = self.catalog.lock().await;
        if let Some((catalog, _)) = &*cached {
            return Ok(Arc::clone(catalog));
        }
        let Some(pinned) = self.options.pins.already_pinned(self.name()).await? else {
            return Ok(Arc::default());
        };
        let offer = Arc::new(Offer { definitions: pinned.clone(), ..Offer::default() });
        let catalog = Arc::new(Catalog::new(&self.options, &self.relay, offer, pinned));
        *cached = Some((Arc::clone(&catalog), None));
        Ok(catalog)
    }

    /// The resources, templates or prompts that it last listed, each by its URI or name.
    pub(crate) fn offered(&self, kind: Kind) -> Vec<(String, Value)> {
        self.state.borrow().offer.iter().flat_map(|offer| offer.items(kind).clone()).collect()
    }

    pub(crate) fn offers(&self, kind: Kind, test: impl Fn(&str) -> bool) -> bool {
        self.state
            .borrow()
            .offer
            .iter()
            .flat_map(|offer| offer.items(kind))
            .any(|(key, _)| test(key))
    }

    pub(crate) fn links(&self) -> &Links {
        &self.links
    }

    pub(crate) fn has_resources(&self) -> bool {
        self.state.borrow().offer.as_ref().is_some_and(|offer| offer.has_resources)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(self.name()).finish()
    }
}

/// Some [`Server`]s, collected from an iterator. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct Servers(Arc<[Server]>);

impl FromIterator<Server> for Servers {
    fn from_iter<I: IntoIterator<Item = Server>>(servers: I) -> Self {
        Self(servers.into_iter().collect())
    }
}

impl Servers {
    /// Adds their tools, resources and prompts to a kernel.
    pub fn install(&self, builder: KernelBuilder) -> KernelBuilder {
        if self.0.is_empty() {
            return builder;
        }
        let mut builder = builder.tool_provider(self.clone());
        for server in self.iter() {
            builder =
                builder.resource_provider(server.name().clone(), Resources(server.relay.clone()));
        }
        builder
    }

    /// Each of them.
    pub fn iter(&self) -> impl Iterator<Item = &Server> {
        self.0.iter()
    }

    /// The one of that name.
    pub fn get(&self, name: &str) -> Option<&Server> {
        self.iter().find(|server| *server.name() == name)
    }

    /// The [status](Server::status) of each. One whose tools do not fit beside the others has trouble.
    pub async fn statuses(&self) -> Vec<ServerStatus> {
        let mut statuses = Vec::new();
        let mut room = MAX_RELAYED_TOOLS;
        for server in self.iter() {
            let mut status = server.status().await;
            let count = server.catalog().await.map_or(0, |catalog| catalog.tools.len());
            match room.checked_sub(count) {
                Some(left) => room = left,
                None => status.trouble = Some(no_room_for(count)),
            }
            statuses.push(status);
        }
        statuses
    }

    /// Differs after any of them has changed what it offers, or has failed to start.
    pub(crate) fn revision(&self) -> u64 {
        let of = |state: &ServerState| {
            2 * state.generation + u64::from(state.offer.is_none() && state.trouble.is_some())
        };
        self.iter().map(|server| of(&server.state.borrow())).sum()
    }

    /// Waits briefly for those that are starting, or that have said that their lists changed.
    pub async fn settle(&self) {
        let settled = self.iter().map(async |server| {
            drop(timeout_at(server.grace_ends, server.started()).await);
            let reread = server.wait_for(|state| !state.stale && !state.rereading);
            drop(timeout(REREAD_GRACE, reread).await);
        });
        join_all(settled).await;
    }

    /// Ends each one with its whole process group, and waits for that.
    pub async fn shut_down(&self) {
        for server in self.iter() {
            server.stop.cancel();
        }
        for server in self.iter() {
            // Nothing but the end of its supervisor ends this wait.
            server.wait_for(|_| false).await;
        }
    }
}

fn no_room_for(tools: usize) -> String {
    format!(
        "with its {tools} tools the servers would have more than {MAX_RELAYED_TOOLS}; remove a server"
    )
}

#[async_trait]
impl ContextToolProvider for Servers {
    async fn tools(&self, _: &AccessContext) -> Result<Vec<Tool>, PortError> {
        let mut tools = Vec::new();
        for server in self.iter() {
            let catalog = server.catalog().await?;
            if tools.len() + catalog.tools.len() <= MAX_RELAYED_TOOLS {
                tools.extend_from_slice(&catalog.tools)
            } else if !server.was_left_out.swap(true, Ordering::Relaxed) {
                let trouble = no_room_for(catalog.tools.len());
                tracing::warn!(server = %server.name(), trouble, "an MCP server is left out");
            }
        }
        Ok(tools)
    }
}
