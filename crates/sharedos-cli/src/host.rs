//! The kernel and its ports, put together from the configuration.

use std::sync::Arc;

use sharedos_files::Files;
use sharedos_kernel::{Kernel, KernelBuilder, Turn};
use sharedos_mcp::Servers;
use sharedos_policy::DenyCeiling;
use sharedos_ports::{AccessContext, Namespace, PortError, ToolNamespaceSettingsStore};
use sharedos_store::sql::{Operator, Store};

use crate::args::Acting;
use crate::config::{Live, Settings, Source};
use crate::failure::{Result, Status, usage};
use crate::serve::metrics::{Metered, Metrics};
use crate::{mailbox, show, signals, store};

/// What a command does while the configuration is broken or untrusted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stale {
    /// It could widen authority, so it stops.
    Refuse,
    /// It only looks or takes away, so it goes by the file as last trusted.
    Warn,
    /// It acts for an agent, so the kernel refuses it on the record.
    FailClosed,
}

#[derive(Clone)]
pub(crate) struct Host {
    pub(crate) live: Arc<Live>,
    pub(crate) store: Store,
    pub(crate) metrics: Option<Arc<Metrics>>,
}

impl Host {
    pub(crate) async fn open(source: Source, stale: Stale) -> Result<Self> {
        let (config, trouble) = match (source.current_or_last(), stale) {
            (Err(trouble), Stale::FailClosed) => return Err(trouble),
            (Err(trouble), _) | (Ok((_, Some(trouble))), Stale::Refuse) => {
                return Err(usage(trouble.message));
            }
            (Ok(loaded), _) => loaded,
        };
        if let Some(trouble) = trouble.as_ref().filter(|_| stale == Stale::Warn) {
            note!("warning: {}", show::safe(&trouble.message));
        }
        let store = store::open(&source, &config.settings.store).await.map_err(|mut failure| {
            failure.status =
                if stale == Stale::FailClosed { Status::FailedClosed } else { failure.status };
            failure
        })?;
        Ok(Self {
            live: Arc::new(Live::new(source, config, trouble.is_none())),
            store,
            metrics: None,
        })
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.live.settings
    }

    pub(crate) fn operator(&self) -> Operator {
        let Settings { tenant, owner, .. } = self.settings();
        Operator { login: login(), namespace_id: tenant.clone(), owner: owner.clone() }
    }

    pub(crate) fn files(&self) -> Result<Option<Files>> {
        let files = self.settings().root.as_ref().map(Files::open).transpose()?;
        Ok(files.map(|files| files.protecting(self.settings().own_files())))
    }

    /// Runs `work` on a kernel with the `wanted` servers, then ends them and finishes the record.
    /// Returns `None` if a signal cut it short.
    pub(crate) async fn with_kernel<T>(
        &self,
        wanted: impl Fn(&str) -> bool,
        work: impl AsyncFnOnce(&Kernel, &Servers) -> Result<T>,
    ) -> Result<Option<T>> {
        self.with_kernel_until(signals::stop()?, wanted, work).await
    }

    pub(crate) async fn with_kernel_until<T>(
        &self,
        stop: impl Future<Output = ()>,
        wanted: impl Fn(&str) -> bool,
        work: impl AsyncFnOnce(&Kernel, &Servers) -> Result<T>,
    ) -> Result<Option<T>> {
        let servers = self.start_servers(wanted)?;
        let result = async {
            let kernel = servers.install(self.builder()?).build()?;
            let result = tokio::select! {
                result = work(&kernel, &servers) => result.map(Some),
                () = stop => Ok(None),
            };
            servers.shut_down().await;
            kernel.settled().await;
            result
        };
        let result = result.await;
        servers.shut_down().await;
        result
    }

    /// As [`with_kernel`](Self::with_kernel), for one turn in which the servers have started.
    pub(crate) async fn in_turn<T>(
        &self,
        acting: &Acting,
        wanted: impl Fn(&str) -> bool,
        work: impl AsyncFnOnce(&Turn, &Servers) -> Result<T>,
    ) -> Result<T> {
        let done = self.with_kernel(wanted, async |kernel, servers| {
            match servers.iter().collect::<Vec<_>>().as_slice() {
                [only] => only.started().await,
                _ => servers.settle().await,
            }
            let context = self.context(acting).await.map_err(|e| Status::FailedClosed.saying(e))?;
            work(&kernel.open_turn(context).await, servers).await
        });
        done.await?.ok_or_else(|| "interrupted".into())
    }

    /// A kernel with the built-in tools.
    pub(crate) fn builder(&self) -> Result<KernelBuilder> {
        let (store, last) = (|| self.store.clone(), parking_lot::Mutex::new(String::new()));
        // An outage is met again at every turn, and once is enough to say so.
        let warn = move |error: &sharedos_kernel::ProviderError| {
            let text = show::safe(error);
            if std::mem::replace(&mut *last.lock(), text.clone()) != text {
                tracing::warn!("{text}");
            }
        };
        Ok(Kernel::builder(store(), Metered(store(), self.metrics.clone()))
            .usage_store(store())
            .delegation_resolver(store())
            .message_transport(store())
            .escalation_sink(store())
            .namespace_settings(store())
            .replay_store(store())
            .policy(Arc::clone(&self.live), DenyCeiling)
            .tools(self.files()?.iter().flat_map(Files::tools))
            .tools([mailbox::tool(store())?])
            .on_provider_error(warn))
    }

    /// The context of one turn. Configured namespaces are on unless the owner has switched them off.
    pub(crate) async fn context(
        &self,
        Acting { actor, purpose, via }: &Acting,
    ) -> std::result::Result<AccessContext, PortError> {
        let Settings { tenant, owner, .. } = self.settings();
        let mut context =
            AccessContext::new(tenant.clone(), actor.clone(), owner.clone(), purpose.clone());
        context.authority = via.as_ref().unwrap_or(owner).clone();
        context.enabled_tool_namespaces =
            self.settings().tool_namespaces().flat_map(Namespace::new).collect();
        let choices = self.store.choices(&context).await?;
        Ok(context.with_choices(choices))
    }
}

pub(crate) fn login() -> String {
    whoami::username().unwrap_or_else(|_| "unknown".to_owned())
}
