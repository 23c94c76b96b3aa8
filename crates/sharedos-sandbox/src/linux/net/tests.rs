//! Only servers that a test started on loopback are dialled. Other addresses are only decided.
#![allow(clippy::unwrap_used, clippy::panic)]

mod parts;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sharedos_kernel::{Kernel, Process};
use sharedos_net::{Destination, Host, is_public};
use sharedos_ports::{
    AccessContext, Capability, CapabilityGrant, GrantId, GrantSet, GrantSource, GrantSourceError,
    Timestamp,
};
use sharedos_store::{MemoryAudit, MemoryEscalations, MemoryGrants};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::dial::Traffic;
use super::gate::{Gate, Route};
use super::inside::MAX_HEAD_BYTES;
use super::slots::MAX_CONNECTIONS;
use super::splice::SILENCE;
use super::{Loopback, Network, NetworkSettings};
use crate::SandboxOptions;
use crate::linux::barrier::Barrier;

/// Ends a test that would otherwise hang.
const GIVE_UP: Duration = Duration::from_secs(30);

struct Actor {
    process: Process,
    grants: Arc<MemoryGrants>,
    audit: Arc<MemoryAudit>,
    requests: Arc<MemoryEscalations>,
    is_down: Arc<AtomicBool>,
    /// The owner's own proxy, if there is to be one.
    proxy: &'static str,
}

/// With no loopback of its own here, a free port stands for the one inside.
struct FreePorts(mpsc::UnboundedSender<(u16, SocketAddr)>);

#[sharedos_ports::async_trait]
impl Loopback for FreePorts {
    async fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        self.0.send((port, listener.local_addr()?)).unwrap();
        Ok(listener)
    }

    async fn connect(&self, _: u16) -> io::Result<TcpStream> {
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}

/// Grants that can be made unavailable.
struct Switched(Arc<MemoryGrants>, Arc<AtomicBool>);

#[sharedos_ports::async_trait]
impl GrantSource for Switched {
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        if self.1.load(Ordering::SeqCst) {
            return Err(GrantSourceError::Unavailable("the store is down".into()));
        }
        self.0.load(context).await
    }
}

impl Actor {
    async fn holding(resources: &[&str]) -> Self {
        let (grants, audit) = (Arc::<MemoryGrants>::default(), Arc::<MemoryAudit>::default());
        let (actor, owner) = ("agent:a".parse().unwrap(), "human:ana".parse().unwrap());
        let context = AccessContext::new("t".parse().unwrap(), actor, owner, "p".parse().unwrap());
        for resource in resources {
            grants.issue(grant_on(resource, &context)).unwrap();
        }
        let requests = Arc::<MemoryEscalations>::default();
        let is_down = Arc::<AtomicBool>::default();
        let builder = Kernel::builder(Switched(grants.clone(), is_down.clone()), audit.clone());
        let kernel = builder.escalation_sink(requests.clone()).build().unwrap();
        let process = kernel.start_process(context, "test").await.unwrap();
        Self { process, grants, audit, requests, is_down, proxy: "" }
    }

    fn settings(&self) -> Arc<NetworkSettings> {
        let mut options = SandboxOptions::new(std::env::temp_dir());
        options.never_dial =
            vec![("DB.test".to_owned(), 5432), ("/run/postgresql".to_owned(), 5433)];
        let mut settings = NetworkSettings::new(&options);
        settings.proxies =
            hyper_util::client::proxy::matcher::Matcher::builder().all(self.proxy).build_lossy();
        settings.into()
    }

    async fn set_outage(&self, is_down: bool) {
        let epoch = self.process.epoch();
        self.is_down.store(is_down, Ordering::SeqCst);
        self.process.changed_from(epoch).await;
    }

    fn grant(&self, resource: &str) {
        self.grants.issue(grant_on(resource, self.process.context())).unwrap();
    }

    fn revoke(&self, resource: &str) {
        let namespace = &self.process.context().namespace_id;
        assert!(self.grants.revoke(namespace, &id_for(resource), Timestamp::now()));
    }

    /// Ends the process, and gives each recorded resource with the reason, if it was refused.
    async fn record(&self) -> Vec<String> {
        self.process.finish(Some(0)).await;
        let mut lines = Vec::new();
        for event in self.audit.events() {
            match (&event.resource, &event.reason) {
                (Some(resource), Some(reason)) => lines.push(format!("{resource} {reason}")),
                (Some(resource), None) => lines.push(resource.to_string()),
                (None, _) => {}
            }
        }
        lines
    }

    /// Decides `host` and `port` without dialling. Gives the number of addresses that could be
    /// dialled or the refusal, and the names that were looked up.
    async fn decide(&self, host: &str, port: u16) -> (Result<usize, String>, Vec<String>) {
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let log = asked.clone();
        let resolver = move |name: &str| {
            log.lock().push(name.to_owned());
            let addresses: &[&str] = match name {
                "public.test" => &["203.0.113.7"],
                "mixed.test" => &["10.0.0.5", "203.0.113.7"],
                "inner.test" => &["::ffff:10.0.0.5"],
                "db.test" | "alias.test" => &["203.0.113.9"],
                "unknown.test" => return Err(io::ErrorKind::NotFound.into()),
                _ => &["127.0.0.1"],
            };
            Ok(addresses.iter().map(|address| address.parse().unwrap()).collect())
        };
        let gate =
            Gate::new(Barrier::of_process_alone(&self.process), self.settings(), &[], resolver);
        let destination = Destination { host: Host::parse(host).unwrap(), port };
        let decided = spawn_blocking(move || match gate.route_to(&destination)? {
            Route::Tunnel(passage) => gate.ways_for(&passage, Traffic::Any),
            Route::Inside => panic!("it is not a tunnel"),
        });
        let decided = decided.await.unwrap();
        let asked = asked.lock().clone();
        (decided.map(|passages| passages.len()).map_err(|refusal| refusal.to_string()), asked)
    }

    async fn serve(&self) -> Served {
        self.serve_with_patience(GIVE_UP).await
    }

    async fn serve_with_patience(&self, patience: Duration) -> Served {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = listener.local_addr().unwrap();
        let (announce, brought_inside) = mpsc::unbounded_channel();
        let barrier = Barrier::with_patience(&self.process, patience, Vec::new());
        let network = Network { barrier, settings: self.settings(), optional: Vec::new() };
        let (ready, is_ready) = oneshot::channel();
        let on_ready = || ready.send(()).unwrap();
        let task = tokio::spawn(network.serve(listener, Arc::new(FreePorts(announce)), on_ready));
        is_ready.await.unwrap();
        Served { proxy, brought_inside, task }
    }
}

fn id_for(resource: &str) -> GrantId {
    resource.replace(['/', ':'], "-").parse().unwrap()
}

fn grant_on(resource: &str, context: &AccessContext) -> CapabilityGrant {
    let capability = Capability::descendants(resource, ["connect", "request"]).unwrap();
    CapabilityGrant::for_context(id_for(resource), context, [capability])
}

struct Served {
    proxy: SocketAddr,
    brought_inside: mpsc::UnboundedReceiver<(u16, SocketAddr)>,
    task: JoinHandle<()>,
}

impl Served {
    async fn tunnel_to(&self, port: u16) -> Peer {
        let mut peer = Peer::to(self.proxy).await;
        let answer = peer.ask(&format!("CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\n")).await;
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
        peer
    }
}

/// One end of a connection.
struct Peer(BufReader<TcpStream>);

impl Peer {
    async fn to(address: SocketAddr) -> Self {
        Self(BufReader::new(TcpStream::connect(address).await.unwrap()))
    }

    async fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    /// A head and its body, or as much as came before the connection closed.
    async fn message(&mut self) -> String {
        let mut text = String::new();
        while !text.ends_with("\r\n\r\n") {
            let line = timeout(GIVE_UP, self.0.read_line(&mut text)).await.unwrap();
            if line.unwrap_or(0) == 0 {
                return text;
            }
        }
        let lower = text.to_lowercase();
        let length = lower.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = (&mut self.0).take(length.map_or(0, |length| length.parse().unwrap()));
        timeout(GIVE_UP, body.read_to_string(&mut text)).await.unwrap().unwrap();
        text
    }

    async fn ask(&mut self, request: &str) -> String {
        self.send(request).await;
        self.message().await
    }

    async fn is_echoed(&mut self) -> bool {
        self.ask("ping\r\n\r\n").await.ends_with("ping\r\n\r\n")
    }
}

/// Starts a server that answers each message with that message as a body. Gives its port.
async fn echo_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(echo(Peer(BufReader::new(stream))));
        }
    });
    port
}

async fn echo(mut peer: Peer) {
    loop {
        let message = peer.message().await;
        if message.is_empty() {
            return;
        }
        let length = message.len();
        peer.send(&format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n{message}")).await;
    }
}

fn on_loopback(port: u16) -> String {
    format!("net:/127.0.0.1/{port}")
}

#[test]
fn a_host_has_one_spelling() {
    for (canonical, spellings) in [
        ("example.test", "Example.TEST example.test. ex%61mple.test"),
        ("xn--bcher-kva.test", "bücher.test XN--BCHER-KVA.test"),
        ("localhost", "LOCALHOST localhost."),
        ("127.0.0.1", "127.1 0x7f.0.0.1 0177.0.0.1 2130706433 127.0.0.1. [::ffff:7f00:1]"),
        ("2001:db8::1", "[2001:DB8:0::0001] 2001:db8::1"),
    ] {
        for spelling in spellings.split(' ') {
            assert_eq!(Host::parse(spelling).unwrap().to_string(), canonical, "{spelling}");
        }
    }
    let too_long = "a.".repeat(127) + "a";
    for text in ["", ".", "a..b", "a..", "*.a", "a/b", "a$b", "1.2.3.256", "[::1%lo]", &too_long] {
        assert_eq!(Host::parse(text), None, "{text}");
    }
}

#[test]
fn only_addresses_of_the_internet_are_public() {
    let others = "0.0.0.0 0.1.2.3 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 172.31.255.255
        192.168.0.1 169.254.0.1 100.64.0.0 100.127.255.255 192.0.0.1 198.19.0.1 224.0.0.1
        255.255.255.255 :: ::1 fe80::1 fec0::1 fc00::1 fd00::1 ff02::1 ::10.0.0.1 2001::1
        64:ff9b:1::1 2002:a00:1::1";
    let public = "203.0.113.7 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0
        223.255.255.255 2001:db8::1 2002:cb00:7107::1";
    for (addresses, expected) in [(others, false), (public, true)] {
        for text in addresses.split_whitespace() {
            let mut forms = vec![text.to_owned()];
            if !text.contains(':') {
                forms.extend([format!("::ffff:{text}"), format!("64:ff9b::{text}")]);
            }
            for form in forms {
                assert_eq!(is_public(form.parse::<IpAddr>().unwrap()), expected, "{form}");
            }
        }
    }
}

#[tokio::test]
async fn a_name_is_resolved_once_and_only_after_it_is_allowed() {
    let actor = Actor::holding(&["net:/public.test/443"]).await;
    assert_eq!(actor.decide("Public.test.", 443).await, (Ok(1), vec!["public.test".to_owned()]));
    for (host, port) in [("public.test", 80), ("data.public.test", 443)] {
        let (decided, asked) = actor.decide(host, port).await;
        let cure = format!("sharedos grant agent:a connect net:/{host}/{port}");
        assert!(decided.unwrap_err().ends_with(&cure));
        assert!(asked.is_empty());
    }
}

#[tokio::test]
async fn a_private_address_needs_a_capability_that_names_it_and_its_port() {
    let broad = Actor::holding(&["net:/", "net:/10.0.0.5", "net:/inner.test/80"]).await;
    for host in ["inner.test", "10.0.0.5"] {
        let refusal = broad.decide(host, 80).await.0.unwrap_err();
        assert!(refusal.ends_with("sharedos grant agent:a connect net:/10.0.0.5/80"), "{refusal}");
    }
    assert!(broad.decide("localhost", 80).await.0.unwrap_err().ends_with("net:/localhost/80"));
    assert_eq!(broad.decide("mixed.test", 80).await.0, Ok(1));
    assert!(broad.record().await.contains(&"net:/10.0.0.5/80 private_address".to_owned()));

    let named = Actor::holding(&["net:/", "net:/10.0.0.5/80", "net:/localhost/80"]).await;
    assert_eq!(named.decide("inner.test", 80).await.0, Ok(1));
    assert_eq!(named.decide("mixed.test", 80).await.0, Ok(2));
    assert_eq!(named.decide("localhost", 80).await, (Ok(2), Vec::new()));
    assert!(named.decide("inner.test", 81).await.0.is_err());
    assert!(named.decide("loop.test", 80).await.0.is_err());
}

#[tokio::test]
async fn the_owners_proxy_opens_no_private_address_and_no_unnamed_host_that_does_not_resolve() {
    let proxy = "http://127.0.0.1:1";
    let broad = Actor { proxy, ..Actor::holding(&["net:/"]).await };
    assert_eq!(broad.decide("public.test", 443).await.0, Ok(1));
    for host in ["inner.test", "mixed.test", "unknown.test"] {
        assert!(broad.decide(host, 443).await.0.unwrap_err().contains("private_address"), "{host}");
    }
    let named = Actor { proxy, ..Actor::holding(&["net:/unknown.test"]).await };
    assert_eq!(named.decide("unknown.test", 443).await.0, Ok(1));
    assert!(
        Actor::holding(&["net:/unknown.test"]).await.decide("unknown.test", 443).await.0.is_err()
    );
}

#[tokio::test]
async fn no_grant_opens_the_store() {
    let held = ["net:/", "net:/db.test/5432", "net:/localhost/5433", "net:/127.0.0.2/5433"];
    let actor = Actor::holding(&held).await;
    for (host, port) in [
        ("db.test", 5432),
        ("alias.test", 5432),
        ("[::ffff:203.0.113.9]", 5432),
        ("localhost", 5433),
        ("127.0.0.2", 5433),
    ] {
        assert!(actor.decide(host, port).await.0.unwrap_err().contains("store_address"), "{host}");
    }
    assert_eq!(actor.decide("db.test", 443).await.0, Ok(1));
    assert_eq!(actor.decide("public.test", 5432).await.0, Ok(1));
    assert!(actor.record().await.contains(&"net:/alias.test/5432 store_address".to_owned()));
}

#[tokio::test]
async fn each_request_of_a_kept_connection_is_decided() {
    let (granted, other) = (echo_server().await, echo_server().await);
    let actor = Actor::holding(&[&on_loopback(granted)]).await;
    let served = actor.serve().await;
    let mut peer = Peer::to(served.proxy).await;
    let post_to = |port: u16| {
        format!(
            "POST http://127.0.0.1:{port}/a?b HTTP/1.1\r\nHost: other.test\r\nX-Kept: 1\r\n\
             Proxy-Authorization: hop\r\nConnection: x-one\r\nX-One: hop\r\n\
             Content-Length: 4\r\n\r\nbody"
        )
    };

    let seen = peer.ask(&post_to(granted)).await;
    for part in ["POST /a?b HTTP/1.1", &format!("Host: 127.0.0.1:{granted}"), "X-Kept", "body"] {
        assert!(seen.contains(part), "{seen}");
    }
    assert!(!seen.contains("hop") && !seen.contains("other.test"), "{seen}");

    let refused = peer.ask(&format!("GET http://127.0.0.1:{other}/ HTTP/1.1\r\n\r\n")).await;
    assert!(refused.starts_with("HTTP/1.1 403"), "{refused}");
    assert!(refused.contains(&format!("sharedos grant agent:a connect {}", on_loopback(other))));
    let refused = peer.ask(&format!("CONNECT 127.0.0.1:{other} HTTP/1.1\r\n\r\n")).await;
    assert!(refused.starts_with("HTTP/1.1 403"), "{refused}");
    assert!(peer.ask(&post_to(granted)).await.starts_with("HTTP/1.1 200"));

    let record = actor.record().await;
    assert!(record.iter().any(|line| line.starts_with(&on_loopback(granted))), "{record:?}");
    assert!(record.contains(&format!("{} no_matching_grant", on_loopback(other))), "{record:?}");
}

#[tokio::test]
async fn malformed_requests_are_told_so() {
    let port = echo_server().await;
    let served = Actor::holding(&[&on_loopback(port)]).await.serve().await;
    for line in [
        "GET /".to_owned(),
        format!("GET https://127.0.0.1:{port}/"),
        format!("GET http://ana@127.0.0.1:{port}/"),
        "GET http://127.0.0.1:65536/".to_owned(),
        "CONNECT 127.0.0.1".to_owned(),
        "CONNECT 127.0.0.1:0".to_owned(),
        format!("CONNECT a..b:{port}"),
    ] {
        let answer = Peer::to(served.proxy).await.ask(&format!("{line} HTTP/1.1\r\n\r\n")).await;
        assert!(answer.starts_with("HTTP/1.1 400"), "{line}: {answer}");
    }
    let endless = format!("GET / HTTP/1.1\r\nX: {}", "a".repeat(MAX_HEAD_BYTES));
    assert!(Peer::to(served.proxy).await.ask(&endless).await.starts_with("HTTP/1.1 431"));
}

#[tokio::test]
async fn a_revocation_closes_its_own_tunnels_and_the_end_closes_all() {
    let (revoked, kept) = (echo_server().await, echo_server().await);
    let actor = Actor::holding(&["net:/", &on_loopback(revoked), &on_loopback(kept)]).await;
    let served = actor.serve().await;
    let (mut first, mut second) = (served.tunnel_to(revoked).await, served.tunnel_to(kept).await);
    assert!(first.is_echoed().await && second.is_echoed().await);

    actor.revoke(&on_loopback(revoked));
    assert_eq!(first.message().await, "");
    assert!(second.is_echoed().await);

    served.task.abort();
    assert_eq!(second.message().await, "");
}

#[tokio::test]
async fn a_tunnel_carries_nothing_in_an_outage_and_outlasts_only_a_short_one() {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = server.local_addr().unwrap().port();
    let actor = Actor::holding(&[&on_loopback(port)]).await;
    let (patient, hasty) = (actor.serve().await, actor.serve_with_patience(Duration::ZERO).await);
    let mut inside = patient.tunnel_to(port).await;
    let mut outside = Peer(BufReader::new(server.accept().await.unwrap().0));
    let mut cut = hasty.tunnel_to(port).await;

    actor.set_outage(true).await;
    inside.send("held\r\n\r\n").await;
    assert_eq!(cut.message().await, "");
    assert!(timeout(Duration::from_millis(300), outside.0.fill_buf()).await.is_err());

    actor.set_outage(false).await;
    assert_eq!(outside.message().await, "held\r\n\r\n");
}

#[tokio::test]
async fn a_revocation_cuts_a_plain_response_short() {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = server.local_addr().unwrap().port();
    let actor = Actor::holding(&[&on_loopback(port)]).await;
    let mut inside = Peer::to(actor.serve().await.proxy).await;
    inside.send(&format!("GET http://127.0.0.1:{port} HTTP/1.1\r\n\r\n")).await;
    let mut outside = Peer(BufReader::new(server.accept().await.unwrap().0));
    assert!(outside.message().await.starts_with("GET / HTTP/1.1"));
    outside.send("HTTP/1.0 200 OK\r\n\r\nfirst").await;
    assert!(inside.message().await.starts_with("HTTP/1.1 200"));

    actor.revoke(&on_loopback(port));
    assert_eq!(inside.message().await, "5\r\nfirst\r\n");
    assert_eq!(outside.message().await, "");
}

#[tokio::test]
async fn a_port_of_localhost_is_inside_while_it_is_granted() {
    let (early, late) = (echo_server().await, echo_server().await);
    let actor = Actor::holding(&["net:/localhost", &format!("net:/localhost/{early}")]).await;
    let mut served = actor.serve().await;
    assert_eq!(served.brought_inside.len(), 1);
    let mut next_port = async |expected: u16| {
        let (port, inside) = timeout(GIVE_UP, served.brought_inside.recv()).await.unwrap().unwrap();
        assert_eq!(port, expected);
        Peer::to(inside).await
    };
    let mut first = next_port(early).await;
    assert!(first.is_echoed().await);

    actor.grant(&format!("net:/localhost/{late}"));
    let mut second = next_port(late).await;
    assert!(second.is_echoed().await);

    actor.revoke(&format!("net:/localhost/{early}"));
    assert_eq!(first.message().await, "");
    assert!(second.is_echoed().await);
}

#[tokio::test]
async fn a_connection_that_ends_gives_up_its_place() {
    let port = echo_server().await;
    let served = Actor::holding(&[&on_loopback(port)]).await.serve().await;
    for _ in 0..=MAX_CONNECTIONS {
        assert!(served.tunnel_to(port).await.is_echoed().await);
        let request = format!("GET http://127.0.0.1:{port}/ HTTP/1.1\r\n\r\n");
        assert!(Peer::to(served.proxy).await.ask(&request).await.starts_with("HTTP/1.1 200"));
    }
}

#[tokio::test]
async fn half_closed_connections_give_way_to_new_ones_and_open_ones_do_not() {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, echoing) = (server.local_addr().unwrap().port(), echo_server().await);
    let forwarded = format!("net:/localhost/{port}");
    let actor = Actor::holding(&[&on_loopback(port), &on_loopback(echoing), &forwarded]).await;
    let mut served = actor.serve().await;
    let (_, port_inside) = served.brought_inside.recv().await.unwrap();
    let mut open = served.tunnel_to(echoing).await;

    // Each connection takes three descriptors of this process.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let mut silent_ends = Vec::new();
    for round in 0..MAX_CONNECTIONS + 8 {
        let inside = match round % 2 {
            0 => served.tunnel_to(port).await,
            _ => Peer::to(port_inside).await,
        };
        let (outside, _) = timeout(GIVE_UP, server.accept()).await.unwrap().unwrap();
        let outside = Peer(BufReader::new(outside));
        let (leaving, mut staying) =
            if round % 4 < 2 { (inside, outside) } else { (outside, inside) };
        drop(leaving);
        assert_eq!(staying.message().await, "");
        silent_ends.push(staying);
    }
    assert!(open.is_echoed().await);
}

#[tokio::test]
async fn a_half_closed_connection_gets_a_late_answer_while_there_is_room() {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = server.local_addr().unwrap().port();
    let served = Actor::holding(&[&on_loopback(port)]).await.serve().await;
    let mut inside = served.tunnel_to(port).await;
    let mut outside = Peer(BufReader::new(server.accept().await.unwrap().0));
    inside.send("question").await;
    inside.0.shutdown().await.unwrap();
    assert_eq!(outside.message().await, "question");

    sleep(SILENCE + Duration::from_secs(1)).await;
    outside.send("answer").await;
    drop(outside);
    assert_eq!(inside.message().await, "answer");
}

#[tokio::test]
async fn only_hosts_that_an_approval_should_open_are_asked_about_and_none_is_looked_up() {
    let actor = Actor::holding(&["sharedos:/escalation"]).await;
    for (host, port) in [("10.0.0.5", 80), ("db.test", 5432), ("127.0.0.1", 5433)] {
        assert!(actor.decide(host, port).await.0.is_err());
    }
    assert!(actor.requests.pending().is_empty());

    for port in 1..=20 {
        let (decided, looked_up) = actor.decide("public.test", port).await;
        assert_eq!(decided.unwrap_err().contains("sharedos approve"), port <= 16);
        assert!(looked_up.is_empty());
    }
    assert_eq!(actor.requests.pending().len(), 16);
}
