//! The tools that exist for a context, before any question of who may use them.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;
use sharedos_ports::limits::MAX_TOOLS;
use sharedos_ports::{
    CapabilityRequirement, Denial, Extent, InvalidValue, Namespace, ReasonCode, Requirement,
    ToolDefinition, ToolName, VisibleTool, async_trait,
};

use crate::decide::discover;
use crate::fault::Faults;
use crate::model_name::model_name;
use crate::pipeline::{Basis, Contract, Failure, Plan};
use crate::schema::Schemas;

/// Why a kernel could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Two tools have one name.
    #[error("two tools are named {0:?}; rename one")]
    DuplicateTool(ToolName),
    /// A tool's definition cannot be used.
    #[error("the tool {tool:?} cannot be used: {problem}")]
    InvalidTool {
        /// The tool.
        tool: ToolName,
        /// What is wrong with it.
        problem: String,
    },
    /// The catalogue is past its limit.
    #[error("a catalogue holds at most {MAX_TOOLS} tools")]
    TooManyTools,
    /// Two resource providers serve one namespace.
    #[error("two resource providers serve {0:?}; keep one")]
    DuplicateResourceProvider(Namespace),
    /// A second policy would silently take the place of the first.
    #[error("a kernel has one policy; write a ceiling that asks both of yours")]
    DuplicatePolicy,
    /// One of the kernel's own tools is misdescribed, which is a fault in this crate.
    #[error("a built-in tool is broken: {0}")]
    BuiltIn(#[from] InvalidValue),
}

/// A tool as a listing gives it. It has no handler, so it is no way around the kernel.
#[derive(Debug, Clone)]
pub struct ListedTool {
    definition: Arc<ToolDefinition>,
    is_under_view: bool,
}

impl ListedTool {
    /// All that the catalogue says about it, including what it requires.
    pub fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    /// Whether a result may be released under a view. Its definition then has no output schema,
    /// since the result need not fit one.
    pub fn is_under_view(&self) -> bool {
        self.is_under_view
    }

    /// What a model should be shown of it, under a name that model providers accept.
    pub fn for_model(&self) -> VisibleTool {
        VisibleTool::new(&self.definition, self.model_name())
    }

    /// Its name as model providers accept it; see [`model_name`](crate::model_name()).
    pub fn model_name(&self) -> String {
        model_name(self.definition.name.as_str(), &self.definition.source)
    }
}

/// What a call of a tool does: run a host's handler, send a message, or ask a person.
#[async_trait]
pub(super) trait Behaviour: Send + Sync {
    /// What a call wants, and how it would be done. The arguments fit the tool's schema.
    async fn plan(
        &self,
        tool: &ToolDefinition,
        arguments: Arc<Value>,
        others: &Catalog,
        basis: &Basis,
    ) -> Result<Plan, Failure>;

    /// A reason why nobody may use the tool.
    fn withheld(&self, _faults: &Faults) -> Option<ReasonCode> {
        None
    }

    /// The least that any call touches below its resource.
    fn least_extent(&self, _faults: &Faults) -> Extent {
        Extent::Exact
    }
}

/// What is worked out once from a tool's definition.
#[derive(Clone)]
pub(super) struct Compiled {
    pub(super) schemas: Arc<Schemas>,
    model_name: Arc<str>,
}

impl Compiled {
    pub(super) fn new(
        tool: &ToolDefinition,
        only_strict: Option<Vec<String>>,
    ) -> Result<Self, String> {
        let model_name = model_name(tool.name.as_str(), &tool.source).into();
        Ok(Self { schemas: Arc::new(Schemas::compile(tool, only_strict)?), model_name })
    }
}

/// One tool of a catalogue.
#[derive(Clone)]
pub(crate) struct CatalogTool {
    pub(super) definition: Arc<ToolDefinition>,
    pub(super) compiled: Compiled,
    pub(super) behaviour: Arc<dyn Behaviour>,
}

impl CatalogTool {
    pub(super) fn new(
        definition: Arc<ToolDefinition>,
        compiled: Result<Compiled, String>,
        behaviour: impl Behaviour + 'static,
    ) -> Result<Self, BuildError> {
        match compiled {
            Ok(compiled) => Ok(Self { definition, compiled, behaviour: Arc::new(behaviour) }),
            Err(problem) => Err(BuildError::InvalidTool { tool: definition.name.clone(), problem }),
        }
    }

    pub(super) fn built_in(
        definition: ToolDefinition,
        behaviour: impl Behaviour + 'static,
    ) -> Result<Self, BuildError> {
        let compiled = Compiled::new(&definition, None);
        Self::new(Arc::new(definition), compiled, behaviour)
    }

    pub(super) fn listed(&self, basis: &Basis) -> ListedTool {
        let mut definition = Arc::clone(&self.definition);
        let declared = self.definition.declared();
        let is_under_view = declared
            .chain(&self.definition.metadata.may_require)
            .any(|it| basis.authority.has_view_on(it));
        if is_under_view {
            Arc::make_mut(&mut definition).output_schema = None;
        }
        ListedTool { definition, is_under_view }
    }

    /// Whether the actor could use the tool with some arguments.
    pub(super) fn discover(&self, basis: &Basis) -> Result<(), Denial> {
        discover(basis.decider(), &self.definition)?;
        match self.behaviour.withheld(&basis.turn.ports.faults) {
            Some(reason) => Err(reason.into()),
            None => Ok(()),
        }
    }

    /// Checks `arguments`, and plans the call.
    pub(super) async fn plan(
        &self,
        arguments: Arc<Value>,
        others: &Catalog,
        basis: &Basis,
    ) -> Result<Plan, Failure> {
        let schemas = &self.compiled.schemas;
        let misfits = schemas.check_arguments(&arguments).map_err(Failure::bad_arguments)?;
        let mut plan = self.behaviour.plan(&self.definition, arguments, others, basis).await?;
        plan.intent.tool = Some(Arc::clone(&self.definition));
        plan.intent.misfits = misfits;
        if let Ok(effect) = &mut plan.effect {
            effect.release.contract = Contract::Tool(Arc::clone(schemas));
        }
        Ok(plan)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    entries: HashMap<ToolName, CatalogTool>,
}

impl Catalog {
    pub(crate) fn add(&mut self, entry: CatalogTool) -> Result<(), BuildError> {
        let name = entry.definition.name.clone();
        if self.entries.contains_key(&name) {
            return Err(BuildError::DuplicateTool(name));
        }
        if self.entries.len() == MAX_TOOLS {
            return Err(BuildError::TooManyTools);
        }
        self.entries.insert(name, entry);
        Ok(())
    }

    pub(super) fn get(&self, name: &ToolName) -> Option<&CatalogTool> {
        self.entries.get(name)
    }

    pub(super) fn by_model_name(&self, name: &str) -> Option<&CatalogTool> {
        self.entries.values().find(|entry| *entry.compiled.model_name == *name)
    }

    /// The tool that a model means, by its own name or the one that the model was shown. A client
    /// may have put a prefix before that, as in `mcp__sharedos__files_read`.
    pub(super) fn by_any_name(&self, name: &ToolName) -> Option<&CatalogTool> {
        let text = name.as_str();
        let after_prefix = text.match_indices('_').filter_map(|(at, _)| text.get(at + 1..));
        let mut shown = [text].into_iter().chain(after_prefix);
        self.get(name).or_else(|| shown.find_map(|shown| self.by_model_name(shown)))
    }

    /// Of the tools whose first declaration covers `asked`, the one that declares least besides.
    pub(super) fn made_for(&self, asked: &Requirement) -> Option<&CatalogTool> {
        let covers = |entry: &&CatalogTool| is_within(asked, &entry.definition.required_capability);
        let covering = self.entries.values().filter(covers);
        covering.min_by_key(|entry| (entry.definition.declared().count(), &entry.definition.name))
    }

    /// In order of name.
    pub(super) fn sorted(&self) -> Vec<&CatalogTool> {
        let mut entries: Vec<_> = self.entries.values().collect();
        entries.sort_unstable_by_key(|entry| &entry.definition.name);
        entries
    }
}

/// Whether a tool that has `declared` this may require `needed`.
pub(super) fn is_within(needed: &Requirement, declared: &CapabilityRequirement) -> bool {
    declared.action == needed.action
        && declared.resource.namespace == needed.resource.namespace
        && needed.resource.path.starts_with(&declared.resource.path)
}
