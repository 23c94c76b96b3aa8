//! The audit trail, as a hash chain.

use sharedos_ports::{AuditEvent, AuditKind, AuditSink, Digest, PortError, async_trait};

use super::db::{Row, Value, only, values};
use super::writer::Batch;
use super::{Result, Store, StoreError};

/// A point of the chain. Its hash vouches for every event up to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Head {
    /// The number of the event, counted from 1.
    pub sequence: i64,
    /// SHA-256 over the previous hash, this number and the event's text, joined by line feeds.
    pub hash: Digest,
}

impl Head {
    fn read(row: &Row, column: usize) -> Result<Self> {
        Ok(Self { sequence: row.int(column)?, hash: row.parse(column + 1)? })
    }

    fn then(self, text: &str) -> Self {
        let sequence = self.sequence.saturating_add(1);
        Self { sequence, hash: Digest::of_bytes(format!("{}\n{sequence}\n{text}", self.hash)) }
    }
}

/// One event as it is stored, which may have been tampered with.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Entry {
    /// Its number.
    pub sequence: i64,
    /// The chain's hash up to it.
    pub hash: String,
    /// The event, as JSON.
    pub text: String,
}

impl Entry {
    /// Parses the event.
    pub fn event(&self) -> Result<AuditEvent> {
        serde_json::from_str(&self.text).map_err(|_| broken(self.sequence, "it is not an event"))
    }

    fn is_checkpoint_of(&self, base: &Head) -> bool {
        let vouches = |event: AuditEvent| matches!(event.kind, AuditKind::AuditArchived(it) if it.hash == base.hash);
        self.text.contains("audit.archived") && self.event().is_ok_and(vouches)
    }
}

fn broken(sequence: i64, problem: &'static str) -> StoreError {
    StoreError::Broken { sequence, problem }
}

/// Follows a chain, one entry at a time.
#[derive(Debug, Clone, Copy)]
pub struct Verifier(pub Head);

impl Verifier {
    /// Checks that `entry` is the next one.
    pub fn follow(&mut self, entry: &Entry) -> Result<()> {
        let next = self.0.then(&entry.text);
        if entry.sequence > next.sequence {
            Err(broken(next.sequence, "it is missing"))
        } else if entry.sequence < next.sequence || entry.hash != next.hash.to_string() {
            Err(broken(entry.sequence, "it was changed, moved or added"))
        } else {
            self.0 = next;
            Ok(())
        }
    }
}

pub(super) async fn append(batch: &mut Batch) -> Result<()> {
    if batch.events.is_empty() {
        return Ok(());
    }
    let mut head =
        Head::read(&only(batch.query("SELECT head, head_hash FROM state", vec![]).await?)?, 0)?;
    let rows = batch.events.drain(..).flat_map(|text| {
        head = head.then(&text);
        [head.sequence.into(), Value::Text(text), (&head.hash).into()]
    });
    let rows = rows.collect();
    batch.transaction.insert("events", 3, rows).await?;
    batch
        .query("UPDATE state SET head = $1, head_hash = $2", values![head.sequence, &head.hash])
        .await?;
    Ok(())
}

#[async_trait]
impl AuditSink for Store {
    async fn record(&self, events: &[AuditEvent]) -> std::result::Result<(), PortError> {
        let events: Vec<_> =
            events.iter().map(serde_json::to_string).collect::<serde_json::Result<_>>()?;
        let written = self.writer.write(|batch| {
            batch.events.extend(events);
            Box::pin(async { Ok(()) })
        });
        Ok(written.await?)
    }
}

impl Store {
    /// The point after which the store's events begin. Those before it have been archived.
    pub async fn base(&self) -> Result<Head> {
        Head::read(
            &only(self.readers.query("SELECT base, base_hash FROM state", vec![]).await?)?,
            0,
        )
    }

    /// The next few hundred entries after the number `after`, oldest first.
    pub async fn entries(&self, after: i64) -> Result<Vec<Entry>> {
        let sql = "SELECT seq, hash, body FROM events \
            WHERE seq > (SELECT CASE WHEN base > $1 THEN base ELSE $1 END FROM state) \
            ORDER BY seq LIMIT 256";
        let entry = |row: Row| {
            let text = |column| row.text(column).unwrap_or_default().to_owned();
            Ok(Entry { sequence: row.int(0)?, hash: text(1), text: text(2) })
        };
        self.readers.query(sql, values![after]).await?.into_iter().map(entry).collect()
    }

    /// Checks the chain as it stands now, and returns its head. `visit` is shown each point of it,
    /// with the number of the last.
    pub async fn verify(&self, mut visit: impl FnMut(Head, i64) + Send) -> Result<Head> {
        let sql = "SELECT base, base_hash, head, head_hash, (SELECT COALESCE(MAX(seq), 0) FROM events) FROM state";
        let state = only(self.readers.query(sql, vec![]).await?)?;
        let (mut chain, head) = (Verifier(Head::read(&state, 0)?), Head::read(&state, 2)?);
        if state.int(4)? > head.sequence {
            return Err(broken(head.sequence.saturating_add(1), "it was added"));
        }
        visit(chain.0, head.sequence);

        // A start that no checkpoint vouches for is a deletion.
        let (mut after, mut unexplained) =
            (i64::MIN, Some(chain.0).filter(|base| base.sequence > 0));
        while chain.0.sequence < head.sequence {
            let entries = self.entries(after).await?;
            after = entries
                .last()
                .ok_or_else(|| broken(chain.0.sequence + 1, "it is missing"))?
                .sequence;
            for entry in entries.iter().take_while(|entry| entry.sequence <= head.sequence) {
                chain.follow(entry)?;
                unexplained = unexplained.filter(|base| !entry.is_checkpoint_of(base));
                visit(chain.0, head.sequence);
            }
            if after > head.sequence && chain.0.sequence < head.sequence {
                return Err(broken(chain.0.sequence + 1, "it is missing"));
            }
        }
        if let Some(base) = unexplained {
            return Err(broken(base.sequence, "it is missing, and was not archived"));
        }
        (chain.0 == head).then_some(head).ok_or_else(|| broken(head.sequence, "it was changed"))
    }
}
