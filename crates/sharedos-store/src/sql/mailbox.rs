//! Messages, kept for their receivers to read.

use serde::Serialize;
use sharedos_ports::{
    Address, CallContext, Delivery, HandlerError, MessageDeliveryResult, MessageEnvelope,
    MessageTransport, NamespaceId, ReasonCode, async_trait,
};

use super::db::{Row, values};
use super::{Result, Store};

const MAX_BYTES: usize = 128 << 10;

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
        let sql = "INSERT INTO messages SELECT $1, $2, COALESCE(MAX(seq), 0) + 1, $3 FROM messages \
            WHERE namespace = $1 AND receiver = $2";
        self.writer
            .execute(sql, vec![values![&call.access().namespace_id, &message.receiver, &*body]])
            .await?;
        Ok(MessageDeliveryResult::new(message, Delivery::Delivered))
    }
}

impl Store {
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
