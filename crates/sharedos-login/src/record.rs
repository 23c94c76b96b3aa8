//! The private file of one server's login.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sharedos_files::AtomicFile;
use sharedos_ports::Id;

use crate::challenge::Challenge;
use crate::issuer::Registration;
use crate::tokens::Tokens;

/// Longer than the requests of one renewal can take.
const PATIENCE: Duration = Duration::from_mins(2);
const TIME_BETWEEN_TRIES: Duration = Duration::from_millis(20);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    /// What the server asked for when it last answered 401.
    pub(crate) challenge: Option<Challenge>,
    /// Those for want of which it has refused a request.
    pub(crate) missing_scopes: BTreeSet<String>,
    /// New for each login.
    pub(crate) login_id: Option<String>,
    /// It outlasts its tokens, so that no secret goes to another issuer unnoticed.
    pub(crate) registration: Option<Registration>,
    /// Those that the last login asked for.
    pub(crate) scopes: BTreeSet<String>,
    /// Whether the tokens are the client's own, and not a person's.
    pub(crate) is_unattended: bool,
    pub(crate) tokens: Option<Tokens>,
}

#[derive(Clone)]
pub(crate) struct RecordFile(pub(crate) PathBuf);

/// The record as it is now, which no other process changes until this is dropped.
pub(crate) struct Locked {
    pub(crate) record: Record,
    as_stored: Record,
    path: PathBuf,
    _lock: File,
}

impl Record {
    pub(crate) fn log_in(
        &mut self,
        registration: Registration,
        scopes: BTreeSet<String>,
        tokens: Tokens,
        is_unattended: bool,
    ) {
        // Those of an earlier issuer are no longer due.
        self.missing_scopes.retain(|missing| scopes.contains(missing));
        (self.login_id, self.registration) = (Some(Id::random().to_string()), Some(registration));
        (self.scopes, self.is_unattended, self.tokens) = (scopes, is_unattended, Some(tokens));
    }

    pub(crate) fn access_token(&self) -> Option<&str> {
        self.tokens.as_ref().map(|tokens| tokens.access.as_str())
    }
}

impl RecordFile {
    /// One that is missing or damaged is no login, and the next login replaces it.
    pub(crate) fn read(&self) -> io::Result<Record> {
        match fs::read(&self.0) {
            Ok(bytes) => Ok(serde_json::from_slice(&bytes).unwrap_or_default()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Record::default()),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn lock(&self) -> io::Result<Locked> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.0.parent().unwrap_or(&self.0))?;
        let lock = File::options().create(true).append(true).open(self.0.with_extension("lock"))?;
        let began = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if began.elapsed() < PATIENCE => {
                    tokio::time::sleep(TIME_BETWEEN_TRIES).await
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::other("another sharedos is stuck in renewing it"));
                }
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        let record = self.read()?;
        Ok(Locked { as_stored: record.clone(), record, path: self.0.clone(), _lock: lock })
    }
}

impl Locked {
    /// Writes the record in one step, if it has changed.
    pub(crate) fn save(&mut self) -> io::Result<()> {
        if self.record != self.as_stored {
            AtomicFile::at(&self.path)?.replace_with(&serde_json::to_vec(&self.record)?)?;
            self.as_stored = self.record.clone();
        }
        Ok(())
    }
}
