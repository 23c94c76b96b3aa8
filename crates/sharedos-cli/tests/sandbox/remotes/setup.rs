//! Writing, trusting and granting remotes.

use super::*;

const TABLE: &str = "[remotes.origin]\nurl = 'git@example.test:acme/site.git'";

#[test]
fn yes_alone_trusts_no_remote_and_a_mistake_is_named() {
    let project = Project::new(&[]);
    project.run("grant agent:a fetch remotes:/origin").expect(2, "sharedos connect");
    project.configure(TABLE).expect(2, "--allow origin");
    project.ok("trust --yes --allow origin");
    for (grant, problem) in [
        ("push remotes:/orign", "origin"),
        ("push remotes:/origin/main", "remotes:/origin/heads/BRANCH"),
        ("push remotes:/origin/refs/heads/main", "remotes:/origin/heads/BRANCH"),
        ("fetch remotes:/origin/heads/main", "for a whole remote"),
        ("pull remotes:/origin", "push"),
    ] {
        project.run(&format!("grant agent:a {grant}")).expect(2, problem);
    }
    project
        .configure("[[deny]]\nname = 'x'\nresources = 'remotes:/*/main'")
        .expect(2, "heads/BRANCH");

    for (url, problem) in [
        ("ext::sh -c id", "SSH or HTTPS"),
        ("https://ana:hunter2@example.test/a", "credential helper"),
    ] {
        let ran = Project::new(&[])
            .configure(&format!("[remotes.origin]\nurl = '{url}'"))
            .expect(2, problem);
        assert!(!ran.err.contains("hunter2"));
    }
}

#[test]
fn connect_adds_each_remote_once_and_says_what_it_leaves_out() {
    let forge = Forge::without_a_server();
    forge.outside(
        "git init -q; git config --global commit.gpgSign true
         git config --global url.git@example.test:.insteadOf work:; git remote add origin work:acme/site
         git remote add backup ../backup; git remote add fork https://ana:hunter2@example.test/ana/site",
    );
    let plan = forge.sharedos("connect claude --yes").expect(0, "git@example.test:acme/site");
    plan.expect(0, "backup is left out")
        .expect(0, "URL of fork is left out")
        .expect(0, "are not signed");
    assert!(!forge.project.text("sharedos.toml").contains("hunter2"));
    forge.project.run("check fetch remotes:/fork").expect(0, "");
    forge.project.run("check push remotes:/origin/heads/fix").expect(3, "pushes");

    forge.edit(r#"["fetch", "push"]"#, r#"["fetch"]"#);
    forge.sharedos("connect claude --yes").expect(0, "Nothing has changed");
    forge.sharedos("connect codex --yes").expect(0, "remotes:/origin");
}

#[test]
fn what_is_meant_for_a_fork_does_not_go_to_the_configured_remote() {
    let forge = Forge::over_https();
    forge.grant(FREE_BRANCHES);
    forge.outside(&format!(
        "git remote set-url origin {}",
        forge.url.replace("site.git", "fork.git")
    ));
    forge.refuses("commit src/b; git push origin HEAD:agent/x", "but [remotes.origin] is at");
    forge.outside("git remote set-url origin git@localhost:site");
    forge.pushes("git push origin HEAD:agent/x", "agent/x");
}
