//! The ancestors of a turn's derived grants, loaded once and checked link by link.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use sharedos_ports::limits::MAX_ANCESTORS;
use sharedos_ports::{
    Address, CapabilityGrant, DelegationFault, DelegationResolver, GrantId, NamespaceId,
};

use super::check_narrows;
use crate::authorizer::CapabilityAuthorizer;
use crate::fault::{Faults, ProviderKind};
use crate::time::Moment;

/// What became of each ancestor that was asked for.
type Ancestors = HashMap<GrantId, Result<Arc<CapabilityGrant>, DelegationFault>>;

/// The chain of each derived grant that a turn holds.
#[derive(Debug, Default)]
pub(crate) struct Chains(HashMap<GrantId, Chain>);

#[derive(Debug, Default)]
struct Chain {
    /// Parent first, as far as the chain could be followed.
    ancestors: Vec<Arc<CapabilityGrant>>,
    /// Who holds each of them.
    holders: Vec<Address>,
    /// The first fault that time cannot change.
    fault: Option<DelegationFault>,
}

impl Chains {
    pub(crate) async fn load(
        authorizer: &CapabilityAuthorizer,
        resolver: Option<&dyn DelegationResolver>,
        faults: &Faults,
    ) -> Self {
        let context = authorizer.context();
        let mut known = Ancestors::default();
        let mut wanted: HashSet<_> =
            authorizer.derived().filter_map(|grant| grant.parent_grant_id.clone()).collect();
        for _ in 0..MAX_ANCESTORS {
            if wanted.is_empty() {
                break;
            }
            let generation = generation(resolver, &context.namespace_id, wanted, faults).await;
            wanted =
                generation.values().flatten().flat_map(|g| g.parent_grant_id.clone()).collect();
            known.extend(generation);
            wanted.retain(|id| !known.contains_key(id));
        }

        let mut shared = HashMap::default();
        let chains = authorizer.derived().map(|grant| {
            let mut chain = Chain::default();
            chain.fault = chain.follow(grant, &known, &mut shared, &context.owner).err();
            (grant.id.clone(), chain)
        });
        Self(chains.collect())
    }

    /// The ancestors of a grant that the turn holds.
    pub(crate) fn ancestors(&self, grant: &CapabilityGrant) -> &[Arc<CapabilityGrant>] {
        self.of(grant).map_or(&[], |chain| &chain.ancestors)
    }

    /// Who passed on a grant that the turn holds, nearest first.
    pub(crate) fn delegators(&self, grant: &GrantId) -> &[Address] {
        self.0.get(grant).map_or(&[], |chain| &chain.holders)
    }

    /// Whether the chain of a grant that the turn holds is sound at `moment`.
    pub(crate) fn check(
        &self,
        grant: &CapabilityGrant,
        authorizer: &CapabilityAuthorizer,
        moment: Moment,
    ) -> Result<(), DelegationFault> {
        if grant.parent_grant_id.is_none() {
            return Ok(());
        }
        let chain = self.of(grant).ok_or(DelegationFault::ParentNotFound)?;
        if chain.ancestors.iter().any(|parent| authorizer.test_terms(parent, moment).is_err()) {
            return Err(DelegationFault::ParentInactive);
        }
        chain.fault.map_or(Ok(()), Err)
    }

    fn of(&self, grant: &CapabilityGrant) -> Option<&Chain> {
        grant.parent_grant_id.as_ref().and_then(|_| self.0.get(&grant.id))
    }
}

impl Chain {
    /// `shared` keeps the verdict on each ancestor's own link, which many chains may pass through.
    fn follow<'a>(
        &mut self,
        grant: &'a CapabilityGrant,
        known: &'a Ancestors,
        shared: &mut HashMap<&'a GrantId, Result<(), DelegationFault>>,
        owner: &Address,
    ) -> Result<(), DelegationFault> {
        let mut child = grant;
        while let Some(id) = &child.parent_grant_id {
            if self.ancestors.len() == MAX_ANCESTORS {
                return Err(DelegationFault::ChainTooLong);
            }
            if *id == grant.id || self.ancestors.iter().any(|seen| seen.id == *id) {
                return Err(DelegationFault::ChainCycle);
            }
            let parent = known.get(id).ok_or(DelegationFault::ParentNotFound)?;
            let parent = parent.as_ref().map_err(|fault| *fault)?;
            if parent.namespace_id != child.namespace_id {
                return Err(DelegationFault::NamespaceMismatch);
            }
            if parent.subject != child.issuer {
                return Err(DelegationFault::IssuerNotParentSubject);
            }
            self.ancestors.push(Arc::clone(parent));
            self.holders.push(parent.subject.clone());
            let check = || check_narrows(parent, child, Some(owner));
            match self.ancestors.len() {
                1 => check()?,
                _ => (*shared.entry(&child.id).or_insert_with(check))?,
            }
            child = parent;
        }
        Ok(())
    }
}

/// An answer for each of `ids`, and for nothing else.
async fn generation(
    resolver: Option<&dyn DelegationResolver>,
    namespace: &NamespaceId,
    ids: HashSet<GrantId>,
    faults: &Faults,
) -> Ancestors {
    let ids = Vec::from_iter(ids);
    let all = |fault| ids.iter().map(|id| (id.clone(), Err(fault))).collect::<Ancestors>();
    let Some(resolver) = resolver else { return all(DelegationFault::ResolverUnavailable) };
    let asked = faults.ask(ProviderKind::Delegation, || resolver.ancestors(namespace, &ids));
    let Ok(grants) = asked.await else { return all(DelegationFault::ResolverFailed) };

    let mut answers = all(DelegationFault::ParentNotFound);
    for grant in grants {
        let Some(answer) = answers.get_mut(&grant.id) else { continue };
        let problem = match (&answer, grant.validate()) {
            (Err(DelegationFault::ParentNotFound), Ok(())) => {
                *answer = Ok(Arc::new(grant));
                continue;
            }
            (_, Err(invalid)) => invalid.to_string(),
            _ => format!("two ancestors have the id {:?}", grant.id),
        };
        faults.report(ProviderKind::Delegation, problem);
        *answer = Err(DelegationFault::ResolverFailed);
    }
    answers
}
