//! The compiled policy.

use std::collections::HashSet;
use std::sync::Arc;

use sharedos_ports::{
    AccessContext, Address, AuthorizationRequest, Digest, Label, LoadedPolicy, PolicySource,
    PortError, async_trait,
};

use crate::conditions::Conditions;
use crate::error::Fault;
use crate::pattern::{Pattern, PatternSet};
use crate::{DenyRule, RuleError};

/// Checked and compiled rules, cheap to clone.
///
/// As a [`PolicySource`] it gives every context these same rules, with their hash as the version.
#[derive(Debug, Clone)]
pub struct DenyRules(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    rules: Vec<(Label, Conditions)>,
    /// One pattern for each rule, in the same order.
    resources: PatternSet,
    version: String,
}

impl DenyRules {
    /// A hash of the rules, which the audit trail records as the policy's version.
    pub fn version(&self) -> &str {
        &self.0.version
    }

    /// Compiles `rules`, or reports the first that is malformed or would protect nothing.
    pub fn new(rules: impl IntoIterator<Item = DenyRule>) -> Result<Self, RuleError> {
        let written: Vec<DenyRule> = rules.into_iter().collect();
        let mut names = HashSet::new();
        let (mut rules, mut patterns, mut hashes) = (Vec::new(), Vec::new(), String::new());
        for (index, rule) in written.iter().enumerate() {
            let locate = |fault: Fault| fault.in_rule(index, &rule.name);
            let name = new_name(&rule.name, &mut names).map_err(locate)?;
            let (conditions, pattern) = Conditions::compile(rule).map_err(locate)?;
            let hash =
                Digest::of_json(rule).map_err(|e| locate(Fault::key("unless_arguments", e)))?;
            rules.push((name, conditions));
            patterns.push(pattern);
            hashes.push_str(&hash.to_string());
        }
        let resources =
            PatternSet::new(&patterns).map_err(|e| too_large(&written, &patterns, &e))?;
        let version = Digest::of_bytes(hashes).to_string();
        Ok(Self(Arc::new(Compiled { rules, resources, version })))
    }

    /// The name of the first rule that applies.
    pub(crate) fn refusing(
        &self,
        request: &AuthorizationRequest<'_>,
        actor: &Address,
    ) -> Option<&Label> {
        let matched = self.0.resources.matches(request.resource, request.extent);
        self.0.rules.iter().enumerate().find_map(|(index, (name, conditions))| {
            (matched.matched(index) && conditions.hold(request, actor)).then_some(name)
        })
    }
}

fn new_name(text: &str, taken: &mut HashSet<Label>) -> Result<Label, Fault> {
    let name = Label::new(text.trim()).map_err(|why| Fault::entry("name", text, why))?;
    if !taken.insert(name.clone()) {
        return Err(Fault::entry("name", text, "an earlier rule has this name; choose another"));
    }
    Ok(name)
}

/// Patterns that are each well formed can fail only by their size, so the largest takes the blame.
fn too_large(rules: &[DenyRule], patterns: &[Pattern], error: &regex::Error) -> RuleError {
    let largest = rules.iter().enumerate().zip(patterns).max_by_key(|(_, pattern)| pattern.size());
    let (index, name) = largest.map_or((0, ""), |((index, rule), _)| (index, &rule.name));
    Fault::key("resources", format_args!("use fewer or shorter patterns: {error}"))
        .in_rule(index, name)
}

#[async_trait]
impl PolicySource for DenyRules {
    type Policy = Self;

    async fn load(&self, _: &AccessContext) -> Result<LoadedPolicy<Self>, PortError> {
        Ok(LoadedPolicy { policy: self.clone(), version: self.0.version.clone() })
    }
}
