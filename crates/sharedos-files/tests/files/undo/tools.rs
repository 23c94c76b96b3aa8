//! The file tools keep what they destroy.

use super::*;

async fn call(turn: &Turn, tool: &str, arguments: Value) -> Result<Value, OperationError> {
    turn.call(format!("files.{tool}").parse().unwrap(), arguments).await.outcome.into_result()
}

#[tokio::test]
async fn each_call_is_an_entry_that_can_be_undone() {
    let project = Project::new(&[("a", "old a"), ("d/b", "old b"), ("d/e/c", "old c")]);
    let (turn, _) = open(&project.files(), context("acme"), EVERYTHING).await;
    let first = project.tree();
    let calls = [
        ("create", json!({ "path": "new/deep/file", "content": "new" })),
        ("replace", json!({ "path": "a", "content": "new a" })),
        ("append", json!({ "path": "a", "content": " and more" })),
        ("edit", json!({ "path": "d/b", "old": "old", "new": "new" })),
        ("move", json!({ "path": "d/e/c", "to": "moved/c" })),
        ("delete", json!({ "path": "moved/c" })),
        ("delete", json!({ "path": "d", "recursive": true })),
    ];
    for (tool, arguments) in calls {
        let before = project.tree();
        call(&turn, tool, arguments).await.unwrap();
        let after = project.tree();
        assert_ne!(before, after);
        call(&turn, "read", json!({ "path": "a" })).await.unwrap();
        for tree in [before, after] {
            project.undo(&latest());
            assert_eq!(project.tree(), tree, "{tool}");
        }
    }
    project.undo(&by_scout());
    assert_eq!(project.tree(), first);
}

#[tokio::test]
async fn a_tool_destroys_what_cannot_be_kept_only_with_discard() {
    let project = Project::new(&[("big", &"a".repeat(LARGE))]).within(1 << 20);
    let delete = async |actions| {
        let (turn, _) = open(&project.files(), context("acme"), &[("files:/", actions)]).await;
        call(&turn, "delete", json!({ "path": "big" })).await
    };
    for actions in [&["delete"], &["*"]] {
        let error = delete(actions).await.unwrap_err();
        assert!(error.message.contains("discard"), "{error:?}");
        assert!(project.root.join("big").exists());
    }
    delete(&["delete", "discard"]).await.unwrap();
    assert!(!project.root.join("big").exists());
}
