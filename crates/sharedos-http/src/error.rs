//! Errors, and the headers that every response has.

use std::panic::AssertUnwindSafe;

use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::Serialize;
use sharedos_ports::{Id, OperationError, Outcome, ReasonCode};

tokio::task_local! {
    static REQUEST_ID: Id;
}

/// A request that got no result. A denial is a result, and so is not one of these.
///
/// Its response carries it as an extension, so that a layer can put a refusal on the record.
#[derive(Debug, Clone)]
pub struct ApiError {
    status: StatusCode,
    code: ReasonCode,
    message: String,
    from_kernel: bool,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ErrorBody {
    error: ErrorDetail,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ErrorDetail {
    code: ReasonCode,
    message: String,
    request_id: Id,
}

impl ApiError {
    /// An error that the caller is shown as it stands.
    ///
    /// # Panics
    ///
    /// As [`ReasonCode::custom`] does.
    pub fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self {
            status,
            code: ReasonCode::custom(code),
            message: message.to_string(),
            from_kernel: false,
        }
    }

    /// The code that the response's body gives, such as `unauthenticated`.
    pub fn code(&self) -> &ReasonCode {
        &self.code
    }

    /// Whether it is the kernel's own answer, which the kernel has recorded.
    pub fn is_from_kernel(&self) -> bool {
        self.from_kernel
    }

    /// A 401, for a request whose credentials are missing or not valid.
    pub fn unauthenticated() -> Self {
        Self::new(
            StatusCode::UNAUTHORIZED,
            "unauthenticated",
            "Send a valid token as `Authorization: Bearer TOKEN`.",
        )
    }

    /// A 403, for a known caller who may not make this request.
    pub fn forbidden(message: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    /// A 503, for when it cannot be established who is calling.
    pub fn unavailable() -> Self {
        OperationError::from(ReasonCode::AuthorityUnavailable).into()
    }

    /// A 405, for a route that exists but takes another method.
    pub fn method_not_allowed() -> Self {
        Self::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "method_not_allowed",
            "This route takes another method.",
        )
    }

    /// A 500, with no detail.
    fn internal() -> Self {
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "internal_error",
            "The request could not be handled.",
        )
    }

    /// For an answer that has no place for a denial.
    pub(crate) fn unless_succeeded<T>(outcome: Outcome<T>) -> Result<T, Self> {
        let status = match &outcome {
            Outcome::Denied { error } if error.code == ReasonCode::InvalidRequest => {
                StatusCode::BAD_REQUEST
            }
            Outcome::Denied { error } if !error.code.is_infrastructure() => StatusCode::FORBIDDEN,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        outcome.into_result().map_err(|error| Self { status, ..error.into() })
    }
}

/// An outage.
impl From<OperationError> for ApiError {
    fn from(OperationError { code, message, .. }: OperationError) -> Self {
        Self { status: StatusCode::SERVICE_UNAVAILABLE, code, message, from_kernel: true }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self { status, code, message, .. } = self.clone();
        let request_id = REQUEST_ID.try_get().unwrap_or_else(|_| Id::random());
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        let body = ErrorBody { error: ErrorDetail { code, message, request_id } };
        (status, challenge, Extension(self), Json(body)).into_response()
    }
}

/// The middleware that gives a response its `x-request-id` and `cache-control`, and turns a panic
/// into a 500. The router has it already; wrap routes or layers of your own in it to match.
pub async fn frame(request: Request, next: Next) -> Response {
    let offered = || request.headers().get("x-request-id")?.to_str().ok()?.parse().ok();
    // An outer `frame` may have chosen the id already.
    let id = REQUEST_ID.try_get().ok().or_else(offered).unwrap_or_else(Id::random);
    let answer = async {
        let answer = AssertUnwindSafe(next.run(request)).catch_unwind().await;
        answer.unwrap_or_else(|_| ApiError::internal().into_response())
    };
    let mut response = REQUEST_ID.scope(id.clone(), answer).await;
    tracing::debug!(id = id.as_str(), status = response.status().as_u16(), "answered");
    if let Ok(id) = id.as_str().parse() {
        response.headers_mut().insert("x-request-id", id);
    }
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
