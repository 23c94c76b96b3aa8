use std::sync::Mutex;
use std::time::Duration;

use sharedos_conformance::contract;
use sharedos_ports::*;

use crate::assert_caught;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Flaw {
    ClaimsAcrossTenants,
    ClaimsAcrossKeys,
    KeysByInputToo,
    LetsTheLastClaimWin,
    TakesOverSilentClaims,
    EchoesTheClaim,
    LooksThenClaims,
    SettlesAcrossTenants,
    SettlesAcrossKeys,
    SettlesForAnyHolder,
    SettlesWhatIsGone,
    IgnoresHeartbeats,
    OverwritesOutcomes,
    LetsAHeartbeatEraseAnOutcome,
    KeepsOnlySuccesses,
    DropsOutput,
    DropsLabels,
    ReleasesAcrossTenants,
    ReleasesAcrossKeys,
    ReleasesForAnyHolder,
    NeverReleases,
}
use Flaw::*;

struct Store {
    flaw: Option<Flaw>,
    records: Mutex<Vec<ReplayRecord>>,
}

impl Store {
    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    /// Whether two records have one tenant and key, unless a flaw skips that comparison.
    fn same_place(&self, a: &ReplayRecord, b: &ReplayRecord, tenants: Flaw, keys: Flaw) -> bool {
        (a.namespace_id == b.namespace_id || self.has(tenants))
            && (a.key == b.key || self.has(keys))
    }

    fn look_up(&self, record: &ReplayRecord) -> Option<ReplayRecord> {
        let blocks = |held: &&mut ReplayRecord| {
            let is_silent = held.seen_at.saturating_add(Duration::from_mins(1)) < record.seen_at;
            self.same_place(held, record, ClaimsAcrossTenants, ClaimsAcrossKeys)
                && (held.input == record.input || !self.has(KeysByInputToo))
                && !(is_silent && self.has(TakesOverSilentClaims))
        };
        let mut records = self.records.lock().unwrap();
        let held = records.iter_mut().find(blocks)?;
        Some(match self.flaw {
            Some(LetsTheLastClaimWin) => std::mem::replace(held, record.clone()),
            Some(EchoesTheClaim) => record.clone(),
            _ => held.clone(),
        })
    }
}

#[async_trait]
impl ReplayStore for Store {
    async fn claim(&self, record: &ReplayRecord) -> Result<Option<ReplayRecord>, PortError> {
        let held = self.look_up(record);
        if self.has(LooksThenClaims) {
            tokio::task::yield_now().await;
        }
        if held.is_none() {
            self.records.lock().unwrap().push(record.clone());
        }
        Ok(held)
    }

    async fn settle(&self, record: &ReplayRecord) -> Result<(), PortError> {
        let mut record = record.clone();
        match (self.flaw, &mut record.outcome) {
            (Some(IgnoresHeartbeats), None) => return Ok(()),
            (Some(KeepsOnlySuccesses), Some(Outcome::Failed { .. })) => return Ok(()),
            (Some(DropsOutput), Some(Outcome::Succeeded { output })) => drop(output.take()),
            (Some(DropsLabels), _) => record.labels.clear(),
            _ => {}
        }
        let overwrites = match record.outcome {
            Some(_) => self.has(OverwritesOutcomes),
            None => self.has(LetsAHeartbeatEraseAnOutcome),
        };
        let mut records = self.records.lock().unwrap();
        let is_gone = records.iter().all(|held| held.namespace_id != record.namespace_id);
        if is_gone && self.has(SettlesWhatIsGone) {
            records.push(record.clone());
        }
        for held in records.iter_mut() {
            if self.same_place(held, &record, SettlesAcrossTenants, SettlesAcrossKeys)
                && (held.holder == record.holder || self.has(SettlesForAnyHolder))
                && (held.outcome.is_none() || overwrites)
            {
                held.seen_at = record.seen_at;
                held.outcome.clone_from(&record.outcome);
                held.labels.clone_from(&record.labels);
            }
        }
        Ok(())
    }

    async fn release(&self, record: &ReplayRecord) -> Result<(), PortError> {
        let is_released = |held: &ReplayRecord| {
            self.same_place(held, record, ReleasesAcrossTenants, ReleasesAcrossKeys)
                && (held.holder == record.holder || self.has(ReleasesForAnyHolder))
        };
        self.records.lock().unwrap().retain(|held| self.has(NeverReleases) || !is_released(held));
        Ok(())
    }
}

async fn check(flaw: Option<Flaw>) -> Result<(), PortError> {
    contract::replay_store(&Store { flaw, records: Mutex::default() }).await
}

#[tokio::test]
async fn the_suite_passes_a_sound_store_and_catches_each_flaw() {
    check(None).await.unwrap();
    for (flaw, promise) in [
        (ClaimsAcrossTenants, "tenants have keys apart"),
        (ClaimsAcrossKeys, "each key is claimed apart"),
        (KeysByInputToo, "whatever the input"),
        (LetsTheLastClaimWin, "stays with its first claim"),
        (TakesOverSilentClaims, "until its keepUntil"),
        (EchoesTheClaim, "a claim is kept whole"),
        (LooksThenClaims, "one winner"),
        (SettlesAcrossTenants, "tenants settle and release apart"),
        (SettlesAcrossKeys, "keys settle and release apart"),
        (SettlesForAnyHolder, "only its holder settles"),
        (SettlesWhatIsGone, "settling makes no record"),
        (IgnoresHeartbeats, "still running"),
        (OverwritesOutcomes, "kept for good"),
        (LetsAHeartbeatEraseAnOutcome, "kept for good"),
        (KeepsOnlySuccesses, "an outcome is kept whole"),
        (DropsOutput, "an outcome is kept whole"),
        (DropsLabels, "keeps its labels"),
        (ReleasesAcrossTenants, "tenants settle and release apart"),
        (ReleasesAcrossKeys, "keys settle and release apart"),
        (ReleasesForAnyHolder, "only its holder releases"),
        (NeverReleases, "a released key is free"),
    ] {
        assert_caught(flaw, check(Some(flaw)).await, promise);
    }
}
