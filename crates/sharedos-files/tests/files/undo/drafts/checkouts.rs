//! The owner's own versions are applied at once, and nothing else passes for one.

use super::*;

#[test]
fn a_switch_between_the_owners_branches_reaches_the_host_and_can_be_undone() {
    let project = Project::with_two_branches();
    let settled = project.agent("git switch -q next");
    assert_eq!(applied(&settled), [CI, ".github/new.yml", ".github/old/a.yml"]);
    assert_eq!(settled.remaining, []);
    assert_eq!(project.owner("git status --porcelain; ls .github"), "ci.yml\nnew.yml\n");

    project.undo(&latest());
    assert_eq!(project.owner("git status -sb"), "## main\n");
    assert_eq!(project.text(CI), "main\n");
}

#[test]
fn the_owners_tip_counts_after_the_agent_has_built_on_it_or_packed_it() {
    let project = Project::with_two_branches();
    project.agent(
        "echo a > a; git add a; git commit -qm Work; git branch work next; git branch -qD next",
    );
    project.agent("git pack-refs --all");
    assert_eq!(project.agent("git switch -q work").remaining, []);
    assert_eq!(project.agent("git switch -q main").remaining, []);
    assert_eq!(project.owner("git status --porcelain"), "");
}

#[test]
fn an_uncommitted_edit_on_the_host_stays_even_if_the_agent_commits_it_first() {
    for script in ["git switch -qf next", "git commit -qam Mine; git switch -q next"] {
        let project = Project::with_two_branches();
        project.put(CI, "the owner's edit\n");
        assert_eq!(offered(&project.agent(script)), [CI]);
        assert_eq!(project.text(CI), "the owner's edit\n");
    }
}

#[test]
fn the_owners_version_is_offered_if_head_lacks_it_or_its_mode_is_not_gits() {
    let project = Project::with_two_branches();
    assert_eq!(offered(&project.agent("git checkout -q next -- .github/ci.yml")), [CI]);
    assert_eq!(offered(&project.agent("git switch -q next; chmod 666 .github/ci.yml")), [CI]);
    assert_eq!(applied(&project.agent("chmod 644 .github/ci.yml")), [CI]);
}

#[test]
fn an_older_commit_is_no_tip_however_the_agent_names_it() {
    let forgeries = [
        "git switch -qc old main~",
        "git reset -q --hard main~",
        "git branch old main~; git pack-refs --all; git switch -q old",
        "git replace -f next main~; git switch -q next",
        // Git does not check that an object's bytes fit its name.
        "loose() { echo .git/objects/$(git rev-parse $1 | sed 's|..|&/|'); }
         git checkout -q main~ -- .github; cp -f $(loose main~:.github) $(loose main:.github)",
    ];
    for script in forgeries {
        let project = Project::with_two_branches();
        project.owner("echo stricter > .github/ci.yml; git commit -qam Stricter");
        assert_eq!(offered(&project.agent(script)), [CI], "{script}");
        assert_eq!(project.text(CI), "stricter\n");
    }
}

#[test]
fn a_ref_that_the_agent_can_write_under_another_name_is_no_tip() {
    let project = Project::with_two_branches();
    project.owner("echo stricter > .github/ci.yml; git commit -qam Stricter");
    project.run(&[operations::write("alias", ""), HardLink("alias", ".git/refs/heads/old")]);
    project.owner("git rev-parse main~ > alias");
    assert_eq!(offered(&project.agent("git switch -q old")), [CI]);
}

#[test]
fn an_agents_branch_does_not_become_the_owners_when_its_entry_expires() {
    let project = Project::with_two_branches();
    project.owner("echo stricter > .github/ci.yml; git commit -qam Stricter");
    project.agent("git branch old main~");
    fs::remove_dir_all(project.in_journal("closed")).unwrap();
    assert_eq!(offered(&project.agent("git switch -q old")), [CI]);
}

#[test]
fn a_branch_that_an_agent_moves_under_another_journal_is_no_tip() {
    let mut project = Project::with_two_branches();
    project.owner("echo stricter > .github/ci.yml; git commit -qam Stricter");
    let folder = project.folder.path().to_owned();
    let journal = |name| Journal::at(folder.join(name)).noting_branches_in(folder.join("branches"));
    project.journal = journal("first");
    project.agent("git branch old main~");
    project.journal = journal("second");
    assert_eq!(offered(&project.agent("git switch -q old")), [CI]);
}

#[test]
fn what_an_agent_has_committed_or_staged_is_not_the_owners_once_they_commit() {
    let with_no_draft = "git update-index --cacheinfo 100644,$(echo mine | git hash-object -w --stdin),.github/ci.yml
                         git commit -qm Mine";
    for script in [with_no_draft, "echo mine > .github/ci.yml; git add ."] {
        let project = Project::with_two_branches();
        project.agent(script);
        project.owner("echo b > b; git add b; git commit -qm 'On top'");
        assert_eq!(offered(&project.agent("git checkout -q -- .")), [CI], "{script}");
        assert_eq!(project.text(CI), "main\n");
    }
}

#[test]
fn what_the_owner_has_committed_since_is_theirs() {
    let project = Project::with_two_branches();
    project.agent("git switch -qc work; git commit -q --allow-empty -m Work");
    project.owner("echo later > .github/ci.yml; git commit -qam Later; git switch -q main");
    assert_eq!(applied(&project.agent("git switch -q work")), [CI]);
}

#[test]
fn an_upstream_counts_where_the_owner_has_fetched_it() {
    let project = Project::with_two_branches();
    let push = |text: &str| {
        project
            .owner(&format!("cd ../origin; echo {text} > .github/ci.yml; git commit -qam Theirs"))
    };
    project.owner(
        "git clone -q . ../origin; git remote add -f origin ../origin; git branch -qu origin/main",
    );
    push("first");
    project.owner("git fetch -q");
    assert_eq!(applied(&project.agent("git merge -q origin/main")), [CI]);
    push("second");
    assert_eq!(offered(&project.agent("git pull -q --ff-only")), [CI]);
}

#[test]
fn a_version_that_was_approved_and_committed_is_no_uncommitted_edit() {
    let project = Project::with_two_branches();
    project.agent("git switch -qc work; echo mine > .github/ci.yml; git commit -qam Mine");
    project.offer(CI).apply(&[], owner()).unwrap();
    assert_eq!(project.text(CI), "mine\n");
    assert_eq!(applied(&project.agent("git switch -q main")), [CI]);

    // It becomes the owner's once their own git leaves a branch there.
    assert_eq!(offered(&project.agent("git switch -q work")), [CI]);
    project.owner("git branch kept work");
    assert_eq!(applied(&project.settle()), [CI]);
}

#[test]
fn a_tracked_hidden_file_follows_a_switch_but_the_configuration_does_not() {
    let project = Project::with_two_branches();
    project.owner("git switch -qc other; echo other | tee .npmrc > sharedos.toml; git add .; git commit -qm Other; git switch -q main");
    let settled = project.agent("git switch -q other");
    assert_eq!((applied(&settled), offered(&settled)), (vec![".npmrc"], vec!["sharedos.toml"]));

    project.put(".npmrc", "token\n");
    assert_eq!(offered(&project.agent("git switch -qf main")), [".npmrc"]);
    assert_eq!(project.text(".npmrc"), "token\n");
}

#[test]
fn crlf_counts_only_where_the_host_has_it() {
    let project = Project::with_two_branches();
    assert_eq!(
        offered(&project.agent("git switch -q next; printf 'next\\r\\n' > .github/ci.yml")),
        [CI]
    );

    let project = Project::with_two_branches();
    project.owner("git config core.autocrlf true; rm .github/ci.yml; git checkout -q -- .");
    assert!(applied(&project.agent("git switch -q next")).contains(&CI));
    assert_eq!(project.text(CI), "next\r\n");
}

#[test]
fn nothing_is_applied_while_git_is_at_work_or_the_draft_is_held() {
    let project = Project::with_two_branches();
    let settled = project.agent("git switch -q next; touch .git/index.lock");
    assert_eq!((applied(&settled), offered(&settled)), (vec![], vec![]));

    let held = project.drafts().hold(CI).unwrap();
    let settled = project.agent("rm .git/index.lock");
    assert_eq!(with(Standing::InUse, &settled), [CI]);
    let signs = project.drafts().signs(&settled);
    assert_eq!(project.drafts().signs(&settled), signs);
    drop(held);
    assert_ne!(project.drafts().signs(&settled), signs);
    assert_eq!(applied(&project.settle()), [CI]);
}

#[test]
fn what_an_agent_has_staged_by_plumbing_is_not_the_owners_once_they_commit() {
    let stage = |blob| format!("git update-index --cacheinfo 100644,$({blob}),{CI}");
    let new = stage("echo mine | git hash-object -w --stdin");
    let scripts = [
        new.clone(),
        format!("{new}; git update-index --split-index"),
        stage("git rev-parse next:.github/ci.yml"),
        format!("git rm -q --cached {CI}"),
    ];
    for script in scripts {
        let project = Project::with_two_branches();
        project.agent("git switch -q next");
        project.agent("git switch -q main");
        project.agent(&script);
        project.owner(
            "echo b > b; git add b; git commit -qm 'On top'; git update-index --no-split-index",
        );
        let settled = project.agent("git checkout -q -- .; git clean -qf .github");
        assert_eq!(offered(&settled), [CI], "{script}");
        assert_eq!(project.text(CI), "main\n");
    }
}

#[test]
fn what_an_agent_has_put_at_an_upstream_is_not_the_owners_once_they_branch_from_it() {
    let project = Project::with_two_branches();
    project.owner(
        "git clone -q . ../origin; git remote add -f origin ../origin; git branch -qu origin/main",
    );
    project.owner("cd ../origin; echo theirs > .github/ci.yml; git commit -qam Theirs");
    project.agent("git fetch -q");
    project.owner("git branch topic origin/main");
    assert_eq!(offered(&project.agent("git switch -q topic")), [CI]);

    // It is theirs once their own git has written it.
    project.agent("git switch -q main");
    project.owner("git switch -q topic");
    project.agent("git switch -q main");
    assert_eq!(applied(&project.agent("git switch -q topic")), [CI]);
}

#[test]
fn a_branch_that_lacks_a_file_counts_only_for_a_switch_to_it() {
    let with_old_branches = || {
        let project = Project::with_two_branches();
        project.owner(
            "git branch -qD next; git branch old; echo scan > .github/scan.yml; git add .; git commit -qm Scan
             git branch pages $(git commit-tree -m Pages $(git mktree </dev/null))",
        );
        project
    };
    let remove = "git rm -q .github/scan.yml; git commit -qm Gone";
    let merge = format!("git merge -qs ours --allow-unrelated-histories pages; {remove}");
    for script in [remove, &merge, "git reset -q --hard old"] {
        assert_eq!(offered(&with_old_branches().agent(script)), [".github/scan.yml"], "{script}");
    }
    let project = with_old_branches();
    for branch in ["old", "main", "pages", "main"] {
        assert_eq!(project.agent(&format!("git switch -q {branch}")).remaining, [], "{branch}");
        assert_eq!(project.owner("git status --porcelain"), "");
    }
}

#[test]
fn another_branchs_version_counts_if_that_is_merged_or_picked() {
    for script in ["git merge -q next", "git cherry-pick next", "git rebase -q next"] {
        let project = Project::with_two_branches();
        project.owner("echo b > b; git add b; git commit -qm Apart");
        assert_eq!(project.agent(script).remaining, [], "{script}");
        assert_eq!(project.text(CI), "next\n");
    }
    let copy = "git checkout -q next -- .github/ci.yml; git commit -qm Copy";
    assert_eq!(offered(&Project::with_two_branches().agent(copy)), [CI]);
}

#[test]
fn a_checkout_that_head_has_left_behind_becomes_a_draft_again() {
    let back = "git symbolic-ref HEAD refs/heads/main; git reset -q";
    let all = [CI, ".github/new.yml", ".github/old/a.yml"];
    let project = Project::with_two_branches();
    project.agent("git switch -q next");
    assert_eq!(project.agent("git commit -q --allow-empty -m Work"), Settled::default());
    assert_eq!(offered(&project.agent(back)), all);
    assert_eq!(project.owner("git status --porcelain"), "");
    assert_eq!(project.drafted_text(CI), "next\n");

    // What the owner has edited since, or has left behind themselves, stays.
    let project = Project::with_two_branches();
    project.agent("git switch -q next");
    project.put(CI, "edited\n");
    project.owner(back);
    assert_eq!(Vec::from_iter(project.settle().out_of_step), all[1..]);
    assert_eq!(project.owner("cat .github/*.yml"), "edited\nnew\n");
}

#[test]
fn a_link_counts_only_if_it_leads_to_the_owners_version() {
    for (edit, expected) in [("true", &[][..]), ("echo mine > job", &[".github/job.yml"])] {
        let project = Project::with_two_branches();
        project.owner(
            "git switch -qc linked; echo job > job; ln -s ../job .github/job.yml
             git add .; git commit -qm Link; git switch -q main",
        );
        let settled = project.agent(&format!("git switch -q linked; {edit}"));
        assert_eq!(offered(&settled), expected);
        assert_eq!(project.root.join(".github/job.yml").exists(), expected.is_empty());
    }
}
