//! Escalations that wait for a person.

use serde::{Deserialize, Serialize};
use sharedos_ports::{
    AccessContext, AuditKind, AuditOutcome, CapabilityGrant, Digest, Escalation, EscalationSink,
    HandlerError, Identity, NamespaceId, ReasonCode, Timestamp, async_trait,
};

use super::db::{Value, values};
use super::{Operator, Result, Store, StoreError};

/// So that one agent cannot bury its reviewer.
const MAX_PENDING: usize = 32;

/// An escalation as it was filed. It never changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// Who asked, under whose authority.
    #[serde(flatten)]
    pub identity: Identity,
    /// What they asked.
    #[serde(flatten)]
    pub escalation: Escalation,
}

enum Filing {
    Filed,
    AlreadyPending,
    NoRoom,
}

#[async_trait]
impl EscalationSink for Store {
    async fn submit(
        &self,
        escalation: &Escalation,
        context: &AccessContext,
    ) -> std::result::Result<(), HandlerError> {
        let asked = escalation.requested_authority.as_ref().map(|asked| &asked.id);
        // What makes two requests the same: the authority asked for or, lacking one, the reason.
        // Stores hold this digest, so it keeps the form of a serialized `Result`.
        let ask = Digest::of_json(&(&context.authority, asked.ok_or(&escalation.reason)))?;
        let request = Request { identity: context.into(), escalation: escalation.clone() };
        let asker = values![&context.namespace_id, &context.actor];
        let row = values![
            &escalation.id,
            &context.namespace_id,
            &context.actor,
            &ask,
            0,
            Value::json(&request)?
        ];

        let filed = self.writer.write(move |batch| {
            Box::pin(async move {
                let sql = "SELECT ask FROM requests \
                    WHERE resolved_at = 0 AND namespace = $1 AND actor = $2";
                let pending = batch.query(sql, asker).await?;
                if pending.iter().any(|row| row.parse(0).ok() == Some(ask)) {
                    return Ok(Filing::AlreadyPending);
                }
                if pending.len() >= MAX_PENDING {
                    return Ok(Filing::NoRoom);
                }
                batch.transaction.insert("requests", 6, row).await?;
                Ok(Filing::Filed)
            })
        });
        match filed.await? {
            Filing::Filed | Filing::AlreadyPending => Ok(()),
            Filing::NoRoom => {
                let message = format!(
                    "{MAX_PENDING} of your requests are waiting; ask again once some are answered."
                );
                Err(HandlerError::failed(ReasonCode::EscalationFailed, message))
            }
        }
    }
}

impl Store {
    /// A tenant's pending requests, oldest first.
    pub async fn requests(&self, namespace: &NamespaceId) -> Result<Vec<Request>> {
        let sql = "SELECT body FROM requests WHERE resolved_at = 0 AND namespace = $1";
        let rows = self.readers.query(sql, values![namespace]).await?;
        let mut requests = rows.iter().map(|row| row.json(0)).collect::<Result<Vec<Request>>>()?;
        requests.sort_by_key(|request| request.escalation.requested_at);
        Ok(requests)
    }

    /// Approves a request by issuing `grant`, or with none rejects it. Of two people who answer at
    /// once, the second is refused.
    pub async fn resolve(
        &self,
        request: &Request,
        grant: Option<CapabilityGrant>,
        by: &Operator,
    ) -> Result<()> {
        let id = request.escalation.id.clone();
        let by = by.clone();
        let mut event = by.event(AuditKind::EscalationResolved, &by.owner, &by.owner);
        event.outcome = if grant.is_some() { AuditOutcome::Allowed } else { AuditOutcome::Denied };
        event.identity = request.identity.clone().into();
        event.operation_id = Some(id.clone());
        event.grant_id = grant.as_ref().map(|grant| grant.id.clone());
        event.requested_authority = request.escalation.requested_authority.clone();
        let resolved = self.writer.write(|batch| {
            Box::pin(async move {
                let sql = "SELECT id FROM requests WHERE id = $1 AND resolved_at = 0";
                if batch.query(sql, values![&id]).await?.is_empty() {
                    return Err(StoreError::Refused(format!(
                        "the request {id} has been answered already"
                    )));
                }
                batch.issue(Vec::from_iter(grant), &by).await?;
                let sql = "UPDATE requests SET resolved_at = $2 WHERE id = $1";
                batch.query(sql, values![&id, Timestamp::now()]).await?;
                batch.record(&event)
            })
        });
        resolved.await
    }
}
