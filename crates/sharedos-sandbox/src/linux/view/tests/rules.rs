//! Each rule, beside a case that it allows.

use std::fs::OpenOptions;
use std::os::unix::fs::FileExt;

use xtask::eventually;

use super::{EVERYTHING, Project};
use crate::linux::barrier::Barrier;

#[test]
fn a_refused_name_is_absent_and_is_noted_whether_or_not_it_exists() {
    let project =
        Project::new("echo a >a; echo s >.env; mkdir d; touch .sharedos-draft", EVERYTHING);
    assert_eq!(project.allows("cat a; ls -A"), "a\na\nd");
    for path in [".env", "d/.env", ".sharedos-draft", "missing"] {
        project.hides(path);
    }
    assert_eq!(project.refusals(), ["read files:/.env", "read files:/d/.env"]);

    project.refuses("echo x >.env");
    project.refuses("echo x >d/.env");
    assert!(project.refusals().contains(&"create files:/d/.env".to_owned()));
    assert_eq!(project.on_host("cat .env; ls -A d"), "s");
}

#[test]
fn a_name_that_no_resource_can_spell_is_refused() {
    let project = Project::new(r#"mkdir d e; touch d/a e/a "d/$(printf '\377')""#, EVERYTHING);
    assert_eq!(project.allows("ls d; mv e f"), "a");
    project.refuses(r#"stat "d/$(printf '\377')""#);
    project.refuses(r#"stat "f/$(printf '\377')""#);
    project.refuses(r#"touch "$(printf '\377')""#);
    project.refuses("mv d g");
}

#[test]
fn the_folders_above_a_grant_show_only_the_way_to_it() {
    let setup = "mkdir -p a/b a/c; echo 1 >a/b/f; touch a/f a/c/f top";
    let project = Project::new(setup, &[("files:/a/b", &["*"]), ("files:/new/deep", &["create"])]);
    assert_eq!(project.allows("find . | sort; cat a/b/f"), ".\n./a\n./a/b\n./a/b/f\n1");
    for path in ["top", "a/f", "a/c"] {
        project.hides(path);
    }
    project.allows("mkdir -p new/deep; touch a/b/g");
    for script in ["touch a/g", "mkdir other", "mv a z", "chmod 700 a"] {
        project.refuses(script);
    }
}

#[test]
fn each_operation_needs_the_action_of_its_file_tool() {
    let cases: [(&str, &[&str]); 13] = [
        ("cat f", &["read"]),
        ("ls d", &["list"]),
        ("echo x >new; echo y >new; chmod +x new", &["create"]),
        ("mkdir new", &["create"]),
        ("ln -s f new", &["create"]),
        ("echo x >f", &["replace"]),
        ("truncate -s0 f", &["replace"]),
        ("chmod +x f", &["replace"]),
        ("echo x >>f", &["append"]),
        ("rm -f f", &["delete"]),
        ("mv f new", &["read", "delete", "create"]),
        ("mv -f f d/g", &["read", "delete", "replace"]),
        ("ln f new", &["read", "replace", "create"]),
    ];
    let setup = "echo 1 >f; mkdir d; echo 2 >d/g";
    for (script, needed) in cases {
        Project::new(setup, &[("files:/", needed)]).allows(script);
        for missing in needed {
            let mut others = vec!["stat", "read", "list", "create", "replace", "append", "delete"];
            // Whoever may replace a file may add to it.
            others.retain(|it| it != missing && (*missing, *it) != ("append", "replace"));
            let project = Project::new(setup, &[("files:/", &others)]);
            project.refuses(script);
            assert_eq!(project.on_host("cat f d/g; ls"), "1\n2\nd\nf", "{script}");
            assert!(project.refusals().iter().any(|it| it.starts_with(missing)), "{script}");
        }
    }
}

#[test]
fn a_descriptor_that_may_only_append_cannot_overwrite() {
    let project = Project::new("printf a >log", &[("files:/", &["append"])]);
    let log = OpenOptions::new().append(true).open(project.seen("log")).unwrap();
    log.write_at(b"b", 0).unwrap();
    rustix::fs::fcntl_setfl(&log, rustix::fs::OFlags::empty()).unwrap();
    assert!(log.write_at(b"c", 0).is_err());
    assert!(log.set_len(0).is_err());
    assert_eq!(project.on_host("cat log"), "ab");
}

#[test]
fn create_covers_a_new_file_only_until_someone_else_has_a_hand_in_it() {
    let project = Project::new("", &[("files:/", &["create"])]);
    assert_eq!(project.allows("echo 1 >a; echo 2 >b; cat a"), "1");
    project.on_host("echo secret >a");
    project.refuses("cat a");
    project.refuses("echo x >a");
    project.attach(Barrier::of_process_alone(&project.process));
    project.refuses("echo x >b");
}

#[test]
fn against_a_rule_create_covers_only_the_descriptor_that_made_the_file() {
    for actions in [&["*"][..], &["create", "read"]] {
        let project = Project::new("mkdir migrations src; echo 1 >tool", &[("files:/", actions)]);
        project.allows("exec 3>migrations/1; echo a >&3; echo b >&3; cp -p tool migrations/2");
        for change in ["echo x >", "echo x >>", "truncate -s0", "chmod 600", "touch"] {
            // The operating system tells of a close a moment later.
            eventually!(project.view.state.lock().tree.descriptors.all().is_empty());
            project.refuses(&format!("{change} migrations/1"));
            project.allows(&format!("echo a >src/1; {change} src/1"));
        }
        project.refuses("exec 3>migrations/3; echo x >migrations/3");
        project.refuses("ln migrations/1 src/twin");
        project.refuses("ln -s ../src/1 migrations/4");
        project.allows("ln -s 1 src/link");
        assert_eq!(project.on_host("cat migrations/*"), "a\nb\n1");
    }
}

#[test]
fn a_rename_neither_reveals_nor_plants_nor_removes_what_is_refused() {
    let setup = "mkdir -p app vault ok/sub x/workflows .github/workflows
        touch app/.env vault/plans ok/sub/f x/workflows/ci.yml .github/workflows/ci.yml a";
    let project = Project::new(setup, EVERYTHING);
    project.allows("mv ok fine; mv a b");
    project.fails("mv app/.env env", "No such file");
    for script in ["mv vault z", "mv b .env", "mv b app/.env", "mv x .gitea"] {
        project.refuses(script);
    }
    for script in
        ["mv .github z", "mv .github/workflows/ci.yml z", "mv -f b .github/workflows/ci.yml"]
    {
        project.refuses(script);
    }
    assert!(!project.refusals().iter().any(|need| need.contains("plans")));
    assert_eq!(project.on_host("ls -A | xargs"), ".github app b fine vault x");
}

#[test]
fn a_symbolic_link_is_judged_by_its_target_and_cannot_stand_for_a_guarded_folder() {
    let project = Project::new("echo a >a; echo s >.env; mkdir d e", EVERYTHING);
    assert_eq!(project.allows("ln -s a .l; ln -s .env s; ln -s d dir; cat .l"), "a");
    project.fails("cat s", "No such file");
    project.refuses("ln -s d vault");
    project.allows("ln -s d e/vault");
    for name in [".github", ".gitea", ".gitlab", ".config", ".cargo", ".clinerules", ".docker"] {
        project.refuses(&format!("ln -s d {name}"));
        project.refuses(&format!("mv dir e/{name}"));
        project.refuses(&format!("ln -P dir {name}"));
        project.allows(&format!("mkdir {name}"));
    }
}

#[test]
fn a_file_is_written_in_place_only_if_all_its_names_allow_it() {
    let setup =
        "echo 1 >../store; ln ../store linked; echo 1 >a; echo 1 >.mcp.json; ln .mcp.json b";
    let project = Project::new(setup, EVERYTHING);
    assert_eq!(project.allows("ln a twin; echo 2 >twin; cat a linked b"), "2\n1\n1");
    for script in ["echo 2 >linked", "chmod +x linked", "echo 2 >b", "cat .mcp.json; echo 2 >>b"] {
        project.refuses(script);
    }
    project.refuses("ln .mcp.json c");
    project.refuses("exec 3<linked; rm linked; echo 2 >/proc/self/fd/3");
    assert_eq!(project.on_host("cat ../store .mcp.json"), "1\n1");
}

#[test]
fn no_hard_link_crosses_the_edge_of_a_direct_folder() {
    let setup = "mkdir build d; touch a build/b ../store; ln ../store d/linked";
    let project = Project::new(setup, EVERYTHING);
    project.fails("ln a build/a", "cross-device");
    project.fails("ln build/b b", "cross-device");
    project.allows("ln build/b build/twin; mv a d build");
    assert_eq!(project.on_host("stat -c %h build/d/linked ../store build/twin | xargs"), "1 1 2");
}

#[test]
fn the_hosts_own_files_are_out_of_reach_under_any_grant() {
    let setup = "mkdir state; touch state/store.db state/note host.toml; ln state/store.db alias";
    let project = Project::new(setup, EVERYTHING);
    assert_eq!(project.allows("find . -type f"), "./state/note");
    for path in ["state/store.db", "alias", "host.toml"] {
        project.hides(path);
    }
    project.refuses("mv state/note state/store.db");
    project.refuses("mv state/note host.toml");
    project.fails("mv state/note alias", "File exists");
    project.refuses("echo x >host.toml");
    project.refuses("mv state elsewhere");

    project.on_host("echo 1 >host.toml; git init -q; git add host.toml");
    assert_eq!(project.allows("cat host.toml"), "1");
    for script in ["echo x >host.toml", "rm -f host.toml", "mv host.toml h"] {
        project.refuses(script);
    }
}

#[test]
fn a_tracked_name_is_kept_only_for_an_actor_who_may_read_the_index() {
    let setup = "mkdir src; touch -d yesterday src/a .env .env.local top
        git init -q; git add src .env top";
    let project = Project::new(setup, EVERYTHING);
    assert_eq!(project.allows("ls -A | xargs"), ".env .git src top");
    project.hides(".env.local");

    let narrow = Project::new(setup, &[("files:/src", &["*"])]);
    assert_eq!(narrow.allows("ls -A"), "src");
    narrow.hides("top");
}

#[test]
fn no_device_and_no_privileged_program_is_made() {
    let project = Project::new("touch old; chmod 4755 old", EVERYTHING);
    project.allows("touch new; chmod 6755 new; echo x >>old; mkfifo pipe");
    assert_eq!(project.on_host("stat -c %a new old"), "755\n755");
    project.fails("mknod null c 1 3", "not permitted");
}

#[test]
fn each_kind_of_change_is_noted_for_the_record() {
    let project = Project::new("mkdir d; touch gone mode written cut same d/f", EVERYTHING);
    project.allows(
        "rm gone; chmod 600 mode; echo >>written; truncate -s9 cut; : >>same; mv d e
        touch new; mkdir folder; mkfifo pipe; ln -s new link; ln new twin",
    );
    let events = project.entry.remaining().unwrap();
    let expected = serde_json::json!({
        "created": ["e", "e/f", "folder", "link", "new", "pipe", "twin"],
        "replaced": ["cut", "mode", "written"],
        "deleted": ["d", "d/f", "gone"],
    });
    assert_eq!(serde_json::json!(events[0])["metadata"], expected);

    // The decisions show only that the grant is in use.
    project.runtime.block_on(project.process.finish(Some(0)));
    assert_eq!(project.audit.events().iter().filter(|event| event.resource.is_some()).count(), 1);
}
