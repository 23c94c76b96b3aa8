//! The bell and the notification by which `sharedos run` tells that a request waits.

use crate::project::*;
use crate::pty::Terminal;
use crate::shell::{CODER, confined};

const ALERT: &str = "\x07\x1b]9;SharedOS: agent:a has ";

/// A program that asks for something twice through `sharedos mcp`, between `before` and `after`.
fn asking(before: &str, after: &str) -> Project {
    let project = Project::new(&[CODER, &["request sharedos:/escalation"]].concat());
    let needs = [json!({ "resource": "net:/localhost/9", "actions": ["connect"] })];
    let arguments = json!({ "reason": "\x1b]0;mine\x07", "needs": needs });
    let client = json!({ "name": "test", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let call = json!({ "name": "sharedos_escalate", "arguments": arguments });
    let messages = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }),
    ];
    project.put("messages", messages.map(|it| format!("{it}\n")).concat());
    let ask = "sharedos mcp <messages >/tmp/answers";
    project.put("program", format!("{before}; {ask}; {ask}; {after}"));
    project
}

fn on_a_terminal(project: &Project) -> Terminal {
    let line = "TERM=xterm env -u VTE_VERSION sharedos run --as agent:a -- sh program";
    Terminal::start(project.program("setsid"), line)
}

#[test]
fn a_request_rings_once_and_not_inside_an_escape_sequence() {
    let project = asking(r"printf 'before\033[3'", "echo 1mafter; cat /tmp/answers");
    let screen = on_a_terminal(&project).shows("status 0\r\n");
    assert!(screen.contains(&format!("before\x1b[31m{ALERT}a request for you")), "{screen:?}");
    assert_eq!(screen.matches('\x07').count(), 1, "{screen:?}");
}

#[test]
fn nothing_rings_without_a_terminal() {
    let project = asking("true", "cat /tmp/answers");
    let ran = Ran::of(confined(&project, &["sh", "program"]).env("TERM", "xterm"));
    let ran = ran.expect(0, "pending");
    assert!(!ran.out.contains('\x07') && !ran.err.contains('\x07'), "{ran:#?}");
}

#[test]
fn drafts_that_are_offered_ring() {
    let project = Project::new(CODER);
    project.put("program", "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/a.yml");
    on_a_terminal(&project).shows(&format!("{ALERT}drafts for you"));
}
