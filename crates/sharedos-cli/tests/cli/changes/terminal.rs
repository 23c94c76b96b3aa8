//! Colour, escapes, the pager and the question.

use super::*;
use crate::pty::Terminal;

fn start(project: &Project, line: &str) -> Terminal {
    let mut setsid = project.program("setsid");
    for name in ["GIT_PAGER", "PAGER", "LESS", "NO_COLOR", "CLICOLOR"] {
        setsid.env_remove(name);
    }
    setsid.env("TERM", "xterm");
    Terminal::start(setsid, line)
}

fn screen_of(project: &Project, line: &str) -> String {
    start(project, line).shows("status 0")
}

#[test]
fn a_terminal_gets_our_colours_and_none_of_an_agents_codes() {
    let project = project();
    write(&project, "a\u{202e}b", "\u{1b}[2J\tover\rwritten\n");
    let screen = screen_of(&project, "PAGER=cat sharedos diff");
    assert!(screen.contains("\u{1b}[32m+\\u{1b}[2J\tover\\rwritten\u{1b}[0m"), "{screen:?}");
    assert!(screen.contains(r#""b/a\342\200\256b""#), "{screen:?}");
    for line in ["diff", "diff --stat", "diff --json", "undo --dry-run"] {
        let screen = screen_of(&project, &format!("NO_COLOR=1 PAGER= sharedos {line}"));
        assert!(!screen.contains(['\u{1b}', '\u{202e}']), "{screen:?}");
    }
    assert!(project.ok("diff").ends_with("\n+\u{1b}[2J\tover\rwritten\n"));
}

#[test]
fn the_pager_is_gits_choice_unless_an_agent_could_have_written_it() {
    let project = project();
    write(&project, "pager", "echo planted");
    let marking = r#"'sed "s/^/paged $LESS /"'"#;
    let screen = screen_of(&project, &format!("GIT_PAGER={marking} PAGER=false sharedos diff"));
    assert!(screen.contains("paged FRX "), "{screen:?}");
    let screen = screen_of(&project, &format!("LESS=S PAGER={marking} sharedos diff"));
    assert!(screen.contains("paged S "), "{screen:?}");
    assert!(
        !screen_of(&project, &format!("PAGER={marking} sharedos diff | cat")).contains("paged")
    );

    let planted = format!(r#"GIT_PAGER="sh $PWD/pager" PAGER={marking} sharedos diff"#);
    assert!(screen_of(&project, &planted).contains("paged FRX "));
    start(&project, "PAGER=not-installed sharedos diff").shows("the pager did not start");
}

#[test]
fn undo_asks_and_goes_by_the_answer() {
    let project = project();
    write(&project, "README.md", "changed\n");
    for (answer, status, content) in [("\n", 1, "changed\n"), ("y\n", 0, "hello\n")] {
        let mut terminal = start(&project, "sharedos undo");
        assert!(terminal.shows("[y/N]").contains("revert   README.md"));
        terminal.press(answer);
        terminal.shows(&format!("status {status}"));
        assert_eq!(project.text("README.md"), content);
    }
}
