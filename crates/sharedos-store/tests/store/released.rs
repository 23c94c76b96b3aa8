//! Stores and archives that a release wrote. They must open whole for ever.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sharedos_ports::*;
use sharedos_store::sql::{Entry, Head, Operator, Store, Verifier};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1").join(name)
}

fn context(actor: &str) -> AccessContext {
    let owner = "human:ana".parse().unwrap();
    let tenant = NamespaceId::literal("default");
    AccessContext::new(tenant, actor.parse().unwrap(), owner, Purpose::literal("general"))
}

/// What one of the fixtures holds that is random or secret.
struct Written {
    archive: &'static str,
    head: &'static str,
    token: &'static str,
}

#[tokio::test]
async fn a_sqlite_store_of_format_1_opens_whole() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("state.db");
    std::fs::copy(fixture("sqlite.db"), &path).unwrap();
    let written = Written {
        archive: "sqlite-archive.jsonl",
        head: "e23688d61036ec3256e77d32f55883c92f8d429e7406a9c0d42da651e5fe2f5b",
        token: "sharedos_09f94df88bfc5243619d107d712f53f15bee49d97791635da4d0e58144082d38",
    };
    let texts = |sql: &str| {
        let database = rusqlite::Connection::open(&path).unwrap();
        let mut statement = database.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    is_whole(written, texts, Store::sqlite(&path)).await;
}

#[cfg(feature = "peers")]
#[tokio::test]
async fn a_postgres_store_of_format_1_opens_whole() {
    let cluster = xtask::postgres::Cluster::new().unwrap();
    let url = cluster.url();
    let psql = |option: &str, value: &str| {
        let mut psql =
            std::process::Command::new(xtask::postgres::programs().unwrap().join("psql"));
        psql.env("PGCLIENTENCODING", "UTF8");
        let output =
            psql.args(["-XAt", "-vON_ERROR_STOP=1", option, value, &url]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
    };
    psql("-f", fixture("postgres.sql").to_str().unwrap());
    let written = Written {
        archive: "postgres-archive.jsonl",
        head: "82b8e7d042e6a85a0d8b940fe3427ace19449664931f4380ccce9b10f8e03d7e",
        token: "sharedos_62f81ca07ca23759accf59e006085a1095c5c8202211ff0b7ab9e82ea9d7f92e",
    };
    is_whole(written, |sql| psql("-c", sql), Store::postgres(&url)).await;
}

/// Compares what the store gives with the rows as they were before it was opened.
async fn is_whole(
    written: Written,
    texts: impl Fn(&str) -> Vec<String>,
    open: impl Future<Output = Result<Store, sharedos_store::sql::StoreError>>,
) {
    let bodies = |rows: &str| -> Vec<Value> {
        let texts = texts(&format!("SELECT body FROM {rows}"));
        texts.iter().map(|text| serde_json::from_str(text).unwrap()).collect()
    };
    let grants = bodies("grants ORDER BY seq");
    let pending = bodies("requests WHERE resolved_at = 0");
    let answered = bodies("requests WHERE resolved_at > 0 ORDER BY resolved_at");
    let tokens = bodies("tokens ORDER BY id");
    let replay = bodies("replays").remove(0);
    let message = bodies("messages").remove(0);

    let store = open.await.unwrap();
    let coder = context("agent:coder");
    let tenant = &coder.namespace_id;
    let by =
        Operator { login: "ana".into(), namespace_id: tenant.clone(), owner: coder.owner.clone() };

    grants_are_whole(&store, &grants).await;
    chain_is_whole(&store, &written).await;

    assert_eq!(json!(store.requests(tenant).await.unwrap()), json!(pending));
    assert_eq!(answered.len(), 2);
    assert_eq!(bodies("requests WHERE resolved_at > 0 ORDER BY resolved_at"), answered);

    assert_eq!(json!(store.tokens(tenant).await.unwrap()), json!(tokens));
    let token = store.token(tenant, &Digest::of_bytes(written.token)).await.unwrap();
    assert_eq!(token.unwrap().actor, coder.actor);

    let mail = store.mail(tenant, &"agent:reviewer".parse().unwrap(), 0).await.unwrap();
    assert_eq!((mail.len(), json!(mail[0].message)), (1, message));

    let pins = store.pins(tenant, "notes").await.unwrap().unwrap();
    assert_eq!(pins["echo"]["description"], "Says it again");

    let choices = [("files", true), ("notes", false)].map(|(it, on)| (it.parse().unwrap(), on));
    assert_eq!(store.choices(&coder).await.unwrap(), NamespaceChoices::from_iter(choices));

    let retried = serde_json::from_value(replay.clone()).unwrap();
    assert_eq!(json!(store.claim(&retried).await.unwrap()), replay);

    // It takes changes too, and the chain goes on from where it was.
    let request = store.requests(tenant).await.unwrap().remove(0);
    let mut again = request.escalation.clone();
    again.id = Id::random();
    store.submit(&again, &coder).await.unwrap();
    assert_eq!(store.receipt(&again, &coder).await.unwrap().id, request.escalation.id);

    let asked = request.escalation.capabilities().to_vec();
    let grant = CapabilityGrant::for_context("approval".parse().unwrap(), &coder, asked);
    store.approve(&request, grant, &by).await.unwrap();
    let told = store.wait(&request.escalation.id, &coder, std::time::Duration::ZERO).await;
    assert_eq!(told.unwrap().unwrap().status, EscalationStatus::Approved);
    assert_eq!(store.verify(|_, _| {}).await.unwrap().sequence, 53);
}

async fn grants_are_whole(store: &Store, bodies: &[Value]) {
    let stored = store.grants(&NamespaceId::literal("default")).await.unwrap();
    let grants: Vec<_> = stored.iter().map(|it| it.grant.clone().unwrap()).collect();
    assert_eq!(json!(grants), json!(bodies));
    let used: Vec<_> = stored.iter().map(|it| it.spent.total().uses).collect();
    assert_eq!(used, [0, 0, 0, 0, 1, 1, 0, 0, 0]);

    // Of three uses two are left, and of one none.
    for (grant, left) in [(&grants[4], 2), (&grants[5], 0)] {
        let budget = grant.budget().unwrap();
        let draw = [Draw { budget, amount: Amount::ZERO, at: Timestamp::now() }];
        for _ in 0..left {
            assert_eq!(store.charge(&grant.namespace_id, &draw).await.unwrap(), Charge::Charged);
        }
        let charge = store.charge(&grant.namespace_id, &draw).await.unwrap();
        assert_eq!(charge, Charge::Exhausted(grant.id.clone()));
    }

    // A time after the fixture was written, whatever this machine's clock says.
    let later: Timestamp = "2030-01-01T00:00:00Z".parse().unwrap();
    let has_ended = |grant: &&CapabilityGrant| grant.ends_at().is_some_and(|end| end < later);
    let ended: Vec<_> = grants.iter().filter(has_ended).map(|it| it.subject.to_string()).collect();
    assert_eq!(ended, ["agent:revoked", "agent:expired"]);
    assert_eq!(store.load(&context("agent:revoked")).await.unwrap().len(), 0);
    assert_eq!(store.load(&context("agent:coder")).await.unwrap().len(), 4);

    let mut delegate = context("agent:reviewer");
    delegate.authority = "agent:coder".parse().unwrap();
    let derived = store.load(&delegate).await.unwrap();
    let parent = derived[0].parent_grant_id.clone().unwrap();
    assert_eq!(store.ancestors(&delegate.namespace_id, &[parent]).await.unwrap(), grants[..1]);
}

async fn chain_is_whole(store: &Store, written: &Written) {
    let archive = std::fs::read_to_string(fixture(written.archive)).unwrap();
    let lines: Vec<Value> = archive.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let point = |value: &Value| serde_json::from_value::<Head>(value.clone()).unwrap();
    let mut chain = Verifier(point(&lines[0]["base"]));
    let archived = lines[1..6].iter().map(|line| line["event"].clone());
    let mut entries: Vec<Entry> = serde_json::from_value(archived.collect()).unwrap();
    entries.iter().for_each(|entry| chain.follow(entry).unwrap());
    assert_eq!(chain.0, point(&lines[6]["head"]));
    assert_eq!(chain.0, store.base().await.unwrap());

    assert_eq!(store.verify(|_, _| {}).await.unwrap().hash.to_string(), written.head);
    entries.extend(store.entries(0).await.unwrap());
    assert_eq!(entries.len(), 51);
    for entry in entries {
        let stored: Value = serde_json::from_str(&entry.text).unwrap();
        assert_eq!(json!(entry.event().unwrap()), stored);
    }
}
