use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::json;
use sharedos_ports::{Digest, Id, Outcome, PortError, ReplayRecord, ReplayStore};

use super::{CALLERS, expect, new_tenant};

/// Checks a [`ReplayStore`].
pub async fn replay_store(store: &impl ReplayStore) -> Result<(), PortError> {
    let context = new_tenant()?;
    let attempt = || ReplayRecord {
        namespace_id: context.namespace_id.clone(),
        key: Digest::of_bytes("key"),
        input: Digest::of_bytes("input"),
        holder: Id::random(),
        seen_at: context.now,
        keep_until: context.now.saturating_add(Duration::from_hours(1)),
        outcome: None,
    };
    let output = json!({ "text": "é\0'", "number": u64::MAX });
    let settled = |record: &ReplayRecord| ReplayRecord {
        outcome: Some(Outcome::Succeeded { output: output.clone() }),
        ..record.clone()
    };
    let (first, other) = (attempt(), attempt());

    expect("a new key is claimed", store.claim(&first).await?, None)?;
    let elsewhere = ReplayRecord { namespace_id: new_tenant()?.namespace_id, ..first.clone() };
    expect("tenants have keys apart", store.claim(&elsewhere).await?, None)?;
    store.settle(&settled(&other)).await?;
    store.release(&other).await?;
    expect("only its holder changes a record", store.claim(&other).await?, Some(first.clone()))?;

    store.settle(&settled(&first)).await?;
    store.settle(&first).await?;
    expect(
        "an outcome is kept whole, and for good",
        store.claim(&other).await?,
        Some(settled(&first)),
    )?;

    store.release(&first).await?;
    let rivals: Vec<_> = std::iter::repeat_with(attempt).take(CALLERS).collect();
    let answers = try_join_all(rivals.iter().map(|rival| store.claim(rival))).await?;
    expect(
        "a released key has one new holder",
        answers.iter().filter(|held| held.is_none()).count(),
        1,
    )?;
    expect("tenants settle and release apart", store.claim(&elsewhere).await?, Some(elsewhere))
}
