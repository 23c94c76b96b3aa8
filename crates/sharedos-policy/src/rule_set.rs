//! Some rules, compiled together: those that refuse, or those that label.

use serde::Serialize;
use sharedos_ports::{
    AccessContext, Action, AuthorizationRequest, Digest, Extent, Phase, ResourcePath, ResourceRef,
    RuleName,
};

use crate::conditions::Conditions;
use crate::drafting::Drafting;
use crate::error::Fault;
use crate::exceptions::Exceptions;
use crate::pattern::haystack;
use crate::resources::{Clauses, Resources, exceptions};
use crate::{DenyRule, RuleError};

#[derive(Debug)]
pub(crate) struct RuleSet {
    pub(crate) rules: Vec<Rule>,
    pub(crate) resources: Resources,
    /// The hashes of each rule and of the lists that it names, concatenated.
    pub(crate) hashes: String,
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) name: RuleName,
    pub(crate) asks: bool,
    pub(crate) drafting: Drafting,
    pub(crate) conditions: Conditions,
    /// Its `except_resources`.
    exceptions: Option<Exceptions>,
}

impl Rule {
    /// Whether its author has exempted the resource, which no alias overrides.
    pub(crate) fn exempts(&self, request: &AuthorizationRequest<'_>) -> bool {
        let exempt = |it: &Exceptions| it.exempt(request, &haystack(request.resource), |_| false);
        self.exceptions.as_ref().is_some_and(exempt)
    }

    /// Whether it exempts something that takes the request in, as a connection does.
    fn exempts_the_whole(&self, request: &AuthorizationRequest<'_>) -> bool {
        request.wider().any(|(whole, _)| whole.resource != request.resource && self.exempts(&whole))
    }
}

impl RuleSet {
    /// `check` makes the tests that depend on what the rules are for.
    pub(crate) fn compile(
        written: &[DenyRule],
        mut check: impl FnMut(&DenyRule, &RuleName) -> Result<(), Fault>,
    ) -> Result<Self, RuleError> {
        let mut rules = Vec::new();
        let mut clauses = Clauses::default();
        let mut hashes = String::new();
        for (index, rule) in written.iter().enumerate() {
            let locate = |fault: Fault| fault.in_rule(index, &rule.name);
            let name = RuleName::new(rule.name.trim());
            let name = name.map_err(|why| locate(Fault::entry("name", &rule.name, why)))?;
            let conditions = Conditions::compile(rule).map_err(locate)?;
            check(rule, &name).map_err(locate)?;
            let groups = clauses.add(index, rule).map_err(locate)?;
            let exempt = rule.except_resources.as_deref().unwrap_or_default();
            let exceptions = exceptions("except_resources", exempt).map_err(locate)?;
            rules.push(Rule {
                name,
                asks: rule.ask,
                drafting: Drafting::of(rule),
                conditions,
                exceptions,
            });
            hashes.push_str(&hash("unless_arguments", rule).map_err(locate)?);
            // A list's name can mean more in the next release, so its content counts too.
            for group in &groups {
                hashes.push_str(&hash("resources", group).map_err(locate)?);
            }
        }
        let resources = clauses.compile().map_err(|fault| {
            let last = written.last().map_or("", |rule| &rule.name);
            fault.in_rule(written.len().saturating_sub(1), last)
        })?;
        Ok(Self { rules, resources, hashes })
    }

    /// The rules for which all conditions hold, in order, perhaps repeated.
    pub(crate) fn applying_to(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> impl Iterator<Item = &Rule> {
        let matching =
            self.resources.matching_rules(request).filter_map(|index| self.rules.get(index));
        matching.filter(move |rule| {
            rule.conditions.hold(request, context) && !rule.exempts_the_whole(request)
        })
    }

    /// Whether a rule could apply to `part` where it does not apply to `whole`.
    pub(crate) fn tells_apart(
        &self,
        part: &AuthorizationRequest<'_>,
        whole: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> bool {
        self.resources.matching_rules(part).any(|index| {
            let Some(rule @ Rule { conditions, .. }) = self.rules.get(index) else { return false };
            let applies_alike = || {
                self.resources.matching_rules(whole).any(|other| other == index)
                    && conditions.could_hold(whole, context)
                    && !conditions.reads_arguments_of(part)
            };
            conditions.could_hold(part, context) && !rule.exempts(whole) && !applies_alike()
        })
    }

    /// The rules that the request would get around by making a link. Their actions do not matter,
    /// since anything can be done to the link's target.
    pub(crate) fn bypassed_by(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> impl Iterator<Item = &Rule> {
        let bypassed = request.is_link.then(|| self.resources.bypassed_rules(request));
        let rules = bypassed.into_iter().flatten().filter_map(|index| self.rules.get(index));
        rules.filter(move |rule| rule.conditions.hold_for_any_action(request, context))
    }

    /// The indexes of the rules whose patterns cover `resource`, and not its whole namespace. For a
    /// link, also of those that it would get around.
    pub(crate) fn singling_out(
        &self,
        resource: &ResourceRef,
        extent: Extent,
        is_link: bool,
    ) -> Vec<usize> {
        let (action, phase) = (Action::ANY, Phase::Invocation { arguments: None });
        let mut request = AuthorizationRequest::new(resource, &action, phase);
        request.extent = extent;
        let mut rules: Vec<_> = self.resources.matching_rules(&request).collect();
        if is_link {
            rules.extend(self.resources.bypassed_rules(&request));
        }
        if !rules.is_empty() {
            let root = ResourceRef::new(resource.namespace.clone(), ResourcePath::default());
            let request = AuthorizationRequest::new(&root, &action, phase);
            for everywhere in self.resources.matching_rules(&request) {
                rules.retain(|rule| *rule != everywhere);
            }
        }
        rules
    }
}

fn hash(key: &'static str, value: &impl Serialize) -> Result<String, Fault> {
    let digest = Digest::of_json(value).map_err(|why| Fault::key(key, why))?;
    Ok(digest.to_string())
}
