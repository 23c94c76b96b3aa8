//! Requests as rows of the `requests` table.

use sharedos_ports::{EscalationStatus, Id, Identity, Timestamp};

use super::Request;
use crate::requests::{Filed, MAX_UNLISTED, TIME_KEPT};
use crate::sql::db::{Row, Value, values};
use crate::sql::writer::Batch;
use crate::sql::{Result, StoreError};

/// A query for [`filed_of`]. It leaves out what format 1 answered, which does not say how.
macro_rules! select_filed {
    ($condition:literal) => {
        concat!(
            "SELECT body, ask, argument_bytes, listed, holds_until, resolved_at, status, answer \
            FROM requests WHERE status <> 'unknown' AND ",
            $condition
        )
    };
}
pub(super) use select_filed;

pub(super) fn filed_of(rows: &[Row]) -> Result<Vec<Filed>> {
    rows.iter().map(one_filed).collect()
}

fn one_filed(row: &Row) -> Result<Filed> {
    let Request { identity, mut escalation } = row.json(0)?;
    escalation.status = match row.text(6)? {
        "pending" => EscalationStatus::Pending,
        "approved" => EscalationStatus::Approved,
        "rejected" => EscalationStatus::Rejected,
        "expired" => EscalationStatus::Expired,
        other => return Err(StoreError::Damaged(format!("a request is {other:?}"))),
    };
    escalation.answer = row.json(7)?;
    Ok(Filed {
        identity,
        escalation,
        topic: row.parse(1)?,
        argument_bytes: row.count(2)? as usize,
        is_listed: row.int(3)? == 1,
        holds_until: row.time(4)?,
        answered_at: if row.int(5)? == 0 { None } else { Some(row.time(5)?) },
    })
}

/// Reads a row of `body, arguments`.
pub(super) fn request_of(row: &Row) -> Result<Request> {
    let mut request: Request = row.json(0)?;
    if let Some(call) = &mut request.escalation.call
        && !row.text(1)?.is_empty()
    {
        call.arguments = Some(row.json(1)?);
    }
    Ok(request)
}

impl Batch {
    pub(super) async fn insert_request(&mut self, new: Filed, arguments: Value) -> Result<()> {
        let sql = "INSERT INTO requests (id, namespace, actor, ask, resolved_at, body, \
            holds_until, argument_bytes, arguments) VALUES ($1, $2, $3, $4, 0, $5, $6, $7, $8)";
        let request = Request { identity: new.identity, escalation: new.escalation };
        let row = values![
            &request.escalation.id,
            &request.identity.namespace_id,
            &request.identity.actor,
            &new.topic,
            Value::json(&request)?,
            new.holds_until,
            new.argument_bytes as i64,
            arguments,
        ];
        self.query(sql, row).await.map(drop)
    }

    /// Takes a request off the list, and drops the oldest such requests of `asker` past their bound.
    pub(super) async fn unlist_request(&mut self, id: &Id, asker: &Identity) -> Result<()> {
        self.query("UPDATE requests SET listed = 0 WHERE id = $1", values![id]).await?;
        let sql = "DELETE FROM requests WHERE id IN (SELECT id FROM requests \
            WHERE resolved_at = 0 AND namespace = $1 AND actor = $2 AND listed = 0 \
            ORDER BY holds_until DESC LIMIT 2000 OFFSET $3)";
        let bound = MAX_UNLISTED as i64;
        self.query(sql, values![&asker.namespace_id, &asker.actor, bound]).await.map(drop)
    }

    pub(super) async fn keep_answer(&mut self, answered: &Filed, now: Timestamp) -> Result<()> {
        let sql = "UPDATE requests SET resolved_at = $2, status = $3, answer = $4, \
            holds_until = $5, argument_bytes = 0, arguments = '' WHERE id = $1";
        let is_approved = answered.escalation.status == EscalationStatus::Approved;
        let status = if is_approved { "approved" } else { "rejected" };
        let reason = Value::json(&answered.escalation.answer)?;
        let row = values![answered.id(), now, status, reason, answered.holds_until];
        self.query(sql, row).await.map(drop)
    }

    /// Closes the requests that have expired, and says how many. Removes those closed long ago.
    pub(super) async fn sweep_requests(&mut self, now: Timestamp) -> Result<usize> {
        let expire = "UPDATE requests SET resolved_at = holds_until, status = 'expired', \
            argument_bytes = 0, arguments = '' \
            WHERE resolved_at = 0 AND holds_until <= $1 RETURNING id";
        let expired = self.query(expire, values![now]).await?;
        let remove = "DELETE FROM requests WHERE resolved_at > 0 AND resolved_at < $1 \
            AND holds_until < $1";
        self.query(remove, values![now.saturating_sub(TIME_KEPT)]).await?;
        Ok(expired.len())
    }
}
