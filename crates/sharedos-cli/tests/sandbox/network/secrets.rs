//! A key stays outside, and goes only where its table and the grants say.

use super::*;

#[test]
fn the_key_reaches_its_host_and_is_nowhere_else() {
    let site = Site::with_secret("", &["get,post HOST"]);
    let script = format!(
        "curl -sS {WITH_KEY} URL/a?token=in-a''-query; curl -sS {WITH_KEY} -d data URL/b; echo; echo $API_TOKEN
         env; cat /proc/*/environ /proc/*/cmdline 2>&1 | tr -cd '[:print:]'; grep -rs TheReal''Key ~ /run/sharedos/net /tmp || true"
    );
    let ran = Ran::of(site.confined(&script).env("RUST_LOG", "trace"))
        .expect(0, "servedserved\nghp_sharedos");
    for seen in site.seen() {
        assert_eq!(seen["headers"]["authorization"], format!("Bearer {KEY}"));
    }
    let record = site.project.ok("audit --json") + &site.project.ok("log");
    assert!(![&ran.out, &ran.err, &record].iter().any(|text| text.contains(KEY)));
    assert!(!record.contains("in-a-query"));
    for line in ["get HOST/a", "use secrets:/api", "net.request  post HOST/b"] {
        assert!(record.contains(&site.fill(line)), "{line}: {record}");
    }
    let mut search = site.project.program("grep");
    assert_eq!(Ran::of(search.args(["-rl", KEY, "../state", "."])).out, "");
    assert_eq!(site.run("echo $API_TOKEN").out.trim(), ran.out.lines().nth(1).unwrap());
}

#[test]
fn a_placeholder_is_replaced_only_as_the_whole_credential_of_its_header_over_tls() {
    let site = Site::with_secret("query_keys = ['key']", &["get,post HOST"]);
    let shell = site.shell();
    let placeholder = shell.ok("printf %s $API_TOKEN");
    let key_in = |arguments: &str| {
        site.sent(&shell, arguments)["headers"]["authorization"].as_str().unwrap().to_owned()
    };
    assert_eq!(key_in("-H \"Authorization: $API_TOKEN\" URL"), KEY);
    assert_eq!(
        key_in("-u me:$API_TOKEN URL"),
        format!("Basic {}", STANDARD.encode(format!("me:{KEY}")))
    );
    assert_eq!(
        key_in("-u $API_TOKEN: URL"),
        format!("Basic {}", STANDARD.encode(format!("{KEY}:")))
    );
    assert_eq!(
        key_in(&format!("{WITH_KEY} http://localhost:PORT")),
        format!("Bearer {placeholder}")
    );

    let elsewhere = site.sent(
        &shell,
        "-H \"X-Api-Key: $API_TOKEN\" -A $API_TOKEN -d $API_TOKEN URL/$API_TOKEN?key=$API_TOKEN",
    );
    assert_eq!(elsewhere.to_string().matches(&placeholder).count(), 5);
    for foreign in [
        "-H 'Authorization: Bearer stranger' URL",
        "-H \"Authorization: Bearer x$API_TOKEN\" URL",
        &format!("{WITH_KEY} -H 'Authorization: Bearer stranger' URL"),
        "-u me:stranger URL",
        "-H 'x-goog-api-key: stranger' URL",
        "'URL/?a=1&k%65y=stranger'",
    ] {
        site.refused(&shell, foreign, "may hold only the placeholder in $API_TOKEN");
    }

    let other = Site::new(&[]);
    site.grant(&format!("get net:/localhost/{}", other.port));
    let url = format!("{WITH_KEY} http://localhost:{}", other.port);
    eventually!(site.curl(&shell, &url) == "served 200");
    assert_eq!(other.seen()[0]["headers"]["authorization"], format!("Bearer {placeholder}"));
}

#[test]
fn it_takes_use_and_a_grant_of_the_method_unless_the_table_says_any_request() {
    let site = Site::with_secret("", &["connect HOST"]);
    let shell = site.shell();
    site.sent(&shell, "-X PUT URL/package");
    site.refused(
        &shell,
        &format!("{WITH_KEY} -X PUT URL/package"),
        "sharedos grant agent:a put HOST/package",
    );
    site.refused(&shell, &format!("{WITH_KEY} URL/a"), "sharedos grant agent:a get HOST/a");

    let site = Site::new(&["connect HOST", "get HOST/a"]);
    site.configure("[secrets.api]\nfrom_env = 'API_KEY'\nenv = 'API_TOKEN'\nhosts = 'localhost:PORT'\nany_request = true");
    assert_eq!(site.run("echo ${API_TOKEN-unset}").out, "unset\n");
    let using = site.grant("use secrets:/api");
    let shell = site.shell();
    assert_eq!(
        site.sent(&shell, &format!("{WITH_KEY} -d x URL/b"))["headers"]["authorization"],
        format!("Bearer {KEY}")
    );
    site.project.ok(&format!("revoke {using}"));
    eventually!(
        site.curl(&shell, &format!("{WITH_KEY} URL/a"))
            .contains("sharedos grant agent:a use secrets:/api")
    );
}

#[test]
fn an_empty_source_sets_no_variable_and_leaves_the_tunnel_opaque() {
    let site = Site::with_secret("", &["connect HOST"]);
    let script = "echo ${API_TOKEN-unset}; curl -sSv -u me:login URL 2>&1 | grep issuer:";
    Ran::of(site.confined(script).env("API_KEY", " "))
        .expect(0, "unset")
        .expect(0, "The test's authority");
    site.run(script).expect(0, "SharedOS sandbox").expect(0, "other than the placeholder");
}

#[test]
fn an_echo_is_removed_and_an_answer_that_could_hide_one_is_refused() {
    let site = Site::with_secret("", &["get HOST"]);
    let shell = site.shell();
    let placeholder = shell.ok("printf %s $API_TOKEN");
    assert_eq!(
        site.curl(&shell, &format!("{WITH_KEY} URL/echo")),
        format!("Bearer {placeholder}  200")
    );
    let basic = STANDARD.encode(format!("me:{placeholder}"));
    assert_eq!(
        site.curl(&shell, "-u me:$API_TOKEN URL/echo"),
        format!("Basic {basic} me:{placeholder} 200")
    );
    assert!(
        site.curl(&shell, &format!("{WITH_KEY} -i URL/echo-header"))
            .contains(&format!("x-key: Bearer {placeholder}"))
    );

    assert!(
        site.curl(&shell, &format!("{WITH_KEY} --compressed -r 9-20 URL/gzip"))
            .contains("has encoded its answer")
    );
    let headers = &site.seen().pop().unwrap()["headers"];
    assert!(headers["accept-encoding"] == "identity" && headers["range"].is_null(), "{headers}");
    assert_eq!(site.curl(&shell, "--compressed URL/gzip"), " 200");
}

#[test]
fn a_stream_is_not_delayed() {
    let site = Site::with_secret("", &["get HOST"]);
    let curl = Dialogue::start(site.confined(&format!("curl -sSN {WITH_KEY} URL/events")));
    assert_eq!([curl.hear(), curl.hear()], ["data: first", ""]);
    site.project.put("../site/go-on", "");
    assert_eq!(curl.hear(), "data: second");
}

#[test]
fn a_command_runs_again_after_a_401_but_not_twice_in_a_minute_and_nothing_is_sent_twice() {
    let site = Site::new(&["get HOST"]);
    let (source, runs) = (site.project.path("../site/token"), site.project.path("../site/runs"));
    let script = format!("echo >> {0}; cat {1}", runs.display(), source.display());
    site.configure(&format!("[secrets.api]\ncommand = ['sh', '-c', {script:?}]\nenv = 'API_TOKEN'\nhosts = 'localhost:PORT'"));
    site.grant("use secrets:/api");
    let ask = |shell: &Shell| site.curl(shell, &format!("{WITH_KEY} URL"));

    fs::write(&source, "stale-1\r\n").unwrap();
    let shell = site.shell();
    fs::write(&source, "fresh-2\n").unwrap();
    assert_eq!(
        [ask(&shell), ask(&shell), ask(&shell)],
        ["bad credentials 401", "served 200", "served 200"]
    );
    assert_eq!((site.seen().len(), fs::read(&runs).unwrap().len()), (3, 2));

    fs::write(&source, "stale-3").unwrap();
    let shell = site.shell();
    (0..4).for_each(|_| assert_eq!(ask(&shell), "bad credentials 401"));
    assert_eq!(fs::read(&runs).unwrap().len(), 4);
}

#[test]
fn a_source_that_hangs_or_fails_is_named_and_costs_no_use() {
    for (script, problem) in [
        ("exec sleep 60", "no answer in 10 seconds"),
        ("echo $API_KEY >&2; exit 3", "exit status: 3"),
    ] {
        let site = Site::new(&["post HOST --uses 1"]);
        site.configure(&format!("[secrets.api]\ncommand = ['sh', '-c', '{script}']\nenv = 'API_TOKEN'\nhosts = 'localhost:PORT'"));
        site.grant("use secrets:/api");
        let ran = site
            .run(&format!("curl -sS {WITH_KEY} -d x URL; curl -sS -d x URL"))
            .expect(0, problem)
            .expect(0, "served");
        assert!(!ran.out.contains(KEY) && site.seen().len() == 1, "{ran:#?}");
    }
}

#[test]
fn nothing_is_sent_to_a_host_whose_certificate_cannot_be_verified() {
    let site = Site::with_secret("", &["get HOST"]);
    let script = format!("curl -sSk {WITH_KEY} URL");
    Ran::of(site.confined(&script).env_remove("SSL_CERT_FILE")).expect(0, "UnknownIssuer");
    // An agent could have written this one.
    site.project.put("ca.crt", site.project.text("../site/ca.pem"));
    Ran::of(site.confined(&script).env("SSL_CERT_FILE", site.project.path("ca.crt")))
        .expect(0, "UnknownIssuer");
    assert!(site.seen().is_empty());
    let mut by_node = site.confined(&script);
    by_node
        .env_remove("SSL_CERT_FILE")
        .env("NODE_EXTRA_CA_CERTS", site.project.path("../site/ca.pem"));
    Ran::of(&mut by_node).expect(0, "served");
}

#[test]
fn a_confined_server_gets_a_secret_as_a_command_does() {
    let site = Site::with_secret("", &[]);
    site.configure(&format!(
        "[servers.api]\ncommand = 'sh'\nargs = ['-c', 'curl -sS {WITH_KEY} URL >&2']"
    ));
    for grant in ["get HOST", "use secrets:/api"] {
        assert!(site.seen().iter().all(|seen| !seen.to_string().contains(KEY)));
        site.project.ok(&site.fill(&format!("grant service:api {grant}")));
        Ran::of(&mut site.as_the_owner(site.project.command("servers")));
    }
    assert_eq!(site.seen().pop().unwrap()["headers"]["authorization"], format!("Bearer {KEY}"));
}
