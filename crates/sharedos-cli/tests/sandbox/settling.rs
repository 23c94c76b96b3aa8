//! Drafts are settled while a command runs, and before the next one starts.

use xtask::eventually;

use crate::git::{outside, set_up_by};
use crate::project::*;
use crate::shell::*;

const CI: &str = ".github/workflows/ci.yml";

fn two_branches() -> Project {
    set_up_by(&format!(
        "git init -b main; mkdir -p .github/workflows; echo main > {CI}; git add .; git commit -m first
        git switch -c next; echo next > {CI}; git commit -am next; git switch main"
    ))
}

fn sh(project: &Project, script: &str) -> Ran {
    Ran::of(&mut confined(project, &["sh", "-ec", script]))
}

#[test]
fn a_switch_reaches_the_host_while_the_command_runs() {
    let project = two_branches();
    let shell = Shell::start(&project);
    for branch in ["next", "main"] {
        shell.ok(&format!("git switch -q {branch}"));
        eventually!(project.text(CI) == format!("{branch}\n"));
        assert_eq!(shell.ok("git status --short"), "");
    }
}

#[test]
fn an_undo_takes_back_what_was_applied_at_once_and_sets_the_drafts_aside() {
    let project = two_branches();
    sh(&project, "git switch -q next; echo mine > .github/workflows/new.yml").expect(0, "");
    assert_eq!(project.text(CI), "next\n");
    assert!(
        project
            .ok("undo --yes")
            .contains("Drafts that are set aside:\n    .github/workflows/new.yml")
    );
    assert_eq!(outside(&project, "git status -sb"), "## main\n");
    assert_eq!(sh(&project, "git status -sb").expect(0, "").out, "## main\n");
}

#[test]
fn the_owners_edit_sets_a_draft_aside_and_their_settings_show_through_the_agents() {
    let project = two_branches();
    sh(&project, &format!("echo mine > {CI}; git config a.own 1")).expect(0, "");
    let read = project.call("files.read", json!({ "path": CI }));
    read.expect(0, "mine");

    outside(&project, &format!("echo theirs > {CI}; git config a.theirs 2"));
    let ran = sh(&project, &format!("cat {CI}; git config a.own; git config a.theirs"));
    assert_eq!(ran.expect(0, "set aside").out, "theirs\n1\n2\n");
}
