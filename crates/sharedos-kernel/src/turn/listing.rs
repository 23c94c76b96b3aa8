//! Discovery: which tools an actor is shown.

use std::sync::Arc;

use sharedos_ports::{
    AuditKind, AuthorizationRequest, CapabilityRequirement, Denial, Digest, Extent, Listing,
    OperationError, Phase, ReasonCode, Tool, ToolRef, WithheldTool,
};

use super::{Turn, TurnState};
use crate::call::tool_ref;
use crate::operation::{Operation, Subject};
use crate::search::Judge;
use crate::stop::Stop;

impl Turn {
    /// The tools that the actor may use, in order of name.
    ///
    /// An outage is an error, never an empty list. Listing charges no use.
    pub async fn list_tools(&self) -> Result<Vec<Tool>, OperationError> {
        self.state.list_tools().await.map_err(Stop::into_error)
    }
}

impl TurnState {
    pub(crate) async fn list_tools(self: &Arc<Self>) -> Result<Vec<Tool>, Stop> {
        let mut operation = Operation::new(self, Subject::default());
        let host_policy_version = self.policy.version.clone();
        let mut listing = Listing { host_policy_version, ..Listing::default() };
        let tools = operation.discover_tools(&mut listing).await;
        operation.end(AuditKind::ToolCatalogListed(listing), tools.as_ref().err());
        operation.disclose(tools).await
    }
}

impl Operation {
    async fn discover_tools(&mut self, listing: &mut Listing) -> Result<Vec<Tool>, Stop> {
        let authority = self.begin().await?;
        let catalog = self.turn.catalog().await?;
        let judge = self.turn.judge(&authority)?;

        let mut shown = Vec::new();
        for tool in catalog.tools() {
            let Err(denial) = judge.discover(tool) else {
                shown.push(tool.clone());
                continue;
            };
            match denial.reason {
                ReasonCode::NamespaceDisabled | ReasonCode::NoMatchingGrant => {}
                ReasonCode::HostPolicyUnavailable => return Err(Stop::refused(&denial)),
                reason => listing.withheld_tools.push(WithheldTool {
                    tool: tool.definition().name.clone(),
                    reason,
                    rule: denial.metadata.rule,
                }),
            }
        }
        // A chain that cannot be verified costs only its own tools, but is no reason to say "none".
        let unverified = listing.withheld_tools.iter().find(|tool| tool.reason.is_infrastructure());
        if let Some(outage) = unverified.filter(|_| shown.is_empty()) {
            return Err(Stop::denied(outage.reason.clone()));
        }
        let definitions: Vec<_> = shown.iter().map(Tool::definition).collect();
        listing.catalog_hash = Digest::of_json(&definitions).ok();
        Ok(shown)
    }
}

impl<'a> Judge<'a> {
    /// Whether the actor could use `tool` with some arguments. Use counts play no part, so a
    /// catalogue does not change by being used.
    pub(crate) fn discover(self, tool: &'a Tool) -> Result<(), Denial> {
        let enabled = &self.authority.authorizer.context().enabled_tool_namespaces;
        if !enabled.contains(&tool.definition().namespace) {
            return Err(ReasonCode::NamespaceDisabled.into());
        }
        tool.definition().declared().try_for_each(|declared| {
            let search = self.search(discovery(declared, Some(tool_ref(tool))));
            search.outcome().map(drop).map_err(Denial::clone)
        })
    }
}

pub(super) fn discovery<'a>(
    CapabilityRequirement { resource, action }: &'a CapabilityRequirement,
    tool: Option<ToolRef<'a>>,
) -> AuthorizationRequest<'a> {
    AuthorizationRequest {
        resource,
        action,
        extent: Extent::EachEntry,
        tool,
        phase: Phase::Discovery,
    }
}
