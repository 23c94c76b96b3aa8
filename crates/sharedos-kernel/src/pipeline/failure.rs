//! The ways in which an operation ends short of success.

use std::ops::{Deref, DerefMut};

use sharedos_ports::{
    AuditOutcome, Denial, DenialDetails, GrantId, Label, OperationError, Outcome, ReasonCode,
    Source, Waiver,
};

use super::intent::Intent;
use crate::authority::AuthorityUnavailable;

/// What the caller is told, and what only the record is told. Boxed, so that success stays small.
pub(crate) struct Failure(Box<FailureDetail>);

pub(crate) struct FailureDetail {
    pub(crate) outcome: AuditOutcome,
    pub(crate) error: OperationError,
    pub(crate) source: Source,
    pub(crate) cause: Option<ReasonCode>,
    pub(crate) grant_id: Option<GrantId>,
    pub(crate) rule: Option<Label>,
    /// Whether an operation within this one has recorded it already, and is the one to count.
    pub(crate) is_echo: bool,
    /// If only rules that ask refused the operation: what it wanted, and what would have to be waived.
    pub(crate) approvable: Option<(Intent, Waiver)>,
}

impl Deref for Failure {
    type Target = FailureDetail;

    fn deref(&self) -> &FailureDetail {
        &self.0
    }
}

impl DerefMut for Failure {
    fn deref_mut(&mut self) -> &mut FailureDetail {
        &mut self.0
    }
}

impl From<ReasonCode> for Failure {
    fn from(reason: ReasonCode) -> Self {
        Self::denied(reason)
    }
}

impl Failure {
    fn new(outcome: AuditOutcome, error: OperationError) -> Self {
        Self(Box::new(FailureDetail {
            outcome,
            error,
            source: Source::Kernel,
            cause: None,
            grant_id: None,
            rule: None,
            is_echo: false,
            approvable: None,
        }))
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

    pub(super) fn without_authority(why: &AuthorityUnavailable) -> Self {
        Self::denied(ReasonCode::AuthorityUnavailable).because(why.cause().clone())
    }

    pub(crate) fn invalid(problem: impl ToString) -> Self {
        Self::denied(OperationError::new(ReasonCode::InvalidRequest, problem.to_string()))
    }

    pub(crate) fn bad_arguments(problem: impl ToString) -> Self {
        Self::failed(OperationError::new(ReasonCode::InvalidToolArguments, problem.to_string()))
    }

    pub(crate) fn by_envelope(mut self) -> Self {
        self.source = Source::Envelope;
        self
    }

    /// Nothing is retryable once a write may have run.
    pub(crate) fn after_write(mut self) -> Self {
        if self.error.retryable.is_some() {
            self.error.retryable = Some(false);
        }
        self
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(AuditOutcome::Interrupted, ReasonCode::Interrupted.into())
    }

    /// An execution has a code of its own for being cut off.
    pub(crate) fn cancelled_execution() -> Self {
        let mut failure = Self::new(AuditOutcome::Interrupted, ReasonCode::TurnCancelled.into());
        failure.error.retryable = Some(true);
        failure.by_envelope()
    }

    pub(crate) fn echoed(mut self) -> Self {
        self.is_echo = true;
        self
    }

    pub(crate) fn because(mut self, cause: ReasonCode) -> Self {
        self.cause = Some(cause);
        self
    }

    /// A decision's refusal. The caller learns the rule and what was lacking, but no grant.
    pub(crate) fn refused(denial: &Denial) -> Self {
        let mut failure = Self::denied(denial.reason.clone());
        failure.grant_id.clone_from(&denial.matched_grant_id);
        failure.rule.clone_from(&denial.metadata.rule);
        let details = DenialDetails::from(denial);
        let mut error = failure.error.clone().with_denial_details(&details);
        if !details.ask.is_empty() {
            error.message = "A rule asks for a person's approval.".to_owned();
        }
        for label in &details.after {
            error.message.push_str(&format!(" This session has the label \"{label}\"."));
        }
        if let Some(frees_at) = details.frees_at {
            error.message.push_str(&format!(" It has enough again at {frees_at}."));
        }
        failure.error = error;
        failure
    }

    /// The one answer for a tool that is unknown, switched off or undiscoverable, so that guessing
    /// names teaches nothing. An outage is not disguised.
    pub(crate) fn hiding_the_tool(mut self) -> Self {
        if self.outcome == AuditOutcome::Denied && !self.error.code.is_infrastructure() {
            let error = std::mem::replace(&mut self.error, ReasonCode::ToolUnavailable.into());
            self.cause = Some(error.code);
        }
        self
    }

    pub(crate) fn into_error(self) -> OperationError {
        self.0.error
    }
}

/// What the caller of an operation is told.
pub(crate) fn into_outcome<T>(result: Result<T, Failure>) -> Outcome<T> {
    match result {
        Ok(output) => Outcome::Succeeded { output },
        Err(failure) if failure.outcome == AuditOutcome::Denied => {
            Outcome::Denied { error: failure.into_error() }
        }
        Err(failure) => Outcome::Failed { error: failure.into_error() },
    }
}
