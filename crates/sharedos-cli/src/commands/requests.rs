//! `sharedos requests`, `approve` and `reject`.

use std::num::NonZeroU64;
use std::time::Duration;

use serde_json::json;
use sharedos_policy::DenyCeiling;
use sharedos_ports::{
    AccessContext, AllowedDecision, AuthorizationRequest, Capability, CapabilityGrant, Constraints,
    Extent, GrantId, HostCeiling, HostCeilingVerdict, Phase, Timestamp, ToolRef,
};
use sharedos_store::sql::Request;

use super::family::{derive, uses_left};
use super::grants::announce;
use crate::failure::{Result, Status, usage};
use crate::host::Host;
use crate::show::{self, BOLD, safe};
use crate::{typed, vocabulary};

fn asked(request: &Request) -> &[Capability] {
    request.escalation.requested_authority.as_ref().map_or(&[], |asked| &asked.capabilities)
}

async fn pending(host: &Host) -> Result<Vec<Request>> {
    let mut requests = host.store.requests(&host.settings().tenant).await?;
    requests.retain(|request| request.identity.owner == host.settings().owner);
    Ok(requests)
}

/// By its own id, or by the `capreq-` id that the agent was given.
async fn find(host: &Host, prefix: &str) -> Result<Request> {
    let requests = pending(host).await?;
    let found = typed::by_prefix("pending request", prefix, &requests, |request| {
        let asked = request
            .escalation
            .requested_authority
            .as_ref()
            .filter(|_| prefix.starts_with("capreq-"));
        asked.map_or(&request.id, |asked| &asked.id).as_str()
    });
    found.cloned()
}

/// What the operator should know of a request before answering it.
fn warnings(host: &Host, request: &Request) -> Vec<String> {
    let who = &request.identity;
    let context = AccessContext::new(
        who.namespace_id.clone(),
        who.actor.clone(),
        who.owner.clone(),
        who.purpose.clone(),
    );
    let (rules, mut warnings) = (host.live.rules().ok(), Vec::new());
    for capability @ Capability { actions, resource, .. } in asked(request) {
        warnings.extend(host.settings().check_capability(capability).err());
        warnings.extend(host.settings().breadth(capability));
        for action in actions {
            let tool = vocabulary::usual_tool(resource, action);
            let request = AuthorizationRequest {
                resource,
                action,
                extent: Extent::Exact,
                tool: tool.as_ref().map(|(name, namespace)| ToolRef { name, namespace }),
                phase: Phase::Discovery,
                delegators: &[],
                agent: None,
            };
            let allow = AllowedDecision { matched_grant_id: GrantId::literal("asked") };
            if let Ok(HostCeilingVerdict::Deny(denial)) =
                DenyCeiling.narrow(allow, &request, &context, rules.as_ref())
            {
                let rule = show::list(denial.rule, "");
                warnings.push(format!(
                    "policy would refuse {action} on {resource} anyway, by the rule {rule:?}"
                ));
            }
        }
    }
    warnings.into_iter().map(safe).collect()
}

pub(super) async fn list(host: &Host, json: bool) -> Result {
    let requests = pending(host).await?;
    if json {
        return show::json(&requests);
    }
    for request @ Request { id, identity: who, escalation, .. } in &requests {
        let via = if who.authority == who.owner {
            String::new()
        } else {
            format!(" via {}", safe(&who.authority))
        };
        let (id, at) = (show::short(id.as_str()), show::time(escalation.requested_at));
        say!(
            "{BOLD}{id}{BOLD:#}  {}{via}, for {}, at {at}",
            safe(&who.actor),
            show::word(&who.purpose)
        );
        for capability in asked(request) {
            say!("  asks     {}", show::capability(capability));
        }
        for warning in warnings(host, request) {
            say!("  warning  {warning}");
        }
        say!("  says     {}\n", safe(json!(escalation.reason)));
    }
    say!(
        "{}",
        if requests.is_empty() {
            "No request is waiting."
        } else {
            "Answer with `sharedos approve ID` or `sharedos reject ID`."
        }
    );
    Ok(())
}

pub(super) async fn approve(
    host: &Host,
    prefix: &str,
    length: Option<Duration>,
    json: bool,
) -> Result {
    let request = find(host, prefix).await?;
    let who = &request.identity;
    if asked(&request).is_empty() {
        return Err(usage(
            "the request names nothing to grant; use `sharedos grant`, then `sharedos reject`",
        ));
    }
    let constraints = Constraints {
        expires_at: Some(
            Timestamp::now().saturating_add(length.unwrap_or(Duration::from_hours(1))),
        ),
        max_uses: length.is_none().then_some(NonZeroU64::MIN),
        purposes: Some(vec![who.purpose.clone()]),
        ..Constraints::default()
    };
    let mut grant = host.new_grant(who.actor.clone(), asked(&request).to_vec(), constraints)?;
    if who.authority != who.owner {
        grant = through_delegator(host, &request, &grant, length.is_none()).await?;
    }
    host.store.resolve(&request, Some(grant.clone()), &host.operator()).await?;
    warnings(host, &request).iter().for_each(|warning| note!("warning: {warning}"));
    announce(&grant, json)
}

/// Derives `wanted` from the first of the delegator's grants that supports it.
async fn through_delegator(
    host: &Host,
    request: &Request,
    wanted: &CapabilityGrant,
    once: bool,
) -> Result<CapabilityGrant> {
    let (all, delegator) = (host.grants().await?, &request.identity.authority);
    let mut refusals = Vec::new();
    for stored in all.iter().filter(|stored| stored.subject == *delegator && !stored.ended) {
        let Some(parent) =
            stored.grant.as_ref().ok().filter(|it| uses_left(stored, it, &all) != Some(0))
        else {
            continue;
        };
        let mut wanted = wanted.clone();
        if once {
            // The hour is ours, not something that was asked for.
            wanted.constraints.expires_at = wanted
                .constraints
                .expires_at
                .into_iter()
                .chain(parent.constraints.expires_at)
                .min();
        }
        match derive(parent, wanted, &all) {
            Ok(grant) => return Ok(grant),
            Err(refusal) => refusals.push(format!("\n  {}", refusal.message)),
        }
    }
    Err(Status::Denied.saying(format!(
        "it was asked via {delegator}, who holds no grant that supports it; give them one with --delegable 1{}",
        refusals.concat()
    )))
}

pub(super) async fn reject(host: &Host, prefix: &str, json: bool) -> Result {
    let request = find(host, prefix).await?;
    host.store.resolve(&request, None, &host.operator()).await?;
    match json {
        true => show::json(&json!({ "rejected": request.id }))?,
        false => say!("Rejected {}.", show::short(request.id.as_str())),
    }
    Ok(())
}
