//! The ancestors of derived grants, loaded once and checked link by link.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use sharedos_ports::limits::MAX_ANCESTORS;
use sharedos_ports::{
    Address, CapabilityGrant, DelegationFault, DelegationResolver, GrantId, NamespaceId,
};

use super::containment::check_narrows;
use super::validate::validate_grant;
use crate::fault::{Faults, ProviderKind};

/// What became of each ancestor that was asked for.
pub(super) type Ancestors = HashMap<GrantId, Result<Arc<CapabilityGrant>, DelegationFault>>;

/// The chain of each derived grant of one set.
pub(super) type Chains = HashMap<GrantId, Chain>;

/// What one grant was derived from. It is empty for a grant that has no parent.
#[derive(Debug)]
pub(crate) struct Chain {
    /// Parent first, as far as the chain could be followed.
    pub(crate) ancestors: Vec<Arc<CapabilityGrant>>,
    /// Who holds each of them.
    pub(crate) holders: Vec<Address>,
    /// The first fault that time cannot change.
    pub(crate) fault: Option<DelegationFault>,
}

impl Chain {
    pub(super) const fn empty() -> Self {
        Self { ancestors: Vec::new(), holders: Vec::new(), fault: None }
    }

    /// `grant` and its ancestors, each of which pays for a use of it.
    pub(crate) fn family<'a>(
        &'a self,
        grant: &'a CapabilityGrant,
    ) -> impl Iterator<Item = &'a CapabilityGrant> {
        [grant].into_iter().chain(self.ancestors.iter().map(Arc::as_ref))
    }
}

/// Follows chains through the ancestors that are known.
pub(super) struct ChainFollower<'a> {
    known: &'a Ancestors,
    owner: &'a Address,
    /// The verdict on each ancestor's own link, which many chains may pass through.
    links: HashMap<&'a GrantId, Result<(), DelegationFault>>,
}

impl<'a> ChainFollower<'a> {
    pub(super) fn new(known: &'a Ancestors, owner: &'a Address) -> Self {
        Self { known, owner, links: HashMap::default() }
    }

    pub(super) fn follow(&mut self, grant: &'a CapabilityGrant) -> Chain {
        let mut chain = Chain::empty();
        chain.fault = self.extend(&mut chain, grant).err();
        chain
    }

    fn extend(
        &mut self,
        chain: &mut Chain,
        grant: &'a CapabilityGrant,
    ) -> Result<(), DelegationFault> {
        let mut child = grant;
        while let Some(id) = &child.parent_grant_id {
            if chain.ancestors.len() == MAX_ANCESTORS {
                return Err(DelegationFault::ChainTooLong);
            }
            if chain.family(grant).any(|seen| seen.id == *id) {
                return Err(DelegationFault::ChainCycle);
            }
            let parent = self.known.get(id).ok_or(DelegationFault::ParentNotFound)?;
            let parent = parent.as_ref().map_err(|fault| *fault)?;
            if parent.namespace_id != child.namespace_id {
                return Err(DelegationFault::NamespaceMismatch);
            }
            if parent.subject != child.issuer {
                return Err(DelegationFault::IssuerNotParentSubject);
            }
            let is_first_link = chain.ancestors.is_empty();
            chain.ancestors.push(Arc::clone(parent));
            chain.holders.push(parent.subject.clone());

            let owner = self.owner;
            let check = || check_narrows(parent, child, Some(owner));
            let link = match is_first_link {
                true => check(),
                false => *self.links.entry(&child.id).or_insert_with(check),
            };
            link?;
            child = parent;
        }
        Ok(())
    }
}

/// Loads the ancestors of `derived`, one generation at a time.
pub(super) async fn load_ancestors(
    derived: &[&CapabilityGrant],
    namespace: &NamespaceId,
    resolver: Option<&dyn DelegationResolver>,
    faults: &Faults,
) -> Ancestors {
    let mut known = Ancestors::default();
    let mut wanted: HashSet<_> =
        derived.iter().filter_map(|it| it.parent_grant_id.clone()).collect();
    for _ in 0..MAX_ANCESTORS {
        if wanted.is_empty() {
            break;
        }
        let generation = generation(resolver, namespace, wanted, faults).await;
        let found = generation.values().filter_map(|answer| answer.as_ref().ok());
        wanted = found.filter_map(|grant| grant.parent_grant_id.clone()).collect();
        known.extend(generation);
        wanted.retain(|id| !known.contains_key(id));
    }
    known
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
        let problem = match (&answer, validate_grant(&grant)) {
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
