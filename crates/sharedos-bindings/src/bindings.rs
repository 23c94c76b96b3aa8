//! What one call requires, and the arguments that its tool then gets.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use sharedos_ports::json::is_same_key_in_any_case;
use sharedos_ports::limits::MAX_REQUIREMENTS;
use sharedos_ports::{
    AccessContext, Amount, CallContext, CapabilityRequirement, HandlerError, PathResolver,
    Requirement,
};

use crate::argument::{items, items_mut, refuse};
use crate::binding::{Target, ToolBinding};
use crate::format::Format;
use crate::template::FILES;

/// The bindings of one tool.
#[derive(Clone, Default)]
pub struct Bindings {
    bindings: Vec<ToolBinding>,
    paths: Option<Arc<dyn PathResolver>>,
}

/// Why a tool cannot have some bindings.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BindingError {
    /// The tool has no such argument. The name may be a typo for one that is now unguarded.
    #[error("a binding names {0:?}, which is no argument of the tool")]
    UnknownArgument(String),
    /// The tool gets one spelling of an argument, so all bindings must read it in one way.
    #[error("the bindings read {0:?} in two ways")]
    TwoFormats(String),
    /// A binding to files needs a [`PathResolver`].
    #[error("the tool is bound to files, but nothing resolves paths")]
    NoPathResolver,
}

impl Bindings {
    /// `paths` resolves the arguments that are bound to files.
    pub fn new(bindings: Vec<ToolBinding>, paths: Option<Arc<dyn PathResolver>>) -> Self {
        Self { bindings, paths }
    }

    /// Fails unless they suit a tool that has this input schema.
    pub fn check(&self, input_schema: &Value) -> Result<(), BindingError> {
        let declared = input_schema.get("properties");
        for argument in self.arguments() {
            if declared.and_then(|declared| declared.get(argument)).is_none() {
                return Err(BindingError::UnknownArgument(argument.to_owned()));
            }
        }
        let mut formats = BTreeMap::new();
        for (argument, format) in self.bindings.iter().flat_map(ToolBinding::naming_arguments) {
            if format.is_none() && self.paths.is_none() {
                return Err(BindingError::NoPathResolver);
            }
            if *formats.entry(argument).or_insert(format) != format {
                return Err(BindingError::TwoFormats(argument.to_owned()));
            }
        }
        Ok(())
    }

    /// The arguments that they read.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.bindings.iter().flat_map(ToolBinding::arguments)
    }

    /// The arguments that a tool may get in another spelling: addresses, URLs and paths.
    pub fn rewritten_arguments(&self) -> impl Iterator<Item = &str> {
        let naming = self.bindings.iter().flat_map(ToolBinding::naming_arguments);
        naming.filter(|(_, format)| *format != Some(Format::Name)).map(|(argument, _)| argument)
    }

    /// What the tool must declare that every call needs.
    pub fn always_required(&self) -> impl Iterator<Item = CapabilityRequirement> {
        self.bindings.iter().filter(|it| !it.is_optional).map(ToolBinding::declaration)
    }

    /// What the tool must declare that only some calls need.
    pub fn sometimes_required(&self) -> impl Iterator<Item = CapabilityRequirement> {
        self.bindings.iter().filter(|it| it.is_optional).map(ToolBinding::declaration)
    }

    /// What a call with `arguments` needs. Requirements on files come first, in the order of the bindings.
    pub async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        for argument in self.bindings.iter().flat_map(ToolBinding::arguments) {
            check_letter_case(arguments, argument)?;
        }

        // This leaves room for a requirement on the tool itself.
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
    pub fn respelt(&self, arguments: &Value) -> Value {
        let mut respelt = arguments.clone();
        for (argument, format) in
            self.applying_to(arguments).flat_map(ToolBinding::naming_arguments)
        {
            let Some(format) = format else { continue };
            for item in items_mut(&mut respelt, argument) {
                if let Ok(parsed) = format.parse(item) {
                    *item = parsed.canonical;
                }
            }
        }
        respelt
    }

    /// Replaces each path that the agent wrote with the absolute path that was allowed.
    pub async fn locate_paths(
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
            for item in items_mut(arguments, argument) {
                *item = located.next().ok_or("a bound path was not located")?.into();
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

impl fmt::Debug for Bindings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.bindings).finish()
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
