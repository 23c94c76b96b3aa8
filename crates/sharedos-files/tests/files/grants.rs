//! What each tool needs, and what policy hides.

use super::*;

#[tokio::test]
async fn each_tool_needs_exactly_its_actions() {
    const ALL: [&str; 9] =
        ["list", "stat", "read", "search", "grep", "create", "replace", "append", "delete"];
    let cases: [(&str, Value, &[&str]); 11] = [
        ("list", json!({ "path": "d" }), &["list"]),
        ("stat", json!({ "path": "d/a" }), &["stat"]),
        ("read", json!({ "path": "d/a" }), &["read"]),
        ("search", json!({ "path": "d", "query": "a" }), &["search"]),
        ("grep", json!({ "path": "d", "pattern": "x" }), &["grep"]),
        ("create", json!({ "path": "d/b", "content": "" }), &["create"]),
        ("replace", json!({ "path": "d/a", "content": "" }), &["replace"]),
        ("append", json!({ "path": "d/a", "content": "y" }), &["append"]),
        ("edit", json!({ "path": "d/a", "old": "x", "new": "" }), &["read", "replace"]),
        ("move", json!({ "path": "d/a", "to": "d/b" }), &["read", "delete", "create"]),
        ("delete", json!({ "path": "d/a" }), &["delete"]),
    ];
    for (tool, arguments, needed) in cases {
        let disk = Disk::holding(&[("d/a", "x")], &[("files:/d", needed)]).await;
        assert_eq!(disk.code(tool, arguments.clone()).await, "ok", "{tool}");
        for lacking in needed {
            let others: Vec<_> = ALL.into_iter().filter(|action| action != lacking).collect();
            let held = [("files:/d", &others[..]), ("files:/other", &ALL[..])];
            let disk = Disk::holding(&[("d/a", "x")], &held).await;
            assert_eq!(disk.code(tool, arguments.clone()).await, "no_matching_grant", "{tool}");
            assert_eq!(disk.text("d/a"), "x");
        }
    }
}

#[tokio::test]
async fn policy_refuses_every_tool() {
    let disk = Disk::new(&[("secret", "inside"), ("plain", "")]).await;
    for (tool, arguments) in every_tool("secret") {
        assert_eq!(disk.code(tool, arguments).await, "host_policy_denied", "{tool}");
    }
    assert_eq!(disk.text("secret"), "inside");
}

#[tokio::test]
async fn a_refused_file_leaves_no_trace() {
    let clean = Disk::new(&[("d/a", "word")]).await;
    let hiding = Disk::new(&[("d/a", "word"), ("d/key.PEM", "word"), ("d/secret/b", "word")]).await;
    for (tool, arguments) in [
        ("list", json!({ "path": "d" })),
        ("stat", json!({ "path": "d" })),
        ("search", json!({ "path": "d", "query": "", "limit": 1 })),
        ("grep", json!({ "path": ".", "pattern": "word", "limit": 1, "includeIgnored": true })),
    ] {
        assert_eq!(hiding.ok(tool, arguments.clone()).await, clean.ok(tool, arguments).await);
    }
    assert_eq!(json!(hiding.audit.events().last())["metadata"]["withheldEntries"], 2);
}

#[tokio::test]
async fn one_refused_entry_stops_a_recursive_delete() {
    let disk = Disk::new(&[("d/a", ""), ("d/e/b", ""), ("d/z/key.pem", "")]).await;
    let delete = json!({ "path": "d", "recursive": true });
    let error = disk.call("delete", delete.clone()).await.unwrap_err();
    assert_eq!(error.code.as_str(), "host_policy_denied");
    assert!(!json!(error).to_string().contains("key.pem"));
    assert!(disk.path("d/a").exists() && disk.path("d/e/b").exists());

    fs::remove_file(disk.path("d/z/key.pem")).unwrap();
    assert_eq!(disk.ok("delete", delete).await["deleted"], 5);
    assert!(!disk.path("d").exists());
}

#[tokio::test]
async fn a_path_has_several_spellings_and_none_leaves_the_root() {
    let disk = Disk::new(&[("d/a", "x")]).await;
    for path in [json!("d/a"), json!("./d//a/"), json!(["d", "a"]), json!(disk.path("d/a"))] {
        assert_eq!(disk.ok("read", json!({ "path": path })).await["path"], "d/a");
    }
    let outside = disk.folder.path().join("outside/a.txt");
    let climbing = disk.path("../outside/a.txt");
    let paths =
        json!(["../outside/a.txt", "d/../d/a", "", "d\\a", ["d/a"], [".."], outside, climbing]);
    for path in paths.as_array().unwrap() {
        assert_eq!(disk.code("read", json!({ "path": path })).await, "invalid_tool_arguments");
    }
}

#[tokio::test]
async fn an_unknown_argument_is_refused() {
    let disk = Disk::new(&[("a", "inside"), ("plain", "")]).await;
    for (tool, mut arguments) in every_tool("a") {
        arguments["expectedVerson"] = json!("1");
        assert_eq!(disk.code(tool, arguments).await, "invalid_tool_arguments", "{tool}");
    }
}

#[tokio::test]
async fn tenants_share_no_folder() {
    let disk = Disk::new(&[("acme/a", "acme's"), ("globex/a", "globex's")]).await;
    let base = disk.path("");
    let files = Files::per_context(move |context| Ok(base.join(context.namespace_id.as_str())));
    let read = async |tenant, path: Value| {
        let (turn, _) = open(&files, context(tenant), EVERYTHING).await;
        let result = turn.call("files.read".parse().unwrap(), json!({ "path": path })).await;
        result.outcome.into_result().map_or_else(|e| json!(e.code), |read| read["content"].clone())
    };
    assert_eq!(read("acme", json!("a")).await, "acme's");
    assert_eq!(read("globex", json!(disk.path("globex/a"))).await, "globex's");
    assert_eq!(read("acme", json!(disk.path("globex/a"))).await, "invalid_tool_arguments");
    assert_eq!(read("nobody", json!("a")).await, "tool_execution_failed");
}
