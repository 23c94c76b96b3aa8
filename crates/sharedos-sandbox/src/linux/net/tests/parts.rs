//! What the proxy makes of a request's parts, and of an answer's.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::json;

use super::*;
use crate::linux::net::echo::Echoes;
use crate::linux::net::graphql::mutated_fields;

const SECRET: &str = "ghp_abab0123";

fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(28),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn echoes() -> Echoes {
    let mut echoes = Echoes::default();
    echoes.add(SECRET, 4, "<placeholder>");
    echoes
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_echo_is_removed_wherever_the_stream_is_split(
        pieces in prop::collection::vec(prop::sample::select(&[SECRET, "ghp_ab", "g", "ghp_abab012", " ", "3", "\n"]), 0..12),
        size in 1..20_usize,
    ) {
        let (text, mut echoes) = (pieces.concat(), echoes());
        let mut passed: Vec<u8> = text.as_bytes().chunks(size).flat_map(|chunk| echoes.pass(chunk).into_owned()).collect();
        passed.extend(echoes.finish());
        prop_assert_eq!(String::from_utf8(passed).unwrap(), text.replace(SECRET, "<placeholder>"));
    }
}

#[test]
fn a_finished_event_is_not_delayed_and_what_is_held_tells_nothing_of_the_secret() {
    assert_eq!(&*echoes().pass(b"data: ghp_ab\n\n"), b"data: ghp_ab\n\n");
    assert_eq!(&*echoes().pass(b"a word"), b"a word");
    for guess in [b"x ghp_ab", b"x ghp_zz"] {
        assert_eq!(&*echoes().pass(guess), b"x ");
    }
}

#[test]
fn a_frame_keeps_its_length_and_is_not_held_past_its_end() {
    let long = [&[0x81, 126, 1, 0][..], &[b'g'; 256]].concat();
    let longer = [&[0x81, 127, 0, 0, 0, 0, 0, 1, 0, 0][..], &[b'g'; 1 << 16]].concat();
    let with_the_secret = [&[0x81, SECRET.len() as u8], SECRET.as_bytes()].concat();
    for size in [1, 3, 1000] {
        let mut echoes = echoes().in_frames();
        for frame in [b"\x81\x04ping".as_slice(), b"\x89\0", &long, &longer, &with_the_secret] {
            let passed: Vec<u8> =
                frame.chunks(size).flat_map(|chunk| echoes.pass(chunk).into_owned()).collect();
            assert_eq!(passed.len(), frame.len());
            assert_eq!(passed == frame, frame != with_the_secret);
        }
    }
}

#[test]
fn graphql_counts_as_a_query_only_if_nothing_else_can_be_in_it() {
    let fields = |query: &str| {
        mutated_fields(json!({ "query": query, "variables": {} }).to_string().as_bytes())
            .map(|fields| Vec::from_iter(fields).join(" "))
    };
    for (query, expected) in [
        ("{ viewer { login } }", Some("")),
        ("fragment F on U { id } query A { viewer { ...F } } # a comment", Some("")),
        ("{ __schema { mutationType { name } } }", Some("")),
        (
            "query A { a } mutation B { harmless: deleteRepository { id } addStar { id } }",
            Some("addStar deleteRepository"),
        ),
        ("mutation { ...F } fragment F on Mutation { deleteRepository { id } }", None),
        ("mutation { ... on Mutation { deleteRepository { id } } }", None),
        ("{ a } # \u{2028} mutation { deleteRepository { id } }", None),
        ("mutation { addStar { id } # \u{2028} deleteRepository { id }\n }", None),
        ("subscription { a }", None),
        ("{ a", None),
        (&"{ a ".repeat(50_000), None),
    ] {
        assert_eq!(fields(query).as_deref(), expected, "{query:.80}");
    }
    for body in [
        r#"{"query": "{ a }", "query": "mutation { b }"}"#,
        r#"{"query": "{ a }", "extensions": {"persistedQuery": {}}}"#,
        r#"[{"query": "{ a }"}]"#,
        r#"["{ a }", null, null]"#,
    ] {
        assert_eq!(mutated_fields(body.as_bytes()), None, "{body}");
    }
}

/// Where the laxest of servers would find `target`.
fn as_a_server_reads(target: &str) -> Vec<String> {
    let decode = |text: &str| {
        form_urlencoded::parse(text.as_bytes()).map(|(key, _)| key).collect::<String>()
    };
    let path = decode(&decode(target.split(['?', '#']).next().unwrap()));
    let mut place = Vec::new();
    for segment in path.split(['/', '\\']).map(|it| it.split(';').next().unwrap()) {
        match segment {
            "" | "." => {}
            ".." => drop(place.pop()),
            name => place.push(name.to_owned()),
        }
    }
    place
}

#[tokio::test]
async fn what_is_sent_is_what_was_judged() {
    let port = echo_server().await;
    let actor = Actor::holding(&[]).await;
    let open = Capability::descendants(&format!("{}/open", on_loopback(port)), ["get"]).unwrap();
    let grant =
        CapabilityGrant::for_context(GrantId::literal("open"), actor.process.context(), [open]);
    actor.grants.issue(grant).unwrap();
    actor.process.reload().await;
    let served = actor.serve().await;

    let pieces = &[
        "/open",
        "/open",
        "/a",
        "/admin",
        "/%6fpen",
        "/..",
        "/.",
        "/%2e%2e",
        "/.%2E",
        "/%252e%252e",
        "/",
        "%2F..",
        "%2fb",
        ";x",
        "/..;",
        "%5c..",
        "?q=/../",
        "#/..",
    ];
    let requests = (
        prop::sample::select(&["GET", "GET", "GET", "get", "POST", "TRACE"]),
        prop::sample::select(&["/open", "/open", "/admin", "/open%2F"]),
        prop::collection::vec(prop::sample::select(pieces), 0..4),
    );
    let (mut runner, mut peer) = (TestRunner::new(seeded()), Peer::to(served.proxy).await);
    let (mut sent, mut refused) = (0, 0);
    for _ in 0..600 {
        let (method, start, rest) = requests.new_tree(&mut runner).unwrap().current();
        let line = format!("{method} http://127.0.0.1:{port}{start}{} HTTP/1.1", rest.concat());
        let answer = peer.ask(&format!("{line}\r\n\r\n")).await;
        if !answer.starts_with("HTTP/1.1 200") {
            assert!(answer.contains("sharedos: "), "{line}: {answer}");
            refused += 1;
            continue;
        }
        let mut seen = answer.split("\r\n\r\n").nth(1).unwrap().split(' ');
        assert_eq!(seen.next(), Some("GET"), "{line}");
        let target = seen.next().unwrap();
        assert_eq!(as_a_server_reads(target).first().map(String::as_str), Some("open"), "{line}");
        assert!(target.starts_with("/open") && line.contains(target), "{line}: {target}");
        sent += 1;
    }
    assert!(sent > 50 && refused > 50, "{sent} {refused}");
}

#[tokio::test]
async fn plain_http_that_an_ordinary_proxy_carries_passes() {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = server.local_addr().unwrap().port();
    let served = Actor::holding(&[&on_loopback(port)]).await.serve().await;
    let exchange = async |headers: &str, half_closes: bool, answer: &str| {
        let mut inside = Peer::to(served.proxy).await;
        inside
            .send(&format!("PROPFIND http://127.0.0.1:{port}/a//b HTTP/1.1\r\n{headers}\r\n"))
            .await;
        if half_closes {
            inside.0.shutdown().await.unwrap();
        }
        let mut outside = Peer(BufReader::new(server.accept().await.unwrap().0));
        let seen = outside.message().await;
        outside.send(answer).await;
        (seen, inside.message().await, inside, outside)
    };

    let many: String = (0..120).map(|number| format!("X-{number}: 1\r\n")).collect();
    let odd = format!("HTTP/1.1 200 OK\r\n{many}X-Spaced : 1\r\nContent-Length: 2\r\n\r\nhi");
    let (seen, answer, ..) = exchange(&many, true, &odd).await;
    assert!(seen.starts_with("PROPFIND /a//b") && seen.contains("X-119"), "{seen}");
    assert!(
        answer.contains("X-119") && answer.contains("X-Spaced") && answer.ends_with("hi"),
        "{answer}"
    );

    let upgrade = "Connection: Upgrade\r\nUpgrade: chat\r\n";
    let (seen, answer, mut inside, mut outside) =
        exchange(upgrade, false, &format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}\r\n"))
            .await;
    assert!(seen.contains("Upgrade: chat") && answer.starts_with("HTTP/1.1 101"), "{seen}{answer}");
    inside.send("ping\r\n\r\n").await;
    assert_eq!(outside.message().await, "ping\r\n\r\n");

    let (_, answer, ..) = exchange("", false, "SSH-2.0-OpenSSH\r\n\r\n").await;
    assert!(
        answer.starts_with("HTTP/1.1 502") && answer.contains("not well-formed HTTP"),
        "{answer}"
    );
}
