//! Keeping a store from growing for ever.

use std::time::Duration;

use sharedos_ports::{AuditEvent, AuditKind, Change, Checkpoint, Timestamp};

use super::db::{Value, values};
use super::{Head, Operator, Result, Store, StoreError};

impl Store {
    /// Removes the replay records, tokens, messages and requests that are of no use as of `now`.
    ///
    /// A clock that has jumped ahead would remove live tokens, and let a retried call run twice. So
    /// `now` is put back by as much as the system's clock is ahead of any of the last 256 events.
    pub async fn prune(&self, now: Timestamp) -> Result<()> {
        let now = now.saturating_sub(self.clock_skew().await?);
        let replays = "DELETE FROM replays WHERE (namespace, key) IN \
            (SELECT namespace, key FROM replays WHERE keep_until < $1 LIMIT 2000) \
            RETURNING settled";
        self.delete_all(replays, || now.into()).await?;
        // A day late, since an instance whose clock is behind still counts what has just left a window.
        self.forget_passed_windows(now.saturating_sub(Duration::from_hours(24))).await?;
        self.writer.execute("DELETE FROM tokens WHERE ends_at < $1", vec![values![now]]).await?;
        self.prune_messages(now).await?;
        self.prune_requests(now).await
    }

    /// How far the system's clock is ahead of the earliest date among the latest events.
    async fn clock_skew(&self) -> Result<Duration> {
        let sql = "SELECT body FROM events ORDER BY seq DESC LIMIT 256";
        let rows = self.readers.query(sql, vec![]).await?;
        let events = rows.iter().filter_map(|row| row.json::<AuditEvent>(0).ok());
        let Some(earliest) = events.map(|event| event.at).min() else {
            return Ok(Duration::ZERO);
        };
        let lead = jiff::Timestamp::now().duration_since(earliest.into());
        Ok(Duration::try_from(lead).unwrap_or(Duration::ZERO))
    }

    /// Removes the events after the [`base`](Self::base) up to `through`, of which the caller has
    /// a copy, and leaves a checkpoint in the chain. A SQLite file shrinks.
    pub async fn forget_events(&self, base: Head, through: Head, by: &Operator) -> Result<()> {
        let Head { sequence, hash } = through;
        let kind = |change: Change| {
            AuditKind::AuditArchived(Checkpoint::new(change.operator, sequence, hash))
        };
        let event = by.event(kind, &by.owner, &by.owner);
        let moved = self.writer.write(move |batch| {
            Box::pin(async move {
                let sql = "UPDATE state SET base = $1, base_hash = $2 WHERE base = $3 \
                AND EXISTS (SELECT seq FROM events WHERE seq = $1 AND hash = $2) RETURNING base";
                let moved = batch.query(sql, values![sequence, &hash, base.sequence]).await?;
                if moved.is_empty() {
                    let problem = "the trail was archived meanwhile; try again";
                    return Err(StoreError::Refused(problem.to_owned()));
                }
                batch.query("DELETE FROM summaries WHERE start < $1", values![sequence]).await?;
                batch.record(&event)
            })
        });
        moved.await?;
        let events = "DELETE FROM events WHERE seq IN \
            (SELECT seq FROM events WHERE seq <= $1 LIMIT 1000) RETURNING seq";
        self.delete_all(events, || sequence.into()).await?;
        self.readers.shrink().await
    }

    /// Does `work` with the room on the disk that a SQLite store keeps for when that is full.
    pub async fn with_reserve<T>(&self, work: impl Future<Output = T>) -> T {
        self.readers.release_reserve();
        let done = work.await;
        self.readers.restore_reserve();
        done
    }

    /// Fails unless the store answers and, as far as can be told, could record a call.
    pub async fn check_health(&self) -> Result<()> {
        self.base().await?;
        self.readers.check_room()?;
        if self.writer.has_failed() {
            let sql = "UPDATE state SET revision = revision - 1";
            self.writer.execute(sql, vec![Vec::new()]).await?;
        }
        Ok(())
    }

    /// A little at a time, with pauses, so that calls in other processes get their turn at the lock.
    pub(super) async fn delete_all(
        &self,
        sql: &'static str,
        value: impl Fn() -> Value,
    ) -> Result<()> {
        loop {
            let values = vec![value()];
            let deleted =
                self.writer.write(move |batch| Box::pin(batch.query(sql, values))).await?;
            if deleted.is_empty() {
                return Ok(());
            }
            // So that the log stays within the reserve.
            self.readers.checkpoint().await;
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}
