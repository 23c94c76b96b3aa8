//! Git never takes a file that it cannot see for deleted, and its index reveals no refused file.

use xtask::eventually;

use super::{EVERYTHING, Project, shell};

/// A repository of `a` and whatever `setup` makes.
fn repository(setup: &str) -> Project {
    let commit = "echo 1 >a; find . -type f -exec touch -d yesterday {} +
        git init -q; git add .; git commit -qm One";
    Project::new(&format!("{setup}; {commit}"), EVERYTHING)
}

#[track_caller]
fn commits_only_its_own_change(project: &Project) {
    assert_eq!(project.allows("echo more >>a; git status --short; git commit -qam More"), "M a");
    assert_eq!(project.on_host("git show --name-status --format="), "M\ta");
}

#[test]
fn during_an_outage_nothing_looks_absent() {
    let project = repository("mkdir d; touch d/b");
    project.allows("ls -R; git status");
    project.set_outage(true);
    for script in ["stat a", "stat d/b", "stat missing", "stat .env", "ls"] {
        project.fails(script, "Input/output error");
    }
    project.set_outage(false);
    project.hides("missing");
    project.hides(".env");
    assert_eq!(project.allows("ls | xargs"), "a d");
    commits_only_its_own_change(&project);
}

#[test]
fn names_that_no_resource_can_spell_stay_in_the_repository() {
    let project = repository(r#"touch 'b\c' ' d' "$(printf 'e\tf')" "$(printf '\377')""#);
    commits_only_its_own_change(&project);
}

#[test]
fn while_git_gives_no_answer_a_refused_name_does_not_look_absent() {
    let project = repository("echo s >.env");
    project.on_host("mv .git/HEAD ../HEAD");
    project.refuses("stat .env");
    project.refuses("stat .env.local");

    project.on_host("mv ../HEAD .git/HEAD");
    eventually!(shell(&project.seen(""), "stat .env").is_ok());
    project.hides(".env.local");
}

#[test]
fn putting_a_refused_name_in_the_index_tells_nothing_of_it() {
    let project = repository("mkdir .ssh; echo s >.ssh/tracked");
    project.on_host("mkdir .aws; echo s | tee .env .aws/credentials host.toml");
    let listing = project.allows("ls -A");
    for name in [".env", ".env.missing", ".aws/credentials", "host.toml"] {
        project.hides(name);
        let blob = "$(git rev-parse HEAD:a)";
        project.allows(&format!("git update-index --add --cacheinfo 100644,{blob},{name}"));
        project.refuses(&format!("stat {name}"));
    }
    assert_eq!(project.allows("touch new; rm new; ls -A"), listing);
    assert_eq!(project.allows("stat -c %s .ssh/tracked"), "2");
}

#[test]
fn a_tracked_refused_file_that_the_host_has_changed_is_left_alone() {
    for edit in ["echo edited >.env", "echo saved >t; mv t .env", "rm .env"] {
        let project = repository("echo s >.env");
        let describe = "stat -c '%s %i %y' .env";
        let as_staged = project.allows(describe);
        project.on_host(edit);
        project.refuses("cat .env");
        eventually!(shell(&project.seen(""), describe).is_ok_and(|it| it.trim() == as_staged));
        commits_only_its_own_change(&project);
    }
}

#[test]
fn a_refused_file_as_new_as_the_index_does_not_stop_a_commit() {
    let project = repository("echo s >.env");
    project.on_host("touch -r .env .git/index");
    project.allows("echo more >>a; git commit -qam More");
    assert_eq!(project.on_host("git show --name-status --format="), "M\ta");
}

#[test]
fn a_refused_file_that_a_submodule_comes_to_track_does_not_look_absent() {
    let project = repository(
        "git init -q inner; cd inner; echo 1 >b; git add b; git commit -qm Inner; cd ..
        git config -f .gitmodules submodule.inner.path inner
        git config -f .gitmodules submodule.inner.url ./inner",
    );
    project.on_host("git submodule -q init; echo s >inner/.env; touch -d yesterday inner/.env");
    project.hides("inner/.env");
    project.on_host("git -C inner add .env");
    project.allows("stat inner/.env");
    project.refuses("cat inner/.env");
}
