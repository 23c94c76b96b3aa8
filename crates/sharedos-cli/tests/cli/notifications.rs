//! How a request reaches the person: `requests --follow` and `notify`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use xtask::eventually;

use crate::project::*;

fn asking_project() -> Project {
    Project::new(&["request sharedos:/escalation"])
}

fn ask_to_create(project: &Project, path: &str) {
    let call = json!({ "tool": "files.create", "arguments": { "path": path, "content": "" } });
    project.call("sharedos.escalate", json!({ "reason": "x", "call": call })).expect(0, "pending");
}

fn set_notify(project: &Project, value: &str) -> Ran {
    project.put("sharedos.toml", format!("notify = {value}\nfiles.root = '.'"));
    project.run("trust --yes")
}

#[test]
fn a_follower_is_shown_what_waits_and_what_comes() {
    let project = asking_project();
    ask_to_create(&project, "first");
    let child = project.command("requests --follow --json").stdout(Stdio::piped()).spawn();
    let mut follower = Running(child.unwrap());
    let mut lines = BufReader::new(follower.0.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    assert_eq!(next()["call"]["arguments"]["path"], "first");
    ask_to_create(&project, "second");
    assert_eq!(next()["call"]["arguments"]["path"], "second");
}

#[test]
#[cfg(target_os = "linux")]
fn one_key_answers_the_request_on_the_screen_and_a_key_typed_ahead_answers_none() {
    let project = asking_project();
    let create = |path| project.call("files.create", json!({ "path": path, "content": "" }));
    let mut terminal =
        crate::pty::Terminal::start(project.program("setsid"), "sharedos requests --follow");
    terminal.shows("Waiting for requests");
    terminal.press("y");
    ask_to_create(&project, "refused");
    terminal.shows("] quit");
    terminal.press("n");
    terminal.shows("Rejected");
    create("refused").expect(3, "");

    ask_to_create(&project, "elsewhere");
    terminal.shows("] quit");
    project.ok(&format!("reject {}", project.pending()));
    terminal.shows("answered elsewhere");

    ask_to_create(&project, "allowed");
    assert!(terminal.shows("] quit").contains("files:/allowed"));
    terminal.press("Y");
    terminal.shows("Granted");
    create("allowed").expect(0, "");

    ask_to_create(&project, "left");
    terminal.shows("] quit");
    terminal.press("q");
    terminal.shows("status 0");
    terminal.press("by line\r");
    terminal.shows("<by line>");
}

#[test]
fn notify_is_started_once_for_each_request_with_its_json() {
    let project = asking_project();
    let heard = project.path("../heard");
    project.put("../tell.sh", format!("cat >> '{}'", heard.display()));
    set_notify(&project, &format!("['sh', '{}']", project.path("../tell.sh").display()))
        .expect(0, "");
    for path in ["$(touch x)", "$(touch x)", "last"] {
        ask_to_create(&project, path);
    }
    let text = || fs::read_to_string(&heard).unwrap_or_default();
    eventually!(text().contains("last") && text().contains("touch"));
    let mut told: Vec<Value> = text().lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    told.sort_by_key(|request| request["call"]["arguments"]["path"].to_string());
    assert_eq!(json!(told), project.json("requests"));
}

#[test]
fn a_notify_that_an_agent_could_change_is_refused_and_a_missing_one_loses_no_request() {
    let project = asking_project();
    project.put("tell.sh", "");
    std::os::unix::fs::symlink(project.path("tell.sh"), project.path("../link")).unwrap();
    for value in [
        "'./tell.sh'",
        "'./not-yet-built'",
        "['sh', 'tell.sh']",
        "'../link'",
        "['sh', '-c', 'sh tell.sh']",
    ] {
        set_notify(&project, value).expect(2, "move that out of the file root");
    }
    set_notify(&project, "'../missing'").expect(0, "");
    ask_to_create(&project, "notes");
    assert_eq!(project.json("requests").as_array().unwrap().len(), 1);
}
