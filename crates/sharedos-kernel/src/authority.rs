//! Loading the authority that a turn holds.

use std::sync::{Arc, OnceLock};

use sharedos_ports::{
    AccessContext, CapabilityGrant, DelegationResolver, Digest, GrantSource, GrantSourceError,
    ReasonCode,
};

use crate::authorizer::{AuthorityUnavailable, CapabilityAuthorizer};
use crate::delegation::Chains;
use crate::fault::{Faults, ProviderKind};

/// Grants that the kernel itself loaded and validated for one context.
///
/// Only the kernel can make one, and it is not an [`AccessContext`], so it cannot be handed to a
/// tool or provider by mistake.
#[derive(Debug)]
pub struct ResolvedAuthority {
    pub(crate) authorizer: CapabilityAuthorizer,
    pub(crate) chains: Chains,
    /// The JSON that all of the turn's requests for authority share, written at its first denial.
    pub(crate) asker: OnceLock<Option<Vec<u8>>>,
}

/// When a turn loads its grants. Its policy is loaded once either way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AuthorityRefresh {
    /// When it opens, so that a revocation takes effect at the next turn.
    #[default]
    PerTurn,
    /// Again before each operation, so that a revocation takes effect at the next of those.
    PerOperation,
}

/// Identifies the authority that a turn holds, which policy may not let it use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuthoritySnapshot {
    /// The hash of the grants, whatever their order. Every event of the turn carries it.
    pub hash: Digest,
    /// How many there are.
    pub grant_count: usize,
}

impl ResolvedAuthority {
    /// The grants, in source order.
    pub fn grants(&self) -> &[CapabilityGrant] {
        self.authorizer.grants()
    }

    /// Their hash and number.
    pub fn snapshot(&self) -> AuthoritySnapshot {
        AuthoritySnapshot { hash: self.authorizer.hash(), grant_count: self.grants().len() }
    }
}

/// The only maker of [`ResolvedAuthority`]. Any flaw in what the source returns voids all of it.
pub(crate) struct TrustedAuthorityResolver {
    pub(crate) source: Box<dyn GrantSource>,
    pub(crate) ancestors: Option<Box<dyn DelegationResolver>>,
}

impl TrustedAuthorityResolver {
    pub(crate) async fn resolve(
        &self,
        context: &Arc<AccessContext>,
        faults: &Faults,
    ) -> Result<Arc<ResolvedAuthority>, AuthorityUnavailable> {
        let mut cause = ReasonCode::GrantSourceFailed;
        let loaded = faults.ask(ProviderKind::Grants, || async {
            self.source.load(context).await.map_err(|error| {
                if matches!(error, GrantSourceError::InvalidMaterial(_)) {
                    cause = ReasonCode::InvalidGrantMaterial;
                }
                error.into()
            })
        });
        let Ok(grants) = loaded.await else {
            return Err(cause.into());
        };
        let authorizer =
            CapabilityAuthorizer::new(Arc::clone(context), grants).inspect_err(|e| {
                faults.report(ProviderKind::Grants, e.clone());
            })?;
        let chains = Chains::load(&authorizer, self.ancestors.as_deref(), faults).await;
        Ok(Arc::new(ResolvedAuthority { authorizer, chains, asker: OnceLock::new() }))
    }
}
