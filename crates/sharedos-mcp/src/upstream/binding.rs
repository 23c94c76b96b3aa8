//! Arguments that name files and other resources.

mod bound;
mod reading;
mod template;

use std::collections::BTreeMap;

use sharedos_ports::{Action, CapabilityRequirement, Namespace, ResourcePath, ResourceRef};

pub(super) use self::bound::Bound;
use self::reading::Reading;
pub use self::template::Template;
use super::offer::Offer;
use super::options::{Binding, ServerOptions};

const FILES: &str = "files";

/// One thing that a tool's calls require, worked out from their arguments.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct ToolBinding {
    action: Action,
    target: Target,
    amount: Option<String>,
    is_optional: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Target {
    File { argument: String },
    Resource(Template),
}

impl ToolBinding {
    /// `action` on the path, or on each of the paths, that `argument` holds.
    pub fn file(action: Action, argument: impl Into<String>) -> Self {
        let target = Target::File { argument: argument.into() };
        Self { action, target, amount: None, is_optional: false }
    }

    /// `action` on each resource that the arguments make of `template`.
    pub fn resource(action: Action, template: Template) -> Self {
        Self { action, target: Target::Resource(template), amount: None, is_optional: false }
    }

    /// Each of its requirements spends the whole amount that `argument` states.
    pub fn amount(self, argument: impl Into<String>) -> Self {
        Self { amount: Some(argument.into()), ..self }
    }

    /// It requires nothing of a call that gives none of its arguments.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// The arguments that say what is acted on, each with its reading unless it holds paths.
    fn naming_arguments(&self) -> Vec<(&str, Option<Reading>)> {
        match &self.target {
            Target::File { argument } => vec![(argument.as_str(), None)],
            Target::Resource(template) => {
                template.placeholders().map(|(name, reading)| (name, Some(reading))).collect()
            }
        }
    }

    fn arguments(&self) -> impl Iterator<Item = &str> {
        self.naming_arguments().into_iter().map(|(name, _)| name).chain(self.amount.as_deref())
    }

    /// What all of its requirements lie within.
    fn declaration(&self) -> CapabilityRequirement {
        let resource = match &self.target {
            Target::File { .. } => {
                ResourceRef::new(Namespace::literal(FILES), ResourcePath::default())
            }
            Target::Resource(template) => template.fixed_start().clone(),
        };
        CapabilityRequirement { resource, action: self.action.clone() }
    }
}

impl From<Binding> for ToolBinding {
    fn from(Binding { action, argument }: Binding) -> Self {
        Self::file(action, argument)
    }
}

/// What is wrong with a server's bindings. A name that it lacks may be a slip for one that is now
/// unguarded.
pub(super) fn mistake(server: &ServerOptions, offer: &Offer) -> Option<String> {
    for (tool, bindings) in server.bindings.as_ref()? {
        if offer.unsound.contains_key(tool) {
            continue;
        }
        let Some(given) = offer.definitions.get(tool) else {
            return Some(format!("`requires` names {tool:?}, which is no tool of the server"));
        };
        let declared = given.pointer("/inputSchema/properties");
        for argument in bindings.iter().flat_map(ToolBinding::arguments) {
            if declared.and_then(|declared| declared.get(argument)).is_none() {
                return Some(format!(
                    "`requires` names {argument:?}, which is no argument of {tool}"
                ));
            }
        }

        // The server is sent one spelling of an argument, which has to be the one that was allowed.
        let mut readings = BTreeMap::new();
        for (argument, reading) in bindings.iter().flat_map(ToolBinding::naming_arguments) {
            if reading.is_none() && server.paths.is_none() {
                return Some(format!("{tool} is bound to files, but nothing resolves paths"));
            }
            if *readings.entry(argument).or_insert(reading) != reading {
                return Some(format!("`requires` reads {argument:?} of {tool} in two ways"));
            }
        }
    }
    None
}
