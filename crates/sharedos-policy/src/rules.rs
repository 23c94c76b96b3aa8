//! The compiled policy.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use sharedos_ports::{
    AccessContext, AuthorizationRequest, Digest, HostCeilingVerdict, Label, LoadedPolicy, Phase,
    PolicySource, PortError, async_trait,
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
    rules: Vec<Rule>,
    resources: Resources,
    version: String,
}

#[derive(Debug)]
struct Rule {
    name: Label,
    asks: bool,
    conditions: Conditions,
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
            let conditions = Conditions::compile(rule).map_err(locate)?;
            rules.push(Rule { name, asks: rule.ask, conditions });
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

    /// The names of all the rules.
    pub fn names(&self) -> impl Iterator<Item = &Label> {
        self.0.rules.iter().map(|rule| &rule.name)
    }

    /// The names of the rules that ask, which are all that a grant can waive.
    pub fn asking(&self) -> impl Iterator<Item = &Label> {
        self.0.rules.iter().filter(|rule| rule.asks).map(|rule| &rule.name)
    }

    pub(crate) fn read_arguments(&self) -> bool {
        self.0.rules.iter().any(|rule| rule.conditions.read_arguments())
    }

    /// The first rule that refuses outright or, failing that, every rule that asks and is not waived.
    pub(crate) fn refusal(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> Option<HostCeilingVerdict> {
        let mut asking = Vec::new();
        for rule in self.0.resources.rules_met(request).filter_map(|index| self.0.rules.get(index))
        {
            if rule.yields_to(request) || !rule.conditions.hold(request, context) {
                continue;
            }
            if !rule.asks {
                return Some(HostCeilingVerdict::deny(rule.name.clone()));
            }
            if !asking.contains(&rule.name) {
                asking.push(rule.name.clone());
            }
        }
        (!asking.is_empty()).then(|| HostCeilingVerdict::ask(asking))
    }
}

impl Rule {
    /// Any call that a rule asks about may be approved, so such a rule hides no tool.
    fn yields_to(&self, request: &AuthorizationRequest<'_>) -> bool {
        self.asks
            && (matches!(request.phase, Phase::Discovery) || request.waives.contains(&self.name))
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
