//! Reading a request's body, within bounds.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use serde::de::{DeserializeOwned, IgnoredAny};
use sharedos_ports::json;
use sharedos_ports::limits::{MAX_JSON_VALUES, MAX_MESSAGE_BYTES};

use crate::ApiError;

const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// All of a body, if it is at most 16 MiB and arrives within 30 seconds.
pub async fn read_body(body: Body) -> Result<Bytes, ApiError> {
    read_body_within(body, |_| Ok(())).await
}

/// As [`read_body`], telling `count` how many bytes have come so far, which may refuse the rest.
pub async fn read_body_within(
    mut body: Body,
    count: impl Fn(usize) -> Result<(), ApiError>,
) -> Result<Bytes, ApiError> {
    let read = async {
        let mut pieces: Vec<Bytes> = Vec::new();
        let mut length = 0;
        while length as u64 + body.size_hint().lower() <= MAX_MESSAGE_BYTES as u64 {
            let cut = |_| {
                ApiError::new(StatusCode::BAD_REQUEST, "invalid_json", "The body was cut short.")
            };
            let Some(frame) = body.frame().await.transpose().map_err(cut)? else {
                return Ok(if pieces.len() > 1 {
                    pieces.concat().into()
                } else {
                    pieces.pop().unwrap_or_default()
                });
            };
            let piece = frame.into_data().unwrap_or_default();
            length += piece.len();
            pieces.push(piece);
            // A piece has a cost of its own, however small it is.
            count(length + pieces.len() * size_of::<Bytes>())?;
        }
        Err(ApiError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "payload_too_large",
            "Send at most 16 MiB.",
        ))
    };
    tokio::time::timeout(BODY_TIMEOUT, read).await.unwrap_or_else(|_| {
        let message = "Send the body within 30 seconds.";
        Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", message))
    })
}

pub(crate) async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, ApiError> {
    let bytes = read_body(body).await?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let refuse = |code, problem: String| {
        ApiError::new(StatusCode::BAD_REQUEST, code, problem.chars().take(500).collect::<String>())
    };
    json::weigh(bytes, MAX_JSON_VALUES).map_err(|error| match error {
        json::TooLarge::Depth => refuse("invalid_json", error.to_string()),
        _ => ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "payload_too_large", error),
    })?;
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
