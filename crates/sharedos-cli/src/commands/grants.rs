//! `sharedos grant`, `grants` and `revoke`.

mod transfer;

use serde_json::json;
use sharedos_ports::{
    Address, Capability, CapabilityGrant, Constraints, Id, ResourceRef, Scope, Timestamp,
};
use sharedos_store::sql::StoredGrant;

pub(super) use self::transfer::import;
use super::family::{derive, end_descendants, uses_left};
use super::mcp::statuses;
use crate::args::Grant;
use crate::failure::{Result, usage};
use crate::host::Host;
use crate::show::{self, safe};
use crate::{typed, vocabulary};

impl Host {
    /// A grant counts as ended once any of its ancestors has.
    pub(super) async fn grants(&self) -> Result<Vec<StoredGrant>> {
        let mut all = self.store.grants(&self.settings().tenant).await?;
        end_descendants(&mut all);
        Ok(all)
    }

    /// A new grant from the owner that names the owner in each capability.
    pub(super) fn new_grant(
        &self,
        subject: Address,
        capabilities: Vec<Capability>,
        constraints: Constraints,
    ) -> Result<CapabilityGrant> {
        let owner = &self.settings().owner;
        let owned = |it: Capability| Capability {
            resource: ResourceRef { owner: Some(owner.clone()), ..it.resource },
            ..it
        };
        Ok(CapabilityGrant {
            capabilities: capabilities.into_iter().map(owned).collect(),
            constraints,
            id: Id::random().as_str().parse()?,
            issued_at: Timestamp::now(),
            issuer: owner.clone(),
            metadata: None,
            namespace_id: self.settings().tenant.clone(),
            parent_grant_id: None,
            revoked_at: None,
            subject,
        })
    }
}

/// A grant's bounds in words, in which a scheduled revocation is an end like any other.
fn bounds(grant: &CapabilityGrant) -> String {
    show::bounds(&Constraints { expires_at: grant.ends_at(), ..grant.constraints.clone() })
}

pub(super) fn announce(grant: &CapabilityGrant, json: bool) -> Result {
    if json {
        return show::json(grant);
    }
    let via = grant
        .parent_grant_id
        .iter()
        .map(|_| format!(", for use with --via {}", show::word(&grant.issuer)));
    let id = safe(show::short(grant.id.as_str()));
    say!("Granted {id} to {}, {}{}:", safe(&grant.subject), bounds(grant), show::list(via, ""));
    for capability in &grant.capabilities {
        say!("  {}", show::capability(capability));
    }
    Ok(())
}

pub(super) async fn grant(host: &Host, asked: Grant, json: bool) -> Result {
    let (now, scope) =
        (Timestamp::now(), if asked.exact { Scope::Exact } else { Scope::Descendants });
    let capability = Capability {
        actions: vocabulary::actions(&asked.actions).map_err(usage)?,
        resource: asked.resource,
        scope,
    };
    host.settings().check_capability(&capability).map_err(usage)?;
    check_server_tool(host, &capability).await?;
    let constraints = Constraints {
        delegation_depth: asked.delegable,
        expires_at: asked.until.or(asked.length.map(|length| now.saturating_add(length))),
        max_uses: asked.uses,
        not_before: None,
        purposes: Some(asked.purpose).filter(|purposes| !purposes.is_empty()),
    };
    if asked.until.is_some_and(|end| end <= now) {
        return Err(usage("--until is in the past; give a later time"));
    }

    let mut grant = host.new_grant(asked.who, vec![capability], constraints)?;
    grant.validate().map_err(usage)?;
    if let Some(prefix) = asked.from {
        let all = host.grants().await?;
        grant = derive(
            &typed::by_prefix("grant", &prefix, &all, |it| it.id.as_str())?.grant.clone()?,
            grant,
            &all,
        )?;
    }
    host.store.issue(vec![grant.clone()], &host.operator()).await?;
    announce(&grant, json)
}

/// Refuses a tool that the server does not have, and says when a grant gives more than it seems to.
async fn check_server_tool(host: &Host, capability: &Capability) -> Result {
    let (name, path) = (capability.resource.namespace.as_str(), &*capability.resource.path);
    if let [folder, tool, below @ ..] = path
        && *folder == "tools"
        && host.settings().servers.contains_key(name)
    {
        let mut known = host.store.pins(&host.settings().tenant, name).await?;
        if known.as_ref().is_none_or(|known| !known.contains_key(tool.as_str())) {
            let seen = host.with_kernel(
                |server| server == name,
                async |_, servers| Ok(statuses(servers).await.pop()),
            );
            let seen = seen.await?.ok_or("interrupted")?.filter(|status| status.trouble.is_none());
            known = seen.map(|status| status.definitions).or(known);
        }
        let spelled = |tool: &String| format!("{name}:/tools/{tool}");
        match known {
            Some(known) => vocabulary::one_of(
                "tool",
                &capability.resource.to_string(),
                known.keys().map(spelled),
            )
            .map_err(usage)?,
            None if below.is_empty() => {
                note!("warning: {name} is down, so the tool's name was not checked")
            }
            None => {
                return Err(usage(format!(
                    "nothing lies below a tool; write {name}:/tools/{tool}"
                )));
            }
        }
    }
    if let Some(warning) = host.settings().breadth(capability) {
        note!("warning: {}", safe(warning));
    }
    Ok(())
}

pub(super) async fn list(host: &Host, ended_too: bool, json: bool) -> Result {
    let all = host.grants().await?;
    let mut shown = Vec::new();
    for stored in all.iter().filter(|stored| ended_too || !stored.ended) {
        match &stored.grant {
            Ok(grant) => shown.push((grant, uses_left(stored, grant, &all), stored)),
            Err(error) => note!(
                "warning: {}; free {} with `sharedos revoke {}`",
                safe(error),
                safe(&stored.subject),
                show::word(&stored.id)
            ),
        }
    }
    if json {
        let exported = shown
            .into_iter()
            .map(|(grant, left, stored)| transfer::exported(grant, left, stored.revoked));
        return show::json(&exported.collect::<Vec<_>>());
    }
    let rows = shown.into_iter().map(|(grant, left, stored)| {
        let parent = grant
            .parent_grant_id
            .iter()
            .map(|parent| format!(" ({})", show::short(parent.as_str())));
        [
            show::short(grant.id.as_str()).to_owned(),
            grant.subject.to_string(),
            format!("{}{}", grant.issuer, show::list(parent, "")),
            show::list(grant.capabilities.iter().map(show::capability), "; "),
            left.map_or("-".to_owned(), |left| left.to_string()),
            match grant.revoked_at {
                Some(at) if stored.revoked => format!("revoked {}", show::time(at)),
                _ if stored.ended => format!("ended; was {}", bounds(grant)),
                _ => bounds(grant),
            },
        ]
    });
    show::table(
        ["ID", "HOLDER", "FROM", "ALLOWS", "USES LEFT", "BOUNDS"],
        rows,
        "No grants. Issue one with `sharedos grant`.",
    )
}

pub(super) async fn revoke(
    host: &Host,
    prefix: Option<String>,
    actor: Option<Address>,
    json: bool,
) -> Result {
    let all = host.grants().await?;
    let ids: Vec<_> = match prefix {
        Some(prefix) => {
            vec![typed::by_prefix("grant", &prefix, &all, |it| it.id.as_str())?.id.clone()]
        }
        None => all
            .iter()
            .filter(|it| Some(&it.subject) == actor.as_ref())
            .map(|it| it.id.clone())
            .collect(),
    };
    if let Some(actor) = actor.filter(|_| ids.is_empty()) {
        // Saying "done" of a mistyped name would leave the real actor's grants in force.
        vocabulary::one_of(
            "holder of grants",
            &actor.to_string(),
            all.iter().map(|it| it.subject.to_string()),
        )?;
    }
    let revoked = host.store.revoke(ids, &host.operator()).await?;
    match &*revoked {
        _ if json => show::json(&json!({ "revoked": revoked }))?,
        [] => say!("It had been revoked already."),
        _ => say!(
            "Revoked {}.",
            safe(show::list(revoked.iter().map(|id| show::short(id.as_str())), ", "))
        ),
    }
    Ok(())
}
