//! Grants and requests over an alphabet so small that near misses are common.

use std::num::NonZeroU64;

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::model::{Limits, Payment};
use crate::world::*;

pub(crate) fn seeded() -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(9);
    ProptestConfig { cases: 400, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn one_of<T: std::str::FromStr<Err: std::fmt::Debug> + std::fmt::Debug>(
    texts: &'static [&'static str],
) -> impl Strategy<Value = T> {
    select(texts).prop_map(parse)
}

/// Just before, at or just after the instant of the turn.
fn instant() -> impl Strategy<Value = Timestamp> {
    (99..=101_u64).prop_map(at)
}

prop_compose! {
    fn resource(depth: usize)(
        namespace in one_of(&["notes", "notes", "notes", "notes", "mail"]),
        owner in weighted(0.15, one_of(&["human:ana", "agent:ana"])),
        path in vec(select(&["a", "a", "ab"][..]), 0..=depth),
    ) -> ResourceRef {
        ResourceRef { namespace, owner, path: ResourcePath::new(path).unwrap() }
    }
}

fn action() -> impl Strategy<Value = Action> {
    one_of(&["read", "read", "read", "write", "*", "read:*"])
}

prop_compose! {
    pub(crate) fn capability()(
        actions in vec(action(), 1..=2),
        resource in resource(2),
        scope in select(&[Scope::Exact, Scope::Descendants, Scope::Descendants][..]),
        view in weighted(0.25, view()),
    ) -> Capability {
        altered!(Capability::new(resource, actions, scope), view = view)
    }
}

pub(crate) fn view() -> impl Strategy<Value = View> {
    let path = vec(select(&["a", "a", "ab"][..]), 1..=3).prop_map(|names| names.join("."));
    vec(path, 1..=2).prop_map(|paths| View::new(paths).unwrap())
}

prop_compose! {
    pub(crate) fn requirement()(
        resource in resource(3),
        action in action(),
        extent in select(&[Extent::Exact, Extent::Exact, Extent::Subtree, Extent::EachEntry][..]),
    ) -> Requirement {
        Requirement::new(resource, action).with_extent(extent)
    }
}

prop_compose! {
    pub(crate) fn constraints()(
        delegation_depth in weighted(0.8, 0..4_u32),
        expires_at in weighted(0.25, instant()),
        max_uses in weighted(0.4, 1..=2_u64),
        not_before in weighted(0.2, instant()),
        purposes in weighted(0.25, vec(one_of(&["review", "Review"]), 1..=2)),
    ) -> Constraints {
        let not_before = not_before.filter(|start| expires_at.is_none_or(|end| *start <= end));
        let max_uses = max_uses.and_then(NonZeroU64::new);
        altered!(
            Constraints::default(),
            delegation_depth = delegation_depth,
            expires_at = expires_at,
            max_uses = max_uses,
            not_before = not_before,
            purposes = purposes,
        )
    }
}

prop_compose! {
    pub(crate) fn any_grant()(
        capabilities in vec(capability(), 1..=3),
        constraints in constraints(),
        issued_at in weighted(0.15, instant()),
        revoked_at in weighted(0.1, instant()),
    ) -> CapabilityGrant {
        let (base, issued_at) = (grant("g", "notes:/", &["read"]), issued_at.unwrap_or(at(0)));
        altered!(base, capabilities = capabilities, constraints = constraints, issued_at = issued_at, revoked_at = revoked_at)
    }
}

/// Grants with the ids `g0`, `g1` and so on.
pub(crate) fn grants(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<CapabilityGrant>> {
    let numbered =
        |(n, grant): (usize, CapabilityGrant)| altered!(grant, id = parse(&format!("g{n}")));
    vec(any_grant(), count).prop_map(move |all| all.into_iter().enumerate().map(numbered).collect())
}

/// Grants that the actor holds, some of them derived, and their ancestors `p0`, `p1` and so on.
/// Most links are sound but for one thing, or none.
pub(crate) fn families() -> impl Strategy<Value = (Vec<CapabilityGrant>, Vec<CapabilityGrant>)> {
    let links = vec((weighted(0.5, 0..4_usize), 0..5_u8), 10);
    (grants(0..7), grants(0..4), links).prop_map(|(mut held, mut ancestors, mut links)| {
        let mut attach = |child: &mut CapabilityGrant, elders: &[CapabilityGrant]| {
            let Some((Some(n), flaw)) = links.pop() else { return };
            let Some(parent) = elders.get(n % elders.len().max(1)) else {
                return child.parent_grant_id = (flaw == 0).then(|| parse("nobody"));
            };
            child.parent_grant_id = Some(parent.id.clone());
            if flaw != 1 {
                child.capabilities.clone_from(&parent.capabilities);
            }
            if flaw != 2 {
                let (outer, max_uses) = (parent.constraints.clone(), child.constraints.max_uses);
                let delegation_depth =
                    outer.delegation_depth.and_then(|depth| depth.checked_sub(1));
                child.constraints =
                    altered!(outer, delegation_depth = delegation_depth, max_uses = max_uses);
            }
        };
        for n in 0..ancestors.len() {
            let (elders, rest) = ancestors.split_at_mut(n);
            (rest[0].id, rest[0].subject) = (parse(&format!("p{n}")), context().authority);
            attach(&mut rest[0], elders);
        }
        held.iter_mut().for_each(|grant| attach(grant, &ancestors));
        (held, ancestors)
    })
}

pub(crate) fn requirements() -> impl Strategy<Value = Vec<Requirement>> {
    vec(requirement(), 8)
}

/// Runs a future on a runtime of its own, for use inside a property.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

prop_compose! {
    pub(crate) fn limits()(
        memo in weighted(0.08, select(&["x", "x", "risky"][..])),
        only_the_usual_call in proptest::bool::weighted(0.04),
        session in weighted(0.08, select(&["default", "default", "other"][..])),
        max_amount in weighted(0.4, 0..12_i64),
        max_uses in weighted(0.25, 1..5_usize),
        seconds in weighted(0.6, 1..8_u64),
    ) -> Limits {
        let seconds = seconds.filter(|_| max_amount.is_some() || max_uses.is_some());
        let waives_risky = false;
        Limits { memo, only_the_usual_call, session, max_amount, max_uses, seconds, waives_risky }
    }
}

/// The members of a `FamilyModel`. Most waive a rule only if their parents do.
pub(crate) fn limited_family() -> impl Strategy<Value = [Limits; 4]> {
    let members = [limits(), limits(), limits(), limits()];
    (members, 0..=4_usize, weighted(0.15, 1..4_usize)).prop_map(|(mut members, waiving, stray)| {
        for (position, member) in members.iter_mut().enumerate() {
            member.waives_risky = position < waiving || stray == Some(position);
        }
        members
    })
}

prop_compose! {
    pub(crate) fn payment()(
        parts in vec((select(&["a", "b"][..]), weighted(0.85, -1..5_i64)), 1..=3),
        memo in select(&["x", "x", "y", "risky"][..]),
        session in select(&["default", "default", "default", "other"][..]),
        undo in proptest::bool::weighted(0.15),
        is_usual in proptest::bool::weighted(0.15),
    ) -> Payment {
        if is_usual { Payment::usual() } else { Payment { parts, memo, session, undo } }
    }
}
