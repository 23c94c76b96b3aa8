//! Who a bearer token stands for.

use std::time::Duration;

use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use rmcp::model::Extensions;
use sharedos_http::{ApiError, ContextResolver};
use sharedos_mcp::Callers;
use sharedos_ports::{AccessContext, Digest, PortError, async_trait};

use crate::args::Acting;
use crate::host::Host;
use crate::show;

/// The hash of a request's token.
#[derive(Clone)]
struct Presented(Digest);

/// Takes the token off `request`, so that nothing further in can log it, and puts its context on.
pub(super) async fn authenticate(host: &Host, request: &mut Parts) -> Result<(), ApiError> {
    let header = request.headers.remove(AUTHORIZATION);
    let words = header.as_ref().and_then(|header| header.to_str().ok()?.split_once(' '));
    let (_, secret) = words
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(ApiError::unauthenticated)?;
    request.extensions.insert(Presented(Digest::of_bytes(secret.trim())));
    let context = look_up(host, request).await?;
    request.extensions.insert(context);
    Ok(())
}

async fn look_up(host: &Host, request: &Parts) -> Result<AccessContext, ApiError> {
    let Presented(hash) = request.extensions.get().ok_or_else(ApiError::unauthenticated)?;
    let token =
        patiently(async { Ok(host.store.token(&host.settings().tenant, hash).await?) }).await?;
    let token = token
        .filter(|token| token.owner == host.settings().owner)
        .ok_or_else(ApiError::unauthenticated)?;

    let asked = request.headers.get("x-sharedos-purpose");
    let purpose = token
        .purposes
        .iter()
        .find(|it| asked.is_none_or(|asked| asked.as_bytes() == it.as_str().as_bytes()));
    let purpose = purpose.ok_or_else(|| {
        ApiError::forbidden(format!("This token is for: {}.", show::list(&token.purposes, ", ")))
    })?;
    patiently(host.context(&Acting {
        actor: token.actor.clone(),
        purpose: purpose.clone(),
        via: Some(token.authority.clone()),
    }))
    .await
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
