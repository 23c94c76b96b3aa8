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
    let protected =
        "cat .git ../main/.git/config ../main/.git/*/*/commondir; ls ../main/.git/hooks";
    let before = outside(&project, protected);
    shell.ok("echo > ../main/.git/hooks/pre-commit; git config alias.planted status");
    shell.ok("echo > ../main/.git/worktrees/project/commondir; echo > .git");
    assert_eq!(outside(&project, protected), before);
}

#[test]
fn a_tracked_hidden_file_that_the_user_has_edited_is_neither_shown_nor_committed_nor_lost() {
    for project in [repository(), linked_worktree()] {
        project.put(".env", "placeholder");
        project.put("doomed", "");
        outside(&project, "git add .; git commit -m second");
        project.put(".env", "a longer password");

        let shell = Shell::start(&project);
        assert_eq!(shell.ok("cat .env"), "placeholder");
        shell.ok("rm doomed; echo more >> README.md; git add -A; git commit -m third .");
        let changed = outside(&project, "git show --format= --name-status");
        assert_eq!(changed, "M\tREADME.md\nD\tdoomed\n");
        shell.ok("echo draft >> README.md; git stash; git switch -c topic; git stash pop");
        shell.ok("git reset --hard");
        assert_eq!(outside(&project, "git status --short; cat .env"), " M .env\na longer password");
    }
}

#[test]
fn the_tool_enters_git_and_only_drafts_its_settings() {
    let project = repository();
    let settings = project.text(".git/config");
    let run = |command: &str| project.call("shell.run", json!({ "command": command }));
    run("git branch topic && cat .git/HEAD").expect(0, "refs/heads/main");
    assert!(project.path(".git/refs/heads/topic").exists());
    project.call("files.read", json!({ "path": ".git/HEAD" })).expect(3, "git");

    run("git config alias.planted status");
    run("cat .git/config").expect(0, "planted");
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
        for way in ["cp", "mv", "ln -sf"] {
            shell.ok(&format!("cp hook copy; {way} copy {repository}/hooks/pre-commit"));
        }
        shell.refused(&format!("mv {repository}/hooks {repository}/old"));
        shell.refused(&format!("mv {repository} opened"));
        assert!(project.path(repository).join("hooks/pre-commit").symlink_metadata().is_err());
    }
    shell.ok("mkdir moved linked pointed; git init made");
    shell.ok("ln -s ../staged linked/.git; echo gitdir: ../staged > pointed/.git");
    shell.ok("mv staged moved/.git");
    drop(shell);
    let planted = "find moved linked pointed made ! -type d -path '*/.git*' | grep -v -e HEAD -e exclude -e description || true";
    assert_eq!(outside(&project, planted), "");
}
