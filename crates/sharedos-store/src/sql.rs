//! Every storage port on one SQL database, which many processes may share.
//!
//! A write is on disk before it is acknowledged, and writes that arrive together share a commit.
//! The exceptions are an operation's ending, and what [`Store::sharing_syncs`] names.

mod audit;
mod authority;
mod chain;
mod db;
mod error;
mod grants;
mod import;
mod labels;
mod late;
mod mailbox;
mod maintenance;
mod memory;
mod migrate;
mod operator;
mod pins;
#[cfg(feature = "postgres")]
mod postgres;
mod replay;
mod requests;
mod settings;
#[cfg(feature = "sqlite")]
mod sqlite;
mod summaries;
mod tenants;
mod tokens;
mod unconfirmed;
mod usage;
mod writer;

use std::sync::Arc;

pub use authority::AuthorityStore;
pub use chain::{Entry, Head, Verifier};
pub use error::StoreError;
pub use grants::StoredGrant;
pub use import::ImportedGrant;
pub use labels::Session;
pub use mailbox::Mail;
pub use memory::MemoryStore;
pub use operator::Operator;
pub use requests::Request;
pub use summaries::Summary;
pub use tokens::Token;

use self::db::Pool;
use self::writer::Writer;

type Result<T> = std::result::Result<T, StoreError>;

/// How long to wait for a lock or a connection. It is less than the kernel's deadline, so that the
/// host hears the real cause.
const ACQUIRE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(4);

/// A database that implements every storage port, and is a mailbox too. Clones share it.
#[derive(Debug, Clone)]
pub struct Store {
    readers: Pool,
    writer: Writer,
    /// The same, for charges and replay records.
    bookkeeper: Writer,
    loaded: Arc<grants::Cache>,
    poll: Arc<requests::SharedPoll>,
}

/// What opening does where there is no store yet.
#[derive(Clone, Copy, PartialEq)]
enum IfMissing {
    Create,
    Refuse,
}

impl Store {
    async fn start(readers: Pool, writing: Pool, if_missing: IfMissing) -> Result<Self> {
        migrate::run(&writing, if_missing).await?;
        let writer = Writer::start(writing)?;
        Ok(Self {
            readers,
            bookkeeper: writer.clone(),
            writer,
            loaded: Arc::default(),
            poll: Arc::default(),
        })
    }

    /// A clone whose charges and replay records have no sync of their own. Give it only to a kernel
    /// whose audit sink is this store too: the sync of a decision then covers them, before the effect.
    ///
    /// On PostgreSQL it is a plain clone. The server could lose an unsynced charge in a crash, and be
    /// back in time to take the decision.
    #[must_use]
    pub fn sharing_syncs(&self) -> Self {
        match self.readers.is_in_process() {
            true => Self { bookkeeper: self.writer.unsynced(), ..self.clone() },
            false => self.clone(),
        }
    }

    /// What tells this store, and its backups, from any other. It is no secret.
    pub async fn id(&self) -> Result<String> {
        let rows = self.readers.query("SELECT id FROM identity", vec![]).await?;
        Ok(db::only(rows)?.text(0)?.to_owned())
    }

    /// A number that differs after any change to a grant, a pin or a namespace's switch, and after a
    /// token is revoked.
    pub async fn revision(&self) -> Result<i64> {
        db::only(self.readers.query_inline("SELECT revision FROM state", vec![]).await?)?.int(0)
    }

    /// Whether a call has met [`StoreError::Replaced`], as every later one will.
    pub fn is_replaced(&self) -> bool {
        self.readers.is_replaced()
    }

    /// Finishes the writes that are waiting, and closes the database for every clone.
    pub async fn close(&self) {
        drop(self.writer.write(|_| Box::pin(async { Ok(()) })).await);
        drop(self.writer.pool.sync());
        self.readers.close().await;
        self.writer.pool.close().await;
        // This one fails, but only once a write that began meanwhile has given up its connection.
        drop(self.writer.write(|_| Box::pin(async { Ok(()) })).await);
    }
}
