//! Remembering effects, so that a retry does not repeat one.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::outcome::Outcome;
use crate::error::PortError;
use crate::names::{Digest, Id, Label, NamespaceId, Timestamp};

/// One effect, under the id that its caller chose.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplayRecord {
    /// The tenant.
    pub namespace_id: NamespaceId,
    /// A hash of the caller and the id. It names the record within the tenant.
    pub key: Digest,
    /// A hash of what was asked.
    pub input: Digest,
    /// The attempt that claimed the key.
    pub holder: Id,
    /// When that attempt was last known to be running.
    pub seen_at: Timestamp,
    /// From when the store may forget the record.
    pub keep_until: Timestamp,
    /// How the effect ended, once it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// The labels that the effect raised, which its outcome raises again wherever it is replayed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
}

/// Keeps [`ReplayRecord`]s by tenant and key. The kernel works out what they mean.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait ReplayStore: Send + Sync {
    /// In one atomic step, keeps `record` if its key is free, or else returns the one that has it.
    async fn claim(&self, record: &ReplayRecord) -> Result<Option<ReplayRecord>, PortError>;

    /// Overwrites the record that has the same key and holder, unless it has its outcome already.
    async fn settle(&self, record: &ReplayRecord) -> Result<(), PortError>;

    /// Forgets the record that has the same key and holder.
    async fn release(&self, record: &ReplayRecord) -> Result<(), PortError>;
}
