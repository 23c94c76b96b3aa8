//! What started the work, which each of its requests comes through.

use std::sync::{Arc, Weak};

use serde_json::Value;
use sharedos_ports::{
    Address, AuthorizationRequest, Call, GrantId, Id, Label, Namespace, Phase, ProcessKind,
    Requirement, ToolName, ToolRef,
};

use crate::pipeline::{Running, Subject};

pub(crate) struct Origin {
    pub(crate) call: Option<Weak<dyn Call>>,
    /// The `operationId` of its events.
    id: Id,
    pub(super) tool: ToolName,
    tool_namespace: Namespace,
    pub(super) arguments: Option<Arc<Value>>,
    pub(super) agent: Option<Address>,
    /// What must stay allowed for the work to go on.
    pub(super) runs_under: Vec<Requirement>,
    /// The rules that an approval of the call has lifted.
    pub(super) waives: Vec<Label>,
    /// The bounded grants that the call has been charged for.
    pub(super) paid: Vec<GrantId>,
}

impl Origin {
    /// There is none unless `running` is the call of a tool.
    pub(crate) fn of_call(call: Weak<dyn Call>, running: &Running) -> Option<Self> {
        let Running { basis, intent, allowances, .. } = running;
        let tool = intent.tool.as_ref()?;
        let held = basis.authority.grants().iter();
        let used = held.filter(|held| allowances.iter().any(|it| it.grant_id == held.id));
        let approvals = used.clone().filter(|grant| grant.constraints.rests_on.is_some());
        let budgets = used.flat_map(|grant| basis.decider().budgets(grant));
        Some(Self {
            call: Some(call),
            id: running.operation_id().clone(),
            tool: tool.name.clone(),
            tool_namespace: tool.namespace.clone(),
            arguments: intent.arguments.clone(),
            agent: basis.turn.agent.get().cloned(),
            runs_under: intent.requirements.clone(),
            waives: approvals.flat_map(|approval| approval.waives()).cloned().collect(),
            paid: budgets.map(|budget| budget.grant_id).collect(),
        })
    }

    /// No call starts a server, and it needs no grant to go on.
    pub(crate) fn of_server() -> Self {
        Self {
            call: None,
            id: Id::random(),
            tool: ToolName::literal("shell.server"),
            tool_namespace: Namespace::literal("shell"),
            arguments: None,
            agent: None,
            runs_under: Vec::new(),
            waives: Vec::new(),
            paid: Vec::new(),
        }
    }

    pub(crate) fn subject(&self) -> Subject {
        let kind = if self.call.is_some() { ProcessKind::Call } else { ProcessKind::Standalone };
        Subject {
            id: Some(self.id.clone()),
            tool: Some(self.tool.clone()),
            process: Some(kind),
            ..Subject::default()
        }
    }

    pub(crate) fn tool(&self) -> ToolRef<'_> {
        ToolRef { name: &self.tool, namespace: &self.tool_namespace }
    }

    /// `wanted`, as the ceiling is asked about it.
    pub(crate) fn request<'a>(&'a self, wanted: &'a Requirement) -> AuthorizationRequest<'a> {
        let phase = Phase::Invocation { arguments: self.arguments.as_deref() };
        let mut request = AuthorizationRequest::new(&wanted.resource, &wanted.action, phase);
        request.extent = wanted.extent;
        request.is_link = wanted.is_link;
        request.is_draft = wanted.is_draft;
        request.amount = wanted.amount;
        request.tool = Some(self.tool());
        request.waives = &self.waives;
        request
    }
}
