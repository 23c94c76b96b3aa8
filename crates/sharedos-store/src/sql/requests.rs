//! Escalations that wait for a person.

mod rows;
mod waiting;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sharedos_ports::{
    AccessContext, CapabilityGrant, Escalation, EscalationSink, HandlerError, Id, Identity,
    NamespaceId, PortError, Receipt, Timestamp, async_trait,
};

use self::rows::{filed_of, request_of, select_filed};
pub(super) use self::waiting::SharedPoll;
use super::db::{Value, values};
use super::{Operator, Result, Store, StoreError};
use crate::requests::{Admission, Answer, Filed, receipt_among};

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

impl Request {
    /// `escalation`, as the actor of `context` would file it.
    pub fn new(escalation: Escalation, context: &AccessContext) -> Self {
        Self { identity: context.into(), escalation }
    }
}

#[async_trait]
impl EscalationSink for Store {
    async fn submit(
        &self,
        escalation: &Escalation,
        context: &AccessContext,
    ) -> std::result::Result<(), HandlerError> {
        let now = Timestamp::now();
        let new = Filed::new(escalation, context, now).map_err(HandlerError::Internal)?;
        let arguments = match escalation.call.as_ref().and_then(|call| call.arguments.as_ref()) {
            Some(arguments) => Value::json(arguments)?,
            None => Value::from(""),
        };
        let admitted = self.writer.write(move |batch| {
            Box::pin(async move {
                let sql = select_filed!(
                    "namespace = $1 AND actor = $2 AND holds_until > $4 \
                    AND ((resolved_at = 0 AND listed = 1) OR (ask = $3 AND status = 'rejected'))"
                );
                let Identity { namespace_id, actor, .. } = &new.identity;
                let rows = batch.query(sql, values![namespace_id, actor, &new.topic, now]).await?;
                let earlier = filed_of(&rows)?;
                let admission = new.admission(&Vec::from_iter(&earlier), now);
                match &admission {
                    Admission::Joined | Admission::NoRoom(_) => return Ok(admission),
                    Admission::Added => {}
                    Admission::Supersedes(ids) => {
                        for id in ids {
                            batch.unlist_request(id, &new.identity).await?;
                        }
                    }
                }
                batch.sweep_requests(now).await?;
                batch.insert_request(new, arguments).await?;
                Ok(admission)
            })
        });
        match admitted.await? {
            Admission::NoRoom(refusal) => Err(refusal),
            _ => Ok(()),
        }
    }

    async fn receipt(
        &self,
        escalation: &Escalation,
        context: &AccessContext,
    ) -> std::result::Result<Receipt, PortError> {
        let sql = select_filed!(
            "namespace = $1 AND actor = $2 AND ask = $3 \
            AND (id = $4 OR listed = 1 OR status = 'rejected')"
        );
        let now = Timestamp::now();
        let submitted = Filed::new(escalation, context, now)?;
        let wanted =
            values![&context.namespace_id, &context.actor, &submitted.topic, &escalation.id];
        let on_topic = filed_of(&self.readers.query(sql, wanted).await?)?;
        receipt_among(&on_topic, &submitted, now)
    }

    async fn wait(
        &self,
        id: &Id,
        context: &AccessContext,
        patience: Duration,
    ) -> std::result::Result<Option<Receipt>, PortError> {
        Ok(self.wait_for_answer(id, context, patience).await?)
    }
}

impl Store {
    /// A tenant's pending requests, oldest first.
    pub async fn requests(&self, namespace: &NamespaceId) -> Result<Vec<Request>> {
        self.pending_requests(namespace, true).await
    }

    /// The pending requests that a process has since replaced with one for more paths. They can
    /// still be answered, since a person may have been shown them.
    pub async fn superseded_requests(&self, namespace: &NamespaceId) -> Result<Vec<Request>> {
        self.pending_requests(namespace, false).await
    }

    async fn pending_requests(&self, tenant: &NamespaceId, listed: bool) -> Result<Vec<Request>> {
        let sql = "SELECT body, arguments FROM requests \
            WHERE resolved_at = 0 AND namespace = $1 AND listed = $2 AND holds_until > $3";
        let wanted = values![tenant, i64::from(listed), Timestamp::now()];
        let rows = self.readers.query(sql, wanted).await?;
        let mut requests = rows.iter().map(request_of).collect::<Result<Vec<_>>>()?;
        requests.sort_by_key(|request| request.escalation.requested_at);
        Ok(requests)
    }

    /// Approves a request by issuing `grant`. Of two people who answer at once, the second is refused.
    pub async fn approve(
        &self,
        request: &Request,
        grant: CapabilityGrant,
        by: &Operator,
    ) -> Result<()> {
        self.resolve(request, Answer::Approved, Some(grant), by).await
    }

    /// Approves a request that asks for no grant.
    pub async fn accept(&self, request: &Request, by: &Operator) -> Result<()> {
        self.resolve(request, Answer::Approved, None, by).await
    }

    /// Lets those of the requests `ids` that are pending expire now.
    pub async fn withdraw(&self, ids: Vec<Id>) -> Result<()> {
        let withdrawn = self.writer.write(move |batch| {
            Box::pin(async move {
                let now = Timestamp::now();
                let sql = "UPDATE requests SET holds_until = $2 WHERE id = $1 AND resolved_at = 0";
                for id in &ids {
                    batch.query(sql, values![id, now]).await?;
                }
                batch.sweep_requests(now).await
            })
        });
        withdrawn.await.map(drop)
    }

    /// Turns a request down. The agent is told `reason`, which stays off the record.
    pub async fn reject(
        &self,
        request: &Request,
        reason: Option<&str>,
        by: &Operator,
    ) -> Result<()> {
        self.resolve(request, Answer::Rejected(reason.map(str::to_owned)), None, by).await
    }

    async fn resolve(
        &self,
        request: &Request,
        answer: Answer,
        grant: Option<CapabilityGrant>,
        by: &Operator,
    ) -> Result<()> {
        let id = request.escalation.id.clone();
        let by = by.clone();
        let event = by.resolved(request, &answer, grant.as_ref());

        let wanted = values![&by.namespace_id, &request.identity.actor, &id];
        let resolved = self.writer.write(|batch| {
            Box::pin(async move {
                let now = Timestamp::now();
                let sql = select_filed!(
                    "resolved_at = 0 AND namespace = $1 AND actor = $2 \
                    AND ask = (SELECT ask FROM requests WHERE id = $3)"
                );
                let on_topic = filed_of(&batch.query(sql, wanted).await?)?;
                let asked = on_topic.iter().find(|it| *it.id() == id && it.is_pending(now));
                let Some(asked) = asked else {
                    return Err(StoreError::not_pending(&id));
                };
                batch.issue(Vec::from_iter(grant), &by).await?;
                for other in on_topic.iter().filter(|other| asked.settles(other, &answer, now)) {
                    let mut answered = other.clone();
                    answered.take_answer(&answer, now);
                    batch.keep_answer(&answered, now).await?;
                }
                batch.sweep_requests(now).await?;
                batch.record(&event)
            })
        });
        resolved.await?;
        if request.escalation.call.is_some() {
            self.readers.empty_log().await;
        }
        Ok(())
    }

    pub(super) async fn prune_requests(&self, now: Timestamp) -> Result<()> {
        let expired = self.writer.write(move |batch| Box::pin(batch.sweep_requests(now))).await?;
        if expired > 0 {
            self.readers.empty_log().await;
        }
        Ok(())
    }
}
