//! Reviewing and accepting what has changed: the configuration, its store, and servers' tools.

use std::path::PathBuf;

use sharedos_admin::{Error, Result};
use sharedos_mcp::{ServerStatus, Withheld};
use sharedos_ports::Namespace;
use sharedos_ports::json::{Object, is_canonically_equal};

use crate::authority::StandingChanges;
use crate::config::{Config, Storage, with_password_masked, without_values};
use crate::host::Host;
use crate::project::aliases::survey_fully;
use crate::project::live_rules::LiveRules;
use crate::project::store::{self, Found, StoreLoss};
use crate::project::{AbandonedStore, PersonalChange, Project};
use crate::warning::Warning;

/// Something that counts only once the operator accepts it. A reviewer must be able to show each
/// kind, so a new kind is meant to break its `match`.
#[derive(Debug, Clone)]
pub enum Change {
    /// The configuration is new, or differs from the one that was trusted.
    Config(ConfigChange),
    /// The personal layer is new, or differs from the one that was trusted.
    Personal(PersonalChange),
    /// A configuration that was just accepted starts a server from or on a file under the root. An
    /// agent that may write there could rewrite it, and so take the server's grants and secrets.
    ServerUnderRoot {
        /// The server's name.
        server: String,
        /// Its program, what may be its script, or the folder in which it looks for packages.
        file: PathBuf,
    },
    /// A configuration that was just accepted has a new or changed table that puts a credential of
    /// the owner's to use.
    Credential {
        /// `secrets` or `remotes`.
        section: &'static str,
        /// The table's name in that section.
        name: String,
    },
    /// The trusted store has gone. Accepting goes on with an empty store, or the one now there.
    Store(StoreLoss),
    /// A server's tools differ from those that were trusted.
    Tools {
        /// The server.
        server: Namespace,
        /// The trusted definitions, by name.
        before: Object,
        /// Those that it offers now.
        after: Object,
    },
}

/// A configuration to review. The store's password is hidden in both texts.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ConfigChange {
    /// The text that was trusted, which is empty the first time.
    pub before: String,
    /// The text as it stands.
    pub after: String,
    /// Whether the hidden password is all that differs.
    pub only_password_differs: bool,
    /// Where the file root really is.
    pub root: Option<PathBuf>,
    /// What is at its store's path, if that store has not been trusted with it before.
    pub unknown_store: Option<UnknownStore>,
    /// What it leaves outside the reach of grants and rules.
    pub exposures: Vec<Warning>,
}

/// A SQLite store that would be trusted along with a configuration.
#[derive(Debug, Clone)]
pub enum UnknownStore {
    /// It exists already, and the grants in it will count.
    Existing,
    /// It will be created. If the project was moved, its old store is one of these.
    New(Vec<AbandonedStore>),
}

/// A project that is trusted as it stands.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Trusted {
    /// Whether there was anything to accept.
    pub changed: bool,
    /// Where its grants and audit trail are kept.
    pub store: Storage,
    /// Where its personal layer is, and what that holds but for servers' values, if it holds anything.
    pub personal: Option<(PathBuf, String)>,
    /// What was done for its `[[grant]]` tables.
    pub standing: StandingChanges,
    /// What could not be checked, or will not work.
    pub warnings: Vec<Warning>,
}

impl Project {
    /// Checks the configuration, and hands `review` each change in turn. `Ok` accepts a change. An
    /// error ends the review and is returned; what was accepted before it may already count.
    ///
    /// No server is started before the configuration that names it has been accepted.
    pub async fn trust<E: From<Error>>(
        &self,
        mut review: impl AsyncFnMut(Change) -> Result<(), E>,
    ) -> Result<Trusted, E> {
        let config = self.config_to_trust()?;
        let storage = &config.settings.store;
        let mut trusted = Trusted {
            changed: false,
            store: storage.clone(),
            personal: Some((config.personal.file.clone(), without_values(&config.personal.text)))
                .filter(|(_, text)| !text.is_empty()),
            standing: StandingChanges::default(),
            warnings: Vec::new(),
        };
        if let Some(change) = self.config_change(&config)? {
            let credentials = changed_credentials(&change.before, &change.after);
            review(Change::Config(change)).await?;
            for change in credentials {
                review(change).await?;
            }
            let under_root: Vec<_> = config.settings.servers_under_root().collect();
            for (server, file) in under_root {
                review(Change::ServerUnderRoot { server, file }).await?;
            }
            trusted.changed = true;
        } else {
            trusted.warnings = config.settings.exposures();
        }
        if let Some(change) = self.personal_change(&config)? {
            review(Change::Personal(change)).await?;
            trusted.changed = true;
        }

        survey_fully(&config.settings, &config.rules).await?;

        // Standing grants and the tools of servers are in the store, so those cannot do without it.
        let needs_store = !config.settings.servers.is_empty()
            || !config.standing.is_empty()
            || self.may_have_standing_grants();
        let found = if needs_store {
            Some(self.find_store(storage).await?)
        } else {
            self.find_store_if_reachable(storage, &mut trusted.warnings).await?
        };
        let store = match found {
            Some(Found::Expected(store)) => store,
            Some(Found::Lost(loss)) => {
                review(Change::Store(loss)).await?;
                trusted.changed = true;
                store::open_or_create(storage).await?
            }
            None => {
                self.record_trust(&config)?;
                self.record_personal_trust(&config)?;
                return Ok(trusted);
            }
        };
        self.remember_store(storage, &store).await?;

        let host = Host::new(LiveRules::new(self.clone(), config.clone(), true), store);
        let result = self.trust_with_servers(&host, &config, &mut trusted, review).await;
        host.close().await;
        result.map(|()| trusted)
    }

    fn config_change(&self, config: &Config) -> Result<Option<ConfigChange>> {
        let record = self.trust_record().ok().flatten();
        // It is read again, and may have changed since it was read to be trusted.
        let is_current =
            self.config_with_trusted_file().is_ok_and(|current| current.text == config.text);
        if record.is_some() && is_current {
            return Ok(None);
        }
        let trusted_text = record.map(|record| record.text).unwrap_or_default();

        let storage = &config.settings.store;
        let is_known = !trusted_text.is_empty() && self.known_store_id(storage)?.is_some();
        let unknown_store = match storage {
            Storage::File(_) if is_known => None,
            Storage::File(path) if path.exists() => Some(UnknownStore::Existing),
            Storage::File(_) => Some(UnknownStore::New(self.abandoned_stores())),
            Storage::Url(_) => None,
        };
        let before = with_password_masked(&trusted_text);
        let after = with_password_masked(&config.text);
        Ok(Some(ConfigChange {
            only_password_differs: before == after && trusted_text != config.text,
            before,
            after,
            root: config.settings.root.clone(),
            unknown_store,
            exposures: config.settings.exposures(),
        }))
    }

    /// Checks the rules against the servers' tools, then trusts both, with the standing grants.
    async fn trust_with_servers<E: From<Error>>(
        &self,
        host: &Host,
        config: &Config,
        trusted: &mut Trusted,
        mut review: impl AsyncFnMut(Change) -> Result<(), E>,
    ) -> Result<(), E> {
        let warnings = &mut trusted.warnings;
        let standing = host.standing_changes(config, warnings).await?;
        // A server may need its new grants to start, and those wait for the trust.
        let gains_a_grant = |server: &str| {
            let holder = format!("service:{server}");
            standing.issued.iter().any(|grant| grant.subject.to_string() == holder)
        };
        let mut running = running_servers(host, config, |it| !gains_a_grant(it), warnings).await?;
        host.apply_standing(&standing).await?;
        self.record_trust(config)?;
        self.record_personal_trust(config)?;
        running.extend(running_servers(host, config, gains_a_grant, warnings).await?);
        warnings.extend(host.servers_without_grants().await?);
        trusted.changed |= !standing.issued.is_empty() || !standing.revoked.is_empty();
        trusted.standing = standing;

        let tenant = &config.settings.tenant;
        for ServerStatus { name, definitions, .. } in running {
            let pinned = host.store.pins(tenant, name.as_str()).await.map_err(Error::from)?;
            let before = pinned.unwrap_or_default();
            if !is_canonically_equal(&before, &definitions) {
                let after = definitions.clone();
                review(Change::Tools { server: name.clone(), before, after }).await?;
                let repinned = host.store.pin(tenant, name.as_str(), &definitions, true).await;
                repinned.map_err(Error::from)?;
                trusted.changed = true;
            }
        }

        for capability in trusted.standing.issued.iter().flat_map(|grant| &grant.capabilities) {
            let checked = host.check_server_tool(&capability.resource).await;
            trusted.warnings.extend(checked.err().map(Warning::StandingGrant));
        }
        Ok(())
    }
}

fn changed_credentials(before: &str, after: &str) -> Vec<Change> {
    let [before, after] =
        [before, after].map(|text| text.parse::<toml::Table>().unwrap_or_default());
    let mut changes = Vec::new();
    for section in ["secrets", "remotes"] {
        for (name, table) in
            after.get(section).and_then(toml::Value::as_table).into_iter().flatten()
        {
            if before.get(section).and_then(|tables| tables.get(name)) != Some(table) {
                changes.push(Change::Credential { section, name: name.clone() });
            }
        }
    }
    changes
}

/// The wanted servers that are up. It fails if a rule names a tool that one of them does not have.
async fn running_servers(
    host: &Host,
    config: &Config,
    is_wanted: impl Fn(&str) -> bool,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<ServerStatus>> {
    let mut running = Vec::new();
    if !config.settings.servers.keys().any(|name| is_wanted(name)) {
        return Ok(running);
    }
    for status in host.statuses_of(is_wanted).await? {
        let server = status.name.clone();
        if let Some(trouble) = status.trouble {
            warnings.push(Warning::ToolsNotChecked { server, trouble });
            continue;
        }
        let tools: Vec<_> = status.tools.iter().chain(status.withheld.keys()).cloned().collect();
        config.check_server_tools(server.as_str(), &tools)?;
        let is_bad_binding = |reason: &&Withheld| matches!(reason, Withheld::BindingInvalid(_));
        if let Some(reason) = status.withheld.values().find(is_bad_binding) {
            warnings.push(Warning::ServerWithheld { server, reason: reason.clone() });
        }
        running.push(status);
    }
    Ok(running)
}
