//! Counting the uses of bounded grants.

use std::num::NonZeroU64;

use async_trait::async_trait;

use crate::error::PortError;
use crate::names::{GrantId, NamespaceId};

/// A grant, and how many uses it has in all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Budget {
    /// The grant.
    pub grant_id: GrantId,
    /// Its `maxUses`.
    pub max_uses: NonZeroU64,
}

/// The answer to [`UsageStore::charge`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub enum Charge {
    /// Every grant was charged one use.
    Charged,
    /// This grant has no use left, and none was charged.
    Exhausted(GrantId),
}

/// The use counts of bounded grants, by namespace and grant id. No call names a grant twice.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait UsageStore: Send + Sync {
    /// How many uses each of `grants` has spent, in the same order.
    async fn used(
        &self,
        namespace: &NamespaceId,
        grants: &[GrantId],
    ) -> Result<Vec<u64>, PortError>;

    /// Spends one use of every budget, or of none, in one atomic step.
    async fn charge(
        &self,
        namespace: &NamespaceId,
        budgets: &[Budget],
    ) -> Result<Charge, PortError>;

    /// Gives back one use of each of `grants`, after a charge whose effect changed nothing. A count
    /// never falls below zero.
    async fn refund(&self, namespace: &NamespaceId, grants: &[GrantId]) -> Result<(), PortError>;
}
