//! The gateway with its built-in tools.

use crate::client::*;
use crate::project::*;

#[test]
fn a_denial_leads_to_an_approval_that_works_once() {
    for stateless in [false, true] {
        let project = Project::new(&["create files:/out", "request sharedos:/escalation"]);
        let mut client = Client::of(project.command("mcp --as agent:a"), stateless);
        let create = json!({ "path": "new", "content": "" });
        let denied = client.call("files_create", create.clone());
        let text = denied["content"][0]["text"].as_str().unwrap();
        assert!(
            text.contains(
                "Missing:\n- create on files:/new\nYou may use:\n- create on files:/out and below"
            ),
            "{text}"
        );

        let suggested = text
            .split_once("sharedos_escalate with ")
            .unwrap()
            .1
            .rsplit_once(", and try")
            .unwrap()
            .0;
        assert_eq!(
            client.code("sharedos_escalate", serde_json::from_str(suggested).unwrap()),
            "ok"
        );
        project.ok(&format!("approve {}", project.pending()));
        assert_eq!(
            [client.code("files_create", create.clone()), client.code("files_create", create)],
            ["ok", "grant_exhausted"]
        );
    }
}

#[test]
fn a_change_from_another_process_counts_at_once_and_is_announced() {
    for stateless in [false, true] {
        let project = Project::new(&["read files:/"]);
        let mut client = Client::of(project.command("mcp --as agent:a"), stateless);
        if stateless {
            client.send(
                "subscriptions/listen",
                json!({ "notifications": { "toolsListChanged": true } }),
            );
            client.next(|message| message["method"] == "notifications/subscriptions/acknowledged");
        }
        let read = |client: &mut Client| client.code("files_read", json!({ "path": "README.md" }));
        assert_eq!(
            (client.tools(), read(&mut client)),
            (vec!["files_read".to_owned()], "ok".to_owned())
        );

        project.put(
            "sharedos.toml",
            project.text("sharedos.toml") + "[[deny]]\nname = 'x'\nresources = ['files:/*.md']",
        );
        assert!(
            client
                .call("files_read", json!({ "path": "README.md" }))
                .to_string()
                .contains("sharedos trust")
        );
        project.configure("").expect(0, "Trusted");
        assert_eq!(read(&mut client), "host_policy_denied");
        project.ok("revoke --actor agent:a");
        assert_eq!(read(&mut client), "tool_unavailable");
        client.next(|message| message["method"] == "notifications/tools/list_changed");
    }
}

#[test]
fn guessing_teaches_nothing_and_other_methods_are_refused() {
    let project = Project::new(&["read files:/"]);
    let mut client = Client::new(&project);
    let answers = ["files_delete", "files_none", "files.read", "\n"]
        .map(|name| client.call(name, json!({ "path": "README.md" })));
    assert!(
        answers.iter().all(|answer| *answer == answers[0]
            && answer["_meta"]["sharedos/code"] == "tool_unavailable")
    );
    assert_eq!(client.request("logging/setLevel", json!({ "level": "debug" }))["code"], -32601);
    assert_eq!(
        client.request("resources/read", json!({ "uri": "file:///a" }))["data"]["sharedos/code"],
        "no_matching_grant"
    );
    assert_eq!(project.events().iter().filter(|event| event["type"] == "tool.invoked").count(), 4);
}

#[test]
fn an_image_is_read_as_an_image() {
    let project = Project::new(&["@read files:/"]);
    project.put("dot.png", b"\x89PNG\r\n\x1a\n\0");
    project.put("huge.png", [&b"\x89PNG"[..], &vec![0; 4_000_000]].concat());
    project.put("named.png", "GIF89a is a format\n");
    project.put("other.bin", b"\0\x01");
    let mut client = Client::new(&project);

    let result = client.call("files_read", json!({ "path": "dot.png" }));
    let image = json!({ "type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoA" });
    assert_eq!((&result["content"][0], result.get("structuredContent")), (&image, None));
    let text = client.call("files_read", json!({ "path": "named.png" }));
    assert_eq!(text["structuredContent"]["content"], "GIF89a is a format\n");
    assert_eq!(client.code("files_read", json!({ "path": "huge.png" })), "too_large");
    assert_eq!(client.code("files_read", json!({ "path": "other.bin" })), "not_text");

    let listed = client.request("tools/list", json!({}));
    let has_schema = |name| {
        let mut tools = listed["tools"].as_array().unwrap().iter();
        tools.find(|tool| tool["name"] == name).unwrap().get("outputSchema").is_some()
    };
    assert!(has_schema("files_stat") && !has_schema("files_read"));
}

#[test]
fn our_tools_suit_the_clients() {
    let grants = ["@read,@write files:/", "run shell:/", "request sharedos:/escalation"];
    let project = Project::new(&grants);
    project.put("long.txt", "a line of some length, to be found\n".repeat(10_000));
    for number in 0..1000 {
        project.put(&format!("many/{number:0>100}"), "");
    }
    let mut client = Client::new(&project);
    assert!(!client.request("tools/list", json!({})).to_string().contains("\"format\":\"u"));

    for (tool, arguments) in [
        ("files_read", json!({ "path": "long.txt" })),
        ("files_grep", json!({ "path": ".", "pattern": "found", "limit": 1000 })),
        ("files_search", json!({ "path": ".", "query": "0", "limit": 1000 })),
        ("files_list", json!({ "path": "many" })),
    ] {
        let result = client.call(tool, arguments);
        assert_eq!(result["structuredContent"]["truncated"], true, "{tool}");
        assert!(result["content"][0]["text"].as_str().unwrap().len() < 50_000, "{tool}");
    }

    let mut read_with =
        |name: &str| client.code("files_read", json!({ "path": "README.md", name: true }));
    assert_eq!(read_with("wait_for_previous"), "ok");
    assert_eq!(read_with("wait_for_next"), "invalid_tool_arguments");
}
