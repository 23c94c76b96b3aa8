use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use sharedos_conformance::contract;
use sharedos_ports::*;

use crate::assert_caught;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Flaw {
    KeepsTheFirstOfABatch,
    KeepsToItsInstance,
    Replaces,
    Repeats,
    DropsABatchThatOverlaps,
    IgnoresTenants,
    IgnoresActors,
    IgnoresKindsOfActor,
    IgnoresSessions,
    KeysByTrace,
    KeysByPurpose,
    KeysByDelegator,
    KeysByOwner,
    ReadsThenWrites,
}
use Flaw::*;

#[derive(Clone)]
struct Store {
    flaw: Option<Flaw>,
    instance: u8,
    sessions: Arc<Mutex<HashMap<Vec<String>, Vec<Label>>>>,
}

impl Store {
    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn key(&self, context: &AccessContext) -> Vec<String> {
        let parts = [
            (!self.has(IgnoresTenants), context.namespace_id.to_string()),
            (!self.has(IgnoresActors), context.actor.id().to_string()),
            (!self.has(IgnoresKindsOfActor), context.actor.kind().to_string()),
            (!self.has(IgnoresSessions), context.session.to_string()),
            (self.has(KeysByTrace), context.trace_id.to_string()),
            (self.has(KeysByPurpose), context.purpose.to_string()),
            (self.has(KeysByDelegator), context.authority.to_string()),
            (self.has(KeysByOwner), context.owner.to_string()),
            (self.has(KeepsToItsInstance), self.instance.to_string()),
        ];
        parts.into_iter().filter(|(counts, _)| *counts).map(|(_, part)| part).collect()
    }
}

#[async_trait]
impl LabelStore for Store {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        Ok(self.sessions.lock().unwrap().get(&self.key(context)).cloned().unwrap_or_default())
    }

    async fn raise(&self, context: &AccessContext, new: &[RaisedLabel]) -> Result<(), PortError> {
        let mut held = self.labels(context).await?;
        match self.flaw {
            Some(ReadsThenWrites) => tokio::task::yield_now().await,
            Some(Replaces) => held.clear(),
            Some(DropsABatchThatOverlaps) if new.iter().any(|it| held.contains(&it.label)) => {
                return Ok(());
            }
            _ => {}
        }
        let kept = if self.has(KeepsTheFirstOfABatch) { 1 } else { new.len() };
        for raised in new.iter().take(kept) {
            if self.has(Repeats) || !held.contains(&raised.label) {
                held.push(raised.label.clone());
            }
        }
        self.sessions.lock().unwrap().insert(self.key(context), held);
        Ok(())
    }
}

async fn check(flaw: Option<Flaw>) -> Result<(), PortError> {
    let store = Store { flaw, instance: 0, sessions: Arc::default() };
    contract::label_store(&store, &Store { instance: 1, ..store.clone() }).await
}

#[tokio::test]
async fn the_suite_passes_a_sound_store_and_catches_each_flaw() {
    check(None).await.unwrap();
    for (flaw, promise) in [
        (KeepsTheFirstOfABatch, "every label of a batch"),
        (KeepsToItsInstance, "another instance"),
        (Replaces, "only grow"),
        (Repeats, "held already"),
        (DropsABatchThatOverlaps, "held already"),
        (IgnoresTenants, "tenants have labels apart"),
        (IgnoresActors, "actors have labels apart"),
        (IgnoresKindsOfActor, "actors have labels apart"),
        (IgnoresSessions, "sessions have labels apart"),
        (KeysByTrace, "no trace"),
        (KeysByPurpose, "no purpose"),
        (KeysByDelegator, "no delegator"),
        (KeysByOwner, "no owner"),
        (ReadsThenWrites, "a race loses no label"),
    ] {
        assert_caught(flaw, check(Some(flaw)).await, promise);
    }
}
