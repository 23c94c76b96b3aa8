//! The tokens in an issuer's answer.

use std::time::Duration;

use http::StatusCode;
use oauth2::basic::{BasicErrorResponse, BasicTokenResponse};
use oauth2::{HttpResponse, RequestTokenError, TokenResponse};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sharedos_ports::Timestamp;

use crate::error::{Error, Result};

/// A token is renewed this long before it expires, or halfway if it is short-lived.
const MARGIN: Duration = Duration::from_mins(1);
const LONGEST_LIFE: Duration = Duration::from_hours(24 * 365);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tokens {
    pub(crate) access: String,
    pub(crate) refresh: Option<String>,
    /// A little before the first expires, if that is known.
    pub(crate) renew_at: Option<Timestamp>,
}

impl Tokens {
    pub(crate) fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|at| at <= Timestamp::now())
    }
}

pub(crate) fn tokens_in(
    answer: Result<BasicTokenResponse, RequestTokenError<Error, BasicErrorResponse>>,
) -> Result<Tokens> {
    let answer = answer.map_err(|error| match error {
        RequestTokenError::Request(error) => error,
        RequestTokenError::ServerResponse(refusal) => Error::Refused {
            code: refusal.error().to_string(),
            description: refusal.error_description().cloned(),
        },
        // The parser's own words could quote a token.
        _ => Error::unusable("the issuer has answered with neither a token nor an error"),
    })?;
    let access = answer.access_token().secret().clone();
    if access.is_empty() || !access.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::unusable("the issuer's token cannot be sent in a header"));
    }
    let life =
        answer.expires_in().filter(|life| !life.is_zero()).map(|life| life.min(LONGEST_LIFE));
    let renew_at = life.map(|life| Timestamp::now().saturating_add(life - MARGIN.min(life / 2)));
    Ok(Tokens { access, refresh: answer.refresh_token().map(|it| it.secret().clone()), renew_at })
}

/// A token endpoint's answer as the library wants it. Issuers write numbers as text, leave out the
/// token's type, and refuse with the status 200 or with a page. A token that was not read would be lost.
pub(crate) fn in_standard_form(answer: HttpResponse) -> HttpResponse {
    let given: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
    let text = |key: &str| given.get(key).and_then(Value::as_str).filter(|it| !it.is_empty());
    let (status, body) = if let (Some(token), true) =
        (text("access_token"), answer.status().is_success())
    {
        let seconds = given
            .get("expires_in")
            .and_then(Value::as_f64)
            .or_else(|| text("expires_in")?.parse().ok());
        let (life, refresh) = (seconds.map(|it| it as u64), text("refresh_token"));
        let tokens = json!({ "access_token": token, "token_type": "bearer", "expires_in": life, "refresh_token": refresh });
        (StatusCode::OK, tokens)
    } else if text("error").is_some() || answer.status().is_client_error() {
        let code = text("error").map_or_else(|| answer.status().to_string(), str::to_owned);
        (
            StatusCode::BAD_REQUEST,
            json!({ "error": code, "error_description": text("error_description") }),
        )
    } else {
        return answer;
    };
    let mut standard = HttpResponse::new(body.to_string().into());
    *standard.status_mut() = status;
    standard
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_that_bend_the_standard_are_read() {
        let read = |status: u16, body: &str| {
            let answer = in_standard_form(
                http::Response::builder().status(status).body(body.into()).unwrap(),
            );
            (answer.status().as_u16(), answer.into_body())
        };
        let (status, body) =
            read(200, r#"{"access_token": "a", "expires_in": "59.5", "scope": ["read"]}"#);
        let tokens: BasicTokenResponse = serde_json::from_slice(&body).unwrap();
        assert_eq!((status, tokens.expires_in()), (200, Some(Duration::from_secs(59))));

        for (status, body, code) in
            [(200, r#"{"error": "expired"}"#, "expired"), (401, "<p>", "401 Unauthorized")]
        {
            let (status, body) = read(status, body);
            let refusal: BasicErrorResponse = serde_json::from_slice(&body).unwrap();
            assert_eq!((status, refusal.error().as_ref()), (400, code));
        }
    }
}
