//! The compiled policy.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use sharedos_ports::{
    AccessContext, Action, AuthorizationRequest, Digest, Extent, HostCeilingVerdict, Label,
    LoadedPolicy, Namespace, Phase, PolicySource, PortError, ResourcePath, ResourceRef, RuleName,
    async_trait,
};

use crate::aliases::{Alias, Aliases};
use crate::error::Fault;
use crate::rule_set::RuleSet;
use crate::{DenyRule, LabelRule, RuleError};

/// Checked and compiled rules, cheap to clone.
///
/// As a [`PolicySource`] it gives every context these same rules, with their hash as the version.
#[derive(Debug, Clone)]
pub struct DenyRules(Arc<Compiled>);

#[derive(Debug, Clone)]
struct Compiled {
    deny: Arc<RuleSet>,
    labels: Arc<RuleSet>,
    aliases: Aliases,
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
        let (deny, labels) = (Arc::new(deny), Arc::new(labels));
        Ok(Self(Arc::new(Compiled { deny, labels, aliases: Aliases::default(), version })))
    }

    /// These rules, which also judge each alias's resource by its name. Each changes the version.
    #[must_use]
    pub fn with_aliases(&self, aliases: impl IntoIterator<Item = Alias>) -> Self {
        let mut compiled = Compiled::clone(&self.0);
        for alias in aliases {
            let Alias { resource, name, kind, at_any_depth } = &alias;
            let text =
                format!("{}\n{resource}\n{name}\n{kind:?}\n{at_any_depth}", compiled.version);
            compiled.version = Digest::of_bytes(text).to_string();
            compiled.aliases.add(alias);
        }
        Self(Arc::new(compiled))
    }

    /// The names by which the rules judge `action` on `resource`, its own first.
    pub fn names_of(&self, resource: &ResourceRef, action: &Action) -> Vec<ResourceRef> {
        let request = AuthorizationRequest::new(resource, action, Phase::Discovery);
        let mut names = vec![resource.clone()];
        for renamed in self.0.aliases.for_rules(&request) {
            if !names.contains(&renamed.name) {
                names.push(renamed.name);
            }
        }
        names
    }

    /// Whether a rule or a label sets apart the name `link`, or a path through it. Only then does
    /// its target need an [`Alias`].
    pub fn singles_out(&self, link: &ResourceRef) -> bool {
        let sets = [&self.0.deny, &self.0.labels];
        sets.iter().any(|set| !set.singling_out(link, Extent::Exact, true).is_empty())
    }

    /// Whether a label sets some files apart from the rest.
    pub fn labels_some_files(&self) -> bool {
        let root = ResourceRef::new(Namespace::literal("files"), ResourcePath::default());
        !self.0.labels.singling_out(&root, Extent::Subtree, false).is_empty()
    }

    /// For each label that sets some of `files` apart, a name of the first. Reading these raises
    /// all that reading every one would.
    pub fn one_for_each_label(
        &self,
        files: impl IntoIterator<Item = ResourceRef>,
    ) -> BTreeSet<ResourceRef> {
        let read = Action::literal("read");
        let mut met = HashSet::new();
        let names = files.into_iter().flat_map(|file| self.names_of(&file, &read));
        let meets_another = |name: &ResourceRef| {
            let before = met.len();
            met.extend(self.0.labels.singling_out(name, Extent::Exact, false));
            met.len() > before
        };
        names.filter(meets_another).collect()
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

    pub(crate) fn tells_apart(
        &self,
        part: &AuthorizationRequest<'_>,
        whole: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> bool {
        [&self.0.deny, &self.0.labels].iter().any(|set| set.tells_apart(part, whole, context))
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
        let renamed = self.0.aliases.for_rules(request);
        let others: Vec<_> = renamed.iter().map(|it| it.request(request)).collect();
        let refusing = |request| {
            let rules =
                deny.applying_to(request, context).chain(deny.bypassed_by(request, context));
            rules.map(move |rule| (rule, request))
        };
        let by_alias = others.iter().flat_map(refusing).filter(|(rule, _)| !rule.exempts(request));
        for (rule, request) in refusing(request).chain(by_alias) {
            if rule.drafting.spares(request) {
                continue;
            }
            if !rule.asks && !rule.drafting.asks_about(request) {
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
        let labels = &self.0.labels;
        let mut rules: Vec<_> = labels.applying_to(request, context).collect();
        for renamed in self.0.aliases.for_labels(request) {
            let other = renamed.request(request);
            rules.extend(labels.applying_to(&other, context).filter(|rule| !rule.exempts(request)));
        }
        rules.into_iter().map(|rule| rule.name.clone()).collect()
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
