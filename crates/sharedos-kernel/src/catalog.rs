//! The tools that exist for a context, before any question of who may use them.

use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::join_all;
use serde_json::Value;
use sharedos_ports::limits::MAX_TOOLS;
use sharedos_ports::{AccessContext, Requirement, Tool, ToolName};

use crate::builder::BuildError;
use crate::fault::{ProviderKind, Reported};
use crate::kernel::Ports;
use crate::schema::Schemas;
use crate::turn::shown_send_arguments;

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) tool: Tool,
    pub(crate) schemas: Arc<Schemas>,
    pub(crate) effect: Effect,
}

impl Entry {
    /// The arguments of a call, as the ceiling is shown them.
    pub(crate) fn as_shown(&self, arguments: Value) -> Value {
        match self.effect {
            Effect::Send => shown_send_arguments(&arguments).unwrap_or(arguments),
            Effect::Handler | Effect::Escalate => arguments,
        }
    }
}

/// What a call of a tool does.
#[derive(Clone, Copy)]
pub(crate) enum Effect {
    /// Whatever its handler does.
    Handler,
    Send,
    Escalate,
}

/// Checks that a kernel would accept `tool`, which compiles its schemas for good.
pub fn check_tool(tool: &Tool) -> Result<(), BuildError> {
    Catalog::default().add(tool.clone(), Effect::Handler)
}

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    entries: HashMap<ToolName, Entry>,
}

impl Catalog {
    pub(crate) fn add(&mut self, tool: Tool, effect: Effect) -> Result<(), BuildError> {
        let name = tool.definition().name.clone();
        if self.entries.contains_key(&name) {
            return Err(BuildError::DuplicateTool(name));
        }
        if self.entries.len() == MAX_TOOLS {
            return Err(BuildError::TooManyTools);
        }
        let schemas = Schemas::of(&tool)
            .map_err(|problem| BuildError::InvalidTool { tool: name.clone(), problem })?;
        self.entries.insert(name, Entry { tool, schemas, effect });
        Ok(())
    }

    /// The kernel's own tools and those that its providers have for `context`.
    pub(crate) async fn load(ports: &Ports, context: &AccessContext) -> Result<Self, Reported> {
        let faults = &ports.faults;
        let asked = ports
            .tool_providers
            .iter()
            .map(|provider| faults.ask(ProviderKind::Catalog, move || provider.tools(context)));
        let mut catalog = ports.tools.clone();
        for tools in join_all(asked).await {
            for tool in tools? {
                match catalog.add(tool, Effect::Handler) {
                    Ok(()) => {}
                    // One bad definition costs only that tool. A clash of names leaves no way to
                    // tell which tool a caller means.
                    Err(error @ BuildError::InvalidTool { .. }) => {
                        faults.report(ProviderKind::Catalog, error);
                    }
                    Err(error) => return Err(faults.report(ProviderKind::Catalog, error)),
                }
            }
        }
        Ok(catalog)
    }

    pub(crate) fn get(&self, name: &ToolName) -> Option<&Entry> {
        self.entries.get(name)
    }

    /// Of the tools whose first declaration covers `asked`, the one that declares least besides.
    pub(crate) fn made_for(&self, asked: &Requirement) -> Option<&Entry> {
        let covering = self.entries.values().filter(|entry| {
            let declared = &entry.tool.definition().required_capability;
            declared.action == asked.action
                && declared.resource.namespace == asked.resource.namespace
                && asked.resource.path.starts_with(&declared.resource.path)
        });
        covering.min_by_key(|entry| {
            let definition = entry.tool.definition();
            (definition.declared().count(), &definition.name)
        })
    }

    /// In order of name.
    pub(crate) fn tools(&self) -> Vec<&Tool> {
        let mut tools: Vec<_> = self.entries.values().map(|entry| &entry.tool).collect();
        tools.sort_unstable_by_key(|tool| &tool.definition().name);
        tools
    }
}
