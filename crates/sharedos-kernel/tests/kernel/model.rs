//! The decision, written naively and sharing no code with the kernel.

use std::collections::BTreeSet;

use crate::world::*;

pub(crate) struct Model<'a> {
    pub(crate) context: &'a AccessContext,
    pub(crate) grants: &'a [CapabilityGrant],
    pub(crate) ancestors: &'a [CapabilityGrant],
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
        matches.sort_by_key(|grant| self.family(grant).any(|g| g.constraints.max_uses.is_some()));

        let first = |reason| matches.iter().find(|grant| self.verdict(grant, wanted) == reason);
        let reasons = [
            "allowed",
            "delegation_chain_unverified",
            "delegation_chain_invalid",
            "host_policy_denied",
            "grant_exhausted",
        ];
        match reasons.into_iter().find_map(|reason| Some((reason, first(reason)?))) {
            Some((reason @ ("allowed" | "host_policy_denied"), grant)) => {
                (reason, Some(grant.id.clone()))
            }
            Some((reason, _)) => (reason, None),
            None => ("no_matching_grant", None),
        }
    }

    /// A call with several requirements: its reason code, and the grants that pay one use for it.
    pub(crate) fn call(&self, wanted: &[Requirement]) -> (&'static str, BTreeSet<GrantId>) {
        let answers: Vec<_> = wanted.iter().map(|one| self.decide(one)).collect();
        let refusals = [
            "invalid_request",
            "delegation_chain_unverified",
            "delegation_chain_invalid",
            "host_policy_denied",
            "grant_exhausted",
            "no_matching_grant",
        ];
        let is_given = |reason: &&str| answers.iter().any(|(given, _)| given == reason);
        if let Some(reason) = refusals.into_iter().find(is_given) {
            return (reason, BTreeSet::new());
        }
        let is_used =
            |grant: &&CapabilityGrant| answers.iter().any(|it| it.1 == Some(grant.id.clone()));
        let members = self.grants.iter().filter(is_used).flat_map(|grant| self.family(grant));
        let bounded = members.filter(|member| member.constraints.max_uses.is_some());
        ("allowed", bounded.map(|member| member.id.clone()).collect())
    }

    fn verdict(&self, grant: &CapabilityGrant, wanted: &Requirement) -> &'static str {
        for child in self.family(grant).filter(|child| child.parent_grant_id.is_some()) {
            match self.parent(child) {
                None => return "delegation_chain_unverified",
                Some(parent) if !self.supports(parent, child) => return "delegation_chain_invalid",
                Some(_) => {}
            }
        }
        if (self.frozen)(&grant.id, &wanted.resource) {
            "host_policy_denied"
        } else if self.family(grant).all(|member| self.has_use(member)) {
            "allowed"
        } else {
            "grant_exhausted"
        }
    }

    fn parent(&self, child: &CapabilityGrant) -> Option<&CapabilityGrant> {
        self.ancestors.iter().find(|parent| Some(&parent.id) == child.parent_grant_id.as_ref())
    }

    fn family<'g>(
        &'g self,
        grant: &'g CapabilityGrant,
    ) -> impl Iterator<Item = &'g CapabilityGrant> {
        std::iter::successors(Some(grant), |child| self.parent(child))
    }

    /// A capability is contained if the parent's would allow the widest request that it does.
    fn supports(&self, parent: &CapabilityGrant, child: &CapabilityGrant) -> bool {
        let (outer, inner) = (&parent.constraints, &child.constraints);
        let contained = |part: &Capability| {
            let extent = if part.scope == Scope::Exact { Extent::Exact } else { Extent::Subtree };
            parent.capabilities.iter().any(|whole| {
                let owner = whole.resource.owner.as_ref().and(part.resource.owner.clone());
                let resource = ResourceRef { owner, ..part.resource.clone() };
                let widest = |action: &Action| {
                    Requirement::new(resource.clone(), action.clone()).with_extent(extent)
                };
                part.actions.iter().all(|action| self.covers(whole, &widest(action)))
            })
        };
        let serves = |bounds: &Constraints, purpose| {
            bounds.purposes.iter().all(|all| all.contains(&parse(purpose)))
        };
        parent.subject == child.issuer
            && self.is_active(parent)
            && inner.delegation_depth.unwrap_or(0) < outer.delegation_depth.unwrap_or(0)
            && child.capabilities.iter().all(contained)
            && parent.issued_at <= child.issued_at
            && outer.not_before <= inner.not_before.or(outer.not_before)
            && inner.expires_at.unwrap_or(Timestamp::MAX)
                <= outer.expires_at.unwrap_or(Timestamp::MAX)
            && ["review", "Review", "other"]
                .iter()
                .all(|it| serves(outer, it) || !serves(inner, it))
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
