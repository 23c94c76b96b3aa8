//! How each kind of operation puts its ending.

use serde_json::Value;
use sharedos_ports::{AuditKind, AuditOutcome, Ending, ReasonCode, ToolNamespaceUpdate};

use super::failure::Failure;

/// The key under which an execution's output holds the escalation that ended it.
pub(crate) const ESCALATION_KEY: &str = "escalation";

#[derive(Clone, PartialEq)]
pub(crate) enum Kind {
    Tool,
    Resource,
    Message,
    Escalation,
    Execution,
    NamespacesListed,
    NamespacesUpdated(ToolNamespaceUpdate),
}

impl Kind {
    /// The event that ends it.
    pub(crate) fn event(self, ending: Ending) -> AuditKind {
        match self {
            Self::Tool => AuditKind::ToolInvoked(ending),
            Self::Resource => AuditKind::ResourceInvoked(ending),
            Self::Message => AuditKind::MessageSent(ending),
            Self::Escalation => AuditKind::EscalationRequested(ending),
            Self::Execution => AuditKind::TurnEnded(ending),
            Self::NamespacesListed => AuditKind::NamespacesListed(ending),
            Self::NamespacesUpdated(update) => AuditKind::NamespacesUpdated(update),
        }
    }

    /// What the record calls an ending with this result.
    pub(super) fn outcome(&self, result: &Result<Value, Failure>) -> AuditOutcome {
        match (self, result) {
            (_, Err(failure)) => failure.outcome,
            (Self::Escalation, Ok(_)) => AuditOutcome::Escalated,
            (Self::Execution, Ok(output)) if output.get(ESCALATION_KEY).is_some() => {
                AuditOutcome::Escalated
            }
            _ => AuditOutcome::Succeeded,
        }
    }

    /// Whether an operation within this one has recorded this result already.
    pub(super) fn is_echo(&self, result: &Result<Value, Failure>) -> bool {
        match result {
            Err(failure) => failure.is_echo,
            Ok(_) => *self == Self::Execution && self.outcome(result) == AuditOutcome::Escalated,
        }
    }

    /// `failure` in this kind's own words.
    pub(super) fn reword(&self, mut failure: Failure, may_have_written: bool) -> Failure {
        match self {
            // As its tool would be, so that an agent learns the same either way.
            Self::Escalation => failure = failure.hiding_the_tool(),
            Self::Execution => {
                if failure.error.code == ReasonCode::Interrupted {
                    failure = Failure::cancelled_execution();
                }
                if may_have_written {
                    failure.error.retryable = Some(false);
                }
            }
            _ => {}
        }
        if may_have_written { failure.after_write() } else { failure }
    }
}
