//! The net changes of an entry, within bounds that keep its page quick.

use std::time::{Duration, Instant};

use maud::{Markup, html};
use sharedos_host::comparison::{Rank, rank};
use sharedos_host::journal::{FileDiff, Selection};
use sharedos_host::text::shell_word;
use sharedos_host::wording::{self, Line};
use sharedos_host::{Error, ErrorKind, Host, LogEntry, Result};
use sharedos_ports::Digest;

use super::diff::{self, Shown};
use super::entry::{accesses, link};
use super::fields::Fields;
use super::page::{command, problem};
use super::text::{code, sentence, text};

/// Once any of these three is reached, the files that remain are only named.
const MAX_FILES_COMPARED: usize = 100;
const MAX_BYTES_OF_MARKUP: usize = 1 << 20;
const TIME_FOR_ALL_FILES: Duration = Duration::from_secs(1);
const MAX_FILES_NAMED: usize = 500;
const LINES_OF_A_LIST: usize = 20;

/// The journal's part of `entry`.
pub(super) fn selection(entry: &LogEntry) -> Result<Selection> {
    let mut selection = Selection::default();
    // With no id, a selection would take the latest entry.
    let id = entry.id.clone().ok_or_else(|| Error::invalid("this entry changed no file"))?;
    selection.id = Some(id);
    Ok(selection)
}

/// Where the journal has nothing, it says why, and lists what the trail has.
pub(super) async fn of(host: &Host, entry: &LogEntry, asked: &Fields) -> Markup {
    if !entry.has_a_change() {
        return html! {};
    }
    let why = if host.project().is_embedded() {
        html! { p.notice { "This is an embedder's store. Its program has the files, so the console can neither show nor undo their changes." } }
    } else {
        match kept(host, entry, asked).await {
            Ok(changes) => return changes,
            Err(error) if error.kind() == ErrorKind::NotFound && has_only_drafts(entry) => html! {
                p.notice {
                    "It only made drafts, which changed none of your files. Any that need your answer are in "
                    a href="requests" { "Requests" } ", and applying them makes an entry of its own."
                }
            },
            Err(error) if error.kind() == ErrorKind::NotFound => html! {
                p.notice {
                    "Its changes are not kept, so they can be neither shown nor undone. "
                    "They have expired, were made on another machine, or were all in caches or other skipped folders."
                }
            },
            Err(error) if error.kind() == ErrorKind::Invalid => {
                html! { p.notice { (sentence(error)) } }
            }
            Err(error) => problem(error),
        }
    };
    html! {
        h2 { "What it changed" }
        (why)
        (accesses(host, "changed", "Files that it changed", &entry.changes))
        @for (folder, count) in entry.counted_changes.iter().take(LINES_OF_A_LIST) {
            p.faint { (text(wording::counted_changes(folder, *count))) }
        }
        @if let more @ 1.. = entry.counted_changes.len().saturating_sub(LINES_OF_A_LIST) {
            p.faint { "and changes in " (wording::count(more, "more folder")) }
        }
    }
}

fn has_only_drafts(entry: &LogEntry) -> bool {
    let changes = &entry.changes.listed;
    let is_all_listed = entry.changes.more == 0 && entry.counted_changes.is_empty();
    is_all_listed && !changes.is_empty() && changes.iter().all(|it| it.action.as_str() == "draft")
}

async fn kept(host: &Host, entry: &LogEntry, asked: &Fields) -> Result<Markup> {
    let mut selection = selection(entry)?;
    selection.paths.extend(asked.optional::<String>("path")?);
    let mut diff = host.diff(&selection).await?;
    let (commits, protected) =
        (host.commits_in(&diff).await?, host.protected_commits(&diff).await?);
    let (all, count) = (std::mem::take(&mut diff.files), diff.entries.len());
    let whole = command(host, &format!("diff {}", shell_word(selection.id.unwrap_or_default())));
    let (number, fields) = (all.len(), asked.clone());
    let files = tokio::task::spawn_blocking(move || files(all, &fields, &whole));
    let files = files.await.map_err(Error::failed)?;
    let unlisted = wording::unlisted(&diff, LINES_OF_A_LIST);
    let counted: u64 = diff.git.values().chain(diff.skipped.values()).sum();
    Ok(html! {
        div.heading.changes {
            h2 { "What it changed" span.faint { " · " (wording::count(number, "file")) } }
            @if asked.has("path") {
                a href=(link(asked, "entry", &[])) { "Show all files" }
            } @else if count > 0 {
                a.button href=(link(asked, "undo", &[])) { "Undo…" }
            }
        }
        @if let remarks = wording::protected_commits(&protected) && !remarks.is_empty() {
            p.notice.warn { (text(remarks.join(" "))) }
        }
        (lines(&wording::moved_refs(&diff, &commits, LINES_OF_A_LIST)))
        @if number == 0 { p.faint { "No file that is kept differs in the end." } }
        (files)
        @if !unlisted.is_empty() {
            details.fold #unlisted {
                summary { "Caches and .git" @if counted > 0 { span.faint { " · " (counted) " changed" } } }
                (lines(&unlisted))
            }
        }
    })
}

/// Those that a person wrote come first, and the others are folded. `whole` is the command that
/// prints them all. It blocks.
fn files(all: Vec<FileDiff>, asked: &Fields, whole: &Markup) -> Markup {
    let started = Instant::now();
    // Ranking opens each file, so it too stops in time.
    let is_in_time = || started.elapsed() < TIME_FOR_ALL_FILES / 2;
    let ranked = |file| (if is_in_time() { rank(&file) } else { Rank::Written }, file);
    let mut ranked: Vec<_> = all.into_iter().map(ranked).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let (mut shown, mut rest) = (html! {}, ranked.iter());
    for (rank, file) in rest.by_ref().take(MAX_FILES_COMPARED) {
        shown.0.push_str(&folded(file, *rank == Rank::Written || asked.has("path"), whole).0);
        if shown.0.len() > MAX_BYTES_OF_MARKUP || started.elapsed() > TIME_FOR_ALL_FILES {
            break;
        }
    }
    html! {
        @if rest.len() > 0 {
            p.notice {
                "The lines of " (wording::count(rest.len(), "file")) " are left out, and their names are below. "
                (whole) " prints all of it."
            }
        }
        (shown)
        @if rest.len() > 0 {
            details.fold #others {
                summary { (wording::count(rest.len(), "more file")) }
                ul.rows {
                    @for (_, file) in rest.by_ref().take(MAX_FILES_NAMED) {
                        li { a.plain href=(link(asked, "entry", &[("path", &file.path)])) { (diff::heading(file)) } }
                    }
                    @if rest.len() > 0 { li.faint { "and " (rest.len()) " more, which are not named here" } }
                }
            }
        }
    }
}

fn folded(file: &FileDiff, is_open: bool, whole: &Markup) -> Markup {
    match Shown::of(file) {
        Ok(Shown { heading, lines }) => html! {
            details.diff id=(format!("file-{:.16}", Digest::of_bytes(&file.path))) open[is_open] {
                summary.name { (heading) }
                (lines)
            }
        },
        Err(why) => html! {
            div.diff {
                div.name { (diff::heading(file)) }
                div.remark { "Its lines are not shown: " (text(why)) ". See " (whole) "." }
            }
        },
    }
}

/// A summary or a plan. The page itself says which entry it is about.
pub(super) fn lines(lines: &[Line]) -> Markup {
    let is_item = |line: &Line| matches!(line, Line::Item(_));
    html! {
        @for group in lines.chunk_by(|a, b| is_item(a) && is_item(b)) {
            @match group {
                [Line::Surprise(it)] => p.notice.warn { (text(it)) },
                [Line::Remark(it)] => p { (text(it)) },
                [Line::Heading(it)] => h2 { (text(it)) },
                [Line::Entry(_)] => {},
                items => ul.rows { @for line in items { @if let Line::Item(it) = line { li { (code(it)) } } } },
            }
        }
    }
}
