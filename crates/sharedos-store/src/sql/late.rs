//! Recording events that a crash or an outage has held back.

use std::collections::HashSet;
use std::time::Duration;

use sharedos_ports::{AuditEvent, EventId, Timestamp};

use super::{Result, Store};

/// How far the times of neighbouring events can lie apart, as when two machines share a store.
const CLOCK_SLACK: Duration = Duration::from_mins(10);
const PAGE: i64 = 256;
const EVENTS_PER_COMMIT: usize = 64;

impl Store {
    /// Appends those of `events` that the trail lacks, and marks them as `late`. An earlier attempt,
    /// even by another program, may have stored some. None was made before the earliest of them.
    pub async fn record_late(&self, mut events: Vec<AuditEvent>) -> Result<()> {
        let Some(earliest) = events.iter().map(|event| event.at).min() else { return Ok(()) };
        let stored = self.stored_since(earliest.saturating_sub(CLOCK_SLACK), &events).await?;
        events.retain(|event| !stored.contains(&event.id));
        events.iter_mut().for_each(|event| event.late = true);
        for batch in events.chunks(EVENTS_PER_COMMIT) {
            self.writer.append(batch).await?;
        }
        Ok(())
    }

    /// Which of `sought` the trail has. It is read backwards, until an event is older than `since`.
    async fn stored_since(
        &self,
        since: Timestamp,
        sought: &[AuditEvent],
    ) -> Result<HashSet<EventId>> {
        let sought: HashSet<_> = sought.iter().map(|event| event.id).collect();
        let mut found = HashSet::new();
        let (base, mut last) = (self.base().await?.sequence, self.head().await?.sequence);
        while last > base {
            for entry in self.entries_between(last - PAGE, last).await?.iter().rev() {
                let event = entry.event()?;
                found.extend(sought.get(&event.id));
                if event.at < since && !event.late {
                    return Ok(found);
                }
            }
            last -= PAGE;
        }
        Ok(found)
    }
}
