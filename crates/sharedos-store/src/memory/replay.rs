use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_ports::{Digest, NamespaceId, PortError, ReplayRecord, ReplayStore, async_trait};

/// A [`ReplayStore`] that starts again with the process. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct MemoryReplay {
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    records: HashMap<(NamespaceId, Digest), ReplayRecord>,
    /// Old records are pruned whenever their number has doubled, in amortised constant time.
    prune_at: usize,
}

fn key(record: &ReplayRecord) -> (NamespaceId, Digest) {
    (record.namespace_id.clone(), record.key)
}

#[async_trait]
impl ReplayStore for MemoryReplay {
    async fn claim(&self, record: &ReplayRecord) -> Result<Option<ReplayRecord>, PortError> {
        let State { records, prune_at } = &mut *self.state.lock();
        if records.len() >= *prune_at {
            records.retain(|_, old| old.keep_until > record.seen_at);
            *prune_at = 2 * records.len();
        }
        let held = records.get(&key(record)).cloned();
        records.entry(key(record)).or_insert_with(|| record.clone());
        Ok(held)
    }

    async fn settle(&self, record: &ReplayRecord) -> Result<(), PortError> {
        if let Some(held) = self.state.lock().records.get_mut(&key(record))
            && held.holder == record.holder
            && held.outcome.is_none()
        {
            held.clone_from(record);
        }
        Ok(())
    }

    async fn release(&self, record: &ReplayRecord) -> Result<(), PortError> {
        let records = &mut self.state.lock().records;
        if records.get(&key(record)).is_some_and(|held| held.holder == record.holder) {
            records.remove(&key(record));
        }
        Ok(())
    }
}
