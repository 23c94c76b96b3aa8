//! Remotes that hang, packs that are bad, and a supervisor that is killed.

use super::*;

/// Holds each push on the remote until the file `go-on` appears there.
const HOLD: &str = r#"
cd "$FORGE"; printf '#!/bin/sh\ntouch ../ready; for _ in $(seq 600); do [ -e ../go-on ] && break; sleep 0.1; done; exit 1' > hook
install hook site.git/hooks/pre-receive
"#;

fn is_running(forge: &Forge, pattern: &str) -> bool {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().flat_map(|it| fs::read(it.path().join("cmdline")));
    let mut lines = lines.map(|line| String::from_utf8_lossy(&line).into_owned());
    lines.any(|line| line.contains(pattern) && line.contains(&forge.url))
}

#[test]
fn a_remote_that_hangs_is_given_up_on() {
    let forge = Forge::over_ssh();
    forge.edit("[remotes.origin]", "[remotes.origin]\ntimeout = '3s'");
    forge.outside(
        r#"git config --global core.sshCommand "echo \$\$ > $FORGE/pid; exec sleep 600 #""#,
    );
    forge.refuses("git fetch", "origin has not answered for 3 seconds");
    let state = format!("/proc/{}/cmdline", forge.project.text("../forge/pid").trim());
    eventually!(fs::read(&state).unwrap_or_default().is_empty());
}

#[test]
fn a_pack_that_is_broken_or_over_the_cap_is_refused() {
    let forge = Forge::over_https();
    forge.grant(FREE_BRANCHES);
    forge.edit("[remotes.origin]", "[remotes.origin]\nmax_push_mib = 1");
    let large = "git switch -qc large; head -c 3000000 /dev/urandom > f; commit f; git push origin HEAD:agent/x";
    forge.refuses(large, "raise `max_push_mib`");

    let send = |pack: &str| {
        let script = format!(
            r#"{{ echo connect git-receive-pack; printf '0068%040d %s refs/heads/agent/x0000' 0 $(git rev-parse HEAD)
                  {pack}; }} | git-remote-sharedos origin {} | tr -c '[:print:]' ' '"#,
            forge.url
        );
        forge.inside(&script)
    };
    forge.inside("git switch -q main; commit src/b").expect(0, "");
    let whole = "echo HEAD | git pack-objects -q --revs --stdout";
    send("echo PACK and then rubbish").expect(0, "the pack is broken");
    send(&format!("{whole} | head -c 200")).expect(0, "the pack is broken");
    send("git rev-parse HEAD | git pack-objects -q --stdout").expect(0, "lacks history");
    send("git pack-objects -q --stdout < /dev/null").expect(0, "ng refs/heads/agent/x");
    assert_eq!(forge.remote_id("agent/x"), "");
    send(whole).expect(0, "ok refs/heads/agent/x");
}

#[test]
fn the_remotes_own_refusal_is_passed_on() {
    let forge = Forge::over_ssh();
    forge.grant(FREE_BRANCHES);
    forge.outside(r#"cd "$FORGE"; printf '#!/bin/sh\necho Not on Fridays; exit 1' > hook; install hook site.git/hooks/update"#);
    let push = "commit src/b; git push origin HEAD:agent/x";
    forge.refuses(push, "remote: Not on Fridays").expect(1, "origin itself has refused");
}

#[test]
fn a_supervisor_that_is_killed_in_mid_push_leaves_nothing_in_the_way() {
    let forge = Forge::over_https();
    forge.grant(FREE_BRANCHES);
    forge.outside(HOLD);
    let mut pushing = Running(forge.start("commit src/b; git push origin HEAD:agent/x"));
    assert!(is_running(&forge, "--force-with-lease"));
    pushing.0.kill().unwrap();
    eventually!(!is_running(&forge, "--force-with-lease"));
    assert!(forge.project.ok("audit --json").contains("remotes.push"));

    // As if a fetch had been killed too.
    forge.outside(
        "touch $FORGE/go-on; rm $FORGE/site.git/hooks/pre-receive; cd ../state/sharedos/mirrors/*/*
         echo > lock; touch mirror.git/packed-refs.lock incoming.git/packed-refs.lock",
    );
    forge.colleague("commit src/c; git push -q");
    forge.pushes("git fetch; git push origin HEAD:agent/x", "agent/x");
    assert_eq!(forge.outside("ls -A ../state/sharedos/mirrors/*/*/quarantine"), "");
    forge.project.ok("audit verify");
}

#[test]
fn a_revocation_ends_a_push() {
    let forge = Forge::over_https();
    let grant = forge.grant(FREE_BRANCHES);
    forge.outside(HOLD);
    let pushing = forge.start("commit src/b; git push origin HEAD:agent/x");
    forge.project.ok(&format!("revoke {grant}"));
    end_of(pushing).expect(1, "is refused").expect(1, "may have arrived");
    forge.outside("touch $FORGE/go-on");
}
