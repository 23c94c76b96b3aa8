//! A user's own choice of tool namespaces. An organisation's rules belong in the ceiling, where a
//! refusal names its rule.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::authority::AccessContext;
use crate::error::{InvalidValue, PortError};
use crate::limits::MAX_NAMESPACE_CHOICES;
use crate::names::{Namespace, ShortName};

/// Switches some namespaces on and others off.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolNamespaceUpdate {
    /// To switch on.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub enable: BTreeSet<Namespace>,
    /// To switch off.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub disable: BTreeSet<Namespace>,
}

impl ToolNamespaceUpdate {
    /// Checks that it names some namespace, and none twice.
    pub fn validate(&self) -> Result<(), InvalidValue> {
        let problem = match self.enable.intersection(&self.disable).next() {
            Some(both) => format!("{both:?} is in both `enable` and `disable`"),
            None if (1..=MAX_NAMESPACE_CHOICES).contains(&self.choices().count()) => return Ok(()),
            None => {
                format!("name 1 to {MAX_NAMESPACE_CHOICES} namespaces in `enable` or `disable`")
            }
        };
        Err(InvalidValue::new("namespace update", problem))
    }

    /// Each namespace, and whether it is to be on.
    pub fn choices(&self) -> impl Iterator<Item = (Namespace, bool)> {
        let on = self.enable.iter().map(|namespace| (namespace.clone(), true));
        on.chain(self.disable.iter().map(|namespace| (namespace.clone(), false)))
    }
}

/// Whether each namespace that a user has ever switched is on.
pub type NamespaceChoices = BTreeMap<Namespace, bool>;

impl AccessContext {
    /// Lays a user's choices over the namespaces that are enabled by default.
    pub fn with_choices(mut self, choices: NamespaceChoices) -> Self {
        for (namespace, on) in choices {
            match on {
                true => self.enabled_tool_namespaces.insert(namespace),
                false => self.enabled_tool_namespaces.remove(&namespace),
            };
        }
        self
    }
}

/// Keeps the choices of each owner in each tenant. The host reads them when it builds a context.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait ToolNamespaceSettingsStore: Send + Sync {
    /// The choices of the context's owner.
    async fn choices(&self, context: &AccessContext) -> Result<NamespaceChoices, PortError>;

    /// Applies `update` in one step, and leaves all other choices as they are.
    async fn choose(
        &self,
        context: &AccessContext,
        update: &ToolNamespaceUpdate,
    ) -> Result<(), PortError>;
}

/// Every tool namespace that exists for a context, whatever its actor may use.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolNamespaceCatalog {
    /// In order of name.
    pub namespaces: Vec<ToolNamespace>,
    /// Their numbers.
    pub summary: ToolNamespaceSummary,
}

/// One tool namespace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolNamespace {
    /// Its name.
    pub namespace: Namespace,
    /// Where its tools come from.
    pub sources: BTreeSet<ShortName>,
    /// How many there are.
    pub tool_count: usize,
    /// Whether it is switched on.
    pub enabled: bool,
}

/// The numbers of a [`ToolNamespaceCatalog`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolNamespaceSummary {
    /// All namespaces.
    pub total: usize,
    /// Those that are on.
    pub enabled: usize,
    /// Those that are off.
    pub disabled: usize,
}
