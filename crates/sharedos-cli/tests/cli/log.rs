//! The trail as one line for each call.

use xtask::eventually;

use crate::project::*;

/// Without their times.
fn lines(project: &Project, options: &str) -> Vec<String> {
    let log = project.ok(&format!("log {options}"));
    log.lines().map(|line| line.split_once("  ").unwrap().1.to_owned()).collect()
}

#[test]
fn each_call_and_each_act_of_the_owner_is_one_line() {
    let project = Project::new(&["read files:/", "request sharedos:/escalation"]);
    let grant = project.json("grants")[0]["id"].as_str().unwrap()[..8].to_owned();
    project.put("careful", "text");
    let rule = "[[deny]]\nname = 'careful'\nask = true\nresources = ['files:/careful']";
    project.configure(rule).expect(0, "");
    project.ok("tools --as agent:a");
    for path in ["README.md", ".env", "careful"] {
        project.call("files.read", json!({ "path": path }));
    }
    project.call("sharedos.escalate", json!({ "reason": "why not" })).expect(0, "");
    let request = project.pending()[..8].to_owned();
    let waiting = format!("files:/careful  put to the owner, request {request} is waiting");
    assert!(project.ok("log").contains(&waiting), "{}", project.ok("log"));
    project.ok(&format!("approve {request}"));
    project.ok(&format!("revoke {grant}"));

    let expected = [
        format!("granted {grant} to agent:a  read on files:/ and below, until revoked"),
        "request on sharedos:/escalation".to_owned(),
        format!("agent:a  files.read  read files:/README.md  ok, grant {grant}"),
        "agent:a  files.read  read files:/.env  denied host_policy_denied, rule secrets".to_owned(),
        "rule careful".to_owned(),
        "agent:a  asks for  read files:/careful  put to the owner".to_owned(),
        "is waiting".to_owned(),
        "waives careful".to_owned(),
        format!("approved {request} of agent:a"),
        format!("revoked {grant} of agent:a"),
    ];
    let lines = lines(&project, "");
    assert_eq!(lines.len(), expected.len(), "{lines:#?}");
    for (line, expected) in lines.iter().zip(expected) {
        assert!(line.contains(&expected), "{expected} in {lines:#?}");
    }
}

#[test]
fn the_log_and_the_audit_take_the_same_filters() {
    let project = Project::new(&["read files:/"]);
    project.ok(r#"call files.read '{"path": "README.md"}' --as agent:a --session one"#);
    project.run(r#"call files.read '{"path": "README.md"}' --as agent:b"#).expect(3, "");
    for command in ["log", "audit"] {
        let shown = |options: &str| project.ok(&format!("{command} {options}"));
        assert!(shown("--session one").contains("agent:a"));
        assert!(!shown("--session one").contains("agent:b"));
        assert!(shown("--denied").contains("agent:b") && !shown("--denied").contains("agent:a"));
        assert!(!shown("--actor agent:a").contains("agent:b"));
        assert_eq!(shown("--since 2999-01-01T00:00:00Z"), "");
    }
    let entry = project.json("log --session one");
    assert_eq!(entry["outcome"], "succeeded");
    assert_eq!(entry["resources"]["listed"][0]["resource"]["path"], json!(["README.md"]));
}

#[test]
fn a_name_cannot_pass_for_an_ending_or_reach_the_terminal() {
    let project = Project::new(&["read files:/"]);
    project.call("files.read", json!({ "path": "a\u{202e}  ok" }));
    assert!(project.ok("log").contains(r#"a\\u{202e}  ok"  failed"#), "{}", project.ok("log"));
    assert!(!project.ok("log --json").contains('\u{202e}'));
}

#[test]
fn a_call_whose_ending_was_lost_is_shown() {
    let project = Project::new(&["read files:/"]);
    project.call("files.read", json!({ "path": "README.md" })).expect(0, "hello");
    project.tamper("DELETE FROM events WHERE body LIKE '%tool.invoked%'");
    assert!(lines(&project, "")[1].contains("README.md  running, or its ending was lost"));
}

#[test]
fn a_follower_is_shown_each_call_once() {
    let project = Project::new(&["read files:/"]);
    let output = fs::File::create(project.path("../followed")).unwrap();
    let _follower = Running(project.command("log --follow").stdout(output).spawn().unwrap());
    eventually!(project.text("../followed").contains("granted"));
    project.call("files.read", json!({ "path": "README.md" }));
    project.call("files.read", json!({ "path": ".env" }));
    eventually!(project.text("../followed").contains("rule secrets"));
    assert_eq!(project.text("../followed").matches("README.md  ok").count(), 1);
}
