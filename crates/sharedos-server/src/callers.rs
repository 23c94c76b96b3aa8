//! Who a bearer token stands for.

use std::time::Duration;

use axum::http::HeaderValue;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use sharedos_host::text::{list, safe};
use sharedos_host::{Acting, Host};
use sharedos_http::{ApiError, ContextResolver};
use sharedos_mcp::{Callers, Extensions};
use sharedos_ports::{AccessContext, Digest, PortError, Purpose, async_trait};
use tokio_util::sync::CancellationToken;

use crate::slots::Slot;

const STORE_READ_TIMEOUT: Duration = Duration::from_secs(5);

/// The hash of a request's token.
#[derive(Clone)]
struct TokenHash(Digest);

/// The holder of a live token.
pub(crate) struct Caller {
    pub(crate) token: Digest,
    pub(crate) context: AccessContext,
    /// Why the request may go no further, if it claims a purpose that the token lacks.
    pub(crate) refusal: Option<ApiError>,
}

/// Takes the token off `request`, so that nothing further in can log it.
pub(crate) async fn authenticate(host: &Host, request: &mut Parts) -> Result<Caller, ApiError> {
    let header = request.headers.remove(AUTHORIZATION);
    let secret = header.as_ref().and_then(bearer_secret).ok_or_else(ApiError::unauthenticated)?;
    request.extensions.insert(TokenHash(Digest::of_bytes(secret)));
    identify(host, request).await
}

fn bearer_secret(header: &HeaderValue) -> Option<&str> {
    let (scheme, secret) = header.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

async fn identify(host: &Host, request: &Parts) -> Result<Caller, ApiError> {
    let TokenHash(hash) = request.extensions.get().ok_or_else(ApiError::unauthenticated)?;
    let token = read_store(host.check_token(hash)).await?.ok_or_else(ApiError::unauthenticated)?;

    let claimed = match request.headers.get("x-sharedos-purpose") {
        Some(header) => str::from_utf8(header.as_bytes()).ok().and_then(|text| text.parse().ok()),
        None => token.purposes.first().cloned(),
    };
    let refusal = match &claimed {
        Some(purpose) if token.purposes.contains(purpose) => None,
        _ => {
            let purposes = list(&token.purposes, ", ");
            Some(ApiError::forbidden(format!("This token is for: {purposes}.")))
        }
    };
    let mut acting = Acting::new(token.actor, claimed.unwrap_or(Purpose::literal("?")));
    acting.via = Some(token.authority);
    acting.session = token.session;
    Ok(Caller { token: *hash, context: read_store(host.context(&acting)).await?, refusal })
}

/// Logs why a read failed or was late, and tells the caller no more than that it did.
async fn read_store<T>(
    read: impl Future<Output = sharedos_host::Result<T>>,
) -> Result<T, ApiError> {
    let cause = match tokio::time::timeout(STORE_READ_TIMEOUT, read).await {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => safe(error),
        Err(late) => late.to_string(),
    };
    tracing::warn!("a caller could not be identified: {cause}");
    Err(ApiError::unavailable())
}

/// Tells the HTTP API and the MCP gateway who is calling.
#[derive(Clone)]
pub(crate) struct TokenHolders {
    pub(crate) host: Host,
    /// Cancelled when the server begins to drain.
    pub(crate) closing: CancellationToken,
}

impl TokenHolders {
    /// Counts `request` among those that wait, until the server drains. It ends at once if there
    /// is no room.
    async fn wait_aside(&self, request: &Parts) {
        if request.extensions.get().is_some_and(Slot::step_aside) {
            self.closing.cancelled().await;
        }
    }

    async fn identify_again(&self, request: &Parts) -> Result<AccessContext, ApiError> {
        let caller = identify(&self.host, request).await?;
        match caller.refusal {
            Some(refusal) => Err(refusal),
            None => Ok(caller.context),
        }
    }
}

#[async_trait]
impl ContextResolver for TokenHolders {
    async fn resolve(&self, request: &Parts) -> Result<AccessContext, ApiError> {
        request.extensions.get().cloned().ok_or_else(ApiError::unauthenticated)
    }

    async fn let_wait(&self, request: &Parts) {
        self.wait_aside(request).await;
    }
}

/// A subscription outlives its request's sign-in, so the token is looked up for each turn.
#[async_trait]
impl Callers for TokenHolders {
    async fn context(&self, extensions: &Extensions) -> Result<AccessContext, PortError> {
        let request = extensions.get::<Parts>().ok_or("the request did not come over HTTP")?;
        self.identify_again(request).await.map_err(|_| "the token no longer holds".into())
    }

    async fn let_wait(&self, extensions: &Extensions) {
        if let Some(request) = extensions.get::<Parts>() {
            self.wait_aside(request).await;
        }
    }

    async fn revision(&self) -> Option<String> {
        self.host.revision().await
    }

    async fn has_lapsed(&self, extensions: &Extensions) -> bool {
        let Some(request) = extensions.get::<Parts>() else { return true };
        match self.identify_again(request).await {
            Ok(_) => false,
            // An outage of the store is no reason to end a subscription.
            Err(refusal) => refusal.into_response().status().is_client_error(),
        }
    }
}
