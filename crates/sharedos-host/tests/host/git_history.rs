//! What the host finds in real repositories.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::folder::Folder;

/// Defines `secret`, which writes a file with a password of its own.
const SECRET: &str = "secret() { echo PASSWORD=hunter2-$(echo $1 | cksum | tr -d ' ') > $1; }";

fn repository(script: &str) -> Folder {
    let folder = Folder::new();
    folder.sh(&format!("{SECRET}\ngit init -b main; git add .; git commit -m first\n{script}"));
    folder
}

/// Initialises the project, checks that a finding closes git, and gives the findings.
async fn findings(folder: &Folder) -> Vec<String> {
    let initialised = folder.project().init().await.unwrap();
    let findings: Vec<_> = initialised.git_findings.iter().map(ToString::to_string).collect();
    let is_open = folder.text("sharedos.toml").lines().any(|line| line.starts_with("except_tools"));
    assert_eq!([initialised.is_git_open, is_open], [findings.is_empty(); 2]);
    findings
}

fn copies_of(paths: &str) -> Vec<String> {
    let finding = |path| format!("git has a copy of {path} with a password in it");
    paths.split_whitespace().map(finding).collect()
}

#[tokio::test]
async fn a_secret_is_found_wherever_git_keeps_it() {
    let folder = repository(
        "secret deleted.pem; git add .; git commit -m add; git mv deleted.pem a; git commit -m move
        git switch -c side; secret branch.pem; git add .; git commit -m side; git switch main
        git merge --no-ff --no-commit side; secret merge.pem; git add .; git commit -m merge
        secret amended.pem; git add .; git commit -m oops; git reset --hard HEAD~
        secret stash.pem; git stash -u; echo more >> a; git stash
        secret staged.pem; git add .
        git init nested; cd nested; secret .env; git add .; git commit -m first; cd ..
        git -c protocol.file.allow=always submodule add ./nested libs/gone
        git submodule deinit -f libs/gone",
    );
    let expected = "amended.pem branch.pem deleted.pem libs/gone/.env merge.pem nested/.env
        staged.pem stash.pem";
    assert_eq!(findings(&folder).await, copies_of(expected));
}

#[tokio::test]
async fn a_linked_worktree_has_the_history_of_its_repository() {
    let folder = repository(
        "secret .env; git add .; git commit -m secret; git rm .env; git commit -m gone
        cd ..; mv project main; git -C main worktree add ../project",
    );
    assert_eq!(findings(&folder).await, copies_of(".env"));
}

#[tokio::test]
async fn a_repository_that_cannot_be_read_stays_closed() {
    let folder = repository("echo [broken > .git/config");
    assert!(findings(&folder).await[0].starts_with(".git could not be checked"));
}

#[tokio::test]
async fn no_program_that_a_repository_names_is_run() {
    let folder = repository("echo '* diff=x' > .gitattributes; git add .; git commit -m more");
    let (program, mark) = (folder.path("program"), folder.path("ran"));
    folder.put("program", &format!("#!/bin/sh\ntouch '{}'\n", mark.display()));
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    for key in ["core.fsmonitor", "core.pager", "diff.external", "diff.x.textconv"] {
        folder.sh(&format!("git config {key} '{}'", program.display()));
    }
    assert_eq!(findings(&folder).await, copies_of(""));
    assert!(!mark.exists());

    folder.sh("git ls-files");
    assert!(mark.exists());
}

#[tokio::test]
async fn a_later_look_covers_what_is_open_to_commands() {
    for (script, expected) in [("", ".env"), ("secret early.pem; git add .", "")] {
        let folder = repository(script);
        folder.project().init().await.unwrap();
        folder.sh(&format!("{SECRET}; secret .env; git add .env"));

        let findings = folder.project().open().await.unwrap().git_findings().await.unwrap();
        assert_eq!(Vec::from_iter(findings.iter().map(ToString::to_string)), copies_of(expected));
    }
}
