//! What an operation does once it is allowed.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use sharedos_ports::ReasonCode;

use super::intent::Intent;
use super::release::{Contract, EffectError, Form, Provider, Release};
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
    /// Whether it ends by itself once it is cancelled. Any other effect is dropped then.
    pub(super) winds_down: bool,
}

impl Effect {
    pub(crate) fn new<F>(
        provider: &'static Provider,
        form: Form,
        run: impl FnOnce(Arc<Running>) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Value, EffectError>> + Send + 'static,
    {
        Self {
            release: Release::new(provider, form),
            run: Box::new(|running| Box::pin(run(running))),
            winds_down: false,
        }
    }

    /// For an effect of the kernel's own that is made of other operations. It has to account for
    /// those when it is cancelled, and it checks the parts of its output itself.
    pub(crate) fn composite(mut self) -> Self {
        self.winds_down = true;
        self.release.contract = Contract::Checked;
        self
    }
}
