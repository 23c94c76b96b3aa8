//! The project's kernel with its servers and sandbox: starting it, using it and shutting it down.

mod calls;
pub(crate) mod check;
mod logins;
mod notify;
pub(crate) mod program;
mod publish;
mod record;
mod relay;
pub(crate) mod sandbox;
pub(crate) mod secrets;
mod servers;
pub(crate) mod signals;

use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_admin::text::safe;
use sharedos_admin::{Error, ErrorKind, Result};
use sharedos_files::Files;
use sharedos_kernel::{Kernel, KernelBuilder, ProviderError};
use sharedos_mcp::{ServerStatus, Servers};
use sharedos_policy::DenyCeiling;
use sharedos_ports::GrantSource;
use sharedos_sandbox::Sandbox;

use self::record::HostAudit;
pub(crate) use self::relay::Relay;
use crate::host::Host;
use crate::mailbox;
use crate::running::sandbox::ServerKernel;
use crate::running::signals::stop_signal;

/// A project's kernel, with the MCP servers behind it. Clones share them.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Running {
    /// The kernel. Open its turns with a [context](Host::context) of the host's.
    pub kernel: Kernel,
    /// The servers, which may still be starting.
    pub servers: Servers,
    server_kernel: ServerKernel,
    relay: Option<Arc<Relay>>,
}

impl Running {
    /// Ends the servers, and waits until all that was begun is on the record.
    pub async fn shut_down(&self) {
        self.servers.shut_down().await;
        self.server_kernel.settled().await;
        self.kernel.settled().await;
        if let Some(relay) = &self.relay {
            relay.shut_down().await;
        }
    }
}

impl Host {
    /// Builds the kernel and starts every server, for a program that makes many calls.
    /// [Shut it down](Running::shut_down) before you close the host.
    pub async fn start(&self) -> Result<Running> {
        self.start_with(|_| true).await
    }

    /// Starts every server, and tells how each is doing.
    pub async fn server_statuses(&self) -> Result<Vec<ServerStatus>> {
        self.statuses_of(|_| true).await
    }

    /// Starts one server, and tells how it is doing.
    pub async fn server_status(&self, server: &str) -> Result<ServerStatus> {
        let status = self.statuses_of(|name| name == server).await?.pop();
        status.ok_or_else(|| Error::invalid(format!("there is no server {server:?}")))
    }

    pub(crate) async fn statuses_of(
        &self,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<ServerStatus>> {
        let ask_each = |running: Running| async move { Ok(running.servers.statuses().await) };
        self.run_with(is_wanted, ask_each).await
    }

    /// Starts a kernel with the servers that are wanted, does `work`, and shuts them down.
    pub(crate) async fn run_with<T, Work: Future<Output = Result<T>>>(
        &self,
        is_wanted: impl Fn(&str) -> bool,
        work: impl FnOnce(Running) -> Work,
    ) -> Result<T> {
        // Signals are caught before any server starts, so that none is left behind.
        let signal = self.rules.project.catches_signals.then(stop_signal).transpose()?;
        let interruption = async {
            match signal {
                Some(signal) => signal.await,
                None => std::future::pending().await,
            }
        };
        let running = self.start_with(is_wanted).await?;
        let result = tokio::select! {
            result = work(running.clone()) => result,
            () = interruption => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
        };
        running.shut_down().await;
        result
    }

    /// As [`start`](Self::start), then does `work` and shuts down, even if the work fails or is
    /// [interrupted](crate::Project::catching_signals).
    pub async fn run<T, Work: Future<Output = T>>(
        &self,
        work: impl FnOnce(Running) -> Work,
    ) -> Result<T> {
        self.run_with(|_| true, |running| async move { Ok(work(running).await) }).await
    }

    async fn start_with(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Running> {
        self.project().require_file()?;
        let sandbox = self.has_sandbox().then(|| self.sandbox_for_commands()).transpose()?;
        let builder = self
            .kernel_builder()
            .message_transport(self.store.clone())
            .escalation_sink(self.request_sink())
            .namespace_settings(self.store.clone())
            .replay_store(self.store.sharing_syncs())
            .tools(self.files()?.iter().flat_map(Files::tools))
            .tools([mailbox::tool(self.store.clone())?])
            .tools(sandbox.as_ref().map(Sandbox::tool).transpose()?);

        let server_kernel = ServerKernel::new(self)?;
        let servers = self.start_servers(&server_kernel, is_wanted)?;
        let kernel = match servers.install(builder).build() {
            Ok(kernel) => kernel,
            Err(error) => {
                servers.shut_down().await;
                return Err(Error::failed(error));
            }
        };

        let has_every_server = servers.iter().count() == self.settings().servers.len();
        let relay = match &sandbox {
            Some(sandbox) if has_every_server => {
                Some(Relay::to(self, sandbox, kernel.clone(), servers.clone()))
            }
            Some(sandbox) => Some(Relay::starting_on_demand(self, sandbox)),
            None => None,
        };
        Ok(Running { kernel, servers, server_kernel, relay })
    }

    /// A kernel that decides by the project's grants and rules and keeps its record, with no tools.
    pub(crate) fn kernel_builder(&self) -> KernelBuilder {
        self.kernel_builder_on(self.store.clone())
    }

    pub(crate) fn kernel_builder_on(&self, grants: impl GrantSource + 'static) -> KernelBuilder {
        let store = &self.store;
        let audit = HostAudit::new(self.clone());
        Kernel::builder(grants, audit)
            .usage_store(store.sharing_syncs())
            .label_store(store.clone())
            .delegation_resolver(store.clone())
            .policy(Arc::clone(&self.rules), DenyCeiling)
            .on_provider_error(log_unless_repeated())
    }
}

/// An outage is met again at every turn, and once is enough to say so.
fn log_unless_repeated() -> impl Fn(&ProviderError) + Send + Sync {
    let last_logged = Mutex::new(String::new());
    move |error| {
        let text = safe(error);
        let mut last_logged = last_logged.lock();
        if *last_logged != text {
            tracing::warn!("{text}");
            *last_logged = text;
        }
    }
}
