//! The rules about git that `init` writes, and its look at real repositories.

use std::os::unix::fs::PermissionsExt;

use crate::project::*;

/// Runs `script` in the project, with none of this user's git settings.
#[track_caller]
fn sh(project: &Project, script: &str) {
    let mut shell = project.program("sh");
    shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "Ana").env(format!("GIT_{role}_EMAIL"), "a@a.test");
    }
    Ran::of(shell.args(["-ec", script])).expect(0, "");
}

fn repository(script: &str) -> Project {
    let project = Project::empty();
    sh(&project, &format!("git init -b main; git add .; git commit -m first\n{script}"));
    project
}

/// Runs `init`, checks that a finding closes git, and gives the findings.
#[track_caller]
fn findings(project: &Project) -> Vec<String> {
    let git = project.json("init")["git"].clone();
    let findings: Vec<String> = serde_json::from_value(git["findings"].clone()).unwrap();
    assert_eq!(git["open"], findings.is_empty());
    assert_eq!(is_open(project), findings.is_empty());
    findings
}

fn is_open(project: &Project) -> bool {
    project.text("sharedos.toml").lines().any(|line| line.starts_with("except_tools"))
}

fn copies_of(paths: &str) -> Vec<String> {
    let finding = |path| format!("git has a copy of {path}, which the rules refuse");
    paths.split_whitespace().map(finding).collect()
}

#[test]
fn a_clean_repository_is_opened_but_not_to_the_file_tools() {
    let project = repository(
        "touch .env.example sharedos.toml; git add .; git commit -m more; rm sharedos.toml
        touch .env; git init empty; mkdir cache; touch cache/.git
        git remote add a ssh://git@host.test/a; git remote add b https://ana@host.test/b
        git config core.askPass ask",
    );
    assert_eq!(findings(&project), copies_of(""));

    project.ok("grant agent:a @read,@write files:/");
    let check = |words: &str| project.run(&format!("check {words} --as agent:a"));
    check("read files:/.git/HEAD").expect(3, "the rule git");
    check("create files:/.gitmodules").expect(3, "the rule git-programs");
    check("create files:/.gitignore").expect(0, "");
}

#[test]
fn a_refused_path_is_found_wherever_git_keeps_it() {
    let project = repository(
        "touch deleted.pem; git add .; git commit -m add; git mv deleted.pem a; git commit -m move
        git switch -c side; touch branch.pem; git add .; git commit -m side; git switch main
        git merge --no-ff --no-commit side; touch merge.pem; git add .; git commit -m merge
        touch amended.pem; git add .; git commit -m oops; git reset --hard HEAD~
        touch stash.pem; git stash -u; echo more >> a; git stash
        touch staged.pem; git add .
        git init nested; cd nested; touch .env; git add .; git commit -m first; cd ..
        git -c protocol.file.allow=always submodule add ./nested libs/gone
        git submodule deinit -f libs/gone",
    );
    let expected = "amended.pem branch.pem deleted.pem libs/gone/.env merge.pem nested/.env
        staged.pem stash.pem";
    assert_eq!(findings(&project), copies_of(expected));
}

#[test]
fn a_linked_worktree_has_the_history_of_its_repository() {
    let project = repository(
        "touch .env; git add .; git commit -m secret; git rm .env; git commit -m gone
        cd ..; mv project main; git -C main worktree add ../project",
    );
    assert_eq!(findings(&project), copies_of(".env"));
}

#[test]
fn a_credential_is_named_and_never_shown() {
    let project = repository(
        "git remote add origin https://ana:hunter2@host.test/a
        git remote add token https://hunter2hunter2hunter2@host.test/a
        git config url.https://ana:hunter2@host.test/.insteadOf https://host.test/
        git config http.https://host.test/.extraHeader 'Authorization: hunter2'",
    );
    let ran = project.run("init").expect(0, "Commands cannot use git");
    for setting in
        ["remote.origin.url", "remote.token.url", "url.*.insteadof", "http.*.extraheader"]
    {
        assert!(ran.err.contains(setting), "{ran:#?}");
    }
    assert!(!format!("{ran:?}").contains("hunter2"));
    assert!(!is_open(&project));

    // The comment's remedy works.
    let opened = project.text("sharedos.toml").replace("# except_tools", "except_tools");
    project.put("sharedos.toml", opened);
    project.ok("trust --yes");
    assert!(is_open(&project));
}

#[test]
fn on_a_terminal_the_operator_decides() {
    let on_terminal = "import pty; pty.spawn(['sharedos', 'init'])";
    for (answer, expected) in [("y", true), ("", false)] {
        let project = repository("touch .env; git add .");
        sh(
            &project,
            &format!("echo {answer} | python3 -c \"{on_terminal}\" | grep 'all the same'"),
        );
        assert_eq!(is_open(&project), expected);
        project.ok("grants");
    }
}

#[test]
fn a_repository_that_cannot_be_read_stays_closed() {
    let project = repository("rm -rf .git/objects/??");
    assert!(findings(&project)[0].starts_with(".git could not be checked"));
}

#[test]
fn no_program_that_a_repository_names_is_run() {
    let project = repository("echo '* diff=x' > .gitattributes; git add .; git commit -m more");
    let (program, mark) = (project.path("program"), project.path("ran"));
    project.put("program", format!("#!/bin/sh\ntouch '{}'\n", mark.display()));
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    for key in ["core.fsmonitor", "core.pager", "diff.external", "diff.x.textconv"] {
        sh(&project, &format!("git config {key} '{}'", program.display()));
    }
    assert_eq!(findings(&project), copies_of(""));
    assert!(!mark.exists());

    sh(&project, "git ls-files");
    assert!(mark.exists());
}

#[tokio::test]
async fn a_later_look_covers_what_is_open_to_commands() {
    for (script, expected) in [("", ".env"), ("touch early.pem; git add .", "")] {
        let project = repository(script);
        let library = sharedos_host::Project::at(project.path("sharedos.toml")).unwrap();
        let library = library.state_folder(project.path("").with_file_name("state")).unwrap();
        library.init().await.unwrap();
        sh(&project, "touch .env; git add .env");

        let findings = library.open().await.unwrap().git_findings().await.unwrap();
        assert_eq!(Vec::from_iter(findings.iter().map(ToString::to_string)), copies_of(expected));
    }
}
