use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::json;
use sharedos_ports::{
    AccessContext, Capability, CapabilityGrant, DelegationResolver, GrantId, GrantSource,
    PortError, Timestamp,
};

use super::{CALLERS, expect, new_tenant};

const HOUR: Duration = Duration::from_hours(1);

/// More grants than the usual page of a query holds.
const MANY: usize = 128;

/// Checks a [`GrantSource`]. `holding` returns a source into which these grants have been issued.
///
/// The source may leave out a grant that has ended, and may move a past `revokedAt` earlier.
pub async fn grant_source<S: GrantSource>(
    holding: impl AsyncFnOnce(Vec<CapabilityGrant>) -> Result<S, PortError>,
) -> Result<(), PortError> {
    let ours = new_tenant()?;
    let mut issued = varied_grants(&ours)?;
    let mut contexts = vec![
        AccessContext { actor: "agent:nobody".parse()?, ..ours.clone() },
        AccessContext { owner: "human:bo".parse()?, ..ours.clone() },
        AccessContext { authority: "agent:lead".parse()?, ..ours.clone() },
        ours.clone(),
    ];
    let neighbours = [
        ("a", new_tenant()?),
        ("other-kind", AccessContext { actor: "human:scout".parse()?, ..ours.clone() }),
        ("other-case", AccessContext { actor: "agent:Scout".parse()?, ..ours.clone() }),
        ("other-issuer", AccessContext { authority: "agent:ana".parse()?, ..ours.clone() }),
    ];
    for (id, context) in neighbours {
        issued.push(minimal_grant(id, &context)?);
        contexts.push(context);
    }
    let crowded = new_tenant()?;
    issued.extend(many(&crowded)?);
    contexts.push(crowded);
    let source = holding(issued.clone()).await?;

    let asked = || contexts.iter().cycle().take(CALLERS);
    let loads = try_join_all(asked().map(|context| source.load(context))).await?;
    for (loaded, context) in loads.iter().zip(asked()) {
        let held: Vec<_> = issued.iter().filter(|grant| is_held_in(context, grant)).collect();
        check_found(loaded, &held, ours.now)?;

        let live = held.into_iter().filter(|it| it.ends_at().is_none_or(|end| end > ours.now));
        let promise = "a scope gets each grant that has not ended, unfiltered";
        expect(promise, missing(loaded, live), Vec::new())?;

        let again = source.load(context).await?;
        expect("the order is stable", ids(&again), ids(loaded))?;
    }
    Ok(())
}

/// Checks a [`DelegationResolver`]. `holding` returns one into which these grants have been issued.
///
/// The resolver may move a past `revokedAt` earlier.
pub async fn delegation_resolver<R: DelegationResolver>(
    holding: impl AsyncFnOnce(Vec<CapabilityGrant>) -> Result<R, PortError>,
) -> Result<(), PortError> {
    let ours = new_tenant()?;
    let theirs = new_tenant()?;
    let mut issued = varied_grants(&ours)?;
    issued.extend(many(&ours)?);
    let mut named = ids(&issued);
    named.insert(0, GrantId::literal("missing"));
    issued.extend([
        minimal_grant("a", &theirs)?,
        minimal_grant("A", &ours)?,
        minimal_grant("unasked", &ours)?,
    ]);
    let resolver = holding(issued.clone()).await?;

    let tenants = [&ours.namespace_id, &theirs.namespace_id];
    let asked = || tenants.into_iter().cycle().take(CALLERS);
    let answers = try_join_all(asked().map(|tenant| resolver.ancestors(tenant, &named))).await?;
    for (found, tenant) in answers.iter().zip(asked()) {
        let is_wanted =
            |grant: &&CapabilityGrant| grant.namespace_id == *tenant && named.contains(&grant.id);
        let wanted: Vec<_> = issued.iter().filter(is_wanted).collect();
        check_found(found, &wanted, ours.now)?;

        let promise = "a tenant gets the grants it named, expired and revoked ones too";
        expect(promise, missing(found, wanted), Vec::new())?;
    }
    Ok(())
}

/// Checks that each grant found is one of those `wanted`, comes once, and is as it was issued.
fn check_found(
    found: &[CapabilityGrant],
    wanted: &[&CapabilityGrant],
    now: Timestamp,
) -> Result<(), PortError> {
    for grant in found {
        let is_same = |other: &CapabilityGrant| {
            other.id == grant.id && other.namespace_id == grant.namespace_id
        };
        let Some(issued) = wanted.iter().find(|issued| is_same(issued)) else {
            return Err(format!("only what was asked for is returned: observed {grant:?}").into());
        };
        let mut expected = (*issued).clone();
        // A store may backdate a revocation that has happened, so that it holds on every clock.
        if let (Some(revoked_at), Some(observed)) = (issued.revoked_at, grant.revoked_at)
            && revoked_at <= now
        {
            expected.revoked_at = Some(revoked_at.min(observed));
        }
        expect("a grant is returned as it was issued", grant, &expected)?;

        let copies = found.iter().filter(|other| is_same(other)).count();
        expect("a grant is returned once", copies, 1)?;
    }
    Ok(())
}

fn is_held_in(context: &AccessContext, grant: &CapabilityGrant) -> bool {
    grant.namespace_id == context.namespace_id
        && grant.subject == context.actor
        && grant.issuer == context.authority
}

fn ids(grants: &[CapabilityGrant]) -> Vec<GrantId> {
    grants.iter().map(|grant| grant.id.clone()).collect()
}

fn missing<'a>(
    found: &[CapabilityGrant],
    wanted: impl IntoIterator<Item = &'a CapabilityGrant>,
) -> Vec<&'a GrantId> {
    let found = ids(found);
    wanted.into_iter().map(|grant| &grant.id).filter(|id| !found.contains(id)).collect()
}

/// A grant with no optional field, issued some hours ago.
fn minimal_grant(id: &str, context: &AccessContext) -> Result<CapabilityGrant, PortError> {
    let capability = Capability::exact("docs:/a", ["read"])?;
    let mut grant = CapabilityGrant::for_context(id.parse()?, context, [capability]);
    grant.issued_at = context.now.saturating_sub(3 * HOUR);
    Ok(grant)
}

fn many(context: &AccessContext) -> Result<Vec<CapabilityGrant>, PortError> {
    (0..MANY).map(|number| minimal_grant(&format!("many-{number}"), context)).collect()
}

/// Grants that between them have every field and are in every state. A parent precedes its child.
fn varied_grants(context: &AccessContext) -> Result<Vec<CapabilityGrant>, PortError> {
    let past = context.now.saturating_sub(HOUR);
    let future = context.now.saturating_add(HOUR);

    let mut owned = Capability::exact("mail:/Inbox/100%", ["send"])?;
    owned.resource.owner = Some("human:bo".parse()?);
    let mut full = minimal_grant("full", context)?;
    full.capabilities = vec![Capability::descendants("docs:/it's é", ["read", "*"])?, owned];
    full.constraints.delegation_depth = Some(0);
    full.constraints.expires_at = Some(future);
    full.constraints.max_uses = Some(3.try_into()?);
    full.constraints.not_before = Some(past);
    full.constraints.purposes = Some(vec![context.purpose.clone(), "second".parse()?]);
    full.metadata = json!({ "note": ["it's é", 1] }).as_object().cloned();

    let mut other_purpose = minimal_grant("a", context)?;
    other_purpose.constraints.purposes = Some(vec!["other".parse()?]);
    let mut not_yet = minimal_grant("not-yet", context)?;
    not_yet.constraints.not_before = Some(future);
    let mut expired = minimal_grant("expired", context)?;
    expired.constraints.expires_at = Some(past);
    let mut revoked = minimal_grant("revoked", context)?;
    revoked.revoked_at = Some(past);
    let mut revoked_later = minimal_grant("revoked-later", context)?;
    revoked_later.revoked_at = Some(future);

    let mut parent = minimal_grant("parent", context)?;
    parent.subject = "agent:lead".parse()?;
    parent.constraints.delegation_depth = Some(2);
    let mut child = minimal_grant("child", context)?;
    child.issuer = parent.subject.clone();
    child.parent_grant_id = Some(parent.id.clone());

    let unconstrained = minimal_grant("plain", context)?;
    Ok(vec![
        unconstrained,
        full,
        other_purpose,
        not_yet,
        expired,
        revoked,
        revoked_later,
        parent,
        child,
    ])
}
