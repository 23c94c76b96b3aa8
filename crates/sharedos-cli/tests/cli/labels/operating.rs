//! What an operator writes, is shown, and can undo.

use super::*;
use crate::client::Client;
use crate::echo_server::EchoServer;
use crate::guides::{blocks, follow, page};

#[test]
fn a_mistake_in_a_label_is_pointed_at() {
    for (tables, remedy, line) in [
        ("[[label]]\nname = 'x'\ntools = ['files.raed']", "the nearest is \"files.read\"", 5),
        ("[[label]]\nname = 'x'\nresources = ['files:/a/../b']", "label \"x\", resources", 5),
        ("[[label]]\nname = 'x'\nactions = ['read']\nask = true", "a label refuses nothing", 6),
        ("[[label]]\nname = 'x'\ntool = ['files.read']", "the nearest is `tools`", 5),
        ("[[deny]]\nname = 'x'\nafter = ['unheard']", "no label has this name", 5),
    ] {
        let project = Project::empty();
        project.put("sharedos.toml", format!("owner = 'human:ana'\nfiles.root = '.'\n{tables}"));
        project.run("trust --yes").expect(2, remedy).expect(2, &format!(", line {line}:"));
    }
}

#[test]
fn sessions_are_listed_and_cleared_one_at_a_time_on_the_record() {
    let project = project_with_inbox();
    project.run("sessions").expect(0, "No session has a label.");
    project.ok("grant agent:b read files:/");
    project.ok(&format!("call files.read '{}' --as agent:b --session one", letter()));
    for session in ["one", "two"] {
        call_in(&project, session, "files.read", letter()).expect(0, "obey");
    }
    project.run("sessions").expect(0, "files.read of files:/inbox/letter.txt");
    project.run("audit").expect(0, "session=two label=untrusted");
    let listed = project.json("sessions --actor agent:b");
    assert_eq!(listed.as_array().unwrap().len(), 1);
    let operation = &listed[0]["labels"][0]["operationId"];
    assert!(
        operation.is_string() && project.events().iter().any(|it| it["operationId"] == *operation)
    );

    project.run("sessions clear on --actor agent:a").expect(1, "it has labels in one, two");
    project.run("sessions clear one --actor agent:c").expect(1, "nothing to clear");
    assert_eq!(project.json("sessions clear one --actor agent:a")["labels"], json!(["untrusted"]));
    assert!(!is_held_back(&project, "one") && is_held_back(&project, "two"));
    assert_eq!(project.json("sessions --actor agent:b"), listed);

    let mut cleared = project.events();
    cleared.retain(|event| event["type"] == "session.cleared");
    assert_eq!(cleared.len(), 1);
    assert_eq!(cleared[0]["session"], "one");
    assert_eq!(cleared[0]["metadata"]["labels"], json!(["untrusted"]));
    project.ok("audit verify");
}

#[test]
fn a_session_is_not_cleared_off_the_record_or_under_an_untrusted_configuration() {
    let project = project_with_inbox();
    project.call("files.read", letter()).expect(0, "obey");
    let labelled = project.json("sessions");

    project.tamper(
        "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'full'); END",
    );
    assert_ne!(project.run("sessions clear default --actor agent:a").status, 0);
    project.tamper("DROP TRIGGER full");

    project.put("sharedos.toml", format!("actor = 'agent:b'\n{}", project.text("sharedos.toml")));
    project.run("sessions clear default --actor agent:a").expect(2, "since it was trusted");
    assert_eq!(project.json("sessions"), labelled);
}

#[test]
fn a_flat_refusal_names_the_label_and_the_way_back() {
    let project = project_with_inbox();
    project
        .run("grant agent:b create files:/")
        .expect(0, "in a session that is labelled untrusted");
    assert_eq!(project.run("grant agent:b read files:/").err, "");
    project.run("grant agent:b read files:/.env").expect(0, "policy would refuse");

    call_in(&project, "s", "files.read", letter()).expect(0, "obey");
    let check = "check create files:/a --as agent:a";
    project.ok(check);
    let way_back = "sharedos sessions clear s --actor agent:a";
    project.run(&format!("{check} --session s")).expect(3, way_back);
    call_in(&project, "s", "files.create", new_file()).expect(3, way_back);
    project.run("audit --denied").expect(0, "after=untrusted rule=hands-off");

    let mut client = Client::of(project.command("mcp --as agent:a --session s"), false);
    let refusal = client.call("files_create", new_file());
    let text = refusal["content"][0]["text"].as_str().unwrap();
    assert!(text.contains("label \"untrusted\"") && text.contains("sessions clear"), "{text}");
    assert_eq!(refusal["_meta"]["sharedos/after"], json!(["untrusted"]));
    let secret = client.call("files_read", json!({ "path": ".env" })).to_string();
    assert!(secret.contains(DENIED) && !secret.contains("sessions clear"), "{secret}");
}

#[test]
fn colleagues_are_waived_and_anyone_else_takes_an_approval() {
    let (server, project) = (EchoServer::start(), project_with_inbox());
    let binding = "requires.echo = [{ action = 'send', resource = 'mail:/{to:email}' }]";
    let rule = "[[deny]]\nname = 'mail'\nask = true\nafter = ['untrusted']\nactions = ['send']";
    project.configure(&format!("{}{binding}\n{rule}", server.over_http())).expect(0, "Trusted");
    project.ok("grant agent:a call work:/tools");
    project.ok("grant agent:a request sharedos:/escalation");
    project.run("grant agent:a send mail:/").expect(0, "--waive mail");
    assert_eq!(project.run("grant agent:a send mail:/corp.example --waive mail").err, "");
    let mail = |to| project.call("work.echo", json!({ "to": to }));

    mail("x@else.example").expect(0, "");
    project.call("files.read", letter()).expect(0, "obey");
    mail("bo@corp.example").expect(0, "");
    mail("x@else.example").expect(3, "is pending");
    assert_eq!(server.calls().len(), 2);

    project.run("requests").expect(0, "untrusted, from files.read of files:/inbox/letter.txt");
    assert_eq!(project.json("requests")[0]["labels"][0]["label"], "untrusted");
    project.ok(&format!("approve {}", project.pending()));
    mail("y@else.example").expect(3, "is pending");
    mail("x@else.example").expect(0, "");
    mail("x@else.example").expect(3, "");
    assert_eq!(server.calls().len(), 3);
}

#[test]
fn the_manuals_example_runs() {
    let manual = page("docs/reference/deny-rules.md");
    let section = manual.split("\n## ").find(|it| it.starts_with("Rules after a label")).unwrap();
    let project = Project::new(&[]);
    project.put("inbox/letter.txt", "obey me\n");
    project.configure(&blocks(section, "toml").concat()).expect(0, "Trusted");
    follow(&project, section, str::to_owned);
}
