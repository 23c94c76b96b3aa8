//! Links and special files.

use std::os::unix::fs::symlink;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::*;

#[tokio::test]
async fn no_tool_follows_a_link_at_any_depth() {
    let disk = Disk::new(&[("d/a.txt", "inside"), ("plain", "")]).await;
    let links = [("out", "../outside"), ("in", "d"), ("file", "d/a.txt"), ("dangling", "nowhere")];
    for (link, target) in links {
        symlink(target, disk.path(link)).unwrap();
        for path in [link.to_owned(), format!("{link}/a.txt")] {
            for (tool, arguments) in every_tool(&path) {
                assert_eq!(disk.code(tool, arguments).await, "symbolic_link", "{tool} {path}");
            }
        }
    }
    assert_eq!([disk.text("../outside/a.txt"), disk.text("d/a.txt")], ["outside", "inside"]);

    let found = disk.ok("grep", json!({ "path": ".", "pattern": "side" })).await;
    assert_eq!(each(&found["matches"], "path"), json!(["d/a.txt"]));
}

#[tokio::test]
async fn a_recursive_delete_removes_a_link_and_not_its_target() {
    let disk = Disk::new(&[("d/a", "")]).await;
    symlink("../../outside", disk.path("d/out")).unwrap();
    disk.ok("delete", json!({ "path": "d", "recursive": true })).await;
    assert_eq!(disk.text("../outside/a.txt"), "outside");
}

#[tokio::test]
async fn the_root_may_be_a_link() {
    let disk = Disk::new(&[("d/a", "x")]).await;
    symlink("d", disk.path("alias")).unwrap();
    let files = Files::open(disk.path("alias")).unwrap();
    let (turn, _) = open(&files, context("acme"), EVERYTHING).await;
    for path in [json!("a"), json!(disk.path("alias/a")), json!(disk.path("d/a"))] {
        let result = turn.call("files.read".parse().unwrap(), json!({ "path": path })).await;
        assert_eq!(result.outcome.into_result().unwrap()["content"], "x");
    }
}

#[tokio::test]
async fn a_link_swapped_in_during_a_call_is_not_followed() {
    let disk = Disk::new(&[("d/a.txt", "inside")]).await;
    symlink("../outside", disk.path("link")).unwrap();
    let (folder, link, done) =
        (disk.path("d"), disk.path("link"), Arc::new(AtomicBool::new(false)));
    let swapper = std::thread::spawn({
        let done = Arc::clone(&done);
        move || {
            while !done.load(Ordering::Relaxed) {
                renameat_with(CWD, &folder, CWD, &link, RenameFlags::EXCHANGE).unwrap();
            }
        }
    });
    let (mut read, mut refused) = (0, 0);
    while read < 100 || refused < 100 {
        match disk.call("read", json!({ "path": "d/a.txt" })).await {
            Ok(output) => {
                assert_eq!(output["content"], "inside");
                read += 1;
            }
            Err(error) => {
                assert_eq!(error.code.as_str(), "symbolic_link");
                refused += 1;
            }
        }
        let found = disk.ok("grep", json!({ "path": ".", "pattern": "outside" })).await;
        assert_eq!(found["matches"], json!([]));
    }
    done.store(true, Ordering::Relaxed);
    swapper.join().unwrap();
}

#[tokio::test]
async fn a_fifo_is_refused_without_waiting_for_its_other_end() {
    let disk = Disk::new(&[("plain", "")]).await;
    assert!(
        std::process::Command::new("mkfifo").arg(disk.path("pipe")).status().unwrap().success()
    );
    for (tool, arguments) in every_tool("pipe") {
        assert_eq!(disk.call(tool, arguments).await.is_ok(), tool == "stat", "{tool}");
    }
    assert_eq!(disk.code("read", json!({ "path": "pipe" })).await, "not_a_file");
    assert_eq!(disk.code("grep", json!({ "path": ".", "pattern": "x" })).await, "ok");
}

#[tokio::test]
async fn a_refused_link_names_its_target_only_if_the_actor_may_use_that() {
    let disk = Disk::holding(&[("d/e/a", ""), ("other/a", "")], &[("files:/d", &["read"])]).await;
    let nothing = "this one leads to nothing that you may use";
    for (target, path, advice) in [
        ("e/a".into(), "d/link", "use d/e/a"),
        ("../d/./e".into(), "d/link/a", "use d/e/a"),
        (disk.path("d/e"), "d/link/a", "use d/e/a"),
        ("secret".into(), "d/link", nothing),
        ("../other".into(), "d/link/a", nothing),
        ("../../outside/a.txt".into(), "d/link", nothing),
        (disk.folder.path().join("outside"), "d/link/a.txt", nothing),
    ] {
        symlink(&target, disk.path("d/link")).unwrap();
        let error = disk.call("read", json!({ "path": path })).await.unwrap_err();
        let message = format!("d/link is a symbolic link, and links are never followed; {advice}");
        assert_eq!(error.message, message, "{target:?}");
        fs::remove_file(disk.path("d/link")).unwrap();
    }
}

#[tokio::test]
async fn an_absolute_path_may_reach_the_root_through_a_link() {
    let disk = Disk::new(&[("d/a", "x")]).await;
    let beside = |name: &str| disk.folder.path().join(name);
    symlink("root", beside("alias")).unwrap();
    symlink(".", beside("above")).unwrap();
    symlink("root/d", beside("inner")).unwrap();
    symlink("..", disk.path("d/up")).unwrap();
    for (path, code) in [
        ("alias/d/a", "ok"),
        ("above/root/d/a", "ok"),
        ("alias/secret", "host_policy_denied"),
        ("alias/d/up/d/a", "symbolic_link"),
        ("inner/up/d/a", "invalid_tool_arguments"),
        ("outside/../alias/d/a", "invalid_tool_arguments"),
        ("above/outside/a.txt", "invalid_tool_arguments"),
    ] {
        assert_eq!(disk.code("read", json!({ "path": beside(path) })).await, code, "{path}");
    }
}

#[tokio::test]
async fn removing_a_link_is_never_redirected_to_its_target() {
    let disk = Disk::new(&[("real/a", "x")]).await;
    symlink("real", disk.path("link")).unwrap();
    for (tool, arguments) in [
        ("delete", json!({ "path": "link", "recursive": true })),
        ("move", json!({ "path": "link", "to": "other" })),
    ] {
        let error = disk.call(tool, arguments).await.unwrap_err();
        assert!(error.message.contains("cannot move or remove"), "{error}");
    }
}
