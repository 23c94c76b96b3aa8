//! What entries have changed, beyond the lines of their files.

use std::collections::BTreeMap;

use sharedos_admin::text::{list, safe, shell_word};
use sharedos_files::journal::{Diff, EntrySummary};

use super::grants::time;
use super::log::counted_changes;
use crate::changes::Commits;

/// A line of a diff's summary or an undo's plan. What agents chose of it has been escaped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Line {
    /// What the reader may not expect.
    Surprise(String),
    /// Who made an entry, when and by what means.
    Entry(String),
    /// A statement by itself.
    Remark(String),
    /// What the items after it have in common.
    Heading(String),
    /// One of a list.
    Item(String),
}

/// Such as "1 file" or "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `most` of `lines`, and then one that counts the rest.
pub(super) fn at_most(most: usize, mut lines: impl Iterator<Item = Line>) -> Vec<Line> {
    let mut shown: Vec<_> = lines.by_ref().take(most).collect();
    let more = lines.count();
    shown.extend((more > 0).then(|| Line::Item(format!("and {more} more"))));
    shown
}

/// A line for each of the first `most`.
pub fn entries(entries: &[EntrySummary], most: usize) -> Vec<Line> {
    at_most(most, entries.iter().map(entry))
}

fn entry(entry: &EntrySummary) -> Line {
    let identity = &entry.author.identity;
    let mut who = shell_word(&identity.actor);
    if identity.session != "default" {
        who = format!("{who} in {}", shell_word(&identity.session));
    }
    let mut parts = vec![shell_word(&entry.id), time(entry.at), who];
    parts.extend(entry.author.tool.iter().map(shell_word));
    parts.extend(entry.author.command.iter().map(|line| safe(format_args!("{line:?}"))));
    parts.extend(entry.undoes.iter().map(|_| "undo".to_owned()));
    parts.extend(entry.is_running.then(|| "still running".to_owned()));
    Line::Entry(format!("Entry {}", list(parts, "  ")))
}

/// The first `most` refs that `diff` has moved, each with its `commits`.
pub fn moved_refs(diff: &Diff, commits: &[Option<Commits>], most: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut refs: Vec<_> = diff.refs.iter().zip(commits).collect();
    refs.sort_by_key(|(_, commits)| commits.is_none());
    for (moved, commits) in refs.iter().take(most) {
        let (from, to) = (moved.before.as_deref(), moved.after.as_deref());
        lines.push(Line::Remark(format!("Moved {}", ref_move(&moved.name, from, to))));
        let Some(Commits { listed, has_more, .. }) = commits else { continue };
        for commit in listed {
            let id = short_object_id(&commit.id);
            lines.push(Line::Item(format!("commit {} {}", safe(id), safe(&commit.subject))));
        }
        lines.extend(has_more.then(|| Line::Item("and earlier commits".to_owned())));
    }
    if let more @ 1.. = refs.len().saturating_sub(most) {
        lines.push(Line::Remark(format!("Moved {}", count(more, "more ref"))));
    }
    lines
}

/// The changes that are only counted: those in git's index, in each `.git` and in each cache.
pub fn unlisted(diff: &Diff, most: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    if let staged @ 1.. = diff.staged.len() {
        lines.push(Line::Remark(format!("Changed git's index for {}", count(staged, "path"))));
    }
    let in_git = diff.git.iter().map(|(folder, files)| counted_changes(folder, *files));
    lines.extend(at_most(most, in_git.map(|it| Line::Remark(format!("Not shown: {it}")))));
    lines.extend(skipped(&diff.skipped, most));
    lines
}

/// A line for each folder whose changes are not kept.
pub(super) fn skipped(folders: &BTreeMap<String, u64>, most: usize) -> Vec<Line> {
    let counted = folders.iter().map(|(folder, files)| counted_changes(folder, *files));
    at_most(most, counted.map(|it| Line::Remark(format!("Not kept: {it}, which is skipped"))))
}

/// Such as "refs/heads/main from 1a2b3c4d5e to 6f7a8b9c0d".
pub(super) fn ref_move(name: &str, from: Option<&str>, to: Option<&str>) -> String {
    let [from, to] = [from, to].map(|value| match value {
        Some(value) => shell_word(value.strip_prefix("ref: ").unwrap_or(short_object_id(value))),
        None => "nothing".to_owned(),
    });
    format!("{} from {from} to {to}", shell_word(name))
}

fn short_object_id(id: &str) -> &str {
    id.get(..10).unwrap_or(id)
}
