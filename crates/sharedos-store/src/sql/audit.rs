//! Recording, reading and verifying the audit trail.

use sharedos_ports::{AuditEvent, AuditSink, PortError, async_trait};

use super::chain::{Entry, Head, Verifier, broken};
use super::db::{Row, only, values};
use super::{Result, Store};

#[async_trait]
impl AuditSink for Store {
    async fn record(&self, events: &[AuditEvent]) -> std::result::Result<(), PortError> {
        Ok(self.writer.append(events).await?)
    }

    async fn record_ending(&self, events: &[AuditEvent]) -> std::result::Result<(), PortError> {
        Ok(self.writer.unsynced().append(events).await?)
    }
}

impl Store {
    /// The point after which the store's events begin. Those before it have been archived.
    pub async fn base(&self) -> Result<Head> {
        let state = only(self.readers.query("SELECT base, base_hash FROM state", vec![]).await?)?;
        Head::read(&state, 0)
    }

    /// The chain's last point, which is not checked.
    pub async fn head(&self) -> Result<Head> {
        let state = only(self.readers.query("SELECT head, head_hash FROM state", vec![]).await?)?;
        Head::read(&state, 0)
    }

    /// The next few hundred entries after the number `after`, oldest first.
    pub async fn entries(&self, after: i64) -> Result<Vec<Entry>> {
        self.entries_between(after, i64::MAX).await
    }

    /// As [`entries`](Self::entries), with none past the number `last`.
    pub async fn entries_between(&self, after: i64, last: i64) -> Result<Vec<Entry>> {
        let sql = "SELECT seq, hash, body FROM events \
            WHERE seq > (SELECT CASE WHEN base > $1 THEN base ELSE $1 END FROM state) \
            AND seq <= $2 ORDER BY seq LIMIT 256";
        let entry = |row: Row| {
            let text = |column| row.text(column).unwrap_or_default().to_owned();
            Ok(Entry { sequence: row.int(0)?, hash: text(1), text: text(2) })
        };
        self.readers.query(sql, values![after, last]).await?.into_iter().map(entry).collect()
    }

    /// Checks the chain as it stands now, and returns its head. `visit` is shown each point of it,
    /// with the number of the last.
    pub async fn verify(&self, mut visit: impl FnMut(Head, i64) + Send) -> Result<Head> {
        let sql = "SELECT base, base_hash, head, head_hash, \
            (SELECT COALESCE(MAX(seq), 0) FROM events) FROM state";
        let state = only(self.readers.query(sql, vec![]).await?)?;
        let base = Head::read(&state, 0)?;
        let head = Head::read(&state, 2)?;
        let last_stored = state.int(4)?;
        if last_stored > head.sequence {
            return Err(broken(head.sequence.saturating_add(1), "it was added"));
        }
        visit(base, head.sequence);

        // If no checkpoint accounts for the missing start, events have been deleted.
        let mut is_base_explained = base.sequence <= 0;
        let mut chain = Verifier(base);
        let mut after = i64::MIN;
        while chain.0.sequence < head.sequence {
            let entries = self.entries(after).await?;
            let Some(last) = entries.last() else {
                return Err(broken(chain.0.sequence + 1, "it is missing"));
            };
            after = last.sequence;
            for entry in entries.iter().take_while(|entry| entry.sequence <= head.sequence) {
                chain.follow(entry)?;
                if !is_base_explained {
                    is_base_explained = entry.is_checkpoint_of(&base);
                }
                visit(chain.0, head.sequence);
            }
            if after > head.sequence && chain.0.sequence < head.sequence {
                return Err(broken(chain.0.sequence + 1, "it is missing"));
            }
        }
        if !is_base_explained {
            return Err(broken(base.sequence, "it is missing, and was not archived"));
        }
        if chain.0 != head {
            return Err(broken(head.sequence, "it was changed"));
        }
        Ok(head)
    }
}
