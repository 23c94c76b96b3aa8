use crate::project::*;

fn ask(project: &Project, via: &str, resource: &str, reason: &str) {
    let arguments =
        json!({ "reason": reason, "needs": [{ "resource": resource, "actions": ["create"] }] });
    Ran::of(project.calling("sharedos.escalate", &arguments).args(via.split_whitespace()))
        .expect(0, "pending");
}

#[test]
fn the_advice_for_a_denial_can_be_pasted() {
    let project = Project::new(&["read files:/docs"]);
    let file = "it's $(touch pwned) a.md";
    project.put(file, "text");
    let denied = project.call("files.read", json!({ "path": file })).expect(3, "no_matching_grant");
    Ran::of(project.program("sh").args(["-c", denied.err.lines().last().unwrap()]))
        .expect(0, "Granted");
    project.call("files.read", json!({ "path": file })).expect(0, "text");
    project.call("files.read", json!({ "path": "docs/none" })).expect(1, "not_found");
    assert!(!project.path("pwned").exists());
}

#[test]
fn a_grant_that_would_allow_nothing_is_refused_with_a_better_spelling() {
    let project = Project::new(&[]);
    let absolute = format!("read files:{}", project.path("src").display());
    for (grant, better) in [
        ("read file:/", "\"files\""),
        ("raed files:/", "\"read\""),
        ("@Read files:/", "\"@read\""),
        ("read files:/src/**/*.rs", "write files:/src\n"),
        (&absolute, "write files:/src\n"),
        ("request sharedos:/escalate", "sharedos:/escalation"),
        ("read files:/ --until 2020-01-01T00:00:00Z", "in the past"),
        ("read files:/ --for soon", "such as 30m"),
    ] {
        project.run(&format!("grant agent:a {grant}")).expect(2, better);
    }
    let grant =
        project.json("grant ' agent:a' 'read, @read' files:./src/ --uses 2 --purpose review");
    let capability = &grant["capabilities"][0];
    assert_eq!(
        capability["resource"],
        json!({ "namespace": "files", "path": ["src"], "owner": grant["issuer"] })
    );
    assert_eq!(capability["actions"], json!(["read", "list", "stat", "search", "grep"]));
    project.run("check read files:/src/a --as agent:a").expect(3, "another purpose");
    project.run("check read files:/src/a --as agent:a --purpose review").expect(0, "allowed");
    assert_eq!(project.json("grants")[0]["metadata"]["usesLeft"], 2);
}

#[test]
fn revoking_a_parent_ends_its_child() {
    let project = Project::new(&[]);
    let parent =
        project.json("grant agent:lead read files:/ --delegable 1")["id"].as_str().unwrap()[..6]
            .to_owned();
    project
        .run(&format!("grant agent:a @read files:/ --from {parent}"))
        .expect(3, "capability_widened");
    project.ok(&format!("grant agent:a read files:/ --from {parent}"));
    let check = "check read files:/README.md --as agent:a --via agent:lead";
    project.ok(check);
    project.run("revoke --actor agent:laed").expect(1, "agent:lead");
    project.ok("revoke --actor agent:lead");
    assert!(!project.run(check).expect(3, "parent_inactive").out.contains("has expired"));
    project.run("check read files:/README.md --as agent:lead").expect(3, "was revoked");
    assert_eq!(project.json("grants"), json!([]));
    project.run("grants --all").expect(0, "ended; was until revoked");
    let revoked = project.events().pop().unwrap();
    assert!(revoked["type"] == "grant.revoked" && revoked["metadata"]["operator"].is_string());
}

#[test]
fn an_approval_is_shown_as_it_is_and_works_once() {
    let project = Project::new(&["create files:/out", "request sharedos:/escalation"]);
    let (name, reason) =
        ("a\u{202e}txt\u{fe0f}\u{3164}.sh", "harmless\r\u{1b}[2K\u{9b}\n  asks nothing");
    (0..2).for_each(|_| ask(&project, "", &format!("files:/{name}"), reason));
    assert_eq!(project.json("requests").as_array().unwrap().len(), 1);
    assert_eq!(project.json("requests")[0]["reason"], reason);
    let id = project.pending();
    for line in ["requests", "requests --json", &format!("approve {}", &id[..4]), "audit", "grants"]
    {
        let shown = project.ok(line);
        assert!(
            shown.contains("202e") && shown.chars().all(|c| c == '\n' || (' '..='~').contains(&c)),
            "{shown}"
        );
    }
    project.run(&format!("approve {id}")).expect(1, "no pending request");
    project.call("files.create", json!({ "path": name, "content": "" })).expect(0, "version");
    project
        .call("files.create", json!({ "path": name, "content": "" }))
        .expect(3, "grant_exhausted");

    ask(&project, "", "files:/.env", "please");
    project.run("requests").expect(0, "policy would refuse create on files:/.env anyway");
    project.ok(&format!("reject {}", project.pending()));
    assert_eq!(project.json("requests"), json!([]));

    ask(&project, "", "files:/new", "please");
    assert!(!project.ok("requests").contains("policy would refuse"));
    project.configure("[[deny]]\nname = 'by-tool'\ntools = ['files.create']");
    project.run("requests").expect(0, "anyway, by the rule \"by-tool\"");
}

#[test]
fn a_request_via_a_delegator_is_derived_or_refused() {
    let project = Project::new(&[]);
    let grant =
        |line: &str| project.json(&format!("grant {line}"))["id"].as_str().unwrap().to_owned();
    let may_ask = grant("agent:lead request sharedos:/escalation --delegable 1");
    grant(&format!("agent:a request sharedos:/escalation --from {may_ask}"));
    ask(&project, "--via agent:lead", "files:/out/a", "please");
    project.run(&format!("approve {}", project.pending())).expect(3, "--delegable 1");

    let parent = grant("agent:lead create files:/out --delegable 1 --for 10m");
    assert_eq!(project.json(&format!("approve {}", project.pending()))["parentGrantId"], parent);
    project.ok("check create files:/out/a --as agent:a --via agent:lead");
}

#[test]
fn two_agents_talk_and_reading_loses_nothing() {
    let project =
        Project::new(&["send sharedos.messaging:/agent/b", "receive sharedos.messaging:/agent/b"]);
    project.ok("grant agent:b receive sharedos.messaging:/agent/b");
    for payload in ["one", "two"] {
        project
            .call("messages.send", json!({ "recipient": "agent:b", "payload": payload }))
            .expect(0, "delivered");
    }
    let receive = |after| {
        project.json(&format!("call messages.receive '{{\"after\":{after}}}' --as agent:b"))["output"].clone()
    };
    assert_eq!(
        (&receive(1)["messages"][0]["payload"], &receive(0)["messages"][0]["payload"]),
        (&json!("two"), &json!("one"))
    );
    assert_eq!(receive(2), json!({ "messages": [], "next": 2 }));
    project.call("messages.receive", json!({})).expect(3, "sharedos.messaging:/agent/a");
}

#[test]
fn a_namespace_can_be_switched_off() {
    let project = Project::new(&["read files:/"]);
    project.run("namespaces disable file").expect(2, "\"files\"");
    for (switch, status) in [("disable", 3), ("enable", 0)] {
        project.ok(&format!("namespaces {switch} files"));
        project.call("files.read", json!({ "path": "README.md" })).expect(status, "");
    }
}

#[test]
fn grants_move_as_json_and_are_checked_offline() {
    let (project, other) = (Project::new(&["read files:/docs"]), Project::new(&[]));
    let grants = project.json("grants");
    other.put("grants.json", format!("\u{feff}{grants:#}").replace('\n', "\r\n"));
    other.ok("grants --import grants.json");
    other.run("grants --import grants.json").expect(1, "used before");
    other.ok("check read files:/docs/a --as agent:a");

    let (owner, actor) = (&grants[0]["issuer"], &grants[0]["subject"]);
    let context = json!({ "namespaceId": "default", "actor": actor, "authority": owner, "owner": owner, "purpose": "p", "traceId": "t", "enabledToolNamespaces": [], "now": "2999-01-01T00:00:00Z" });
    let line = |context: &Value, path| json!({ "context": context, "resource": { "namespace": "files", "path": [path] }, "action": "read" });
    other.put(
        "lines",
        [
            line(&context, "docs"),
            line(&context, "src"),
            line(&context, ".."),
            line(&json!({}), "docs"),
            json!(7),
        ]
        .map(|it| format!("{it}\r\n"))
        .concat(),
    );
    let ran = Ran::of(
        other
            .command("check --grants grants.json --batch --config none")
            .stdin(fs::File::open(other.path("lines")).unwrap()),
    );
    let codes: Vec<_> = ran
        .out
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["reasonCode"].clone())
        .collect();
    assert_eq!(
        codes,
        ["allowed", "no_matching_grant", "invalid_request", "invalid_context", "invalid_request"]
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let project = Project::new(&["read files:/"]);
    for line in ["audit", "grants --json", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Ran::of(project.command(line).stdout(writer)).expect(0, "").err, "");
    }
}

#[test]
fn grant_and_revoke_take_several_and_spent_grants_are_not_listed() {
    let project =
        Project::new(&["read files:/a files:/README.md --uses 1", "list files:/", "stat files:/"]);
    let ids = |options: &str| -> Vec<String> {
        let grants = project.json(&format!("grants {options}"));
        grants.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect()
    };
    project.run("check read files:/a --as agent:a").expect(0, "allowed");
    project.run("check read files:/b --as agent:a").expect(3, "denied");
    project.run("grant agent:a read files:/b nowhere:/c").expect(2, "nowhere");
    assert_eq!(ids("").len(), 3);

    project.call("files.read", json!({ "path": "README.md" })).expect(0, "hello");
    let live = ids("");
    assert_eq!((live.len(), ids("--all").len()), (2, 3));
    assert_ne!(project.run(&format!("revoke {} zzzz", live[0])).status, 0);
    assert_eq!(ids(""), live);
    project.ok(&format!("revoke {} {}", live[0], live[1]));
    assert!(ids("").is_empty());
}

#[test]
fn a_name_that_is_one_letter_from_a_known_one_is_warned_of() {
    let project = Project::new(&[]);
    let warns = |line: &str| project.run(line).err.contains("one letter from agent:coder");
    assert!(!warns("grant agent:coder read files:/docs"));
    assert!(!warns("grant agent:reviewer read files:/docs"));
    assert!(warns("grant agent:codre read files:/docs"));
    assert!(!warns("grant agent:codre list files:/docs"));
}
