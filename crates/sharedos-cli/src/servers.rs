//! The configured MCP servers.

use std::ffi::OsString;
use std::sync::Arc;

use sharedos_mcp::{Binding, Endpoint, Pins, Server, ServerOptions, Servers};
use sharedos_ports::json::Object;
use sharedos_ports::{Namespace, PortError, async_trait};

use crate::config;
use crate::failure::Result;
use crate::host::Host;

#[async_trait]
impl Pins for Host {
    async fn pinned(
        &self,
        server: &Namespace,
        seen: &Object,
    ) -> std::result::Result<Object, PortError> {
        let (tenant, server) = (&self.settings().tenant, server.as_str());
        if let Some(pinned) = self.store.pins(tenant, server).await? {
            return Ok(pinned);
        }
        self.store.pin(tenant, server, seen, false).await?;
        Ok(self.store.pins(tenant, server).await?.unwrap_or_default())
    }
}

impl Host {
    /// Starts those that are `wanted`, though not while the configuration is broken or untrusted.
    pub(crate) fn start_servers(&self, wanted: impl Fn(&str) -> bool) -> Result<Servers> {
        let servers = self.settings().servers.iter().filter(|(name, _)| wanted(name));
        servers.map(|(name, server)| Ok(Server::start(self.options(name, server)?)?)).collect()
    }

    fn options(&self, name: &str, server: &config::Server) -> Result<ServerOptions> {
        let token = server
            .token_env
            .as_ref()
            .map(|name| std::env::var(name).map_err(|_| format!("{name} is not set")));
        let endpoint = match (&server.command, &server.url) {
            (Some(command), _) => {
                let folder = self.settings().folder().to_owned();
                let program = if command.contains('/') {
                    folder.join(command).into()
                } else {
                    command.into()
                };
                let passed = server
                    .pass_env
                    .iter()
                    .filter_map(|name| Some((name.into(), std::env::var_os(name)?)));
                let env = passed
                    .chain(server.env.iter().map(|(name, value)| (name.into(), value.into())))
                    .collect();
                Endpoint::Command {
                    words: [program]
                        .into_iter()
                        .chain(server.args.iter().map(OsString::from))
                        .collect(),
                    env,
                    folder,
                }
            }
            (None, url) => Endpoint::Url {
                url: url.clone().unwrap_or_default(),
                token: token.clone().and_then(|it| it.ok()),
            },
        };
        let (live, missing) = (Arc::clone(&self.live), token.and_then(|token| token.err()));
        let mut options = ServerOptions::new(name.parse()?, endpoint)
            .pins(self.clone())
            .unless(move || live.rules().err().or(missing.clone()));
        if let Some(timeout) = &server.timeout {
            options = options.timeout(crate::typed::duration(timeout)?);
        }
        if let Some(table) = &server.requires {
            let binding = |it: &config::Binding| {
                Ok(Binding { action: it.action.parse()?, argument: it.file.clone() })
            };
            let table = table.iter().map(|(tool, all)| {
                Ok((tool.clone(), all.iter().map(binding).collect::<Result<_>>()?))
            });
            let no_root =
                || sharedos_files::Files::per_context(|_| Err("there is no file root".into()));
            options = options
                .requires(table.collect::<Result<_>>()?, self.files()?.unwrap_or_else(no_root));
        }
        Ok(options)
    }
}
