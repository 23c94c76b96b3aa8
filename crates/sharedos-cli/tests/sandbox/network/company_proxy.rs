//! Through Debian's tinyproxy, with a password. It passes every host on to the test's server.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use super::*;

struct Company {
    site: Site,
    port: u16,
    _proxy: Running,
}

impl Company {
    fn new(grants: &[&str]) -> Self {
        let site = Site::new(grants);
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let settings = format!(
            "Port {port}\nListen 127.0.0.1\nBasicAuth ana pass-word\nUpstream http 127.0.0.1:PORT\nLogLevel Critical\n"
        );
        site.project.put("../site/tinyproxy.conf", site.fill(&settings));
        let proxy =
            site.project.program("tinyproxy").args(["-dc", "../site/tinyproxy.conf"]).spawn();
        let proxy = Running(proxy.unwrap());
        eventually!(TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { site, port, _proxy: proxy }
    }

    fn behind_it(&self, mut command: Command, password: &str) -> Command {
        let url = format!("http://ana:{password}@127.0.0.1:{}", self.port);
        command.env("HTTPS_PROXY", &url).env("http_proxy", url);
        command
    }

    fn confined(&self, script: &str) -> Command {
        self.behind_it(self.site.confined(script), "pass%2Dword")
    }

    fn run(&self, script: &str) -> Ran {
        Ran::of(&mut self.confined(script))
    }
}

#[test]
fn a_page_of_errors_that_quotes_the_password_loses_it() {
    let site = Site::new(&["connect net:/api.example.test"]);
    let mut curl = site.confined("curl -sS http://api.example.test/quote");
    let ran = Ran::of(curl.env("http_proxy", site.fill("http://ana:pass-word@127.0.0.1:PORT")));
    ran.expect(0, "Basic ...");
    assert!(site.seen()[0].to_string().contains("Basic YW5hOnBhc3Mtd29yZA=="));
}

#[test]
fn tunnels_and_plain_requests_go_through_it_and_its_password_stays_outside() {
    let company = Company::new(&["connect net:/api.example.test", "connect HOST"]);
    company
        .run("curl -sS https://api.example.test http://api.example.test URL")
        .expect(0, "servedservedserved");
    assert!(!company.site.seen()[0].to_string().contains("proxy-authorization"));
    assert!(!company.run("env").out.contains("pass"));
    company.run("curl -sS -X TRACE http://api.example.test").expect(0, "TRACE would show");
    company.run("curl -sS http://other.example.test").expect(0, "no_matching_grant");

    let plain = || company.site.confined("curl -sS http://api.example.test");
    Ran::of(&mut company.behind_it(plain(), "wrong")).expect(0, "");
    Ran::of(company.behind_it(plain(), "pass-word").env("NO_PROXY", ".example.test"))
        .expect(0, "cannot be reached");
    assert_eq!(company.site.seen().len(), 3);
}

#[test]
fn each_runtime_finds_the_proxy_and_trusts_its_authority() {
    let company = Company::new(&["get net:/api.example.test/443"]);
    let project = &company.site.project;
    project.put("../site/files/hello", "fetched\n");
    project.put("../site/files/greet", r#"{"name": "greet", "dist-tags": {"latest": "4.5.6"}, "versions": {"4.5.6": {"name": "greet", "version": "4.5.6"}}}"#);
    project.put(
        "../site/files/simple/greet/index.html",
        "<a href='greet-4.5.6.tar.gz'>greet-4.5.6.tar.gz</a>",
    );
    project.put("../site/files/repo/info/refs", format!("{}\trefs/heads/main\n", "1".repeat(40)));
    let peers = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../target/peers")
        .canonicalize()
        .unwrap();
    company.site.configure(&format!("[sandbox]\nread = [{peers:?}]"));
    let (url, peers) = ("https://api.example.test", peers.display());
    for (script, expected) in [
        (format!("curl -fsS {url}/hello"), "fetched"),
        (
            format!(
                "python3 -c 'import urllib.request as u; print(u.urlopen(\"{url}/hello\").read())'"
            ),
            "fetched",
        ),
        (format!("cd /tmp; git ls-remote {url}/repo"), "refs/heads/main"),
        (format!("npm view --no-update-notifier --registry {url} greet version"), "4.5.6"),
        (
            format!(
                "{peers}/venv/bin/pip index versions --disable-pip-version-check -i {url}/simple greet"
            ),
            "4.5.6",
        ),
        // The system's own bundle has the authority too.
        (format!("env -u SSL_CERT_FILE curl -fsS {url}/hello"), "fetched"),
    ] {
        company.run(&script).expect(0, expected);
    }
    company.run(&format!("curl -sS -X PUT {url}/greet")).expect(0, "no_matching_grant");
}

#[test]
fn gh_lists_with_a_placeholder_and_creates_once_the_request_has_been_read() {
    let company = Company::new(&[]);
    let project = &company.site.project;
    project.put("../bin/gh", format!("#!/bin/sh\ntest \"$*\" = 'auth token' && echo {KEY}"));
    fs::set_permissions(project.path("../bin/gh"), fs::Permissions::from_mode(0o755)).unwrap();
    let with_gh = |mut command: Command| {
        let folder = project.path("../bin").canonicalize().unwrap();
        command.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
        command
    };
    project.run("secret add github").expect(2, "--as WHO");
    Ran::of(&mut with_gh(project.command("secret add github --as agent:a")))
        .expect(0, "Its source answers");
    let listed =
        Ran::of(&mut with_gh(project.command("secret list"))).expect(0, "api.github.com:443");
    assert!(listed.out.contains("answers") && !listed.out.contains("ghp_"), "{listed:#?}");

    let gh = |words: &str| {
        with_gh(company.confined(&format!("cd /tmp; GH_NO_UPDATE_NOTIFIER=1 gh {words} 2>&1")))
    };
    Ran::of(&mut gh("pr list -R acme/site")).expect(0, "Mend the roof");
    Ran::of(&mut gh("auth token")).expect(0, "ghp_sharedos");
    assert_eq!(company.site.seen()[0]["headers"]["authorization"], format!("token {KEY}"));

    let creating = Dialogue::start(gh(
        "pr create -R acme/site --head fix --title 'Fix it' --body Why | tail -n 1; : ",
    ));
    let request = company.site.pending();
    assert!(request["call"]["arguments"]["body"].as_str().unwrap().contains("Fix it"), "{request}");
    project.run("requests").expect(0, "graphql/createPullRequest").expect(0, "github-writes");
    assert!(!project.text("../site/log").contains("createPullRequest"));
    project.ok(&format!("approve {}", project.pending()));
    eventually!(creating.hear() == "https://github.com/acme/site/pull/8");
}
