//! The one door for all that an effect sends back to its caller: output, errors, progress, and the
//! result of an earlier run.

use std::sync::Arc;

use serde_json::Value;
use sharedos_ports::{HandlerError, Outcome, Progress, ReasonCode};

use super::failure::Failure;
use crate::fault::{Faults, ProviderKind, Reported};
use crate::schema::{Schemas, check_depth};

pub(crate) type ProgressListener = Box<dyn Fn(Progress) + Send + Sync>;

/// The kind of host code behind an effect, and what a caller is told when it breaks.
pub(crate) struct Provider {
    pub(crate) kind: ProviderKind,
    /// It erred or panicked.
    pub(crate) failed: ReasonCode,
    /// Its answer breaks its contract.
    pub(crate) invalid: ReasonCode,
}

impl Provider {
    /// Passes on what a handler meant for the caller, and keeps anything else for the host.
    pub(crate) fn failure(&self, error: HandlerError, faults: &Faults) -> Failure {
        match error {
            HandlerError::Failed(error) | HandlerError::Unchanged(error) => {
                return Failure::failed(error);
            }
            HandlerError::Internal(error) => faults.report(self.kind, error),
            _ => faults.report(self.kind, "it reported a refusal that the ceiling did not make"),
        };
        Failure::failed(self.failed.clone())
    }
}

/// How an effect ends short of success.
pub(crate) enum EffectError {
    /// The host's code said so, in words that may not be meant for the caller.
    Handler(HandlerError),
    /// The host's code gave an answer that breaks its contract, in this way.
    InvalidAnswer(String),
    /// It is already in words for the caller, and part of the effect may have happened.
    Stopped(Failure),
    /// It is already in words for the caller, and nothing has happened.
    NotBegun(Failure),
}

impl From<HandlerError> for EffectError {
    fn from(error: HandlerError) -> Self {
        Self::Handler(error)
    }
}

/// What an effect's output must be.
pub(crate) enum Contract {
    /// Any JSON within the limit on nesting.
    AnyJson,
    Tool(Arc<Schemas>),
    /// The kernel put it together from parts that it has checked.
    Checked,
}

/// What may leave one operation, and to whom.
pub(crate) struct Release {
    pub(super) provider: &'static Provider,
    pub(crate) contract: Contract,
    pub(crate) listener: Option<ProgressListener>,
}

impl Release {
    pub(super) fn new(provider: &'static Provider) -> Self {
        Self { provider, contract: Contract::AnyJson, listener: None }
    }

    pub(super) fn result(
        &self,
        result: Result<Value, EffectError>,
        faults: &Faults,
    ) -> Result<Value, Failure> {
        match result.and_then(|output| self.checked(output)) {
            Ok(output) => Ok(output),
            Err(EffectError::Handler(error)) => Err(self.provider.failure(error, faults)),
            Err(EffectError::InvalidAnswer(problem)) => {
                let code = self.provider.invalid.clone();
                faults.report(self.provider.kind, format!("{code}: {problem}"));
                Err(Failure::failed(code))
            }
            Err(EffectError::Stopped(failure) | EffectError::NotBegun(failure)) => Err(failure),
        }
    }

    /// It passed [`result`](Self::result) when it was first released.
    pub(super) fn replayed(&self, first: Outcome) -> Result<Value, Failure> {
        first.into_result().map_err(Failure::failed)
    }

    pub(super) fn progress(&self, progress: Progress, faults: &Faults) {
        if let Some(listener) = &self.listener {
            let _: Result<(), Reported> =
                faults.call(ProviderKind::Progress, || listener(progress));
        }
    }

    fn checked(&self, output: Value) -> Result<Value, EffectError> {
        let checked = match &self.contract {
            Contract::Tool(schemas) => schemas.check_output(&output),
            Contract::AnyJson => check_depth(&output),
            Contract::Checked => Ok(()),
        };
        checked.map_err(EffectError::InvalidAnswer)?;
        Ok(output)
    }
}
