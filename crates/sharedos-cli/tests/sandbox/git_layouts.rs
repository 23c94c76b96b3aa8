//! Git works where a part of the root's repository lies outside the root.

use crate::git::{does_a_days_work, outside, set_up_by};
use crate::project::*;
use crate::shell::*;

/// Moves the project's files to a new repository `../library`.
const LIBRARY: &str = "mkdir ../library; mv README.md .gitignore ../library; cd ../library
    git init -b main; git add .; git commit -m first; cd ..";

fn submodule() -> Project {
    set_up_by(&format!(
        "{LIBRARY}; rmdir project; git init -b outer
        git -c protocol.file.allow=always submodule add $PWD/library project; git commit -m outer"
    ))
}

pub(crate) fn shared_clone() -> Project {
    set_up_by(&format!("{LIBRARY}; git clone --shared library project"))
}

/// The repository's top is the folder that holds the project.
const ABOVE: &str = "cd ..; mkdir -p docs/deep; echo guide > docs/deep/guide; echo top > top
    ln -s top link; printf '/gitconfig\n/state\n*.log\n' > .gitignore
    git init -b main; git add .; git commit -m first";

pub(crate) fn subfolder() -> Project {
    let project = set_up_by(ABOVE);
    project.configure("[sandbox]\nrepository = '..'").expect(0, "Trusted");
    project
}

fn undoes_a_commit(project: &Project) {
    let state = || outside(project, "git log --format=%s; git status --short; git ls-files -s :/");
    let before = state();
    let script = "echo new > new; git add new; git rm -q README.md; git commit -qm undone";
    Ran::of(&mut confined(project, &["sh", "-ec", script])).expect(0, "");
    project.run("diff").expect(0, "undone");
    project.ok("undo --yes");
    assert_eq!(state(), before);
}

#[test]
fn in_a_submodule_git_works_and_the_superproject_stays_out_of_reach() {
    let project = submodule();
    undoes_a_commit(&project);
    does_a_days_work(&project);
    let shell = Shell::start(&project);
    shell.refused("cat ../.git/HEAD");
    shell.refused("cat ../.gitmodules");
    shell.run("echo > ../.git/modules/project/hooks/pre-commit");
    assert!(!project.path("../.git/modules/project/hooks/pre-commit").exists());
}

#[test]
fn in_each_layout_a_hidden_file_stays_committed_and_a_setting_goes_to_a_draft() {
    for project in [submodule(), shared_clone(), subfolder()] {
        let commit = "echo placeholder > .env; git add .env; git commit -m second";
        outside(&project, &format!("{commit}; echo private > .env; git config remote.up.url ."));
        outside(
            &project,
            "git config remote.up.fetch '+refs/heads/*:refs/remotes/up/*'; git fetch up",
        );
        let settings = outside(&project, "git config --local --list");

        let shell = Shell::start(&project);
        assert_eq!(shell.ok("cat .env"), "placeholder\n");
        shell.ok("git switch -c topic up/main; echo more >> README.md; git commit -am third");
        assert_eq!(shell.ok("git config branch.topic.remote"), "up\n");
        let seen = outside(&project, "git show --format= --name-only --relative; cat .env");
        assert_eq!(seen, "README.md\nprivate\n");
        assert_eq!(outside(&project, "git config --local --list"), settings);
    }
}

#[test]
fn a_pointer_to_a_repository_that_does_not_point_back_opens_nothing() {
    for target in ["../library/.git", "../.git/modules/other"] {
        let project = set_up_by(&format!(
            "{LIBRARY}; git init; git -c protocol.file.allow=always submodule add $PWD/library other
            echo gitdir: {target} > project/.git"
        ));
        Shell::start(&project).refused(&format!("cat {target}/HEAD"));
    }
}

#[test]
fn a_shared_clone_reads_the_objects_that_it_borrows_and_nothing_else() {
    let project = shared_clone();
    undoes_a_commit(&project);
    does_a_days_work(&project);
    let shell = Shell::start(&project);
    shell.refused("cat ../library/README.md");
    shell.refused("cat ../library/.git/config");
    shell.refused("echo > ../library/.git/objects/planted");
    shell.refused("rm -r ../library/.git/objects/??");
    outside(&project, "git -C ../library fsck");
}

#[test]
fn objects_are_not_borrowed_by_a_list_that_an_agent_can_write_or_from_any_folder() {
    let project = shared_clone();
    project.put("../private/objects/key", "");
    outside(&project, "realpath ../private/objects >> .git/objects/info/alternates");
    Shell::start(&project).refused("ls ../library/.git/objects; cat ../private/objects/key");

    project.put("sharedos.toml", "files.root = '.'");
    project.ok("trust --yes");
    Ran::of(&mut confined(&project, &["ls", "../library/.git/objects"]))
        .expect(2, "no rule refuses");
}

#[test]
fn a_repository_above_the_root_is_opened_by_connect_alone() {
    let project = set_up_by(ABOVE);
    Shell::start(&project).refused("cat ../.git/HEAD");
    project.run("connect claude --yes").expect(0, "All of its history becomes readable");
    assert!(project.text("sharedos.toml").contains("repository = \"..\""));
    assert_eq!(Shell::start(&project).ok("git log --format=%s; git status --short"), "first\n");

    project.put("sharedos.toml", "files.root = '.'\nsandbox.repository = '../docs'");
    project.run("trust --yes").expect(2, "name the folder above the root");
}

#[test]
fn in_a_subfolder_git_works_and_undo_follows_it() {
    let project = subfolder();
    undoes_a_commit(&project);
    does_a_days_work(&project);
}

#[test]
fn so_it_does_in_a_subfolder_of_a_linked_worktree() {
    let folder = tempfile::tempdir().unwrap();
    let main = folder.path().display();
    let setup = format!(
        "{ABOVE}; git branch -m trunk; mv .git {main}; git -C {main} worktree add -b main spare
        mv {main}/spare/.git .; git worktree repair"
    );
    let project = set_up_by(&setup);
    project.configure("[sandbox]\nrepository = '..'").expect(0, "Trusted");
    undoes_a_commit(&project);
    does_a_days_work(&project);
}

#[test]
fn what_is_outside_the_root_shows_as_unchanged_and_is_never_the_hosts() {
    let project = subfolder();
    outside(&project, "echo edited > ../top; echo private > ../untracked; rm -r ../docs");
    let shell = Shell::start(&project);
    assert_eq!(
        shell.ok("touch a.log; git status --short; cat ../link ../docs/*/*"),
        "top\nguide\n"
    );
    shell.refused("cat ../untracked");
    shell.refused("echo > ../top");
    shell.refused("mkdir ../new");
    shell.refused("mkdir .git");

    shell.ok("echo more >> README.md; git add -A; git commit -am second");
    shell.ok("echo draft >> README.md; git stash; git reset --hard; git clean -fd :/");
    let seen = outside(&project, "git show --format= --name-only; git status --short; cat ../top");
    let status = " D ../docs/deep/guide\n M ../top\n?? ../untracked\n";
    assert_eq!(seen, format!("project/README.md\n{status}edited\n"));
}

#[test]
fn neither_the_index_nor_the_branch_changes_outside_the_root() {
    let project = subfolder();
    outside(
        &project,
        "git switch -c side; echo side > ../top; git commit -am side; git switch main",
    );
    let shell = Shell::start(&project);
    for script in
        ["git switch side", "git merge side", "git reset --soft side", "git rm --cached ../top"]
    {
        assert_ne!(shell.run(script).status, 0, "{script}");
        assert_eq!(outside(&project, "git log --format=%s; git status --short"), "first\n");
    }

    outside(&project, "echo staged > ../top; git add ../top");
    assert_ne!(shell.run("echo more >> README.md; git commit -am both").status, 0);
    shell.ok("git commit -m mine .");
    let seen = outside(&project, "git show --format=%s --name-only; git status --short");
    assert_eq!(seen, "mine\n\nproject/README.md\nM  ../top\n");
}

#[test]
fn a_switch_that_reaches_outside_the_root_says_so_and_can_be_undone() {
    let project = subfolder();
    let branch = "git switch -c side; echo side | tee ../top README.md; git commit -am side";
    outside(&project, &format!("{branch}; git switch main"));
    Ran::of(&mut confined(&project, &["git", "switch", "side"])).expect(128, "outside the root");
    project.ok("undo --yes");
    assert_eq!(outside(&project, "git status --short --branch"), "## main\n");
}

#[test]
fn a_secret_that_is_committed_above_the_root_closes_the_rest_of_the_tree_too() {
    let project = subfolder();
    assert_eq!(Shell::start(&project).ok("cat ../top"), "top\n");
    project.put("../.env", "DATABASE_PASSWORD=q7Lw2xVb9RtZ4mKp\n");
    outside(&project, "git add ../.env; git commit -m secret");
    let shell = Shell::start(&project);
    shell.refused("cat ../.env");
    shell.refused("cat ../top");
    assert_eq!(shell.ok("ls -A .."), ".git\nproject\n");
}

#[test]
fn the_rest_of_the_tree_is_closed_with_git_and_has_room_for_what_is_to_be_read() {
    let project = set_up_by(ABOVE);
    project.put("../tools/lint", "linter");
    project.configure("[sandbox]\nrepository = '..'\nread = ['../tools']").expect(0, "Trusted");
    assert_eq!(Shell::start(&project).ok("cat ../top ../tools/lint"), "top\nlinter");

    project.configure("[[deny]]\nname = 'closed'\nresources = ['files:/.git']");
    let shell = Shell::start(&project);
    shell.refused("cat ../top");
    assert_eq!(shell.ok("ls ..; cat README.md"), "project\ntools\nhello\n");
}

#[test]
fn untracked_hooks_above_the_root_run_if_git_ignores_them_and_are_named_if_not() {
    let project = subfolder();
    outside(
        &project,
        r"mkdir -p ../.husky/_; git config core.hooksPath .husky/_; cd ../.husky/_
        printf '#!/bin/sh\necho checked\n' > pre-commit; chmod +x pre-commit; echo canary > a.pem",
    );
    Ran::of(&mut confined(&project, &["true"])).expect(0, "git skips it");

    project.put("../.husky/_/.gitignore", "*\n");
    let shell = Shell::start(&project);
    assert!(shell.ok("echo new > new; git add -A; git commit -m second 2>&1").contains("checked"));
    shell.refused("echo > ../.husky/_/pre-commit");
    shell.refused("cat ../.husky/_/a.pem");
}
