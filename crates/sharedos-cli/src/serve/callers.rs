//! Who a bearer token stands for.

use std::time::Duration;

use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use sharedos_http::{ApiError, ContextResolver};
use sharedos_mcp::{Callers, Extensions};
use sharedos_ports::{AccessContext, Digest, PortError, Purpose, async_trait};

use crate::args::Acting;
use crate::host::Host;
use crate::show;

/// The hash of a request's token.
#[derive(Clone)]
struct Presented(Digest);

/// The holder of a live token.
pub(super) struct Caller {
    pub(super) context: AccessContext,
    /// Why the request may go no further, if it claims a purpose that the token lacks.
    pub(super) refusal: Option<ApiError>,
}

/// Takes the token off `request`, so that nothing further in can log it.
pub(super) async fn authenticate(host: &Host, request: &mut Parts) -> Result<Caller, ApiError> {
    let header = request.headers.remove(AUTHORIZATION);
    let words = header.as_ref().and_then(|header| header.to_str().ok()?.split_once(' '));
    let (_, secret) = words
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(ApiError::unauthenticated)?;
    request.extensions.insert(Presented(Digest::of_bytes(secret.trim())));
    identify(host, request).await
}

async fn look_up(host: &Host, request: &Parts) -> Result<AccessContext, ApiError> {
    let Caller { context, refusal } = identify(host, request).await?;
    refusal.map_or(Ok(context), Err)
}

async fn identify(host: &Host, request: &Parts) -> Result<Caller, ApiError> {
    let Presented(hash) = request.extensions.get().ok_or_else(ApiError::unauthenticated)?;
    let token =
        patiently(async { Ok(host.store.token(&host.settings().tenant, hash).await?) }).await?;
    let token = token
        .filter(|token| token.owner == host.settings().owner)
        .ok_or_else(ApiError::unauthenticated)?;

    let claimed = match request.headers.get("x-sharedos-purpose") {
        Some(header) => str::from_utf8(header.as_bytes()).ok().and_then(|text| text.parse().ok()),
        None => token.purposes.first().cloned(),
    };
    let refusal = match &claimed {
        Some(purpose) if token.purposes.contains(purpose) => None,
        _ => {
            let purposes = show::list(&token.purposes, ", ");
            Some(ApiError::forbidden(format!("This token is for: {purposes}.")))
        }
    };
    let purpose = claimed.unwrap_or(Purpose::literal("?"));
    let acting = Acting { actor: token.actor, purpose, via: Some(token.authority) };
    Ok(Caller { context: patiently(host.context(&acting)).await?, refusal })
}

async fn patiently<T>(read: impl Future<Output = Result<T, PortError>>) -> Result<T, ApiError> {
    let read = tokio::time::timeout(Duration::from_secs(5), read)
        .await
        .unwrap_or_else(|late| Err(late.into()));
    read.map_err(|error| {
        tracing::warn!("a caller could not be identified: {}", show::safe(error));
        ApiError::unavailable()
    })
}

pub(super) struct Bearers(pub(super) Host);

#[async_trait]
impl ContextResolver for Bearers {
    async fn resolve(&self, request: &Parts) -> Result<AccessContext, ApiError> {
        request.extensions.get().cloned().ok_or_else(ApiError::unauthenticated)
    }
}

/// A subscription outlives its request's sign-in, so the token is looked up for each turn.
#[async_trait]
impl Callers for Bearers {
    async fn context(&self, extensions: &Extensions) -> Result<AccessContext, PortError> {
        let request = extensions.get::<Parts>().ok_or("the request did not come over HTTP")?;
        look_up(&self.0, request).await.map_err(|_| "the token no longer holds".into())
    }

    async fn has_lapsed(&self, extensions: &Extensions) -> bool {
        let Some(request) = extensions.get::<Parts>() else { return true };
        let refusal = look_up(&self.0, request).await.err();
        refusal.is_some_and(|it| it.into_response().status().is_client_error())
    }
}
