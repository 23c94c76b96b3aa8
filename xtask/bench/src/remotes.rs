//! Fetching and pushing, against an sshd on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use crate::Result;
use crate::binary::{Project, Running, output};
use crate::report::{Report, Target, in_turns};

/// So many in each sandbox, since an agent's client starts one for all its commands.
const TIMES: usize = 10;

const SET_UP: &str = r#"
for key in host_key id; do ssh-keygen -qt ed25519 -N '' -f ../$key; done
[ "$(id -u)" != 0 ] || mkdir -p /run/sshd
above=$(dirname "$PWD"); echo "* $(cat ../host_key.pub)" > ../known_hosts
printf '%s\n' "HostKey $above/host_key" "AuthorizedKeysFile $above/id.pub" 'StrictModes no' 'PidFile none' \
    "SetEnv HOME=$above" > ../sshd_config
git config --global core.sshCommand "ssh -F none -i $above/id -o UserKnownHostsFile=$above/known_hosts"
git config --global user.name Ana; git config --global user.email ana@example.com
git config --global gc.autoDetach false; git init -qb main; echo sharedos.toml > .git/info/exclude
seq 2000000 | split -l 100 -a 5; git add .; git commit -qm First
seq -f 'create refs/heads/branch-%g HEAD' $BRANCHES | git update-ref --stdin
git clone -q --bare . ../site.git; git remote add origin "ssh://$ADDRESS$above/site.git"
"#;

pub fn measure(report: &mut Report) -> Result {
    let few = with_branches(report, 10)?;
    let many = with_branches(report, 1000)?;
    report.ratio("fetch_vs_native", few.max(many), Target::AtMost(1.5));
    Ok(())
}

/// Gives the time of a fetch with nothing new, confined over native.
fn with_branches(report: &mut Report, branches: usize) -> Result<f64> {
    let project = Project::new("")?;
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let as_the_owner = |command: &mut Command| {
        command.env("GIT_CONFIG_GLOBAL", project.root().join("../gitconfig"));
        output(command.env("HOME", project.root().join("../home")).current_dir(project.root()))
    };
    let natively = |script: &str| as_the_owner(Command::new("sh").args(["-ec", script]));
    let confined = |script: &str| as_the_owner(project.command("run -- sh -ec")?.arg(script));

    natively(&format!("BRANCHES={branches} ADDRESS={address}; {SET_UP}"))?;
    let mut sshd = Command::new("/usr/sbin/sshd");
    sshd.args(["-Dq", "-o", &format!("ListenAddress {address}"), "-f"]);
    let _sshd = Running(sshd.arg(project.root().join("../sshd_config")).spawn()?);
    xtask::eventually!(TcpStream::connect(address).is_ok());
    natively("git fetch -q; git gc -q")?;
    as_the_owner(&mut project.command("connect claude --yes")?)?;
    project.run("grant agent:claude push remotes:/origin --waive pushes")?;

    let [first] = in_turns(
        3,
        [&mut || natively("rm -rf ../sharedos/mirrors").and(confined("git fetch -q"))],
    )?;
    report.figure(format!("The first fetch, {branches} branches"), first, "ms");
    let mut compare = |what: &str, script: &str| -> Result<f64> {
        let script = format!("for _ in $(seq {TIMES}); do {script}; done");
        let [ours, native] = in_turns(3, [&mut || confined(&script), &mut || natively(&script)])?;
        report.figure(format!("{what}, {branches} branches"), ours / TIMES as f64, "ms");
        report.figure(
            format!("{what}, {branches} branches, natively"),
            native / TIMES as f64,
            "ms",
        );
        Ok(ours / native)
    };
    let fetch = compare("A fetch with nothing new", "git fetch -q")?;
    let commit = "git update-ref HEAD $(git commit-tree -p HEAD -m Next HEAD^{tree})";
    compare("A push of one commit", &format!("{commit}; git push -q origin main"))?;
    Ok(fetch)
}
