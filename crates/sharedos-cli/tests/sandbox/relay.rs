//! The socket by which `sharedos mcp` reaches the host from inside.

use std::process::Command;

use xtask::eventually;

use crate::project::*;
use crate::shell::*;

#[test]
fn a_connection_that_comes_while_descriptors_are_used_up_is_served_afterwards() {
    let project = Project::new(CODER);
    let mut command = confined(&project, &["sh"]);
    let log = fs::File::create(project.path("../log")).unwrap();
    command.env("RUST_LOG", "sharedos_sandbox=debug").stderr(log);
    let shell = Shell::of(command);
    let supervisor = shell.0.supervisor.0.id().to_string();
    let prlimit = |options: &[&str]| {
        Ran::of(Command::new("prlimit").args(["--pid", &supervisor]).args(options))
            .expect(0, "")
            .out
    };
    let usual = prlimit(&["--nofile", "--noheadings", "--output=SOFT"]);
    shell.0.say("cd /tmp; echo moved");
    assert_eq!(shell.0.hear(), "moved");

    prlimit(&["--nofile=3:"]);
    shell.0.say("sharedos mcp");
    eventually!(project.text("../log").contains("a connection could not be accepted"));
    prlimit(&[&format!("--nofile={}:", usual.trim())]);

    shell.0.say(r#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#);
    assert_eq!(shell.0.hear().parse::<Value>().unwrap()["id"], 1);
}
