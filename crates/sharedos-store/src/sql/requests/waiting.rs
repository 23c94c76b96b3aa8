//! Waiting for an answer that any process may give.

use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;

use sharedos_ports::{AccessContext, EscalationStatus, Id, Receipt, Timestamp};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::Request;
use super::rows::{filed_of, select_filed};
use crate::sql::db::values;
use crate::sql::{Result, Store};

const POLL_INTERVAL: Duration = Duration::from_millis(150);
/// A waiter can be killed, so it holds a lease, which it renews for as long as it waits.
const LEASE: Duration = Duration::from_secs(3);
const TIME_BETWEEN_RENEWALS: Duration = Duration::from_secs(1);

/// The last look at which requests are pending. The waiter that finds it stale looks again for
/// them all, so there is one query in an interval however many wait, and none if nobody does.
#[derive(Debug, Default)]
pub(in crate::sql) struct SharedPoll(Mutex<Look>);

#[derive(Debug, Default)]
struct Look {
    taken_at: Option<Instant>,
    pending: HashSet<Id>,
}

impl Store {
    pub(super) async fn wait_for_answer(
        &self,
        id: &Id,
        context: &AccessContext,
        patience: Duration,
    ) -> Result<Option<Receipt>> {
        let receipt = self.receipt_of(id, context).await?;
        if patience.is_zero() || !is_pending(receipt.as_ref()) {
            return Ok(receipt);
        }
        let answer = tokio::select! {
            answer = timeout(patience, self.answer_to(id, context)) => answer,
            never = self.keep_lease(id, context, patience) => match never {},
        };
        match answer {
            Ok(answer) => answer,
            Err(_) => self.receipt_of(id, context).await,
        }
    }

    /// Whether the asker, in any process, is waiting for the answer to `request`. One that has left
    /// before its time was up still counts for three seconds.
    pub async fn is_awaited(&self, request: &Request) -> Result<bool> {
        let sql = "SELECT key FROM replays WHERE namespace = $1 AND key = $2 AND keep_until > $3";
        let key = lease_key(&request.escalation.id);
        let wanted = values![&request.identity.namespace_id, key.as_str(), Timestamp::now()];
        Ok(!self.readers.query(sql, wanted).await?.is_empty())
    }

    /// The lease lies among the claims on calls, which lapse and are removed in the same way.
    async fn keep_lease(&self, id: &Id, context: &AccessContext, patience: Duration) -> Infallible {
        let sql = "INSERT INTO replays (namespace, key, holder, settled, keep_until, body) \
            VALUES ($1, $2, '', 0, $3, '') ON CONFLICT (namespace, key) \
            DO UPDATE SET keep_until = $3 WHERE replays.keep_until < $3";
        let (key, end) = (lease_key(id), Timestamp::now().saturating_add(patience));
        loop {
            let until = Timestamp::now().saturating_add(LEASE).min(end);
            let row = values![&context.namespace_id, key.as_str(), until];
            // No decision rests on it, so a failure must not end the wait.
            drop(self.writer.unsynced().execute(sql, vec![row]).await);
            sleep(TIME_BETWEEN_RENEWALS).await;
        }
    }

    async fn answer_to(&self, id: &Id, context: &AccessContext) -> Result<Option<Receipt>> {
        loop {
            sleep(POLL_INTERVAL).await;
            if self.was_pending_lately(id).await? {
                continue;
            }
            // The look may be older than the request, so only its own row can tell.
            let receipt = self.receipt_of(id, context).await?;
            if !is_pending(receipt.as_ref()) {
                return Ok(receipt);
            }
        }
    }

    async fn was_pending_lately(&self, id: &Id) -> Result<bool> {
        let mut look = self.poll.0.lock().await;
        if look.taken_at.is_none_or(|taken_at| taken_at.elapsed() >= POLL_INTERVAL) {
            let sql = "SELECT id FROM requests WHERE resolved_at = 0 AND holds_until > $1";
            let rows = self.readers.query(sql, values![Timestamp::now()]).await?;
            look.pending = rows.iter().map(|row| row.parse(0)).collect::<Result<_>>()?;
            look.taken_at = Some(Instant::now());
        }
        Ok(look.pending.contains(id))
    }

    async fn receipt_of(&self, id: &Id, context: &AccessContext) -> Result<Option<Receipt>> {
        let rows = self.readers.query(select_filed!("id = $1"), values![id]).await?;
        let own = filed_of(&rows)?.pop().filter(|filed| filed.was_made_by(context));
        Ok(own.map(|filed| filed.receipt(Timestamp::now())))
    }
}

/// The key of a call is a digest, so this is never one.
fn lease_key(request: &Id) -> String {
    format!("awaited:{request}")
}

fn is_pending(receipt: Option<&Receipt>) -> bool {
    receipt.is_some_and(|receipt| receipt.status == EscalationStatus::Pending)
}
