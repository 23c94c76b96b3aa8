//! The compiled policy.

use std::collections::HashSet;
use std::sync::Arc;

use sharedos_ports::{
    AccessContext, AuthorizationRequest, Digest, HostCeilingVerdict, Label, LoadedPolicy, Phase,
    PolicySource, PortError, RuleName, async_trait,
};

use crate::error::Fault;
use crate::rule_set::RuleSet;
use crate::{DenyRule, LabelRule, RuleError};

/// Checked and compiled rules, cheap to clone.
///
/// As a [`PolicySource`] it gives every context these same rules, with their hash as the version.
#[derive(Debug, Clone)]
pub struct DenyRules(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    deny: RuleSet,
    labels: RuleSet,
    version: String,
}

impl DenyRules {
    /// Compiles `rules`, or reports the first that is malformed or would protect nothing.
    pub fn new(rules: impl IntoIterator<Item = DenyRule>) -> Result<Self, RuleError> {
        Self::with_labels(rules, [])
    }

    /// As [`new`](Self::new), with the `labels` that rules may name in `after`. A kernel needs a
    /// label store for them, and without one refuses every call.
    pub fn with_labels(
        rules: impl IntoIterator<Item = DenyRule>,
        labels: impl IntoIterator<Item = LabelRule>,
    ) -> Result<Self, RuleError> {
        let written_labels = Vec::from_iter(labels);
        let labels = RuleSet::compile(&written_labels, |label, _| {
            let problem = "a label refuses nothing; put this on a deny rule";
            match label {
                LabelRule { ask: true, .. } => Err(Fault::key("ask", problem)),
                LabelRule { draft: Some(_), .. } => Err(Fault::key("draft", problem)),
                _ => check_after(label, &written_labels),
            }
        });
        let labels = labels.map_err(|error| RuleError { is_label: true, ..error })?;

        let mut names = HashSet::new();
        let deny = RuleSet::compile(&Vec::from_iter(rules), |rule, name| {
            if !names.insert(name.clone()) {
                let problem = "an earlier rule has this name; choose another";
                return Err(Fault::entry("name", &rule.name, problem));
            }
            check_after(rule, &written_labels)
        })?;

        let mut hashes = deny.hashes.clone();
        if !labels.rules.is_empty() {
            hashes = format!("{hashes} labels {}", labels.hashes);
        }
        let version = Digest::of_bytes(hashes).to_string();
        Ok(Self(Arc::new(Compiled { deny, labels, version })))
    }

    /// A hash of the rules and the lists that they name, which the audit trail records as the policy's version.
    pub fn version(&self) -> &str {
        &self.0.version
    }

    /// The names of all deny rules, including those that ask.
    pub fn names(&self) -> impl Iterator<Item = &RuleName> {
        self.0.deny.rules.iter().map(|rule| &rule.name)
    }

    /// The names of the rules that ask, which are all that a grant can waive.
    pub fn asking(&self) -> impl Iterator<Item = &RuleName> {
        self.0.deny.rules.iter().filter(|rule| rule.asks).map(|rule| &rule.name)
    }

    /// The labels that it can give, one for each rule that gives one.
    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.0.labels.rules.iter().map(|rule| &rule.name)
    }

    pub(crate) fn reads_arguments(&self) -> bool {
        let mut all = self.0.deny.rules.iter().chain(&self.0.labels.rules);
        all.any(|rule| rule.conditions.reads_arguments())
    }

    pub(crate) fn uses_labels(&self) -> bool {
        !self.0.labels.rules.is_empty()
    }

    /// The first rule that refuses outright or, failing that, every rule that asks and is not waived.
    pub(crate) fn refusal(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> Option<HostCeilingVerdict> {
        let mut asking = Vec::new();
        let mut after = Vec::new();
        let deny = &self.0.deny;
        for rule in deny.applying_to(request, context).chain(deny.bypassed_by(request, context)) {
            if rule.drafting.spares(request) {
                continue;
            }
            if !rule.asks {
                return Some(
                    HostCeilingVerdict::deny(rule.name.clone()).after(rule.conditions.after()),
                );
            }
            // Any call that it asks about may be approved, so it hides no tool.
            let is_lifted =
                matches!(request.phase, Phase::Discovery) || request.waives.contains(&rule.name);
            if !is_lifted && !asking.contains(&rule.name) {
                asking.push(rule.name.clone());
                after.extend_from_slice(rule.conditions.after());
            }
        }
        (!asking.is_empty()).then(|| HostCeilingVerdict::ask(asking).after(&after))
    }

    pub(crate) fn labels_of(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> Vec<Label> {
        self.0.labels.applying_to(request, context).map(|rule| rule.name.clone()).collect()
    }
}

/// Fails if `after` names a label that no rule gives, since such a rule would never apply.
fn check_after(rule: &DenyRule, labels: &[LabelRule]) -> Result<(), Fault> {
    let is_given = |wanted: &&String| labels.iter().any(|label| label.name.trim() == wanted.trim());
    match rule.after.iter().flatten().find(|wanted| !is_given(wanted)) {
        Some(unknown) => {
            Err(Fault::entry("after", unknown, "no label has this name; mend it, or add the label"))
        }
        None => Ok(()),
    }
}

#[async_trait]
impl PolicySource for DenyRules {
    type Policy = Self;

    async fn load(&self, _: &AccessContext) -> Result<LoadedPolicy<Self>, PortError> {
        Ok(LoadedPolicy { policy: self.clone(), version: self.0.version.clone() })
    }
}
