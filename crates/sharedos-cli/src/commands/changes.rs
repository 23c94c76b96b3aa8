//! What `sharedos diff` and `undo` have in common.

use std::collections::BTreeMap;

use sharedos_host::journal::{EntrySummary, Selection};
use sharedos_host::text::{list, safe, shell_word};
use sharedos_host::{Host, wording};

use crate::args::Selectors;
use crate::failure::Result;

pub(super) const NOTHING_FITS: &str = "No change to a file was found.";

pub(super) fn selection(host: &Host, selectors: &Selectors) -> Result<Selection> {
    let mut selection = Selection::default();
    selection.id.clone_from(&selectors.id);
    selection.since = selectors.since;
    selection.actor.clone_from(&selectors.actor);
    selection.session.clone_from(&selectors.session);
    for path in &selectors.paths {
        selection.paths.push(host.path_from_root(path)?);
    }
    Ok(selection)
}

/// Such as "1 file" or "2 files".
pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `most` of `lines`, and then one that counts the rest.
pub(super) fn at_most(most: usize, mut lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut shown: Vec<_> = lines.by_ref().take(most).collect();
    let more = lines.count();
    shown.extend((more > 0).then(|| format!("    and {more} more")));
    shown
}

/// Who made the entry, when and by what means.
pub(super) fn entry_line(entry: &EntrySummary) -> String {
    let identity = &entry.author.identity;
    let mut who = shell_word(&identity.actor);
    if identity.session != "default" {
        who = format!("{who} in {}", shell_word(&identity.session));
    }
    let mut parts = vec![shell_word(&entry.id), wording::time(entry.at), who];
    parts.extend(entry.author.tool.iter().map(shell_word));
    parts.extend(entry.author.command.iter().map(|line| safe(format_args!("{line:?}"))));
    parts.extend(entry.undoes.iter().map(|_| "undo".to_owned()));
    parts.extend(entry.is_running.then(|| "still running".to_owned()));
    list(parts, "  ")
}

/// Such as "refs/heads/main from 1a2b3c4d5e to 6f7a8b9c0d".
pub(super) fn ref_move(name: &str, from: Option<&str>, to: Option<&str>) -> String {
    let [from, to] = [from, to].map(|value| match value {
        Some(value) => shell_word(value.strip_prefix("ref: ").unwrap_or(short_object_id(value))),
        None => "nothing".to_owned(),
    });
    format!("{} from {from} to {to}", shell_word(name))
}

pub(super) fn short_object_id(id: &str) -> &str {
    id.get(..10).unwrap_or(id)
}

/// A line for each folder whose changes are not kept.
pub(super) fn skipped_lines(skipped: &BTreeMap<String, u64>) -> impl Iterator<Item = String> {
    let counted = skipped.iter().map(|(folder, files)| wording::counted_changes(folder, *files));
    counted.map(|changes| format!("Not kept: {changes}, which is skipped"))
}
