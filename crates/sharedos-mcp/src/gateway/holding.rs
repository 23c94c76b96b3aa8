//! Holding a request while a person decides. A held request has no turn, and is only a future.

use std::convert::Infallible;
use std::time::Duration;

use sharedos_ports::{EscalationStatus, Id, OperationError, Receipt};
use tokio::time::{Instant, sleep};

use super::Gateway;
use super::requester::Client;

const TIME_BETWEEN_REPORTS: Duration = Duration::from_secs(3);
/// An approved call is asked about again if its twin has used the approval, or a rule has changed.
const MAX_RETRIES: usize = 8;

impl Gateway {
    /// Makes `attempt`, which opens a turn of its own, and makes it again once what it filed is
    /// approved. A denial tells how its request stood when the wait ended.
    pub(super) async fn with_approval<T, Attempt: Future<Output = Result<T, OperationError>>>(
        &self,
        client: &Client,
        attempt: impl Fn() -> Attempt,
    ) -> Result<T, OperationError> {
        let began = Instant::now();
        for _ in 0..MAX_RETRIES {
            let denial = match attempt().await {
                Ok(output) => return Ok(output),
                Err(denial) => denial,
            };
            let Some(filed) = denial.request() else { return Err(denial) };
            let max_wait = self.approval_wait.saturating_sub(began.elapsed());
            let receipt = self.hold(filed, max_wait, client).await;
            if receipt.status != EscalationStatus::Approved {
                return Err(denial.with_request(receipt));
            }
        }
        attempt().await
    }

    /// How a request stands once it is answered, or when the gateway can wait no longer.
    pub(super) async fn hold(
        &self,
        filed: Receipt,
        max_wait: Duration,
        client: &Client,
    ) -> Receipt {
        if filed.status != EscalationStatus::Pending || max_wait.is_zero() {
            return filed;
        }
        let Ok(_slot) = self.held.try_acquire() else { return filed };
        let request = client.request();
        drop(request.slot.lock().take());
        let extensions = &request.extensions;
        let answer = async {
            let context = self.callers.context(extensions).await.ok()?;
            self.kernel.wait_for_answer(&context, &filed.id, max_wait).await.ok()?
        };
        let answer = tokio::select! {
            biased;
            () = self.closing.cancelled() => None,
            () = self.callers.let_wait(extensions) => None,
            answer = Box::pin(answer) => answer,
            never = keep_reporting(&filed.id, client) => match never {},
        };
        answer.unwrap_or(filed)
    }
}

async fn keep_reporting(request: &Id, client: &Client) -> Infallible {
    loop {
        client.report_waiting(format!("Waiting for approval: sharedos approve {request}"));
        sleep(TIME_BETWEEN_REPORTS).await;
    }
}
