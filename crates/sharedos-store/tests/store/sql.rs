use futures_util::future::join_all;
use serde_json::json;
use sharedos_conformance::contract;
use sharedos_ports::*;
use sharedos_store::IssueError;
use sharedos_store::sql::{Operator, Store, StoreError};
use tempfile::TempDir;

pub(crate) fn context() -> AccessContext {
    let (scout, ana) = ("agent:scout".parse().unwrap(), "human:ana".parse().unwrap());
    AccessContext::new(NamespaceId::literal("acme"), scout, ana, Purpose::literal("work"))
}

pub(crate) fn operator() -> Operator {
    Operator { login: "ana".into(), namespace_id: context().namespace_id, owner: context().owner }
}

pub(crate) fn grant(id: impl ToString) -> CapabilityGrant {
    let all = Capability::descendants("files:/", ["read"]).unwrap();
    CapabilityGrant::for_context(id.to_string().parse().unwrap(), &context(), [all])
}

pub(crate) struct File(TempDir);

impl File {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self) -> std::path::PathBuf {
        self.0.path().join("new/state.db")
    }

    pub(crate) async fn open(&self) -> Store {
        Store::sqlite(self.path()).await.unwrap()
    }

    /// Changes the database behind the store's back.
    pub(crate) fn tamper(&self, sql: &str) {
        rusqlite::Connection::open(self.path()).unwrap().execute_batch(sql).unwrap();
    }
}

async fn keeps_every_contract(store: &Store) -> Result<(), PortError> {
    let issued =
        async |grants| Ok(store.issue(grants, &operator()).await.map(|()| store.clone())?);
    contract::grant_source(issued).await?;
    contract::delegation_resolver(issued).await?;
    contract::usage_store(store).await?;
    contract::replay_store(&store.sharing_syncs()).await?;
    contract::label_store(store, &store.clone()).await?;
    let kept = async || {
        let mut events = Vec::new();
        while let page @ [_, ..] = &*store.entries(events.len() as i64).await? {
            events.extend(page.iter().map(|entry| entry.event().unwrap()));
        }
        Ok(events)
    };
    contract::audit_sink(store, kept).await?;
    Ok(store.verify(|_, _| {}).await.map(drop)?)
}

#[tokio::test]
async fn sqlite_keeps_every_contract_in_a_private_folder() {
    use std::os::unix::fs::PermissionsExt;
    let file = File::new();
    let stores = join_all((0..4).map(|_| file.open())).await;
    keeps_every_contract(&stores[0]).await.unwrap();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&file.path()), mode(file.path().parent().unwrap())), (0o600, 0o700));
    assert!(file.path().with_file_name(".gitignore").exists());
}

#[tokio::test]
async fn a_set_is_reused_until_anyone_changes_it() {
    let file = File::new();
    let (ours, theirs) = (file.open().await, file.open().await);
    let load = async || ours.load(&context()).await;
    theirs.issue(vec![grant("a"), grant("b")], &operator()).await.unwrap();
    let first = load().await.unwrap();
    assert_eq!((first.len(), first.as_ptr()), (2, load().await.unwrap().as_ptr()));

    theirs.revoke(vec![grant("a").id], &operator()).await.unwrap();
    assert_eq!(load().await.unwrap().len(), 1);
    file.tamper("UPDATE grants SET body = '{' WHERE id = 'b'");
    assert!(matches!(load().await, Err(GrantSourceError::InvalidMaterial(_))));
    theirs.revoke(vec![grant("b").id], &operator()).await.unwrap();
    assert_eq!(load().await.unwrap().len(), 0);
}

#[tokio::test]
async fn only_live_grants_count_towards_the_limit_and_no_id_comes_back() {
    let file = File::new();
    let (store, by) = (file.open().await, operator());
    store.issue((0..4096).map(grant).collect(), &by).await.unwrap();
    let issue = async |ids: &[&str]| store.issue(ids.iter().map(grant).collect(), &by).await;
    assert!(matches!(issue(&["more"]).await, Err(StoreError::Issue(IssueError::LimitReached(_)))));
    store.revoke(vec![grant(0).id, grant(1).id], &by).await.unwrap();
    assert!(matches!(issue(&["more", "0"]).await, Err(StoreError::Issue(IssueError::IdTaken(_)))));
    issue(&["more", "again"]).await.unwrap();
    assert_eq!(store.load(&context()).await.unwrap().len(), 4096);
}

#[tokio::test]
async fn a_newer_store_is_refused_untouched() {
    let file = File::new();
    file.open().await.close().await;
    file.tamper("INSERT INTO migrations VALUES (99)");
    let before = std::fs::read(file.path()).unwrap();
    assert!(matches!(Store::sqlite(file.path()).await, Err(StoreError::Newer(99))));
    assert_eq!(std::fs::read(file.path()).unwrap(), before);
}

#[tokio::test]
async fn requests_are_distinct_bounded_and_answered_once() {
    let file = File::new();
    let (store, other, context, by) = (file.open().await, file.open().await, context(), operator());
    let ask = async |reason: usize| {
        let asked = Escalation::new(reason.to_string(), context.owner.clone(), context.now);
        store.submit(&asked, &context).await.is_ok()
    };
    assert!(join_all((0..64).map(|n| ask(n / 2))).await.into_iter().all(|filed| filed));
    let pending = store.requests(&context.namespace_id).await.unwrap();
    assert_eq!((pending.len(), ask(32).await), (32, false));

    let answers = join_all(
        [(&store, "a"), (&other, "b")].map(|(it, id)| it.approve(&pending[0], grant(id), &by)),
    );
    assert_eq!(answers.await.into_iter().flatten().count(), 1);
    assert_eq!(
        (store.grants(&context.namespace_id).await.unwrap().len(), ask(32).await),
        (1, true)
    );
}

#[tokio::test]
async fn pruning_removes_only_what_has_had_its_time() {
    prunes(&File::new().open().await).await;
}

async fn prunes(store: &Store) {
    let (context, by) = (context(), operator());
    let later = |hours| context.now.saturating_add(std::time::Duration::from_hours(hours));
    let (tenant, hash) = (&context.namespace_id, Digest::of_bytes("secret"));
    let token = json!({ "id": "t", "actor": context.actor, "authority": context.owner, "owner": context.owner, "purposes": [], "expiresAt": later(2) });
    store.create_token(&serde_json::from_value(token).unwrap(), hash, &by).await.unwrap();
    let record = json!({ "namespaceId": tenant, "key": hash, "input": hash, "holder": "h", "seenAt": context.now, "keepUntil": later(2) });
    let record = serde_json::from_value(record).unwrap();
    store.claim(&record).await.unwrap();
    for (hours, kept) in [(1, true), (3, false)] {
        store.prune(later(hours)).await.unwrap();
        assert_eq!(store.token(tenant, &hash).await.unwrap().is_some(), kept);
        assert_eq!(store.claim(&record).await.unwrap().is_some(), kept);
    }
}

#[cfg(feature = "peers")]
#[tokio::test]
async fn postgres_keeps_every_contract_and_instances_can_start_together() {
    let cluster = xtask::postgres::Cluster::new().unwrap();
    let url = cluster.url();
    let stores = join_all((0..4).map(|_| Store::postgres(&url))).await;
    let stores: Vec<_> = stores.into_iter().map(Result::unwrap).collect();
    keeps_every_contract(&stores[0]).await.unwrap();
    prunes(&stores[1]).await;
}

#[tokio::test]
async fn many_ids_are_looked_up_together_and_found_by_their_start() {
    let file = File::new();
    let store = file.open().await;
    let tenant = context().namespace_id;
    store.issue((0..300).map(grant).collect(), &operator()).await.unwrap();
    let ids: Vec<GrantId> = (1..=300).map(|n| grant(n).id).collect();
    assert_eq!(store.ancestors(&tenant, &ids).await.unwrap().len(), 299);

    let mut bounded = grant(299);
    bounded.constraints.max_uses = 1.try_into().ok();
    let draw = Draw { budget: bounded.budget().unwrap(), amount: Amount::ZERO, at: context().now };
    assert_eq!(store.sharing_syncs().charge(&tenant, &[draw]).await.unwrap(), Charge::Charged);
    let spent = file.open().await.spent(&tenant, &ids).await.unwrap();
    let charged = ids.iter().zip(spent).filter(|(_, spent)| *spent != Spending::default());
    assert_eq!(Vec::from_iter(charged.map(|(id, _)| id.as_str())), ["299"]);

    assert_eq!(store.grant_ids(&tenant, "29").await.unwrap().len(), 11);
    assert!(store.grant_ids(&tenant, "2%").await.unwrap().is_empty());
}

#[tokio::test]
async fn a_late_event_is_stored_once_even_by_another_program() {
    let file = File::new();
    let event = || {
        let kind = AuditKind::ProcessChanged(FileChanges::default());
        let identity = std::sync::Arc::new(Identity::from(&context()));
        AuditEvent::new(kind, AuditOutcome::Succeeded, Timestamp::now(), identity)
    };
    let (stored, lost) = (event(), event());
    let first = file.open().await;
    first.record(std::slice::from_ref(&stored)).await.unwrap();
    first.record(&Vec::from_iter((0..600).map(|_| event()))).await.unwrap();

    let next = file.open().await;
    for _ in 0..2 {
        next.record_late(vec![stored.clone(), lost.clone()]).await.unwrap();
    }
    let added: Vec<_> =
        next.entries(601).await.unwrap().iter().map(|it| it.event().unwrap()).collect();
    assert_eq!(Vec::from_iter(added.iter().map(|it| (it.id, it.late))), [(lost.id, true)]);
}
