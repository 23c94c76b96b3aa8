//! Bearer tokens, of which only a hash is kept.

use serde::{Deserialize, Serialize};
use sharedos_ports::{
    Address, AuditEvent, AuditKind, Change, Digest, Id, NamespaceId, Purpose, Timestamp,
};

use super::db::{Value, values};
use super::{Operator, Result, Store};

/// What a bearer token stands for. It holds no authority of its own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    /// Its id, which is no secret.
    pub id: Id,
    /// Who acts.
    pub actor: Address,
    /// Whose grants they use.
    pub authority: Address,
    /// Whose resources they act on.
    pub owner: Address,
    /// What they may claim to act for. The first is the default.
    pub purposes: Vec<Purpose>,
    /// The session that its holder acts in, if not the default one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<Id>,
    /// When it ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

impl Store {
    /// Keeps `token` under the hash of its secret.
    pub async fn create_token(&self, token: &Token, hash: Digest, by: &Operator) -> Result<()> {
        let ends_at = token.expires_at.unwrap_or(Timestamp::MAX);
        let row = values![&hash, &by.namespace_id, &token.id, ends_at, Value::json(token)?];
        self.change_token(
            "INSERT INTO tokens VALUES ($1, $2, $3, $4, $5)",
            row,
            event(AuditKind::TokenCreated, token, by),
        )
        .await
    }

    /// Forgets `token`, which every process refuses from its next request.
    pub async fn revoke_token(&self, token: &Token, by: &Operator) -> Result<()> {
        let key = values![&by.namespace_id, &token.id];
        let sql = "DELETE FROM tokens WHERE namespace = $1 AND id = $2";
        let revoking = self.change_token(sql, key, event(AuditKind::TokenRevoked, token, by));
        self.with_reserve(revoking).await?;
        self.readers.checkpoint().await;
        Ok(())
    }

    async fn change_token(
        &self,
        sql: &'static str,
        values: Vec<Value>,
        event: AuditEvent,
    ) -> Result<()> {
        self.writer
            .write(move |batch| {
                Box::pin(async move {
                    batch.query(sql, values).await?;
                    batch.record(&event)
                })
            })
            .await
    }

    /// The live token whose secret has this hash.
    pub async fn token(&self, namespace: &NamespaceId, hash: &Digest) -> Result<Option<Token>> {
        let sql = "SELECT body FROM tokens WHERE hash = $1 AND namespace = $2 AND ends_at > $3";
        let row =
            self.readers.query_inline(sql, values![hash, namespace, Timestamp::now()]).await?.pop();
        row.map(|row| row.json(0)).transpose()
    }

    /// A tenant's live tokens.
    pub async fn tokens(&self, namespace: &NamespaceId) -> Result<Vec<Token>> {
        self.tokens_ending_after(namespace, Timestamp::now()).await
    }

    /// A tenant's tokens, with those that seem to have expired. If the clock is ahead they have
    /// not, so this is the list from which to revoke.
    pub async fn unrevoked_tokens(&self, namespace: &NamespaceId) -> Result<Vec<Token>> {
        self.tokens_ending_after(namespace, Timestamp::MIN).await
    }

    async fn tokens_ending_after(
        &self,
        namespace: &NamespaceId,
        at: Timestamp,
    ) -> Result<Vec<Token>> {
        let sql = "SELECT body FROM tokens WHERE namespace = $1 AND ends_at > $2 ORDER BY id";
        let rows = self.readers.query(sql, values![namespace, at]).await?;
        rows.iter().map(|row| row.json(0)).collect()
    }
}

fn event(kind: fn(Change) -> AuditKind, token: &Token, by: &Operator) -> AuditEvent {
    let mut event = by.event(kind, &token.actor, &token.authority);
    event.operation_id = Some(token.id.clone());
    event
}
