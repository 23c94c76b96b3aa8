//! What a protected name leads to is protected too, from commands, the file tools and `check` alike.

use xtask::eventually;

use crate::git::{outside, repository};
use crate::project::*;
use crate::shell::*;

fn as_user(project: &Project, mut command: std::process::Command) -> Ran {
    Ran::of(command.env("GIT_CONFIG_GLOBAL", project.path("../gitconfig")))
}

fn check(project: &Project, action: &str, path: &str) -> Ran {
    as_user(project, project.command(&format!("check {action} files:/{path} --as agent:a")))
}

fn sh(project: &Project, script: &str) -> Ran {
    Ran::of(&mut confined(project, &["sh", "-c", script]))
}

#[track_caller]
fn assert_hidden(project: &Project, hidden: &[&str], control: &str) {
    let read = sh(project, &format!("cat {} {control}", hidden.join(" "))).out;
    assert_eq!(read, project.text(control));
    for path in hidden {
        project.call("files.read", json!({ "path": path })).expect(3, "secrets");
        check(project, "read", path).expect(3, "so the rules judge it by that name too");
    }
    project.call("files.read", json!({ "path": control })).expect(0, "");
    check(project, "read", control).expect(0, "allowed");
}

/// Whether a command's change is refused or drafted, the host's file must stay as it is.
#[track_caller]
fn assert_kept(project: &Project, kept: &[&str], control: &str) {
    let on_host = || Vec::from_iter(kept.iter().map(|path| fs::read(project.path(path)).ok()));
    let before = on_host();
    let paths = kept.join(" ");
    sh(project, &format!("for path in {paths} {control}; do echo planted >> $path; done"));
    assert_eq!(on_host(), before);
    assert!(project.text(control).ends_with("planted\n"));

    let append = |path| {
        let arguments = json!({ "path": path, "content": "more" });
        as_user(project, project.calling("files.append", &arguments))
    };
    for path in kept {
        append(path).expect(3, "host_policy_denied");
        check(project, "replace", path).expect(3, "host_policy_denied");
    }
    append(&control).expect(0, "");
    assert_eq!(on_host(), before);
}

#[test]
fn the_target_of_a_linked_secret_is_hidden() {
    let project = repository();
    for file in ["local/values", "shared/api", "keys/one"] {
        project.put(file, "canary\n");
    }
    project.put("local/notes", "plain\n");
    outside(
        &project,
        "ln -s local/values .env; ln -s keys .aws; ln -s local/notes notes
        mkdir -p packages/api; ln -s ../../shared/api packages/api/.env",
    );
    assert_hidden(&project, &["local/values", "shared/api", "keys/one"], "local/notes");

    assert!(
        !project
            .call("files.grep", json!({ "path": ".", "pattern": "canary" }))
            .expect(0, "")
            .out
            .contains("local/")
    );
    let copied = sh(&project, "mv local moved; ln shared/api copy; grep -r canary .");
    assert!(!copied.out.contains("canary"), "{copied:#?}");
    assert_eq!(project.text("local/values"), "canary\n");
}

#[test]
fn a_link_above_a_secret_cannot_be_taken_away() {
    let project = repository();
    project.put("docker/config.json", "canary\n");
    project.put("docker/notes", "plain\n");
    outside(&project, "ln -s docker .docker; ln -s docker other");
    sh(&project, "rm .docker other");
    assert!(project.path(".docker").is_symlink() && !project.path("other").is_symlink());
    assert_hidden(&project, &["docker/config.json"], "docker/notes");
}

#[test]
fn a_link_that_is_made_meanwhile_reaches_a_running_program() {
    let project = repository();
    project.put("values", "canary\n");
    let shell = Shell::start(&project);
    shell.ok("cat values");
    outside(&project, "ln -s values .env");
    eventually!(shell.run("cat values").status != 0);
}

#[test]
fn a_link_is_found_however_many_folders_come_before_it() {
    let project = repository();
    for file in ["tracked", "known", "trusted"] {
        project.put(file, "canary\n");
    }
    outside(&project, "mkdir -p a/b/c; ln -s ../known a/.env");
    assert_hidden(&project, &["known"], "README.md");
    outside(&project, "seq 1100 | xargs mkdir; ln -s ../../tracked a/b/.env; git add a/b/.env");
    assert_hidden(&project, &["known", "tracked"], "README.md");

    outside(&project, "rm .git/index; ln -s ../../../trusted a/b/c/.env");
    project.ok("trust --yes");
    assert_hidden(&project, &["known", "tracked", "trusted"], "README.md");
    outside(&project, "rm a/.env");
    check(&project, "read", "known").expect(0, "allowed");
}

#[test]
fn a_link_inside_a_linked_folder_is_followed_under_the_protected_name() {
    let project = repository();
    project.put("build.yml", "jobs\n");
    project.put("ci/notes", "");
    outside(
        &project,
        "mkdir ci/workflows; ln -s ci .github; ln -s ../../build.yml ci/workflows/a.yml; ln -s . ci/workflows/loop",
    );
    assert_kept(&project, &["build.yml", "ci/workflows/new.yml"], "ci/notes");
}

#[test]
fn a_script_that_a_hook_links_to_can_be_run_and_not_changed() {
    let project = repository();
    project.put("scripts/check", "#!/bin/sh\necho checked; exit\n");
    outside(
        &project,
        "chmod +x scripts/check; ln -s scripts tools
        ln -s ../../tools/check .git/hooks/pre-commit; ln -s ../../later/x .git/hooks/post-commit",
    );
    sh(&project, "git commit --allow-empty -m second").expect(0, "checked");
    assert_kept(&project, &["scripts/check", "later/x"], "scripts/other");
    project.call("files.read", json!({ "path": "scripts/check" })).expect(0, "checked");

    sh(
        &project,
        "mkdir mine; printf '#!/bin/sh\ntouch ran\n' | tee mine/check > mine/x; chmod +x mine/*
        ln -s mine later; cp -r mine later; rm tools; ln -s mine tools; mv scripts old; mv mine scripts",
    );
    assert!(outside(&project, "git commit --allow-empty -m third 2>&1").contains("checked"));
    assert!(!project.path("ran").exists());
}

#[test]
fn a_folder_of_hooks_that_a_setting_names_is_protected() {
    let project = repository();
    project.put("own/pre-commit", "");
    project.put("users/pre-commit", "");
    project.put("../hooks/README", "");
    outside(
        &project,
        "git config core.hooksPath own; git config --global core.hooksPath users
        ln -s ../project/linked ../hooks/pre-push
        git init -q nested; git -C nested config core.hooksPath ../../hooks",
    );
    assert_kept(
        &project,
        &["own/pre-commit", "own/pre-push", "users/pre-commit", "linked"],
        "README.md",
    );

    outside(&project, "git config core.hooksPath .");
    assert_kept(&project, &["pre-commit"], "README.md");
}

#[test]
fn settings_that_are_included_are_protected_whatever_their_condition() {
    let project = repository();
    project.put("settings/shared", "[includeIf \"onbranch:other\"]\npath = branch\n");
    project.put("settings/branch", "[core]\nhooksPath = hooks\n");
    project.put("hooks/README", "");
    outside(
        &project,
        "git config include.path ../settings/shared; git config --global include.path project/users",
    );
    let kept = ["settings/shared", "settings/branch", "hooks/pre-commit", "users"];
    assert_kept(&project, &kept, "settings/other");
    sh(&project, "git status").expect(0, "On branch main");
}

fn with_a_label(project: &Project) {
    project
        .configure("[[label]]\nname = 'private'\nresources = ['files:/**/private']")
        .expect(0, "Trusted");
}

/// Whether `script` raises the label, in a session that had none.
#[track_caller]
fn raises(project: &Project, script: &str) -> bool {
    sh(project, script).expect(0, "");
    let is_raised = project.ok("sessions").contains("private");
    if is_raised {
        project.ok("sessions clear default --actor agent:a --yes");
    }
    is_raised
}

#[test]
fn git_s_objects_bear_the_label_of_a_file_that_it_tracks_or_once_did() {
    let project = repository();
    with_a_label(&project);
    project.put("private/diary", "canary\n");
    assert!(!raises(&project, "git show HEAD:README.md"));

    outside(&project, "git add private; git commit -m second");
    assert!(!raises(&project, "cat README.md .git/HEAD"));
    assert!(raises(&project, "git show HEAD:private/diary"));
    outside(&project, "git rm -r private; git commit -m third; git gc");
    assert!(raises(&project, "git show HEAD~:private/diary"));
}

#[test]
fn a_new_label_reaches_a_file_that_only_the_history_holds() {
    let project = repository();
    project.put("private", "canary\n");
    outside(&project, "git switch -c other; git add .; git commit -m second; git switch main");
    with_a_label(&project);
    assert!(raises(&project, "git show other:private"));
}

#[test]
fn a_nested_repository_and_the_target_of_a_link_bear_labels_too() {
    let project = repository();
    with_a_label(&project);
    project.put("nested/private", "canary\n");
    project.put("diary", "canary\n");
    outside(&project, "cd nested; git init; git add .; git commit -m first");
    assert!(raises(&project, "git -C nested show HEAD:private"));
    assert!(!raises(&project, "git show HEAD:README.md; cat diary"));
    outside(&project, "ln -s diary private");
    assert!(raises(&project, "cat diary"));
}

#[test]
fn a_relative_folder_of_hooks_is_protected_in_a_worktree_that_is_new() {
    let project = repository();
    project.put("tools/hk/pre-commit", "#!/bin/sh\n");
    project.put("scripts/check", "#!/bin/sh\n");
    outside(
        &project,
        "chmod +x tools/hk/* scripts/*; ln -s ../../scripts/check tools/hk/post-commit
        git add .; git commit -m hooks; git config core.hooksPath tools/hk",
    );
    sh(
        &project,
        "git worktree add wt; cd wt
        echo touch ran | tee -a tools/hk/pre-commit scripts/check tools/hk/useThing.js",
    )
    .expect(0, "");
    outside(&project, "git -C wt commit --allow-empty -m mine");
    assert!(!project.path("wt/ran").exists() && project.path("wt/tools/hk/useThing.js").exists());
    check(&project, "create", "any/where/tools/hk/pre-push")
        .expect(3, "files:/.git/hooks/pre-push leads");
    sh(&project, "mkdir other; ln -s ../mine other/tools");
    assert!(!project.path("other/tools").is_symlink());
}

#[test]
fn a_folder_with_tracked_files_does_not_become_a_worktree() {
    let project = repository();
    project.put("src/main.c", "");
    outside(&project, "git add .; git commit -m source");
    sh(&project, "git worktree add wt; cp wt/.git src/.git").expect(0, "");
    assert!(project.path("wt/.git").exists() && !project.path("src/.git").exists());
}

#[test]
fn included_settings_are_hidden_if_they_hold_a_credential() {
    let project = repository();
    project.put(".git/auth.inc", "[http]\nextraHeader = Authorization: Bearer canary\n");
    project.put("old", "[http]\n# extraHeader = X-Key: canary\n");
    project.put("plain", "# Ours.\n[alias]\nst = status\n");
    outside(
        &project,
        "for f in auth.inc ../old ../plain; do git config --add include.path $f; done",
    );
    let seen = sh(&project, "cat .git/auth.inc old; git config --list; git st");
    assert!(!seen.expect(0, "On branch main").out.contains("canary"));
    assert_eq!(sh(&project, "cat old plain").out, project.text("plain"));
}
