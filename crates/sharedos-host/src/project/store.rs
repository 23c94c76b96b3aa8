//! Opening the store, and checking that it is the one that was trusted.
//!
//! A store that has gone takes the audit trail and the revocations with it. So the id of each store
//! of a trusted configuration is kept in the state folder, and only trusting anew accepts another.

use std::fmt;
use std::path::{Path, PathBuf};

use sharedos_admin::{Error, ErrorKind, Result};
use sharedos_ports::Digest;
use sharedos_store::sql::{Store, StoreError};

use crate::config::Storage;
use crate::config::state::{digest_of_path, is_absent};
use crate::project::Project;
use crate::warning::Warning;

/// What was found where a store should be.
pub(crate) enum Found {
    /// The store that was there before, or the first to be there.
    Expected(Store),
    Lost(StoreLoss),
}

/// What has become of a store that was trusted.
#[derive(Debug, Clone)]
pub enum StoreLoss {
    /// It is gone, or the database is empty.
    Missing(Storage),
    /// Another store has replaced it.
    Swapped(Storage),
}

impl fmt::Display for StoreLoss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(storage) => write!(f, "the store in {storage} is missing or empty"),
            Self::Swapped(storage) => {
                write!(f, "the store in {storage} is not the one that was trusted")
            }
        }
    }
}

impl Project {
    /// Opens the store, unless it is not the one that was trusted.
    pub(crate) async fn open_store(
        &self,
        storage: &Storage,
        warnings: &mut Vec<Warning>,
    ) -> Result<Store> {
        let store = match self.find_store(storage).await? {
            Found::Expected(store) => store,
            Found::Lost(loss) => return Err(self.lost_store(&loss)),
        };
        if self.has_been_trusted()
            && self.known_store_id(storage)?.is_none()
            && let Err(error) = self.remember_store(storage, &store).await
        {
            warnings.push(Warning::StoreNotRemembered(error));
        }
        Ok(store)
    }

    pub(crate) fn lost_store(&self, loss: &StoreLoss) -> Error {
        let message = format!(
            "{loss}; restore it from a backup, \
             or run `{}` to go on without its grants and audit trail",
            self.trust_command()
        );
        Error::new(ErrorKind::StoreUnavailable, message)
    }

    /// Looks for the store. It creates one only where none is known to have been.
    pub(crate) async fn find_store(&self, storage: &Storage) -> Result<Found> {
        let known_id = self.known_store_id(storage)?;
        if known_id.is_none() && !self.was_trusted_without_id(storage) {
            return open_or_create(storage).await.map(Found::Expected);
        }
        let store = match open_existing(storage).await {
            Ok(store) => store,
            Err(StoreError::Missing) => {
                return Ok(Found::Lost(StoreLoss::Missing(storage.clone())));
            }
            Err(error) => return Err(not_opened(storage, &error)),
        };
        let id = store.id().await.map_err(|error| not_opened(storage, &error))?;
        if known_id.is_some_and(|known_id| known_id != id) {
            store.close().await;
            return Ok(Found::Lost(StoreLoss::Swapped(storage.clone())));
        }
        Ok(Found::Expected(store))
    }

    /// As [`find_store`](Self::find_store), for initialising and trusting. These may run where a
    /// database server is out of reach, and its store is then made or checked on first use.
    pub(crate) async fn find_store_if_reachable(
        &self,
        storage: &Storage,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<Found>> {
        let is_remote = matches!(storage, Storage::Url(_));
        match self.find_store(storage).await {
            Err(error) if is_remote && error.kind() == ErrorKind::StoreUnavailable => {
                warnings.push(Warning::StoreNotChecked(error));
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    /// From now on, only `store` and its backups count at this place.
    pub(crate) async fn remember_store(&self, storage: &Storage, store: &Store) -> Result {
        self.environment.state.write(&id_file_name(storage), store.id().await?.as_bytes())
    }

    pub(crate) fn known_store_id(&self, storage: &Storage) -> Result<Option<String>> {
        let Some(file) = self.environment.state.file(&id_file_name(storage)) else {
            return Ok(None);
        };
        match std::fs::read_to_string(&file) {
            Ok(id) => Ok(Some(id)),
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => {
                let message = format!("cannot read {}: {error}", file.display());
                Err(Error::new(ErrorKind::StoreUnavailable, message))
            }
        }
    }
}

pub(crate) async fn open_or_create(storage: &Storage) -> Result<Store> {
    let opened = match storage {
        Storage::File(path) => Store::sqlite(path).await,
        Storage::Url(url) => Store::postgres(url).await,
    };
    opened.map_err(|error| not_opened(storage, &error))
}

pub(super) async fn open_existing(storage: &Storage) -> Result<Store, StoreError> {
    match storage {
        Storage::File(path) => Store::existing_sqlite(path).await,
        Storage::Url(url) => Store::existing_postgres(url).await,
    }
}

fn id_file_name(storage: &Storage) -> String {
    let digest = match storage {
        Storage::File(path) => digest_of_path(&path.components().collect::<PathBuf>()),
        Storage::Url(url) => Digest::of_bytes(database_address(url)),
    };
    format!("store-{digest}.id")
}

/// The parts of a URL that say which database it is. A new password or TLS option names the same one.
fn database_address(url: &str) -> String {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let (user, host_and_name) = address.rsplit_once('@').unwrap_or(("", address));
    let user = user.split(':').next().unwrap_or_default();
    let locates = |option: &&str| {
        ["host=", "port=", "dbname=", "user=", "options="].iter().any(|key| option.starts_with(key))
    };
    let options: Vec<_> = query.split('&').filter(locates).collect();
    format!("{user}@{host_and_name}?{}", options.join("&"))
}

fn has_lost_its_log(path: &Path) -> bool {
    let beside = |ending| PathBuf::from(format!("{}{ending}", path.display()));
    let log_size = beside("-wal").metadata().map_or(0, |log| log.len());
    beside("-shm").exists() && log_size == 0
}

pub(super) fn not_opened(storage: &Storage, error: &StoreError) -> Error {
    let kind = match error {
        StoreError::Newer(_) => ErrorKind::StoreTooNew,
        _ => ErrorKind::StoreUnavailable,
    };
    let remedy = match (storage, error) {
        (Storage::File(path), StoreError::Unavailable(_)) if has_lost_its_log(path) => {
            "; if its -wal file was deleted, stop the processes that use it, \
             and they will save what it held"
        }
        _ => "",
    };
    Error::new(kind, format!("{storage}: {error}{remedy}"))
}
