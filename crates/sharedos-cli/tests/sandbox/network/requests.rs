//! Grants and rules on a request's method and path.

use super::*;

const ASKS: &str =
    "[[deny]]\nname = 'writes'\nask = true\nactions = ['post']\nresources = ['HOST']";

#[test]
fn each_method_needs_its_action_on_the_path_by_the_proxy_and_by_a_forwarded_port() {
    let site = Site::new(&["get HOST/open", "put HOST/open/file --exact"]);
    let shell = site.shell();
    for way in ["", "--noproxy ''"] {
        site.sent(&shell, &format!("{way} URL/open/a%20b/"));
        site.sent(&shell, &format!("{way} -I URL/%6Fpen"));
        site.sent(&shell, &format!("{way} -X PUT http://localhost:PORT/open/file"));
        site.refused(
            &shell,
            &format!("{way} URL/opened"),
            "sharedos grant agent:a get HOST/opened",
        );
        site.refused(
            &shell,
            &format!("{way} -X PUT URL/open/file/b"),
            "put on HOST/open/file/b is refused",
        );
        site.refused(&shell, &format!("{way} -X DELETE URL/open/file"), "no_matching_grant");
        site.refused(&shell, &format!("{way} -X TRACE URL/open"), "only GET, HEAD");
    }
    site.refused(&shell, "-H 'Accept: application/json' 'URL/$(id)'", "get 'HOST/$(id)'");
    // Both go over one connection.
    let answers = site.curl(&shell, "-L URL/open URL/admin");
    assert!(answers.starts_with("served 200") && answers.ends_with(" 403"), "{answers}");

    site.project.run(&site.fill("check get HOST/open/a --as agent:a")).expect(0, "allowed");
    site.project
        .run(&site.fill("check post HOST/open --as agent:a"))
        .expect(3, "no_matching_grant");
    site.project
        .run(&format!("approve {} --always", site.project.pending()))
        .expect(2, "give a time");
}

#[test]
fn a_broad_grant_opens_no_private_port() {
    let site = Site::new(&["get net:/", "post HOST/a"]);
    let shell = site.shell();
    site.sent(&shell, "-d x URL/a");
    site.refused(&shell, "URL/a", "sharedos grant agent:a get HOST/a");
    site.refused(&shell, "--noproxy '' https://127.0.0.1:PORT/a", "get net:/127.0.0.1/PORT/a");
}

#[test]
fn the_name_in_tls_and_the_host_must_be_those_of_the_connection() {
    let site = Site::new(&["get HOST"]);
    let shell = site.shell();
    site.sent(&shell, "-H 'Host: LOCALhost:PORT' URL");
    for trick in [
        "-H 'Host: api.example.test:PORT' URL",
        "-H 'Host: localhost' URL",
        "-H Host: URL",
        "--request-target https://api.example.test/ URL",
        "-k --noproxy '*' --connect-to ::localhost:PORT -H 'Host: localhost:PORT' https://api.example.test",
    ] {
        site.refused(&shell, trick, "must both be those of localhost:PORT");
    }
    assert_eq!(
        site.sent(&shell, "-H 'Connection: host' URL")["headers"]["host"],
        site.fill("localhost:PORT")
    );
    assert_eq!(site.curl(&shell, "--http2 URL/moved -w '%{http_version} %{http_code}'"), "1.1 302");
}

#[test]
fn a_path_with_two_readings_is_refused_where_a_path_decides() {
    let site = Site::new(&["connect HOST"]);
    let unclear = [
        "a/../admin",
        "a/%2e%2e/admin",
        "a%2F..%2Fadmin",
        "/admin",
        "admin;x",
        "a%5C..%5Cadmin",
        "%2561dmin",
    ];
    let shell = site.shell();
    for path in unclear {
        site.sent(&shell, &format!("'URL/{path}'"));
    }

    site.configure("[[deny]]\nname = 'admin'\nresources = ['HOST/admin']");
    let shell = site.shell();
    for path in unclear {
        site.refused(&shell, &format!("'URL/{path}'"), "more than one way");
    }
    for path in ["admin", "ADMIN/", "%61dmin/a", "admin%2Fusers"] {
        site.refused(&shell, &format!("URL/{path}"), "The rule admin forbids it");
    }
    for trick in [
        "-H 'X-HTTP-Method-Override: DELETE' URL",
        "-H 'X-Original-Url: /admin' URL",
        "URL/?_method=PUT",
    ] {
        site.refused(&shell, trick, "cannot override");
    }
    assert_eq!(site.sent(&shell, "-d x URL/@acme%2fsite")["line"], "POST /@acme%2fsite");
}

#[test]
fn ten_racing_posts_under_three_uses_send_three() {
    let site = Site::new(&["post HOST --uses 3"]);
    let ran = site.run("for n in $(seq 10); do curl -sS -d $n URL/orders & done; wait");
    assert_eq!((site.seen().len(), ran.out.matches("grant_exhausted").count()), (3, 7), "{ran:#?}");

    // A process pays once for a connection, whatever it sends over that.
    let site = Site::with_secret("any_request = true", &["connect HOST --uses 1"]);
    let post = format!("curl -fsS {WITH_KEY} -d x URL");
    site.run(&format!("{post}; {post}; {post}")).expect(0, "servedservedserved");
    site.run(&post).expect(7, "");
}

#[test]
fn a_request_that_asks_waits_and_is_approved_exactly() {
    let site = Site::with_secret(ASKS, &["post HOST"]);
    let post = |body: &str| {
        site.confined(&format!("curl -sS {WITH_KEY} -d {body} URL/pulls?draft=1; echo"))
    };
    let held = Dialogue::start(post("first"));
    let request = site.pending();
    let arguments = &request["call"]["arguments"];
    assert_eq!(request["call"]["tool"], "net.request");
    assert_eq!(
        [&arguments["method"], &arguments["url"], &arguments["secret"], &arguments["body"]],
        ["POST", &site.fill("URL/pulls?draft=1"), "api", "first"]
    );
    assert!(!request.to_string().contains(KEY) && site.seen().is_empty());
    site.project.ok(&format!("approve {}", site.project.pending()));
    assert_eq!(held.hear(), "served");

    let held = Dialogue::start(post("first"));
    site.pending();
    site.project.ok(&format!("reject {} --reason 'not twice'", site.project.pending()));
    assert!(held.hear().contains("not twice"));

    site.wait_for_approvals("0s");
    Ran::of(&mut post("second"))
        .expect(0, "Try again after: sharedos approve")
        .expect(0, "A request is pending");
    site.project.ok(&format!("approve {}", site.project.pending()));
    Ran::of(&mut post("third")).expect(0, "sharedos approve");
    Ran::of(&mut post("second")).expect(0, "served");
    assert_eq!(Vec::from_iter(site.seen().iter().map(|seen| &seen["body"])), ["first", "second"]);
}

#[test]
fn a_grant_can_test_the_arguments_and_rules_see_the_tool_of_the_process() {
    let schema = r#"'{"required": ["body"], "properties": {"body": {"const": "small"}}}'"#;
    let site = Site::new(&[&format!("post HOST --if-arguments {schema}"), "put HOST"]);
    let shell = site.shell();
    site.sent(&shell, "-d small URL");
    site.refused(&shell, "-d large URL", "no_matching_grant");
    site.refused(&shell, "-d small -H 'Content-Encoding: gzip' URL", "no_matching_grant");
    site.sent(&shell, "-X PUT URL");

    site.configure("[[deny]]\nname = 'offline'\ntools = ['shell.run']\nactions = ['connect']");
    site.run("curl -sS -X PUT URL").expect(0, "The rule offline forbids it");
    site.project.run(&site.fill("check put HOST --as agent:a")).expect(3, "offline");
}

#[test]
fn graphql_needs_get_for_queries_and_post_on_each_mutation() {
    let site =
        Site::with_secret("graphql = '/graphql'", &["get HOST", "post HOST/graphql/addStar"]);
    let shell = site.shell();
    let post = |query: &str, path: &str| {
        format!(
            "{WITH_KEY} -H 'Content-Type: application/json' -d '{}' URL/{path}",
            json!({ "query": query })
        )
    };
    site.sent(&shell, &post("{ viewer { login } }", "graphql"));
    site.sent(&shell, &post("mutation { addStar { id } }", "graphql"));
    let both = post("mutation { addStar { id } deleteRepository { id } }", "graphql");
    site.refused(&shell, &both, "post HOST/graphql/deleteRepository");
    for unclear in [
        post("{", "graphql"),
        post("{ a }", "graphql?query=x"),
        post("{ a }", "graphql/addStar"),
        post("{ a }", "GraphQL"),
    ] {
        site.refused(&shell, &unclear, "would need every mutation");
    }
    site.grant("post HOST/graphql");
    eventually!(site.curl(&shell, &post("{", "graphql")).ends_with(" 200"));
}

/// Opens a WebSocket, and then passes lines both ways.
fn websocket(site: &Site) -> Dialogue {
    site.project.put(
        "client.py",
        site.fill(
            r#"
import os, socket, ssl, sys, threading
link = ssl.create_default_context().wrap_socket(socket.create_connection(("localhost", PORT)), server_hostname="localhost")
key = os.environ.get("API_TOKEN", "")
link.sendall(f"GET /socket HTTP/1.1\r\nHost: localhost:PORT\r\nAuthorization: {key}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: a\r\n\r\n".encode())
lines = link.makefile()
status = lines.readline()
while lines.readline().strip(): pass
print(status.split()[1], flush=True)
for line in sys.stdin:
    try:
        if line == "read\n":
            open("private").read()
        link.sendall(line.encode())
        print(lines.readline().strip() or "closed", flush=True)
    except OSError:
        print("closed", flush=True)
"#,
        ),
    );
    Dialogue::start(site.confined("python3 client.py"))
}

fn ask(socket: &Dialogue, line: &str) -> String {
    socket.say(line);
    socket.hear()
}

#[test]
fn a_label_closes_a_websocket_under_a_rule_on_the_tool() {
    let rules = "[[label]]\nname = 'private'\nresources = ['files:/private']\n\
                 [[deny]]\nname = 'after'\nafter = ['private']\ntools = ['net.request']";
    let site = Site::new(&["connect HOST"]);
    site.project.configure(rules).expect(0, "");
    site.project.put("private", "");
    let socket = websocket(&site);
    assert_eq!(
        [socket.hear(), ask(&socket, "ping"), ask(&socket, "read")],
        ["101", "ping", "closed"]
    );
}

#[test]
fn a_revocation_or_a_label_closes_an_open_websocket() {
    let rules = "[[label]]\nname = 'private'\nresources = ['files:/private']\n\
                 [[deny]]\nname = 'after'\nafter = ['private']\nactions = ['websocket']";
    let site = Site::with_secret(rules, &["get HOST"]);
    site.project.put("private", "");
    assert_eq!(websocket(&site).hear(), "403");

    let granted = site.grant("websocket HOST/socket --uses 1");
    let socket = websocket(&site);
    assert_eq!([socket.hear(), ask(&socket, "ping")], ["101", "ping"]);
    let echoed = ask(&socket, "key");
    assert!(echoed.starts_with("ghp_sharedos") && echoed.len() == KEY.len() + 3, "{echoed}");
    site.project.ok(&format!("revoke {granted}"));
    eventually!(ask(&socket, "ping") == "closed");

    site.grant("websocket HOST/socket");
    let socket = websocket(&site);
    assert_eq!(
        [socket.hear(), ask(&socket, "ping"), ask(&socket, "read")],
        ["101", "ping", "closed"]
    );
}

#[test]
fn a_tunnel_is_closed_once_its_requests_have_to_be_decided() {
    let site = Site::new(&["connect HOST"]);
    let socket = websocket(&site);
    assert_eq!([socket.hear(), ask(&socket, "ping")], ["101", "ping"]);
    site.configure(
        "[[deny]]\nname = 'files'\nactions = ['get', 'delete']\nexcept_resources = ['shell:/']",
    );
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(ask(&socket, "ping"), "ping");
    site.configure("[[deny]]\nname = 'admin'\nresources = ['HOST/admin']");
    eventually!(ask(&socket, "ping") == "closed");
}

#[test]
fn a_request_raises_labels_and_is_not_refused_by_its_own() {
    let site = Site::new(&["get,post HOST"]);
    site.configure(
        "[[label]]\nname = 'untrusted'\nresources = ['HOST/issues']\n\
         [[deny]]\nname = 'after'\nafter = ['untrusted']\nactions = ['post']",
    );
    let shell = site.shell();
    site.sent(&shell, "-d x URL/pulls");
    site.sent(&shell, "-d x URL/issues");
    site.refused(&shell, "-d x URL/pulls", "The rule after forbids it");
    site.sent(&shell, "URL/pulls");
}

#[test]
fn large_bodies_pass_whole_in_bounded_memory() {
    let site = Site::with_secret(
        "",
        &["get,post HOST", "put HOST --if-arguments '{\"required\": [\"bodyDigest\"]}'"],
    );
    let shell = site.shell();
    assert_eq!(
        shell.ok(&site.fill(&format!("curl -sS {WITH_KEY} URL/large | wc -c"))).trim(),
        (200 << 20).to_string()
    );
    for method in ["POST", "PUT"] {
        shell.ok(&site.fill(&format!(
            "head -c 200M /dev/zero | curl -fsS {WITH_KEY} -X {method} -T - URL/up"
        )));
        assert_eq!(site.seen().pop().unwrap()["size"], 200 << 20);
    }
    let status = fs::read_to_string(format!("/proc/{}/status", shell.0.supervisor.0.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<u32>().unwrap() < 150 << 10, "{peak}");
}

#[test]
fn an_answer_may_end_with_its_connection_unless_it_states_a_length() {
    let site = Site::new(&["get HOST"]);
    site.run("curl -sS URL/until-closed").expect(0, "served");
    assert_ne!(site.run("curl -sS URL/cut-short").status, 0);
}
