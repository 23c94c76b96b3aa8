//! `search` and `grep`.

use super::*;
use crate::reading::utf_16;

async fn grep(disk: &Disk, mut arguments: Value, key: &str) -> Value {
    arguments.as_object_mut().unwrap().entry("path").or_insert(json!("."));
    each(&disk.ok("grep", arguments).await["matches"], key)
}

#[tokio::test]
async fn a_pattern_is_literal_and_exact_unless_asked() {
    let disk = Disk::new(&[("a", "a.c\nabc\nA.C\n")]).await;
    assert_eq!(grep(&disk, json!({ "pattern": "a.c" }), "line").await, json!([1]));
    assert_eq!(
        grep(&disk, json!({ "pattern": "a.c", "mode": "regex" }), "line").await,
        json!([1, 2])
    );
    let any_case = json!({ "pattern": "a.c", "caseSensitive": false });
    assert_eq!(grep(&disk, any_case, "line").await, json!([1, 3]));
    let broken = json!({ "path": ".", "pattern": "(", "mode": "regex" });
    assert_eq!(disk.code("grep", broken).await, "invalid_tool_arguments");
}

#[tokio::test]
async fn a_file_matches_however_it_was_saved() {
    let disk =
        Disk::new(&[("bom", "\u{feff}é\n"), ("crlf", "é\r\nx\r\n"), ("nul", "\0\né\n")]).await;
    disk.put("utf16", utf_16("é\r\n"));
    let whole_line = json!({ "pattern": "^é$", "mode": "regex" });
    assert_eq!(grep(&disk, whole_line.clone(), "path").await, json!(["bom", "crlf", "utf16"]));
    assert_eq!(grep(&disk, whole_line, "text").await, json!(["é", "é", "é"]));
}

#[tokio::test]
async fn context_comes_with_its_match() {
    let disk = Disk::new(&[("a", "1\n2\nhit\n4\n5\n")]).await;
    let arguments = json!({ "path": "a", "pattern": "hit", "contextBefore": 1, "contextAfter": 2 });
    let line =
        json!({ "path": "a", "line": 3, "text": "hit", "before": ["2"], "after": ["4", "5"] });
    assert_eq!(disk.ok("grep", arguments).await["matches"], json!([line]));
}

#[tokio::test]
async fn ignored_files_are_skipped_unless_asked_for() {
    let rules = [(".gitignore", "\u{feff}*.log\r\nout/\r\n"), ("d/.gitignore", "!keep.log\n")];
    let disk = Disk::new(&rules).await;
    let all = [".git/x", "a.log", "d/b.log", "d/keep.log", "e/keep.log", "out/x", "z"];
    all.iter().for_each(|path| disk.put(path, "hit"));
    assert_eq!(grep(&disk, json!({ "pattern": "hit" }), "path").await, json!(["d/keep.log", "z"]));
    let below = json!({ "pattern": "hit", "path": "d" });
    assert_eq!(grep(&disk, below, "path").await, json!(["d/keep.log"]));
    let everything = json!({ "pattern": "hit", "includeIgnored": true });
    assert_eq!(grep(&disk, everything, "path").await, json!(all));
}

#[tokio::test]
async fn names_are_found_in_any_case_and_filtered_by_glob() {
    let disk = Disk::new(&[("Main.rs", ""), ("src/main.rs", ""), ("src/main.c", "")]).await;
    for (glob, paths) in [
        ("*.rs", json!(["Main.rs", "src/main.rs"])),
        ("src/*", json!(["src/main.c", "src/main.rs"])),
    ] {
        let found = disk.ok("search", json!({ "path": ".", "query": "MAIN", "glob": glob })).await;
        assert_eq!(each(&found["matches"], "path"), paths);
    }
    let nested = json!({ "path": ".", "query": "a", "glob": "{a,b".repeat(95) + &"}".repeat(95) });
    assert_eq!(disk.code("search", nested).await, "invalid_tool_arguments");
}

#[tokio::test]
async fn output_is_capped_and_says_so() {
    let disk =
        Disk::new(&[("a", "x\nx\n"), ("b", &format!("{}\n", "y".repeat(900)).repeat(900))]).await;
    for (limit, truncated) in [(1, true), (2, false)] {
        let lines = disk.ok("grep", json!({ "path": ".", "pattern": "x", "limit": limit })).await;
        let names = disk.ok("search", json!({ "path": ".", "query": "", "limit": limit })).await;
        assert!(lines["truncated"] == truncated && names["truncated"] == truncated);
    }
    let long = disk.ok("grep", json!({ "path": ".", "pattern": "y", "limit": 1000 })).await;
    assert_eq!(long["matches"][0]["text"], format!("{}…", "y".repeat(500)));
    assert!(long["truncated"] == true && long.to_string().len() < 300 << 10);
}

#[tokio::test]
async fn a_search_says_what_it_skipped() {
    let deepest = ["d"; 64].join("/");
    let disk = Disk::new(&[(".gitignore", "out\n"), ("binary", "\0hit"), ("out/a", "hit")]).await;
    disk.put(&format!("{deepest}/a"), "hit");
    disk.put("odd/back\\slash", "hit");
    std::os::unix::fs::symlink("out", disk.path("link")).unwrap();

    let found = disk.ok("grep", json!({ "path": ".", "pattern": "hit" })).await;
    assert_eq!(found["matches"], json!([]));
    let reasons = json!(["binary", "too_deep", "link", "unnameable", "ignored"]);
    assert_eq!(each(&found["skipped"], "reason"), reasons);
    let paths = json!([["binary"], [deepest], ["link"], ["odd"], ["out"]]);
    assert_eq!(each(&found["skipped"], "paths"), paths);

    for (path, reason) in [("odd", "unnameable"), (&deepest, "too_deep")] {
        let listing = disk.ok("list", json!({ "path": path })).await;
        assert_eq!(listing["skipped"][0]["reason"], reason);
    }
}

#[tokio::test]
async fn what_policy_hides_is_not_among_the_skipped() {
    let disk = Disk::new(&[(".gitignore", "secret\n"), ("secret/a", ""), ("a\\b.pem", "")]).await;
    disk.put(&format!("{}/key.pem", ["d"; 64].join("/")), "");
    std::os::unix::fs::symlink("secret", disk.path("link.pem")).unwrap();
    for (tool, arguments) in [
        ("search", json!({ "path": ".", "query": "x" })),
        ("grep", json!({ "path": ".", "pattern": "x" })),
        ("list", json!({ "path": "." })),
    ] {
        assert_eq!(disk.ok(tool, arguments).await.get("skipped"), None, "{tool}");
    }
}

#[tokio::test]
async fn an_ignore_file_beyond_the_grant_is_not_read() {
    let contents = [(".gitignore", "a\n"), ("d/.gitignore", "b\n"), ("d/a", "hit"), ("d/b", "hit")];
    for (granted, paths) in [("files:/", json!([])), ("files:/d", json!(["d/a"]))] {
        let disk = Disk::holding(&contents, &[(granted, &["grep"])]).await;
        assert_eq!(grep(&disk, json!({ "path": "d", "pattern": "hit" }), "path").await, paths);
    }
}

#[tokio::test]
async fn an_ignore_file_whose_name_alone_may_be_seen_is_not_read() {
    let contents = [(".gitignore", "aa\n"), ("aa", "")];
    for (actions, paths) in [(&["search"][..], json!(["aa"])), (&["search", "read"], json!([]))] {
        let disk = Disk::holding(&contents, &[("files:/", actions)]).await;
        let found = disk.ok("search", json!({ "path": ".", "query": "aa" })).await;
        assert_eq!(each(&found["matches"], "path"), paths);
    }
}

#[tokio::test]
async fn a_search_of_many_files_keeps_their_order_and_misses_none() {
    let disk = Disk::new(&[]).await;
    let path = |n: usize| format!("{:03}/{n:04}", if n < 1000 { n / 100 } else { n / 3 });
    (0..1500).for_each(|n| disk.put(&path(n), if n % 50 == 49 { "hit" } else { "miss" }));
    disk.put(&path(700), "\0");
    disk.put(&path(749), "a long way down\n".repeat(100_000) + "hit");

    let hits: Vec<_> = (49..1500).step_by(50).map(path).collect();
    let all = disk.ok("grep", json!({ "path": ".", "pattern": "hit" })).await;
    assert_eq!(each(&all["matches"], "path"), json!(hits));
    assert_eq!(each(&all["skipped"], "paths"), json!([[path(700)]]));
    for limit in [10, 29] {
        let some = disk.ok("grep", json!({ "path": ".", "pattern": "hit", "limit": limit })).await;
        assert_eq!(each(&some["matches"], "path"), json!(hits[..limit]));
        assert_eq!(some["truncated"], true);
    }

    // The eleventh hit is in file 549, and the walk has met this link by the time that is known.
    std::os::unix::fs::symlink("elsewhere", disk.path("005/0560-link")).unwrap();
    for (limit, skipped) in [(10, Value::Null), (11, json!(["005/0560-link"]))] {
        let some = disk.ok("grep", json!({ "path": ".", "pattern": "hit", "limit": limit })).await;
        assert_eq!(some["skipped"][0]["paths"], skipped);
    }
}
