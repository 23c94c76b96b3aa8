//! The gateway that `sharedos mcp` reaches from inside a sandbox.

use std::sync::Arc;

use sharedos_admin::text::safe;
use sharedos_kernel::Kernel;
use sharedos_mcp::{Callers, Extensions, Gateway, Servers};
use sharedos_ports::{AccessContext, PortError, ToolNamespaceSettingsStore, async_trait};
use sharedos_sandbox::Sandbox;
use tokio::net::UnixStream;
use tokio::sync::OnceCell;

use super::Running;
use crate::host::Host;

/// Answers the connections of one sandbox for as long as it is kept.
#[derive(Debug)]
pub(crate) struct Relay {
    host: Host,
    behind: Behind,
}

#[derive(Debug)]
enum Behind {
    /// The kernel that the sandbox belongs to, which has every server.
    Own(Kernel, Servers),
    /// One that is started at the first connection, since most programs make none.
    OnDemand(OnceCell<Running>),
}

impl Relay {
    pub(crate) fn to(
        host: &Host,
        sandbox: &Sandbox,
        kernel: Kernel,
        servers: Servers,
    ) -> Arc<Self> {
        Self { host: host.clone(), behind: Behind::Own(kernel, servers) }.answering(sandbox)
    }

    pub(crate) fn starting_on_demand(host: &Host, sandbox: &Sandbox) -> Arc<Self> {
        Self { host: host.clone(), behind: Behind::OnDemand(OnceCell::new()) }.answering(sandbox)
    }

    fn answering(self, sandbox: &Sandbox) -> Arc<Self> {
        let relay = Arc::new(self);
        // The kernel holds the sandbox, which must not hold the kernel in turn.
        let weak = Arc::downgrade(&relay);
        sandbox.on_relay(move |stream, context| {
            let relay = weak.upgrade();
            Box::pin(async move {
                if let Some(relay) = relay
                    && let Err(error) = relay.serve(stream, context).await
                {
                    tracing::warn!("a sandbox's `sharedos mcp` was not served: {}", safe(error));
                }
            })
        });
        relay
    }

    async fn serve(&self, stream: UnixStream, context: AccessContext) -> Result<(), PortError> {
        let (kernel, servers) = match &self.behind {
            Behind::Own(kernel, servers) => (kernel, servers),
            Behind::OnDemand(started) => {
                let running = started.get_or_try_init(|| self.host.start()).await?;
                (&running.kernel, &running.servers)
            }
        };
        let caller = InSandbox { host: self.host.clone(), context };
        let gateway = Gateway::new(kernel.clone(), caller)
            .with_servers(servers.clone())
            .with_approval_wait(self.host.settings().approval_wait);
        // A client that disconnects or sends invalid messages is not an error of ours.
        let (input, output) = stream.into_split();
        drop(gateway.serve_streams(input, output).await);
        Ok(())
    }

    /// Ends what it started.
    pub(crate) async fn shut_down(&self) {
        if let Behind::OnDemand(started) = &self.behind
            && let Some(running) = started.get()
        {
            Box::pin(running.shut_down()).await;
        }
    }
}

/// A client inside a sandbox, which is whoever the sandbox runs as.
struct InSandbox {
    host: Host,
    context: AccessContext,
}

#[async_trait]
impl Callers for InSandbox {
    async fn context(&self, extensions: &Extensions) -> Result<AccessContext, PortError> {
        let context = self.context.context(extensions).await?;
        // The owner's later choices may take a namespace away, but add none to the sandbox's own.
        let mut context = context.with_choices(self.host.store.choices(&self.context).await?);
        let at_the_start = &self.context.enabled_tool_namespaces;
        context.enabled_tool_namespaces.retain(|namespace| at_the_start.contains(namespace));
        // A client has such tools of its own, and ours would be a way round the denials it keeps.
        if self.host.settings().clients.values().any(|client| client.actor == context.actor) {
            let doubles = [sharedos_files::NAMESPACE, sharedos_sandbox::shell::NAMESPACE];
            context.enabled_tool_namespaces.retain(|it| !doubles.contains(&it.as_str()));
        }
        Ok(context)
    }

    async fn revision(&self) -> Option<String> {
        self.host.revision().await
    }

    fn trouble(&self) -> Option<String> {
        self.host.store_notice().or_else(|| self.host.config_notice())
    }
}
