//! Drafts that are the agent's own work: offered, listed, set aside, or undone.

use super::*;

#[test]
fn a_draft_is_offered_until_it_equals_the_hosts_file() {
    let project = Project::new(&[(CI, "main\n")]);
    assert_eq!(offered(&project.agent("echo mine > .github/ci.yml")), [CI]);
    assert_eq!(
        offered(&project.agent("echo main > .github/ci.yml; chmod +x .github/ci.yml")),
        [CI]
    );
    assert_eq!(project.agent("chmod -x .github/ci.yml"), Settled::default());

    assert_eq!(offered(&project.agent("rm -r .github")), [".github", CI]);
    assert_eq!(project.text(CI), "main\n");
    project.owner("rm .github/ci.yml");
    assert_eq!(project.settle(), Settled::default());
    assert!(!project.root.join(".github").exists());
}

#[test]
fn a_hidden_or_ignored_name_is_listed_and_a_right_guess_changes_nothing() {
    let project = Project::with_two_branches();
    project.owner("echo KEY=1 > .env; printf '*.local\\n!asked.local\\n' > .gitignore; echo tmp/ > .git/info/exclude");
    let script = "cd .github; mkdir tmp; touch a.local asked.local tmp/b";
    project.agent(script);
    let wrong = project.draft_file(".env", "KEY=2\n");
    assert_eq!(with(Standing::Listed, &wrong), [".env", ".github/a.local", ".github/tmp/b"]);
    assert_eq!(offered(&wrong), [".github/asked.local"]);
    assert_eq!(project.draft_file(".env", "KEY=1\n"), wrong);
    project.put(".env", "KEY=3\n");
    assert_eq!(project.settle(), wrong);

    project.drafts().discard(".env").unwrap();
    project.draft_file(".env", "KEY=3\n");
    assert!(offered(&project.agent("git add .env")).contains(&".env"));
}

#[test]
fn a_tracked_hidden_file_is_compared_with_what_the_actor_saw() {
    let project = Project::with_two_branches();
    project.put(".npmrc", "token\n");
    assert_eq!(offered(&project.draft_file(".npmrc", "token\n")), [".npmrc"]);
    assert_eq!(project.draft_file(".npmrc", "main\n"), Settled::default());
    assert_eq!(project.text(".npmrc"), "token\n");
}

#[test]
fn a_draft_whose_file_someone_changes_is_set_aside_where_the_owner_can_get_it() {
    let project = Project::with_two_branches();
    project.agent("echo mine > .github/ci.yml");
    project.owner("cp .github/ci.yml same; mv same .github/ci.yml");
    assert_eq!(offered(&project.settle()), [CI]);

    project.put(CI, "theirs\n");
    let settled = project.settle();
    assert_eq!(
        (&settled.set_aside[0].paths[..], &settled.remaining[..]),
        (&[CI.to_owned()][..], &[][..])
    );
    assert!(project.plan(&latest(), true).is_empty() && project.plan(&by_scout(), true).is_empty());
    project.undo(&by_id(&settled.set_aside[0].id));
    assert_eq!(project.text(CI), "mine\n");
}

#[test]
fn a_draft_is_set_aside_if_someone_else_changes_its_entry_in_the_index() {
    let project = Project::with_two_branches();
    project.agent("echo mine > .github/ci.yml");
    assert_eq!(offered(&project.agent("git commit -qam Mine")), [CI]);
    project.owner("echo b > b; git add b");
    assert_eq!(offered(&project.settle()), [CI]);
    project.owner("git commit -qam 'The host has the old one'");
    assert_eq!(project.settle().set_aside[0].paths, [CI]);
}

#[test]
fn applying_follows_no_link() {
    let project = Project::new(&[(".github/a", ""), ("../outside/a", "")]);
    project.draft_file(CI, "mine\n");
    let offer = project.offer(CI);
    project.owner("rm -r .github; ln -s ../outside .github");
    assert_eq!(offer.apply(&[], owner()).unwrap().paths, [""; 0]);
    assert_eq!(project.owner("ls ../outside"), "a\n");
}

#[test]
fn an_undo_takes_the_drafts_of_its_entry_and_no_others() {
    let project = Project::with_two_branches();
    project.agent("echo a > a; echo first > .github/first.yml");
    project.agent("echo b > b; echo second | tee .github/second.yml > .git/hooks/post-merge");
    assert_eq!(project.plan(&select(|it| it.paths = vec!["b".to_owned()]), false).drafts, [""; 0]);
    assert_eq!(
        project.plan(&latest(), false).drafts,
        [".git/hooks/post-merge", ".github/second.yml"]
    );

    let undone = project.undo(&latest());
    assert_eq!(offered(&project.settle()), [".github/first.yml"]);
    project.undo(&by_id(&undone.set_aside[0]));
    assert_eq!(project.text(".github/second.yml"), "second\n");

    assert!(!project.root.join(".git/hooks/post-merge").exists());
    let mut named = by_id(&undone.set_aside[0]);
    named.paths = vec![".git/hooks".to_owned()];
    project.undo(&named);
    assert_eq!(project.text(".git/hooks/post-merge"), "second\n");
}

#[test]
fn a_journal_takes_drafts_with_undo_off_unless_it_is_told_not_to() {
    let mut project = Project::new(&[(CI, "main\n")]);
    project.journal = project.journal.clone().keeping_for(std::time::Duration::ZERO);
    assert_eq!(offered(&project.draft_file(CI, "mine\n")), [CI]);
    project.journal = project.journal.clone().without_drafts();
    assert!(project.begin().drafts().unwrap().is_none());
}
