//! Writing for a terminal. Text that we did not write passes through [`safe`].

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use sharedos_host::text::{list, safe, safe_json, shell_word, short_id};
use sharedos_ports::{Capability, CapabilityGrant, Constraints, RaisedLabel, Scope, Timestamp};
use unicode_width::UnicodeWidthStr;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default().bold();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();

/// A line on standard output, with colour only for a terminal. It returns from the caller on an error.
macro_rules! say {
    ($($format:tt)*) => {
        $crate::show::write_line(anstream::stdout(), format!($($format)*))?
    };
}

/// A line on standard error.
macro_rules! note {
    ($($format:tt)*) => {
        drop($crate::show::write_line(anstream::stderr(), format!($($format)*)))
    };
}

/// In one write, so that lines of several processes do not mix.
pub(crate) fn write_line(mut stream: impl Write, mut line: String) -> io::Result<()> {
    line.push('\n');
    stream.write_all(line.as_bytes())
}

pub(crate) fn warnings(warnings: impl IntoIterator<Item: Display>) {
    for warning in warnings {
        note!("warning: {}", safe(warning));
    }
}

/// Asks on the terminal. Anything but a yes, such as an interruption, is a no.
pub(crate) async fn confirm(question: &str) -> io::Result<bool> {
    let stop = sharedos_host::stop_signal()?;
    note!("{question} [y/N]");
    let reading = tokio::task::spawn_blocking(|| io::stdin().lines().next());
    let answer = tokio::select! {
        line = reading => line.map_err(io::Error::from)?.transpose()?,
        () = stop => None,
    };
    Ok(matches!(answer.unwrap_or_default().trim().to_lowercase().as_str(), "y" | "yes"))
}

pub(crate) fn json(value: &impl Serialize) -> io::Result<()> {
    say!("{}", safe_json(&serde_json::to_string(value)?));
    Ok(())
}

/// Prints aligned columns, or `if_empty` if there are no rows.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    if_empty: &str,
) -> io::Result<()> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(safe)).collect();
    if rows.is_empty() {
        say!("{if_empty}");
        return Ok(());
    }
    let mut widths = header.map(str::width);
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }
    say!("{BOLD}{}{BOLD:#}", aligned(&header.map(String::from), &widths));
    for row in &rows {
        say!("{}", aligned(row, &widths));
    }
    Ok(())
}

fn aligned(cells: &[String], widths: &[usize]) -> String {
    let mut line = String::new();
    for (cell, width) in cells.iter().zip(widths) {
        line.push_str(cell);
        line.push_str(&" ".repeat(width + 2 - cell.width()));
    }
    line.trim_end().to_owned()
}

/// An id of a grant, request or token, shortened if SharedOS made it up.
pub(crate) fn id(id: impl Display) -> String {
    safe(short_id(&id.to_string()))
}

pub(crate) fn time(at: Timestamp) -> String {
    format!("{:.0}", jiff::Timestamp::from(at))
}

/// The call that raised a label, such as "files.read of files:/inbox/a.eml".
pub(crate) fn origin(raised: &RaisedLabel) -> String {
    match (&raised.tool, &raised.resource) {
        (Some(tool), Some(resource)) => format!("{} of {}", safe(tool), shell_word(resource)),
        (Some(tool), None) => safe(tool),
        (None, Some(resource)) => shell_word(resource),
        (None, None) => "a message or an earlier result".to_owned(),
    }
}

/// Quoted where needed, so that a name cannot pass for part of the description.
pub(crate) fn capability(capability: &Capability) -> String {
    let actions = list(capability.actions.iter().map(shell_word), ",");
    let below = if capability.scope == Scope::Descendants { " and below" } else { "" };
    let view = match &capability.view {
        Some(view) => format!(", showing only {}", shell_word(view)),
        None => String::new(),
    };
    format!("{actions} on {}{below}{view}", shell_word(&capability.resource))
}

pub(crate) fn capabilities(grant: &CapabilityGrant) -> String {
    list(grant.capabilities.iter().map(capability), "; ")
}

/// A grant's bounds in words, in which a scheduled revocation is an end like any other.
pub(crate) fn bounds(grant: &CapabilityGrant) -> String {
    let constraints = &grant.constraints;
    let mut parts = Vec::from_iter(budget(constraints));
    if let Some(start) = constraints.not_before {
        parts.push(format!("from {}", time(start)));
    }
    if let Some(end) = grant.ends_at() {
        parts.push(format!("until {}", time(end)));
    }
    if let Some(purposes) = &constraints.purposes {
        parts.push(format!("for {}", list(purposes.iter().map(shell_word), ",")));
    }
    if let Some(depth @ 1..) = constraints.delegation_depth {
        parts.push(format!("delegable {depth}"));
    }
    if let Some(call) = constraints.call {
        parts.push(format!("only the call {:.8}", call.to_string()));
    }
    if let Some(session) = &constraints.session {
        parts.push(format!("in session {}", shell_word(session)));
    }
    if let Some(rules) = &constraints.waives {
        parts.push(format!("waives {}", list(rules.iter().map(shell_word), ",")));
    }
    if let Some(supports) = &constraints.rests_on {
        parts.push(format!("an approval that rests on {}", list(supports.iter().map(id), ",")));
    }
    if let Some(schema) = &constraints.arguments {
        parts.push(format!("if arguments fit {}", safe_json(&schema.as_value().to_string())));
    }
    if parts.is_empty() { "until revoked".to_owned() } else { parts.join(", ") }
}

/// Such as "3 uses and amount 500 per 1d".
fn budget(constraints: &Constraints) -> Option<String> {
    let mut limits = Vec::new();
    match constraints.max_uses.map(u64::from) {
        Some(1) => limits.push("1 use".to_owned()),
        Some(uses) => limits.push(format!("{uses} uses")),
        None => {}
    }
    if let Some(amount) = constraints.max_amount {
        limits.push(format!("amount {amount}"));
    }
    let window = constraints.per.map(|period| format!(" per {period}")).unwrap_or_default();
    (!limits.is_empty()).then(|| limits.join(" and ") + &window)
}
