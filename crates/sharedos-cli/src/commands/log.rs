//! `sharedos log`

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::time::Duration;

use anstyle::Style;
use sharedos_host::text::{list, shell_word};
use sharedos_host::{Access, Accesses, Host, LogEntry, wording};
use sharedos_ports::AuditOutcome;

use super::audit::TIME_BETWEEN_POLLS;
use crate::args::Log;
use crate::failure::Result;
use crate::show::{self, RED};

/// A follower hears of a call that ends within this time only once, when it has ended.
const TIME_TO_END: Duration = Duration::from_secs(1);
const LINES_OF_A_LIST: usize = 20;

/// What has been printed of an entry that is still running.
#[derive(Clone, Default, PartialEq)]
struct Progress {
    has_command: bool,
    listed: HashSet<Access>,
    /// How many changes, connections and refusals there were past the end of each list.
    more: [usize; 3],
    counted_changes: BTreeMap<String, u64>,
}

fn lists_of(entry: &LogEntry) -> [(&Accesses, &str); 3] {
    [
        (&entry.changes, "changes"),
        (&entry.connections, "connections"),
        (&entry.refusals, "refusals"),
    ]
}

impl Progress {
    fn of(entry: &LogEntry) -> Self {
        Self {
            has_command: entry.command.is_some(),
            listed: lists_of(entry).iter().flat_map(|(list, _)| list.listed.clone()).collect(),
            more: lists_of(entry).map(|(list, _)| list.more),
            counted_changes: entry.counted_changes.clone(),
        }
    }
}

pub(super) async fn run(host: &Host, options: Log, json: bool) -> Result {
    let Log { filter, denied, follow, long } = options;
    let most_lines = if long { usize::MAX } else { LINES_OF_A_LIST };
    let print = |entry: &LogEntry, printed: Option<Progress>| {
        if json {
            show::json(entry)
        } else {
            show_entry(entry, &printed.unwrap_or_default(), most_lines)
        }
    };
    let grace = if follow { TIME_TO_END } else { Duration::ZERO };

    let mut log = host.log(filter.with_only_denied(denied)).await?;
    let mut running = HashMap::new();
    loop {
        while let Some(entry) = log.next().await? {
            print(&entry, running.remove(&entry.sequence))?;
        }
        for entry in log.unfinished(grace) {
            let progress = Progress::of(entry);
            let printed = running.insert(entry.sequence, progress.clone());
            if printed != Some(progress) {
                print(entry, printed)?;
            }
        }
        if !follow {
            return Ok(());
        }
        tokio::time::sleep(TIME_BETWEEN_POLLS).await;
    }
}

fn show_entry(entry: &LogEntry, printed: &Progress, most_lines: usize) -> io::Result<()> {
    let is_denied = entry.outcome == Some(AuditOutcome::Denied);
    let style = if is_denied { RED } else { Style::new() };
    let (when, who) = (wording::time(entry.at), wording::who(entry));
    let id = entry.id.as_ref().filter(|_| entry.has_a_change()).map(|id| format!("id {id}"));
    let parts = [Some(wording::what(entry)), wording::ending(entry), id];
    let what = list(parts.into_iter().flatten(), "  ");
    let mut lines = vec![format!("{when}  {who}  {style}{what}{style:#}")];
    for ((accesses, noun), more) in lists_of(entry).into_iter().zip(printed.more) {
        let new: Vec<_> =
            accesses.listed.iter().filter(|it| !printed.listed.contains(it)).collect();
        lines.extend(new.iter().take(most_lines).map(|access| line_of(access)));
        let left_out = new.len().saturating_sub(most_lines) + accesses.more.saturating_sub(more);
        lines.extend((left_out > 0).then(|| format!("    and {left_out} more {noun}")));
    }
    let counted = entry.counted_changes.iter();
    let counted =
        counted.filter(|(folder, count)| printed.counted_changes.get(*folder) != Some(count));
    let counted =
        counted.take(most_lines).map(|(folder, count)| wording::counted_changes(folder, *count));
    lines.extend(counted.map(|line| format!("    {line}")));
    say!("{}", lines.join("\n"));
    Ok(())
}

fn line_of(access: &Access) -> String {
    let mut line = wording::access(access);
    if let Some(reason) = &access.reason {
        line = format!("{RED}refused{RED:#} {line}  {}", shell_word(reason));
    }
    if let Some(overriding) = wording::overriding(access) {
        line.push_str(&format!(", {overriding}"));
    }
    format!("    {line}")
}
