//! The life of a request, in each store.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use serde_json::json;
use sharedos_conformance::contract;
use sharedos_ports::EscalationStatus::{Approved, Expired, Pending, Rejected};
use sharedos_ports::*;
use sharedos_store::MemoryEscalations;
use sharedos_store::sql::{Operator, Request, Store};

use crate::sql::{File, context, grant, operator};

/// Where requests arrive, and where a person answers them.
enum Desk {
    Memory(MemoryEscalations),
    /// Two instances on one database. Agents use the first.
    Sql(Store, Store),
}

impl Desk {
    async fn sqlite(file: &File) -> Self {
        Self::Sql(file.open().await, file.open().await)
    }

    fn sink(&self) -> Arc<dyn EscalationSink> {
        match self {
            Self::Memory(memory) => Arc::new(memory.clone()),
            Self::Sql(store, _) => Arc::new(store.clone()),
        }
    }

    async fn ask(&self, asker: &AccessContext, escalation: Escalation) -> Option<Receipt> {
        self.sink().submit(&escalation, asker).await.ok()?;
        Some(self.sink().receipt(&escalation, asker).await.unwrap())
    }

    async fn status(&self, asker: &AccessContext, id: &Id) -> Option<EscalationStatus> {
        Some(self.sink().wait(id, asker, Duration::ZERO).await.unwrap()?.status)
    }

    async fn listed(&self, asker: &AccessContext) -> Vec<Escalation> {
        match self {
            Self::Memory(memory) => {
                let all = memory.pending().into_iter();
                all.filter(|it| it.0.namespace_id == asker.namespace_id).map(|it| it.1).collect()
            }
            Self::Sql(_, store) => {
                let all = store.requests(&asker.namespace_id).await.unwrap();
                all.into_iter().map(|request| request.escalation).collect()
            }
        }
    }

    async fn approve(&self, asker: &AccessContext, id: &Id) -> bool {
        match self {
            Self::Memory(memory) => memory.approve(id, || Ok::<_, ()>(())).unwrap(),
            Self::Sql(_, store) => {
                let Some(request) = find(store, asker, id).await else { return false };
                let mut grant = grant(Id::random());
                grant.namespace_id = asker.namespace_id.clone();
                store.approve(&request, grant, &operator_of(asker)).await.is_ok()
            }
        }
    }

    async fn reject(&self, asker: &AccessContext, id: &Id, reason: &str) {
        match self {
            Self::Memory(memory) => assert!(memory.reject(id, Some(reason))),
            Self::Sql(_, store) => {
                let request = find(store, asker, id).await.unwrap();
                store.reject(&request, Some(reason), &operator_of(asker)).await.unwrap();
            }
        }
    }
}

async fn find(store: &Store, asker: &AccessContext, id: &Id) -> Option<Request> {
    let mut all = store.requests(&asker.namespace_id).await.unwrap();
    all.extend(store.superseded_requests(&asker.namespace_id).await.unwrap());
    all.into_iter().find(|request| request.escalation.id == *id)
}

fn operator_of(asker: &AccessContext) -> Operator {
    Operator { namespace_id: asker.namespace_id.clone(), ..operator() }
}

fn new_asker() -> AccessContext {
    AccessContext { namespace_id: Id::random().as_str().parse().unwrap(), ..context() }
}

fn for_resources(resources: &[&str]) -> Escalation {
    let asker = context();
    let capabilities = resources.iter().map(|it| Capability::exact(it, ["use"]).unwrap());
    let id = format!("capreq-{}", Digest::of_json(&resources).unwrap()).parse().unwrap();
    let asked = CapabilityRequest::new(id, &asker, capabilities.collect(), asker.now);
    let mut escalation = Escalation::new("please".to_owned(), asker.owner, asker.now);
    escalation.requested_authority = Some(Arc::new(asked));
    escalation
}

fn for_call(text: &str) -> Escalation {
    let mut escalation = for_resources(&["notes:/a"]);
    let call = FiledCall::new(Some("notes.write".parse().unwrap()), Some(json!({ "text": text })));
    escalation.call = Some(call.unwrap());
    escalation
}

fn for_host(host: &str) -> Escalation {
    let mut escalation = for_resources(&[&format!("net:/{host}")]);
    escalation.from_process = true;
    escalation
}

fn about_a_rule(paths: &[&str]) -> Escalation {
    let mut escalation = for_resources(paths);
    escalation.from_process = true;
    let rules = vec!["automation".parse().unwrap()];
    escalation.waiver = Some(Waiver { rules, grants: vec!["files".parse().unwrap()] });
    escalation
}

#[tokio::test]
async fn requests_live_alike_in_memory() {
    requests_live(&Desk::Memory(MemoryEscalations::default())).await;
}

#[tokio::test]
async fn requests_live_alike_in_sqlite() {
    let file = File::new();
    let desk = Desk::sqlite(&file).await;
    requests_live(&desk).await;
    a_request_is_awaited_only_while_its_asker_waits(&desk).await;
    requests_end(&desk).await;
}

#[cfg(feature = "peers")]
#[tokio::test]
async fn requests_live_alike_in_postgres() {
    let cluster = xtask::postgres::Cluster::new().unwrap();
    let open = async || Store::postgres(&cluster.url()).await.unwrap();
    let desk = Desk::Sql(open().await, open().await);
    requests_live(&desk).await;
    a_request_is_awaited_only_while_its_asker_waits(&desk).await;
    requests_end(&desk).await;
}

async fn requests_live(desk: &Desk) {
    let reject = async |id: &Id, asker: &AccessContext, reason: &str| {
        desk.reject(asker, id, reason).await;
        Ok(())
    };
    contract::escalation_sink(&desk.sink(), reject).await.unwrap();
    an_approval_reaches_every_waiter_and_is_given_once(desk).await;
    an_id_stands_for_the_paths_that_it_showed(desk).await;
    processes_that_meet_one_rule_are_all_listed(desk).await;
    pending_requests_are_bounded(desk).await;
}

async fn an_approval_reaches_every_waiter_and_is_given_once(desk: &Desk) {
    let asker = new_asker();
    let escalation = for_call("it's \0 here");
    let id = desk.ask(&asker, escalation.clone()).await.unwrap().id;
    assert_eq!(desk.listed(&asker).await, [escalation]);

    let sink = desk.sink();
    let waiters = join_all((0..50).map(|_| sink.wait(&id, &asker, Duration::from_secs(60))));
    let answers = async {
        // Time for the waiters to find it pending.
        tokio::time::sleep(Duration::from_millis(200)).await;
        join_all((0..4).map(|_| desk.approve(&asker, &id))).await
    };
    let (heard, answers) = join(waiters, answers).await;
    assert!(heard.into_iter().all(|receipt| receipt.unwrap().unwrap().status == Approved));
    assert_eq!(answers.into_iter().filter(|taken| *taken).count(), 1);

    let again = desk.ask(&asker, for_call("it's \0 here")).await.unwrap();
    assert!(again.id != id && again.status == Pending);
    assert!(!desk.approve(&asker, &id).await);
}

async fn an_id_stands_for_the_paths_that_it_showed(desk: &Desk) {
    let asker = new_asker();
    let paths = ["files:/a", "files:/b", "files:/c", "files:/d"];
    let ask = async |count: usize| desk.ask(&asker, about_a_rule(&paths[..count])).await.unwrap();
    let ids = [ask(1).await.id, ask(2).await.id, ask(3).await.id];
    assert_eq!(ask(2).await.id, ids[2]);
    let listed = desk.listed(&asker).await;
    assert_eq!((listed.len(), &listed[0].id, listed[0].capabilities().len()), (1, &ids[2], 3));

    assert!(desk.approve(&asker, &ids[1]).await);
    let statuses = join_all(ids.iter().map(|id| desk.status(&asker, id))).await;
    assert_eq!(statuses, [Approved, Approved, Pending].map(Some));

    let latest = ask(4).await.id;
    desk.reject(&asker, &ids[2], "no").await;
    assert_eq!(desk.status(&asker, &latest).await, Some(Rejected));
    assert_eq!(desk.ask(&asker, about_a_rule(&["files:/e"])).await.unwrap().status, Rejected);
    assert_eq!(desk.listed(&asker).await, []);
}

async fn processes_that_meet_one_rule_are_all_listed(desk: &Desk) {
    let asker = new_asker();
    let ask = async |number| desk.ask(&asker, about_a_rule(&[&format!("files:/{number}")])).await;
    let mut ids = Vec::new();
    for number in 0..128 {
        ids.push(ask(number).await.unwrap().id);
    }
    assert_eq!(ask(128).await, None);
    assert_eq!(ask(7).await.unwrap().id, ids[7]);
    assert_eq!(desk.listed(&asker).await.len(), 128);

    let both = desk.ask(&asker, about_a_rule(&["files:/0", "files:/1"])).await.unwrap().id;
    assert_eq!(desk.listed(&asker).await.len(), 127);
    assert!(desk.approve(&asker, &both).await);
    let statuses = join_all(ids[..3].iter().map(|id| desk.status(&asker, id))).await;
    assert_eq!(statuses, [Approved, Approved, Pending].map(Some));
}

async fn pending_requests_are_bounded(desk: &Desk) {
    let asker = new_asker();
    let first = desk.ask(&asker, about_a_rule(&["files:/first"])).await.unwrap().id;
    let mut wider = about_a_rule(&["files:/first"]);
    for number in 0..260 {
        wider.id = Id::random();
        wider.waiver.as_mut().unwrap().grants.push(format!("g{number}").parse().unwrap());
        desk.ask(&asker, wider.clone()).await.unwrap();
    }
    assert_eq!(desk.status(&asker, &first).await, None);
    for number in 1..=32 {
        let filed = desk.ask(&asker, for_host(&format!("{number}.example"))).await;
        assert_eq!(filed.is_some(), number < 32);
    }

    // The processes have left the agent its own room.
    let large = |number: usize| for_call(&number.to_string().repeat(1_000_000));
    let oldest = desk.ask(&asker, large(0)).await.unwrap().id;
    for number in 1..=4 {
        assert_eq!(desk.ask(&asker, large(number)).await.is_some(), number < 4);
    }
    desk.reject(&asker, &oldest, "no").await;
    assert!(desk.ask(&asker, large(4)).await.is_some());
}

async fn a_request_is_awaited_only_while_its_asker_waits(desk: &Desk) {
    let Desk::Sql(store, _) = desk else { return };
    let asker = new_asker();
    let id = desk.ask(&asker, for_call("a")).await.unwrap().id;
    let request = find(store, &asker, &id).await.unwrap();
    for _ in 0..2 {
        assert!(!store.is_awaited(&request).await.unwrap());
        let seen = async {
            while !store.is_awaited(&request).await.unwrap() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        let seen = tokio::time::timeout(Duration::from_secs(20), seen);
        let (waited, seen) = tokio::join!(store.wait(&id, &asker, Duration::from_secs(2)), seen);
        assert!(waited.is_ok() && seen.is_ok());
    }
}

async fn requests_end(desk: &Desk) {
    let Desk::Sql(store, _) = desk else { return };
    let asker = new_asker();
    let unanswered = desk.ask(&asker, for_call("a")).await.unwrap().id;
    let call = desk.ask(&asker, for_call("b")).await.unwrap().id;
    let host = desk.ask(&asker, for_host("a.example")).await.unwrap().id;
    desk.reject(&asker, &call, "no").await;
    desk.reject(&asker, &host, "never").await;
    let shown = find(store, &asker, &unanswered).await.unwrap();

    for (days, expected) in [
        (6, [Some(Pending), Some(Rejected), Some(Rejected)]),
        (8, [Some(Expired), None, None]),
        (15, [None, None, None]),
    ] {
        store.prune(asker.now.saturating_add(Duration::from_hours(24 * days))).await.unwrap();
        let statuses = [&unanswered, &call, &host].map(|id| desk.status(&asker, id));
        assert_eq!(join_all(statuses).await, expected, "after {days} days");
        if days == 8 {
            assert!(store.reject(&shown, None, &operator_of(&asker)).await.is_err());
        }
    }
}

#[tokio::test]
async fn a_host_is_rejected_for_an_hour_even_if_an_earlier_release_stored_no_end() {
    for holds_until in ["holds_until - 5 * 60000000", "253402207200000000"] {
        let file = File::new();
        let desk = Desk::sqlite(&file).await;
        let asker = new_asker();
        let host = desk.ask(&asker, for_host("a.example")).await.unwrap().id;
        desk.reject(&asker, &host, "no").await;
        let asker = AccessContext { purpose: Purpose::literal("other"), ..asker };

        file.tamper(
            "UPDATE requests SET resolved_at = resolved_at - 55 * 60000000, \
            holds_until = holds_until - 55 * 60000000",
        );
        assert_eq!(desk.ask(&asker, for_host("a.example")).await.unwrap().id, host);
        file.tamper(&format!(
            "UPDATE requests SET resolved_at = resolved_at - 5 * 60000000, holds_until = {holds_until}"
        ));
        assert_eq!(desk.ask(&asker, for_host("a.example")).await.unwrap().status, Pending);
    }
}

#[tokio::test]
async fn a_rejected_request_can_be_filed_again_after_an_hour() {
    let file = File::new();
    let desk = Desk::sqlite(&file).await;
    let asker = new_asker();
    let id = desk.ask(&asker, for_call("a")).await.unwrap().id;
    desk.reject(&asker, &id, "no").await;

    file.tamper("UPDATE requests SET holds_until = holds_until - 55 * 60000000");
    assert_eq!(desk.ask(&asker, for_call("a")).await.unwrap().status, Rejected);
    file.tamper("UPDATE requests SET holds_until = holds_until - 5 * 60000000");
    assert_eq!(desk.ask(&asker, for_call("a")).await.unwrap().status, Pending);
}

#[tokio::test]
async fn a_taken_request_is_handed_over_once_and_can_still_be_answered() {
    let inbox = MemoryEscalations::default();
    let desk = Desk::Memory(inbox.clone());
    let asker = new_asker();
    let id = desk.ask(&asker, for_call("a")).await.unwrap().id;
    assert_eq!((inbox.take().len(), inbox.take().len()), (1, 0));
    assert_ne!(desk.ask(&asker, for_call("a")).await.unwrap().id, id);

    assert_eq!(inbox.approve(&id, || Err("no grant")), Err("no grant"));
    assert_eq!(desk.status(&asker, &id).await, Some(Pending));
    assert!(desk.approve(&asker, &id).await);
    assert_eq!(inbox.take().len(), 0);
}
