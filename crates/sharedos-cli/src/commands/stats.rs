//! `sharedos audit stats`

use std::collections::BTreeSet;
use std::io;

use serde_json::json;
use sharedos_host::text::list;
use sharedos_host::{EventFilter, Host, Statistics, wording};
use sharedos_kernel::Tally;

use crate::failure::Result;
use crate::show;

const LONGEST_BAR: u64 = 30;

pub(super) async fn run(host: &Host, filter: EventFilter, json: bool) -> Result {
    let statistics = host.statistics(filter).await?;
    if json {
        return Ok(show_json(&statistics)?);
    }
    if let Some(end) = statistics.archived_before {
        say!("Events from before {} are archived, and are not counted.\n", wording::time(end));
    }
    show_outcomes(&statistics.tally)?;
    say!("");
    show_overrides(&statistics.tally)?;
    say!("");
    Ok(show_unused(&statistics)?)
}

fn show_json(statistics: &Statistics) -> io::Result<()> {
    let Statistics { tally, unused_grants, unknown_grants, archived_before, .. } = statistics;
    let mut overrides = Vec::new();
    for ((rule, grant), count) in &tally.overrides {
        overrides.push(json!({ "rule": rule, "grantId": grant, "count": count }));
    }
    let [unused, unknown] = [unused_grants, unknown_grants]
        .map(|grants| BTreeSet::from_iter(grants.iter().map(|record| &record.id)));
    show::json(&json!({
        "allowed": tally.allowed,
        "failed": tally.failed,
        "escalations": tally.escalations,
        "infrastructure": tally.infrastructure,
        "policy": tally.policy,
        "overrides": overrides,
        "unusedGrants": unused,
        "unknownGrants": unknown,
        "archivedBefore": archived_before,
    }))
}

fn show_outcomes(tally: &Tally) -> io::Result<()> {
    let mut counts =
        vec![("allowed".to_owned(), tally.allowed), ("failed".to_owned(), tally.failed)];
    for (code, count) in &tally.policy {
        counts.push((format!("denied: {code}"), *count));
    }
    counts.push(("infrastructure".to_owned(), tally.infrastructure.values().sum()));
    counts.push(("escalations".to_owned(), tally.escalations));

    let most = counts.iter().map(|(_, count)| *count).fold(1, u64::max);
    let rows = counts.into_iter().map(|(name, count)| {
        let length = (count * LONGEST_BAR).div_ceil(most) as usize;
        [name, count.to_string(), "█".repeat(length)]
    });
    show::table(["OUTCOME", "COUNT", ""], rows, "")
}

fn show_overrides(tally: &Tally) -> io::Result<()> {
    let mut rows = Vec::new();
    for ((rule, grant), count) in &tally.overrides {
        rows.push([list(rule, ""), wording::id(grant), count.to_string()]);
    }
    show::table(["RULE", "OVERRODE GRANT", "TIMES"], rows, "No rule has overridden a grant.")
}

fn show_unused(statistics: &Statistics) -> io::Result<()> {
    let mut rows = Vec::new();
    for grant in statistics.unused_grants.iter().flat_map(|record| &record.grant) {
        rows.push([
            wording::id(&grant.id),
            grant.subject.to_string(),
            wording::capabilities(grant),
        ]);
    }
    let title = if statistics.covers_all_time { "NEVER USED" } else { "UNUSED IN THIS PERIOD" };
    let unknown = statistics.unknown_grants.len();
    let if_none =
        if unknown == 0 { "No grant is unused." } else { "No grant is known to be unused." };
    show::table([title, "HOLDER", "ALLOWS"], rows, if_none)?;
    if unknown > 0 {
        say!("{}", wording::unknown_grants(unknown));
    }
    Ok(())
}
