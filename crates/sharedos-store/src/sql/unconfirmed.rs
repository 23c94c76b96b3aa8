//! Events that may be in the chain, though whoever recorded them has not been told so.
//!
//! A commit can succeed after its answer is lost or its caller has given up. The caller then
//! records the same events again, and they must be stored once whichever way that commit went.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use sharedos_ports::{Digest, EventId};

use super::Result;
use super::chain::Head;
use super::db::{Transaction, values};

/// Most are never recorded again. Past this many, all are forgotten.
const MAX_EVENTS: usize = 250_000;

/// Each event, with the point that the chain has reached if its commit succeeded.
#[derive(Debug, Default)]
pub(super) struct Unconfirmed(Mutex<HashMap<EventId, Head>>);

impl Unconfirmed {
    /// Remembers `events`, just before their commit.
    pub(super) fn note(&self, events: &[EventId], head: Head) {
        let mut noted = self.0.lock();
        if noted.len() > MAX_EVENTS {
            noted.clear();
        }
        noted.extend(events.iter().map(|id| (*id, head)));
    }

    pub(super) fn confirm(&self, events: impl Iterator<Item = EventId>) {
        let mut noted = self.0.lock();
        events.for_each(|id| _ = noted.remove(&id));
    }

    /// Those of `events` that are stored. The answer is final, since `transaction` could begin only
    /// once every earlier one had ended.
    pub(super) async fn stored(
        &self,
        events: &[EventId],
        transaction: &mut Transaction,
    ) -> Result<HashSet<EventId>> {
        let mut commits = HashMap::<(i64, Digest), Vec<EventId>>::new();
        for id in events {
            if let Some(head) = self.0.lock().get(id) {
                commits.entry((head.sequence, head.hash)).or_default().push(*id);
            }
        }
        let mut stored = HashSet::new();
        for ((sequence, hash), events) in commits {
            let sql = "SELECT seq FROM events WHERE seq = $1 AND hash = $2";
            if !transaction.query(sql, values![sequence, &hash]).await?.is_empty() {
                stored.extend(events);
            }
        }
        Ok(stored)
    }
}
