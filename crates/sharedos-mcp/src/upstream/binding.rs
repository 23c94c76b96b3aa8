//! Arguments that name files.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use sharedos_ports::limits::MAX_REQUIREMENTS;
use sharedos_ports::{
    AccessContext, CallContext, CapabilityRequirement, HandlerError, Namespace, PathResolver,
    Requirement, ResourcePath, ResourceRef,
};

use super::offer::Offer;
use super::options::{Binding, Requires, ServerOptions};

/// A name in `table` that the server does not have. It may be a slip for one that is now unguarded.
pub(super) fn mistake(table: &BTreeMap<String, Vec<Binding>>, offer: &Offer) -> Option<String> {
    for (tool, bindings) in table {
        if offer.unsound.contains_key(tool) {
            continue;
        }
        let Some(given) = offer.tools.get(tool) else {
            return Some(format!("`requires` names {tool:?}, which is no tool of the server"));
        };
        let declared = given.pointer("/inputSchema/properties");
        for Binding { argument, .. } in bindings {
            if declared.and_then(|declared| declared.get(argument)).is_none() {
                return Some(format!(
                    "`requires` names {argument:?}, which is no argument of {tool}"
                ));
            }
        }
    }
    None
}

/// The bindings of one tool.
#[derive(Clone)]
pub(super) struct Bound {
    bindings: Vec<Binding>,
    paths: Arc<dyn PathResolver>,
}

impl Bound {
    pub(super) fn of(options: &ServerOptions, tool: &str) -> Option<Self> {
        let Requires { table, paths } = options.requires.as_ref()?;
        let bindings = table.get(tool).filter(|bindings| !bindings.is_empty())?;
        Some(Self { bindings: bindings.clone(), paths: Arc::clone(paths) })
    }

    pub(super) fn declared(&self) -> impl Iterator<Item = CapabilityRequirement> {
        let root = ResourceRef::new(Namespace::literal("files"), ResourcePath::default());
        self.bindings.iter().map(move |it| CapabilityRequirement {
            resource: root.clone(),
            action: it.action.clone(),
        })
    }

    pub(super) async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        let mut paths = Vec::new();
        for Binding { action, argument } in &self.bindings {
            let refuse =
                |problem| HandlerError::invalid_arguments(format!("{argument:?} {problem}"));
            // Some servers match keys whatever their case, and would take the other one.
            let fold = |key: &str| key.to_lowercase().to_uppercase();
            let mut keys = arguments.as_object().into_iter().flat_map(|all| all.keys());
            if keys.any(|key| key != argument && fold(key) == fold(argument)) {
                return Err(refuse("is also given in another letter case; remove that one"));
            }
            let given = match arguments.get(argument) {
                Some(Value::Array(paths)) => paths.as_slice(),
                Some(path) => std::slice::from_ref(path),
                None => &[],
            };
            if given.is_empty() {
                return Err(refuse("is missing; give a path"));
            }
            if paths.len() + given.len() >= MAX_REQUIREMENTS {
                return Err(refuse("holds too many paths; give fewer"));
            }
            for path in given {
                let path =
                    path.as_str().ok_or_else(|| refuse("must be a path, or an array of them"))?;
                paths.push((action.clone(), path.to_owned()));
            }
        }
        self.paths.requirements(paths, context).await
    }

    /// Puts the absolute path of each of `allowed` in the place of what the agent wrote.
    pub(super) async fn rewrite(
        &self,
        arguments: &mut Value,
        allowed: &[Requirement],
        call: &CallContext,
    ) -> Result<(), HandlerError> {
        let mut located = self.paths.locate(allowed.to_vec(), call).await?.into_iter();
        for binding in &self.bindings {
            let places =
                match arguments.get_mut(&binding.argument).ok_or("a bound argument is missing")? {
                    Value::Array(paths) => paths.as_mut_slice(),
                    path => std::slice::from_mut(path),
                };
            for place in places {
                *place = located.next().ok_or("a bound path was not located")?.into();
            }
        }
        Ok(())
    }
}
