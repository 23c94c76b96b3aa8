//! Each action, allowed and refused, and the ways to pass one off as another.

use super::*;

#[test]
fn each_action_needs_its_own_grant() {
    for forge in [Forge::over_ssh(), Forge::over_https()] {
        forge.grant(FREE_BRANCHES);
        forge.pushes(
            "git switch -qc agent/one; commit src/b; git push -u origin agent/one",
            "agent/one",
        );
        forge.pushes("commit src/c; git push", "agent/one");
        forge.refuses("git push origin HEAD:agents", "The rule pushes asks").expect(1, REFUSED);

        let rewrite = "git commit -q --amend -m Other; git push --force-with-lease";
        forge.refuses(
            rewrite,
            "remote: sharedos: force on remotes:/origin/heads/agent/one is refused",
        );
        forge.grant("force remotes:/origin/heads/agent --waive pushes");
        forge.pushes("git push --force-with-lease", "agent/one");
        forge.refuses(
            "git push -f origin main~:main",
            "sharedos grant agent:a force remotes:/origin/heads/main",
        );

        forge.refuses(
            "git push origin :agent/one",
            "sharedos grant agent:a delete remotes:/origin/heads/agent/one",
        );
        forge.grant("delete remotes:/origin/heads/agent --waive pushes");
        forge.inside("git push origin :agent/one").expect(0, "[deleted]");
        assert_eq!(forge.remote_id("agent/one"), "");
        forge.sharedos("log").expect(0, "remotes.push");
    }
}

#[test]
fn an_actor_gets_only_the_one_of_fetch_and_push_that_it_holds() {
    let forge = Forge::over_https();
    forge.edit(r#"["fetch", "push"]"#, r#"["fetch"]"#);
    forge.inside("git fetch").expect(0, "");
    forge.refuses(
        "commit src/b; git push origin HEAD:agent/b",
        "sharedos grant agent:a push remotes:/origin",
    );

    forge.edit(r#"["fetch"]"#, r#"["delete"]"#);
    forge.grant(FREE_BRANCHES);
    forge.refuses("git ls-remote origin", "sharedos grant agent:a fetch remotes:/origin");
    forge.pushes("git push origin HEAD:agent/b", "agent/b");
}

#[test]
fn a_tag_is_made_by_push_and_moved_only_by_force() {
    let forge = Forge::over_https();
    forge.grant("push remotes:/origin/heads --waive pushes");
    forge.refuses("git tag -am First v1; git push origin v1", "push on remotes:/origin/tags/v1");
    forge.grant("push remotes:/origin/tags --waive pushes");
    forge.pushes("git push origin v1", "v1");
    forge.refuses(
        "commit src/b; git tag -f v1; git push -f origin v1",
        "force on remotes:/origin/tags/v1",
    );
    forge.grant("force remotes:/origin/tags --waive pushes");
    forge.pushes("git push -f origin v1", "v1");
    forge.refuses("git tag tree HEAD^{tree}; git push origin tree", "would not name a commit");
    forge.refuses("git push origin HEAD:refs/notes/x", "only branches and tags");
}

#[test]
fn one_refused_ref_refuses_the_push() {
    let forge = Forge::over_https();
    forge.grant(FREE_BRANCHES);
    forge.refuses("commit src/b; git push origin HEAD:agent/a HEAD:main", "heads/main is refused");
    forge.pushes("git push origin HEAD:agent/a HEAD:agent/b", "agent/b");
}

#[test]
fn grafts_and_replace_refs_fake_no_ancestry() {
    let forge = Forge::over_https();
    forge.grant("push remotes:/origin/heads --waive pushes");
    forge.inside("git reset -q --hard HEAD~; commit src/other").expect(0, "");
    for fake in [
        "git rev-parse HEAD origin/main | xargs > .git/info/grafts",
        "rm .git/info/grafts; git replace --graft HEAD origin/main",
    ] {
        forge.outside(&format!("{fake}; git merge-base --is-ancestor origin/main HEAD"));
        forge.refuses("git push origin +main", "force on remotes:/origin/heads/main");
    }
    forge.refuses("git push origin 'refs/replace/*:refs/replace/*'", "only branches and tags");
}

#[test]
fn a_shallow_clone_fetches_and_pushes() {
    let forge = Forge::serving_https().clone_with("--depth 1").connected();
    forge.grant("push remotes:/origin/heads --waive pushes");
    forge.pushes("commit src/b; git push", "main");
    forge.refuses("git reset -q --hard HEAD~; commit src/c; git push -f", "force on");
    forge.inside("git fetch --unshallow; git rev-list --count origin/main").expect(0, "3\n");
}

#[test]
fn a_name_like_an_option_stays_a_name() {
    let forge = Forge::over_ssh();
    forge.colleague("git push -q origin main:other");
    forge.grant("push remotes:/origin/heads --waive pushes");
    for name in ["refs/heads/--mirror", "refs/heads/--receive-pack=false", "refs/heads/+main"] {
        forge.pushes(&format!("commit src/b; git push origin HEAD:{name}"), name);
    }
    assert_eq!(forge.remote_id("main"), forge.remote_id("other"));
    forge.inside("git ls-remote origin").expect(0, "refs/heads/--mirror");
}

#[test]
fn of_two_pushes_at_once_to_one_branch_only_one_lands() {
    let forge = Forge::over_https();
    forge.grant(FREE_BRANCHES);
    forge.inside("for b in a b; do git switch -qc $b main; commit src/$b$b; done").expect(0, "");
    let race = |to: &str| {
        let script = format!(
            "for b in a b; do (git push -q origin $b:refs/heads/agent/{to} && echo $b) & done; wait"
        );
        forge.inside(&script).out
    };
    assert_eq!(race("$b").lines().count(), 2);
    let winner = race("shared");
    assert_eq!(winner.lines().count(), 1);
    assert_eq!(
        forge.remote_id("agent/shared"),
        forge.remote_id(&format!("agent/{}", winner.trim()))
    );
}

#[test]
fn a_rule_or_a_label_on_the_host_holds_for_its_remote() {
    let forge = Forge::over_https();
    forge.grant(FREE_BRANCHES);
    let rules = "[[label]]\nname = 'private'\nresources = ['files:/notes']\n\
                 [[deny]]\nname = 'no-way-out'\nafter = ['private']\nactions = ['connect']\nresources = ['net:/']";
    forge.project.configure(rules).expect(0, "");
    forge.project.put("notes", "private");
    forge.pushes("git fetch; commit src/b; git push origin HEAD:agent/b", "agent/b");
    forge.project.run("check fetch remotes:/origin").expect(0, "");

    forge.refuses("cat notes; git fetch", "no-way-out");
    forge.refuses("git push origin HEAD:agent/c", "no-way-out");
    forge.project.run("check fetch remotes:/origin").expect(3, "no-way-out");
}

#[test]
fn each_push_spends_a_use() {
    let forge = Forge::over_https();
    forge.grant(&format!("{FREE_BRANCHES} --uses 1"));
    forge.refuses("commit src/b; git push origin HEAD:main", REFUSED);
    forge.inside("git push origin HEAD:agent/a; git push origin HEAD:agent/b").expect(1, REFUSED);
    assert_ne!(forge.remote_id("agent/a"), "");
    assert_eq!(forge.remote_id("agent/b"), "");
}

#[test]
fn a_tag_that_is_named_like_the_commit_does_not_take_its_place() {
    let forge = Forge::over_https();
    forge.grant(FREE_BRANCHES);
    let id = forge.inside("commit src/b; git rev-parse HEAD").out;
    forge.colleague(&format!("commit {WORKFLOW} theirs; git push -q origin HEAD:refs/tags/{id}"));
    forge.pushes("git fetch -q --tags; git push origin HEAD:agent/x", "agent/x");
}
