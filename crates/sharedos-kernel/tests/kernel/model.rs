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
        matches.sort_by_key(|grant| {
            let shows_all = |held: &Capability| held.view.is_none() && self.covers(held, wanted);
            let is_bounded = self.family(grant).any(|g| g.constraints.max_uses.is_some());
            (!grant.capabilities.iter().any(shows_all), is_bounded)
        });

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

    /// An access of a process: the grant that allows it, or else its reason code. No view allows
    /// one, and the reason is not modelled where a view would have allowed a call.
    pub(crate) fn access(&self, wanted: &Requirement) -> Result<GrantId, Option<&'static str>> {
        let (reason, id) = self.decide(wanted);
        let grant =
            self.grants.iter().find(|it| reason == "allowed" && Some(&it.id) == id.as_ref());
        let grant = grant.ok_or(Some(reason))?;
        let shows_all = |held: &Capability| held.view.is_none() && self.covers(held, wanted);
        if grant.capabilities.iter().any(shows_all) { Ok(grant.id.clone()) } else { Err(None) }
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
                    && shows_no_more(part, whole)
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

fn shows_no_more(part: &Capability, whole: &Capability) -> bool {
    let Some(outer) = &whole.view else { return true };
    let is_shown = |path: &String| {
        outer.fields().iter().any(|top| format!("{path}.").starts_with(&format!("{top}.")))
    };
    part.view.as_ref().is_some_and(|inner| inner.fields().iter().all(is_shown))
}

/// A call of `notes.pay`, as a grant's limits see it.
#[derive(Debug, Clone)]
pub(crate) struct Payment {
    /// Each note, with its amount.
    pub(crate) parts: Vec<(&'static str, Option<i64>)>,
    pub(crate) memo: &'static str,
    pub(crate) session: &'static str,
    /// Whether the tool changes nothing, so that the charge is given back.
    pub(crate) undo: bool,
}

impl Payment {
    pub(crate) fn arguments(&self) -> Value {
        json!({ "parts": self.parts, "memo": self.memo, "undo": self.undo })
    }

    /// The call that a grant which is bound to one call allows.
    pub(crate) fn usual() -> Self {
        Self { parts: vec![("a", Some(2))], memo: "x", session: "default", undo: false }
    }

    /// `None` if it states no amount, or a negative one.
    fn total(&self) -> Option<i64> {
        let amounts: Vec<_> = self.parts.iter().filter_map(|(_, amount)| *amount).collect();
        let is_sound = !amounts.is_empty() && amounts.iter().all(|amount| *amount >= 0);
        is_sound.then(|| amounts.iter().sum())
    }
}

/// What one grant says about calls, in plain values.
#[derive(Debug, Clone)]
pub(crate) struct Limits {
    /// The only memo that its schema accepts.
    pub(crate) memo: Option<&'static str>,
    pub(crate) only_the_usual_call: bool,
    pub(crate) session: Option<&'static str>,
    pub(crate) max_amount: Option<i64>,
    pub(crate) max_uses: Option<usize>,
    pub(crate) seconds: Option<u64>,
    pub(crate) waives_risky: bool,
}

impl Limits {
    pub(crate) fn admits(&self, payment: &Payment) -> bool {
        self.memo.is_none_or(|memo| memo == payment.memo)
            && (!self.only_the_usual_call || payment.arguments() == Payment::usual().arguments())
            && self.session.is_none_or(|session| session == payment.session)
            && (self.max_amount.is_none() || payment.total().is_some())
    }

    /// Whether the window that ends at `now` holds no more than it may. Each entry of `paid` is a
    /// time and an amount.
    pub(crate) fn are_kept(&self, paid: &[(u64, i64)], now: u64) -> bool {
        let is_within = |time: u64| time <= now && self.seconds.is_none_or(|it| now - time < it);
        let amounts: Vec<_> = paid.iter().filter(|it| is_within(it.0)).map(|it| it.1).collect();
        self.max_uses.is_none_or(|most| amounts.len() <= most)
            && self.max_amount.is_none_or(|most| amounts.iter().sum::<i64>() <= most)
    }
}

/// A root, its child, and two grandchildren that cover the notes `a` and `b`, in that order. It
/// remembers every payment.
pub(crate) struct FamilyModel {
    pub(crate) members: [Limits; 4],
    pub(crate) paid: [Vec<(u64, i64)>; 4],
}

impl FamilyModel {
    /// How `payment` ends. It is charged if it is allowed and not undone.
    pub(crate) fn pay(&mut self, payment: &Payment, now: u64) -> &'static str {
        let chain_of = |note| if note == "a" { [0, 1, 2] } else { [0, 1, 3] };
        let mut is_asked = false;
        for (note, amount) in &payment.parts {
            let chain = chain_of(*note).map(|member| &self.members[member]);
            let widens = chain.windows(2).any(|it| it[1].waives_risky && !it[0].waives_risky);
            if widens || !chain.iter().all(|member| member.admits(payment)) {
                return "refused";
            }
            is_asked |= payment.memo == "risky" && !chain[2].waives_risky;
            // A negative amount is above every limit, so it counts as a big one.
            is_asked |= amount.is_some_and(|amount| amount < 0);
        }
        if is_asked {
            return "asked";
        }

        let mut paid = self.paid.clone();
        for (member, limits) in self.members.iter().enumerate() {
            let met = payment.parts.iter().filter(|(note, _)| chain_of(*note).contains(&member));
            let amounts: Vec<_> = met.map(|(_, amount)| *amount).collect();
            if amounts.is_empty() {
                continue;
            }
            let stated = amounts.into_iter().flatten().reduce(|sum, amount| sum + amount);
            paid[member].push((now, stated.or(payment.total()).unwrap_or(0)));
            if !limits.are_kept(&paid[member], now) {
                return "exhausted";
            }
        }
        if !payment.undo {
            self.paid = paid;
        }
        "allowed"
    }
}
