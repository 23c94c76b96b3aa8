//! Arguments as resources.

use crate::client::*;
use crate::echo_server::EchoServer;
use crate::guides::{blocks, page};
use crate::project::*;

const MAIL: &str = "{ action = 'send', resource = 'mail:/{to:email}' }, \
    { action = 'copy', resource = 'mail:/{cc:email}', optional = true }";
const WEB: &str = "{ action = 'get', resource = 'web:/{url:url}' }";
const REPOS: &str = "{ action = 'write', resource = 'repos:/{owner}/{repo}' }";

struct Desk {
    client: Client,
    server: EchoServer,
    project: Project,
}

impl Desk {
    fn new(bindings: &str, rules: &str, grants: &[&str]) -> Self {
        let (server, project) = (EchoServer::start(), Project::new(&[]));
        let table = format!("{}requires = {{ echo = [{bindings}] }}\n{rules}", server.over_http());
        project.configure(&table).expect(0, "Trusted");
        for grant in ["call work:/tools"].iter().chain(grants) {
            project.ok(&format!("grant agent:a {grant}"));
        }
        Self { client: Client::new(&project), server, project }
    }

    /// The arguments that the server got.
    #[track_caller]
    fn allows(&mut self, arguments: Value) -> Value {
        assert_eq!(self.client.code("work__echo", arguments.clone()), "ok", "{arguments}");
        self.server.calls().pop().unwrap().parse::<Value>().unwrap()["params"]["arguments"].take()
    }

    #[track_caller]
    fn refuses(&mut self, code: &str, arguments: Value) {
        let calls_before = self.server.calls().len();
        assert_eq!(self.client.code("work__echo", arguments.clone()), code, "{arguments}");
        assert_eq!(self.server.calls().len(), calls_before);
    }

    #[track_caller]
    fn cannot_read(&mut self, arguments: Value) {
        self.refuses("invalid_tool_arguments", arguments);
    }
}

#[test]
fn mail_goes_only_to_granted_addresses() {
    let mut desk = Desk::new(MAIL, "", &["send mail:/corp.example"]);
    assert_eq!(desk.client.tools(), ["work__echo"]);
    assert_eq!(desk.allows(json!({ "to": "Bo@Corp.Example" })), json!({ "to": "bo@corp.example" }));
    for nobody in [json!(null), json!(""), json!([])] {
        desk.allows(json!({ "to": ["bo@corp.example", "o'x+y@corp.example"], "cc": nobody }));
        desk.cannot_read(json!({ "to": nobody }));
    }
    desk.refuses("no_matching_grant", json!({ "to": "bo@corp.example.evil.example" }));
    desk.refuses("no_matching_grant", json!({ "to": ["bo@corp.example", "x@evil.example"] }));

    let copied = json!({ "to": "bo@corp.example", "cc": "al@corp.example" });
    desk.refuses("no_matching_grant", copied.clone());
    desk.project.ok("grant agent:a copy mail:/corp.example/al");
    desk.allows(copied);
    desk.cannot_read(json!({ "to": "bo@corp.example", "CC": "x@evil.example" }));
    desk.cannot_read(json!({ "to": "bo@corp.example", "To": "x@evil.example" }));
    desk.cannot_read(json!({}));
}

#[test]
fn an_address_that_could_be_read_two_ways_is_refused() {
    let mut desk = Desk::new(MAIL, "", &["send mail:/"]);
    desk.allows(json!({ "to": "x@evil.example" }));
    for to in [
        "x@evil.example,bo@corp.example",
        "x@evil.example;bo@corp.example",
        "x@evil.example bo@corp.example",
        "x@evil.example@corp.example",
        "Bo <bo@corp.example>",
        "<bo@corp.example>",
        "bo@corp.example <x@evil.example>",
        "bo@corp.example\n",
        "bo@corp.example\r\nBcc: x@evil.example",
        "\"x@evil.example\"@corp.example",
        "bo(x)@corp.example",
        "x%evil.example@corp.example",
        "evil.example!x@corp.example",
        "=?utf-8?q?x=40evil.example?=@corp.example",
        "-oQ@corp.example",
        "bo@corp.example.",
        "bo@[127.0.0.1]",
        "bo@c\u{43e}rp.example",
        "\u{212a}im@corp.example",
        " bo@corp.example",
        "bo",
    ] {
        desk.cannot_read(json!({ "to": to }));
    }
    for to in
        [json!(1), json!({ "a": "bo@corp.example" }), json!([["bo@corp.example"]]), json!([""])]
    {
        desk.cannot_read(json!({ "to": to }));
    }
}

#[test]
fn a_url_is_its_host_its_port_and_its_path() {
    let rule = "[[deny]]\nname = 'no'\nresources = ['web:/all.example/admin', 'web:/bad.example']";
    let grants = ["get web:/docs.example/serde", "get web:/all.example", "get web:/bad.example"];
    let mut desk = Desk::new(WEB, rule, &grants);
    let sent = desk.allows(json!({ "url": "HTTPS://Docs.Example:443/serde/é/?key=s3cret#x" }));
    assert_eq!(sent["url"], "https://docs.example/serde/%C3%A9/?key=s3cret#x");
    desk.allows(json!({ "url": "http://all.example:8080" }));
    for url in
        ["https://docs.example/", "https://docs.example/Serde", "https://docs.example:444/serde"]
    {
        desk.refuses("no_matching_grant", json!({ "url": url }));
    }
    for url in ["https://all.example/%61dmin", "http://all.example/ADMIN/", "http://bad.example:81"]
    {
        desk.refuses("host_policy_denied", json!({ "url": url }));
    }
    let trail = desk.project.ok("audit --json");
    assert!(trail.contains(r#"["docs.example",":444","serde"]"#) && !trail.contains("s3cret"));
}

#[test]
fn a_url_that_could_be_read_two_ways_is_refused() {
    let mut desk = Desk::new(WEB, "", &["get web:/"]);
    desk.allows(
        json!({ "url": ["https://a.example/b%20c", "http://[::1]:81/", "http://127.0.0.1"] }),
    );
    let hosts = [
        "u@a.example",
        "@a.example",
        "a.example:x@b.example",
        "a.example\\@b.example",
        "a.example.",
        "a..example",
        "%61.example",
        "\u{430}.example",
        "a.example,b.example",
        "/a.example",
        "",
        "0x7f.1",
        "2130706433",
        "127.0.0.01",
        "[::ffff:7f00:1]",
        "[0::1]",
        "a.example:",
        "a.example:0443",
    ];
    for host in hosts {
        desk.cannot_read(json!({ "url": format!("https://{host}/") }));
    }
    let paths = [
        "a/../b",
        "./b",
        "a/..",
        "%2e%2E/b",
        ".%2e/b",
        "%252e%252e/b",
        "..;/b",
        "..%20/b",
        "a%2fb",
        "a%5Cb",
        "a\\b",
        "a//b",
        "/b",
        "a%00",
        "a%0d%0ab",
        "%c0%ae",
        "%u002e",
        ":444/b",
        "%3A444",
        "a\nb",
        "a\tb",
        "a https://b.example",
        "a,https://b.example",
    ];
    for path in paths {
        desk.cannot_read(json!({ "url": format!("https://a.example/{path}") }));
    }
    for url in [
        "file:///a",
        "ftp://a.example/",
        "a.example/b",
        "https:a.example",
        "https:a/?b://a",
        " https://a.example",
    ] {
        desk.cannot_read(json!({ "url": url }));
    }
}

#[test]
fn each_name_fills_one_segment_and_arrays_are_bounded() {
    let grants = ["write repos:/acme", "write repos:/123456789012345678901/a"];
    let mut desk = Desk::new(REPOS, "", &grants);
    let number = |text: &str| text.parse::<Value>().unwrap();
    desk.allows(json!({ "owner": "acme", "repo": ["a", 7, "50%"] }));
    desk.allows(json!({ "owner": number("123456789012345678901"), "repo": "a" }));
    desk.refuses(
        "no_matching_grant",
        json!({ "owner": number("123456789012345678902"), "repo": "a" }),
    );
    desk.refuses("no_matching_grant", json!({ "owner": ["acme", "other"], "repo": ["a", "b"] }));
    for repo in ["..", ".", "a/b", "a\\b", "..%2fb", "%61", " a", "a\n"] {
        desk.cannot_read(json!({ "owner": "acme", "repo": repo }));
    }
    for repo in [json!(1.0), json!(true), json!([null]), json!({})] {
        desk.cannot_read(json!({ "owner": "acme", "repo": repo }));
    }
    desk.allows(json!({ "owner": vec!["acme"; 31], "repo": vec!["a"; 33] }));
    desk.cannot_read(json!({ "owner": vec!["acme"; 32], "repo": vec!["a"; 32] }));
}

#[test]
fn an_amount_is_spent_for_each_item_and_cannot_be_left_out() {
    let refund =
        "{ action = 'refund', resource = 'orders:/{order}', amount = 'total', optional = true }";
    let mut desk = Desk::new(refund, "", &["refund orders:/"]);
    let mut grants = desk.project.json("grants");
    let grants = grants.as_array_mut().unwrap();
    grants.retain(|grant| grant.to_string().contains("orders"));
    desk.project.ok(&format!("revoke {}", grants[0]["id"]));
    grants[0]["id"] = json!("limited");
    grants[0]["constraints"]["maxAmount"] = json!(100);
    desk.project.put("grants.json", json!(grants).to_string());
    desk.project.ok("grants --import grants.json");

    for total in [json!(null), json!(-1), json!("lots"), json!([1]), json!("100e-2")] {
        desk.refuses("no_matching_grant", json!({ "order": 1, "total": total }));
    }
    desk.refuses("no_matching_grant", json!({ "order": 1 }));
    desk.refuses("grant_exhausted", json!({ "order": 1, "total": 100.01 }));
    desk.refuses("grant_exhausted", json!({ "order": [1, 1, 1], "total": 40 }));
    desk.cannot_read(json!({ "total": 1000 }));
    desk.cannot_read(json!({ "order": 1, "total": 1, "Total": 1000 }));

    desk.allows(json!({ "order": [1, 2], "total": 49.95 }));
    desk.allows(json!({ "order": 3, "total": "0.10" }));
    desk.refuses("grant_exhausted", json!({ "order": 3, "total": 0.01 }));
    desk.allows(json!({}));
}

#[test]
fn a_file_can_be_bound_beside_a_resource() {
    let bindings = format!("{MAIL}, {{ action = 'read', file = 'path', optional = true }}");
    let mut desk = Desk::new(&bindings, "", &["send mail:/"]);
    let attached = json!({ "to": "Bo@corp.example", "path": "README.md" });
    desk.allows(json!({ "to": "bo@corp.example" }));
    desk.refuses("no_matching_grant", attached.clone());
    desk.project.ok("grant agent:a read files:/");
    let path = desk.project.path("README.md").canonicalize().unwrap();
    assert_eq!(desk.allows(attached), json!({ "to": "bo@corp.example", "path": path }));
}

#[test]
fn a_grant_that_no_call_could_use_is_refused() {
    let mut desk = Desk::new(&format!("{MAIL}, {WEB}"), "", &["send mail:/"]);
    assert_eq!(desk.client.tools(), [""; 0]);
    for (grant, said) in [
        ("send male:/", "\"mail\""),
        ("sent mail:/", "\"send\""),
        ("send mail:/bo@corp.example", "DOMAIN/MAILBOX"),
        ("send mail:/Corp.example", "lower case"),
        ("send mail:/corp.example/bo/x", "no call can need"),
        ("get web:/https://docs.example", "HOST/PATH"),
    ] {
        desk.project.run(&format!("grant agent:a {grant}")).expect(2, said);
    }
}

#[test]
fn a_mistaken_binding_is_refused_or_withholds_the_server() {
    let server = EchoServer::start();
    let configure = |bindings: &str| {
        let project = Project::new(&[]);
        let table = format!("{}requires = {{ echo = [{bindings}] }}", server.over_http());
        (project.configure(&table), project)
    };
    let on = |resource: &str| format!("{{ action = 'get', resource = '{resource}' }}");
    for (resource, said) in [
        ("files:/{path}", "with `file`"),
        ("Files:/{path}", "a-z"),
        ("net:/{to}", "built in"),
        ("shell:/", "built in"),
        ("sharedos.messaging:/{to}", "built in"),
        ("work:/tools/{to}", "namespace of a server"),
        ("a:/x{to}", "one {ARGUMENT}"),
        ("a:/{to:phone}", "{ARGUMENT:email}"),
        ("a:/{url:url}/x", "put it last"),
    ] {
        configure(&on(resource)).0.expect(2, said);
    }
    configure("{ action = 'read', file = 'path', resource = 'a:/' }").0.expect(2, "either");

    for (bindings, said) in [
        (on("a:/{too}"), "no argument"),
        ("{ action = 'get', resource = 'a:/', amount = 'sum' }".to_owned(), "no argument"),
        (on("a:/{to}/{to:email}"), "in two ways"),
    ] {
        configure(&bindings).1.run("servers").expect(0, said);
    }
}

#[test]
fn the_manuals_bindings_make_their_namespaces() {
    let (project, manual) = (Project::empty(), page("docs/reference/mcp.md"));
    let table = blocks(&manual, "toml").into_iter().find(|it| it.contains("send_mail")).unwrap();
    let server = EchoServer::start().over_http();
    project.put("desk.toml", format!("owner = 'human:ana'\n{server}{table}"));
    for grant in
        ["send mail:/corp.example", "write repos:/a", "get web:/docs.rs", "refund orders:/"]
    {
        project.ok(&format!("grant agent:coder {grant} --config desk.toml"));
    }
}

#[test]
fn a_rule_reads_an_address_as_the_server_will_get_it() {
    let rule = "[[deny]]\nname = 'not-the-chief'\ntools = ['work.echo']\n\
        unless_arguments = { properties = { to = { not = { const = 'ceo@corp.example' } } } }";
    let mut desk = Desk::new(MAIL, rule, &["send mail:/corp.example"]);
    assert_eq!(desk.allows(json!({ "to": "BO@corp.example" }))["to"], "bo@corp.example");
    desk.refuses("host_policy_denied", json!({ "to": "CEO@Corp.example" }));
}

#[test]
fn a_request_that_names_no_call_gets_no_unbounded_amount() {
    let refund = "{ action = 'refund', resource = 'orders:/{to}', amount = 'total' }";
    let Desk { project, .. } = &Desk::new(refund, "", &["request sharedos:/escalation"]);
    let needs = json!([{ "resource": "orders:/1", "actions": ["refund"] }]);
    project.call("sharedos.escalate", json!({ "reason": "Just 5", "needs": needs })).expect(0, "");
    let approve = format!("approve {}", project.pending());
    project.run(&approve).expect(2, "--amount");
    project.run(&format!("{approve} --for 1h")).expect(2, "--amount");
    project.ok(&format!("{approve} --for 1h --amount 5"));
}
