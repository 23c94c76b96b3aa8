//! Git is never left half done by a protected file, and the owner is asked only about what is new.

use crate::git::{outside, set_up_by};
use crate::project::*;
use crate::shell::*;

const CI: &str = ".github/workflows/ci.yml";

/// `main` and `other` differ in a workflow, in a client's settings, and in a hidden file.
pub(crate) fn two_branches() -> Project {
    set_up_by(
        "git init -qb main; mkdir -p .github/workflows .claude
        echo main | tee .github/workflows/ci.yml .claude/settings.json code
        echo ignore-scripts=true >.npmrc
        git add .; git commit -qm first; git switch -qc other
        echo other | tee .github/workflows/ci.yml .github/workflows/new.yml extra
        echo fund=false >>.npmrc; git rm -qr .claude
        git add .; git commit -qm second; git switch -q main",
    )
}

/// Runs `script` as one command, which must succeed.
#[track_caller]
pub(crate) fn inside(project: &Project, script: &str) -> Ran {
    Ran::of(confined(project, &["sh", "-ec", script]).env("LC_ALL", "C")).expect(0, "")
}

#[track_caller]
pub(crate) fn is_clean_and_asks_nothing(project: &Project) {
    assert_eq!(outside(project, "git fsck >&2; git status --short"), "");
    assert_eq!(inside(project, "git status --short").out, "");
    assert_eq!(project.json("requests"), json!([]));
}

#[test]
fn a_switch_brings_the_owners_versions_to_both_sides() {
    let project = two_branches();
    let seen = inside(&project, &format!("git switch -q other; cat {CI} .npmrc; ls -A .github/*"));
    assert_eq!(seen.out, "other\nignore-scripts=true\nfund=false\nci.yml\nnew.yml\n");
    is_clean_and_asks_nothing(&project);
    assert!(!project.path(".claude").exists());

    inside(&project, "echo more >>code; git commit -qam third; git switch -q main");
    assert_eq!(outside(&project, "git show --format= --name-only other"), "code\n");
    is_clean_and_asks_nothing(&project);
    assert_eq!(project.text(".claude/settings.json"), "main\n");
}

#[test]
fn a_merge_of_the_owners_branch_can_be_aborted_or_finished() {
    let project = two_branches();
    outside(&project, "echo main >extra; git add .; git commit -qm conflicting");
    inside(&project, "! git merge other; grep -q other .github/workflows/ci.yml");
    inside(&project, "git merge --abort");
    is_clean_and_asks_nothing(&project);
    assert_eq!(project.text(CI), "main\n");

    inside(&project, "! git merge other; echo both >extra; git commit -qam merged");
    is_clean_and_asks_nothing(&project);
    assert_eq!(project.text(CI), "other\n");
}

#[test]
fn the_agents_own_change_and_an_older_version_are_offered() {
    for change in [format!("echo mine >{CI}"), format!("git checkout -q other~ -- {CI}")] {
        let project = two_branches();
        outside(&project, "git switch -q other; git branch -qD main");
        inside(&project, &format!("{change}; git commit -qam third")).expect(0, "drafts");
        assert_eq!(project.text(CI), "other\n");
        project.ok(&format!("approve {} --yes", project.pending()));
        is_clean_and_asks_nothing(&project);
    }
}

#[test]
fn a_stash_leaves_the_owners_unstaged_edits_as_they_were() {
    let project = two_branches();
    outside(&project, &format!("echo edited | tee -a {CI} code .npmrc"));
    let before = outside(&project, "git diff");
    inside(&project, "git stash -q; git diff --quiet; git stash pop -q");
    assert_eq!(outside(&project, "git diff"), before);
    assert_eq!(project.json("requests"), json!([]));
}

#[test]
fn a_rebase_is_reordered_and_a_conflict_is_continued_in_a_later_command() {
    let project = two_branches();
    inside(
        &project,
        "git switch -qc topic; for n in 1 2 3; do echo $n >f$n; git add .; git commit -qm c$n; done
        GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi main
        echo topic >extra; git add .; git commit -qm c4",
    );
    inside(&project, "! git rebase other").expect(0, "rebase");
    outside(&project, "test ! -e .git/rebase-merge/git-rebase-todo");
    inside(&project, "echo both >extra; git add extra; GIT_EDITOR=true git rebase --continue");
    assert_eq!(outside(&project, "git log --format=%s"), "c4\nc3\nc1\nsecond\nfirst\n");
    assert!(!project.path(".git/rebase-merge").exists());
    is_clean_and_asks_nothing(&project);
}

#[test]
fn a_rebase_that_the_owner_began_can_be_finished_inside() {
    let project = two_branches();
    outside(&project, "echo main >extra; git add .; git commit -qm mine; ! git rebase other");
    inside(&project, "echo both >extra; git add extra; GIT_EDITOR=true git rebase --continue");
    assert!(!project.path(".git/rebase-merge").exists());
    is_clean_and_asks_nothing(&project);
}

#[test]
fn several_commits_are_picked_and_reverted() {
    let project = two_branches();
    inside(
        &project,
        "git switch -qc topic; for n in 1 2 3; do echo $n >f$n; git add .; git commit -qm c$n; done
        git switch -q other; git cherry-pick main..topic; git revert --no-edit HEAD HEAD~",
    );
    assert_eq!(outside(&project, "ls f?"), "f1\n");
    assert!(!project.path(".git/sequencer").exists());
    is_clean_and_asks_nothing(&project);
}

#[test]
fn a_repository_is_made_and_cloned_in_a_subfolder_and_its_settings_stay_the_agents() {
    let project = two_branches();
    outside(&project, "printf 'fresh\\ncopy\\n' >>.git/info/exclude");
    inside(
        &project,
        "git init -q fresh; cd fresh; git config core.fsmonitor planted; git config --unset core.fsmonitor
        git config alias.x '!true'; echo 1 >f; git add .; git commit -qm one; cd ..
        git clone -q fresh copy",
    );
    inside(&project, "git -C fresh x; git -C copy pull -q");
    assert_eq!(outside(&project, "git -C copy log --format=%s"), "one\n");
    outside(&project, "! git -C fresh config alias.x; test -z \"$(ls fresh/.git/hooks)\"");
    is_clean_and_asks_nothing(&project);
}

#[test]
fn a_worktree_under_the_root_works_on_both_sides_and_a_sibling_is_never_pruned() {
    let project = two_branches();
    outside(&project, "git worktree add -q ../sibling; echo worktrees >>.git/info/exclude");
    inside(&project, "git worktree add -q .claude/worktrees/w other; git worktree prune");
    inside(&project, "cd .claude/worktrees/w; echo more >>code; git commit -qam third");
    assert_eq!(outside(&project, "git -C .claude/worktrees/w status --short"), "");
    assert_eq!(outside(&project, "git -C ../sibling status --short"), "");
    is_clean_and_asks_nothing(&project);

    inside(&project, "git worktree remove .claude/worktrees/w");
    assert_eq!(outside(&project, "ls .git/worktrees; ls -A .claude/worktrees"), "sibling\n");
    is_clean_and_asks_nothing(&project);
}

#[test]
fn a_submodule_is_checked_out_on_both_sides() {
    let project = set_up_by(
        "git init -qb main; echo upstream >>.gitignore
        git init -q upstream; (cd upstream; echo 1 >f; git add .; git commit -qm one)
        git -c protocol.file.allow=always submodule -q add \"$PWD/upstream\" library
        git add .; git commit -qm first; git submodule -q deinit -f library; rm -rf .git/modules",
    );
    inside(&project, "git -c protocol.file.allow=always submodule update --init");
    assert_eq!(outside(&project, "git -C library log --format=%s; cat library/f"), "one\n1\n");
    is_clean_and_asks_nothing(&project);
}

#[test]
fn settings_are_laid_over_the_owners_and_never_reach_them() {
    let project = two_branches();
    inside(&project, "git config alias.mine status; git branch -m other renamed");
    outside(&project, "git config alias.theirs status; ! git config alias.mine");
    inside(&project, "git mine; git theirs");
    is_clean_and_asks_nothing(&project);
}

#[test]
fn hooks_that_ignore_themselves_run_inside_and_are_not_asked_about() {
    let project = two_branches();
    // As husky installs them.
    let install =
        "mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; git config core.hooksPath .husky/_
        echo 'echo hooked' >.husky/_/pre-commit; chmod +x .husky/_/pre-commit";
    inside(&project, install);
    inside(&project, "git commit --allow-empty -m second").expect(0, "hooked");
    assert!(!outside(&project, "git commit --allow-empty -m third 2>&1").contains("hooked"));
    is_clean_and_asks_nothing(&project);
}

#[test]
fn a_committed_configuration_can_be_copied_packed_and_left_alone() {
    let project = two_branches();
    outside(&project, "git add -f sharedos.toml; git commit -qm configuration");
    // As in a fresh clone, git wants to read the file.
    outside(&project, "touch -r sharedos.toml .git/index");
    let seen = inside(&project, "cp -r . /tmp/copy; tar -cf /dev/null .; cat /tmp/copy/*.toml");
    assert_eq!(seen.out, project.text("sharedos.toml"));
    inside(&project, "echo 1 >>code; git commit -qm one .; echo 2 >>code; git commit -qam two");
    assert_eq!(outside(&project, "git diff --name-only HEAD~2"), "code\n");
    is_clean_and_asks_nothing(&project);
}

#[test]
fn a_submodule_that_is_moved_works_for_the_owner() {
    let project = set_up_by(
        "git init -qb main; echo upstream >>.gitignore
        git init -q upstream; (cd upstream; mkdir .husky; echo 1 >.husky/f; git add .; git commit -qm one)
        git -c protocol.file.allow=always submodule -q add \"$PWD/upstream\" library
        git add .; git commit -qm first",
    );
    inside(&project, "git mv library moved");
    assert_eq!(outside(&project, "git status >&2; git -C moved log --format=%s"), "one\n");
}
