//! What an operation wants to do.

use std::sync::Arc;

use serde_json::Value;
use sharedos_ports::{
    Action, Address, Amount, AuthorizationRequest, CapabilityRequest, Id, Label, Phase, ReadWrite,
    Requirement, ResourceRef, ToolDefinition,
};

use super::replay::ReplayRequest;
use crate::decide::tool_ref;

#[derive(Clone)]
pub(crate) struct Intent {
    /// Never empty.
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) read_write: ReadWrite,
    /// The tool that it comes through.
    pub(crate) tool: Option<Arc<ToolDefinition>>,
    /// What the ceiling is shown.
    pub(crate) arguments: Option<Arc<Value>>,
    /// Those of the arguments that do not fit the tool's schema.
    pub(crate) misfits: Vec<String>,
    /// Present if the caller chose the id, and may send the request again.
    pub(crate) replay: Option<ReplayRequest>,
    pub(crate) matter: Option<Matter>,
    /// The labels of what it brings into the session from another.
    pub(crate) carries: Vec<Label>,
    /// Who its result is for, besides the actor.
    pub(crate) audience: Option<Address>,
}

/// What an operation concerns, besides resources.
#[derive(Clone)]
pub(crate) enum Matter {
    Message { id: Id, receiver: Address },
    Escalation { asks_for: Option<Arc<CapabilityRequest>> },
}

impl Intent {
    pub(crate) fn new(requirements: Vec<Requirement>, read_write: ReadWrite) -> Self {
        Self {
            requirements,
            read_write,
            tool: None,
            arguments: None,
            misfits: Vec::new(),
            replay: None,
            matter: None,
            carries: Vec::new(),
            audience: None,
        }
    }

    /// Each requirement, as the ceiling is asked about it.
    pub(crate) fn requests(&self) -> impl Iterator<Item = AuthorizationRequest<'_>> {
        let total_amount = self.total_amount();
        self.requirements.iter().map(move |requirement| {
            let mut request = self.completed(AuthorizationRequest::of(requirement, self.phase()));
            request.total_amount = total_amount;
            request
        })
    }

    /// What it amounts to, if any of its requirements has an amount.
    pub(crate) fn total_amount(&self) -> Option<Amount> {
        self.requirements.iter().filter_map(|it| it.amount).reduce(Amount::saturating_add)
    }

    /// One action on one resource, through the intent's tool and with its arguments.
    pub(crate) fn request<'a>(
        &'a self,
        action: &'a Action,
        resource: &'a ResourceRef,
    ) -> AuthorizationRequest<'a> {
        self.completed(AuthorizationRequest::new(resource, action, self.phase()))
    }

    fn phase(&self) -> Phase<'_> {
        Phase::Invocation { arguments: self.arguments.as_deref() }
    }

    fn completed<'a>(&'a self, mut request: AuthorizationRequest<'a>) -> AuthorizationRequest<'a> {
        request.tool = self.tool.as_deref().map(tool_ref);
        request.misfits = &self.misfits;
        request
    }
}
