//! What `audit stats` and the log make of commands.

use std::time::Duration;

use xtask::eventually;

use crate::project::*;
use crate::shell::*;

fn run(project: &Project, script: &str) -> Ran {
    Ran::of(&mut confined(project, &["sh", "-c", script]))
}

/// The id of the grant that was issued at `position`.
fn grant(project: &Project, position: usize) -> String {
    let issued = project.events().into_iter().filter(|event| event["type"] == "grant.issued");
    issued.collect::<Vec<_>>()[position]["grantId"].as_str().unwrap().to_owned()
}

/// An instant that is after each event so far, and before each to come.
fn now() -> String {
    std::thread::sleep(Duration::from_millis(5));
    let now = sharedos_ports::Timestamp::now();
    std::thread::sleep(Duration::from_millis(5));
    now.to_string()
}

#[test]
fn a_refusal_counts_once_in_a_command_as_in_a_call_and_names_the_overridden_grant() {
    let project = Project::new(CODER);
    project.put(".env", "secret");
    let files = grant(&project, 1);
    run(&project, "true").expect(0, "");
    assert_eq!(project.json("audit stats")["policy"], json!({}));

    run(&project, "cat .env; cat .env; true").expect(0, "");
    let stats = project.json("audit stats");
    assert_eq!(stats["policy"], json!({ "host_policy_denied": 1 }));
    assert_eq!(stats["overrides"], json!([{ "rule": "secrets", "grantId": files, "count": 1 }]));
    assert_eq!(stats["allowed"], 2);
    project.run("log").expect(0, &format!("rule secrets overrode grant {}", &files[..8]));

    project.call("files.read", json!({ "path": ".env" }));
    assert_eq!(project.json("audit stats")["policy"], json!({ "host_policy_denied": 2 }));

    run(&project, "cat sharedos.toml; true").expect(0, "");
    project.run("log").expect(0, "rule sharedos-own-files overrode grant");
}

#[test]
fn a_command_is_ok_only_if_it_exits_with_zero() {
    let project = Project::new(CODER);
    run(&project, "exit 0").expect(0, "");
    run(&project, "exit 3").expect(3, "");
    let mut shell = Shell::start(&project);
    project.ok(&format!("revoke {}", grant(&project, 0)));
    assert_ne!(shell.0.exit_code(), Some(0));

    let stats = project.json("audit stats");
    assert_eq!((&stats["allowed"], &stats["failed"]), (&json!(1), &json!(2)));
    for (outcome, ending) in
        [("succeeded", "exit 0"), ("failed", "exit 3"), ("interrupted", "killed")]
    {
        let log = project.ok(&format!("log --tool shell.run --outcome {outcome}"));
        assert_eq!(log.matches("shell.run").count(), 1, "{log}");
        assert!(log.contains(&format!("  {ending}, grant")), "{log}");
    }
}

#[test]
fn a_program_keeps_its_grants_in_use_for_as_long_as_it_runs() {
    let project = Project::new(&[CODER[0], CODER[1], "request sharedos:/escalation"]);
    let idle = grant(&project, 2);
    let mut shell = Shell::start(&project);
    shell.ok("cat README.md");
    eventually!(project.json("audit stats")["unusedGrants"] == json!([idle]));

    let unused =
        |since: &str| project.json(&format!("audit stats --since {since}"))["unusedGrants"].take();
    let while_it_ran = now();
    assert_eq!(unused(&while_it_ran), json!([idle]));
    shell.0.say("exit");
    assert_eq!(shell.0.exit_code(), Some(0));
    assert_eq!(unused(&while_it_ran), json!([idle]));
    assert_eq!(unused(&now()).as_array().unwrap().len(), 3);
}

#[test]
fn an_archive_is_told_of_and_makes_no_grant_look_unused() {
    let project = Project::new(CODER);
    let mut shell = Shell::start(&project);
    shell.ok("cat README.md");
    eventually!(project.json("audit stats")["unusedGrants"] == json!([]));
    assert!(!project.ok("audit stats").contains("archive"));

    project.ok(&format!("audit archive --before {} ../old.jsonl", now()));
    project.run("audit stats").expect(0, "are archived").expect(0, "2 grants are not judged");
    assert_eq!(project.json("audit stats")["unusedGrants"], json!([]));

    // The period is whole, but the program's first uses are in the archive.
    let since = |since: &str| project.json(&format!("audit stats --since {since}"));
    let after_the_archive = now();
    shell.0.say("exit");
    assert_eq!(shell.0.exit_code(), Some(0));
    let stats = since(&after_the_archive);
    assert_eq!((&stats["archivedBefore"], &stats["unusedGrants"]), (&Value::Null, &json!([])));
    assert_eq!(since(&now())["unusedGrants"].as_array().unwrap().len(), 2);

    project.ok("grant agent:b read files:/");
    assert_eq!(project.json("audit stats")["unusedGrants"], json!([grant(&project, 0)]));
}
