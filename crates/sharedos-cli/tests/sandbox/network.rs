//! Secrets, requests and ports, against a server on loopback that has an authority of the test's own.

mod cards;
mod company_proxy;
mod ports;
mod requests;
mod secrets;
mod setup;

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use xtask::eventually;

use crate::project::*;
use crate::shell::*;

const KEY: &str = "ghp_TheRealKey0123456789abcdefghijklmnop";
const WITH_KEY: &str = "-H \"Authorization: Bearer $API_TOKEN\"";

/// A project, and the server beside it.
struct Site {
    project: Project,
    port: u16,
    _server: Dialogue,
}

fn pem(kind: &str, der: &[u8]) -> String {
    format!("-----BEGIN {kind}-----\n{}\n-----END {kind}-----\n", STANDARD.encode(der))
}

impl Site {
    /// In `grants`, `HOST` stands for the server's resource.
    fn new(grants: &[&str]) -> Self {
        let project = Project::new(&[CODER, &["request sharedos:/escalation"]].concat());
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "The test's authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let names = ["localhost", "api.github.com", "api.example.test"].map(String::from);
        let (key, mut server) =
            (KeyPair::generate().unwrap(), CertificateParams::new(names).unwrap());
        server.use_authority_key_identifier_extension = true;
        project.put("../site/ca.pem", pem("CERTIFICATE", authority.der()));
        project.put(
            "../site/cert.pem",
            pem("CERTIFICATE", server.signed_by(&key, &authority).unwrap().der()),
        );
        project.put("../site/key.pem", pem("PRIVATE KEY", &key.serialize_der()));
        project.put("../site/log", "");

        let mut command = project.program("python3");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/api.py"));
        command.args(["cert.pem", "key.pem", "log"].map(|name| project.path("../site").join(name)));
        let server = Dialogue::start(command);
        let site = Self { project, port: server.hear().parse().unwrap(), _server: server };
        grants.iter().for_each(|grant| drop(site.grant(grant)));
        site
    }

    /// With the secret `api`, which the actor may use. `more` goes on with its table.
    fn with_secret(more: &str, grants: &[&str]) -> Self {
        let site = Self::new(grants);
        site.configure(&format!("[secrets.api]\nfrom_env = 'API_KEY'\nenv = 'API_TOKEN'\nhosts = ['localhost:PORT']\n{more}"));
        site.grant("use secrets:/api");
        site
    }

    fn fill(&self, text: &str) -> String {
        let text =
            text.replace("HOST", "net:/localhost/PORT").replace("URL", "https://localhost:PORT");
        text.replace("PORT", &self.port.to_string())
    }

    /// Gives the grant's id.
    fn grant(&self, grant: &str) -> String {
        self.project.json(&self.fill(&format!("grant agent:a {grant}")))["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    #[track_caller]
    fn configure(&self, more: &str) {
        let text = self.project.text("sharedos.toml");
        self.project.put("sharedos.toml", format!("{text}\n{}\n", self.fill(more)));
        self.project.ok("trust --yes --allow api");
    }

    fn wait_for_approvals(&self, time: &str) {
        let text = self.project.text("sharedos.toml");
        self.project.put("sharedos.toml", format!("approval_wait = '{time}'\n{text}"));
        self.project.ok("trust --yes");
    }

    fn as_the_owner(&self, mut command: Command) -> Command {
        for name in ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command.env("API_KEY", KEY).env("SSL_CERT_FILE", self.project.path("../site/ca.pem"));
        command
    }

    fn confined(&self, script: &str) -> Command {
        self.as_the_owner(confined(&self.project, &["sh", "-ec", &self.fill(script)]))
    }

    fn run(&self, script: &str) -> Ran {
        Ran::of(&mut self.confined(script))
    }

    fn shell(&self) -> Shell {
        Shell::of(self.as_the_owner(confined(&self.project, &["sh"])))
    }

    /// The answer's body, and then its status.
    #[track_caller]
    fn curl(&self, shell: &Shell, arguments: &str) -> String {
        shell
            .run(&self.fill(&format!("curl -sS --path-as-is -w ' %{{http_code}}' {arguments}")))
            .out
    }

    /// The request must reach the server, and is given as that saw it.
    #[track_caller]
    fn sent(&self, shell: &Shell, arguments: &str) -> Value {
        let before = self.seen().len();
        let answer = self.curl(shell, arguments);
        assert!(
            answer.ends_with(" 200") && self.seen().len() == before + 1,
            "{arguments}: {answer}"
        );
        self.seen().pop().unwrap()
    }

    /// The request must not reach the server, and the answer must name the `cause`.
    #[track_caller]
    fn refused(&self, shell: &Shell, arguments: &str, cause: &str) {
        let before = self.seen().len();
        let answer = self.curl(shell, arguments);
        assert!(
            answer.contains(&self.fill(cause)) && self.seen().len() == before,
            "{arguments}: {answer}"
        );
    }

    fn seen(&self) -> Vec<Value> {
        let log = self.project.text("../site/log");
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Waits for a request to be filed, and gives it.
    fn pending(&self) -> Value {
        eventually!(self.project.json("requests") != json!([]));
        self.project.json("requests")[0].clone()
    }
}
