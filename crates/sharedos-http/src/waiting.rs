//! Waiting for a person's answer to a request. No turn is held meanwhile.

use std::time::Duration;

use axum::http::StatusCode;
use axum::http::request::Parts;
use sharedos_ports::limits::MAX_WAIT_SECONDS;
use sharedos_ports::{AccessContext, EscalationStatus, Receipt};

use crate::{Api, ApiError};

impl Api {
    /// How a request stands once it is answered, or when the caller may wait no longer.
    pub(crate) async fn hold(
        &self,
        head: &Parts,
        context: &AccessContext,
        filed: Receipt,
        max_wait: Duration,
    ) -> Receipt {
        if filed.status != EscalationStatus::Pending || max_wait.is_zero() {
            return filed;
        }
        let answer = tokio::select! {
            biased;
            () = self.resolver.let_wait(head) => None,
            answer = self.kernel.wait_for_answer(context, &filed.id, max_wait) => {
                answer.ok().flatten()
            }
        };
        answer.unwrap_or(filed)
    }
}

/// The time that the query `wait=SECONDS` asks for.
pub(crate) fn requested_wait(head: &Parts) -> Result<Duration, ApiError> {
    let Some(query) = head.uri.query().filter(|query| !query.is_empty()) else {
        return Ok(Duration::ZERO);
    };
    match query.strip_prefix("wait=").map(str::parse::<u32>) {
        Some(Ok(seconds)) if seconds <= MAX_WAIT_SECONDS => Ok(Duration::from_secs(seconds.into())),
        _ => Err(ApiError::new(
            StatusCode::BAD_REQUEST,
            "invalid_request",
            format!("The only query is wait=SECONDS, from 0 to {MAX_WAIT_SECONDS}."),
        )),
    }
}
