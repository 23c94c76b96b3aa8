//! The keys `resources` and `except_resources`, of all rules together.

use std::collections::BTreeSet;

use sharedos_ports::{AuthorizationRequest, Extent};

use crate::DenyRule;
use crate::conditions::{self, in_both};
use crate::error::Fault;
use crate::exceptions::Exceptions;
use crate::expression::Expression;
use crate::keywords::Keywords;
use crate::lists::{self, Group};
use crate::pattern::{self, Pattern};

/// Patterns of one rule that share their exceptions. Either all of them float, or none does.
#[derive(Debug)]
struct Clause {
    rule: usize,
    floats: bool,
    covers: Expression,
    touches: Expression,
    on_the_way: Option<Expression>,
    exceptions: Vec<Exceptions>,
}

/// The rules' resources, as they are gathered.
#[derive(Debug, Default)]
pub(crate) struct Clauses {
    clauses: Vec<Clause>,
    /// The expression of each pattern, with the index of its clause.
    patterns: Vec<(usize, String)>,
}

impl Clauses {
    /// Adds the rule at `index`. Returns the groups of the lists that it names.
    pub(crate) fn add(&mut self, index: usize, rule: &DenyRule) -> Result<Vec<Group>, Fault> {
        let spared = rule.except_resources.as_deref().unwrap_or_default();
        check_exceptions(&rule.resources, spared)?;
        let of_rule = exceptions("except_resources", spared)?;
        let Some(entries) = &rule.resources else {
            self.push(
                index,
                &[(vec![Pattern::everything()], of_rule.into_iter().collect())],
                false,
            )?;
            return Ok(Vec::new());
        };
        if entries.is_empty() {
            return Err(Fault::empty_list("resources"));
        }

        let (names, written): (Vec<_>, Vec<_>) =
            entries.iter().cloned().partition(|entry| lists::is_name(entry));
        self.push(
            index,
            &[(parse("resources", &written)?, of_rule.iter().cloned().collect())],
            false,
        )?;

        let mut listed = Vec::new();
        for name in &names {
            let mut parts = Vec::new();
            for group in lists::groups(name).map_err(|why| Fault::entry("resources", name, why))? {
                let of_group = exceptions("resources", &group.exceptions)?;
                let both = of_group.into_iter().chain(of_rule.clone()).collect();
                parts.push((parse("resources", &group.resources)?, both));
                listed.push(group);
            }
            self.push(index, &parts, true)?;
        }
        Ok(listed)
    }

    /// Adds patterns of one rule, in `parts` that share their exceptions.
    fn push(
        &mut self,
        rule: usize,
        parts: &[(Vec<Pattern>, Vec<Exceptions>)],
        is_built_in: bool,
    ) -> Result<(), Fault> {
        let expression = |regex| Expression::new(regex).map_err(|why| too_large("resources", &why));
        // A user's exceptions could leave a place open for the link to lead to.
        let all = parts.iter().filter(|_| is_built_in).flat_map(|(patterns, _)| patterns);
        let refused_anywhere: BTreeSet<_> = all.filter_map(Pattern::at_any_depth).collect();
        for (patterns, exceptions) in parts {
            let (floating, fixed): (Vec<_>, Vec<_>) =
                patterns.iter().cloned().partition(|it| it.floats);
            for (floats, patterns) in [(true, floating), (false, fixed)] {
                if patterns.is_empty() {
                    continue;
                }
                let on_the_way = pattern::on_the_way(&patterns, &refused_anywhere);
                let index = self.clauses.len();
                self.patterns.extend(patterns.iter().map(|pattern| (index, pattern.regex())));
                self.clauses.push(Clause {
                    rule,
                    floats,
                    covers: expression(pattern::covering(&patterns))?,
                    touches: expression(pattern::touching(&patterns))?,
                    on_the_way: on_the_way.map(expression).transpose()?,
                    exceptions: exceptions.clone(),
                });
            }
        }
        Ok(())
    }

    /// It can fail only by the size of all the patterns together.
    pub(crate) fn compile(self) -> Result<Resources, Fault> {
        let Self { clauses, patterns } = self;
        let keywords =
            Keywords::new(patterns.into_iter()).map_err(|why| too_large("resources", &why))?;
        Ok(Resources { clauses, keywords })
    }
}

#[derive(Debug)]
pub(crate) struct Resources {
    clauses: Vec<Clause>,
    keywords: Keywords,
}

impl Resources {
    /// The indexes of the rules whose resources `request` runs into, in order, perhaps repeated.
    pub(crate) fn rules_met(
        &self,
        request: &AuthorizationRequest<'_>,
    ) -> impl Iterator<Item = usize> {
        let spelling = pattern::spelling(request.resource);
        let candidates = match request.extent {
            Extent::Exact | Extent::EachEntry => self.keywords.candidates(&spelling),
            // A keyword may be in any name below it.
            Extent::Subtree => (0..self.clauses.len()).collect(),
        };
        let clauses = candidates.into_iter().filter_map(|index| self.clauses.get(index));
        clauses.filter(move |clause| clause.is_met(request, &spelling)).map(|clause| clause.rule)
    }

    /// The indexes of the rules that a link at the request's resource would lead around.
    pub(crate) fn rules_bypassed(
        &self,
        request: &AuthorizationRequest<'_>,
    ) -> impl Iterator<Item = usize> {
        let link = pattern::spelling(request.resource);
        // No name holds a NUL, so only an exception for all that is below the link spares this.
        let below = format!("{link}\0/");
        let is_bypassed = move |clause: &&Clause| {
            clause.on_the_way.as_ref().is_some_and(|way| matches(way, &link))
                && !clause.spares(request, &below)
        };
        self.clauses.iter().filter(is_bypassed).map(|clause| clause.rule)
    }
}

impl Clause {
    fn is_met(&self, request: &AuthorizationRequest<'_>, spelling: &str) -> bool {
        let refuses = if request.extent == Extent::Subtree { &self.touches } else { &self.covers };
        matches(refuses, spelling) && !self.spares(request, spelling)
    }

    fn spares(&self, request: &AuthorizationRequest<'_>, spelling: &str) -> bool {
        // A folder that is refused wherever it lies, as `.ssh` is, is not opened by a name
        // that is spared wherever it lies, as `node_modules` is.
        let is_sealed = |folder: &str| self.floats && matches(&self.covers, folder);
        self.exceptions.iter().any(|it| it.spare(request, spelling, is_sealed))
    }
}

/// An expression that does not compile refuses everything.
fn matches(refusing: &Expression, spelling: &str) -> bool {
    refusing.regex().is_none_or(|regex| regex.is_match(spelling))
}

fn check_exceptions(refused: &Option<Vec<String>>, spared: &[String]) -> Result<(), Fault> {
    if let Some(list) = spared.iter().find(|entry| lists::is_name(entry)) {
        let problem = "a list can only be named in `resources`; write patterns here";
        return Err(Fault::entry("except_resources", list, problem));
    }
    if let Some(both) = in_both(refused, spared) {
        let problem = "it is also in `resources`; keep it in one";
        return Err(Fault::entry("except_resources", both, problem));
    }
    Ok(())
}

fn parse(key: &'static str, entries: &[String]) -> Result<Vec<Pattern>, Fault> {
    conditions::entries(key, entries, Pattern::parse)
}

fn exceptions(key: &'static str, entries: &[String]) -> Result<Option<Exceptions>, Fault> {
    Exceptions::new(parse(key, entries)?).map_err(|error| too_large(key, &error))
}

fn too_large(key: &'static str, error: &impl std::error::Error) -> Fault {
    Fault::key(key, format_args!("use fewer or shorter patterns: {error}"))
}
