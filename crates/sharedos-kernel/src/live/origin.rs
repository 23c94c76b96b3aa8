//! What started the work, which each of its requests comes through.

use std::sync::{Arc, Weak};

use serde_json::Value;
use sharedos_ports::{
    Address, AuthorizationRequest, Call, GrantId, Id, Label, Namespace, Phase, ProcessKind,
    Requirement, ToolName, ToolRef, Via,
};

use crate::pipeline::{Running, Subject};

pub(crate) struct Origin {
    pub(crate) call: Option<Weak<dyn Call>>,
    /// The `operationId` of its events.
    id: Id,
    pub(super) tool: ToolName,
    tool_namespace: Namespace,
    pub(crate) arguments: Option<Arc<Value>>,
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
        Self::without_a_call(ToolName::literal("shell.server"))
    }

    /// Work that comes through `tool`, with no arguments.
    pub(crate) fn without_a_call(tool: ToolName) -> Self {
        Self {
            call: None,
            id: Id::random(),
            tool_namespace: namespace_of(&tool),
            tool,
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
        let mut request = AuthorizationRequest::of(wanted, phase);
        request.tool = Some(self.tool());
        request.waives = &self.waives;
        request
    }

    /// `request` of a call of `tool` that the work makes.
    pub(crate) fn calling<'a>(
        &'a self,
        tool: ToolRef<'a>,
        mut request: AuthorizationRequest<'a>,
    ) -> AuthorizationRequest<'a> {
        request.tool = Some(tool);
        request.via = Some(Via { tool: self.tool(), arguments: self.arguments.as_deref() });
        request.waives = &self.waives;
        request
    }
}

/// For a tool that has no definition, the start of its name.
pub(crate) fn namespace_of(tool: &ToolName) -> Namespace {
    let start = tool.as_str().split('.').next().and_then(|start| start.parse().ok());
    start.unwrap_or(Namespace::literal("shell"))
}
