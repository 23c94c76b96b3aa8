//! What a grant offers, and what an operation needs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::view::View;
use crate::error::InvalidValue;
use crate::json;
use crate::limits::MAX_ACTIONS;
use crate::names::{Action, Amount, ResourceRef};

/// How far below its resource a capability reaches.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// The resource alone.
    Exact,
    /// The resource and everything below it.
    Descendants,
}

/// Some actions on a resource or a subtree.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Capability {
    /// What may be done. `*` is every action; no other text is a pattern.
    #[schemars(length(min = 1, max = MAX_ACTIONS))]
    pub actions: Vec<Action>,
    /// What it may be done to.
    pub resource: ResourceRef,
    /// Whether that includes what lies below.
    pub scope: Scope,
    /// The only fields of a result that it discloses. Without one it discloses all.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<String>>")]
    pub view: Option<View>,
}

impl Capability {
    /// `actions` on `resource`, as far below it as `scope` says.
    pub fn new(
        resource: ResourceRef,
        actions: impl IntoIterator<Item = Action>,
        scope: Scope,
    ) -> Self {
        Self { actions: actions.into_iter().collect(), resource, scope, view: None }
    }

    /// Parses a capability over one resource.
    pub fn exact(
        resource: &str,
        actions: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, InvalidValue> {
        let actions = actions.into_iter().map(Action::new).collect::<Result<_, _>>()?;
        Ok(Self { actions, resource: resource.parse()?, scope: Scope::Exact, view: None })
    }

    /// Parses a capability over a resource and everything below it.
    pub fn descendants(
        resource: &str,
        actions: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, InvalidValue> {
        Ok(Self { scope: Scope::Descendants, ..Self::exact(resource, actions)? })
    }

    /// The same, disclosing only `view` of each result.
    #[must_use]
    pub fn with_view(self, view: View) -> Self {
        Self { view: Some(view), ..self }
    }
}

/// One action on one resource.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CapabilityRequirement {
    /// What is acted on.
    pub resource: ResourceRef,
    /// What is done to it.
    pub action: Action,
}

/// How much below its resource an operation touches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Extent {
    /// The resource alone.
    #[default]
    Exact,
    /// Everything below it, unseen. Needs a `descendants` capability, and the ceiling judges the
    /// whole subtree at once.
    Subtree,
    /// Entries below it, one at a time. Needs a `descendants` capability; the ceiling judges the
    /// top, and the handler puts each entry to the guard before using it.
    EachEntry,
}

/// One thing that an operation must be allowed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Requirement {
    /// What is acted on.
    pub resource: ResourceRef,
    /// What is done to it.
    pub action: Action,
    /// How much below the resource is touched.
    pub extent: Extent,
    /// What it spends of a grant's `maxAmount`, if it is the kind of thing that has an amount.
    pub amount: Option<Amount>,
    /// Whether the resource is to become a symbolic link. See
    /// [`AuthorizationRequest::is_link`](crate::AuthorizationRequest::is_link).
    pub is_link: bool,
    /// Whether only the actor's own draft of the resource is touched. See
    /// [`AuthorizationRequest::is_draft`](crate::AuthorizationRequest::is_draft).
    pub is_draft: bool,
    /// Whether the change is to a copy elsewhere. See
    /// [`AuthorizationRequest::is_pushed`](crate::AuthorizationRequest::is_pushed).
    pub is_pushed: bool,
    /// What else the operation amounts to. The ceiling judges each of these too.
    pub readings: Vec<Reading>,
    /// Only a capability whose path has at least this many segments meets it.
    pub least_depth: usize,
}

/// Another way to describe a [`Requirement`], as a connection is for one request over it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Reading {
    /// What is acted on.
    pub resource: ResourceRef,
    /// What is done to it.
    pub action: Action,
    /// Whether a capability for this meets the requirement too.
    pub suffices: bool,
}

impl Requirement {
    /// `action` on `resource` alone.
    pub fn new(resource: ResourceRef, action: Action) -> Self {
        Self {
            resource,
            action,
            extent: Extent::Exact,
            amount: None,
            is_link: false,
            is_draft: false,
            is_pushed: false,
            readings: Vec::new(),
            least_depth: 0,
        }
    }

    /// Parses an action on `resource` alone. Build a path that holds an agent's text with
    /// [`ResourceRef::join`] instead, which takes it as a single segment.
    pub fn parse(resource: &str, action: &str) -> Result<Self, InvalidValue> {
        Ok(Self::new(resource.parse()?, action.parse()?))
    }

    /// The same, touching `extent`.
    pub fn with_extent(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }

    /// The same, on the actor's own draft of the resource.
    #[must_use]
    pub fn on_draft(self) -> Self {
        Self { is_draft: true, ..self }
    }

    /// The same, as a part of a push.
    #[must_use]
    pub fn pushed(self) -> Self {
        Self { is_pushed: true, ..self }
    }

    /// The same, which a capability for `action` on `resource` also meets. The ceiling judges both.
    /// The kernel ignores the capability unless `resource` is the requirement's own, or lies above it.
    #[must_use]
    pub fn or_wider(mut self, resource: ResourceRef, action: Action) -> Self {
        self.readings.push(Reading { resource, action, suffices: true });
        self
    }

    /// The same, which the ceiling also judges as `action` on `resource`. That needs no grant.
    #[must_use]
    pub fn also_judged_as(mut self, resource: ResourceRef, action: Action) -> Self {
        self.readings.push(Reading { resource, action, suffices: false });
        self
    }

    /// The same, which a capability meets only if it spells out this many segments of the path.
    #[must_use]
    pub fn named_to_depth(self, least_depth: usize) -> Self {
        Self { least_depth, ..self }
    }

    /// The same, spending `amount`: an integer, a float, or the text of a number. One that is
    /// negative or no number, as `None` is, counts as [`Amount::UNKNOWN`].
    #[must_use]
    pub fn with_amount(self, amount: impl Serialize) -> Self {
        let amount = serde_json::to_value(amount).unwrap_or_default();
        Self { amount: Some(Amount::of_argument(&amount)), ..self }
    }

    /// The narrowest capability that meets this requirement.
    pub fn to_capability(&self) -> Capability {
        let scope = match self.extent {
            Extent::Exact => Scope::Exact,
            Extent::Subtree | Extent::EachEntry => Scope::Descendants,
        };
        Capability::new(self.resource.clone(), [self.action.clone()], scope)
    }
}

impl From<CapabilityRequirement> for Requirement {
    fn from(CapabilityRequirement { resource, action }: CapabilityRequirement) -> Self {
        Self::new(resource, action)
    }
}

/// A capability that is lacking.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Need {
    /// Such as `files:/docs/a.md`.
    #[serde(serialize_with = "json::to_text", deserialize_with = "json::from_text")]
    #[schemars(with = "String")]
    pub resource: ResourceRef,
    /// What is to be done to it.
    #[schemars(length(min = 1, max = MAX_ACTIONS))]
    pub actions: Vec<Action>,
    /// `exact` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
}

impl From<Capability> for Need {
    fn from(Capability { actions, resource, scope, .. }: Capability) -> Self {
        Self { resource, actions, scope: Some(scope) }
    }
}

impl From<Need> for Capability {
    fn from(Need { resource, actions, scope }: Need) -> Self {
        Self::new(resource, actions, scope.unwrap_or(Scope::Exact))
    }
}
