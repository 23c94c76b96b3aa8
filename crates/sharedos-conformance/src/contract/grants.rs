use std::time::Duration;

use futures_util::future::try_join_all;
use sharedos_ports::{
    AccessContext, Capability, CapabilityGrant, DelegationResolver, GrantId, GrantSource, PortError,
};

use super::{CALLERS, expect, new_tenant};

fn grant(id: &'static str, context: &AccessContext) -> Result<CapabilityGrant, PortError> {
    let capability = Capability::descendants("docs:/it's é", ["read", "*"])?;
    let mut grant = CapabilityGrant::for_context(GrantId::literal(id), context, [capability]);
    grant.constraints.expires_at = Some(context.now.saturating_add(Duration::from_hours(1)));
    grant.constraints.purposes = Some(vec![context.purpose.clone()]);
    grant.constraints.max_uses = Some(3.try_into()?);
    Ok(grant)
}

/// Checks a [`GrantSource`]. `holding` returns a source into which these grants have been issued.
pub async fn grant_source<S: GrantSource>(
    holding: impl AsyncFnOnce(Vec<CapabilityGrant>) -> Result<S, PortError>,
) -> Result<(), PortError> {
    let ours = new_tenant()?;
    let other_purpose = AccessContext { purpose: "other".parse()?, ..ours.clone() };
    let scopes = [
        (vec![grant("b", &ours)?, grant("a", &other_purpose)?], ours.clone()),
        (vec![], AccessContext { actor: "agent:nobody".parse()?, ..ours.clone() }),
    ];
    let near = [
        ("a", new_tenant()?),
        ("c", AccessContext { actor: "human:scout".parse()?, ..ours.clone() }),
        ("d", AccessContext { actor: "agent:Scout".parse()?, ..ours.clone() }),
        ("e", AccessContext { authority: "agent:lead".parse()?, ..ours.clone() }),
    ];
    let near = near.into_iter().map(|(id, context)| Ok((vec![grant(id, &context)?], context)));
    let scopes = scopes.into_iter().map(Ok).chain(near).collect::<Result<Vec<_>, PortError>>()?;
    let source = holding(scopes.iter().flat_map(|(held, _)| held.clone()).collect()).await?;

    let asked = || scopes.iter().cycle().take(CALLERS);
    let loads = try_join_all(asked().map(|(_, context)| source.load(context))).await?;
    for (loaded, (held, context)) in loads.iter().zip(asked()) {
        expect("the order is stable", &**loaded, &*source.load(context).await?)?;
        expect("a scope gets its own grants, whole and unfiltered", by_id(loaded), by_id(held))?;
    }
    Ok(())
}

/// Checks a [`DelegationResolver`]. `holding` returns one into which these grants have been issued.
pub async fn delegation_resolver<R: DelegationResolver>(
    holding: impl AsyncFnOnce(Vec<CapabilityGrant>) -> Result<R, PortError>,
) -> Result<(), PortError> {
    let (ours, theirs) = (new_tenant()?, new_tenant()?);
    let lead = AccessContext { actor: "agent:lead".parse()?, ..ours.clone() };
    let revoked = CapabilityGrant { revoked_at: Some(ours.now), ..grant("b", &lead)? };
    let tenants =
        [(&ours, vec![grant("a", &ours)?, revoked]), (&theirs, vec![grant("a", &theirs)?])];
    let all = tenants.iter().flat_map(|(_, held)| held.clone()).chain([grant("unasked", &ours)?]);
    let resolver = holding(all.collect()).await?;

    let ids = ["b", "missing", "a"].map(GrantId::literal);
    let asked = || tenants.iter().cycle().take(CALLERS);
    let answers = asked().map(|(context, _)| resolver.ancestors(&context.namespace_id, &ids));
    for (found, (_, held)) in try_join_all(answers).await?.iter().zip(asked()) {
        expect("a tenant gets the grants it named, revoked ones too", by_id(found), by_id(held))?;
    }
    Ok(())
}

fn by_id(grants: &[CapabilityGrant]) -> Vec<&CapabilityGrant> {
    let mut sorted = Vec::from_iter(grants);
    sorted.sort_by_key(|grant| &grant.id);
    sorted
}
