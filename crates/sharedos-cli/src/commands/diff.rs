//! `sharedos diff`

mod binary;
mod drafts;
mod files;
mod patch;
mod printer;

use std::io;

use anstyle::Style;
use serde_json::{Value, json};
use sharedos_host::journal::{Diff, FileDiff, Selection};
use sharedos_host::{Commits, Host, ProtectedCommit, comparison, wording};

use self::files::{file_as_json, write_files};
use self::printer::{NOTE, Printer};
use super::changes::{self, NOTHING_FITS};
use crate::failure::Result;
use crate::{args, pager, show};

const LINES_OF_A_LIST: usize = 20;

pub(super) async fn run(host: &Host, options: args::Diff, json: bool) -> Result {
    let selection = changes::selection(host, &options.selectors)?;
    if options.drafts {
        return show_drafts(host, &selection, options.stat, json).await;
    }
    let mut diff = host.diff(&selection).await?;
    let protected = host.protected_commits(&diff).await?;
    let commits = host.commits_in(&diff).await?;
    diff.files.sort_by_cached_key(comparison::rank);
    if json {
        return Ok(show::json(&as_json(&diff, &commits, &protected))?);
    }
    if diff.entries.is_empty() {
        note!("{NOTHING_FITS}");
        return Ok(());
    }
    Ok(pager::page(&host.settings().programs(), |stream| {
        let mut printer = Printer::new(stream);
        // `git apply` passes over all that comes before the first file.
        let lines = [summary(&diff, &commits), wording::protected_commits(&protected)];
        lines.iter().flatten().try_for_each(|line| printer.line(NOTE, line))?;
        if diff.files.is_empty() {
            return printer.line(Style::new(), "No file differs in the end.");
        }
        write_files(&mut printer, &diff.files, options.stat)
    })?)
}

async fn show_drafts(host: &Host, selection: &Selection, stat: bool, json: bool) -> Result {
    let all = host.drafts(selection).await?;
    if json {
        return Ok(show::json(&all.iter().map(drafts::as_json).collect::<Value>())?);
    }
    if all.is_empty() {
        note!("There are no drafts.");
        return Ok(());
    }
    let programs = host.settings().programs();
    Ok(pager::page(&programs, |stream| {
        drafts::write(&mut Printer::new(stream).for_drafts(), &all, stat)
    })?)
}

/// The patch of `files` in colour, with all that a terminal would act on spelled out.
pub(super) fn patch_to_read(files: &[FileDiff]) -> io::Result<String> {
    let mut patch = Vec::new();
    let mut printer = Printer::to_read(&mut patch).for_drafts();
    files.iter().try_for_each(|file| patch::write(&mut printer, file))?;
    Ok(String::from_utf8_lossy(&patch).into_owned())
}

/// All that a patch cannot say. No line begins with words that an agent chose.
fn summary(diff: &Diff, commits: &[Option<Commits>]) -> Vec<String> {
    let lines = [
        wording::entries(&diff.entries, LINES_OF_A_LIST),
        wording::moved_refs(diff, commits, LINES_OF_A_LIST),
        wording::unlisted(diff, LINES_OF_A_LIST),
    ];
    lines.into_iter().flatten().map(changes::printed).collect()
}

fn as_json(diff: &Diff, commits: &[Option<Commits>], protected: &[ProtectedCommit]) -> Value {
    let refs = diff.refs.iter().zip(commits).map(|(moved, commits)| {
        json!({ "name": moved.name, "before": moved.before, "after": moved.after, "commits": commits })
    });
    json!({
        "entries": diff.entries,
        "files": diff.files.iter().map(file_as_json).collect::<Value>(),
        "refs": refs.collect::<Value>(),
        "protectedCommits": protected,
        "staged": diff.staged,
        "git": diff.git,
        "skipped": diff.skipped,
    })
}
