//! The one door for all that an effect sends back to its caller: output, errors, progress, and the
//! result of an earlier run. Labels and views take effect here.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};
use sharedos_ports::{
    Address, AuditOutcome, Escalation, HandlerError, Progress, ReasonCode, Requester,
    ResourceProvider, ToolHandler, View,
};

use super::failure::Failure;
use super::kind::ESCALATION_KEY;
use super::labels::Labels;
use crate::decide::Allowance;
use crate::fault::{Faults, ProviderKind, Reported};
use crate::schema::{Schemas, check_depth};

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
            HandlerError::Interrupted => return Failure::interrupted(),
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

/// Who knows where the data lies within an output, for a view to be applied to it.
pub(crate) enum Form {
    Tool(Arc<dyn ToolHandler>),
    Resource(Arc<dyn ResourceProvider>),
    /// An agent's `output`, or the request that it ended with.
    Execution,
    /// The kernel's own word that something was done. Only a port's `metadata` could be data.
    Receipt,
}

/// What may leave one operation, and to whom.
pub(crate) struct Release {
    pub(super) provider: &'static Provider,
    pub(crate) contract: Contract,
    pub(crate) form: Form,
    pub(crate) requester: Option<Arc<dyn Requester>>,
    /// Every one of them applies.
    pub(super) views: Vec<View>,
    pub(super) labels: Option<Arc<Labels>>,
    /// How many reports of progress have been passed on under a view.
    reports: AtomicU32,
}

impl Release {
    pub(super) fn new(provider: &'static Provider, form: Form) -> Self {
        Self {
            provider,
            contract: Contract::AnyJson,
            form,
            requester: None,
            views: Vec::new(),
            labels: None,
            reports: AtomicU32::new(0),
        }
    }

    /// Takes on the view of each capability that the operation is allowed under.
    pub(super) fn take_views(&mut self, allowances: &[Allowance]) {
        for view in allowances.iter().filter_map(|allowance| allowance.view.as_ref()) {
            if !self.views.contains(view) {
                self.views.push(view.clone());
            }
        }
    }

    /// How an effect ended, in words for the caller. It is not released yet.
    pub(super) fn worded(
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

    /// Releases a result, new or replayed: once its labels are durable, and as far as its views show.
    pub(super) async fn result(
        &self,
        result: Result<Value, Failure>,
        audience: Option<&Address>,
        faults: &Faults,
    ) -> Result<Value, Failure> {
        if let Some(labels) = &self.labels {
            Box::pin(labels.confirm(audience)).await?;
        }
        if self.views.is_empty() {
            return result;
        }
        let mut output = result.map_err(without_its_text)?;
        for view in &self.views {
            let viewed = faults.call(self.provider.kind, || self.form.apply(view, output));
            let viewed = viewed.ok().flatten();
            output = viewed.ok_or_else(|| Failure::failed(ReasonCode::ViewProjectionFailed))?;
        }
        Ok(output)
    }

    /// A report that comes while a label is yet to be kept is dropped, and a later one says more.
    pub(super) fn progress(&self, mut progress: Progress, faults: &Faults) {
        let Some(requester) = &self.requester else { return };
        if self.labels.as_ref().is_some_and(|labels| !labels.are_kept()) {
            return;
        }
        if !self.views.is_empty() {
            // Even its numbers could be hidden data. That work goes on is all that it may tell.
            let earlier = self.reports.fetch_add(1, Ordering::Relaxed);
            progress = Progress { progress: f64::from(earlier) + 1.0, total: None, message: None };
        }
        let _: Result<(), Reported> =
            faults.call(ProviderKind::Progress, || requester.progress(progress));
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

impl Form {
    fn apply(&self, view: &View, mut output: Value) -> Option<Value> {
        match self {
            Self::Tool(handler) => handler.apply_view(view, output),
            Self::Resource(provider) => provider.apply_view(view, output),
            Self::Execution => match output.get_mut(ESCALATION_KEY) {
                Some(request) => {
                    Some(json!({ ESCALATION_KEY: without_its_words(request.take())? }))
                }
                None => Some(json!({ "output": view.apply(output.get_mut("output")?.take())? })),
            },
            Self::Receipt => {
                if let Some(receipt) = output.as_object_mut() {
                    receipt.remove("metadata");
                }
                Some(output)
            }
        }
    }
}

/// Under a view the caller learns that the agent asked, and only the person learns for what.
fn without_its_words(request: Value) -> Option<Escalation> {
    let request: Escalation = sharedos_ports::json::from_value(request).ok()?;
    let reason = "The grant has a view, so no more is told.".to_owned();
    let mut bare = Escalation::new(reason, request.reviewer, request.requested_at);
    bare.id = request.id;
    bare.status = request.status;
    Some(bare)
}

/// Under a view an error keeps its code, and none of the words that its handler chose.
fn without_its_text(mut failure: Failure) -> Failure {
    let is_a_ports_own = matches!(failure.error.code, ReasonCode::Other(_));
    if failure.outcome == AuditOutcome::Failed || is_a_ports_own {
        let error = &mut failure.error;
        error.details = None;
        error.message = match &error.code {
            ReasonCode::Other(_) => "It failed. The grant has a view, so no more is told.",
            code => code.meaning(),
        }
        .to_owned();
    }
    failure
}
