//! Starting the configured MCP servers.

use std::collections::BTreeMap;
use std::sync::Arc;

use sharedos_admin::Result;
use sharedos_admin::input::parse_duration;
use sharedos_admin::text::list;
use sharedos_mcp::{Endpoint, Pins, Server, ServerOptions, Servers};
use sharedos_ports::json::Object;
use sharedos_ports::{Namespace, NamespaceId, PortError, async_trait};
use sharedos_store::sql::Store;

use crate::config::{ServerSettings, Settings, Table, options_for_url, server_actor};
use crate::host::Host;
use crate::running::sandbox::{ServerKernel, server_program};
use crate::warning::Warning;

impl Host {
    /// A warning for each confined server that holds no live grant. Such a server may well start,
    /// and then fail every call in words of its own.
    pub async fn servers_without_grants(&self) -> Result<Vec<Warning>> {
        let grants = self.grants().await?;
        let mut warnings = Vec::new();
        for (name, server) in &self.settings().servers {
            let is_confined = server.command.is_some() && server.sandbox != Some(false);
            let actor = server_actor(name)?;
            if is_confined && !grants.iter().any(|held| held.subject == actor && !held.ended) {
                warnings.push(Warning::ServerWithoutGrants(name.clone()));
            }
        }
        Ok(warnings)
    }

    /// Starts those that are wanted, though not while the configuration is broken or untrusted.
    pub(crate) fn start_servers(
        &self,
        kernel: &ServerKernel,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Servers> {
        let mut started = Vec::new();
        for (name, server) in &self.settings().servers {
            if is_wanted(name) {
                started.push(Server::start(self.server_options(kernel, name, server)?)?);
            }
        }
        Ok(started.into_iter().collect())
    }

    /// Why a server that needs personal values is not started, if this user lacks some.
    fn missing_values(&self, name: &str, server: &ServerSettings) -> Option<String> {
        let missing = Some(list(server.missing_values(), " and ")).filter(|it| !it.is_empty())?;
        let Settings { state, main_file, .. } = self.settings();
        let file = state.personal_layer(main_file).unwrap_or_default();
        Some(format!(
            "it needs your own {missing}; run `sharedos connect` if your client has this server, \
             or set that under [servers.{name}.env] in {} and run `sharedos trust`",
            file.display()
        ))
    }

    fn server_options(
        &self,
        kernel: &ServerKernel,
        name: &str,
        server: &ServerSettings,
    ) -> Result<ServerOptions> {
        let unset = server.unset_variable().map(|variable| format!("{variable} is not set"));
        let unset = self.missing_values(name, server).or(unset);
        let Settings { state, main_file, .. } = self.settings();
        let folder = self.settings().folder().to_owned();
        let options = match (server_program(self.settings(), server), server.command_line(&folder))
        {
            (Some(program), _) => {
                let launcher = self.confining_launcher(kernel, name, program)?;
                ServerOptions::new(name.parse()?, Endpoint::Launcher(launcher))
            }
            (None, Some(line)) => {
                let env = server.unconfined_variables(&self.settings().programs());
                ServerOptions::new(
                    name.parse()?,
                    Endpoint::Command { words: line.words(), env, folder },
                )
            }
            (None, None) => options_for_url(name, server, state.logins(main_file).ok().as_deref())?,
        };

        let rules = Arc::clone(&self.rules);
        let (settings, configured) = (self.settings().clone(), server.clone());
        let table = Table::Server(name.to_owned());
        let hindrance = move || match rules.use_table(table.clone()) {
            Ok(()) => unset.clone().or_else(|| settings.planted_program(&configured)),
            Err(trouble) => Some(trouble.to_string()),
        };
        let pins = StoredPins { store: self.store.clone(), tenant: self.settings().tenant.clone() };
        let mut options = options.pins(pins).unless(hindrance);
        if let Some(timeout) = &server.timeout {
            options = options.timeout(parse_duration(timeout)?);
        }
        if let Some(written) = &server.requires {
            let mut table = BTreeMap::new();
            for (tool, bindings) in written {
                let bindings = bindings.iter().map(|binding| binding.for_gateway.clone());
                table.insert(tool.clone(), bindings.collect());
            }
            options = options.bindings(table);
            if let Some(files) = self.files()? {
                options = options.paths(files);
            }
        }
        Ok(options)
    }
}

/// The trusted definitions of servers' tools. The first that a server shows are trusted.
struct StoredPins {
    store: Store,
    tenant: NamespaceId,
}

#[async_trait]
impl Pins for StoredPins {
    async fn pinned(&self, server: &Namespace, seen: &Object) -> Result<Object, PortError> {
        if let Some(pinned) = self.store.pins(&self.tenant, server.as_str()).await? {
            return Ok(pinned);
        }
        // Another process may be first, so what counts is read back.
        self.store.pin(&self.tenant, server.as_str(), seen, false).await?;
        Ok(self.store.pins(&self.tenant, server.as_str()).await?.unwrap_or_default())
    }

    async fn already_pinned(&self, server: &Namespace) -> Result<Option<Object>, PortError> {
        Ok(self.store.pins(&self.tenant, server.as_str()).await?)
    }

    async fn revision(&self) -> Option<i64> {
        self.store.revision().await.ok()
    }
}
