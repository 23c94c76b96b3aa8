//! What an operation does once it is allowed.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use sharedos_ports::ReasonCode;

use super::intent::Intent;
use super::release::{EffectError, Provider, Release};
use super::running::Running;

/// What an operation wants, and how it would be done.
pub(crate) struct Plan {
    pub(crate) intent: Intent,
    /// If nothing is installed to carry it out, the code that says so.
    pub(crate) effect: Result<Effect, ReasonCode>,
}

pub(super) type Run =
    Box<dyn FnOnce(Arc<Running>) -> BoxFuture<'static, Result<Value, EffectError>> + Send>;

/// Host code that is yet to run. Only the pipeline can start it.
pub(crate) struct Effect {
    pub(crate) release: Release,
    pub(super) run: Run,
}

impl Effect {
    pub(crate) fn new<F>(
        provider: &'static Provider,
        run: impl FnOnce(Arc<Running>) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Value, EffectError>> + Send + 'static,
    {
        Self { release: Release::new(provider), run: Box::new(|running| Box::pin(run(running))) }
    }
}
