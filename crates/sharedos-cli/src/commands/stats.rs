//! `sharedos audit stats`

use std::collections::BTreeSet;

use serde_json::json;
use sharedos_kernel::Tally;
use sharedos_ports::{AuditKind, AuditOutcome};

use super::audit::scan;
use crate::args::Filter;
use crate::failure::Result;
use crate::host::Host;
use crate::show;

const BAR: u64 = 30;

pub(super) async fn run(host: &Host, filter: &Filter, json: bool) -> Result {
    let (mut tally, grants) = (Tally::default(), host.grants().await?);
    let live = grants
        .iter()
        .filter(|it| !it.ended && filter.actor.as_ref().is_none_or(|actor| it.subject == *actor));
    let mut unused: BTreeSet<_> = live.map(|stored| &stored.id).collect();
    let counted = scan(host, filter, 0, |event| {
        tally.add(event);
        if let (AuditKind::AuthorizationChecked(_), AuditOutcome::Allowed, Some(id)) =
            (&event.kind, event.outcome, &event.grant_id)
        {
            unused.remove(id);
        }
        Ok(())
    });
    counted.await?;
    // A grant that others depend on is in use, whether or not its holder acts.
    for parent in grants
        .iter()
        .filter(|it| !it.ended)
        .flat_map(|it| &it.grant)
        .flat_map(|it| &it.parent_grant_id)
    {
        unused.remove(parent);
    }

    let Tally { allowed, failed, escalations, infrastructure, policy, overrides, .. } = tally;
    if json {
        let overrides: Vec<_> = overrides
            .iter()
            .map(|((rule, grant), count)| json!({ "rule": rule, "grantId": grant, "count": count }))
            .collect();
        return show::json(&json!({
            "allowed": allowed, "failed": failed, "escalations": escalations, "infrastructure": infrastructure,
            "policy": policy, "overrides": overrides, "unusedGrants": unused,
        }));
    }

    let mut counts = vec![("allowed".to_owned(), allowed), ("failed".to_owned(), failed)];
    counts.extend(policy.iter().map(|(code, count)| (format!("denied: {code}"), *count)));
    counts.extend([
        ("infrastructure".to_owned(), infrastructure.values().sum()),
        ("escalations".to_owned(), escalations),
    ]);
    let most = counts.iter().map(|(_, count)| *count).max().unwrap_or(0).max(1);
    let bars = counts.into_iter().map(|(name, count)| {
        [name, count.to_string(), "█".repeat((count * BAR).div_ceil(most) as usize)]
    });
    show::table(["OUTCOME", "COUNT", ""], bars, "")?;

    say!("");
    let rows = overrides.iter().map(|((rule, grant), count)| {
        [show::list(rule, ""), show::short(grant.as_str()).to_owned(), count.to_string()]
    });
    show::table(["RULE", "OVERRODE GRANT", "TIMES"], rows, "No rule has overridden a grant.")?;

    say!("");
    let idle =
        grants.iter().filter(|stored| unused.contains(&stored.id)).flat_map(|stored| &stored.grant);
    let rows = idle.map(|it| {
        [
            show::short(it.id.as_str()).to_owned(),
            it.subject.to_string(),
            show::list(it.capabilities.iter().map(show::capability), "; "),
        ]
    });
    let whole = filter.since.is_none() && host.store.base().await?.sequence == 0;
    let title = if whole { "NEVER USED" } else { "UNUSED IN THIS PERIOD" };
    show::table([title, "HOLDER", "ALLOWS"], rows, "No grant is unused.")
}
