//! Opening the store, and knowing it again.
//!
//! A store that has gone takes the audit trail and the revocations with it. So the id of each store
//! of a trusted configuration is kept in the state folder, and only `sharedos trust` accepts another.

use std::io::ErrorKind;
use std::path::Path;

use sharedos_ports::Digest;
use sharedos_store::sql::{Store, StoreError};

use crate::config::{Source, Storage, state};
use crate::failure::{Failure, Result, Status};
use crate::show;

/// What is at a store's place.
pub(crate) enum Found {
    /// The store that was there before, or the first to be there.
    Expected(Store),
    Lost(Loss),
}

/// What has become of a store that was trusted.
#[derive(Clone, Copy)]
pub(crate) enum Loss {
    Missing,
    Swapped,
}

impl Loss {
    pub(crate) fn describe(self, place: &Storage) -> String {
        match self {
            Self::Missing => format!("the store in {place} is missing or empty"),
            Self::Swapped => format!("the store in {place} is not the one that was trusted"),
        }
    }

    pub(crate) fn with_remedy(self, place: &Storage, source: &Source) -> String {
        format!(
            "{}; restore it from a backup, or run `{}` to go on without its grants and audit trail",
            self.describe(place),
            source.trust_command()
        )
    }
}

/// Opens the store for a command, which stops if it is not the one that was trusted.
pub(crate) async fn open(source: &Source, place: &Storage) -> Result<Store> {
    let store = match find(source, place).await? {
        Found::Expected(store) => store,
        Found::Lost(loss) => return Err(loss.with_remedy(place, source).into()),
    };
    let is_trusted = source.trusted().is_ok_and(|record| record.is_some());
    if is_trusted
        && known_id(place)?.is_none()
        && let Err(failure) = remember(place, &store).await
    {
        note!(
            "warning: the loss of this store would go unnoticed: {}",
            show::safe(failure.message)
        );
    }
    Ok(store)
}

/// Looks for the store. It creates one only where none is known to have been.
pub(crate) async fn find(source: &Source, place: &Storage) -> Result<Found> {
    let known = known_id(place)?;
    if known.is_none() && !source.was_trusted_without_id(place) {
        return open_or_create(place).await.map(Found::Expected);
    }
    let opened = match place {
        Storage::File(path) => Store::existing_sqlite(path).await,
        Storage::Url(url) => Store::existing_postgres(url).await,
    };
    let store = match opened {
        Ok(store) => store,
        Err(StoreError::Missing) => return Ok(Found::Lost(Loss::Missing)),
        Err(error) => return Err(failure(place, &error)),
    };
    let id = store.id().await.map_err(|error| failure(place, &error))?;
    if known.is_some_and(|known| known != id) {
        store.close().await;
        return Ok(Found::Lost(Loss::Swapped));
    }
    Ok(Found::Expected(store))
}

/// As [`find`], for `init` and `trust`. These may run where a database server is out of reach,
/// and its store is then made or checked on first use.
pub(crate) async fn find_if_reachable(source: &Source, place: &Storage) -> Result<Option<Found>> {
    match (find(source, place).await, place) {
        (Err(failure), Storage::Url(_)) if failure.status == Status::Failed => {
            note!("warning: the store was not checked: {}", show::safe(failure.message));
            Ok(None)
        }
        (found, _) => found.map(Some),
    }
}

pub(crate) async fn open_or_create(place: &Storage) -> Result<Store> {
    let opened = match place {
        Storage::File(path) => Store::sqlite(path).await,
        Storage::Url(url) => Store::postgres(url).await,
    };
    opened.map_err(|error| failure(place, &error))
}

/// From now on, only `store` and its backups count at this place.
pub(crate) async fn remember(place: &Storage, store: &Store) -> Result {
    state::write(&id_file(place), store.id().await?.as_bytes())
}

pub(crate) fn known_id(place: &Storage) -> Result<Option<String>> {
    let Some(file) = state::folder().map(|folder| folder.join(id_file(place))) else {
        return Ok(None);
    };
    match std::fs::read_to_string(&file) {
        Ok(id) => Ok(Some(id)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(format!("cannot read {}: {error}", file.display()).into()),
    }
}

fn id_file(place: &Storage) -> String {
    let digest = match place {
        Storage::File(path) => {
            let plain: std::path::PathBuf = path.components().collect();
            Digest::of_bytes(plain.as_os_str().as_encoded_bytes())
        }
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
    let exists = |ending| Path::new(&format!("{}{ending}", path.display())).exists();
    let log_size =
        Path::new(&format!("{}-wal", path.display())).metadata().map_or(0, |log| log.len());
    exists("-shm") && log_size == 0
}

fn failure(place: &Storage, error: &StoreError) -> Failure {
    let status = if matches!(error, StoreError::Newer(_)) { Status::Usage } else { Status::Failed };
    let remedy = match (place, error) {
        (Storage::File(path), StoreError::Unavailable(_)) if has_lost_its_log(path) => {
            "; if its -wal file was deleted, stop the processes that use it, and they will save what it held"
        }
        _ => "",
    };
    status.saying(format!("{place}: {error}{remedy}"))
}
