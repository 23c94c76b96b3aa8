//! No caller takes more than its share of memory, threads or the disk.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

use sharedos_ports::Timestamp;
use sharedos_store::sql::Store;

use crate::client::*;
use crate::project::*;
use crate::serving::{Instance, bearer, call};

#[test]
fn a_body_of_too_many_values_is_refused_unparsed_on_each_route() {
    let project = Project::new(&[]);
    let (server, token) =
        (Instance::start(project.command("serve")), bearer(&project, "--as agent:a"));
    let items = |count| format!(r#"{{"x":[{}0]}}"#, r#"{"":0},"#.repeat(count));
    let api = call(1, "a.b", json!("X")).to_string();
    let mcp = r#"{"id":1,"method":"tools/call","params":{"name":"a","arguments":"X"}}"#;
    for (route, body) in [("POST /v1/tools/invoke", api.as_str()), ("POST /mcp", mcp)] {
        for (count, said) in [(1000, "tool_unavailable"), (130_000, "more than 250000 values")] {
            let body = body.replace("\"X\"", &items(count));
            let answer = server.ask_with_text(route, &[&token], &body).1.to_string();
            assert!(answer.contains(said), "{route}: {answer}");
        }
    }
}

#[test]
fn a_client_that_does_not_read_is_not_read_from_and_loses_nothing() {
    const PINGS: usize = 20_000;
    let project = Project::new(&[]);
    let mut gateway = project.command("mcp --as agent:a");
    let mut gateway =
        Running(gateway.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let mut input = gateway.0.stdin.take().unwrap();
    let ping = format!("{}\n", json!({ "id": "x".repeat(200), "method": "ping" }));
    let writer =
        std::thread::spawn(move || (0..PINGS).try_for_each(|_| input.write_all(ping.as_bytes())));

    std::thread::sleep(Duration::from_secs(3));
    assert!(!writer.is_finished());
    assert_eq!(BufReader::new(gateway.0.stdout.take().unwrap()).lines().count(), PINGS);
}

#[test]
fn the_events_of_a_long_path_are_short() {
    let project = Project::new(&["read files:/docs"]);
    let path = vec!["x".repeat(1000); 63].join("/");
    project.call("files.read", json!({ "path": path })).expect(3, "no_matching_grant");
    let events = project.events();
    assert!(json!(events).to_string().len() < 10_000);
    assert_eq!(events.last().unwrap()["resource"]["path"], json!(["x".repeat(1000), "…"]));
}

#[test]
fn a_flood_of_refusals_is_counted_and_hides_neither_another_sort_nor_a_call() {
    const FLOOD: u64 = 2500;
    let project = Project::new(&["read files:/"]);
    let mut client = Client::new(&project);
    for _ in 0..FLOOD {
        client.call("none", json!({}));
    }
    for (path, code) in
        [(".env", "host_policy_denied"), ("README.md", "ok"), ("absent", "not_found")]
    {
        assert_eq!(client.code("files_read", json!({ "path": path })), code);
    }
    drop(client);

    let events = project.events();
    let flood = || events.iter().filter(|event| event["reason"] == "tool_unavailable");
    assert!((1500..FLOOD).contains(&(flood().count() as u64)));
    assert_eq!(flood().map(|it| 1 + it["omitted"].as_u64().unwrap_or(0)).sum::<u64>(), FLOOD);
    project.run("audit stats").expect(0, &FLOOD.to_string());
    project
        .run("log")
        .expect(0, "more like it")
        .expect(0, "rule secrets")
        .expect(0, "failed not_found");
}

#[tokio::test]
async fn a_sender_has_a_quota_and_old_messages_are_pruned() {
    let project = Project::new(&["send sharedos.messaging:/"]);
    project.ok("grant agent:b send,receive sharedos.messaging:/");
    let message = json!({ "recipient": "agent:b", "payload": "hello" });
    let send = |actor: &str| {
        Ran::of(
            project.command(&format!("call --as {actor} messages.send")).arg(message.to_string()),
        )
    };
    send("agent:a").expect(0, "");
    send("agent:a").expect(0, "");
    project.tamper("UPDATE messages SET sent_so_far = 1 << 29 WHERE seq = 2");
    send("agent:a").expect(1, "your quota");
    send("agent:b").expect(0, "");

    let store = Store::sqlite(project.store()).await.unwrap();
    let (tenant, receiver) = ("default".parse().unwrap(), "agent:b".parse().unwrap());
    for (days, kept) in [(29, &[1, 2, 3][..]), (31, &[3])] {
        store
            .prune(Timestamp::now().saturating_add(Duration::from_hours(24 * days)))
            .await
            .unwrap();
        let mail = store.mail(&tenant, &receiver, 0).await.unwrap();
        assert_eq!(Vec::from_iter(mail.iter().map(|it| it.sequence)), kept);
    }
    send("agent:a").expect(0, "");
}

#[test]
fn archiving_shrinks_the_file_also_of_a_store_that_was_made_not_to() {
    for is_old in [false, true] {
        let project = Project::new(&[]);
        if is_old {
            project.tamper("PRAGMA auto_vacuum = NONE; VACUUM");
        }
        let mut client = Client::new(&project);
        (0..600).for_each(|_| drop(client.call("none", json!({}))));
        project.tamper("PRAGMA wal_checkpoint(TRUNCATE)");
        let size = || fs::metadata(project.store()).unwrap().len();
        let before = size();
        project.ok("audit archive --before 1ms old.jsonl");
        assert!(size() < before / 2, "{before} and {}", size());
        assert_eq!(client.code("none", json!({})), "tool_unavailable");
        project.ok("audit verify");
    }
}

#[test]
fn a_lock_on_the_stores_folder_does_not_stop_a_revocation() {
    let project = Project::new(&["read files:/"]);
    let folder = fs::File::open(project.store().parent().unwrap()).unwrap();
    folder.lock().unwrap();
    project.run("revoke --actor agent:a").expect(0, "Revoked");
    let new = project.store().with_file_name("new.db");
    Ran::of(project.command("grants").env("SHAREDOS_STORE", new)).expect(1, "has locked");
}

#[cfg(target_os = "linux")]
#[test]
fn creates_in_a_locked_folder_queue_without_threads() {
    let project = Project::new(&["create,read files:/"]);
    let folder = fs::File::open(project.path("")).unwrap();
    folder.lock().unwrap();
    let mut client = Client::new(&project);
    let create = |n| json!({ "name": "files_create", "arguments": { "path": format!("new{n}"), "content": "" } });
    let ids = Vec::from_iter((0..60).map(|n| client.send("tools/call", create(n))));
    assert_eq!(client.code("files_read", json!({ "path": "README.md" })), "ok");
    assert!(fs::read_dir(format!("/proc/{}/task", client.child.id())).unwrap().count() < 20);

    folder.unlock().unwrap();
    for id in ids {
        assert!(client.next(|message| message["id"] == id)["result"]["isError"].is_null());
    }
}

#[test]
fn a_costly_pattern_is_given_only_short_lines() {
    let project = Project::new(&["grep files:/"]);
    project.put("long", "ab".repeat(100_000) + "c\n");
    let grep = |pattern| {
        project.call("files.grep", json!({ "path": "long", "pattern": pattern, "mode": "regex" }))
    };
    grep("b[ab]{4}c").expect(0, "ababab");
    grep("a[ab]{4000}c").expect(0, "could not be read");
    grep("(a[ab]{100}){100}").expect(1, "over 8192 parts");
}
