//! Grants that are derived from other grants.

use std::fmt;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::grant::CapabilityGrant;
use crate::error::PortError;
use crate::names::{GrantId, NamespaceId, ReasonCode};

/// Finds the ancestors of derived grants when a turn opens, one generation at a time.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait DelegationResolver: Send + Sync {
    /// Those of `ids` that exist in `namespace`, in any order, whoever holds them. Include grants
    /// that have expired or been revoked: a missing one is recorded as an outage.
    async fn ancestors(
        &self,
        namespace: &NamespaceId,
        ids: &[GrantId],
    ) -> Result<Vec<CapabilityGrant>, PortError>;

    /// A number that differs after any grant has been added, changed or removed. While it stays the
    /// same, and so does an actor's `GrantSet`, the kernel does not ask for their ancestors again.
    async fn revision(&self) -> Result<Option<u64>, PortError> {
        Ok(None)
    }
}

/// What is wrong with a chain of delegation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "code", rename_all = "snake_case")]
#[non_exhaustive]
pub enum DelegationFault {
    /// No resolver is installed.
    ResolverUnavailable,
    /// The resolver failed, or returned a grant that is not valid.
    ResolverFailed,
    /// The resolver does not know an ancestor.
    ParentNotFound,
    /// There are too many ancestors.
    ChainTooLong,
    /// A grant is its own ancestor.
    ChainCycle,
    /// The parent belongs to another tenant.
    NamespaceMismatch,
    /// The child's issuer does not hold the parent.
    IssuerNotParentSubject,
    /// The parent is outside its window, or does not serve the purpose.
    ParentInactive,
    /// The parent has no delegation depth.
    DelegationNotPermitted,
    /// The child's depth is not smaller than the parent's.
    DelegationDepthExceeded,
    /// A capability of the child fits no single one of the parent's.
    CapabilityWidened,
    /// The child's window, purposes or waivers go beyond the parent's, or it was issued first.
    ConstraintsWidened,
}

impl DelegationFault {
    /// Whether the chain could not be verified, or was found invalid.
    pub fn reason(self) -> ReasonCode {
        match self {
            Self::ResolverUnavailable | Self::ResolverFailed | Self::ParentNotFound => {
                ReasonCode::DelegationChainUnverified
            }
            _ => ReasonCode::DelegationChainInvalid,
        }
    }
}

/// The code, and what it means.
impl fmt::Display for DelegationFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ResolverUnavailable => {
                "resolver_unavailable: no delegation resolver is installed"
            }
            Self::ResolverFailed => "resolver_failed: an ancestor could not be loaded",
            Self::ParentNotFound => "parent_not_found: an ancestor does not exist",
            Self::ChainTooLong => "chain_too_long: a grant may have at most 16 ancestors",
            Self::ChainCycle => "chain_cycle: a grant cannot be its own ancestor",
            Self::NamespaceMismatch => "namespace_mismatch: the parent is another tenant's",
            Self::IssuerNotParentSubject => {
                "issuer_not_parent_subject: only the holder of a grant can delegate it"
            }
            Self::ParentInactive => {
                "parent_inactive: the parent is revoked, out of its window or for another purpose"
            }
            Self::DelegationNotPermitted => {
                "delegation_not_permitted: the parent was not issued as delegable"
            }
            Self::DelegationDepthExceeded => {
                "delegation_depth_exceeded: the depth must be smaller than the parent's"
            }
            Self::CapabilityWidened => {
                "capability_widened: each capability, with its view, must fit within one of the parent's"
            }
            Self::ConstraintsWidened => {
                "constraints_widened: the window, purposes and waivers must lie within the parent's"
            }
        })
    }
}

impl std::error::Error for DelegationFault {}
