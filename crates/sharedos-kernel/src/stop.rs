//! The ways in which an operation ends short of success.

use serde_json::json;
use sharedos_ports::json::Object;
use sharedos_ports::limits::MAX_CAPABILITIES;
use sharedos_ports::{
    AuditOutcome, Denial, GrantId, Label, Need, OperationError, Outcome, ReasonCode, Source,
};

/// What the caller is told, and what only the record is told. Boxed, so that success stays small.
#[derive(Debug)]
pub(crate) struct Stop(pub(crate) Box<Stopped>);

#[derive(Debug)]
pub(crate) struct Stopped {
    pub(crate) outcome: AuditOutcome,
    pub(crate) error: OperationError,
    pub(crate) source: Source,
    pub(crate) cause: Option<ReasonCode>,
    pub(crate) grant_id: Option<GrantId>,
    pub(crate) rule: Option<Label>,
}

impl Stop {
    fn new(outcome: AuditOutcome, error: OperationError) -> Self {
        let source = Source::Kernel;
        Self(Box::new(Stopped { outcome, error, source, cause: None, grant_id: None, rule: None }))
    }

    pub(crate) fn denied(error: impl Into<OperationError>) -> Self {
        let mut error = error.into();
        if error.code.is_infrastructure() {
            error.retryable = Some(true);
        }
        Self::new(AuditOutcome::Denied, error)
    }

    pub(crate) fn failed(error: impl Into<OperationError>) -> Self {
        Self::new(AuditOutcome::Failed, error.into())
    }

    pub(crate) fn invalid(problem: impl ToString) -> Self {
        Self::denied(OperationError::new(ReasonCode::InvalidRequest, problem.to_string()))
    }

    pub(crate) fn bad_arguments(problem: impl ToString) -> Self {
        Self::failed(OperationError::new(ReasonCode::InvalidToolArguments, problem.to_string()))
    }

    pub(crate) fn by_envelope(mut self) -> Self {
        self.0.source = Source::Envelope;
        self
    }

    /// Nothing is retryable once a write may have run.
    pub(crate) fn after_write(mut self) -> Self {
        self.0.error.retryable = self.0.error.retryable.and(Some(false));
        self
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(AuditOutcome::Interrupted, ReasonCode::Interrupted.into())
    }

    pub(crate) fn because(mut self, cause: ReasonCode) -> Self {
        self.0.cause = Some(cause);
        self
    }

    /// A decision's refusal. The caller learns the rule and what was lacking, but no grant.
    pub(crate) fn refused(denial: &Denial) -> Self {
        let mut stop = Self::denied(denial.reason.clone());
        stop.0.grant_id.clone_from(&denial.matched_grant_id);
        stop.0.rule.clone_from(&denial.metadata.rule);
        let needs = denial.required_authority.as_ref().map(|request| {
            // As many as one escalation may ask for.
            let needs = request.capabilities.iter().take(MAX_CAPABILITIES);
            let needs = needs.map(|need| json!(Need::from(need.clone())));
            ("needs".to_owned(), needs.collect())
        });
        let rule = denial.metadata.rule.as_ref().map(|rule| ("rule".to_owned(), json!(rule)));
        let details: Object = needs.into_iter().chain(rule).collect();
        stop.0.error.details = (!details.is_empty()).then_some(details);
        stop
    }

    /// The one answer for a tool that is unknown, switched off or undiscoverable, so that guessing
    /// names teaches nothing. An outage is not disguised.
    pub(crate) fn disguised(mut self) -> Self {
        if self.0.outcome == AuditOutcome::Denied && !self.0.error.code.is_infrastructure() {
            let error = std::mem::replace(&mut self.0.error, ReasonCode::ToolUnavailable.into());
            self.0.cause = Some(error.code);
        }
        self
    }

    pub(crate) fn into_error(self) -> OperationError {
        self.0.error
    }
}

/// What the caller of an operation is told.
pub(crate) fn outcome<T>(result: Result<T, Stop>) -> Outcome<T> {
    match result {
        Ok(output) => Outcome::Succeeded { output },
        Err(stop) if stop.0.outcome == AuditOutcome::Denied => {
            Outcome::Denied { error: stop.into_error() }
        }
        Err(stop) => Outcome::Failed { error: stop.into_error() },
    }
}
