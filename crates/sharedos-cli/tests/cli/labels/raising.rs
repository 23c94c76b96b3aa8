//! The ways in which something labelled reaches an agent.

use sharedos_ports::Timestamp;
use xtask::eventually;

use super::*;
use crate::client::Client;
use crate::echo_server::EchoServer;
use crate::serving::{Instance, bearer, call};

/// A label that only a look inside a folder can find.
const MAIL_FILES: &str = "[[label]]
name = 'untrusted'
actions = ['read']
resources = ['files:/**/*.eml']";

/// Makes a call in a session of its own, and tells whether that is labelled afterwards.
#[track_caller]
fn raises(project: &Project, status: i32, tool: &str, arguments: Value) -> bool {
    let session = sharedos_ports::Id::random().to_string();
    call_in(project, &session, tool, arguments).expect(status, "");
    is_held_back(project, &session)
}

#[test]
fn a_failed_call_raises_its_label_and_a_refused_one_does_not() {
    let project = project_with_inbox();
    assert!(raises(&project, 1, "files.read", json!({ "path": "inbox/missing" })));
    assert!(!raises(&project, 1, "files.read", json!({ "path": "missing" })));
    assert!(!raises(&project, 3, "files.read", json!({ "path": "inbox/.env" })));
}

#[test]
fn a_search_raises_the_labels_of_what_it_returns_and_no_others() {
    let project = project_with_inbox();
    project.put("inbox/.gitignore", "*.tmp\n");
    let grep =
        |pattern| raises(&project, 0, "files.grep", json!({ "path": ".", "pattern": pattern }));
    assert!(grep("obey") && !grep("hello"));
    let search =
        |query| raises(&project, 0, "files.search", json!({ "path": ".", "query": query }));
    assert!(search("letter") && !search("readme"));
    assert!(raises(
        &project,
        0,
        "files.search",
        json!({ "path": "inbox/letter.txt", "query": "" })
    ));
    assert!(!raises(&project, 0, "files.list", json!({ "path": "." })));

    // That the result is truncated tells of a match, and could be used to read a file out.
    let only_the_first = json!({ "path": ".", "pattern": "e", "glob": "*.{md,txt}", "limit": 1 });
    assert!(raises(&project, 0, "files.grep", only_the_first));

    // A file that is skipped is named, and its name can be an instruction.
    project.put("inbox/obey this name.tmp", "");
    assert!(grep("hello"));
    project.put(".gitignore", "inbox\n");
    assert!(!grep("hello"));
}

#[test]
fn a_move_raises_the_labels_of_its_source() {
    let project = project_with_inbox();
    assert!(raises(&project, 0, "files.move", json!({ "path": "inbox/letter.txt", "to": "a" })));
    assert!(!raises(&project, 0, "files.move", json!({ "path": "README.md", "to": "b" })));
}

fn with_server(bindings: &str) -> Project {
    let project = project_with_inbox();
    let table = EchoServer::start().over_http();
    project.configure(&format!("{table}requires.echo = [{bindings}]")).expect(0, "Trusted");
    project.ok("grant agent:a call work:/tools");
    project
}

#[test]
fn a_folder_that_is_given_to_a_server_raises_the_labels_of_what_it_holds() {
    let project = with_server("{ action = 'search', file = 'path' }");
    project.configure(MAIL_FILES).expect(0, "Trusted");
    project.put("mixed/deep/a.eml", "");
    project.put("plain/a.txt", "");
    assert!(raises(&project, 0, "work.echo", json!({ "path": "mixed" })));
    assert!(!raises(&project, 0, "work.echo", json!({ "path": "plain" })));
}

#[test]
fn a_server_that_may_move_a_file_raises_its_labels() {
    let project =
        with_server("{ action = 'delete', file = 'path' }, { action = 'create', file = 'to' }");
    assert!(raises(&project, 0, "work.echo", json!({ "path": "inbox/letter.txt", "to": "a" })));
    assert!(!raises(&project, 0, "work.echo", json!({ "path": "README.md", "to": "a" })));
}

#[test]
fn a_label_is_kept_before_the_first_report_of_progress() {
    let project = project_with_inbox();
    let label = "[[label]]\nname = 'untrusted'\ntools = ['work.echo']";
    let server = EchoServer::start().over_stdio();
    project.configure(&format!("{server}{label}")).expect(0, "Trusted");
    project.ok("grant agent:a call work:/tools");
    let mut client = Client::new(&project);
    client.tools();
    assert!(!is_held_back(&project, "default"));

    let meta = json!({ "progressToken": "p" });
    let stalling = json!({ "name": "work__echo", "arguments": { "stall": true }, "_meta": meta });
    let id = client.send("tools/call", stalling);
    client.next(|message| message["method"] == "notifications/progress");
    let was_held_back = is_held_back(&project, "default");
    let params = json!({ "requestId": id });
    client
        .write(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }));
    assert!(was_held_back);
}

#[test]
fn a_replayed_result_labels_the_session_that_fetches_it() {
    let project = with_server("{ action = 'search', file = 'path' }");
    project.configure(MAIL_FILES).expect(0, "Trusted");
    project.put("mixed/a.eml", "");
    project.put("plain/a.txt", "");
    let server = Instance::start(project.command("serve"));

    for (folder, is_labelled) in [("mixed", true), ("plain", false)] {
        let search = call(folder, "work.echo", json!({ "path": folder }));
        let first = bearer(&project, &format!("--as agent:a --session first-{folder}"));
        eventually!(server.invoke(&first, &search) == "succeeded");
        // Only the kept result can tell of what the folder held now.
        fs::remove_dir_all(project.path(folder)).unwrap();

        let second = bearer(&project, &format!("--as agent:a --session {folder}"));
        assert_eq!(server.invoke(&second, &search), "succeeded");
        assert_eq!(project.events().last().unwrap()["metadata"]["replayed"], true);
        assert_eq!(is_held_back(&project, folder), is_labelled);
    }
}

#[test]
fn a_message_carries_its_senders_labels_whatever_it_claims() {
    let project = project_with_inbox();
    project.ok("grant agent:a receive sharedos.messaging:/agent/a");
    project.ok("grant agent:b send sharedos.messaging:/agent/a");
    project.ok("grant agent:b read files:/");
    let server = Instance::start(project.command("serve"));
    let sender = bearer(&project, "--as agent:b");
    let send = |id: &str| {
        let message = json!({
            "version": "1",
            "id": id,
            "sender": { "kind": "agent", "agentId": "b" },
            "receiver": { "kind": "agent", "agentId": "a" },
            "purpose": "general",
            "payload": "hello",
            "traceId": id,
            "createdAt": Timestamp::now(),
            "labels": [],
        });
        let (_, result) = server.ask("POST /v1/messages", &[&sender], &message);
        assert_eq!(result["status"], "delivered", "{result}");
    };

    send("before");
    assert_eq!(server.invoke(&sender, &call("read", "files.read", letter())), "succeeded");
    assert!(!raises(&project, 0, "messages.receive", json!({})));
    send("after");
    assert!(raises(&project, 0, "messages.receive", json!({})));
    assert!(!raises(&project, 0, "messages.receive", json!({ "after": 2 })));

    let message = json!({ "recipient": { "kind": "agent", "agentId": "a" }, "payload": "hello" });
    project.ok(&format!("call messages.send '{message}' --as agent:b"));
    assert!(raises(&project, 0, "messages.receive", json!({ "after": 2 })));
}
