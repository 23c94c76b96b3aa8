//! The rules that `init` writes, and the keys that make exceptions to a rule.

use crate::guides::{blocks, page};
use crate::project::*;

fn create(project: &Project, path: &str) -> Ran {
    project.call("files.create", json!({ "path": path, "content": "text" }))
}

#[test]
fn a_new_project_refuses_each_list_and_allows_ordinary_work() {
    let project = Project::new(&["@read,@write files:/"]);
    for (path, rule) in [
        ("prod.env", "secrets"),
        (".env.example/secret", "secrets"),
        (".env.example/../.env", ""),
        ("opencode.json", "agent-settings"),
        (".claude/worktrees/x/.claude/settings.json", "agent-settings"),
        (".github/workflows/ci.yml", "automation"),
    ] {
        let ran = create(&project, path);
        assert!(ran.status != 0 && ran.err.contains(rule), "{path}: {ran:#?}");
    }
    assert!(!project.path(".env").exists());

    project.put(".claude/worktrees/x/README.md", "");
    for path in [".env.example", ".claude/worktrees/x/a.rs", "node_modules/a/.github/workflows/a"] {
        create(&project, path).expect(0, path);
    }
}

#[test]
fn a_secret_cannot_be_moved_to_where_it_would_be_spared() {
    let project = Project::new(&["@read,@write files:/"]);
    project.put("app/.env", "KEY=1");
    for to in [".env.example", "node_modules/a/.env"] {
        let ran = project.call("files.move", json!({ "path": "app/.env", "to": to }));
        assert!(ran.err.contains("denied") && !project.path(to).exists(), "{ran:#?}");
    }
}

#[test]
fn exceptions_spare_what_they_name() {
    let project = Project::new(&["@write files:/"]);
    project.ok("grant agent:b @write files:/");
    let rule = "[[deny]]\nname = 'docs-only'\nresources = ['files:/']\n\
        except_resources = ['files:/docs']\nexcept_actors = ['agent:b']";
    project.configure(rule).expect(0, "");
    project.ok("check create files:/docs/a --as agent:a");
    project.ok("check create files:/src/a --as agent:b");
    assert!(project.run("check create files:/src/a --as agent:a").out.contains("docs-only"));
}

#[test]
fn a_misspelt_list_or_exception_is_pointed_at() {
    for (keys, remedy) in [
        ("resources = ['@secret']", "the lists are @secrets"),
        ("resources = ['@secrets']\nactions = ['raed']", "the nearest is \"read\""),
        ("resources = ['@secrets']\nexcept_resources = ['file:/a']", "the nearest is \"files\""),
        ("actions = ['read']\nasks = true", "the nearest is `ask`"),
        ("actions = ['read']\nask = 'yes'", "expected a boolean"),
        ("ask = true", "the rule has no condition"),
        ("except_actor = ['agent:a']", "the nearest is `except_actors`"),
    ] {
        let ran = Project::new(&[]).configure(&format!("[[deny]]\nname = 'x'\n{keys}"));
        assert!(ran.expect(2, remedy).err.contains(", line "));
    }
}

#[test]
fn the_manual_prints_each_list_and_its_rules_are_sound() {
    let manual = page("docs/reference/deny-rules.md");
    let lists = format!("{}/../sharedos-policy/lists", env!("CARGO_MANIFEST_DIR"));
    for list in fs::read_dir(lists).unwrap() {
        let path = list.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        assert!(blocks(&manual, "text").contains(&text.as_str()), "copy {path:?} to the manual");
    }
    for rules in blocks(&manual, "toml") {
        let project = Project::empty();
        project.put("sharedos.toml", format!("owner = 'human:ana'\nfiles.root = '.'\n{rules}"));
        project.ok("trust --yes");
    }
}
