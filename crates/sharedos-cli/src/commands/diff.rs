//! `sharedos diff`

mod binary;
mod comparison;
mod order;
mod patch;
mod printer;

use std::io;

use anstyle::Style;
use serde_json::{Value, json};
use sharedos_host::journal::{Diff, FileDiff, Version};
use sharedos_host::text::{safe, shell_word};
use sharedos_host::{Commits, Host, wording};
use unicode_width::UnicodeWidthStr;

use self::comparison::Size;
use self::printer::{ADDED, NOTE, Printer, REMOVED};
use super::changes::{self, NOTHING_FITS, at_most, count};
use crate::failure::Result;
use crate::{args, pager, show};

const LINES_OF_A_LIST: usize = 20;
const WIDEST_NAME_COLUMN: usize = 60;

pub(super) async fn run(host: &Host, options: args::Diff, json: bool) -> Result {
    let mut diff = host.diff(&changes::selection(host, &options.selectors)?).await?;
    let commits = host.commits_in(&diff).await?;
    diff.files.sort_by_cached_key(order::rank);
    if json {
        return Ok(show::json(&as_json(&diff, &commits))?);
    }
    if diff.entries.is_empty() {
        note!("{NOTHING_FITS}");
        return Ok(());
    }
    Ok(pager::page(&host.settings().programs(), |stream| {
        let mut printer = Printer::new(stream);
        // `git apply` passes over all that comes before the first file.
        summary(&diff, &commits).iter().try_for_each(|line| printer.line(NOTE, line))?;
        if diff.files.is_empty() {
            return printer.line(Style::new(), "No file differs in the end.");
        }
        printer.line(Style::new(), "")?;
        if options.stat {
            return write_sizes(&mut printer, &diff.files);
        }
        diff.files.iter().try_for_each(|file| patch::write(&mut printer, file))
    })?)
}

/// All that a patch cannot say. No line begins with words that an agent chose.
fn summary(diff: &Diff, commits: &[Option<Commits>]) -> Vec<String> {
    let entries = diff.entries.iter().map(|entry| format!("Entry {}", changes::entry_line(entry)));
    let mut lines = at_most(LINES_OF_A_LIST, entries);

    let mut refs: Vec<_> = diff.refs.iter().zip(commits).collect();
    refs.sort_by_key(|(_, commits)| commits.is_none());
    for (moved, commits) in refs.iter().take(LINES_OF_A_LIST) {
        let (from, to) = (moved.before.as_deref(), moved.after.as_deref());
        lines.push(format!("Moved {}", changes::ref_move(&moved.name, from, to)));
        let Some(Commits { listed, has_more, .. }) = commits else { continue };
        for commit in listed {
            let id = changes::short_object_id(&commit.id);
            lines.push(format!("    commit {} {}", safe(id), safe(&commit.subject)));
        }
        lines.extend(has_more.then(|| "    and earlier commits".to_owned()));
    }
    if let more @ 1.. = refs.len().saturating_sub(LINES_OF_A_LIST) {
        lines.push(format!("Moved {}", count(more, "more ref")));
    }

    if !diff.staged.is_empty() {
        lines.push(format!("Changed git's index for {}", count(diff.staged.len(), "path")));
    }
    let in_git = diff.git.iter().map(|(folder, files)| wording::counted_changes(folder, *files));
    lines.extend(at_most(LINES_OF_A_LIST, in_git.map(|it| format!("Not shown: {it}"))));
    lines.extend(at_most(LINES_OF_A_LIST, changes::skipped_lines(&diff.skipped)));
    lines
}

fn status(file: &FileDiff) -> &'static str {
    match (file.before.exists(), file.after.exists()) {
        (false, _) => "created",
        (_, false) => "deleted",
        _ => "changed",
    }
}

fn write_sizes(printer: &mut Printer<'_>, files: &[FileDiff]) -> io::Result<()> {
    let names: Vec<_> = files.iter().map(|file| shell_word(&file.path)).collect();
    let widths = names.iter().map(|name| name.width());
    let column = widths.filter(|width| *width <= WIDEST_NAME_COLUMN).max().unwrap_or_default();
    let (green, red) = (printer.style(ADDED), printer.style(REMOVED));
    let (mut all_added, mut all_removed) = (0, 0);
    for (file, name) in files.iter().zip(&names) {
        let size = match Size::of(file) {
            Ok(Size::Lines { added, removed }) => {
                (all_added, all_removed) = (all_added + added, all_removed + removed);
                format!("{green}+{added}{green:#} {red}-{removed}{red:#}")
            }
            Ok(Size::Binary) => "binary".to_owned(),
            Err(omission) => omission.to_string(),
        };
        let padding = " ".repeat(column.saturating_sub(name.width()));
        printer.line(Style::new(), &format!("{}  {name}{padding}  {size}", status(file)))?;
    }
    let (files, added) = (count(files.len(), "file"), count(all_added, "line"));
    printer.line(Style::new(), &format!("{files}, {added} added, {all_removed} removed"))
}

fn as_json(diff: &Diff, commits: &[Option<Commits>]) -> Value {
    let refs = diff.refs.iter().zip(commits).map(|(moved, commits)| {
        json!({ "name": moved.name, "before": moved.before, "after": moved.after, "commits": commits })
    });
    json!({
        "entries": diff.entries,
        "files": diff.files.iter().map(file_as_json).collect::<Value>(),
        "refs": refs.collect::<Value>(),
        "staged": diff.staged,
        "git": diff.git,
        "skipped": diff.skipped,
    })
}

fn file_as_json(file: &FileDiff) -> Value {
    let version = |version: &Version| match version.link_target() {
        Some(target) => json!({ "link": target.to_string_lossy() }),
        None if version.exists() => {
            let mode = version.mode().map(|mode| format!("{mode:o}"));
            json!({ "mode": mode, "size": version.size() })
        }
        None => Value::Null,
    };
    let size = Size::of(file);
    let lines = match size {
        Ok(Size::Lines { added, removed }) => json!({ "added": added, "removed": removed }),
        _ => Value::Null,
    };
    json!({
        "path": file.path,
        "status": status(file),
        "before": version(&file.before),
        "after": version(&file.after),
        "lines": lines,
        "isBinary": matches!(size, Ok(Size::Binary)),
        "notCompared": size.err().map(|omission| omission.to_string()),
        "hasOtherAuthors": file.has_other_authors,
    })
}
