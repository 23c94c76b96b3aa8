//! `list`, `stat` and `read`.

use super::*;

pub(crate) fn utf_16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[tokio::test]
async fn a_mark_is_honoured_and_not_shown() {
    let disk = Disk::new(&[("utf8", "\u{feff}é\r\nb")]).await;
    disk.put("utf16", utf_16("é\r\nb"));
    for path in ["utf8", "utf16"] {
        assert_eq!(disk.ok("read", json!({ "path": path })).await["content"], "é\r\nb");
    }
}

#[tokio::test]
async fn what_is_not_text_is_read_as_base64() {
    let disk = Disk::new(&[("nul", "a\0b")]).await;
    disk.put("latin", b"caf\xe9");
    for (path, bytes) in [("nul", "YQBi"), ("latin", "Y2Fm6Q==")] {
        let error = disk.call("read", json!({ "path": path })).await.unwrap_err();
        assert!(error.code.as_str() == "not_text" && error.message.contains("base64"));
        let read = disk.ok("read", json!({ "path": path, "encoding": "base64" })).await;
        assert_eq!(read["content"], bytes);
    }
}

#[tokio::test]
async fn pages_add_up_to_the_file() {
    let text: String = (0..40_000).map(|line| format!("line number {line}\n")).collect();
    let disk = Disk::new(&[("big", &text)]).await;
    let (mut pages, mut offset) = (Vec::new(), json!(0));
    while !offset.is_null() {
        let page = disk.ok("read", json!({ "path": "big", "offset": offset })).await;
        offset = page["nextOffset"].clone();
        assert_eq!(page["truncated"], !offset.is_null());
        pages.push(page["content"].as_str().unwrap().to_owned());
    }
    assert_eq!((pages.len(), pages.concat()), (22, text));

    let some = disk.ok("read", json!({ "path": "big", "offset": 2, "limit": 1 })).await;
    assert_eq!((&some["content"], &some["nextOffset"]), (&json!("line number 2\n"), &json!(3)));
    assert_eq!(disk.ok("read", json!({ "path": "big", "offset": u64::MAX })).await["content"], "");
}

#[tokio::test]
async fn a_line_past_the_cap_is_cut_at_a_character_and_says_so() {
    let disk = Disk::new(&[("long", &"€".repeat(200_000))]).await;
    let page = disk.ok("read", json!({ "path": "long" })).await;
    assert_eq!(page["content"], "€".repeat((32 << 10) / 3));
    assert!(page["truncated"] == true && page["notice"].is_string());
}

#[tokio::test]
async fn a_listing_is_sorted_and_capped() {
    let disk = Disk::new(&[("d/b", "xy"), ("d/a/c", "")]).await;
    let listing = disk.ok("list", json!({ "path": "d" })).await;
    let entries = json!([{ "name": "a", "kind": "folder" }, { "name": "b", "kind": "file" }]);
    assert_eq!(listing, json!({ "path": "d", "entries": entries, "truncated": false }));
    assert_eq!(disk.ok("stat", json!({ "path": "d/b" })).await["size"], 2);

    (0..1001).for_each(|n| disk.put(&format!("many/{n:04}"), ""));
    let listing = disk.ok("list", json!({ "path": "many" })).await;
    assert!(listing["truncated"] == true && listing["entries"][999]["name"] == "0999");
}

#[tokio::test]
async fn an_error_names_the_cause_and_no_path_of_the_host() {
    let disk = Disk::new(&[("d/a", "")]).await;
    for (tool, path, message) in [
        ("read", "d/b", "d/b does not exist"),
        ("read", "d", "d is a folder; list it, or name a file inside it"),
        ("list", "d/a", "d/a is not a folder"),
        ("delete", ".", ". is the root, which cannot be deleted"),
    ] {
        assert_eq!(disk.call(tool, json!({ "path": path })).await.unwrap_err().message, message);
    }
}
