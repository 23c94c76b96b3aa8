//! A rule as its author wrote it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Words;

/// Refuses every request for which all of its conditions hold. A list holds when any entry does.
///
/// It is plain text until [`DenyRules::new`](crate::DenyRules::new) checks it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct DenyRule {
    /// What the caller and the audit trail are told refused the request.
    pub name: String,
    /// Whether a person may lift the rule: it yields to a grant that waives it, and hides no tool.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ask: bool,
    /// Whether a command's change that the rule refuses goes to a draft instead. By default it does
    /// if `resources` names a built-in list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<bool>,
    /// The session has every one of these labels. Such a rule hides no tool.
    #[serde(
        default,
        deserialize_with = "Words::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub after: Option<Vec<String>>,
    /// A party to the request is one of these, such as `agent:scout`. The parties are the actor,
    /// those who delegated its grant, and the agent that an execution runs.
    #[serde(
        default,
        deserialize_with = "Words::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub actors: Option<Vec<String>>,
    /// That party is none of these.
    #[serde(
        default,
        deserialize_with = "Words::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub except_actors: Option<Vec<String>>,
    /// The request comes through one of these tools.
    #[serde(
        default,
        deserialize_with = "Words::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub tools: Option<Vec<String>>,
    /// The request comes through none of these tools, which is so when it has no tool.
    #[serde(
        default,
        deserialize_with = "Words::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub except_tools: Option<Vec<String>>,
    /// The request comes through a tool of one of these namespaces.
    #[serde(
        default,
        deserialize_with = "Words::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub namespaces: Option<Vec<String>>,
    /// The resource lies at or below a match of one of these patterns, such as `files:/**/.env`,
    /// or is in a built-in list: `@secrets`, `@agent-settings` or `@automation`.
    #[serde(
        default,
        deserialize_with = "Words::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub resources: Option<Vec<String>>,
    /// The resource matches none of these patterns. One with a wildcard exempts what lies below its
    /// match only if it ends in `/**`.
    #[serde(
        default,
        deserialize_with = "Words::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub except_resources: Option<Vec<String>>,
    /// The action is one of these. `*` is every action, and `read` on files includes `grep`.
    #[serde(
        default,
        deserialize_with = "Words::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub actions: Option<Vec<String>>,
    /// The invocation has no arguments that fit this JSON Schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unless_arguments: Option<Value>,
}

/// Adds its name, as a label, to the session of every allowed request for which its conditions
/// hold. Several may have one name, and none can ask.
pub type LabelRule = DenyRule;

impl DenyRule {
    /// A rule that has yet to be given a condition.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ask: false,
            draft: None,
            after: None,
            actors: None,
            except_actors: None,
            tools: None,
            except_tools: None,
            namespaces: None,
            resources: None,
            except_resources: None,
            actions: None,
            unless_arguments: None,
        }
    }

    /// Makes it a rule that asks a person.
    pub fn ask(self) -> Self {
        Self { ask: true, ..self }
    }

    /// Sets whether it lets a change go to a draft, whatever it names.
    pub fn draft(self, drafts: bool) -> Self {
        Self { draft: Some(drafts), ..self }
    }

    /// Adds to the labels that a session must have for the rule to apply.
    pub fn after(self, labels: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { after: extended(self.after, labels), ..self }
    }

    /// Adds to the actors that the rule applies to.
    pub fn actors(self, actors: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { actors: extended(self.actors, actors), ..self }
    }

    /// Adds to the actors that the rule exempts.
    pub fn except_actors(self, actors: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { except_actors: extended(self.except_actors, actors), ..self }
    }

    /// Adds to the tools that the rule applies to.
    pub fn tools(self, tools: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { tools: extended(self.tools, tools), ..self }
    }

    /// Adds to the tools that the rule exempts.
    pub fn except_tools(self, tools: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { except_tools: extended(self.except_tools, tools), ..self }
    }

    /// Adds to the tool namespaces that the rule applies to.
    pub fn namespaces(self, namespaces: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { namespaces: extended(self.namespaces, namespaces), ..self }
    }

    /// Adds to the resource patterns and built-in lists that the rule applies to.
    pub fn resources(self, patterns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { resources: extended(self.resources, patterns), ..self }
    }

    /// Adds to the resource patterns that the rule exempts.
    pub fn except_resources(self, patterns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { except_resources: extended(self.except_resources, patterns), ..self }
    }

    /// Adds to the actions that the rule applies to.
    pub fn actions(self, actions: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { actions: extended(self.actions, actions), ..self }
    }

    /// Exempts invocations whose arguments fit `schema`.
    pub fn unless_arguments(self, schema: Value) -> Self {
        Self { unless_arguments: Some(schema), ..self }
    }
}

fn extended(
    list: Option<Vec<String>>,
    more: impl IntoIterator<Item: Into<String>>,
) -> Option<Vec<String>> {
    Some(list.into_iter().flatten().chain(more.into_iter().map(Into::into)).collect())
}
