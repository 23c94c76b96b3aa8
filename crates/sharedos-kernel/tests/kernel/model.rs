//! The decision, written naively and sharing no code with the kernel.

use crate::world::*;

pub(crate) struct Model<'a> {
    pub(crate) context: &'a AccessContext,
    pub(crate) grants: &'a [CapabilityGrant],
    pub(crate) spent: &'a dyn Fn(&GrantId) -> u64,
    pub(crate) frozen: &'a dyn Fn(&GrantId, &ResourceRef) -> bool,
}

impl Model<'_> {
    /// The reason code, and the grant that it names.
    pub(crate) fn decide(&self, wanted: &Requirement) -> (&'static str, Option<GrantId>) {
        if self.owner(&wanted.resource) != &self.context.owner {
            return ("invalid_request", None);
        }
        let mut matches: Vec<_> = (self.grants.iter())
            .filter(|grant| self.is_active(grant))
            .filter(|grant| grant.capabilities.iter().any(|held| self.covers(held, wanted)))
            .collect();
        matches.sort_by_key(|grant| grant.constraints.max_uses.is_some());

        let frozen = |grant: &CapabilityGrant| (self.frozen)(&grant.id, &wanted.resource);
        if let Some(grant) = matches.iter().find(|grant| !frozen(grant) && self.has_use(grant)) {
            ("allowed", Some(grant.id.clone()))
        } else if let Some(grant) = matches.iter().find(|grant| frozen(grant)) {
            ("host_policy_denied", Some(grant.id.clone()))
        } else if matches.is_empty() {
            ("no_matching_grant", None)
        } else {
            ("grant_exhausted", None)
        }
    }

    fn owner<'r>(&'r self, resource: &'r ResourceRef) -> &'r Address {
        resource.owner.as_ref().unwrap_or(&self.context.owner)
    }

    fn is_active(&self, grant: &CapabilityGrant) -> bool {
        let (now, bounds) = (self.context.now, &grant.constraints);
        [Some(grant.issued_at), bounds.not_before].iter().flatten().all(|start| *start <= now)
            && [bounds.expires_at, grant.revoked_at].iter().flatten().all(|end| now < *end)
            && bounds.purposes.iter().all(|purposes| purposes.contains(&self.context.purpose))
    }

    fn covers(&self, held: &Capability, wanted: &Requirement) -> bool {
        let text =
            |resource: &ResourceRef| format!("{}/", resource.to_string().trim_end_matches('/'));
        let (held_at, wanted_at) = (text(&held.resource), text(&wanted.resource));
        self.owner(&held.resource) == self.owner(&wanted.resource)
            && held.actions.iter().any(|action| *action == "*" || *action == wanted.action)
            && match held.scope {
                Scope::Exact => wanted_at == held_at && wanted.extent == Extent::Exact,
                Scope::Descendants => wanted_at.starts_with(&held_at),
            }
    }

    fn has_use(&self, grant: &CapabilityGrant) -> bool {
        grant.constraints.max_uses.is_none_or(|most| (self.spent)(&grant.id) < most.get())
    }
}
