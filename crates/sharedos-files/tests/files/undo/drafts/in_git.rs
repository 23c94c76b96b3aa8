//! Drafts in a `.git`: pointers, lists of steps, hooks and settings.

use super::*;

#[test]
fn a_worktree_reaches_the_host_and_leaves_it_whole() {
    let project = Project::with_two_branches();
    assert_eq!(project.agent("git worktree add -q trees/a next").remaining, []);
    assert_eq!(project.owner("git -C trees/a status -sb; git worktree prune -v"), "## next\n");

    assert_eq!(project.agent("git -C trees/a switch -qc work main").remaining, []);
    assert_eq!(project.text("trees/a/.github/ci.yml"), "main\n");

    assert_eq!(project.agent("git worktree remove trees/a").remaining, []);
    assert_eq!(project.owner("ls trees; git worktree list | wc -l").trim(), "1");
    assert!(!project.root.join(".git/worktrees").exists());
}

#[test]
fn a_worktree_cannot_bring_an_unprotected_file_to_a_protected_name() {
    let project = Project::with_two_branches();
    project.owner("echo anyones > job.yml; git add .; git commit -qm Job");
    let settled = project.agent("git worktree add -q .github/w");
    assert_eq!(offered(&settled), [".github/w/job.yml"]);
}

#[test]
fn a_submodule_is_checked_out_at_the_owners_commit_only() {
    let project = Project::with_two_branches();
    project.owner("git clone -q . ../lib; git submodule -q add ../lib lib; git commit -qm Lib");
    project.owner("git submodule -q deinit lib; rm -rf .git/modules");
    let settled = project.agent("git submodule -q update --init");
    assert_eq!(offered(&settled), [""; 0]);
    assert!(with(Standing::Private, &settled).contains(&".git/modules/lib/config"));
    assert_eq!(project.owner("git -C lib status --porcelain; cat lib/.github/ci.yml"), "main\n");

    let settled = project.agent("cd lib; echo mine > .github/ci.yml; git commit -qam Mine");
    assert_eq!(offered(&settled), ["lib/.github/ci.yml"]);
}

#[test]
fn a_pointer_to_anywhere_else_stays_the_agents() {
    let project = Project::with_two_branches();
    project.owner(
        "git worktree add -q ../sibling; git worktree add -q own
         mkdir -p a planted .git/modules/m/refs/heads/x .git/worktrees/new; ln -s ../../../planted .git/modules/m/link",
    );
    let root = project.root.display();
    let pointers = [
        ("a/.git", "gitdir: ../planted\n".to_owned()),
        ("a/.git", "gitdir: ../.git\n".to_owned()),
        ("a/.git", "gitdir: ../.git/modules/m/refs/heads/x\n".to_owned()),
        ("a/.git", "gitdir: ../.git/modules/m/link\n".to_owned()),
        ("a/.git", "gitdir: ../.git/modules/m/link/../../m\n".to_owned()),
        ("a/.git", "gitdir: ../.git/modules/m\0/../../../planted\n".to_owned()),
        ("a/.git", "gitdir: ../.git/modules/absent\n".to_owned()),
        (".git/commondir", "../planted\n".to_owned()),
        (".git/worktrees/new/commondir", "../../../planted\n".to_owned()),
        (".git/worktrees/new/gitdir", format!("{root}/own/.git\n")),
        (".git/worktrees/new/gitdir", format!("{root}/.git\n")),
        (".git/hooks/pre-commit", "#!/bin/sh\n".to_owned()),
    ];
    for (path, text) in pointers {
        assert_eq!(with(Standing::Private, &project.draft_file(path, &text)), [path], "{text}");
        project.drafts().discard(path).unwrap();
    }
    assert_eq!(applied(&project.draft_file("a/.git", "gitdir: ../.git/modules/m\n")), ["a/.git"]);

    project.draft_file("a/.git", "gitdir: ../.git/worktrees/sibling\n");
    let theft = project.draft_file(".git/worktrees/sibling/gitdir", &format!("{root}/a/.git\n"));
    assert_eq!(applied(&theft), [""; 0]);
    let removal =
        project.agent("rm own/.git .git/worktrees/*/gitdir .git/worktrees/[os]*/commondir");
    assert_eq!(applied(&removal), [""; 0]);
}

#[test]
fn an_agents_rebase_stays_its_own_and_the_end_of_the_owners_reaches_the_host() {
    let project = Project::with_two_branches();
    let begin = "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD";
    let settled = project.agent(begin);
    assert_eq!(
        (&settled.unfinished_rebases[..], offered(&settled)),
        (&[".git".to_owned()][..], vec![])
    );
    assert_eq!(project.agent("git rebase --continue"), Settled::default());
    assert!(!project.root.join(".git/rebase-merge").exists());

    project.owner(begin);
    assert_eq!(applied(&project.agent("rm .git/rebase-merge/done")), [""; 0]);
    assert_eq!(project.agent("git rebase --abort").remaining, []);
    assert!(!project.root.join(".git/rebase-merge").exists());
}

#[test]
fn changed_keys_are_laid_over_the_owners_settings() {
    let project = Project::with_two_branches();
    project.owner("git config a.kept 1; git config a.unset 1; git config a.both 1");
    project.agent("git config --unset a.unset; git config a.both mine; git config --add 'b.S x.many' ' #1'; git config --add 'b.S x.many' 2");
    project.owner("git config a.both theirs; git config a.new 1; git remote add origin https://ana:hunter2@example.org/app");

    let settled = project.settle();
    assert_eq!(
        (with(Standing::Private, &settled), &settled.set_aside[..]),
        (vec![".git/config"], &[][..])
    );
    project.put("../seen.config", &project.drafted_text(".git/config"));
    assert_eq!(
        project.owner("git config -f ../seen.config --get-regexp '^(a|b)[.]|url'"),
        "a.kept 1\na.new 1\nremote.origin.url https://ana@example.org/app\na.both mine\nb.S x.many  #1\nb.S x.many 2\n"
    );
    assert_eq!(project.owner("git config a.both"), "theirs\n");
}

#[test]
fn settings_disappear_if_they_change_no_key_and_never_confirm_a_credential() {
    let project = Project::with_two_branches();
    assert_eq!(project.agent("git config core.x 1; git config --unset core.x").remaining, []);
    project.owner("git remote add origin https://ana:hunter2@example.org/app");
    let guess = project.draft_file(".git/config", &project.text(".git/config"));
    assert_eq!(with(Standing::Private, &guess), [".git/config"]);
}

#[test]
fn the_settings_of_a_submodule_follow_it_to_its_new_folder_and_change_in_nothing_else() {
    const CONFIG: &str = ".git/modules/lib/config";
    let project = Project::with_two_branches();
    project.owner("git clone -q . ../lib; git submodule -q add ../lib lib; git commit -qm Lib");
    project.owner("mkdir other; echo '# Mine' >> .git/modules/lib/config");
    let seen = project.text(CONFIG) + "[alias]\n\tx = !true\n";
    project.owner("git -C lib config remote.origin.pushurl https://ana:secret@example.org/lib");
    let before = project.text(CONFIG);
    let point_to = |folder| project.draft_file(CONFIG, &seen.replace("../../../lib", folder));

    project.owner("mv lib moved");
    for folder in ["../../../other", "../../..", "/tmp", "../../../other/../moved"] {
        assert_eq!(applied(&point_to(folder)), [""; 0], "{folder}");
    }
    assert_eq!(applied(&point_to("../../../moved")), [CONFIG]);
    assert_eq!(project.text(CONFIG), before.replace("../../../lib", "\"../../../moved\""));
    assert_eq!(project.owner("git -C moved status --porcelain"), "");
}
