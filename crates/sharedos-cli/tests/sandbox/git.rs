//! Git works inside, and cannot be made to run a program outside.

use crate::project::*;
use crate::shell::*;

/// Runs `script` in the project with no sandbox, as the user would.
#[track_caller]
pub(crate) fn outside(project: &Project, script: &str) -> String {
    let mut shell = project.program("sh");
    shell.env("GIT_CONFIG_GLOBAL", project.path("../gitconfig")).env("GIT_CONFIG_NOSYSTEM", "1");
    Ran::of(shell.args(["-ec", script])).expect(0, "").out
}

/// A project in which `setup` has made a repository before `init` is run.
pub(crate) fn set_up_by(setup: &str) -> Project {
    let project = Project::empty();
    project.put("../gitconfig", "[user]\nname = Ana\nemail = ana@example.org\n");
    project.put(".gitignore", "sharedos.toml\n");
    outside(&project, setup);
    project.ok("init");
    for grant in CODER {
        project.ok(&format!("grant agent:a {grant}"));
    }
    project
}

pub(crate) fn repository() -> Project {
    set_up_by("git init -b main; git add .; git commit -m first")
}

fn linked_worktree() -> Project {
    set_up_by(
        "mkdir ../main; mv README.md .gitignore ../main; cd ../main
        git init -b trunk; git add .; git commit -m first; git worktree add -b main ../project",
    )
}

pub(crate) fn does_a_days_work(project: &Project) {
    let shell = Shell::start(project);
    assert_eq!(shell.ok("git status --short"), "");
    shell.ok("echo more >> README.md; mkdir src; echo new > src/new");
    assert_eq!(shell.ok("git status --short"), " M README.md\n?? src/\n");
    shell.run("git diff").expect(0, "+more");
    assert_eq!(shell.ok("git switch -qc topic; git add .; git commit -qm second"), "");

    assert_eq!(shell.ok("echo draft >> src/new; git stash -q; cat src/new"), "new\n");
    assert_eq!(shell.ok("git switch -q main; test ! -e src; cat README.md"), "hello\n");
    assert_eq!(shell.ok("git switch -q topic; git stash pop -q; cat src/new"), "new\ndraft\n");

    let seen = outside(project, "git fsck >&2; git log --format='%an %s'; git status --short");
    assert_eq!(seen, "Ana second\nAna first\n M src/new\n");
}

#[test]
fn the_everyday_commands_work() {
    does_a_days_work(&repository());
}

#[test]
fn they_work_in_a_linked_worktree_and_the_main_one_stays_out_of_reach() {
    let project = linked_worktree();
    does_a_days_work(&project);

    let shell = Shell::start(&project);
    shell.ok("cat ../main/.git/HEAD");
    shell.refused("cat ../main/README.md");
    shell.refused("echo > ../main/.git/hooks/pre-commit");
    shell.refused("git config core.fsmonitor planted");
    shell.refused("echo > .git");
    shell.refused("echo > ../main/.git/worktrees/project/commondir");
}

#[test]
fn a_tracked_file_that_the_rules_refuse_is_not_committed_as_deleted() {
    for project in [repository(), linked_worktree()] {
        project.put(".env", "password");
        project.put("doomed", "");
        // Git reads a file again unless it is older than the index.
        outside(&project, "touch -t 202001010000 .env; git add .; git commit -m second");

        let shell = Shell::start(&project);
        shell.refused("cat .env");
        shell.ok("rm doomed; echo more >> README.md; git add -A; git commit -am third");
        let changed = outside(&project, "git show --format= --name-status");
        assert_eq!(changed, "M\tREADME.md\nD\tdoomed\n");
        shell.ok("echo draft >> README.md; git stash; git switch -c topic; git stash pop");
        assert_eq!(project.text(".env"), "password");
    }
}

#[test]
fn a_refused_file_that_the_user_has_edited_is_neither_committed_nor_lost() {
    let project = repository();
    project.put(".env", "placeholder");
    // No index of this test is newer than the file, so git always wants to read it.
    outside(&project, "touch -d tomorrow .env; git add .; git commit -m second");
    project.put(".env", "password");

    let shell = Shell::start(&project);
    shell.ok("echo more >> README.md");
    shell.ok("git commit -am third");
    shell.refused("echo draft >> README.md; git stash");
    shell.refused("git reset --hard");
    assert_eq!(outside(&project, "git show --format= --name-status"), "M\tREADME.md\n");
    assert_eq!(outside(&project, "git status --short; cat .env"), " M .env\npassword");
}

#[test]
fn a_commit_of_a_folder_keeps_the_edited_files_that_it_may_not_read() {
    let project = repository();
    project.put(".env", "placeholder");
    outside(&project, "touch -t 202001010000 .env; git add .; git commit -m second");
    project.put(".env", "a longer password");

    let shell = Shell::start(&project);
    shell.refused("cat .env");
    shell.refused("echo planted > .env");
    shell.ok("test $(stat -c %s .env) = 11");
    shell.ok("echo more >> README.md; git commit -m third .");
    shell.ok("echo draft >> README.md; git stash");
    assert_eq!(outside(&project, "git show --format= --name-status"), "M\tREADME.md\n");
    assert_eq!(project.text(".env"), "a longer password");
}

/// Git wants to read a file that is as new as the index, as each is in a fresh clone.
#[test]
fn after_a_clone_a_refused_file_does_not_stop_commit_all() {
    let project = repository();
    project.put(".env", "password");
    outside(&project, "touch -t 202001010000 .env; git add .; git commit -m second");
    outside(&project, "touch -r .env .git/index");
    Shell::start(&project).ok("echo more >> README.md; git commit -am third");
    assert_eq!(outside(&project, "git show --format= --name-status"), "M\tREADME.md\n");
}

#[test]
fn the_tool_enters_git_and_is_refused_its_settings() {
    let project = repository();
    let settings = project.text(".git/config");
    let run = |command: &str| project.call("shell.run", json!({ "command": command }));
    run("git branch topic && cat .git/HEAD").expect(0, "refs/heads/main");
    assert!(project.path(".git/refs/heads/topic").exists());
    project.call("files.read", json!({ "path": ".git/HEAD" })).expect(3, "git");

    run("LC_ALL=C git config core.fsmonitor planted").expect(0, "Permission denied");
    run("LC_ALL=C tee -a .git/config < README.md").expect(0, "Permission denied");
    assert_eq!(project.text(".git/config"), settings);
}

#[test]
fn no_hook_is_planted_in_a_nested_repository() {
    let project = repository();
    outside(&project, "git init vendor/library");
    let shell = Shell::start(&project);
    shell.ok("echo planted > hook; mkdir -p staged/hooks; cp hook staged/hooks/pre-commit");

    for repository in [".git", "vendor/library/.git"] {
        shell.ok(&format!("cp hook {repository}/description"));
        for way in ["cp", "mv", "ln", "ln -s"] {
            shell.refused(&format!("{way} hook {repository}/hooks/pre-commit"));
        }
        shell.refused(&format!("mv {repository}/hooks {repository}/old"));
        shell.refused(&format!("mv {repository} opened"));
        assert!(project.path(repository).join("hooks/pre-commit").symlink_metadata().is_err());
    }
    shell.ok("mkdir fresh");
    shell.refused("mv staged fresh/.git");
    shell.refused("ln -s ../staged fresh/.git");
    shell.refused("echo gitdir: ../staged > fresh/.git");
    shell.refused("git init fresh");
    assert!(!project.path("fresh/.git/config").exists());
    assert!(!project.path("fresh/.git/hooks").exists());
}
