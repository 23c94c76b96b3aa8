//! A real PostgreSQL, behind a proxy that falls silent or leads to a standby.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use sharedos_ports::*;
use sharedos_store::sql::Store;
use tokio::time::timeout;
use xtask::eventually;
use xtask::postgres::Cluster;

use crate::sql::{context, grant, operator};

/// Ends a test that would otherwise hang.
const GIVE_UP: Duration = Duration::from_secs(120);

/// Where the next connection that carries some text falls silent.
#[derive(Clone, Copy)]
enum Silence {
    /// The server never gets the text.
    Before(&'static str),
    /// The server gets it, and its answer is lost.
    After(&'static str),
}

/// One connection through the proxy. When silent it passes nothing on, not even a close.
struct Line {
    client: TcpStream,
    server: TcpStream,
    is_silent: AtomicBool,
}

struct Proxy {
    url: String,
    target: Mutex<String>,
    lines: Mutex<Vec<Arc<Line>>>,
    silence: Mutex<Option<Silence>>,
}

fn address_of(cluster: &Cluster) -> String {
    cluster.url().split(['@', '/']).nth(3).unwrap().to_owned()
}

impl Proxy {
    fn to(cluster: &Cluster) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = address_of(cluster);
        let proxy = Arc::new(Self {
            url: cluster.url().replace(&target, &listener.local_addr().unwrap().to_string()),
            target: target.into(),
            lines: Mutex::default(),
            silence: Mutex::default(),
        });
        let shared = Arc::clone(&proxy);
        std::thread::spawn(move || listener.incoming().for_each(|it| shared.connect(it.unwrap())));
        proxy
    }

    fn connect(self: &Arc<Self>, client: TcpStream) {
        let server = TcpStream::connect(&*self.target.lock().unwrap()).unwrap();
        let line = Arc::new(Line { client, server, is_silent: false.into() });
        self.lines.lock().unwrap().push(Arc::clone(&line));
        let (proxy, back) = (Arc::clone(self), Arc::clone(&line));
        std::thread::spawn(move || {
            line.copy(&line.client, &line.server, |bytes| proxy.silence_for(bytes));
        });
        std::thread::spawn(move || back.copy(&back.server, &back.client, |_| None));
    }

    fn silence_for(&self, bytes: &[u8]) -> Option<Silence> {
        self.silence.lock().unwrap().take_if(|(Silence::Before(text) | Silence::After(text))| {
            bytes.windows(text.len()).any(|part| part == text.as_bytes())
        })
    }

    fn fall_silent(&self, at: Silence) {
        *self.silence.lock().unwrap() = Some(at);
    }

    fn silence_every_line(&self) {
        self.lines.lock().unwrap().iter().for_each(|it| it.is_silent.store(true, Ordering::SeqCst));
    }

    fn lead_to(&self, cluster: &Cluster) {
        *self.target.lock().unwrap() = address_of(cluster);
    }
}

impl Line {
    fn copy(
        &self,
        mut from: &TcpStream,
        mut to: &TcpStream,
        silence_for: impl Fn(&[u8]) -> Option<Silence>,
    ) {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let silence = silence_for(&buffer[..length]);
            let was_silent = self.is_silent.fetch_or(silence.is_some(), Ordering::SeqCst);
            if !was_silent && !matches!(silence, Some(Silence::Before(_))) {
                drop(to.write_all(&buffer[..length]));
            }
        }
        if !self.is_silent.load(Ordering::SeqCst) {
            drop(to.shutdown(Shutdown::Both));
        }
    }
}

fn event() -> AuditEvent {
    let kind = AuditKind::AuthorizationChecked(Check::default());
    let identity = Arc::new(Identity::from(&context()));
    AuditEvent::new(kind, AuditOutcome::Allowed, Timestamp::now(), identity)
}

/// Records two events while the connection falls silent, and then again with a third, as a process
/// does. Another instance writes in between. Gives how many the first attempt stored.
async fn each_event_is_stored_once(silence: Silence) -> usize {
    let cluster = Cluster::new().unwrap();
    let proxy = Proxy::to(&cluster);
    let store = Store::postgres(&proxy.url).await.unwrap();
    let other = Store::postgres(&cluster.url()).await.unwrap();
    let events = [event(), event(), event()];

    proxy.fall_silent(silence);
    timeout(GIVE_UP, store.record(&events[..2])).await.unwrap().unwrap_err();
    other.record(&[event(), event()]).await.unwrap();
    let stored_at_first = other.entries(0).await.unwrap().len() - 2;
    store.record(&events).await.unwrap();

    let entries = store.entries(0).await.unwrap();
    let ids = entries.iter().map(|entry| entry.event().unwrap().id);
    let ours: Vec<_> = ids.filter(|id| events.iter().any(|event| event.id == *id)).collect();
    assert_eq!(ours, events.map(|event| event.id));
    assert_eq!(store.verify(|_, _| {}).await.unwrap().sequence, 5);
    store.check_health().await.unwrap();
    stored_at_first
}

#[tokio::test]
async fn events_whose_commit_was_not_answered_are_not_stored_twice() {
    assert_eq!(each_event_is_stored_once(Silence::After("COMMIT\0")).await, 2);
}

#[tokio::test]
async fn events_whose_commit_never_arrived_are_not_lost() {
    assert_eq!(each_event_is_stored_once(Silence::Before("COMMIT\0")).await, 0);
}

#[tokio::test]
async fn a_write_that_falls_silent_before_its_commit_can_be_made_again() {
    assert_eq!(each_event_is_stored_once(Silence::After("INSERT INTO events")).await, 0);
}

#[tokio::test]
async fn silent_connections_are_replaced_whether_idle_or_given_up_on() {
    let cluster = Cluster::new().unwrap();
    let proxy = Proxy::to(&cluster);
    let store = Store::postgres(&proxy.url).await.unwrap();

    // More reads than there are connections, each dropped once its line is silent.
    for _ in 0..10 {
        proxy.fall_silent(Silence::Before("FROM identity"));
        let proxy = proxy.clone();
        let silenced = tokio::task::spawn_blocking(move || {
            eventually!(proxy.silence.lock().unwrap().is_none())
        });
        tokio::select! {
            id = store.id() => unreachable!("{id:?}"),
            waited = silenced => waited.unwrap(),
        }
    }
    assert!(join_all((0..8).map(|_| store.id())).await.iter().all(Result::is_ok));

    proxy.silence_every_line();
    tokio::time::sleep(Duration::from_millis(100)).await;
    store.issue(vec![grant("a")], &operator()).await.unwrap();
    assert_eq!(store.load(&context()).await.unwrap().len(), 1);

    proxy.silence_every_line();
    timeout(GIVE_UP, store.close()).await.unwrap();
}

#[tokio::test]
async fn a_standby_is_neither_read_nor_kept() {
    let (primary, standby) = (Cluster::new().unwrap(), Cluster::new().unwrap());
    // It has a grant that the primary has not, as one that lags behind a revocation does.
    let behind = Store::postgres(&standby.url()).await.unwrap();
    behind.issue(vec![grant("revoked")], &operator()).await.unwrap();
    standby.stop().unwrap();
    standby.put("data/standby.signal", "").unwrap();
    standby.start("").unwrap();
    let proxy = Proxy::to(&primary);
    let store = Store::postgres(&proxy.url).await.unwrap();

    proxy.lead_to(&standby);
    proxy.silence_every_line();
    tokio::time::sleep(Duration::from_millis(100)).await;
    let written = store.record(&[event()]).await.unwrap_err();
    let read = store.load(&context()).await.unwrap_err();
    let opened = Store::postgres(&proxy.url).await.unwrap_err();
    for error in [written.to_string(), read.to_string(), opened.to_string()] {
        assert!(error.contains("the server is a standby"), "{error}");
    }

    proxy.lead_to(&primary);
    store.record(&[event()]).await.unwrap();
    assert_eq!(store.load(&context()).await.unwrap().len(), 0);
    assert_eq!(store.verify(|_, _| {}).await.unwrap().sequence, 1);
}
