//! Why a store could not do as it was asked.

use std::sync::Arc;

use crate::IssueError;

/// A failure or refusal of a [`Store`](super::Store).
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The database could not be read or written.
    #[error("the store is unavailable: {0}")]
    Unavailable(Arc<dyn std::error::Error + Send + Sync>),
    /// The file is missing, or the database is empty, where a store was expected.
    #[error("the store is missing or empty")]
    Missing,
    /// The SQLite file or one of its WAL files was deleted, replaced or set back while it was open.
    /// Every later call fails too, until the store is opened again.
    #[error(
        "the store was deleted, replaced or restored while this process had it open; \
        stop every process that uses it, put the store right, and start them again"
    )]
    Replaced,
    /// A later release wrote it.
    #[error(
        "the store has the format {0}, which is newer than this release knows; upgrade SharedOS"
    )]
    Newer(i64),
    /// A row does not hold what it should.
    #[error("a stored row is damaged: {0}")]
    Damaged(String),
    /// The audit chain does not hold.
    #[error("the audit chain is broken at event {sequence}: {problem}")]
    Broken {
        /// The first event that is wrong.
        sequence: i64,
        /// What is wrong with that event, such as "it is missing".
        problem: &'static str,
    },
    /// A grant was not issued.
    #[error(transparent)]
    Issue(#[from] IssueError),
    /// The change makes no sense in the store's present state.
    #[error("{0}")]
    Refused(String),
}

impl StoreError {
    pub(super) fn not_pending(request: &sharedos_ports::Id) -> Self {
        Self::Refused(format!("the request {request} has expired or been answered already"))
    }

    pub(super) fn unavailable(error: impl Into<sharedos_ports::PortError>) -> Self {
        Self::Unavailable(error.into().into())
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self::unavailable(error)
    }
}
