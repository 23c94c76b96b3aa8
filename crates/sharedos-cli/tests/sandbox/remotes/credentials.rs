//! The owner's keys work outside, and cannot be reached inside.

use super::*;
use crate::pty::Terminal;

#[test]
fn no_key_agent_or_helper_is_reachable_inside() {
    let forge = Forge::over_ssh();
    let socket = forge.file("agent");
    let _agent = Running(
        Command::new("ssh-agent").args(["-Da", &socket]).stdout(Stdio::null()).spawn().unwrap(),
    );
    eventually!(forge.has_file("agent"));
    forge.outside(&format!(
        "cd $FORGE; SSH_AUTH_SOCK={socket} ssh-add -q id; ssh-keygen -qp -N a-passphrase -f id
         git config --global credential.helper store"
    ));
    let with_agent = |script: &str| Ran::of(forge.confined(script).env("SSH_AUTH_SOCK", &socket));
    with_agent("git ls-remote origin").expect(0, "refs/heads/main");
    let seen = with_agent("env; git config --list").out.to_lowercase();
    assert!(
        ["ssh_auth_sock", "sshcommand", "credential"].iter().all(|word| !seen.contains(word)),
        "{seen}"
    );
    for path in [socket.clone(), forge.file("id"), forge.file("../state/sharedos/mirrors")] {
        with_agent(&format!("ls {path}")).expect(2, "No such file");
    }
    with_agent(&format!("git ls-remote {}", forge.url)).expect(128, "Could not read from remote");
}

#[test]
fn a_passphrase_is_not_asked_for_on_the_owners_terminal() {
    let forge = Forge::over_ssh();
    forge.outside("ssh-keygen -qp -N a-passphrase -f $FORGE/id");
    let setsid = forge.as_the_owner(forge.project.program("setsid"));
    let screen = Terminal::start(setsid, "sharedos run -- git fetch").shows("status 128");
    assert!(screen.contains("ssh-add") && !screen.contains("Enter passphrase"), "{screen}");
}

#[test]
fn what_a_failing_helper_prints_stays_outside() {
    let forge = Forge::over_https();
    forge.outside(&format!("git config --global credential.helper '!f() {{ echo {PASSWORD}; echo fatal: {PASSWORD} >&2; }}; f'"));
    let ran = forge.refuses("git fetch", "could not read Username");
    assert!(!ran.err.contains(PASSWORD) && !forge.project.ok("audit --json").contains(PASSWORD));
}

#[test]
fn the_owners_settings_for_this_folder_count_and_the_repositorys_do_not() {
    let forge = Forge::over_https();
    forge.outside(
        r#"git config -f "$FORGE/work" credential.helper "$(git config credential.helper)"
           git config --global --unset credential.helper"#,
    );
    forge.refuses("git fetch", "could not read Username");
    forge.outside(
        r#"git config --global "includeIf.gitdir:$PWD/.path" "$FORGE/work"
           git config credential.helper "!touch $FORGE/ran"; git config uploadpack.packObjectsHook "touch $FORGE/ran"
           rm -r ../state/sharedos/mirrors"#,
    );
    forge.inside("git fetch").expect(0, "");
    assert!(!forge.has_file("ran"));
}
