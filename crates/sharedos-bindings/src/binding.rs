//! One binding: an action, and the arguments that say what it is done to.

use serde::Deserialize;
use sharedos_ports::{Action, CapabilityRequirement, Namespace, ResourcePath, ResourceRef};

use crate::format::Format;
use crate::template::{FILES, Template};

/// One thing that a tool's calls require, worked out from their arguments.
///
/// It is read from the keys `action`, `file` or `resource`, `amount` and `optional`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Written")]
#[must_use]
pub struct ToolBinding {
    pub(crate) action: Action,
    pub(crate) target: Target,
    pub(crate) amount: Option<String>,
    pub(crate) is_optional: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Target {
    File { argument: String },
    Resource(Template),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    action: String,
    file: Option<String>,
    resource: Option<String>,
    amount: Option<String>,
    #[serde(default)]
    optional: bool,
}

impl TryFrom<Written> for ToolBinding {
    type Error = Box<dyn std::error::Error + Send + Sync>;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let action: Action = written.action.trim().parse()?;
        if action == Action::ANY {
            return Err("a binding names one action, such as \"send\"".into());
        }
        let target = match (written.file, written.resource) {
            (Some(argument), None) => Target::File { argument },
            (None, Some(template)) => Target::Resource(template.trim().parse()?),
            _ => return Err("a binding has either a `file` or a `resource`".into()),
        };
        let amount = written.amount.map(|argument| argument.trim().to_owned());
        Ok(Self { action, target, amount, is_optional: written.optional })
    }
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

    /// What it does.
    pub fn action(&self) -> &Action {
        &self.action
    }

    /// Its template, unless it is a binding to files.
    pub fn template(&self) -> Option<&Template> {
        match &self.target {
            Target::File { .. } => None,
            Target::Resource(template) => Some(template),
        }
    }

    /// Whether it spends an amount.
    pub fn has_amount(&self) -> bool {
        self.amount.is_some()
    }

    /// The arguments that say what is acted on, each with its format unless it holds paths.
    pub(crate) fn naming_arguments(&self) -> Vec<(&str, Option<Format>)> {
        match &self.target {
            Target::File { argument } => vec![(argument.as_str(), None)],
            Target::Resource(template) => {
                template.placeholders().map(|(name, format)| (name, Some(format))).collect()
            }
        }
    }

    pub(crate) fn arguments(&self) -> impl Iterator<Item = &str> {
        self.naming_arguments().into_iter().map(|(name, _)| name).chain(self.amount.as_deref())
    }

    /// What all of its requirements lie within.
    pub(crate) fn declaration(&self) -> CapabilityRequirement {
        let resource = match &self.target {
            Target::File { .. } => {
                ResourceRef::new(Namespace::literal(FILES), ResourcePath::default())
            }
            Target::Resource(template) => template.fixed_start().clone(),
        };
        CapabilityRequirement { resource, action: self.action.clone() }
    }
}
