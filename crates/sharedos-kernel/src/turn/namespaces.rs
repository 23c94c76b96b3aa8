//! The tool namespaces of a context, for the user's settings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sharedos_ports::{
    AccessContext, Action, AuditKind, Ending, Id, Namespace, Outcome, ReadWrite, ReasonCode,
    Requirement, ResourceRef, Segment, ToolNamespace, ToolNamespaceCatalog, ToolNamespaceSummary,
    ToolNamespaceUpdate,
};

use super::Turn;
use crate::catalog::Catalog;
use crate::fault::ProviderKind;
use crate::mediate::{Admission, Intent, Performer};
use crate::operation::{Operation, Subject};
use crate::stop::{self, Stop};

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
        // One that is not valid may be of any size, so the record leaves its names out.
        let recorded =
            update.as_ref().map(|it| it.validate().map(|()| it.clone()).unwrap_or_default());
        let kind = |ending: Ending| {
            recorded.map_or(AuditKind::NamespacesListed(ending), AuditKind::NamespacesUpdated)
        };
        let subject = Subject { id: Some(Id::random()), ..Subject::default() };
        let operation = Operation::new(&self.state, subject);
        stop::outcome(
            operation.run(kind, move |it| Box::pin(it.namespaces(asker, update))).await.result,
        )
    }
}

impl Operation {
    async fn namespaces(
        &mut self,
        asker: Asker,
        update: Option<ToolNamespaceUpdate>,
    ) -> Result<ToolNamespaceCatalog, Stop> {
        const KIND: ProviderKind = ProviderKind::Settings;
        let failure = ReasonCode::NamespaceSettingsFailed;
        update.iter().try_for_each(ToolNamespaceUpdate::validate).map_err(Stop::invalid)?;

        let turn = Arc::clone(&self.turn);
        let (context, ports, update) = (&*turn.context, &turn.ports, update.as_ref());
        let keep = || async move {
            let Some(update) = update else { return Ok(()) };
            let store = ports.settings.as_ref().ok_or("no settings store is installed")?;
            store.choose(context, update).await
        };
        let catalog = match asker {
            Asker::Host => {
                turn.moment()?;
                let catalog = turn.catalog().await?;
                if update.is_some() {
                    self.note_host(managing());
                    self.disclose(Ok(())).await?;
                }
                ports.faults.ask(KIND, keep).await.map_err(|_| Stop::failed(failure))?;
                catalog
            }
            Asker::Actor => {
                let authority = self.begin().await?;
                let read_write = update.map_or(ReadWrite::Read, |_| ReadWrite::Write);
                let intent = Intent { read_write, ..Intent::write(managing()) };
                let permit = match self.admit(&authority, intent).await? {
                    Admission::First(permit) => permit,
                    Admission::Again(catalog) => return Ok(catalog),
                };
                let catalog = turn.catalog().await?;
                let effect = |_| async { Ok(keep().await?) };
                self.perform(permit, Performer { kind: KIND, failure }, effect).await?;
                catalog
            }
        };
        let choices = update.into_iter().flat_map(ToolNamespaceUpdate::choices).collect();
        Ok(describe(catalog, &context.clone().with_choices(choices)))
    }
}

fn managing() -> Requirement {
    let path = [Segment::literal("namespaces")].into();
    Requirement::new(
        ResourceRef::new(Namespace::literal("sharedos"), path),
        Action::literal("manage"),
    )
}

fn describe(catalog: &Catalog, context: &AccessContext) -> ToolNamespaceCatalog {
    let mut by_name = BTreeMap::new();
    for tool in catalog.tools() {
        let tool = tool.definition();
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
    let (total, enabled) = (namespaces.len(), namespaces.iter().filter(|it| it.enabled).count());
    let summary = ToolNamespaceSummary { total, enabled, disabled: total - enabled };
    ToolNamespaceCatalog { namespaces, summary }
}
