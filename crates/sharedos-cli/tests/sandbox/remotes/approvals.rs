//! A push that waits for its owner.

use super::*;

const PUSH: &str = "git switch -qc fix; commit src/b 'a new line'; git push -u origin fix";

#[test]
fn a_push_waits_until_its_commits_and_diff_have_been_seen() {
    let forge = Forge::over_ssh();
    forge.edit("'0s'", "'2m'");
    let pushing = forge.start(PUSH);
    forge
        .sharedos("requests")
        .expect(0, "Change src/b (Ana)")
        .expect(0, "+a new line")
        .expect(0, &forge.url);
    assert_eq!(forge.remote_id("fix"), "");
    forge.approve();
    end_of(pushing).expect(0, "[new branch]");
    assert_eq!(forge.remote_id("fix"), forge.outside("git rev-parse origin/fix"));
}

#[test]
fn an_approval_is_of_those_ids_and_for_one_push() {
    let forge = Forge::over_https();
    forge.refuses(PUSH, "sharedos approve");
    forge.approve();
    forge.refuses("git commit -q --amend -m Other; git push origin fix", "sharedos approve");
    forge.project.ok(&format!("reject {} --reason 'Not this one'", forge.pending_push()));
    forge.refuses("git push origin fix", "Not this one");

    forge.pushes("git reset -q --hard HEAD@{1}; git push origin fix", "fix");
    forge.outside("remote branch -D fix");
    forge.refuses("git push origin fix", REFUSED);
}

#[test]
fn a_remote_that_moves_before_the_approval_is_left_as_it_is() {
    let forge = Forge::over_https();
    forge.edit("'0s'", "'2m'");
    forge.grant("force remotes:/origin/heads/main");
    let pushing = forge.start("git commit -q --amend -m Other; git push -f");
    forge.sharedos("requests").expect(0, "drops").expect(0, "Change src/a");
    forge.colleague("commit src/theirs; git push -q");
    let theirs = forge.remote_id("main");
    forge.approve();
    end_of(pushing).expect(1, "origin has moved since the push was judged");
    assert_eq!(forge.remote_id("main"), theirs);
}

#[test]
fn an_approval_pushes_nothing_once_git_has_been_stopped() {
    let forge = Forge::over_https();
    forge.edit("'0s'", "'2m'");
    let shell = Shell::of(forge.as_the_owner(confined(&forge.project, &["sh"])));
    shell.ok(&format!("{HELPERS}commit src/b; setsid git push origin HEAD:fix > /dev/null 2>&1 & echo $! > /tmp/git"));
    eventually!(forge.project.json("requests") != json!([]));
    shell.ok("kill -9 -$(cat /tmp/git)");
    eventually!(forge.outside("ls -A ../state/sharedos/mirrors/*/*/quarantine").is_empty());
    forge.approve();
    assert!(shell.0.stays_silent());
    assert_eq!(forge.remote_id("fix"), "");
    shell.ok("git push origin HEAD:fix");
}

#[test]
fn what_an_agent_wrote_cannot_steer_the_owners_terminal() {
    let forge = Forge::over_https();
    let script = r#"printf 'a\033[2Kb\rc\n' > f; seq 100000 > z; git add f z; git commit -qm "$(cat f)"; git push"#;
    forge.refuses(script, REFUSED);
    let shown = forge.sharedos("requests").expect(0, "too long to show in full").out;
    assert!(shown.contains("[2Kb") && !shown.contains(['\x1b', '\r']));
}
