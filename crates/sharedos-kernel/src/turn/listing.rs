//! Discovery: which tools an actor is shown.

use std::sync::Arc;

use sharedos_ports::{
    AuditKind, AuthorizationRequest, CapabilityRequirement, Denial, Digest, Extent, Listing,
    OperationError, Phase, ReasonCode, Tool, ToolRef, WithheldTool,
};

use super::{Turn, TurnState};
use crate::call::tool_ref;
use crate::fault::ProviderKind;
use crate::operation::{Operation, Subject};
use crate::search::{Judge, rank};
use crate::stop::Stop;

impl Turn {
    /// The tools that the actor may use, in order of name.
    ///
    /// An outage is an error, never an empty list. Listing charges no use.
    pub async fn list_tools(&self) -> Result<Vec<Tool>, OperationError> {
        self.state.list_tools().await.map_err(Stop::into_error)
    }

    /// Every tool that exists for the context, with the reason why a listing would leave it out.
    /// Like [`explain`](Self::explain), it is for the host and is not recorded.
    pub async fn explain_tools(&self) -> Result<Vec<(Tool, Option<Denial>)>, OperationError> {
        let explained = async {
            let authority = Operation::new(&self.state, Subject::default()).begin().await?;
            let (catalog, judge) = (self.state.catalog().await?, self.state.judge(&authority)?);
            Ok(catalog
                .tools()
                .into_iter()
                .map(|tool| (tool.clone(), judge.discover(tool).err()))
                .collect())
        };
        explained.await.map_err(Stop::into_error)
    }

    /// Those of `items` whose requirement the actor can discover, recorded as one listing.
    pub async fn list_resources<T>(
        &self,
        items: Vec<(CapabilityRequirement, T)>,
    ) -> Result<Vec<T>, OperationError> {
        let (declared, items): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        let operation = Operation::new(&self.state, Subject::default());
        let shown = operation.detached(|mut operation| async move {
            let host_policy_version = operation.turn.policy.version.clone();
            let mut listing = Listing { host_policy_version, ..Listing::default() };
            let shown = operation.discover_resources(&declared, &mut listing).await;
            operation.end(AuditKind::ResourceCatalogListed(listing), shown.as_ref().err());
            operation.disclose(shown).await
        });
        let shown = shown.await.map_err(Stop::into_error)?;
        Ok(items.into_iter().zip(shown).filter_map(|(item, shown)| shown.then_some(item)).collect())
    }
}

impl TurnState {
    pub(crate) async fn list_tools(self: &Arc<Self>) -> Result<Vec<Tool>, Stop> {
        let host_policy_version = self.policy.version.clone();
        let listed =
            Operation::new(self, Subject::default()).detached(|mut operation| async move {
                let mut listing = Listing { host_policy_version, ..Listing::default() };
                let tools = operation.discover_tools(&mut listing).await;
                operation.end(AuditKind::ToolCatalogListed(listing), tools.as_ref().err());
                operation.disclose(tools).await
            });
        listed.await
    }
}

impl Operation {
    /// Whether each of `declared` is shown.
    async fn discover_resources(
        &mut self,
        declared: &[CapabilityRequirement],
        listing: &mut Listing,
    ) -> Result<Vec<bool>, Stop> {
        let authority = self.begin().await?;
        let judge = self.turn.judge(&authority)?;
        let (mut verdicts, mut shown, mut outage) = (Vec::new(), Vec::new(), None);
        for one in declared {
            let search = judge.search(discovery(one, None));
            verdicts.push(search.outcome().is_ok());
            match search.outcome() {
                Ok(_) => shown.push(one),
                Err(denial) if rank(denial).is_none() => return Err(Stop::refused(denial)),
                Err(denial) if denial.reason.is_infrastructure() => {
                    outage = Some(denial.reason.clone());
                }
                Err(_) => {}
            }
        }
        if let Some(outage) = outage.filter(|_| shown.is_empty()) {
            return Err(Stop::denied(outage));
        }
        listing.catalog_hash = Digest::of_json(&shown).ok();
        Ok(verdicts)
    }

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
        })?;
        let withheld = self.faults.call(ProviderKind::Tool, || tool.handler().withheld());
        withheld
            .unwrap_or(Some(ReasonCode::ToolExecutionFailed))
            .map_or(Ok(()), |why| Err(why.into()))
    }
}

pub(super) fn discovery<'a>(
    CapabilityRequirement { resource, action }: &'a CapabilityRequirement,
    tool: Option<ToolRef<'a>>,
) -> AuthorizationRequest<'a> {
    let request = AuthorizationRequest::new(resource, action, Phase::Discovery);
    AuthorizationRequest { extent: Extent::EachEntry, tool, ..request }
}
