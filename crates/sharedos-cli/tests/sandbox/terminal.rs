//! `sharedos run` on a terminal, with the test at its keyboard.

use crate::project::*;
use crate::pty::Terminal;
use crate::shell::CODER;

fn confined_on_a_terminal(project: &Project, command: &str) -> Terminal {
    Terminal::start(project.program("setsid"), &format!("sharedos run --as agent:a -- {command}"))
}

#[test]
fn typing_resizing_and_ctrl_c_reach_the_program_and_the_terminal_comes_back() {
    let project = Project::new(CODER);
    let program = "stty size; read name; trap 'stty size' WINCH; echo hello $name
        while true; do sleep 0.02; done";
    project.put("program", program);
    let mut terminal = confined_on_a_terminal(&project, "sh program");
    terminal.shows("24 80\r\n");
    terminal.press("Ana\r");
    terminal.shows("hello Ana\r\n");
    terminal.resize(30, 100);
    terminal.shows("30 100\r\n");

    terminal.press("\x03");
    terminal.shows("status 130\r\n");
    terminal.press("next\r");
    terminal.shows("<next>");
}

#[test]
fn the_log_is_held_back_only_while_a_program_has_the_terminal() {
    const WARNING: &str = "files:/target is not direct";
    let project = Project::new(CODER);
    project.configure("[sandbox]\ndirect = ['target']").expect(0, "Trusted");
    project.put("target/linked", "");
    fs::hard_link(project.path("target/linked"), project.path("../outside")).unwrap();
    project.put("program", "echo first; read key; echo last");

    let mut terminal = confined_on_a_terminal(&project, "sh program");
    let mut screen = terminal.shows("first\r\n");
    terminal.press("\r");
    screen += &terminal.shows("last\r\n");
    assert!(!screen.contains(WARNING), "{screen}");
    assert!(terminal.shows("status 0\r\n").contains(WARNING));

    let mut terminal = confined_on_a_terminal(&project, "sh program 2>../log");
    terminal.shows("first\r\n");
    assert!(project.text("../log").contains(WARNING));
}

#[cfg(feature = "peers")]
#[test]
fn a_program_cannot_type_into_the_operators_shell() {
    let project = Project::new(CODER);
    project.put("type.py", include_str!("programs/type.py"));
    let mut terminal = confined_on_a_terminal(&project, "python3 type.py");
    terminal.shows("TIOCGWINSZ worked\r\nTIOCSTI gave EPERM\r\nstatus 0\r\n");
    terminal.press("by hand\r");
    terminal.shows("<by hand>");
}
