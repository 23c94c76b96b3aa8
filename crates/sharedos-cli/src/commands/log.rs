//! `sharedos log`

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use anstyle::Style;
use sharedos_host::text::{list, shell_word};
use sharedos_host::{Accesses, Host, LogEntry, wording};
use sharedos_ports::AuditOutcome;

use super::audit::TIME_BETWEEN_POLLS;
use crate::args::Log;
use crate::failure::Result;
use crate::show::{self, RED};

/// A follower hears of a call that ends within this time only once, when it has ended.
const TIME_TO_END: Duration = Duration::from_secs(1);
const LINES_OF_A_LIST: usize = 20;

/// How much of an entry has been printed.
#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    has_command: bool,
    changes: usize,
    connections: usize,
    refusals: usize,
}

impl Progress {
    fn of(entry: &LogEntry) -> Self {
        Self {
            has_command: entry.command.is_some(),
            changes: entry.changes.count(),
            connections: entry.connections.count(),
            refusals: entry.refusals.count(),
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
            show_entry(entry, printed.unwrap_or_default(), most_lines)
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
            let printed = running.insert(entry.sequence, progress);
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

fn show_entry(entry: &LogEntry, printed: Progress, most_lines: usize) -> io::Result<()> {
    let is_denied = entry.outcome == Some(AuditOutcome::Denied);
    let style = if is_denied { RED } else { Style::new() };
    let (when, who) = (wording::time(entry.at), wording::who(entry));
    let what = list([wording::what(entry)].into_iter().chain(wording::ending(entry)), "  ");
    let mut lines = vec![format!("{when}  {who}  {style}{what}{style:#}")];
    lines.extend(lines_beneath(&entry.changes, printed.changes, most_lines, "changes"));
    lines.extend(lines_beneath(&entry.connections, printed.connections, most_lines, "connections"));
    lines.extend(lines_beneath(&entry.refusals, printed.refusals, most_lines, "refusals"));
    say!("{}", lines.join("\n"));
    Ok(())
}

/// A line for each access after the first `printed`, and one that counts those left out.
fn lines_beneath(accesses: &Accesses, printed: usize, most: usize, noun: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for access in accesses.listed.iter().skip(printed).take(most) {
        let mut line = wording::access(access);
        if let Some(reason) = &access.reason {
            line = format!("{RED}refused{RED:#} {line}  {}", shell_word(reason));
        }
        if let Some(rule) = &access.rule {
            line.push_str(&format!(", rule {}", shell_word(rule)));
        }
        lines.push(format!("    {line}"));
    }
    let left_out = accesses.count().saturating_sub(printed + lines.len());
    if left_out > 0 {
        lines.push(format!("    and {left_out} more {noun}"));
    }
    lines
}
