//! The verdicts of checks that the host runs before it asks the kernel.

use std::sync::Arc;

use sharedos_ports::{
    AccessContext, AuditEvent, AuditKind, AuditOutcome, CapabilityRequirement, Check, Id, Label,
    OperationError, ReasonCode, Source, ToolName,
};

use crate::Kernel;
use crate::detach::Detachable;
use crate::fault::ProviderKind;

/// What a gate, such as a content filter, decided.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GateVerdict {
    /// `allowed`, or why not: `host_policy_denied`, `host_policy_unavailable` for a gate that
    /// broke, or a code of your own.
    pub reason: ReasonCode,
    /// The gate's name, recorded as the rule.
    pub gate: Label,
    /// The tool that was asked for.
    pub tool: Option<ToolName>,
    /// What was asked for.
    pub requirement: Option<CapabilityRequirement>,
    /// The id of the call or message.
    pub operation_id: Option<Id>,
}

impl GateVerdict {
    /// A verdict about nothing in particular. Set the fields that you know.
    pub fn new(gate: Label, reason: ReasonCode) -> Self {
        Self { reason, gate, tool: None, requirement: None, operation_id: None }
    }
}

impl Kernel {
    /// Records a gate's verdict as an `authorization.checked` with the source `host`. It decides
    /// nothing, and fails with `audit_unavailable` if the event was not kept.
    pub async fn record_gate(
        &self,
        context: &AccessContext,
        verdict: GateVerdict,
    ) -> Result<(), OperationError> {
        let GateVerdict { reason, gate, tool, requirement, operation_id } = verdict;
        let reason = Some(reason).filter(|reason| *reason != ReasonCode::Allowed);
        let outcome = if reason.is_some() { AuditOutcome::Denied } else { AuditOutcome::Allowed };
        let mut check = Check::default();
        check.denial.rule = Some(gate);

        let (kind, ports) = (AuditKind::AuthorizationChecked(check), &self.ports);
        let at = ports.read_clock().unwrap_or(context.now);
        let (resource, action) = requirement.map(|asked| (asked.resource, asked.action)).unzip();
        let event = [AuditEvent {
            fail_closed: reason.as_ref().is_some_and(ReasonCode::is_infrastructure),
            source: Some(Source::Host),
            reason,
            tool,
            resource,
            action,
            operation_id,
            ..AuditEvent::new(kind, outcome, at, Arc::new(context.into()))
        }];
        let (tasks, ports) = (ports.tasks.clone(), Arc::clone(ports));
        let record = async move {
            ports.faults.ask(ProviderKind::Audit, || ports.audit.record(&event)).await
        };
        let kept = Detachable::new(record, Arc::default(), tasks).await;
        kept.map_err(|_| ReasonCode::AuditUnavailable.into())
    }
}
