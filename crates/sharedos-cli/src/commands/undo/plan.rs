//! The plan of an undo, in words.

use sharedos_host::journal::{Action, Key, Left, Obstacle, Restore, UndoPlan};
use sharedos_host::text::{safe, shell_word};

use crate::commands::changes::{self, at_most, count};
use crate::show::BOLD;

/// No list has more than `most` lines. If there is such a limit, git's own files are only counted.
pub(super) fn lines(plan: &UndoPlan, most: usize) -> Vec<String> {
    let mut lines = Vec::from_iter(surprise(plan).map(|it| format!("{BOLD}{it}{BOLD:#}")));
    let entries = plan.entries.iter().map(|entry| format!("Entry {}", changes::entry_line(entry)));
    lines.extend(at_most(most, entries));
    if plan.entries.iter().any(|entry| entry.is_running) {
        lines.push("What is still running can change these files again.".to_owned());
    }

    if !plan.restores.is_empty() {
        lines.push("Goes back:".to_owned());
        lines.extend(restores(&plan.restores, most));
    } else if plan.left.is_empty() && plan.drafts.is_empty() {
        lines.push("All that can go back is as it was.".to_owned());
    }
    if !plan.drafts.is_empty() {
        lines.push("Drafts that are set aside:".to_owned());
        lines.extend(at_most(
            most,
            plan.drafts.iter().map(|path| format!("    {}", shell_word(path))),
        ));
    }
    if !plan.left.is_empty() {
        lines.push("Stays as it is:".to_owned());
        lines.extend(left(&plan.left, most));
    }
    lines.extend(at_most(most, changes::skipped_lines(&plan.skipped)));
    lines
}

/// What someone who types `undo` a second time may not expect.
fn surprise(plan: &UndoPlan) -> Option<&'static str> {
    if plan.resumes {
        return Some("This finishes an undo that was interrupted.");
    }
    if plan.entries.iter().any(|entry| entry.sets_aside) {
        return Some("This writes an agent's drafts, which were set aside, to your own files.");
    }
    let undos = plan.entries.iter().filter(|entry| entry.undoes.is_some()).count();
    match undos {
        0 => None,
        _ if undos == plan.entries.len() => {
            Some("This takes back an undo, so the changes that it undid return.")
        }
        _ => Some("This takes back an undo, among other entries."),
    }
}

fn restores(restores: &[Restore], most: usize) -> Vec<String> {
    let (mut files, mut folders, mut refs, mut in_git) = (vec![], vec![], vec![], vec![]);
    for restore in restores {
        match &restore.key {
            Key::Ref(_) => refs.push(restore),
            key if key.in_work_tree().is_none() => in_git.push(restore),
            _ if restore.is_folder => folders.push(restore),
            _ => files.push(restore),
        }
    }
    let mut lines = at_most(most, files.into_iter().chain(folders).map(restore_line));
    lines.extend(at_most(most, refs.into_iter().map(restore_line)));
    if most == usize::MAX {
        lines.extend(in_git.into_iter().map(restore_line));
        return lines;
    }
    let staged = in_git.iter().filter(|it| matches!(it.key, Key::Staged(_))).count();
    if staged > 0 {
        lines.push(format!("    restore  git's index for {}", count(staged, "path")));
    }
    if let own @ 1.. = in_git.len() - staged {
        lines.push(format!("    restore  {} in .git", count(own, "path")));
    }
    lines
}

fn restore_line(restore: &Restore) -> String {
    let (verb, what) = match (&restore.key, restore.action) {
        (Key::Ref(name), _) => {
            let (from, to) = restore.values();
            ("move", changes::ref_move(name, from, to))
        }
        (key, Action::Recreate) => ("restore", name_of(key)),
        (key, Action::Revert) => ("revert", name_of(key)),
        (key, Action::Remove) => ("remove", name_of(key)),
    };
    let slash = if restore.is_folder { "/" } else { "" };
    let how_far = if restore.is_partial { "  only as far as someone else's change" } else { "" };
    format!("    {verb:<7}  {what}{slash}{how_far}")
}

/// The files that a person works on come first.
pub(super) fn left(left: &[Left], most: usize) -> Vec<String> {
    let mut left = Vec::from_iter(left);
    left.sort_by_key(|left| left.key.in_work_tree().is_none());
    at_most(most, left.iter().map(|it| format!("    {}  {}", name_of(&it.key), why(&it.obstacle))))
}

fn why(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::ChangedSince => "someone has changed it since".to_owned(),
        Obstacle::BranchMoved => {
            "it belongs to the current branch, which cannot go back".to_owned()
        }
        Obstacle::NotKept => "its earlier content was not kept".to_owned(),
        Obstacle::Failed(error) => safe(error),
    }
}

fn name_of(key: &Key) -> String {
    match key {
        Key::Staged(path) => format!("{} in git's index", shell_word(path)),
        Key::Path(name) | Key::Ref(name) => shell_word(name),
    }
}
