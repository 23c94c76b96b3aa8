//! Patterns and lists, for a use other than a rule.

use sharedos_ports::{Action, AuthorizationRequest, Phase, ResourceRef};

use crate::rule_set::RuleSet;
use crate::{DenyRule, RuleError};

/// The resources that some patterns and built-in lists cover, as they would in a rule's `resources`.
#[derive(Debug)]
pub struct ResourceSet(RuleSet);

impl ResourceSet {
    /// Compiles `entries`, or reports the first that is malformed. With none, the set is empty.
    pub fn new(entries: &[String]) -> Result<Self, RuleError> {
        let rule = (!entries.is_empty()).then(|| DenyRule::new("set").resources(entries));
        RuleSet::compile(rule.as_slice(), |_, _| Ok(())).map(Self)
    }

    /// Whether `resource` is a match, or lies below one.
    pub fn contains(&self, resource: &ResourceRef) -> bool {
        let action = Action::literal("*");
        let request = AuthorizationRequest::new(resource, &action, Phase::Discovery);
        self.0.resources.matching_rules(&request).next().is_some()
    }
}
