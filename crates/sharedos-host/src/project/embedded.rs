//! A project with no file: one tenant of a store that a program with its own kernel keeps.
//!
//! That program has the tools and the rules, and its kernel decides each call again after an
//! approval. So there is nothing here to trust, and no name can be checked.

use std::path::PathBuf;

use sharedos_admin::lookup::one_of;
use sharedos_admin::text::{list, shell_word};
use sharedos_admin::{Error, Result};
use sharedos_ports::{Address, NamespaceId};
use sharedos_store::sql::{Store, StoreError};

use super::store::{not_opened, open_existing};
use super::{Project, store_from_environment};
use crate::config::state::StateFolder;
use crate::config::{Config, Environment, Settled, Storage, without_password};

#[derive(Clone)]
pub(crate) struct Embedded {
    store: Storage,
    tenant: NamespaceId,
    owner: Option<Address>,
    /// What a command needs to reach the same tenant.
    options: String,
}

impl Project {
    /// One tenant of an embedder's store, with no configuration. It needs no trust, has no state
    /// folder, and never creates a store.
    ///
    /// `store` is the path of a SQLite file or a `postgres://` URL, by default `SHAREDOS_STORE`.
    /// `owner` is needed only if the tenant has several.
    ///
    /// Its [`Host`](crate::Host) answers requests, revokes and reads the trail. It issues no other
    /// grant, clears no session and runs nothing.
    pub fn of_tenant(
        store: Option<&str>,
        tenant: NamespaceId,
        owner: Option<Address>,
    ) -> Result<Self> {
        let written =
            store.map(str::to_owned).or_else(store_from_environment).ok_or_else(|| {
                Error::invalid("--tenant needs a store; add --store, or set SHAREDOS_STORE")
            })?;
        let found = read_storage(&written)?;

        // The variable reaches the next command too, and has the password that a hint would lack.
        let mut options = Vec::from_iter(store.map(|_| format!("--store {}", printable(&found))));
        options.push(format!("--tenant {}", shell_word(&tenant)));
        options.extend(owner.iter().map(|owner| format!("--owner {}", shell_word(owner))));
        Ok(Self {
            file: PathBuf::new(),
            as_given: PathBuf::new(),
            was_found: false,
            environment: Environment { state: StateFolder::NONE, store_override: Some(written) },
            catches_signals: false,
            helper: None,
            embedded: Some(Embedded { store: found, tenant, owner, options: options.join(" ") }),
        })
    }

    /// Whether it is [a tenant of an embedder's store](Self::of_tenant), and so has no file.
    pub fn is_embedded(&self) -> bool {
        self.embedded.is_some()
    }

    /// The command `sharedos WORDS`, with the options that name an embedder's tenant. It holds no
    /// password.
    pub fn command(&self, words: &str) -> String {
        match &self.embedded {
            Some(Embedded { options, .. }) => format!("sharedos {words} {options}"),
            None => format!("sharedos {words}"),
        }
    }

    /// Fails for an embedder's tenant.
    pub(crate) fn require_file(&self) -> Result {
        if self.is_embedded() {
            return Err(Error::invalid(
                "that needs a project, and this is an embedder's store; \
                 do it in the program that keeps the store",
            ));
        }
        Ok(())
    }
}

impl Embedded {
    /// The store, and a configuration that names only the tenant and its owner.
    pub(crate) async fn open(&self, environment: &Environment) -> Result<(Store, Config)> {
        let store = open_existing(&self.store).await.map_err(|error| match error {
            StoreError::Missing => Error::invalid(format!(
                "there is no store in {}; name the one that your program opens",
                self.store
            )),
            error => not_opened(&self.store, &error),
        })?;
        match self.owner_in(&store).await.and_then(|owner| self.config(&owner, environment)) {
            Ok(config) => Ok((store, config)),
            Err(error) => {
                store.close().await;
                Err(error)
            }
        }
    }

    async fn owner_in(&self, store: &Store) -> Result<Address> {
        let owners = store.owners(&self.tenant).await?;
        let (tenant, all) = (self.tenant.as_str(), list(&owners, ", "));
        match (owners.as_slice(), &self.owner) {
            ([], None) => {
                self.check_tenant(store).await?;
                Err(Error::invalid(format!(
                    "nothing says who owns the tenant {tenant:?}; name its owner with --owner"
                )))
            }
            ([], Some(named)) => self.check_tenant(store).await.map(|()| named.clone()),
            ([only], None) => Ok(only.clone()),
            (_, None) => Err(Error::invalid(format!(
                "the tenant {tenant:?} has several owners ({all}); choose one with --owner"
            ))),
            (_, Some(named)) if owners.contains(named) => Ok(named.clone()),
            // A mistyped owner would be told that no request is waiting.
            (_, Some(named)) => Err(Error::invalid(format!(
                "{named} owns nothing in the tenant {tenant:?}; give --owner one of {all}"
            ))),
        }
    }

    async fn check_tenant(&self, store: &Store) -> Result {
        let tenants = store.tenants().await?;
        if tenants.is_empty() {
            return Err(Error::invalid(format!(
                "the store in {} has no tenant yet; one appears with its first grant",
                self.store
            )));
        }
        one_of("tenant", self.tenant.as_str(), tenants.iter().map(NamespaceId::as_str))
    }

    fn config(&self, owner: &Address, environment: &Environment) -> Result<Config> {
        let mut text = toml_edit::DocumentMut::new();
        text.insert("tenant", toml_edit::value(self.tenant.as_str()));
        text.insert("owner", toml_edit::value(owner.to_string()));
        Config::parse(&PathBuf::new(), text.to_string(), environment, Settled::default())
    }
}

fn read_storage(written: &str) -> Result<Storage> {
    let found = Storage::parse(&std::env::current_dir()?, written)
        .map_err(|problem| Error::invalid(format!("the store cannot be used: {problem}")))?;
    // A mistyped URL is read as a path, and errors quote a path.
    let may_hold_a_password =
        written.contains("password=") || (written.contains(':') && written.contains('@'));
    match found {
        Storage::File(path) if may_hold_a_password && !path.exists() => {
            Err(Error::invalid("the store is no file, and a URL must start with postgres://"))
        }
        found => Ok(found),
    }
}

fn printable(store: &Storage) -> String {
    match store {
        Storage::File(path) => shell_word(path.display()),
        Storage::Url(url) => shell_word(without_password(url)),
    }
}
