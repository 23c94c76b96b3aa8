use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::json;
use sharedos_ports::{
    Digest, Id, OperationError, Outcome, PortError, ReasonCode, ReplayRecord, ReplayStore,
    Timestamp,
};

use super::{CALLERS, expect, new_tenant};

const HOUR: Duration = Duration::from_hours(1);

/// Checks a [`ReplayStore`].
pub async fn replay_store(store: &impl ReplayStore) -> Result<(), PortError> {
    claims(store).await?;
    let failure = OperationError::new(ReasonCode::ToolExecutionFailed, "It's broken.");
    let output = json!({ "text": "é\0'", "number": u64::MAX });
    for outcome in [Outcome::Succeeded { output }, Outcome::Failed { error: failure }] {
        settlements(store, outcome).await?;
    }
    labels(store).await?;
    neighbours(store).await?;
    race(store).await
}

/// A claim in a new tenant, whose holder has been silent for an hour.
fn new_record() -> Result<ReplayRecord, PortError> {
    let context = new_tenant()?;
    Ok(ReplayRecord {
        namespace_id: context.namespace_id,
        key: Digest::of_bytes("key"),
        input: Digest::of_bytes("input"),
        holder: Id::random(),
        seen_at: context.now.saturating_sub(HOUR),
        keep_until: context.now.saturating_add(HOUR),
        outcome: None,
        labels: Vec::new(),
    })
}

/// Another attempt at the key of `record`, made now.
fn competing_claim(record: &ReplayRecord) -> ReplayRecord {
    ReplayRecord {
        holder: Id::random(),
        seen_at: Timestamp::now(),
        outcome: None,
        ..record.clone()
    }
}

fn settled(record: &ReplayRecord) -> ReplayRecord {
    ReplayRecord { outcome: Some(Outcome::Succeeded { output: json!("done") }), ..record.clone() }
}

/// Checks that a competing claim is answered with `record`.
async fn expect_held(
    store: &impl ReplayStore,
    promise: &str,
    record: &ReplayRecord,
) -> Result<(), PortError> {
    expect(promise, store.claim(&competing_claim(record)).await?.as_ref(), Some(record))
}

async fn claims(store: &impl ReplayStore) -> Result<(), PortError> {
    let first = new_record()?;
    expect("a new key is claimed", store.claim(&first).await?, None)?;
    let elsewhere = ReplayRecord { namespace_id: new_tenant()?.namespace_id, ..first.clone() };
    expect("tenants have keys apart", store.claim(&elsewhere).await?, None)?;

    expect_held(store, "a claim is kept whole, until its keepUntil", &first).await?;
    let other_input = ReplayRecord { input: Digest::of_bytes("other"), ..competing_claim(&first) };
    let held = store.claim(&other_input).await?;
    expect("a key stays with its first claim, whatever the input", held.as_ref(), Some(&first))?;

    store.settle(&settled(&competing_claim(&first))).await?;
    expect_held(store, "only its holder settles a record", &first).await?;
    store.release(&competing_claim(&first)).await?;
    expect_held(store, "only its holder releases a record", &first).await?;

    store.release(&first).await?;
    expect("a released key is free", store.claim(&first).await?, None)?;
    store.release(&first).await?;
    store.settle(&settled(&first)).await?;
    expect("settling makes no record", store.claim(&competing_claim(&first)).await?, None)
}

async fn settlements(store: &impl ReplayStore, outcome: Outcome) -> Result<(), PortError> {
    let first = new_record()?;
    expect("a new key is claimed", store.claim(&first).await?, None)?;

    let running = ReplayRecord { seen_at: Timestamp::now(), ..first };
    store.settle(&running).await?;
    expect_held(store, "a holder can say that it is still running", &running).await?;

    let ended = ReplayRecord { outcome: Some(outcome), ..running.clone() };
    store.settle(&ended).await?;
    expect_held(store, "an outcome is kept whole", &ended).await?;
    for late in [settled(&running), running] {
        store.settle(&late).await?;
        expect_held(store, "an outcome is kept for good", &ended).await?;
    }

    store.release(&ended).await?;
    expect("a released key is free", store.claim(&competing_claim(&ended)).await?, None)
}

/// A record must keep its labels, or a replay would bring its result into an unlabelled session.
async fn labels(store: &impl ReplayStore) -> Result<(), PortError> {
    let first = new_record()?;
    expect("a new key is claimed", store.claim(&first).await?, None)?;
    let labels = vec!["private".parse()?, "untrusted".parse()?];
    let ended = ReplayRecord { labels, ..settled(&first) };
    store.settle(&ended).await?;
    let held = store.claim(&competing_claim(&first)).await?;
    expect("an outcome keeps its labels", held, Some(ended))
}

/// Records that differ only in their tenant, or only in their key.
async fn neighbours(store: &impl ReplayStore) -> Result<(), PortError> {
    let first = new_record()?;
    let other_tenant = ReplayRecord { namespace_id: new_tenant()?.namespace_id, ..first.clone() };
    let other_key = ReplayRecord { key: Digest::of_bytes("other"), ..first.clone() };
    for record in [&first, &other_tenant, &other_key] {
        expect("each key is claimed apart", store.claim(record).await?, None)?;
    }
    store.settle(&settled(&first)).await?;
    store.release(&first).await?;
    expect_held(store, "tenants settle and release apart", &other_tenant).await?;
    expect_held(store, "keys settle and release apart", &other_key).await
}

async fn race(store: &impl ReplayStore) -> Result<(), PortError> {
    let record = new_record()?;
    let rivals: Vec<_> = (0..CALLERS).map(|_| competing_claim(&record)).collect();
    let answers =
        try_join_all(rivals.iter().map(|competing_claim| store.claim(competing_claim))).await?;

    let winners = answers.iter().filter(|held| held.is_none()).count();
    expect("a race has one winner", winners, 1)?;
    let winner = rivals.iter().zip(&answers).find(|(_, held)| held.is_none()).map(|(it, _)| it);
    for held in answers.iter().flatten() {
        expect("each loser is shown the winner", Some(held), winner)?;
    }
    Ok(())
}
