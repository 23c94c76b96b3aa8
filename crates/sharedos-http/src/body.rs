//! Reading a request's body, within bounds.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::{DeserializeOwned, IgnoredAny};
use sharedos_ports::json;
use sharedos_ports::limits::MAX_MESSAGE_BYTES;

use crate::ApiError;

const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// All of a body, if it is at most 16 MiB and arrives within 30 seconds.
pub async fn read_body(body: Body) -> Result<Bytes, ApiError> {
    let too_large = || {
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "payload_too_large", "Send at most 16 MiB.")
    };
    if body.size_hint().lower() > MAX_MESSAGE_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_MESSAGE_BYTES).collect()).await
    {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => {
            Err(ApiError::new(StatusCode::BAD_REQUEST, "invalid_json", "The body was cut short."))
        }
        Err(_) => Err(ApiError::new(
            StatusCode::REQUEST_TIMEOUT,
            "request_timeout",
            "Send the body within 30 seconds.",
        )),
    }
}

pub(crate) async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, ApiError> {
    let bytes = read_body(body).await?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let refuse = |code, problem: String| {
        ApiError::new(StatusCode::BAD_REQUEST, code, problem.chars().take(500).collect::<String>())
    };
    // Read twice, so that broken JSON is reported as such even where a wrong field comes first.
    serde_json::from_slice::<IgnoredAny>(bytes)
        .map_err(|error| refuse("invalid_json", error.to_string()))?;
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(refuse("invalid_request", "The body must be a JSON object.".to_owned()));
    }
    json::parse(bytes).map_err(|error| {
        let code = if error.is_syntax() { "invalid_json" } else { "invalid_request" };
        refuse(code, error.to_string())
    })
}
