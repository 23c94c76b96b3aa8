//! A host's own tools, whose handlers say what a call requires and carry it out.

use std::sync::Arc;

use serde_json::Value;
use sharedos_ports::limits::MAX_REQUIREMENTS;
use sharedos_ports::{
    CallContext, Extent, ReasonCode, Requirement, Tool, ToolDefinition, ToolHandler, async_trait,
};

use super::catalog::{Behaviour, BuildError, Catalog, CatalogTool, Compiled, is_within};
use crate::cache::PointerCache;
use crate::fault::{Faults, ProviderKind, Reported};
use crate::pipeline::{Basis, Effect, Failure, Form, Intent, Plan, Provider};

static RUNNING: Provider = Provider {
    kind: ProviderKind::Tool,
    failed: ReasonCode::ToolExecutionFailed,
    invalid: ReasonCode::InvalidToolResult,
};
static REQUIRING: Provider = Provider {
    kind: ProviderKind::Tool,
    failed: ReasonCode::ToolRequirementResolutionFailed,
    invalid: ReasonCode::InvalidToolRequirement,
};

/// Checks that a kernel would accept `tool`.
pub fn check_tool(tool: &Tool) -> Result<(), BuildError> {
    HostTools::default().entry(tool.clone()).map(drop)
}

/// Turns tools into entries. A provider that hands out clones has each compiled once.
#[derive(Default)]
pub(crate) struct HostTools(PointerCache<ToolDefinition, Result<Compiled, String>>);

impl HostTools {
    pub(crate) fn entry(&self, tool: Tool) -> Result<CatalogTool, BuildError> {
        let (definition, handler) = tool.into_parts();
        let compiled = self.0.get_or_compute(&definition, |it| {
            Compiled::new(it, handler.checks_all_arguments_but())
        });
        CatalogTool::new(definition, compiled, Handled(handler))
    }
}

struct Handled(Arc<dyn ToolHandler>);

#[async_trait]
impl Behaviour for Handled {
    async fn plan(
        &self,
        tool: &ToolDefinition,
        arguments: Arc<Value>,
        _: &Catalog,
        basis: &Basis,
    ) -> Result<Plan, Failure> {
        let faults = &basis.turn.ports.faults;
        let respelt = faults.call(REQUIRING.kind, || self.0.respelt(&arguments));
        let respelt = respelt.map_err(|Reported| Failure::failed(REQUIRING.failed.clone()))?;
        let arguments = respelt.map_or(arguments, Arc::new);

        let requirements = self.requirements(&arguments, basis).await?;
        if !requirements.iter().all(|needed| basis.authority.is_ours(&needed.resource)) {
            return Err(Failure::denied(ReasonCode::InvalidRequest));
        }
        if let Err(problem) = check_declared(tool, &requirements) {
            let code = REQUIRING.invalid.clone();
            faults.report(REQUIRING.kind, format!("{}: {code}: {problem}", tool.name));
            return Err(Failure::failed(code));
        }

        let mut intent = Intent::new(requirements, tool.read_write);
        intent.arguments = Some(Arc::clone(&arguments));
        let handler = Arc::clone(&self.0);
        let effect =
            Effect::new(&RUNNING, Form::Tool(Arc::clone(&handler)), |running| async move {
                let call: CallContext = running;
                Ok(handler.invoke(&arguments, &call).await?)
            });
        Ok(Plan { intent, effect: Ok(effect) })
    }

    fn withheld(&self, faults: &Faults) -> Option<ReasonCode> {
        let withheld = faults.call(ProviderKind::Tool, || self.0.withheld());
        withheld.unwrap_or(Some(ReasonCode::ToolExecutionFailed))
    }

    fn least_extent(&self, faults: &Faults) -> Extent {
        faults.call(ProviderKind::Tool, || self.0.least_extent()).unwrap_or(Extent::Subtree)
    }
}

impl Handled {
    async fn requirements(
        &self,
        arguments: &Value,
        basis: &Basis,
    ) -> Result<Vec<Requirement>, Failure> {
        let faults = &basis.turn.ports.faults;
        let asked = faults.ask(REQUIRING.kind, || async {
            Ok(self.0.requirements(arguments, &basis.turn.context).await)
        });
        match asked.await {
            Ok(answer) => answer.map_err(|error| REQUIRING.failure(error, faults)),
            Err(Reported) => Err(Failure::failed(REQUIRING.failed.clone())),
        }
    }
}

/// Holds a tool to what it declared.
fn check_declared(tool: &ToolDefinition, requirements: &[Requirement]) -> Result<(), String> {
    let count = requirements.len();
    if !(1..=MAX_REQUIREMENTS).contains(&count) {
        return Err(format!("a call needs 1 to {MAX_REQUIREMENTS} requirements, not {count}"));
    }
    for needed in requirements {
        let mut declarations = tool.declared().chain(&tool.metadata.may_require);
        if !declarations.any(|declared| is_within(needed, declared)) {
            return Err(format!("it did not declare {} on {}", needed.action, needed.resource));
        }
    }
    Ok(())
}
