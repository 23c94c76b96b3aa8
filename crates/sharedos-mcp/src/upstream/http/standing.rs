//! What holds for a server's URL from one session to the next: its login, and its wish for quiet.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::StatusCode;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use parking_lot::Mutex;
use reqwest::Response;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;

use crate::upstream::authorizer::Authorizer;
use crate::upstream::inbox::Failure;

/// After a 429 that names no time.
const USUAL_QUIET: Duration = Duration::from_secs(5);
const LONGEST_QUIET: Duration = Duration::from_hours(1);
const TIME_TO_SETTLE: Duration = Duration::from_secs(15);

pub(in crate::upstream) struct Standing {
    authorizer: Option<Arc<dyn Authorizer>>,
    quiet_until: Mutex<Instant>,
    /// A renewal that was dropped halfway would lose the only token that can be renewed again.
    renewals: TaskTracker,
}

impl Standing {
    pub(in crate::upstream) fn new(authorizer: Option<Arc<dyn Authorizer>>) -> Self {
        Self { authorizer, quiet_until: Instant::now().into(), renewals: TaskTracker::new() }
    }

    pub(super) fn check_quiet(&self) -> Result<(), Failure> {
        let left = self.quiet_until.lock().saturating_duration_since(Instant::now());
        if left.is_zero() { Ok(()) } else { Err(Failure::Throttled { left, was_sent: false }) }
    }

    pub(super) async fn wait_out_quiet(&self) {
        while let Err(Failure::Throttled { left, .. }) = self.check_quiet() {
            sleep(left).await;
        }
    }

    pub(super) async fn token(&self) -> Option<String> {
        let authorizer = self.authorizer.clone()?;
        self.renewals.spawn(async move { authorizer.token().await }).await.ok()?
    }

    /// Another token, if `response` has rejected the one that was `sent` and there is one.
    pub(super) async fn renewed(
        &self,
        response: &Response,
        sent: Option<String>,
    ) -> Result<Option<String>, Failure> {
        let is_rejected = response.status() == StatusCode::UNAUTHORIZED;
        let Some(authorizer) = self.authorizer.clone().filter(|_| is_rejected) else {
            return Ok(None);
        };
        let challenge = challenge_of(response);
        let renewal =
            self.renewals.spawn(async move { authorizer.renew(sent.as_deref(), &challenge).await });
        renewal.await.unwrap_or_else(|error| Err(error.to_string())).map_err(Failure::NotRenewed)
    }

    /// Fails if `response` asks for a login, for a wider scope or for quiet.
    pub(super) async fn check(&self, response: &Response) -> Result<(), Failure> {
        let asked_quiet = quiet_asked_by(response);
        match (response.status(), &self.authorizer) {
            (StatusCode::UNAUTHORIZED, Some(authorizer)) => {
                Err(Failure::LoginRequired(authorizer.login_command()))
            }
            (StatusCode::FORBIDDEN, Some(authorizer))
                if challenge_of(response).contains("insufficient_scope") =>
            {
                authorizer.note_missing_scope(&challenge_of(response)).await;
                Err(Failure::ScopeRequired(authorizer.login_command()))
            }
            (StatusCode::TOO_MANY_REQUESTS, _) => {
                Err(self.keep_quiet(asked_quiet.unwrap_or(USUAL_QUIET)))
            }
            (StatusCode::SERVICE_UNAVAILABLE, _) => {
                asked_quiet.map_or(Ok(()), |it| Err(self.keep_quiet(it)))
            }
            _ => Ok(()),
        }
    }

    fn keep_quiet(&self, asked: Duration) -> Failure {
        let (left, mut until) = (asked.min(LONGEST_QUIET), self.quiet_until.lock());
        *until = until.max(Instant::now() + left);
        Failure::Throttled { left, was_sent: true }
    }

    /// Waits for the renewals that are under way.
    pub(in crate::upstream) async fn settle(&self) {
        self.renewals.close();
        drop(timeout(TIME_TO_SETTLE, self.renewals.wait()).await);
    }
}

fn challenge_of(response: &Response) -> String {
    let all = response.headers().get_all(WWW_AUTHENTICATE).iter();
    Vec::from_iter(all.filter_map(|value| value.to_str().ok())).join(", ")
}

fn quiet_asked_by(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || {
        Some(
            httpdate::parse_http_date(text)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}
