//! The plan of an undo, and how it went.

use sharedos_admin::text::{safe, shell_word};
use sharedos_files::journal::{Action, Key, Left, Obstacle, Restore, UndoPlan, Undone};

use super::changes::{Line, at_most, count, entries, ref_move, skipped};

/// No list has more than `most` lines. If there is such a limit, git's own files are only counted.
pub fn undo_plan(plan: &UndoPlan, most: usize) -> Vec<Line> {
    let mut lines = Vec::from_iter(surprise(plan).map(|it| Line::Surprise(it.to_owned())));
    lines.extend(entries(&plan.entries, most));
    if plan.entries.iter().any(|entry| entry.is_running) {
        lines.push(Line::Remark("What is still running can change these files again.".to_owned()));
    }

    if !plan.restores.is_empty() {
        lines.push(Line::Heading("Goes back".to_owned()));
        lines.extend(restores(&plan.restores, most));
    } else if plan.left.is_empty() && plan.drafts.is_empty() {
        lines.push(Line::Remark("All that can go back is as it was.".to_owned()));
    }
    if !plan.drafts.is_empty() {
        lines.push(Line::Heading("Drafts that are set aside".to_owned()));
        lines.extend(at_most(most, plan.drafts.iter().map(shell_word).map(Line::Item)));
    }
    lines.extend(left("Stays as it is", &plan.left, most));
    lines.extend(skipped(&plan.skipped, most));
    lines
}

/// What was planned and not done, and how to take the undo back. Commands stand between backticks.
pub fn undone(undone: &Undone, most: usize) -> Vec<Line> {
    let mut lines = left("Not restored after all", &undone.left, most);
    match &undone.id {
        Some(id) if undone.is_finished => {
            let done = match undone.left.len() {
                0 => "Undone".to_owned(),
                left => format!("Undone but for {}", count(left, "change")),
            };
            let id = shell_word(id);
            lines.push(Line::Remark(format!(
                "{done}. To take this back, run `sharedos undo {id}`."
            )));
        }
        None if undone.is_finished && undone.left.is_empty() => {
            lines.push(Line::Remark("Undone.".to_owned()));
        }
        _ => {}
    }
    for id in undone.set_aside.iter().map(shell_word) {
        lines.push(Line::Remark(format!(
            "To write the drafts that were set aside to your own files, run `sharedos undo {id}`."
        )));
    }
    lines
}

/// Why the undo counts as failed, if it does.
pub fn undo_failure(undone: &Undone) -> Option<&'static str> {
    if !undone.is_finished {
        return Some("the undo ran out of space; free some, and run `sharedos undo` to finish it");
    }
    (!undone.left.is_empty()).then_some("not all that was planned could be restored")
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

fn restores(restores: &[Restore], most: usize) -> Vec<Line> {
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
        lines.push(Line::Item(format!("restore  git's index for {}", count(staged, "path"))));
    }
    if let own @ 1.. = in_git.len() - staged {
        lines.push(Line::Item(format!("restore  {} in .git", count(own, "path"))));
    }
    lines
}

fn restore_line(restore: &Restore) -> Line {
    let (verb, what) = match (&restore.key, restore.action) {
        (Key::Ref(name), _) => {
            let (from, to) = restore.values();
            ("move", ref_move(name, from, to))
        }
        (key, Action::Recreate) => ("restore", name_of(key)),
        (key, Action::Revert) => ("revert", name_of(key)),
        (key, Action::Remove) => ("remove", name_of(key)),
    };
    let slash = if restore.is_folder { "/" } else { "" };
    let how_far = if restore.is_partial { "  only as far as someone else's change" } else { "" };
    Line::Item(format!("{verb:<7}  {what}{slash}{how_far}"))
}

/// The files that a person works on come first.
fn left(heading: &str, left: &[Left], most: usize) -> Vec<Line> {
    let mut left = Vec::from_iter(left);
    left.sort_by_key(|left| left.key.in_work_tree().is_none());
    let item = |it: &Left| Line::Item(format!("{}  {}", name_of(&it.key), why(&it.obstacle)));
    let mut lines = Vec::from_iter((!left.is_empty()).then(|| Line::Heading(heading.to_owned())));
    lines.extend(at_most(most, left.into_iter().map(item)));
    lines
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
