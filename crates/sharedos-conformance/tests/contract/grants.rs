use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use sharedos_conformance::contract;
use sharedos_ports::*;

use crate::assert_caught;

/// How a store departs from handing out exactly what was issued.
#[derive(Clone, Copy)]
enum Quirk {
    Alters(fn(&mut CapabilityGrant)),
    LeavesOut(fn(&CapabilityGrant) -> bool),
    Rearranges(fn(&mut Vec<CapabilityGrant>)),
    /// Chooses what to load by this test.
    Loads(fn(&CapabilityGrant, &AccessContext) -> bool),
    /// Chooses ancestors by this test.
    Resolves(fn(&CapabilityGrant, &NamespaceId, &[GrantId]) -> bool),
    Rotates,
}
use Quirk::*;

struct Store {
    grants: Vec<CapabilityGrant>,
    quirk: Quirk,
    answers: AtomicUsize,
}

impl Store {
    fn answer(&self, chosen: impl Fn(&CapabilityGrant) -> bool) -> Vec<CapabilityGrant> {
        let mut grants: Vec<_> = self.grants.iter().filter(|it| chosen(it)).cloned().collect();
        let earlier_answers = self.answers.fetch_add(1, Ordering::Relaxed);
        match self.quirk {
            Alters(alter) => grants.iter_mut().for_each(alter),
            LeavesOut(is_left_out) => grants.retain(|grant| !is_left_out(grant)),
            Rearranges(rearrange) => rearrange(&mut grants),
            Rotates => {
                let places = earlier_answers % grants.len().max(1);
                grants.rotate_left(places);
            }
            Loads(_) | Resolves(_) => {}
        }
        grants
    }
}

fn tenant(grant: &CapabilityGrant, context: &AccessContext) -> bool {
    grant.namespace_id == context.namespace_id
}

fn subject(grant: &CapabilityGrant, context: &AccessContext) -> bool {
    grant.subject == context.actor
}

fn issuer(grant: &CapabilityGrant, context: &AccessContext) -> bool {
    grant.issuer == context.authority
}

fn in_scope(grant: &CapabilityGrant, context: &AccessContext) -> bool {
    tenant(grant, context) && subject(grant, context) && issuer(grant, context)
}

#[async_trait]
impl GrantSource for Store {
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        let chosen = if let Loads(chosen) = self.quirk { chosen } else { in_scope };
        Ok(self.answer(|grant| chosen(grant, context)).into())
    }
}

#[async_trait]
impl DelegationResolver for Store {
    async fn ancestors(
        &self,
        tenant: &NamespaceId,
        ids: &[GrantId],
    ) -> Result<Vec<CapabilityGrant>, PortError> {
        Ok(self.answer(|grant| match self.quirk {
            Resolves(chosen) => chosen(grant, tenant, ids),
            _ => grant.namespace_id == *tenant && ids.contains(&grant.id),
        }))
    }
}

async fn source(quirk: Quirk) -> Result<(), PortError> {
    contract::grant_source(async |grants| Ok(Store { grants, quirk, answers: 0.into() })).await
}

async fn resolver(quirk: Quirk) -> Result<(), PortError> {
    let holding = async |grants| Ok(Store { grants, quirk, answers: 0.into() });
    contract::delegation_resolver(holding).await
}

fn is_past(time: Option<Timestamp>) -> bool {
    time.is_some_and(|time| time <= Timestamp::now())
}

fn each_capability(grant: &mut CapabilityGrant, alter: fn(&mut Capability)) {
    grant.capabilities.iter_mut().for_each(alter);
}

fn move_revocation(grant: &mut CapabilityGrant, is_over: bool, to: Timestamp) {
    if grant.revoked_at.is_some() && is_past(grant.revoked_at) == is_over {
        grant.revoked_at = Some(to);
    }
}

fn a_second_later(time: Timestamp) -> Timestamp {
    time.saturating_add(Duration::from_secs(1))
}

const ALTERED: &[(&str, Quirk)] = &[
    ("drops revokedAt", Alters(|it| it.revoked_at = None)),
    ("drops a past revokedAt", Alters(|it| _ = it.revoked_at.take_if(|at| is_past(Some(*at))))),
    ("postpones a past revocation", Alters(|it| move_revocation(it, true, Timestamp::now()))),
    ("postpones a future revocation", Alters(|it| move_revocation(it, false, Timestamp::MAX))),
    ("backdates a future revocation", Alters(|it| move_revocation(it, false, Timestamp::MIN))),
    ("revokes everything", Alters(|it| it.revoked_at = Some(Timestamp::MIN))),
    ("drops parentGrantId", Alters(|it| it.parent_grant_id = None)),
    ("drops metadata", Alters(|it| it.metadata = None)),
    ("resets issuedAt", Alters(|it| it.issued_at = Timestamp::MIN)),
    ("drops notBefore", Alters(|it| it.constraints.not_before = None)),
    ("drops expiresAt", Alters(|it| it.constraints.expires_at = None)),
    (
        "rounds expiresAt up",
        Alters(|it| it.constraints.expires_at = it.constraints.expires_at.map(a_second_later)),
    ),
    ("drops maxUses", Alters(|it| it.constraints.max_uses = None)),
    ("drops purposes", Alters(|it| it.constraints.purposes = None)),
    (
        "keeps one purpose",
        Alters(|it| it.constraints.purposes.iter_mut().for_each(|all| all.truncate(1))),
    ),
    ("drops delegationDepth", Alters(|it| it.constraints.delegation_depth = None)),
    ("makes up a depth", Alters(|it| _ = it.constraints.delegation_depth.get_or_insert(1))),
    ("keeps one capability", Alters(|it| it.capabilities.truncate(1))),
    ("keeps one action", Alters(|it| each_capability(it, |it| it.actions.truncate(1)))),
    ("drops the owner", Alters(|it| each_capability(it, |it| it.resource.owner = None))),
    ("widens every scope", Alters(|it| each_capability(it, |it| it.scope = Scope::Descendants))),
    ("narrows every scope", Alters(|it| each_capability(it, |it| it.scope = Scope::Exact))),
];

const INCOMPLETE: &[(&str, Quirk)] = &[
    (
        "hides what has not begun",
        LeavesOut(|it| it.constraints.not_before > Some(Timestamp::now())),
    ),
    ("hides what will be revoked", LeavesOut(|it| it.revoked_at > Some(Timestamp::now()))),
    ("hides what never expires", LeavesOut(|it| it.constraints.expires_at.is_none())),
    ("hides derived grants", LeavesOut(|it| it.parent_grant_id.is_some())),
    ("hides bounded grants", LeavesOut(|it| it.constraints.max_uses.is_some())),
    ("gives only the first page", Rearranges(|all| all.truncate(100))),
];

const REPEATS: Quirk = Rearranges(|all| all.extend(all.first().cloned()));

#[tokio::test]
async fn a_store_may_do_what_its_port_allows() {
    let backdates = Alters(|it| move_revocation(it, true, Timestamp::MIN));
    for quirk in [Alters(|_| {}), backdates, Rearranges(|all| all.reverse())] {
        source(quirk).await.unwrap();
        resolver(quirk).await.unwrap();
    }
    source(LeavesOut(|it| is_past(it.ends_at()))).await.unwrap();
    resolver(Rotates).await.unwrap();
}

#[tokio::test]
async fn both_suites_catch_a_grant_that_is_altered_lost_or_repeated() {
    for (flaw, quirk) in ALTERED {
        assert_caught(flaw, source(*quirk).await, "as it was issued");
        assert_caught(flaw, resolver(*quirk).await, "as it was issued");
    }
    for (flaw, quirk) in INCOMPLETE {
        assert_caught(flaw, source(*quirk).await, "each grant that has not ended");
        assert_caught(flaw, resolver(*quirk).await, "the grants it named");
    }
    assert_caught("repeats", source(REPEATS).await, "returned once");
    assert_caught("repeats", resolver(REPEATS).await, "returned once");
}

#[tokio::test]
async fn the_source_suite_catches_a_wrong_query() {
    fn folded(address: &Address) -> String {
        address.to_string().to_lowercase()
    }
    fn serves_purpose(grant: &CapabilityGrant, context: &AccessContext) -> bool {
        grant.constraints.purposes.as_ref().is_none_or(|all| all.contains(&context.purpose))
    }
    let too_wide = [
        ("ignores the tenant", Loads(|g, c| subject(g, c) && issuer(g, c))),
        ("ignores the subject", Loads(|g, c| tenant(g, c) && issuer(g, c))),
        ("ignores the issuer", Loads(|g, c| tenant(g, c) && subject(g, c))),
        (
            "ignores the subject's kind",
            Loads(|g, c| tenant(g, c) && issuer(g, c) && g.subject.id() == c.actor.id()),
        ),
        (
            "ignores the issuer's kind",
            Loads(|g, c| tenant(g, c) && subject(g, c) && g.issuer.id() == c.authority.id()),
        ),
        (
            "ignores case",
            Loads(|g, c| tenant(g, c) && issuer(g, c) && folded(&g.subject) == folded(&c.actor)),
        ),
    ];
    for (flaw, quirk) in too_wide {
        assert_caught(flaw, source(quirk).await, "only what was asked for");
    }
    let too_narrow = [
        ("filters by purpose", Loads(|g, c| in_scope(g, c) && serves_purpose(g, c))),
        ("filters by owner", Loads(|g, c| in_scope(g, c) && g.issuer == c.owner)),
    ];
    for (flaw, quirk) in too_narrow {
        assert_caught(flaw, source(quirk).await, "unfiltered");
    }
    assert_caught("has no order", source(Rotates).await, "the order is stable");
}

#[tokio::test]
async fn the_resolver_suite_catches_a_wrong_query() {
    fn named_in_any_case(grant: &CapabilityGrant, ids: &[GrantId]) -> bool {
        ids.iter().any(|id| id.as_str().eq_ignore_ascii_case(grant.id.as_str()))
    }
    let (stray, lost) = ("only what was asked for", "expired and revoked ones too");
    for (flaw, quirk, promise) in [
        ("ignores the tenant", Resolves(|g, _, ids| ids.contains(&g.id)), stray),
        ("ignores the ids", Resolves(|g, tenant, _| g.namespace_id == *tenant), stray),
        (
            "ignores case",
            Resolves(|g, tenant, ids| g.namespace_id == *tenant && named_in_any_case(g, ids)),
            stray,
        ),
        ("hides revoked grants", LeavesOut(|it| is_past(it.revoked_at)), lost),
        ("hides expired grants", LeavesOut(|it| is_past(it.constraints.expires_at)), lost),
    ] {
        assert_caught(flaw, resolver(quirk).await, promise);
    }
}
