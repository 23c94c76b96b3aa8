//! Waiting for an answer that any process may give.

use std::collections::HashSet;
use std::time::Duration;

use sharedos_ports::{AccessContext, EscalationStatus, Id, Receipt, Timestamp};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::rows::{filed_of, select_filed};
use crate::sql::db::values;
use crate::sql::{Result, Store};

const POLL_INTERVAL: Duration = Duration::from_millis(150);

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
        match timeout(patience, self.answer_to(id, context)).await {
            Ok(answer) => answer,
            Err(_) => self.receipt_of(id, context).await,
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

fn is_pending(receipt: Option<&Receipt>) -> bool {
    receipt.is_some_and(|receipt| receipt.status == EscalationStatus::Pending)
}
