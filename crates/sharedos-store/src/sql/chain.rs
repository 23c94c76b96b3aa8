//! The hash chain that links the audit trail.

use sharedos_ports::{AuditEvent, AuditKind, Digest};

use super::db::{Row, Transaction, Value, only, values};
use super::{Result, StoreError};

/// A point of the chain. Its hash vouches for every event up to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Head {
    /// The number of the event, counted from 1.
    pub sequence: i64,
    /// SHA-256 over the previous hash, this number and the event's text, joined by line feeds.
    pub hash: Digest,
}

impl Head {
    pub(super) fn read(row: &Row, column: usize) -> Result<Self> {
        Ok(Self { sequence: row.int(column)?, hash: row.parse(column + 1)? })
    }

    fn followed_by(self, text: &str) -> Self {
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

    pub(super) fn is_checkpoint_of(&self, base: &Head) -> bool {
        // Searching the text first avoids parsing every event of a long trail.
        if !self.text.contains("audit.archived") {
            return false;
        }
        let Ok(event) = self.event() else { return false };
        matches!(event.kind, AuditKind::AuditArchived(checkpoint) if checkpoint.hash == base.hash)
    }
}

pub(super) fn broken(sequence: i64, problem: &'static str) -> StoreError {
    StoreError::Broken { sequence, problem }
}

/// Follows a chain, one entry at a time.
#[derive(Debug, Clone, Copy)]
pub struct Verifier(pub Head);

impl Verifier {
    /// Checks that `entry` is the next one.
    pub fn follow(&mut self, entry: &Entry) -> Result<()> {
        let next = self.0.followed_by(&entry.text);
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

/// Adds `events`, each as JSON, to the end of the chain, and returns its new head.
pub(super) async fn append(transaction: &mut Transaction, events: Vec<String>) -> Result<Head> {
    let state = only(transaction.query("SELECT head, head_hash FROM state", vec![]).await?)?;
    let mut head = Head::read(&state, 0)?;
    let mut rows = Vec::new();
    for text in events {
        head = head.followed_by(&text);
        rows.extend([head.sequence.into(), Value::Text(text), Value::from(&head.hash)]);
    }
    transaction.insert("events", 3, rows).await?;
    let sql = "UPDATE state SET head = $1, head_hash = $2";
    transaction.query(sql, values![head.sequence, &head.hash]).await?;
    Ok(head)
}
