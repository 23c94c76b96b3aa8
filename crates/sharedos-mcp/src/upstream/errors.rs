//! What a caller is told of a request that has failed.

use serde_json::Value;
use sharedos_ports::json::Object;
use sharedos_ports::{HandlerError, OperationError, ReasonCode};

use super::inbox::Failure;

pub(super) fn error(code: &'static str, message: impl Into<String>) -> OperationError {
    OperationError::new(ReasonCode::custom(code), message)
}

/// A failure that carries the server's own `answer` under `key`, for the gateway to pass on.
pub(super) fn with_answer(mut error: OperationError, key: &str, answer: Value) -> HandlerError {
    error.details = Some(Object::from_iter([(key.to_owned(), answer)]));
    HandlerError::Failed(error)
}

pub(super) fn unusable(why: impl std::fmt::Display) -> HandlerError {
    let message = format!(
        "The server gave no usable answer: {why}. The call may have run, and was not repeated."
    );
    HandlerError::Failed(error("server_failed", message))
}

pub(super) fn unavailable() -> HandlerError {
    let message = "The server is down or has changed, so nothing was sent. Try again later.";
    HandlerError::Unchanged(error("server_unavailable", message))
}

/// What the caller is told of a request that has no answer. No status proves that nothing ran, so one
/// that has been sent keeps its use.
pub(super) fn in_words(failure: Failure) -> HandlerError {
    let needs = |code, lacking: &str, command: String| {
        let message = format!(
            "The server needs {lacking}. Ask your user to run `{command}`, and then try again."
        );
        HandlerError::Failed(error(code, message))
    };
    match failure {
        Failure::LoginRequired(command) => needs("login_required", "a login", command),
        Failure::ScopeRequired(command) => {
            needs("scope_required", "a wider scope for this", command)
        }
        Failure::NotRenewed(_) => HandlerError::Failed(error(
            "server_unavailable",
            "The server's login cannot be renewed at the moment. Try again later.",
        )),
        Failure::Throttled { left, was_sent } => {
            let seconds = left.as_secs_f64().ceil();
            let message =
                format!("The server has asked for a pause. Try again in {seconds} seconds.");
            let failed = HandlerError::Failed(error("rate_limited", message));
            if was_sent { failed } else { before_sending(failed) }
        }
        Failure::NotSent(_) => unavailable(),
        Failure::Unusable(why) => unusable(why),
        Failure::Status { status, .. } => unusable(format_args!("it answered {status}")),
        _ => unusable("the connection was lost"),
    }
}

/// The server has been sent nothing, so nothing has changed.
pub(super) fn before_sending(error: HandlerError) -> HandlerError {
    match error {
        HandlerError::Failed(error) => HandlerError::Unchanged(error),
        other => other,
    }
}
