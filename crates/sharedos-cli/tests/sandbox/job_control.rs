//! Ctrl-Z, `fg` and `bg`, under a shell that has job control.

use xtask::eventually;

use crate::project::*;
use crate::pty::Terminal;
use crate::shell::CODER;

const RUN: &str = "sharedos run --as agent:a -- sh program";

/// A shell that runs `line`, says in which mode it got the terminal back, and runs what is typed.
fn as_a_job(project: &Project, line: &str) -> Terminal {
    let script = format!(
        "set -m; before=$(stty -g); {line}
        test $(stty -g) = $before && echo restored; read next; eval \"$next\""
    );
    Terminal::start(project.program("setsid"), &script)
}

/// The states of the processes that have `word` as an argument.
fn states_of(word: &str) -> String {
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let state = |process: std::path::PathBuf| {
        let words = fs::read_to_string(process.join("cmdline")).ok()?;
        let stat = fs::read_to_string(process.join("stat")).ok()?;
        words.split('\0').any(|it| it == word).then(|| stat.rsplit(") ").next()?.chars().next())?
    };
    processes.filter_map(state).collect()
}

#[test]
fn ctrl_z_suspends_a_program_and_fg_brings_it_back_at_the_new_size() {
    let project = Project::new(CODER);
    project.put("program", "echo ready; read name; echo hello $name; stty size");
    // The shell in between has to stop as well.
    let mut terminal = as_a_job(&project, &format!("sh -c '{RUN}; exit $?'"));
    terminal.shows("ready\r\n");
    terminal.press("\x1a");
    terminal.shows("restored\r\n");
    terminal.resize(30, 100);
    terminal.press("fg\rAna\r");
    terminal.shows("hello Ana\r\n30 100\r\n");
    terminal.shows("status 0\r\n");
}

#[test]
fn a_program_in_raw_mode_can_stop_itself() {
    for stop in ["-TSTP 0", "-STOP $$"] {
        let project = Project::new(CODER);
        let key = "head -c 1 | od -An -tx1";
        let program = format!("stty raw; echo ready; {key}; kill {stop}; echo back; {key}");
        project.put("program", program);
        let mut terminal = as_a_job(&project, RUN);
        terminal.shows("ready");
        terminal.press("\x1a");
        assert!(terminal.shows("restored\r\n").contains(" 1a"));
        terminal.press("fg\r");
        terminal.shows("back");
        terminal.press("\x03");
        terminal.shows(" 03");
        terminal.shows("status 0\r\n");
    }
}

#[test]
fn all_that_is_inside_stops_too_and_bg_lets_it_go_on() {
    for (index, line) in [RUN, &format!("{RUN} </dev/null")].into_iter().enumerate() {
        let project = Project::new(CODER);
        let mark = format!("600.{}{index}", std::process::id());
        project.put("program", format!("setsid sleep {mark} & echo ready; wait"));
        let mut terminal = as_a_job(&project, line);
        terminal.shows("ready");
        eventually!(states_of(&mark) == "S");
        terminal.press("\x1a");
        terminal.shows("restored\r\n");
        eventually!(states_of(&mark) == "T");
        terminal.press("bg; read key; kill %1; wait\r");
        eventually!(states_of(&mark) == "S");
        terminal.press("\r");
        eventually!(states_of(&mark).is_empty());
    }
}

#[test]
fn a_program_whose_grant_is_revoked_while_it_is_suspended_does_not_run_again() {
    let project = Project::new(CODER);
    project.put("program", "kill -TSTP 0; echo ran on");
    let mut terminal = as_a_job(&project, RUN);
    terminal.shows("restored\r\n");
    Ran::of(&mut project.command("revoke --actor agent:a")).expect(0, "");
    terminal.press("fg\r");
    let screen = terminal.shows("status 137\r\n");
    assert!(!screen.contains("ran on"), "{screen}");
}

#[test]
fn with_no_shell_to_come_back_from_a_program_is_not_left_stopped() {
    let project = Project::new(CODER);
    project.put("program", "kill -STOP $$; echo back");
    Terminal::start(project.program("setsid"), RUN).shows("back\r\nstatus 0\r\n");
}
