//! Git never takes a file that it cannot see for deleted, and its index reveals no refused file.

use super::{EVERYTHING, Project};

/// A repository of `a` and whatever `setup` makes.
pub(super) fn repository(setup: &str) -> Project {
    let commit = "echo 1 >a; find . -type f -exec touch -d yesterday {} +
        git init -q; git add .; git commit -qm One";
    Project::new(&format!("{setup}; {commit}"), EVERYTHING)
}

#[track_caller]
fn commits_only_its_own_change(project: &Project) {
    assert_eq!(project.allows("echo more >>a; git status --short; git commit -qam More"), "M a");
    assert_eq!(project.on_host("git show --name-status --format="), "M\ta");
}

#[test]
fn during_an_outage_nothing_looks_absent() {
    let project = repository("mkdir d; touch d/b");
    project.allows("ls -R; git status");
    project.set_outage(true);
    for script in ["stat a", "stat d/b", "stat missing", "stat .env", "ls"] {
        project.fails(script, "Input/output error");
    }
    project.set_outage(false);
    project.hides("missing");
    project.hides(".env");
    assert_eq!(project.allows("ls | xargs"), "a d");
    commits_only_its_own_change(&project);
}

#[test]
fn names_that_no_resource_can_spell_stay_in_the_repository() {
    let project = repository(r#"touch 'b\c' ' d' "$(printf 'e\tf')" "$(printf '\377')""#);
    commits_only_its_own_change(&project);
}

#[test]
fn a_tracked_hidden_file_shows_as_git_would_check_it_out() {
    for edit in ["true", "echo edited >.env", "echo saved >t; mv t .env", "rm .env"] {
        let project = repository("echo committed | tee .env host.toml");
        let on_host = project.on_host("stat -c '%i %y' .env");
        project.on_host(edit);
        assert_eq!(project.allows("cat .env host.toml | xargs"), "committed committed");
        assert_ne!(project.allows("stat -c '%i %y' .env"), on_host);
        project.refuses("echo more >>.env");
        project.refuses("rm host.toml");
        project.allows("echo more >>a; git commit -qm More .");
        assert_eq!(project.on_host("git show --name-status --format="), "M\ta");
    }
}

#[test]
fn links_modes_line_ends_and_folders_show_as_checked_out() {
    let project = repository(
        r"mkdir -p .ssh/sub; echo key >.ssh/sub/k; chmod +x .ssh/sub/k; ln -s a .env
        echo '.npmrc eol=crlf' >.gitattributes; printf 'a\r\nb\r\n' >.npmrc",
    );
    project.on_host("echo s >.ssh/untracked");
    assert_eq!(project.allows("find .ssh | xargs"), ".ssh .ssh/sub .ssh/sub/k");
    assert_eq!(project.allows("readlink .env"), "a");
    assert_eq!(project.allows("cat .npmrc"), "a\r\nb");
    project.hides(".ssh/untracked");
    commits_only_its_own_change(&project);
}

#[test]
fn who_may_not_read_the_objects_sees_no_tracked_hidden_file() {
    let setup = "mkdir src; echo s | tee src/a src/.env; git init -q; git add .";
    let without = Project::new(setup, &[("files:/src", &["*"]), ("files:/.git/index", &["*"])]);
    without.hides("src/.env");
    let with = Project::new(setup, &[("files:/src", &["*"]), ("files:/.git", &["read"])]);
    assert_eq!(with.allows("cat src/.env"), "s");
    with.revoke("1");
    with.hides("src/.env");
}

#[test]
fn while_the_index_cannot_be_read_a_hidden_name_does_not_look_absent() {
    let project = repository("echo s >.env");
    project.on_host("mv .git/index ../index; echo broken >.git/index");
    project.refuses("stat .env");
    project.refuses("stat .env.local");

    project.on_host("mv ../index .git/index");
    project.allows("stat .env");
    project.hides(".env.local");
}

#[test]
fn putting_a_hidden_name_in_the_index_tells_nothing_of_it() {
    let project = repository("true");
    project.on_host("mkdir .aws; echo secret | tee .env .aws/credentials host.toml");
    for name in [".env", ".env.missing", ".aws/credentials", "host.toml"] {
        project.hides(name);
        let stage = |blob| format!("git update-index --add --cacheinfo 100644,{blob},{name}");
        project.allows(&stage("$(git rev-parse HEAD:a)"));
        assert_eq!(project.allows(&format!("cat {name}")), "1");
        // A right guess at the host's content is refused as a wrong one is.
        project.allows(&stage("$(echo secret | git hash-object --stdin)"));
        project.refuses(&format!("stat {name}"));
    }
}

#[test]
fn a_hidden_file_shows_once_a_submodule_tracks_it() {
    let project = repository(
        "git init -q inner; cd inner; echo 1 >b; git add b; git commit -qm Inner; cd ..",
    );
    project.on_host("echo staged >inner/.env");
    project.hides("inner/.env");
    project.on_host("git -C inner add .env; echo edited >inner/.env");
    assert_eq!(project.allows("cat inner/.env"), "staged");
}

#[test]
fn credentials_in_gits_settings_never_show() {
    let project = repository("true");
    project.allows("cat .git/config; git branch config");
    project
        .on_host(r#"printf '[remote "o"]\nurl = https://ana:hunter2@h.example/r\n' >>.git/config"#);
    let url = project.allows("git remote get-url o");
    assert!(url.ends_with("h.example/r") && !url.contains("hunter2"), "{url}");
    project.fails("ln .git/config copy", "cross-device");
    project.allows("git rev-parse config");
}

#[test]
fn a_worktree_that_is_out_of_sight_is_locked() {
    let project = repository("true");
    project.on_host("git worktree add -q ../sibling; git worktree add -q within");
    project.allows("test -e .git/worktrees/sibling/locked");
    project.hides(".git/worktrees/within/locked");
    project.on_host("test ! -e .git/worktrees/sibling/locked");
}
