//! The tools that change files.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use super::*;
use crate::reading::utf_16;

#[tokio::test]
async fn create_makes_folders_and_never_overwrites() {
    let disk = Disk::new(&[]).await;
    disk.ok("create", json!({ "path": "d/e/a", "content": "first" })).await;
    let again = json!({ "path": "d/e/a", "content": "second" });
    assert_eq!(disk.code("create", again).await, "already_exists");
    assert_eq!(disk.text("d/e/a"), "first");
    assert_eq!(fs::read_dir(disk.path("d/e")).unwrap().count(), 1);
    assert_eq!(disk.code("replace", json!({ "path": "b", "content": "" })).await, "not_found");
}

#[tokio::test]
async fn a_change_keeps_the_mode_and_every_other_byte() {
    let forms: [fn(&str) -> Vec<u8>; 3] =
        [|text| text.into(), |text| format!("\u{feff}{text}").into(), utf_16];
    for saved in forms {
        let disk = Disk::new(&[]).await;
        disk.put("a", saved("one\r\ntwo\r\nthree"));
        fs::set_permissions(disk.path("a"), fs::Permissions::from_mode(0o750)).unwrap();
        for (tool, arguments, expected) in [
            ("edit", json!({ "path": "a", "old": "one\ntwo", "new": "1\n2" }), "1\r\n2\r\nthree"),
            ("append", json!({ "path": "a", "content": "é" }), "1\r\n2\r\nthreeé"),
            ("replace", json!({ "path": "a", "content": "new\n" }), "new\r\n"),
        ] {
            disk.ok(tool, arguments).await;
            assert_eq!(fs::read(disk.path("a")).unwrap(), saved(expected), "{tool}");
            assert_eq!(fs::metadata(disk.path("a")).unwrap().permissions().mode() & 0o777, 0o750);
        }
    }
}

#[tokio::test]
async fn an_edit_needs_exactly_one_match() {
    let disk = Disk::new(&[("a", "aaa b\r\nc\n")]).await;
    for (old, code) in
        [("z", "no_match"), ("aa", "ambiguous_match"), ("b\nc", "no_match"), ("b", "ok")]
    {
        assert_eq!(disk.code("edit", json!({ "path": "a", "old": old, "new": "B" })).await, code);
    }
    assert_eq!(disk.text("a"), "aaa B\r\nc\n");
}

#[tokio::test]
async fn what_is_not_text_is_not_edited() {
    let disk = Disk::new(&[]).await;
    disk.put("a", b"caf\xe9 x");
    assert_eq!(disk.code("edit", json!({ "path": "a", "old": "x", "new": "y" })).await, "not_text");
    assert_eq!(disk.code("append", json!({ "path": "a", "content": "é" })).await, "not_text");
    assert_eq!(fs::read(disk.path("a")).unwrap(), b"caf\xe9 x");
}

#[tokio::test]
async fn a_stale_version_is_a_conflict() {
    for (tool, mut arguments) in [
        ("replace", json!({ "path": "a", "content": "" })),
        ("append", json!({ "path": "a", "content": "z" })),
        ("edit", json!({ "path": "a", "old": "y", "new": "z" })),
        ("delete", json!({ "path": "a" })),
    ] {
        let disk = Disk::new(&[("a", "x")]).await;
        let version = async || disk.ok("read", json!({ "path": "a" })).await["version"].clone();
        arguments["expectedVersion"] = version().await;
        disk.put("a", "y");
        assert_eq!(disk.code(tool, arguments.clone()).await, "version_conflict");
        assert_eq!(disk.text("a"), "y");
        arguments["expectedVersion"] = version().await;
        assert_eq!(disk.code(tool, arguments).await, "ok");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_many_writers_at_one_version_one_wins() {
    let disk = Arc::new(Disk::new(&[]).await);
    let version = disk.ok("create", json!({ "path": "a", "content": "" })).await["version"].clone();
    let mut writers = tokio::task::JoinSet::new();
    for n in 0..16 {
        let disk = Arc::clone(&disk);
        let arguments =
            json!({ "path": "a", "content": n.to_string(), "expectedVersion": version });
        writers.spawn(async move { disk.call("replace", arguments).await.map(|_| n.to_string()) });
    }
    let winners: Vec<_> = writers.join_all().await.into_iter().flatten().collect();
    assert_eq!(winners, [disk.text("a")]);
}

#[tokio::test]
async fn move_takes_one_file_and_never_overwrites() {
    let disk = Disk::new(&[("a", "a"), ("d/b", "b")]).await;
    assert_eq!(disk.code("move", json!({ "path": "a", "to": "d/b" })).await, "already_exists");
    assert_eq!(disk.code("move", json!({ "path": "d", "to": "e" })).await, "not_a_file");
    disk.ok("move", json!({ "path": "a", "to": "e/a" })).await;
    assert_eq!([disk.text("e/a"), disk.text("d/b")], ["a", "b"]);
    assert!(!disk.path("a").exists());
}

#[tokio::test]
async fn a_full_folder_is_deleted_only_when_asked() {
    let disk = Disk::new(&[("d/a", "")]).await;
    assert_eq!(disk.code("delete", json!({ "path": "d" })).await, "not_empty");
    disk.ok("delete", json!({ "path": "d/a" })).await;
    disk.ok("delete", json!({ "path": "d" })).await;
    assert!(!disk.path("d").exists());
}

#[tokio::test]
async fn another_encoding_is_noticed_however_late_it_shows() {
    let disk = Disk::new(&[]).await;
    let bytes = [b"plain\n".repeat(50_000).as_slice(), b"caf\xe9"].concat();
    disk.put("a", &bytes);
    for tool in ["append", "replace"] {
        assert_eq!(disk.code(tool, json!({ "path": "a", "content": "é" })).await, "not_text");
    }
    assert_eq!(fs::read(disk.path("a")).unwrap(), bytes);

    disk.put("wide", "€".repeat(100_000));
    for (tool, content) in [("append", "e"), ("append", "é"), ("replace", "é")] {
        disk.ok(tool, json!({ "path": "wide", "content": content })).await;
    }
}

#[tokio::test]
async fn new_lines_end_as_those_around_them_do() {
    let across_two_reads = "a".repeat((64 << 10) - 1) + "\r\n";
    for (before, tool, mut arguments, after) in [
        ("a\r\n", "append", json!({ "content": "b\nc\r\n" }), "a\r\nb\r\nc\r\n"),
        ("a\n", "append", json!({ "content": "b\n" }), "a\nb\n"),
        (across_two_reads.as_str(), "replace", json!({ "content": "b\n" }), "b\r\n"),
        ("a\r\nb\n", "replace", json!({ "content": "c\r\nd\n" }), "c\r\nd\n"),
        ("a\r\nb\r\n", "edit", json!({ "old": "a\r\nb", "new": "1\n2" }), "1\r\n2\r\n"),
        ("a\r\nb\n", "edit", json!({ "old": "a", "new": "1\n2" }), "1\r\n2\r\nb\n"),
        ("a\r\nb\n", "edit", json!({ "old": "b", "new": "1\n2" }), "a\r\n1\n2\n"),
    ] {
        let disk = Disk::new(&[("a", before)]).await;
        arguments["path"] = json!("a");
        disk.ok(tool, arguments).await;
        assert_eq!(disk.text("a"), after, "{tool}");
    }
}

#[tokio::test]
async fn the_version_of_a_partial_read_serves_for_all_but_replace() {
    let long = "a line of text\n".repeat(60_000) + "end\n";
    let one_long_line = "x".repeat(300_000) + "end";
    for (text, mut read) in [
        (long.as_str(), json!({})),
        (one_long_line.as_str(), json!({})),
        ("a\nend\n", json!({ "limit": 1 })),
        ("a\nend\n", json!({ "offset": 1 })),
        ("a\nend\n", json!({ "limit": 1, "encoding": "base64" })),
    ] {
        let disk = Disk::new(&[("a", text)]).await;
        let replace = async |version: &Value| {
            let arguments = json!({ "path": "a", "content": "", "expectedVersion": version });
            disk.code("replace", arguments).await
        };
        read["path"] = json!("a");
        let version = disk.ok("read", read).await["version"].clone();
        assert_eq!(replace(&version).await, "partial_version");

        let edit = json!({ "path": "a", "old": "end", "new": "END", "expectedVersion": version });
        let edited = disk.ok("edit", edit).await;
        assert_eq!(replace(&edited["version"]).await, "partial_version");
        assert_eq!(disk.text("a"), text.replace("end", "END"));
    }
}

#[tokio::test]
async fn reading_every_page_in_order_earns_the_whole_version() {
    for (offsets, code) in [(&[0, 1, 2][..], "ok"), (&[0, 2][..], "partial_version")] {
        let disk = Disk::new(&[("a", "1\n2\n3\n")]).await;
        let mut version = Value::Null;
        for offset in offsets {
            let mut read = json!({ "path": "a", "offset": offset, "limit": 1 });
            if !version.is_null() {
                read["expectedVersion"] = version;
            }
            version = disk.ok("read", read).await["version"].clone();
        }
        let replace = json!({ "path": "a", "content": "", "expectedVersion": version });
        assert_eq!(disk.code("replace", replace).await, code);

        disk.put("a", "changed");
        let read = json!({ "path": "a", "expectedVersion": version });
        assert_eq!(disk.code("read", read).await, "version_conflict");
    }
}
