//! Loading the authority that a turn holds.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use sharedos_ports::{
    AccessContext, CapabilityGrant, CapabilityRequirement, DelegationFault, DelegationResolver,
    Digest, GrantId, GrantSet, GrantSource, GrantSourceError, Namespace, ReasonCode, ResourceRef,
    Segment,
};

use super::chain::{Chain, ChainFollower, Chains, load_ancestors};
use super::containment::lists;
use super::index::Capabilities;
use super::indexed::{AuthorityUnavailable, Followed, IndexedGrants};
use super::terms::Moment;
use crate::cache::PointerCache;
use crate::fault::{Faults, ProviderKind};

/// Grants that the kernel itself loaded and validated for one context.
///
/// Only the kernel can make one, and it is not an [`AccessContext`], so it cannot be handed to a
/// tool or provider by mistake.
#[derive(Debug)]
pub struct ResolvedAuthority {
    context: Arc<AccessContext>,
    grants: GrantSet,
    indexed: Arc<IndexedGrants>,
    /// `None` if no grant is derived.
    chains: Option<Arc<Chains>>,
}

/// When a turn loads its grants. Its policy is loaded once either way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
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
        &self.grants
    }

    /// Their hash and number.
    pub fn snapshot(&self) -> AuthoritySnapshot {
        AuthoritySnapshot { hash: self.indexed.hash, grant_count: self.grants.len() }
    }

    pub(crate) fn context(&self) -> &AccessContext {
        &self.context
    }

    /// Whether a grant has been issued since the time that the context claims, and so cannot count.
    pub(crate) fn is_newer_than_context(&self, moment: Moment) -> bool {
        moment.admitted < self.indexed.last_issued && self.indexed.last_issued <= moment.clock
    }

    /// Whether `resource` belongs to the context's owner.
    pub(crate) fn is_ours(&self, resource: &ResourceRef) -> bool {
        resource.owner.as_ref().is_none_or(|owner| *owner == self.context.owner)
    }

    /// The capabilities on `path` or above it and, if `with_below`, those below it.
    pub(crate) fn along(
        &self,
        namespace: &Namespace,
        path: &[Segment],
        with_below: bool,
    ) -> Capabilities<'_> {
        self.indexed.index.along(&self.grants, namespace, path, with_below)
    }

    /// Whether some request within `declared` could be met by a capability that has a view.
    pub(crate) fn has_view_on(&self, declared: &CapabilityRequirement) -> bool {
        let CapabilityRequirement { resource, action } = declared;
        self.indexed.has_views
            && self
                .along(&resource.namespace, &resource.path, true)
                .any(|(_, held)| held.view.is_some() && lists(held, action))
    }

    /// The chain of the held grant with this id.
    pub(crate) fn chain(&self, grant: &GrantId) -> &Chain {
        static NONE: Chain = Chain::empty();
        self.chains.as_ref().and_then(|chains| chains.get(grant)).unwrap_or(&NONE)
    }

    /// Whether a held grant is likely to have no use left, and so is best tried last.
    pub(crate) fn seems_spent(&self, grant: &CapabilityGrant) -> bool {
        let hint =
            self.grants.element_offset(grant).and_then(|at| self.indexed.seems_spent.get(at));
        hint.is_some_and(|hint| hint.load(Ordering::Relaxed))
    }

    /// Notes which grants are spent, for every turn that holds the same set.
    pub(crate) fn note_spent(&self, is_spent: impl Fn(&GrantId) -> bool) {
        for (grant, hint) in self.grants.iter().zip(&self.indexed.seems_spent) {
            let seems_so = self.chain(&grant.id).family(grant).any(|member| is_spent(&member.id));
            hint.store(seems_so, Ordering::Relaxed);
        }
    }
}

/// The only maker of [`ResolvedAuthority`]. Any flaw in what the source returns voids all of it.
pub(crate) struct AuthorityResolver {
    source: Box<dyn GrantSource>,
    pub(crate) ancestors: Option<Box<dyn DelegationResolver>>,
    /// A source that hands out clones of one set has it checked, indexed and hashed once.
    indexed: PointerCache<Vec<CapabilityGrant>, Result<Arc<IndexedGrants>, AuthorityUnavailable>>,
}

impl AuthorityResolver {
    pub(crate) fn new(source: Box<dyn GrantSource>) -> Self {
        Self { source, ancestors: None, indexed: PointerCache::default() }
    }

    pub(crate) async fn resolve(
        &self,
        context: &Arc<AccessContext>,
        faults: &Faults,
    ) -> Result<Arc<ResolvedAuthority>, AuthorityUnavailable> {
        let grants = self.load(context, faults).await?;
        let indexed = self.index(&grants, context).inspect_err(|flaw| {
            faults.report(ProviderKind::Grants, flaw.clone());
        })?;

        let chains = match indexed.derived.is_empty() {
            true => None,
            false => Some(self.chains(&grants, &indexed, context, faults).await),
        };
        Ok(Arc::new(ResolvedAuthority { context: Arc::clone(context), grants, indexed, chains }))
    }

    /// Follows the chains, unless the resolver says that nothing has changed since they last were.
    async fn chains(
        &self,
        grants: &GrantSet,
        indexed: &IndexedGrants,
        context: &AccessContext,
        faults: &Faults,
    ) -> Arc<Chains> {
        let resolver = self.ancestors.as_deref();
        // Read first, so that a change in between makes the chains look older than they are.
        let revision = match resolver {
            Some(resolver) => faults.ask(ProviderKind::Delegation, || resolver.revision()).await,
            None => Ok(None),
        };
        let revision = revision.unwrap_or_default();
        if let Some(known) = &*indexed.followed.lock()
            && Some(known.revision) == revision
            && known.owner == context.owner
        {
            return Arc::clone(&known.chains);
        }

        let derived: Vec<_> = indexed.derived.iter().filter_map(|at| grants.get(*at)).collect();
        let ancestors = load_ancestors(&derived, &context.namespace_id, resolver, faults).await;
        let mut follower = ChainFollower::new(&ancestors, &context.owner);
        let chains = derived.iter().map(|grant| (grant.id.clone(), follower.follow(grant)));
        let chains = Arc::new(chains.collect::<Chains>());

        let has_failed = |chain: &Chain| chain.fault == Some(DelegationFault::ResolverFailed);
        if let Some(revision) = revision.filter(|_| !chains.values().any(has_failed)) {
            let owner = context.owner.clone();
            *indexed.followed.lock() =
                Some(Followed { revision, owner, chains: Arc::clone(&chains) });
        }
        chains
    }

    async fn load(
        &self,
        context: &AccessContext,
        faults: &Faults,
    ) -> Result<GrantSet, AuthorityUnavailable> {
        let answer =
            faults.ask(ProviderKind::Grants, || async { Ok(self.source.load(context).await) });
        let error = match answer.await {
            Ok(Ok(grants)) => return Ok(grants),
            Ok(Err(error)) => error,
            Err(_) => return Err(ReasonCode::GrantSourceFailed.into()),
        };
        let cause = match error {
            GrantSourceError::InvalidMaterial(_) => ReasonCode::InvalidGrantMaterial,
            _ => ReasonCode::GrantSourceFailed,
        };
        faults.report(ProviderKind::Grants, error);
        Err(cause.into())
    }

    fn index(
        &self,
        grants: &GrantSet,
        context: &AccessContext,
    ) -> Result<Arc<IndexedGrants>, AuthorityUnavailable> {
        let index = |grants: &Vec<_>| IndexedGrants::new(grants).map(Arc::new);
        let indexed = self.indexed.get_or_compute(grants.shared(), index)?;
        indexed.check_scope(grants, context)?;
        Ok(indexed)
    }
}
