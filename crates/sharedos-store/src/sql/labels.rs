//! The labels of sessions.

use std::sync::Arc;

use serde::Serialize;
use sharedos_ports::{
    AccessContext, Address, AuditKind, Id, Label, LabelStore, NamespaceId, PortError, RaisedLabel,
    async_trait,
};

use super::db::{Value, values};
use super::{Operator, Store, StoreError};

/// One agent's memory, and what it has been shown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Session {
    /// Whose it is.
    pub actor: Address,
    /// Which of that actor's sessions it is.
    pub id: Id,
    /// Its labels, oldest first.
    pub labels: Vec<RaisedLabel>,
}

fn session_of(context: &AccessContext) -> Vec<Value> {
    values![&context.namespace_id, &context.actor, &context.session]
}

#[async_trait]
impl LabelStore for Store {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        let sql = "SELECT label FROM labels WHERE namespace = $1 AND actor = $2 AND session = $3";
        let rows = self.readers.query_inline(sql, session_of(context)).await?;
        Ok(rows.iter().map(|row| row.parse(0)).collect::<Result<_, _>>()?)
    }

    async fn raise(
        &self,
        context: &AccessContext,
        labels: &[RaisedLabel],
    ) -> Result<(), PortError> {
        let mut rows = Vec::new();
        for raised in labels {
            let mut row = session_of(context);
            row.extend(values![raised.label.as_str(), Value::json(raised)?]);
            rows.push(row);
        }
        let sql = "INSERT INTO labels VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
        Ok(self.writer.execute(sql, rows).await?)
    }
}

impl Store {
    /// The sessions of a tenant that have a label, by actor and id.
    pub async fn sessions(&self, namespace: &NamespaceId) -> Result<Vec<Session>, StoreError> {
        let sql = "SELECT actor, session, body FROM labels WHERE namespace = $1 \
            ORDER BY actor, session, label";
        let mut sessions = Vec::<Session>::new();
        for row in self.readers.query(sql, values![namespace]).await? {
            let actor = row.parse(0)?;
            let id = row.parse(1)?;
            let raised = row.json(2)?;
            match sessions.last_mut() {
                Some(last) if last.actor == actor && last.id == id => last.labels.push(raised),
                _ => sessions.push(Session { actor, id, labels: vec![raised] }),
            }
        }
        for session in &mut sessions {
            session.labels.sort_by_key(|raised| raised.at);
        }
        Ok(sessions)
    }

    /// Removes the labels of a session and records that, in one commit. Returns those that it had.
    pub async fn clear_session(
        &self,
        actor: &Address,
        session: &Id,
        by: &Operator,
    ) -> Result<Vec<Label>, StoreError> {
        let key = values![&by.namespace_id, actor, session];
        let mut event = by.event(AuditKind::SessionCleared, actor, &by.owner);
        Arc::make_mut(&mut event.identity).session = session.clone();
        let cleared = self.writer.write(move |batch| {
            Box::pin(async move {
                let sql = "DELETE FROM labels WHERE namespace = $1 AND actor = $2 AND session = $3 \
                    RETURNING label";
                let rows = batch.query(sql, key).await?;
                // The rows are gone by now, so a damaged one must not keep the event off the record.
                let mut labels: Vec<Label> = rows.iter().flat_map(|row| row.parse(0)).collect();
                labels.sort_unstable();
                if let AuditKind::SessionCleared(change) = &mut event.kind {
                    change.labels.clone_from(&labels);
                }
                batch.record(&event)?;
                Ok(labels)
            })
        });
        cleared.await
    }
}
