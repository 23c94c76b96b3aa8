//! The tool namespaces of a context, for the user's settings.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use sharedos_ports::{
    AccessContext, Action, Ending, HandlerError, Id, Namespace, Outcome, PortError, ReadWrite,
    ReasonCode, Requirement, ResourceRef, Segment, ToolNamespace, ToolNamespaceCatalog,
    ToolNamespaceSummary, ToolNamespaceUpdate,
};

use super::catalog::Catalog;
use super::turn::Turn;
use crate::fault::{ProviderKind, Reported};
use crate::pipeline::{
    Basis, Effect, EffectError, Failure, Form, Intent, Kind, Operation, Plan, Provider, Record,
    Subject, into_outcome,
};

static SETTINGS: Provider = Provider {
    kind: ProviderKind::Settings,
    failed: ReasonCode::NamespaceSettingsFailed,
    invalid: ReasonCode::NamespaceSettingsFailed,
};

/// Who asks about the tool namespaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    /// The host, for the owner. No grant is needed.
    Host,
    /// The turn's actor, which needs `manage` on `sharedos:/namespaces`.
    Actor,
}

impl Turn {
    /// Every namespace that has a tool, granted or not, and whether it is switched on.
    pub async fn tool_namespaces(&self, asker: Asker) -> Outcome<ToolNamespaceCatalog> {
        self.namespaces(asker, None).await
    }

    /// Keeps `update` in the settings store, and returns the namespaces as they will be from the
    /// next turn.
    pub async fn update_tool_namespaces(
        &self,
        asker: Asker,
        update: ToolNamespaceUpdate,
    ) -> Outcome<ToolNamespaceCatalog> {
        self.namespaces(asker, Some(update)).await
    }

    async fn namespaces(
        &self,
        asker: Asker,
        update: Option<ToolNamespaceUpdate>,
    ) -> Outcome<ToolNamespaceCatalog> {
        let managing = Managing { turn: self.clone(), update };
        if asker == Asker::Actor {
            return into_outcome(self.attempt(managing).await.into_typed());
        }
        let (kind, subject) = managing.describe();
        let result = self.with_record(subject, |mut record| async move {
            let result = managing.as_host(&mut record).await;
            record.note_ending(kind.event(Ending::default()), result.as_ref().err());
            // Too late to refuse, and the host hears of a failure.
            drop(record.write().await);
            result
        });
        into_outcome(result.await)
    }
}

/// A look at the namespaces, after an update if there is one.
struct Managing {
    turn: Turn,
    update: Option<ToolNamespaceUpdate>,
}

impl Operation for Managing {
    fn describe(&self) -> (Kind, Subject) {
        let kind = match &self.update {
            None => Kind::NamespacesListed,
            Some(update) if update.validate().is_ok() => Kind::NamespacesUpdated(update.clone()),
            // One that is not valid may be of any size, so the record leaves its names out.
            Some(_) => Kind::NamespacesUpdated(ToolNamespaceUpdate::default()),
        };
        (kind, Subject { id: Some(Id::random()), ..Subject::default() })
    }

    async fn plan(self, _: &Basis) -> Result<Plan, Failure> {
        self.validate()?;
        let read_write = if self.update.is_some() { ReadWrite::Write } else { ReadWrite::Read };
        let effect = Effect::new(&SETTINGS, Form::Receipt, |_| async move {
            let catalog = self.turn.catalog().await.map_err(EffectError::NotBegun)?;
            self.keep_update().await.map_err(HandlerError::Internal)?;
            Ok(json!(self.summarize(catalog)))
        });
        Ok(Plan { intent: Intent::new(vec![managing()], read_write), effect: Ok(effect) })
    }
}

impl Managing {
    /// The host needs no grant, so there is nothing to admit. Its act is recorded all the same.
    async fn as_host(&self, record: &mut Record) -> Result<ToolNamespaceCatalog, Failure> {
        self.validate()?;
        let state = self.turn.state();
        state.moment()?;
        let catalog = self.turn.catalog().await?;
        if self.update.is_some() {
            record.note_host(managing());
            record.write().await?;
        }
        let kept = state.ports.faults.ask(SETTINGS.kind, || self.keep_update()).await;
        kept.map_err(|Reported| Failure::failed(SETTINGS.failed.clone()))?;
        Ok(self.summarize(catalog))
    }

    fn validate(&self) -> Result<(), Failure> {
        self.update.iter().try_for_each(ToolNamespaceUpdate::validate).map_err(Failure::invalid)
    }

    async fn keep_update(&self) -> Result<(), PortError> {
        let Some(update) = &self.update else { return Ok(()) };
        let settings = self.turn.providers().settings.as_ref();
        settings.ok_or("no settings store is installed")?.choose(self.turn.context(), update).await
    }

    /// The namespaces as they will be from the next turn.
    fn summarize(&self, catalog: &Catalog) -> ToolNamespaceCatalog {
        let choices = self.update.iter().flat_map(ToolNamespaceUpdate::choices).collect();
        summarize(catalog, &self.turn.context().clone().with_choices(choices))
    }
}

fn managing() -> Requirement {
    let path = [Segment::literal("namespaces")].into();
    Requirement::new(
        ResourceRef::new(Namespace::literal("sharedos"), path),
        Action::literal("manage"),
    )
}

fn summarize(catalog: &Catalog, context: &AccessContext) -> ToolNamespaceCatalog {
    let mut by_name = BTreeMap::new();
    for entry in catalog.sorted() {
        let tool = &entry.definition;
        let namespace = by_name.entry(&tool.namespace).or_insert_with(|| ToolNamespace {
            namespace: tool.namespace.clone(),
            sources: BTreeSet::new(),
            tool_count: 0,
            enabled: context.enabled_tool_namespaces.contains(&tool.namespace),
        });
        namespace.sources.insert(tool.source.clone());
        namespace.tool_count += 1;
    }
    let namespaces: Vec<_> = by_name.into_values().collect();
    let total = namespaces.len();
    let enabled = namespaces.iter().filter(|namespace| namespace.enabled).count();
    let summary = ToolNamespaceSummary { total, enabled, disabled: total - enabled };
    ToolNamespaceCatalog { namespaces, summary }
}
