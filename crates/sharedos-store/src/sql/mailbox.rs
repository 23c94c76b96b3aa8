//! Messages, kept for their receivers to read.

use std::time::Duration;

use serde::Serialize;
use sharedos_ports::{
    Address, CallContext, Delivery, HandlerError, MessageDeliveryResult, MessageEnvelope,
    MessageTransport, NamespaceId, ReasonCode, Timestamp, async_trait,
};

use super::db::{Row, values};
use super::writer::Batch;
use super::{Result, Store};

const MAX_BYTES: usize = 128 << 10;
/// How long a message is kept.
const RETENTION: Duration = Duration::from_hours(30 * 24);
/// What one sender may have in all mailboxes together. A flood then affects no other sender.
const QUOTA_BYTES: i64 = 256 << 20;

/// A message in a mailbox.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Mail {
    /// Its place in that mailbox, counted from 1.
    pub sequence: i64,
    /// The message.
    #[serde(flatten)]
    pub message: MessageEnvelope,
}

#[async_trait]
impl MessageTransport for Store {
    async fn deliver(
        &self,
        message: &MessageEnvelope,
        call: &CallContext,
    ) -> std::result::Result<MessageDeliveryResult, HandlerError> {
        let body = serde_json::to_string(message)?;
        // One that could not be read back, inside a tool's result, would block the mailbox for good.
        let wrapped =
            || serde_json::from_str::<serde_json::Value>(&format!("[[[[[[[[{body}]]]]]]]]"));
        if body.len() > MAX_BYTES || wrapped().is_err() {
            let problem = "The message is over 128 KiB, or nests too deeply; send a smaller one.";
            return Err(HandlerError::failed(ReasonCode::MessageDeliveryFailed, problem));
        }
        let namespace = call.access().namespace_id.clone();
        let parties = (message.sender.clone(), message.receiver.clone());
        let posted = self.writer.write(move |batch| {
            Box::pin(async move { batch.post(&namespace, parties, &body).await })
        });
        if !posted.await? {
            let problem = "You have sent 256 MiB of messages within 30 days, which is your quota.";
            return Err(HandlerError::unchanged(ReasonCode::MessageDeliveryFailed, problem));
        }
        Ok(MessageDeliveryResult::new(message, Delivery::Delivered))
    }
}

impl Batch {
    /// Says whether the sender's quota had room.
    async fn post(
        &mut self,
        namespace: &NamespaceId,
        (sender, receiver): (Address, Address),
        body: &str,
    ) -> Result<bool> {
        let now = Timestamp::now();
        let recent = || values![namespace, &sender, now.saturating_sub(RETENTION)];
        let sql = "SELECT sent_so_far FROM messages WHERE namespace = $1 AND sender = $2 \
            AND sent_at > $3 ORDER BY sent_at, sent_so_far LIMIT 1";
        let at_first = self.query(sql, recent()).await?.pop().map_or(Ok(0), |row| row.int(0))?;
        let sql = "SELECT sent_so_far, sent_at FROM messages WHERE namespace = $1 AND sender = $2 \
            AND sent_at > $3 ORDER BY sent_at DESC, sent_so_far DESC LIMIT 1";
        let (so_far, sent_at) = match self.query(sql, recent()).await?.pop() {
            // Dates stay in the order of the sums, whatever the clock does.
            Some(last) => (last.int(0)?, last.time(1)?.max(now)),
            None => (0, now),
        };
        let so_far = so_far + body.len() as i64;
        if so_far - at_first > QUOTA_BYTES {
            return Ok(false);
        }
        let sql = "INSERT INTO messages SELECT $1, $2, COALESCE(MAX(seq), 0) + 1, $3, $4, $5, $6 \
            FROM messages WHERE namespace = $1 AND receiver = $2";
        self.query(sql, values![namespace, &receiver, body, &sender, sent_at, so_far]).await?;
        Ok(true)
    }
}

impl Store {
    /// The last message of each mailbox stays, so that its numbers never start again.
    pub(super) async fn prune_messages(&self, now: Timestamp) -> Result<()> {
        let sql = "DELETE FROM messages WHERE (namespace, receiver, seq) IN \
            (SELECT namespace, receiver, seq FROM messages old WHERE sent_at < $1 AND seq < \
            (SELECT MAX(seq) FROM messages WHERE namespace = old.namespace AND receiver = old.receiver) \
            LIMIT 500) RETURNING seq";
        self.delete_all(sql, || now.saturating_sub(RETENTION).into()).await
    }

    /// Up to 20 of `receiver`'s messages that follow the number `after`. Reading removes none.
    pub async fn mail(
        &self,
        namespace: &NamespaceId,
        receiver: &Address,
        after: i64,
    ) -> Result<Vec<Mail>> {
        let sql = "SELECT seq, body FROM messages \
            WHERE namespace = $1 AND receiver = $2 AND seq > $3 ORDER BY seq LIMIT 20";
        let mail = |row: Row| Ok(Mail { sequence: row.int(0)?, message: row.json(1)? });
        let rows = self.readers.query(sql, values![namespace, receiver, after]).await?;
        rows.into_iter().map(mail).collect()
    }
}
