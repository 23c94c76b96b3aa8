//! No agent can make a folder that git would take for a repository with settings of the agent's.

use crate::git::{outside, repository};
use crate::project::*;
use crate::shell::*;

fn names_in(project: &Project, folder: &str) -> String {
    outside(project, &format!("ls {folder}"))
}

#[test]
fn a_command_cannot_complete_one_in_any_order_or_by_any_means() {
    let project = repository();
    let shell = Shell::start(&project);
    let pairs = [
        ("mkdir objects", "echo ref: refs/heads/main > HEAD"),
        ("touch HEAD", "mkdir objects"),
        ("touch HEAD", "touch commondir"),
        ("touch commondir x", "mv x HEAD"),
        ("touch HEAD; mkdir x", "mv x objects"),
        ("touch HEAD", "ln -s ../.git/objects objects"),
        ("mkdir objects", "ln -s refs/heads/main HEAD"),
        ("mkdir objects; touch x", "ln x HEAD"),
        ("mkdir OBJECTS", "touch head"),
    ];
    for (index, (first, last)) in pairs.into_iter().enumerate() {
        let folder = format!("folder{index}");
        shell.ok(&format!("mkdir {folder}; cd {folder}; {first}"));
        let before = names_in(&project, &folder);
        shell.refused(&format!("cd {folder}; {last}"));
        assert_eq!(names_in(&project, &folder), before);
    }
    // A rule protects `config` here, and not the pointer that would lead git to another.
    shell.ok("mkdir -p .cargo/objects");
    shell.refused("touch .cargo/HEAD");

    outside(&project, "mkdir -p .git/modules/x");
    shell.ok("mkdir .git/modules/x/objects; touch .git/modules/x/HEAD");
    shell.run("mv .git/modules/x out");
    assert!(!project.path("out/HEAD").exists() || !project.path("out/objects").exists());

    shell.ok("mkdir -p art/Head art/Objects notes; touch notes/HEAD notes/config; mv art notes");
    let planting = Ran::of(&mut confined(&project, &["git", "init", "--bare", "planted"]));
    assert!(planting.err.contains("git would take its folder for a repository"), "{planting:#?}");
    assert_eq!(outside(&project, "git -C planted rev-parse --is-bare-repository"), "false\n");
}

#[test]
fn the_file_tools_cannot_either() {
    let project = repository();
    let create = |path| project.call("files.create", json!({ "path": path, "content": "" }));
    create("a/HEAD").expect(0, "");
    create("a/objects/x").expect(1, "plants_repository");
    create("a/CommonDir").expect(1, "plants_repository");
    create("b/objects/x").expect(0, "");
    project
        .call("files.move", json!({ "path": "a/HEAD", "to": "b/HEAD" }))
        .expect(1, "plants_repository");
    create("b/head/x").expect(0, "");
    assert_eq!(
        (names_in(&project, "a"), names_in(&project, "b")),
        ("HEAD\n".into(), "head\nobjects\n".into())
    );
}

#[test]
fn the_owner_s_own_bare_repository_works_and_keeps_its_settings() {
    let project = repository();
    outside(&project, "git clone -q --bare . fixture");
    let settings = project.text("fixture/config");
    let shell = Shell::start(&project);
    shell.ok("git -C fixture branch topic; git -C fixture symbolic-ref HEAD refs/heads/topic");
    shell.run("git -C fixture config core.pager planted");
    shell.run("echo ../mine > fixture/commondir");
    shell.run("echo planted > fixture/hooks/update");
    assert_eq!(project.text("fixture/config"), settings);
    assert!(
        !project.path("fixture/commondir").exists()
            && !project.path("fixture/hooks/update").exists()
    );
}

#[test]
fn a_repository_whose_settings_are_protected_can_be_made() {
    let project = repository();
    let (rules, list) = (project.text("sharedos.toml"), "resources = [\"@git-programs\"]");
    project.put("sharedos.toml", rules.replace(list, &format!("{list}\nask = true")));
    project.ok("trust --yes");
    project.ok("grant agent:a @read,@write files:/ --waive git-programs");
    let shell = Shell::start(&project);
    shell.ok("git init a; git clone . b; git worktree add c");
    shell.ok("git -c protocol.file.allow=always submodule add \"$PWD/b\" d");
    shell.refused("git init --bare e");
}

#[test]
fn git_makes_its_own_repositories_where_no_rule_protects_them() {
    let project = repository();
    let rules = project.text("sharedos.toml");
    project.put("sharedos.toml", rules.replace("\"@git-programs\"", "\"files:/nothing\""));
    project.ok("trust --yes");
    Shell::start(&project).ok("git init a; git clone . b; git init --bare c");
}
