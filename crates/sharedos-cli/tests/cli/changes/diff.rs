//! What `diff` selects and prints.

use super::*;

fn paths_in(diff: &Value) -> Vec<&str> {
    diff["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()).collect()
}

#[test]
fn the_latest_change_is_a_patch_under_its_entry() {
    let project = project();
    assert_eq!(project.run("diff").expect(0, "No change to a file").out, "");
    write(&project, "earlier", "");
    project.put("a", "1\n2\n3\n4\n5\n6\n7\n8\n9\n");
    project.call("files.edit", json!({ "path": "a", "old": "5", "new": "five" })).expect(0, "");
    project.call("files.read", json!({ "path": "a" })).expect(0, "");

    let diff = project.ok("diff");
    let (entry, patch) = diff.split_once("\n\n").unwrap();
    assert!(entry.starts_with(&format!("Entry {}", latest(&project))), "{entry}");
    assert!(entry.ends_with("agent:a  files.edit"), "{entry}");
    assert_eq!(
        patch,
        "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n"
    );
}

#[test]
fn json_and_stat_count_the_lines_of_each_file() {
    let project = project();
    project.put("image", [0, 1, 2]);
    delete(&project, "image");
    write(&project, "README.md", "hello\nworld\nagain\n");
    write(&project, "new", "one");

    let stat = project.ok("diff --since 1h --stat");
    let expected = "changed  README.md  +2 -0\ncreated  new        +1 -0\ndeleted  image      binary\n\
                    3 files, 3 lines added, 0 removed\n";
    assert_eq!(stat.split_once("\n\n").unwrap().1, expected);

    let diff = project.json("diff --since 1h");
    assert_eq!(diff["entries"].as_array().unwrap().len(), 3);
    let [changed, created, deleted] = [0, 1, 2].map(|at| &diff["files"][at]);
    assert_eq!(changed["lines"], json!({ "added": 2, "removed": 0 }));
    assert_eq!((&created["before"], &created["after"]["size"]), (&Value::Null, &json!(3)));
    assert_eq!((&deleted["status"], &deleted["isBinary"]), (&json!("deleted"), &json!(true)));
}

#[test]
fn entries_are_selected_by_id_time_actor_and_session() {
    let project = project();
    project.ok("grant agent:b @write files:/");
    write(&project, "first", "");
    let first = latest(&project);
    let between = sharedos_ports::Timestamp::now();
    project.ok(r#"call files.create '{"path": "by-b", "content": ""}' --as agent:b"#);
    project.ok(r#"call files.create '{"path": "in-s", "content": ""}' --as agent:a --session s"#);

    for (selectors, expected) in [
        ("", &["in-s"][..]),
        (&first, &["first"]),
        ("--since 1h", &["by-b", "first", "in-s"]),
        (&format!("--since {between}"), &["by-b", "in-s"]),
        ("--actor agent:a", &["first", "in-s"]),
        ("--session s", &["in-s"]),
        ("--actor agent:b --session s", &[]),
    ] {
        assert_eq!(paths_in(&project.json(&format!("diff {selectors}"))), expected, "{selectors}");
    }
    assert!(project.ok("log").contains(&format!("id {first}")));
    project.run("diff 0123456789").expect(1, "no entry");
    project.run("diff src/main.rs").expect(2, "put `--` before it");
}

#[test]
fn paths_start_from_the_current_folder_and_stay_in_the_root() {
    let project = project();
    for path in ["top", "src/a", "src/deep/b", "src-old"] {
        write(&project, path, "");
    }
    std::os::unix::fs::symlink("project", project.path("../link")).unwrap();
    let in_src = |path: &str| {
        let mut diff = project.command("diff --since 1h --json --");
        Ran::of(diff.arg(path).current_dir(project.path("src")))
    };
    for (path, expected) in [
        ("a", &["src/a"][..]),
        (".", &["src/a", "src/deep/b"]),
        ("deep/", &["src/deep/b"]),
        ("../top", &["top"]),
        ("top", &[]),
        ("..", &["src-old", "src/a", "src/deep/b", "top"]),
        (project.path("../link/top").to_str().unwrap(), &["top"]),
    ] {
        let diff = serde_json::from_str(&in_src(path).expect(0, "").out).unwrap();
        assert_eq!(paths_in(&diff), expected, "{path}");
    }
    in_src("../..").expect(2, "outside the root");
}

#[test]
fn lock_files_and_generated_files_come_last() {
    let project = project();
    write(&project, "Cargo.lock", "");
    project.put("api.rs", "// @generated\n");
    write(&project, "api.rs", "// @generated\nfn call() {}\n");
    write(&project, "new.rs", "// @generated\n");
    write(&project, "dist/app.js", "");
    write(&project, "src/main.rs", "");
    project.put("was-written.rs", "");
    write(&project, "was-written.rs", "// @generated\n");
    let expected =
        ["new.rs", "src/main.rs", "was-written.rs", "Cargo.lock", "api.rs", "dist/app.js"];
    assert_eq!(paths_in(&project.json("diff --since 1h")), expected);
}

#[test]
fn what_cannot_be_shown_is_named() {
    let project = project();
    project.put("pkg/node_modules/left-pad/index.js", "");
    project.put("pkg/small", "text\n");
    fs::File::create(project.path("pkg/huge")).unwrap().set_len(65 << 20).unwrap();
    delete(&project, "pkg");
    let ran = project.run("diff").expect(0, "in pkg/node_modules, which is skipped");
    assert!(ran.err.contains("leaves out pkg/huge: it is too large"), "{ran:#?}");
    assert!(ran.out.contains("-text\n") && !ran.out.contains("left-pad"), "{ran:#?}");

    write(&project, "README.md", "the agent's\n");
    project.put("README.md", "the owner's own\n");
    let ran = project.run("diff").expect(0, "README.md was changed, but someone has changed it");
    assert!(!ran.out.contains("owner's"), "{ran:#?}");
}

#[test]
fn both_commands_say_why_nothing_is_kept() {
    let without_root = Project::empty();
    without_root.put("sharedos.toml", "");
    without_root.ok("trust --yes");
    let turned_off = project();
    turned_off.configure("[undo]\nkeep = '0s'").expect(0, "");
    for command in ["diff", "undo"] {
        without_root.run(command).expect(2, "set `root`");
        turned_off.run(command).expect(2, "undo is off");
    }
}
