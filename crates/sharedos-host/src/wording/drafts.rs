//! Drafts, and commits that hold changes to protected files.

use sharedos_admin::text::{list, no_backticks, safe, shell_word};
use sharedos_files::journal::{Applied, Settled, Standing};
use sharedos_ports::Id;

use super::grants;
use crate::changes::ProtectedCommit;
use crate::drafts::Rejected;

const MAX_PATHS_NAMED: usize = 5;
const MAX_COMMITS_NAMED: usize = 20;

/// A line for each thing that a person should know of a session's drafts after a command.
pub fn settled(settled: &Settled) -> Vec<String> {
    let mut lines = Vec::new();
    for aside in &settled.set_aside {
        lines.push(format!(
            "Someone else has changed {}, so the agent's draft was set aside. \
             See it with `sharedos diff {}`.",
            paths(&aside.paths),
            shell_word(&aside.id)
        ));
    }
    if !settled.out_of_step.is_empty() {
        lines.push(format!(
            "The agent's git checked out {} from another commit than the one that is checked out now. \
             Compare with `git diff HEAD`.",
            paths(&Vec::from_iter(settled.out_of_step.iter().cloned()))
        ));
    }
    for folder in &settled.unfinished_rebases {
        lines.push(format!(
            "A rebase is unfinished in {}, and only this session's git knows of it. \
             Continue or abort it there.",
            shell_word(folder)
        ));
    }
    let with = |standing| Vec::from_iter(settled.with(standing).map(|draft| draft.path.clone()));
    if let listed @ [_, ..] = &*with(Standing::Listed) {
        lines.push(format!("Only the agent sees its own {}.", paths(listed)));
    }
    if let offered @ [_, ..] = &*with(Standing::Offered) {
        lines.push(format!("Changes to protected files wait as drafts: {}.", paths(offered)));
    }
    lines
}

/// The commands that review and answer the request `id`, which offers drafts.
pub fn how_to_answer(id: &Id) -> String {
    let id = grants::id(id);
    format!(
        "Review them with `sharedos diff --drafts`, \
         then run `sharedos approve {id}` or `sharedos reject {id}`."
    )
}

/// Which drafts were written, and how to take that back.
pub fn applied(applied: &Applied) -> String {
    let what = format!("Applied {}.", paths(&applied.paths));
    match &applied.id {
        Some(id) => format!("{what} To take this back, run `sharedos undo {}`.", shell_word(id)),
        None => what,
    }
}

/// A line for each thing that rejecting drafts has done, or has left for the person to do.
pub fn rejected(rejected: &Rejected) -> Vec<String> {
    let mut lines = Vec::new();
    if !rejected.dropped.is_empty() {
        lines.push(format!("Dropped the drafts of {}.", paths(&rejected.dropped)));
    }
    if !rejected.put_back.is_empty() {
        lines.push(format!("Put back {}.", paths(&rejected.put_back)));
    }
    lines.extend(protected_commits(&rejected.commits));
    lines.extend(rejected.entries().into_iter().map(shell_word).map(|entry| {
        format!("To undo the run {entry}, with its commits, run `sharedos undo {entry}`.")
    }));
    lines
}

/// A line for each of the first commits, and one that says why they matter.
pub fn protected_commits(commits: &[ProtectedCommit]) -> Vec<String> {
    let line = |ProtectedCommit { commit, paths: changed, .. }: &ProtectedCommit| {
        let (id, subject) = (safe(format_args!("{:.10}", commit.id)), &commit.subject);
        format!(
            "The commit {id} {} changes the protected {}.",
            no_backticks(safe(format_args!("{subject:?}"))),
            paths(changed)
        )
    };
    let mut lines: Vec<_> = commits.iter().take(MAX_COMMITS_NAMED).map(line).collect();
    if let more @ 1.. = commits.len() - lines.len() {
        lines.push(format!("So do {more} more."));
    }
    if !lines.is_empty() {
        lines.push("Your own git writes such a change at a checkout, approved or not.".to_owned());
    }
    lines
}

fn paths(all: &[String]) -> String {
    let named = no_backticks(list(all.iter().take(MAX_PATHS_NAMED).map(shell_word), ", "));
    match all.len().saturating_sub(MAX_PATHS_NAMED) {
        0 if all.is_empty() => "nothing".to_owned(),
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
