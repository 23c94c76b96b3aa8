//! The compiled policy.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use sharedos_ports::{
    AccessContext, AuthorizationRequest, Digest, Label, LoadedPolicy, PolicySource, PortError,
    async_trait,
};

use crate::conditions::Conditions;
use crate::error::Fault;
use crate::resources::{Clauses, Resources};
use crate::{DenyRule, RuleError};

/// Checked and compiled rules, cheap to clone.
///
/// As a [`PolicySource`] it gives every context these same rules, with their hash as the version.
#[derive(Debug, Clone)]
pub struct DenyRules(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    rules: Vec<(Label, Conditions)>,
    resources: Resources,
    version: String,
}

impl DenyRules {
    /// A hash of the rules and the lists that they name, which the audit trail records as the policy's version.
    pub fn version(&self) -> &str {
        &self.0.version
    }

    /// Compiles `rules`, or reports the first that is malformed or would protect nothing.
    pub fn new(rules: impl IntoIterator<Item = DenyRule>) -> Result<Self, RuleError> {
        let written: Vec<DenyRule> = rules.into_iter().collect();
        let mut names = HashSet::new();
        let mut rules = Vec::new();
        let mut clauses = Clauses::default();
        let mut hashes = String::new();
        for (index, rule) in written.iter().enumerate() {
            let locate = |fault: Fault| fault.in_rule(index, &rule.name);
            let name = new_name(&rule.name, &mut names).map_err(locate)?;
            rules.push((name, Conditions::compile(rule).map_err(locate)?));
            let groups = clauses.add(index, rule).map_err(locate)?;
            hashes.push_str(&hash("unless_arguments", rule).map_err(locate)?);
            // A list's name can mean more in the next release, so its content counts too.
            for group in &groups {
                hashes.push_str(&hash("resources", group).map_err(locate)?);
            }
        }
        let resources = clauses.compile().map_err(|(index, fault)| {
            fault.in_rule(index, written.get(index).map_or("", |rule| &rule.name))
        })?;
        let version = Digest::of_bytes(hashes).to_string();
        Ok(Self(Arc::new(Compiled { rules, resources, version })))
    }

    pub(crate) fn read_arguments(&self) -> bool {
        self.0.rules.iter().any(|(_, conditions)| conditions.read_arguments())
    }

    /// The name of the first rule that applies.
    pub(crate) fn refusing(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> Option<&Label> {
        self.0.resources.rules_met(request).find_map(|index| {
            let (name, conditions) = self.0.rules.get(index)?;
            conditions.hold(request, context).then_some(name)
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

fn hash(key: &'static str, value: &impl Serialize) -> Result<String, Fault> {
    let digest = Digest::of_json(value).map_err(|why| Fault::key(key, why))?;
    Ok(digest.to_string())
}

#[async_trait]
impl PolicySource for DenyRules {
    type Policy = Self;

    async fn load(&self, _: &AccessContext) -> Result<LoadedPolicy<Self>, PortError> {
        Ok(LoadedPolicy { policy: self.clone(), version: self.0.version.clone() })
    }
}
