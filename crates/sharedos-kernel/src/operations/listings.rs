//! What an actor is shown: its tools, some resources, and its reach.

use sharedos_ports::{
    AuditKind, CapabilityRequirement, Denial, Digest, Listing, OperationError, Reach, ReasonCode,
    ToolName, WithheldTool,
};

use super::catalog::ListedTool;
use super::turn::Turn;
use crate::decide::{self, Search, discovery_of, stops_search};
use crate::pipeline::{Basis, Failure, Record, Subject, detach};

impl Turn {
    /// The tools that the actor may use, in order of name.
    ///
    /// An outage is an error, never an empty list. Listing charges no use.
    pub async fn list_tools(&self) -> Result<Vec<ListedTool>, OperationError> {
        self.recorded_tools().await.map_err(Failure::into_error)
    }

    /// Every tool that exists for the context, with the reason why a listing would leave it out.
    /// Like [`explain`](Self::explain), it is for the host and is not recorded.
    pub async fn explain_tools(&self) -> Result<Vec<(ListedTool, Option<Denial>)>, OperationError> {
        let mut unrecorded = Record::new(self.state(), Subject::default());
        self.discover_each(&mut unrecorded).await.map_err(Failure::into_error)
    }

    /// One tool, if a listing would show it. This is for the host, and is not recorded.
    pub async fn listed_tool(&self, name: &ToolName) -> Option<ListedTool> {
        let basis = Record::new(self.state(), Subject::default()).begin().await.ok()?;
        let entry = self.catalog().await.ok()?.get(name)?;
        entry.discover(&basis).is_ok().then(|| entry.listed(&basis))
    }

    /// Those of `items` whose requirement the actor can discover, recorded as one listing.
    pub async fn list_resources<T>(
        &self,
        items: Vec<(CapabilityRequirement, T)>,
    ) -> Result<Vec<T>, OperationError> {
        let (declared, items): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        let mut listing = self.new_listing();
        let verdicts = self.with_record(Subject::default(), |mut record| async move {
            let basis = record.begin().await;
            let verdicts = basis.and_then(|it| discover_resources(&it, &declared, &mut listing));
            record.note_ending(AuditKind::ResourceCatalogListed(listing), verdicts.as_ref().err());
            record.disclose(verdicts).await
        });
        let verdicts = verdicts.await.map_err(Failure::into_error)?;
        let shown = items.into_iter().zip(verdicts).filter(|(_, is_shown)| *is_shown);
        Ok(shown.map(|(item, _)| item).collect())
    }

    /// Where the actor may act right now: the capabilities of its active grants that have a use
    /// left, less what policy refuses outright.
    pub async fn reach(&self) -> Reach {
        let reach = self.with_record(Subject::default(), |mut record| async move {
            let reach = match record.begin().await {
                Ok(basis) => Ok(reach_under(&basis).await),
                Err(failure) => Err(failure),
            };
            record.disclose(reach).await
        });
        reach.await.unwrap_or_else(|it| Reach::Unavailable { reason_code: it.into_error().code })
    }

    pub(super) async fn recorded_tools(&self) -> Result<Vec<ListedTool>, Failure> {
        let turn = self.clone();
        let tools = self.with_record(Subject::default(), |mut record| async move {
            let mut listing = turn.new_listing();
            let verdicts = turn.discover_each(&mut record).await;
            let tools = verdicts.and_then(|verdicts| shown_tools(verdicts, &mut listing));
            record.note_ending(AuditKind::ToolCatalogListed(listing), tools.as_ref().err());
            record.disclose(tools).await
        });
        tools.await
    }

    /// Runs `work`, which has no effect but writes a record, to its end even if the caller leaves.
    pub(super) async fn with_record<F: Future<Output: Send> + Send + 'static>(
        &self,
        subject: Subject,
        work: impl FnOnce(Record) -> F,
    ) -> F::Output {
        detach(&self.state().ports.tasks, None, work(Record::new(self.state(), subject))).await
    }

    fn new_listing(&self) -> Listing {
        let mut listing = Listing::default();
        listing.host_policy_version.clone_from(&self.state().policy.version);
        listing
    }

    async fn discover_each(
        &self,
        record: &mut Record,
    ) -> Result<Vec<(ListedTool, Option<Denial>)>, Failure> {
        let mut basis = record.begin().await?;
        let entries = self.catalog().await?.sorted();
        basis.catch_up()?;
        Ok(entries.into_iter().map(|it| (it.listed(&basis), it.discover(&basis).err())).collect())
    }
}

pub(super) async fn reach_under(basis: &Basis) -> Reach {
    match decide::reach(basis.decider()).await {
        Ok(reach) => Reach::Computed { reach },
        Err(denial) => Reach::Unavailable { reason_code: denial.reason },
    }
}

/// The tools that nothing hides. `listing` is told of those that a grant covers and that are hidden
/// all the same.
fn shown_tools(
    verdicts: Vec<(ListedTool, Option<Denial>)>,
    listing: &mut Listing,
) -> Result<Vec<ListedTool>, Failure> {
    let mut shown = Vec::new();
    for (tool, denial) in verdicts {
        let Some(denial) = denial else {
            shown.push(tool);
            continue;
        };
        match denial.reason {
            ReasonCode::NamespaceDisabled | ReasonCode::NoMatchingGrant => {}
            ReasonCode::HostPolicyUnavailable => return Err(Failure::refused(&denial)),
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
        return Err(Failure::denied(outage.reason.clone()));
    }
    let definitions: Vec<_> = shown.iter().map(ListedTool::definition).collect();
    listing.catalog_hash = Digest::of_json(&definitions).ok();
    Ok(shown)
}

/// Whether each of `declared` is shown.
fn discover_resources(
    basis: &Basis,
    declared: &[CapabilityRequirement],
    listing: &mut Listing,
) -> Result<Vec<bool>, Failure> {
    let mut verdicts = Vec::new();
    let mut shown = Vec::new();
    let mut outage = None;
    for one in declared {
        let search = Search::run(basis.decider(), discovery_of(one));
        verdicts.push(search.outcome().is_ok());
        match search.outcome() {
            Ok(_) => shown.push(one),
            Err(denial) if stops_search(denial) => return Err(Failure::refused(denial)),
            Err(denial) if denial.reason.is_infrastructure() => {
                outage = Some(denial.reason.clone())
            }
            Err(_) => {}
        }
    }
    if let Some(outage) = outage.filter(|_| shown.is_empty()) {
        return Err(Failure::denied(outage));
    }
    listing.catalog_hash = Digest::of_json(&shown).ok();
    Ok(verdicts)
}
