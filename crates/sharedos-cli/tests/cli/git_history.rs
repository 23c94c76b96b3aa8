//! The rules about git that `init` writes, and what it says and asks about a repository.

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

fn is_open(project: &Project) -> bool {
    project.text("sharedos.toml").lines().any(|line| line.starts_with("except_tools"))
}

#[test]
fn a_clean_repository_is_opened_but_not_to_the_file_tools() {
    let project = repository(
        "echo ignore-scripts=true > .npmrc; echo DB_PASSWORD=changeme > .env.production
        mkdir tests; echo DB_PASSWORD=hunter2 > tests/.env
        touch .env.example sharedos.toml; git add .; git commit -m more; rm sharedos.toml
        touch .env; git init empty; mkdir cache; touch cache/.git
        git remote add a ssh://git@host.test/a; git remote add b https://ana:hunter2@host.test/b",
    );
    assert_eq!(project.json("init")["git"], json!({ "open": true, "findings": [] }));
    assert!(is_open(&project));

    project.ok("grant agent:a @read,@write files:/");
    let check = |words: &str| project.run(&format!("check {words} --as agent:a"));
    check("read files:/.git/HEAD").expect(3, "the rule git");
    check("create files:/.gitmodules").expect(3, "the rule git-programs");
    check("create files:/.gitignore").expect(0, "");
}

#[test]
fn a_secret_is_named_and_never_shown() {
    let project = repository("echo DB_PASSWORD=hunter2 > .env; git add .; git commit -m oops");
    let ran = project.run("init").expect(0, "Commands cannot use git");
    assert!(ran.err.contains("git has a copy of .env with a password in it"), "{ran:#?}");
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
        let project = repository("echo DB_PASSWORD=hunter2 > .env; git add .");
        sh(
            &project,
            &format!("echo {answer} | python3 -c \"{on_terminal}\" | grep 'all the same'"),
        );
        assert_eq!(is_open(&project), expected);
        project.ok("grants");
    }
}
