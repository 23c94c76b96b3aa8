//! The verdicts of checks that the host runs before it asks the kernel.

use std::sync::Arc;

use sharedos_ports::{
    AccessContext, AuditEvent, AuditKind, AuditOutcome, CapabilityRequirement, Check, Id,
    OperationError, ReasonCode, ShortName, Source, ToolName,
};

use crate::fault::Reported;
use crate::pipeline::{Ports, abridge, detach};

/// What a gate, such as a content filter, decided.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GateVerdict {
    /// `allowed`, or why not: `host_policy_denied`, `host_policy_unavailable` for a gate that
    /// broke, or a code of your own.
    pub reason: ReasonCode,
    /// The gate's name, recorded as the rule.
    pub gate: ShortName,
    /// The tool that was asked for.
    pub tool: Option<ToolName>,
    /// What was asked for.
    pub requirement: Option<CapabilityRequirement>,
    /// The id of the call or message.
    pub operation_id: Option<Id>,
}

impl GateVerdict {
    /// A verdict about nothing in particular. Set the fields that you know.
    pub fn new(gate: ShortName, reason: ReasonCode) -> Self {
        Self { reason, gate, tool: None, requirement: None, operation_id: None }
    }
}

pub(crate) async fn record_gate(
    ports: &Arc<Ports>,
    context: &AccessContext,
    verdict: GateVerdict,
) -> Result<(), OperationError> {
    let GateVerdict { reason, gate, tool, requirement, operation_id } = verdict;
    let mut check = Check::default();
    check.denial.rule = Some(gate);
    let kind = AuditKind::AuthorizationChecked(check);
    let at = ports.read_clock().unwrap_or(context.now);

    let mut event = AuditEvent::new(kind, AuditOutcome::Allowed, at, Arc::new(context.into()));
    event.source = Some(Source::Host);
    event.tool = tool;
    event.operation_id = operation_id;
    if let Some(asked) = requirement {
        event.resource = Some(asked.resource);
        event.action = Some(asked.action);
    }
    if reason != ReasonCode::Allowed {
        event.outcome = AuditOutcome::Denied;
        event.fail_closed = reason.is_infrastructure();
        event.reason = Some(reason);
    }

    abridge(&mut event);

    let writer = Arc::clone(ports);
    let written = detach(&ports.tasks, None, async move { writer.write(&[event]).await }).await;
    written.map_err(|Reported| ReasonCode::AuditUnavailable.into())
}
