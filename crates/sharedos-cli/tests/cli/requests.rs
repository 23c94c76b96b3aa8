//! Calls that a rule asks about, and a person's answers to them.

use std::process::Stdio;

use xtask::eventually;

use crate::project::*;

const RULE: &str = "[[deny]]\nname = 'careful'\nask = true\nresources = ['files:/careful']";

fn project_that_asks(grants: &[&str]) -> Project {
    let project = Project::new(grants);
    project.put("careful/a", "first");
    project.put("careful/b", "second");
    project.configure(RULE).expect(0, "");
    project
}

fn reader() -> Project {
    project_that_asks(&["read,create files:/", "request sharedos:/escalation"])
}

fn read(project: &Project, path: &str, options: &str) -> Ran {
    project.run(&format!(r#"call files.read '{{"path": "{path}"}}' --as agent:a {options}"#))
}

fn approve(project: &Project, options: &str) -> Ran {
    project.run(&format!("approve {} {options}", project.pending()))
}

#[test]
fn an_approved_call_runs_once_and_with_no_other_argument() {
    let project = reader();
    let call =
        |limit: u64| project.call("files.read", json!({ "path": "careful/a", "limit": limit }));
    let limit = 10_000_000_000_000_000_001;
    let denied = call(limit).expect(3, "is pending");
    let id = project.pending();
    denied.expect(3, &format!("sharedos approve {}", &id[..8]));
    call(limit).expect(3, &id[..8]);

    let shown = project.ok("requests");
    for line in [
        "agent:a, in session default",
        "calls    files.read",
        "\"limit\":10000000000000000001",
        "asks     read on files:/careful/a",
        "rules    careful",
        &format!("no       sharedos reject {}", &id[..8]),
    ] {
        assert!(shown.contains(line) && !shown.contains("warning"), "{line} in {shown}");
    }
    let listed = project.json("requests");
    assert_eq!(listed[0]["call"]["arguments"]["limit"], limit);
    assert_eq!(listed[0]["commands"][0], format!("sharedos approve {}", &id[..8]));

    project.run(&format!("approve {id} --always")).expect(2, "--for");
    project.run(&format!("approve {id} --for 1h --amount 5")).expect(2, "no amount");
    project.ok(&format!("approve {id}"));
    call(limit + 1).expect(3, "is pending");
    call(limit).expect(0, "first");
    call(limit).expect(3, "is pending");

    // Both calls have the same needs.
    let needs = listed[0]["requestedAuthority"]["id"].as_str().unwrap();
    project.run(&format!("approve {needs}")).expect(2, "more than one");
}

#[test]
fn a_waiver_holds_for_its_rule_and_session_while_the_grant_that_matched_does() {
    let project = project_that_asks(&["request sharedos:/escalation"]);
    let matched = project.json("grant agent:a read files:/");
    read(&project, "careful/a", "--session one").expect(3, "is pending");
    approve(&project, "--for 1h").expect(0, "Granted");
    for _ in 0..2 {
        read(&project, "careful/a", "--session one").expect(0, "first");
    }
    read(&project, "careful/a", "--session two").expect(3, "is pending");
    read(&project, "careful/b", "--session one").expect(3, "is pending");

    let before = project.text("sharedos.toml");
    project.configure(&RULE.replace("'careful'", "'other'")).expect(0, "");
    read(&project, "careful/a", "--session one").expect(3, "is pending");
    project.put("sharedos.toml", before);
    project.ok("trust --yes");
    read(&project, "careful/a", "--session one").expect(0, "first");

    project.ok(&format!("revoke {}", matched["id"]));
    read(&project, "careful/a", "--session one").expect(3, "denied");
}

#[test]
fn a_rule_is_lifted_for_a_delegate() {
    let project = project_that_asks(&[]);
    for what in ["read files:/", "request sharedos:/escalation"] {
        let parent = project.json(&format!("grant agent:lead {what} --delegable 1"));
        project.ok(&format!("grant agent:a {what} --from {}", parent["id"]));
    }
    read(&project, "careful/a", "--via agent:lead").expect(3, "is pending");
    approve(&project, "").expect(0, "Granted");
    read(&project, "careful/a", "--via agent:lead").expect(0, "first");

    read(&project, "careful/a", "--via agent:lead").expect(3, "is pending");
    approve(&project, "").expect(0, "Granted");
    project.ok("revoke --actor agent:lead");
    read(&project, "careful/a", "--via agent:lead").expect(3, "denied");
}

#[test]
fn people_who_approve_at_once_issue_one_grant() {
    let project = reader();
    read(&project, "careful/a", "").expect(3, "is pending");
    let line = format!("approve {}", project.pending());
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let people: Vec<_> = (0..4).map(|_| scope.spawn(|| project.run(&line).status)).collect();
        people.into_iter().map(|person| person.join().unwrap()).collect()
    });
    assert_eq!(statuses.iter().filter(|status| **status == 0).count(), 1);
    assert_eq!(project.json("grants").as_array().unwrap().len(), 3);
}

#[test]
fn a_rejection_reaches_the_agent_and_the_arguments_leave_the_disk() {
    let project = reader();
    // An open connection keeps SQLite's log in place, as a running gateway does.
    let store = project.store();
    let other_process = rusqlite::Connection::open(&store).unwrap();
    other_process.query_row("SELECT id FROM identity", [], |_| Ok(())).unwrap();
    let is_on_disk = || {
        let mut search = project.program("grep");
        search.args(["-rqa", "swordfish"]).arg(store.parent().unwrap());
        Ran::of(&mut search).status == 0
    };

    let content = format!("{}\u{202e}end", "swordfish ".repeat(3000));
    let create =
        || project.call("files.create", json!({ "path": "careful/c", "content": content }));
    create().expect(3, "is pending");
    assert!(project.ok("requests").contains(&content.replace('\u{202e}', "\\u202e")));
    assert!(is_on_disk());

    project.ok(&format!("reject {} --reason 'Not on a Friday'", project.pending()));
    create().expect(3, "was rejected: \"Not on a Friday\"");
    assert_eq!(project.json("requests"), json!([]));
    assert!(!is_on_disk());
    assert!(!project.ok("audit --json").contains("Friday"));
}

#[test]
fn an_agent_asks_for_one_call_and_waits_for_the_answer() {
    let project = Project::new(&["request sharedos:/escalation"]);
    let arguments = json!({ "path": "notes", "content": "a" });
    let call = json!({ "tool": "files.create", "arguments": arguments });
    let asking = json!({ "reason": "to take notes", "call": call, "wait": 120 });
    let mut agent = project.calling("sharedos.escalate", &asking);
    let mut agent = agent.stdout(Stdio::piped()).spawn().unwrap();
    eventually!(project.json("requests") != json!([]) || agent.try_wait().unwrap().is_some());
    assert_eq!(agent.try_wait().unwrap(), None);
    assert_eq!(approve(&project, "").expect(0, "Granted").err, "");
    let told: Value = serde_json::from_slice(&agent.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(told["status"], "approved");

    project.call("files.create", json!({ "path": "notes", "content": "b" })).expect(3, "denied");
    project.call("files.create", arguments).expect(0, "version");
}

fn ask_for_everything(project: &Project) -> Value {
    let needs = [json!({ "resource": "files:/", "actions": ["*"], "scope": "descendants" })];
    let ran = project.call("sharedos.escalate", json!({ "reason": "refund 5", "needs": needs }));
    serde_json::from_str(&ran.expect(0, "pending").out).unwrap()
}

#[test]
fn a_wide_request_is_warned_of() {
    let project = Project::new(&["request sharedos:/escalation"]);
    let asked = ask_for_everything(&project);
    let listed = project.ok("requests");
    let approved = project.run(&format!("approve {}", asked["requestedAuthority"]["id"]));
    let warned = approved.expect(0, "Granted").err;
    for warning in ["names no call", "everything in files:/", "every action on files:/"] {
        assert!(listed.contains(warning) && warned.contains(warning), "{listed}{warned}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_a_warning_must_be_confirmed() {
    use std::io::Write;

    let project = Project::new(&["request sharedos:/escalation"]);
    let approve_typing = |keys: &str, options: &str| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut keyboard = fs::File::from(terminal.master);
        keyboard.write_all(keys.as_bytes()).unwrap();
        let line = format!("approve {} {options}", project.pending());
        Ran::of(project.command(&line).stdin(terminal.slave))
    };
    ask_for_everything(&project);
    approve_typing("\n", "").expect(1, "everything in files:/");
    assert_eq!(project.json("grants").as_array().unwrap().len(), 1);
    approve_typing("y\n", "").expect(0, "Granted");
    ask_for_everything(&project);
    approve_typing("n\n", "--yes").expect(0, "Granted");
}

#[test]
fn a_process_is_allowed_an_hour_or_a_host_always() {
    let project = Project::new(&["request sharedos:/escalation"]);
    let ask_as_a_process = |host: &str| {
        let needs = [json!({ "resource": format!("net:/{host}"), "actions": ["connect"] })];
        project.call("sharedos.escalate", json!({ "reason": "x", "needs": needs })).expect(0, "");
        project.tamper("UPDATE requests SET body = json_set(body, '$.fromProcess', json('true'))");
    };
    let bounds_after = |options: &str| {
        project.json(&format!("approve {} {options}", project.pending()))["constraints"].take()
    };

    ask_as_a_process("a.example");
    project.run("requests").expect(0, "a process of agent:a").expect(0, " --always");
    approve(&project, "--once").expect(2, "--for");
    let bounds = bounds_after("");
    assert!(bounds["expiresAt"].is_string() && bounds["maxUses"].is_null(), "{bounds}");

    ask_as_a_process("b.example");
    assert_eq!(bounds_after("--always"), json!({ "purposes": ["general"] }));
}

#[test]
fn a_call_with_an_amount_is_allowed_a_time_only_up_to_an_amount() {
    let project = reader();
    read(&project, "careful/a", "").expect(3, "is pending");
    project.tamper("UPDATE requests SET body = json_set(body, '$.call.amount', '49.95')");
    project.run("requests").expect(0, "amount   49.95").expect(0, "--for 1h --amount 49.95");

    approve(&project, "--for 1h").expect(2, "--amount");
    approve(&project, "--amount 100").expect(2, "--for");
    approve(&project, "--for 1h --amount 49").expect(2, "49.95");
    let grant = project.json(&format!("approve {} --for 1h --amount 100.5", project.pending()));
    assert_eq!(grant["constraints"]["maxAmount"], "100.5");
}
