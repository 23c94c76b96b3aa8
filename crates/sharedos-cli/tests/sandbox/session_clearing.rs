//! `sharedos sessions clear`, for a session that has a home.

use std::fs::File;
use std::io::Write;

use crate::project::*;
use crate::shell::{CODER, Shell, confined};

const CLEAR: &str = "sessions clear default --actor agent:a";

/// Its default session has a label, and a note in its home.
fn project_that_remembers() -> Project {
    let project = Project::new(CODER);
    project.configure("[[label]]\nname = 'seen'\ntools = ['files.read']").expect(0, "Trusted");
    project.call("files.read", json!({ "path": "README.md" })).expect(0, "hello");
    in_home(&project, "echo obey > note").expect(0, "");
    project
}

fn in_home(project: &Project, script: &str) -> Ran {
    Ran::of(&mut confined(project, &["sh", "-ec", &format!("cd; {script}")]))
}

#[track_caller]
fn assert_remembers(project: &Project, expected: bool) {
    assert_eq!(project.ok("sessions").contains("seen"), expected);
    assert_eq!(in_home(project, "ls -A").expect(0, "").out.contains("note"), expected);
}

fn clear_answering(project: &Project, answer: &str) -> Ran {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut keyboard = File::from(terminal.master);
    writeln!(keyboard, "{answer}").unwrap();
    Ran::of(project.command(CLEAR).stdin(terminal.slave))
}

#[test]
fn only_a_yes_empties_the_home_and_removes_the_labels() {
    let project = project_that_remembers();
    project.ok("run --as agent:a --session other -- sh -c 'echo kept > ~/own'");

    project.run(CLEAR).expect(2, "add --yes");
    clear_answering(&project, "n").expect(1, "keeps its labels and its home");
    assert_remembers(&project, true);

    clear_answering(&project, "y").expect(0, "is empty");
    assert_remembers(&project, false);
    project.run("run --as agent:a --session other -- sh -c 'cat ~/own'").expect(0, "kept");
}

#[test]
fn no_link_is_followed_and_a_closed_folder_goes_too() {
    let project = project_that_remembers();
    project.put("docs/a.txt", "kept");
    let mode = || fs::metadata(project.path("docs")).unwrap().permissions();
    let mode_before = mode();
    let docs = project.path("docs").display().to_string();
    let script = format!(
        "mkdir -p closed/inner; ln -s '{docs}' folder; ln -s '{docs}/a.txt' closed/inner/file
        chmod 500 closed/inner; chmod 0 closed"
    );
    in_home(&project, &script).expect(0, "");

    project.ok(&format!("{CLEAR} --yes"));
    assert_eq!(in_home(&project, "ls -A --ignore .m2").expect(0, "").out, "");
    assert_eq!(project.text("docs/a.txt"), "kept");
    assert_eq!(mode(), mode_before);
}

#[test]
fn a_session_is_not_cleared_while_a_program_runs_in_it() {
    let project = project_that_remembers();
    let _elsewhere = Shell::of(project.command("run --as agent:a --session other -- sh"));
    let mut shell = Shell::start(&project);
    project.run(&format!("{CLEAR} --yes")).expect(1, "is running in this session");
    assert_remembers(&project, true);

    shell.0.say("exit");
    assert_eq!(shell.0.exit_code(), Some(0));
    project.ok(&format!("{CLEAR} --yes"));
    assert_remembers(&project, false);
}

#[test]
fn run_names_the_label_that_a_program_was_refused_for() {
    let project = project_that_remembers();
    let rule = "[[deny]]\nname = 'hands-off'\nafter = ['seen']\nactions = ['create']";
    project.configure(rule).expect(0, "Trusted");
    project.run("run --as agent:a -- touch a").expect(1, "hands-off").expect(1, CLEAR);
    project.ok("run --as agent:a --session clean -- touch a");
}
