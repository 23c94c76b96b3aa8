//! What one call requires, and what its server is then sent.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;
use sharedos_ports::json::is_same_key_in_any_case;
use sharedos_ports::limits::MAX_REQUIREMENTS;
use sharedos_ports::{
    AccessContext, Amount, CallContext, CapabilityRequirement, HandlerError, PathResolver,
    Requirement,
};

use super::{FILES, Target, ToolBinding};
use crate::upstream::options::ServerOptions;

/// The bindings of one tool.
#[derive(Clone)]
pub(in crate::upstream) struct Bound {
    bindings: Vec<ToolBinding>,
    paths: Option<Arc<dyn PathResolver>>,
}

impl Bound {
    pub(in crate::upstream) fn of(options: &ServerOptions, tool: &str) -> Option<Self> {
        let bindings = options.bindings.as_ref()?.get(tool).filter(|it| !it.is_empty())?;
        Some(Self { bindings: bindings.clone(), paths: options.paths.clone() })
    }

    /// The arguments that they read.
    pub(in crate::upstream) fn arguments(&self) -> impl Iterator<Item = &str> {
        self.bindings.iter().flat_map(ToolBinding::arguments)
    }

    pub(in crate::upstream) fn always_required(
        &self,
    ) -> impl Iterator<Item = CapabilityRequirement> {
        self.bindings.iter().filter(|it| !it.is_optional).map(ToolBinding::declaration)
    }

    pub(in crate::upstream) fn sometimes_required(
        &self,
    ) -> impl Iterator<Item = CapabilityRequirement> {
        self.bindings.iter().filter(|it| it.is_optional).map(ToolBinding::declaration)
    }

    /// Those on files come first, in the order of the bindings.
    pub(in crate::upstream) async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        for argument in self.bindings.iter().flat_map(ToolBinding::arguments) {
            check_letter_case(arguments, argument)?;
        }

        // The call itself is the first requirement.
        let mut room = MAX_REQUIREMENTS - 1;
        let mut paths = Vec::new();
        let mut amounts_of_paths = Vec::new();
        let mut on_resources = Vec::new();
        for binding in self.applying_to(arguments) {
            room -= count_requirements(binding, arguments, room)?;
            let amount = binding.amount.as_ref().map(|name| amount_of(arguments.get(name)));
            match &binding.target {
                Target::File { argument } => {
                    for path in items(arguments, argument) {
                        let not_a_path = || refuse(argument, "must be a path, or an array of them");
                        let path = path.as_str().ok_or_else(not_a_path)?;
                        paths.push((binding.action.clone(), path.to_owned()));
                        amounts_of_paths.push(amount);
                    }
                }
                Target::Resource(template) => {
                    for resource in template.fill(arguments)? {
                        let mut requirement = Requirement::new(resource, binding.action.clone());
                        requirement.amount = amount;
                        on_resources.push(requirement);
                    }
                }
            }
        }

        let mut requirements = Vec::new();
        if !paths.is_empty() {
            requirements = self.resolver()?.requirements(paths, context).await?;
            for (requirement, amount) in requirements.iter_mut().zip(amounts_of_paths) {
                requirement.amount = amount;
            }
        }
        requirements.extend(on_resources);
        Ok(requirements)
    }

    /// The arguments with their addresses and URLs in plain spelling. What cannot be read is left
    /// as it is, for [`requirements`](Self::requirements) to refuse.
    pub(in crate::upstream) fn respelt(&self, arguments: &Value) -> Value {
        let mut respelt = arguments.clone();
        for (argument, reading) in
            self.applying_to(arguments).flat_map(ToolBinding::naming_arguments)
        {
            let Some(reading) = reading else { continue };
            for place in items_mut(&mut respelt, argument) {
                if let Ok(read) = reading.read(place) {
                    *place = read.sent;
                }
            }
        }
        respelt
    }

    /// Puts the absolute path that was allowed in the place of each that the agent wrote.
    pub(in crate::upstream) async fn locate_paths(
        &self,
        arguments: &mut Value,
        call: &CallContext,
    ) -> Result<(), HandlerError> {
        let on_files = call.requirements().iter().filter(|it| it.resource.namespace == FILES);
        let on_files: Vec<_> = on_files.cloned().collect();
        let mut located = Vec::new();
        if !on_files.is_empty() {
            located = self.resolver()?.locate(on_files, call).await?;
        }
        let mut located = located.into_iter();

        let applying: Vec<_> = self.applying_to(arguments).collect();
        for binding in applying {
            let Target::File { argument } = &binding.target else { continue };
            for place in items_mut(arguments, argument) {
                *place = located.next().ok_or("a bound path was not located")?.into();
            }
        }
        Ok(())
    }

    /// All but the optional bindings that have arguments and are given none of them.
    fn applying_to<'a>(&'a self, arguments: &Value) -> impl Iterator<Item = &'a ToolBinding> {
        self.bindings.iter().filter(move |binding| {
            let mut names = binding.arguments().peekable();
            let is_unused =
                names.peek().is_some() && names.all(|name| items(arguments, name).is_empty());
            !(binding.is_optional && is_unused)
        })
    }

    fn resolver(&self) -> Result<&dyn PathResolver, HandlerError> {
        Ok(self.paths.as_deref().ok_or("nothing resolves paths")?)
    }
}

pub(super) fn refuse(argument: &str, problem: impl Display) -> HandlerError {
    HandlerError::invalid_arguments(format!("{argument:?} {problem}"))
}

/// The values of an argument: none if it is absent, null or empty.
pub(super) fn items<'a>(arguments: &'a Value, argument: &str) -> &'a [Value] {
    match arguments.get(argument) {
        None | Some(Value::Null) => &[],
        Some(Value::String(text)) if text.is_empty() => &[],
        Some(Value::Array(items)) => items,
        Some(item) => std::slice::from_ref(item),
    }
}

fn items_mut<'a>(arguments: &'a mut Value, argument: &str) -> &'a mut [Value] {
    match arguments.get_mut(argument) {
        None => &mut [],
        Some(Value::Array(items)) => items,
        Some(item) => std::slice::from_mut(item),
    }
}

/// Some servers match keys whatever their case, and would take the other one.
fn check_letter_case(arguments: &Value, argument: &str) -> Result<(), HandlerError> {
    let mut keys = arguments.as_object().into_iter().flat_map(|all| all.keys());
    if keys.any(|key| key != argument && is_same_key_in_any_case(key, argument)) {
        return Err(refuse(argument, "is also given in another letter case; remove that one"));
    }
    Ok(())
}

/// How many requirements `binding` makes, which is at least one and at most `room`.
fn count_requirements(
    binding: &ToolBinding,
    arguments: &Value,
    room: usize,
) -> Result<usize, HandlerError> {
    let mut count = 1_usize;
    for (argument, _) in binding.naming_arguments() {
        count = count.saturating_mul(items(arguments, argument).len());
        if count == 0 {
            return Err(refuse(argument, "is missing or empty; give a value"));
        }
    }
    if count > room {
        return Err(HandlerError::invalid_arguments(format!(
            "the arguments name too many things; a call may name {}",
            MAX_REQUIREMENTS - 1
        )));
    }
    Ok(count)
}

fn amount_of(argument: Option<&Value>) -> Amount {
    match argument {
        // A server that reads the leading digits of "100e-2" would pay 100.
        Some(Value::String(text)) if text.contains(['e', 'E']) => Amount::UNKNOWN,
        Some(stated) => Amount::of_argument(stated),
        None => Amount::UNKNOWN,
    }
}
