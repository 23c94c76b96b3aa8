//! Logging in to a server, against the authorization server `oidc-provider`.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use xtask::eventually;

use crate::client::*;
use crate::guides::{blocks, page};
use crate::peers::{installed, script};
use crate::project::*;

const ROBOT: &str =
    "oauth = { client_id = 'robot', client_secret_env = 'ROBOT_SECRET', scopes = 'read'";

struct Site {
    project: Project,
    origin: String,
    _server: Running,
}

impl Site {
    fn without_configuration() -> Self {
        let mut node = Command::new("node");
        node.args([script("oauth.mjs"), installed("node_modules")])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = Running(node.spawn().unwrap());
        let mut lines =
            BufReader::new(server.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let origin =
            lines.find_map(|line| line.strip_prefix("listening at ").map(str::to_owned)).unwrap();
        std::thread::spawn(move || lines.count());
        Self { project: Project::new(&[]), origin, _server: server }
    }

    fn new(more: &str) -> Self {
        let site = Self::without_configuration();
        site.project
            .configure(&format!("[servers.far]\nurl = '{}/mcp'\n{more}", site.origin))
            .expect(0, "Trusted");
        site.project.ok("grant agent:a call far:/");
        site
    }

    fn logged_in() -> Self {
        let site = Self::new("");
        site.log_in().expect(0, "Logged in to far, which has 2 tools");
        site
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.project.command(line);
        command.env("ROBOT_SECRET", "the-robots-secret").env("HOME", self.project.path("../home"));
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    fn call(&self, tool: &str) -> Ran {
        self.run(&format!("call --as agent:a far.{tool} {{}}"))
    }

    fn gateway(&self) -> Client {
        Client::of(self.command("mcp --as agent:a"), false)
    }

    fn curl(&self, arguments: &[&str]) -> String {
        let mut curl = self.project.program("curl");
        Ran::of(
            curl.args(["-sS", "--noproxy", "*", "-b", "../jar", "-c", "../jar"]).args(arguments),
        )
        .expect(0, "")
        .out
    }

    /// Changes the server's settings, and gives what it has counted.
    fn control(&self, changes: Value) -> Value {
        serde_json::from_str(&self.curl(&[
            "-d",
            &changes.to_string(),
            &format!("{}/control", self.origin),
        ]))
        .unwrap()
    }

    fn count(&self, what: &str) -> u64 {
        self.control(json!({}))[what].as_u64().unwrap()
    }

    /// Starts a login and acts as the browser, up to the URL to which that is sent back.
    fn consent(&self) -> (Child, String) {
        let mut command = self.command("login far --no-open");
        let mut login = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut url = String::new();
        BufReader::new(login.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        assert!(url.starts_with("http"), "{:#?}", end_of(login));
        self.project.put("../jar", "");
        while !url.contains("/callback?") {
            url = self.curl(&["-o", "/dev/null", "-w", "%{redirect_url}", url.trim()]);
        }
        (login, url)
    }

    fn log_in(&self) -> Ran {
        let (mut login, url) = self.consent();
        drop(login.stdin.take());
        assert!(self.curl(&[&url]).contains("close this tab"));
        end_of(login)
    }

    fn token_file(&self) -> std::path::PathBuf {
        let projects = fs::read_dir(self.project.path("../state/sharedos/logins")).unwrap();
        let files = projects.flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap());
        files
            .map(|file| file.unwrap().path())
            .find(|file| file.extension().unwrap() == "json")
            .unwrap()
    }

    /// Makes it time to renew the token.
    fn let_time_pass(&self) {
        let mut record: Value =
            serde_json::from_slice(&fs::read(self.token_file()).unwrap()).unwrap();
        record["tokens"]["renewAt"] = json!("2020-01-01T00:00:00.000Z");
        fs::write(self.token_file(), record.to_string()).unwrap();
    }
}

fn end_of(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_login_reaches_a_running_gateway_and_a_logout_ends_it() {
    let site = Site::new("");
    site.run("servers").expect(0, "needs a login: sharedos login far");
    let mut gateway = site.gateway();
    assert_eq!((gateway.tools().len(), site.count("registrations")), (0, 0));

    site.log_in().expect(0, "with the scopes offline_access, read");
    eventually!(gateway.tools().len() == 2);
    assert_eq!(gateway.call("far__read", json!({}))["content"][0]["text"], "as ana");
    assert_eq!(site.token_file().metadata().unwrap().permissions().mode() & 0o077, 0);
    let kept =
        [site.project.ok("audit --json").into_bytes(), fs::read(site.project.store()).unwrap()]
            .concat();
    for token in site.control(json!({}))["tokens"].as_array().unwrap() {
        assert!(!String::from_utf8_lossy(&kept).contains(token.as_str().unwrap()));
    }

    site.run("logout far").expect(0, "has revoked");
    assert_eq!(
        (gateway.code("far__read", json!({})).as_str(), site.count("revocations")),
        ("login_required", 1)
    );
    site.call("read").expect(1, "sharedos login far");
    site.run("logout far").expect(0, "not logged in");
    site.log_in().expect(0, "");
    assert_eq!(gateway.code("far__read", json!({})), "ok");
}

#[test]
fn the_final_url_can_be_pasted_and_no_other_counts() {
    let site = Site::new("");
    let (login, url) = site.consent();
    let forged = url.replace("state=", "state=x");
    assert!(site.curl(&[&forged]).contains("not the login"));
    writeln!(login.stdin.as_ref().unwrap(), "{forged}\n  {url}\r").unwrap();
    end_of(login).expect(0, "not the URL for this login").expect(0, "Logged in");

    let (login, url) = site.consent();
    writeln!(login.stdin.as_ref().unwrap(), "{}", url.replace("iss=http", "iss=https")).unwrap();
    end_of(login).expect(1, "no answer of");
    site.control(json!({ "deny": true }));
    site.log_in().expect(1, "access_denied");
    site.call("read").expect(0, "as ana");
}

#[test]
fn eight_gateways_make_one_refresh() {
    let site = Site::logged_in();
    let mut gateways: Vec<_> = (0..8).map(|_| site.gateway()).collect();
    gateways.iter_mut().for_each(|gateway| assert_eq!(gateway.code("far__read", json!({})), "ok"));
    let mut all_call = || {
        let call = json!({ "name": "far__read" });
        let ids: Vec<_> =
            gateways.iter_mut().map(|it| it.send("tools/call", call.clone())).collect();
        for (gateway, id) in gateways.iter_mut().zip(ids) {
            assert_eq!(gateway.next(|it| it["id"] == id)["result"]["content"][0]["text"], "as ana");
        }
        site.count("refreshes")
    };
    site.let_time_pass();
    assert_eq!(all_call(), 1);
    // Now the server's 401 is the first that they hear of it.
    site.control(json!({ "destroy": ["AccessToken"] }));
    assert_eq!((all_call(), site.count("calls")), (2, 24));
}

#[test]
fn gateways_whose_new_tokens_are_rejected_too_do_not_wake_each_other() {
    let site = Site::logged_in();
    let mut gateways = [site.gateway(), site.gateway()];
    site.control(json!({ "issuer": 1 }));
    for gateway in &mut gateways {
        assert_eq!(gateway.code("far__read", json!({})), "login_required");
    }
    std::thread::sleep(std::time::Duration::from_secs(5));
    // For each gateway: the call, the listing after it, and its two kinds of greeting.
    assert!(site.count("refreshes") <= 8);
}

#[test]
fn a_401_that_a_tool_passes_on_repeats_nothing_and_a_quoted_token_is_removed() {
    let site = Site::logged_in();
    let mut gateway = site.gateway();
    assert_eq!(gateway.code("far__read", json!({ "status": 401 })), "server_failed");
    assert_eq!((site.count("calls"), site.count("refreshes")), (1, 0));
    assert_eq!(gateway.call("far__read", json!({}))["_meta"]["quoted"], "token …");
}

#[test]
fn a_token_is_renewed_by_its_lifetime() {
    let site = Site::new("");
    site.control(json!({ "seconds": 4 }));
    site.log_in().expect(0, "");
    site.control(json!({ "seconds": 3600 }));
    let mut gateway = site.gateway();
    eventually!(gateway.code("far__read", json!({})) == "ok" && site.count("refreshes") > 0);
}

#[test]
fn a_kill_during_a_refresh_loses_nothing() {
    let site = Site::logged_in();
    site.control(json!({ "hold": true, "destroy": ["AccessToken"] }));
    let killed = Running(site.command("servers").stdout(Stdio::null()).spawn().unwrap());
    eventually!(site.count("held") == 1);
    drop(killed);
    site.control(json!({ "hold": false }));
    site.call("read").expect(0, "as ana");
}

#[test]
fn a_wider_scope_takes_a_login_that_keeps_the_old_ones() {
    let site = Site::logged_in();
    let mut gateway = site.gateway();
    assert_eq!(gateway.code("far__write", json!({})), "scope_required");
    assert_eq!(gateway.code("far__read", json!({})), "ok");
    site.run("servers").expect(0, "some calls need a login: sharedos login far");
    site.log_in().expect(0, "read, write");
    assert_eq!(["far__write", "far__read"].map(|it| gateway.code(it, json!({}))), ["ok", "ok"]);
    assert_eq!(site.project.json("servers")[0]["login"], Value::Null);
}

#[test]
fn a_revoked_login_asks_for_a_new_one_and_spends_no_use_while_it_waits() {
    let site = Site::logged_in();
    site.project.ok("revoke --actor agent:a");
    site.project.ok("grant agent:a call far:/ --uses 2");
    let mut gateway = site.gateway();
    eventually!(gateway.tools().len() == 2);
    site.control(json!({ "destroy": ["AccessToken", "RefreshToken"] }));
    assert_eq!(gateway.code("far__read", json!({})), "login_required");
    assert_eq!(site.project.json("grants")[0]["metadata"]["usesLeft"], 1);
    site.call("read").expect(1, "login_required");
    site.log_in().expect(0, "");
    assert_eq!(gateway.code("far__read", json!({})), "ok");
}

#[test]
fn an_issuer_that_is_down_costs_no_login() {
    let site = Site::logged_in();
    site.control(json!({ "down": true }));
    site.let_time_pass();
    site.call("read").expect(0, "as ana");
    assert_eq!(site.count("dropped"), 1);
    site.control(json!({ "destroy": ["AccessToken"] }));
    site.run("servers").expect(0, "cannot be renewed now");
    site.call("read").expect(1, "server_unavailable");
    site.run("login far --no-open").expect(1, "cannot be reached");
    site.control(json!({ "down": false }));
    site.call("read").expect(0, "as ana");
}

#[test]
fn another_issuer_gets_a_new_client_and_never_the_owners_secret() {
    let site = Site::logged_in();
    site.control(json!({ "issuer": 1 }));
    site.call("read").expect(1, "login_required");
    site.log_in().expect(0, "");
    site.call("read").expect(0, "as ana");
    assert_eq!(site.count("registrations"), 2);

    let site = Site::new(&format!("{ROBOT} }}"));
    site.call("read").expect(0, "as robot");
    site.control(json!({ "issuer": 1 }));
    site.call("read").expect(1, "login_required");
    site.run("login far").expect(1, "issuer has changed");
    site.run("logout far").expect(0, "");
    site.call("read").expect(0, "as robot");
}

#[test]
fn the_owners_client_runs_unattended_unless_it_has_a_port() {
    let site = Site::new(&format!("{ROBOT} }}"));
    site.project.run("servers").expect(0, "ROBOT_SECRET is not set");
    site.call("read").expect(0, "as robot");
    site.control(json!({ "destroy": ["ClientCredentials"] }));
    site.call("read").expect(0, "as robot");
    assert!(!fs::read_to_string(site.token_file()).unwrap().contains("the-robots-secret"));

    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let site = Site::new(&format!("{ROBOT}, callback_port = {port} }}"));
    site.run("servers").expect(0, "needs a login");
    site.log_in().expect(0, "");
    site.call("read").expect(0, "as ana");
    assert_eq!(site.count("registrations"), 0);
    site.run("logout far").expect(0, "has revoked");
}

#[test]
fn metadata_that_points_where_it_should_not_is_refused() {
    let site = Site::new("");
    for (kind, change, problem) in [
        ("resource", json!({ "resource": "https://other.invalid/mcp" }), "not about itself"),
        ("resource", json!({ "authorization_servers": ["http://issuer.invalid"] }), "needs HTTPS"),
        ("metadata", json!({ "issuer": "https://other.invalid" }), "claims to be"),
        ("metadata", json!({ "authorization_endpoint": "file:///bin/sh" }), "needs HTTPS"),
        ("metadata", json!({ "authorization_endpoint": "javascript:alert(1)" }), "needs HTTPS"),
        ("metadata", json!({ "token_endpoint": "http://issuer.invalid/token" }), "needs HTTPS"),
        ("metadata", json!({ "code_challenge_methods_supported": ["plain"] }), "PKCE"),
        ("metadata", json!({ "registration_endpoint": null }), "set `oauth`"),
    ] {
        site.control(json!({ "resource": {}, "metadata": {} }));
        site.control(json!({ kind: change }));
        assert_eq!(site.run("login far --no-open").expect(1, problem).out, "");
    }
    assert_eq!(site.count("registrations"), 0);
}

#[test]
fn connect_moves_a_server_that_it_can_log_in_to_and_no_other() {
    let site = Site::without_configuration();
    let entry = |path: &str| json!({ "type": "http", "url": format!("{}/{path}", site.origin) });
    let servers = json!({ "mcpServers": { "far": entry("mcp"), "old": entry("sse") } });
    site.project.put("../home/.claude.json", servers.to_string());
    site.control(json!({ "metadata": { "registration_endpoint": null } }));
    let plan = site.run("connect claude --gateway-only --dry-run");
    plan.expect(0, "far is left alone: its issuer registers no client");

    site.control(json!({ "metadata": {} }));
    let connected = site.run("connect claude --gateway-only --yes");
    connected
        .expect(0, "run `sharedos login far`")
        .expect(0, "old is left alone: its URL is one for the old HTTP");
    site.log_in().expect(0, "");
    site.run("call far.read {}").expect(0, "as ana");
}

#[test]
fn a_mistake_is_named_and_the_guides_tables_are_sound() {
    for (table, problem) in [
        ("command = 'x'\noauth = {}", "a `url`"),
        ("url = 'https://a.invalid'\ntoken_env = 'A'\noauth = {}", "no `token_env`"),
        ("url = 'https://a.invalid'\noauth = { client_secret_env = 'A' }", "needs a `client_id`"),
        ("url = 'https://a.invalid'\noauth = { client_secret = 'A' }", "client_secret_env"),
    ] {
        Project::new(&[]).configure(&format!("[servers.far]\n{table}")).expect(2, problem);
    }
    let site = Site::without_configuration();
    let tables = blocks(&page("docs/guides/logins.md"), "toml").concat();
    site.project
        .configure(&tables.replace("https://mcp.example.com", &site.origin))
        .expect(0, "Trusted");
    site.run("login trakcer").expect(2, "tracker");
}

#[test]
fn the_console_shows_a_login_and_ends_it() {
    let site = Site::logged_in();
    let console = crate::console::Console::start(site.command("console --no-open"));
    let (prefix, cookie) = console.enter();
    let page = |name| console.ask(&format!("GET {prefix}{name}"), &[&cookie], "");
    assert!(page("network").contains("logged in"));

    let own = format!("origin: http://{}", console.address);
    let posted = console.ask(&format!("POST {prefix}logout"), &[&cookie, &own], "server=far");
    let shown = console.follow(&posted, &prefix, &cookie);
    assert!(shown.contains("Logged out of far") && shown.contains("sharedos login far"), "{shown}");
    site.call("read").expect(1, "sharedos login far");
    eventually!(page("servers").contains("needs a login"));
}
