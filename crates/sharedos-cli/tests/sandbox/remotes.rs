//! Fetching and pushing, against a real sshd and `git http-backend` on loopback.

mod actions;
mod approvals;
mod cards;
mod credentials;
mod faults;
mod fetching;
mod files;
mod setup;

use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use xtask::eventually;

use crate::project::*;
use crate::shell::*;

const PASSWORD: &str = "the-owners-real-password";
const REFUSED: &str = "refused by SharedOS";
const WORKFLOW: &str = ".github/workflows/ci.yml";
const FREE_BRANCHES: &str = "push remotes:/origin/heads/agent --waive pushes";

/// In each script, `commit FILE [TEXT]` commits one line, and `remote` runs git in the real remote.
const HELPERS: &str = r#"
commit() { mkdir -p "$(dirname "$1")"; echo "${2-$1}" >> "$1"; git add -f "$1"; git commit -qm "Change $1"; }
remote() { git --git-dir="$FORGE/site.git" "$@"; }
"#;

const SET_UP: &str = r#"
git config --global user.name Ana; git config --global user.email ana@example.com
git config --global init.defaultBranch main
cd "$FORGE"; git init -q --bare site.git; git clone -q site.git colleague 2>/dev/null; cd colleague
commit .github/workflows/ci.yml; commit src/a; git push -q origin main
"#;

const SET_UP_SSH: &str = r#"
cd "$FORGE"; for key in host_key id; do ssh-keygen -qt ed25519 -N '' -f $key; done
[ "$(id -u)" != 0 ] || mkdir -p /run/sshd
printf '%s\n' "HostKey $PWD/host_key" "AuthorizedKeysFile $PWD/id.pub" 'StrictModes no' 'PidFile none' \
    'PasswordAuthentication no' 'KbdInteractiveAuthentication no' "SetEnv HOME=$PWD" > sshd_config
echo "* $(cat host_key.pub)" > known_hosts
git config --global core.sshCommand "ssh -F none -i $PWD/id -o UserKnownHostsFile=$PWD/known_hosts"
"#;

const SET_UP_HTTPS: &str = r#"
cd "$FORGE"; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
    -addext subjectAltName=DNS:localhost -keyout key.pem -out cert.pem
git config --global http.sslCAInfo "$PWD/cert.pem"
git config --global credential.helper "!f() { echo username=ana; echo password=\$(cat $PWD/password); }; f"
"#;

/// A project that is a clone of a remote, for which `connect` has been run.
struct Forge {
    project: Project,
    url: String,
    _server: Option<Running>,
}

impl Forge {
    fn without_a_server() -> Self {
        let forge = Self { project: Project::empty(), url: String::new(), _server: None };
        forge.project.put("../forge/password", PASSWORD);
        forge.project.put("../home/.profile", "");
        forge.outside(SET_UP);
        forge
    }

    fn over_ssh() -> Self {
        let mut forge = Self::without_a_server();
        forge.outside(SET_UP_SSH);
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut sshd = Command::new("/usr/sbin/sshd");
        sshd.args(["-Dq", "-o", &format!("ListenAddress {address}"), "-f"]);
        forge._server = Some(Running(sshd.arg(forge.file("sshd_config")).spawn().unwrap()));
        eventually!(TcpStream::connect(address).is_ok());
        forge.url = format!("ssh://{address}{}", forge.file("site.git"));
        forge.clone_with("").connected()
    }

    fn over_https() -> Self {
        Self::serving_https().clone_with("").connected()
    }

    fn serving_https() -> Self {
        let mut forge = Self::without_a_server();
        forge.outside(SET_UP_HTTPS);
        let mut command = forge.project.program("python3");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/git_http.py"));
        command.args([&forge.file(""), PASSWORD]);
        let server = Dialogue::start(command);
        forge.url = format!("https://localhost:{}/site.git", server.hear());
        forge._server = Some(server.supervisor);
        forge
    }

    fn clone_with(self, options: &str) -> Self {
        self.outside(&format!("rm README.md; git clone -q {options} {} .", self.url));
        self
    }

    /// A call that is held is refused at once, unless a test asks otherwise.
    fn connected(self) -> Self {
        self.sharedos("connect claude --as agent:a --yes").expect(0, "[remotes.origin]");
        self.edit("\nactor =", "\napproval_wait = '0s'\nactor =");
        self.outside("echo sharedos.toml >> .git/info/exclude");
        self
    }

    fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.project.path("../forge").canonicalize().unwrap().display())
    }

    fn as_the_owner(&self, mut command: Command) -> Command {
        for name in
            ["GIT_SSL_CAINFO", "SSH_AUTH_SOCK", "HTTPS_PROXY", "https_proxy", "XDG_CONFIG_HOME"]
        {
            command.env_remove(name);
        }
        command.env("GIT_CONFIG_GLOBAL", self.file("../gitconfig")).env("FORGE", self.file(""));
        command.env("HOME", self.file("../home"));
        command
    }

    fn sharedos(&self, line: &str) -> Ran {
        Ran::of(&mut self.as_the_owner(self.project.command(line)))
    }

    /// Gives the grant's id.
    #[track_caller]
    fn grant(&self, grant: &str) -> String {
        self.project.json(&format!("grant agent:a {grant}"))["id"].as_str().unwrap().to_owned()
    }

    /// Changes the configuration, and trusts that.
    #[track_caller]
    fn edit(&self, old: &str, new: &str) {
        let text = self.project.text("sharedos.toml");
        assert!(text.contains(old), "{text}");
        self.project.put("sharedos.toml", text.replacen(old, new, 1));
        self.project.ok("trust --yes --allow origin");
    }

    #[track_caller]
    fn outside(&self, script: &str) -> String {
        let mut shell = self.as_the_owner(self.project.program("sh"));
        Ran::of(shell.args(["-ec", &format!("{HELPERS}{script}")])).expect(0, "").out
    }

    /// Runs `script` in another clone of the remote.
    #[track_caller]
    fn colleague(&self, script: &str) {
        self.outside(&format!("cd \"$FORGE/colleague\"; {script}"));
    }

    fn confined(&self, script: &str) -> Command {
        let mut command = self.as_the_owner(self.project.command("run --as agent:a -- sh -ec"));
        command.arg(format!("{HELPERS}{script}"));
        command
    }

    fn inside(&self, script: &str) -> Ran {
        Ran::of(&mut self.confined(script))
    }

    /// Starts `script`, and returns once it has made the file `ready` beside the remote or filed a request.
    fn start(&self, script: &str) -> std::process::Child {
        let child =
            self.confined(script).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually!(self.has_file("ready") || self.project.json("requests") != json!([]));
        child
    }

    fn has_file(&self, name: &str) -> bool {
        fs::exists(self.file(name)).unwrap()
    }

    /// The id that the real remote has for `name`, which is empty if there is none.
    fn remote_id(&self, name: &str) -> String {
        self.outside(&format!("remote rev-parse --quiet --verify {name} || true"))
    }

    /// After `script`, the real remote must have at `name` what the project has at `HEAD`.
    #[track_caller]
    fn pushes(&self, script: &str, name: &str) {
        self.inside(script).expect(0, "");
        assert_eq!(self.remote_id(&format!("{name}^{{}}")), self.outside("git rev-parse HEAD"));
    }

    /// `script` must fail and name the `cause`, with nothing changed on the real remote.
    #[track_caller]
    fn refuses(&self, script: &str, cause: &str) -> Ran {
        let before = self.outside("remote for-each-ref");
        let ran = self.inside(script);
        assert!(ran.status != 0 && ran.err.contains(cause), "{ran:#?}");
        assert_eq!(self.outside("remote for-each-ref"), before);
        ran
    }

    /// The request for a push, of which there must be one.
    #[track_caller]
    fn pending_push(&self) -> String {
        let requests = self.project.json("requests");
        let pushes =
            requests.as_array().unwrap().iter().filter(|it| it["call"]["tool"] == "remotes.push");
        let [push] = Vec::from_iter(pushes)[..] else { panic!("{requests:#}") };
        push["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn approve(&self) {
        self.project.ok(&format!("approve {}", self.pending_push()));
    }
}

fn end_of(child: std::process::Child) -> Ran {
    child.wait_with_output().unwrap().into()
}
