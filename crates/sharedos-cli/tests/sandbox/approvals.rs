//! What a confined program is refused is put to a person, and works once they approve.

use xtask::eventually;

use crate::client::Client;
use crate::project::*;
use crate::shell::*;

const MAY_ASK: &str = "request sharedos:/escalation";

const RULE: &str = "[[deny]]
name = 'ci'
ask = true
actions = ['create', 'replace', 'append', 'delete']
resources = ['files:/ci/jobs', 'files:/pipeline.yml']";

/// Its rule `automation` asks, and makes no drafts.
fn project_with(rules: &str) -> Project {
    let project = Project::new(&[CODER, &[MAY_ASK]].concat());
    let name = "name = \"automation\"";
    let text = project.text("sharedos.toml").replace(name, &format!("{name}\ndraft = false"));
    project.put("sharedos.toml", text);
    project.configure(rules).expect(0, "Trusted");
    project
}

fn requests(project: &Project) -> Vec<Value> {
    project.json("requests").as_array().unwrap().clone()
}

fn run(project: &Project, script: &str) -> Ran {
    Ran::of(&mut confined(project, &["sh", "-ec", script]))
}

fn approve(project: &Project) {
    project.ok(&format!("approve {} --for 1h", project.pending()));
}

#[test]
fn one_approval_does_the_job_however_a_program_writes() {
    let cases = [
        (None, "mkdir -p ci/jobs/linux; echo new > ci/jobs/linux/a", "ci/jobs/linux/a"),
        (None, "mkdir -p ci made; echo new > made/a; mv made ci/jobs", "ci/jobs/a"),
        (None, "echo new > pipeline.yml; chmod +x pipeline.yml", "pipeline.yml"),
        (Some("ci/jobs/a"), "echo new > ci/jobs/b", "ci/jobs/b"),
        (Some("ci/jobs/a"), ": > ci/jobs/a; echo new >> ci/jobs/a", "ci/jobs/a"),
        (Some("ci/jobs/a"), "rm -f ci/jobs/a; echo new > ci/jobs/a", "ci/jobs/a"),
        (Some("ci/jobs/a"), "sed -i s/old/new/ ci/jobs/a", "ci/jobs/a"),
        (Some("pipeline.yml"), "sed -i s/old/new/ pipeline.yml", "pipeline.yml"),
        // A rule with a built-in list.
        (None, "mkdir -p .github/workflows; echo new > .github/workflows/a", ".github/workflows/a"),
    ];
    for (existing, script, written) in cases {
        let project = project_with(RULE);
        existing.inspect(|path| project.put(path, "old\n"));
        let ran = run(&project, script);
        assert!(ran.status != 0 && ran.err.contains("which an approval can lift"), "{ran:#?}");
        assert!(ran.err.contains(&format!("sharedos approve {}", project.pending())), "{ran:#?}");
        assert_eq!(requests(&project).len(), 1);

        approve(&project);
        run(&project, script).expect(0, "");
        assert_eq!(project.text(written), "new\n", "{script}");
    }
}

#[test]
fn a_request_grows_and_its_approval_reaches_the_running_process_for_those_paths_alone() {
    let project = project_with(RULE);
    for name in ["a", "b", "c"] {
        project.put(&format!("ci/jobs/{name}"), "old\n");
    }
    let shell = Shell::start(&project);
    for name in ["a", "b"] {
        shell.refused(&format!("echo new > ci/jobs/{name}"));
        eventually!(project.ok("requests").contains(&format!("ci/jobs/{name}")));
    }
    assert_eq!(requests(&project).len(), 1);

    approve(&project);
    eventually!(shell.run("echo new > ci/jobs/a; echo new > ci/jobs/b").status == 0);
    shell.refused("echo new > ci/jobs/c");
    eventually!(project.ok("requests").contains("ci/jobs/c"));
    assert!(!project.ok("requests").contains("ci/jobs/a"));
}

#[test]
fn an_approval_shows_a_hidden_folder_but_not_what_a_flat_rule_refuses_in_it() {
    let project = project_with("[[deny]]\nname = 'hr'\nask = true\nresources = ['files:/hr']");
    project.put("hr/pay", "much\n");
    project.put("hr/.env", "secret\n");
    let shell = Shell::start(&project);
    shell.refused("ls; cat hr/pay");
    eventually!(!requests(&project).is_empty());

    approve(&project);
    eventually!(shell.run("ls | grep hr; cat hr/pay").out == "hr\nmuch\n");
    shell.refused("cat hr/.env");
    shell.refused("echo more > hr/pay");
}

#[test]
fn a_request_holds_the_first_64_paths() {
    let project = project_with(RULE);
    (0..70).for_each(|number| project.put(&format!("ci/jobs/{number}"), ""));
    let script = "for n in $(seq 0 69); do (echo > ci/jobs/$n) && echo $n; done; true";
    assert_eq!(run(&project, script).out, "");
    approve(&project);
    assert_eq!(run(&project, script).out.lines().count(), 64);
}

#[test]
fn nothing_is_filed_for_a_flat_rule_or_for_an_actor_who_may_not_ask() {
    let project = project_with(RULE);
    project.configure("[[deny]]\nname = 'flat'\nresources = ['files:/flat']").expect(0, "Trusted");
    run(&project, "echo > flat").expect(2, "by the rule flat");
    assert!(requests(&project).is_empty());

    let project = Project::new(CODER);
    project.configure(RULE).expect(0, "Trusted");
    run(&project, "echo > pipeline.yml").expect(2, "which an approval can lift");
    assert!(requests(&project).is_empty());
}

#[test]
fn the_result_of_a_command_names_its_request_and_a_warm_view_notices_the_approval() {
    let project = project_with(RULE);
    let mut client = Client::new(&project);
    let mut write = || {
        let result = client.call("shell_run", json!({ "command": "echo > pipeline.yml" }));
        result["structuredContent"].clone()
    };
    let refused = write();
    assert_eq!(refused["requests"], json!([{ "id": project.pending(), "status": "pending" }]));
    assert!(refused["advice"].as_str().unwrap().contains("An approval can help"));

    approve(&project);
    let allowed = write();
    assert!(allowed["exitCode"] == 0 && allowed["requests"].is_null(), "{allowed}");
}

#[test]
fn a_command_that_was_approved_once_keeps_running_and_leaves_nothing_to_the_next() {
    let rule = "[[deny]]\nname = 'both'\nask = true\nresources = ['shell:/', 'files:/hr']";
    let project = project_with(rule);
    project.put("hr/pay", "much\n");
    let mut client = Client::new(&project);
    // It outlasts several loads of its grants, in which the approval is spent.
    let command = json!({ "command": "sleep 2; cat hr/pay" });
    let id = client.send("tools/call", json!({ "name": "shell_run", "arguments": command }));
    eventually!(!requests(&project).is_empty());
    project.ok("grant agent:a run shell:/ --waive both --if-arguments '{\"required\": [\"cwd\"]}'");
    project.ok(&format!("approve {}", project.pending()));
    let result = client.next(|message| message["id"] == id);
    assert_eq!(result["result"]["structuredContent"]["stdout"], "much\n", "{result}");

    let next = client.call("shell_run", json!({ "command": "stat hr/pay", "cwd": "." }));
    assert_eq!(next["structuredContent"]["exitCode"], 1, "{next}");
}

#[test]
fn revoking_the_approval_of_a_command_ends_it() {
    let project = project_with("[[deny]]\nname = 'commands'\nask = true\ntools = ['shell.run']");
    assert_ne!(Ran::of(&mut confined(&project, &["sh"])).status, 0);
    let approval = project.json(&format!("approve {}", project.pending()));
    let mut shell = Shell::start(&project);
    assert_eq!(shell.ok("cat README.md"), "hello\n");

    project.ok(&format!("revoke {}", approval["id"].as_str().unwrap()));
    assert_eq!(shell.0.exit_code(), Some(137));
}

#[cfg(feature = "peers")]
#[test]
fn a_host_is_asked_about_once_unless_a_rule_would_refuse_it() {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    let servers = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [wanted, unwanted, barred] = servers.each_ref().map(|it| it.local_addr().unwrap().port());
    let [server, _unwanted, _barred] = servers;
    std::thread::spawn(move || {
        for mut stream in server.incoming().map_while(Result::ok) {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            drop(stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi"));
        }
    });
    let project =
        project_with(&format!("[[deny]]\nname = 'no'\nresources = ['net:/127.0.0.1/{barred}']"));
    let fetch = |port| format!("curl -s --noproxy '' http://127.0.0.1:{port}/");
    let shell = Shell::start(&project);

    assert!(shell.ok(&fetch(barred)).contains("is refused"));
    assert!(requests(&project).is_empty());

    let refusal = shell.ok(&fetch(wanted));
    assert!(refusal.contains(&format!("sharedos approve {}", project.pending())), "{refusal}");
    assert_eq!(shell.ok(&fetch(wanted)), refusal);
    assert_eq!(requests(&project).len(), 1);
    approve(&project);
    eventually!(shell.ok(&fetch(wanted)) == "hi");
    assert_eq!(run(&project, &fetch(wanted)).out, "hi");

    shell.ok(&fetch(unwanted));
    project.ok(&format!("reject {} --reason 'not that one'", project.pending()));
    assert!(shell.ok(&fetch(unwanted)).contains("not that one"));
    run(&project, &fetch(unwanted)).expect(0, "not that one");
    assert!(requests(&project).is_empty());
}

#[test]
fn a_program_that_checks_before_it_writes_goes_on_to_ask() {
    let project = project_with(
        "[[deny]]\nname = 'flat'\nactions = ['replace', 'append']\nresources = ['files:/.mcp.json']",
    );
    project.put(".github/workflows/ci.yml", "on: push");
    project.put(".mcp.json", "{}");
    let script = "for file in .mcp.json .github/workflows/ci.yml; do \
        test -w $file && echo tried $file && echo more >> $file; done";
    let ran = Ran::of(&mut crate::shell::confined(&project, &["sh", "-c", script]));
    assert_eq!(ran.out, "tried .github/workflows/ci.yml\n");
    assert_eq!(project.text(".github/workflows/ci.yml"), "on: push");
    project.run("requests").expect(0, "workflows");
}
