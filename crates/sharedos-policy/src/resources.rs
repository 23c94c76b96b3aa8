//! The keys `resources` and `except_resources`, of all rules together.

use std::collections::BTreeSet;

use sharedos_ports::{AuthorizationRequest, Extent};

use crate::DenyRule;
use crate::conditions::{self, in_both};
use crate::error::Fault;
use crate::exceptions::Exceptions;
use crate::lazy_regex::LazyRegex;
use crate::lists::{self, Group};
use crate::pattern::{self, Pattern};
use crate::prefilter::Prefilter;

/// Patterns of one rule that share their exceptions. Either all of them are unanchored, or none is.
#[derive(Debug)]
struct Clause {
    rule: usize,
    is_unanchored: bool,
    covers: LazyRegex,
    touches: LazyRegex,
    ancestors: Option<LazyRegex>,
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
        let exempt = rule.except_resources.as_deref().unwrap_or_default();
        check_exceptions(&rule.resources, exempt)?;
        let of_rule = exceptions("except_resources", exempt)?;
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
        let lazy_regex = |regex| LazyRegex::new(regex).map_err(|why| too_large("resources", &why));
        // Only built-in lists count: a user's exception could leave the link's target allowed.
        let all = parts.iter().filter(|_| is_built_in).flat_map(|(patterns, _)| patterns);
        let refused_anywhere: BTreeSet<_> = all.filter_map(Pattern::at_any_depth).collect();
        for (patterns, exceptions) in parts {
            let (unanchored, fixed): (Vec<_>, Vec<_>) =
                patterns.iter().cloned().partition(|it| it.is_unanchored);
            for (is_unanchored, patterns) in [(true, unanchored), (false, fixed)] {
                if patterns.is_empty() {
                    continue;
                }
                let ancestors = pattern::ancestors(&patterns, &refused_anywhere);
                let index = self.clauses.len();
                self.patterns.extend(patterns.iter().map(|pattern| (index, pattern.regex())));
                self.clauses.push(Clause {
                    rule,
                    is_unanchored,
                    covers: lazy_regex(pattern::covering(&patterns))?,
                    touches: lazy_regex(pattern::touching(&patterns))?,
                    ancestors: ancestors.map(lazy_regex).transpose()?,
                    exceptions: exceptions.clone(),
                });
            }
        }
        Ok(())
    }

    /// It can fail only by the size of all the patterns together.
    pub(crate) fn compile(self) -> Result<Resources, Fault> {
        let Self { clauses, patterns } = self;
        let prefilter =
            Prefilter::new(patterns.into_iter()).map_err(|why| too_large("resources", &why))?;
        Ok(Resources { clauses, prefilter })
    }
}

#[derive(Debug)]
pub(crate) struct Resources {
    clauses: Vec<Clause>,
    prefilter: Prefilter,
}

impl Resources {
    /// The indexes of the rules whose resources match `request`, in order, perhaps repeated.
    pub(crate) fn matching_rules(
        &self,
        request: &AuthorizationRequest<'_>,
    ) -> impl Iterator<Item = usize> {
        let haystack = pattern::haystack(request.resource);
        let candidates = match request.extent {
            Extent::Exact | Extent::EachEntry => self.prefilter.candidates(&haystack),
            // A keyword may be in any name below it.
            Extent::Subtree => (0..self.clauses.len()).collect(),
        };
        let clauses = candidates.into_iter().filter_map(|index| self.clauses.get(index));
        clauses.filter(move |clause| clause.matches(request, &haystack)).map(|clause| clause.rule)
    }

    /// The indexes of the rules that a link at the request's resource would bypass.
    pub(crate) fn bypassed_rules(
        &self,
        request: &AuthorizationRequest<'_>,
    ) -> impl Iterator<Item = usize> {
        let link = pattern::haystack(request.resource);
        // No name holds a NUL, so only an exception for all that is below the link exempts this.
        let below = format!("{link}\0/");
        let is_bypassed = move |clause: &&Clause| {
            clause.ancestors.as_ref().is_some_and(|ancestor| matches(ancestor, &link))
                && !clause.exempts(request, &below)
        };
        self.clauses.iter().filter(is_bypassed).map(|clause| clause.rule)
    }
}

impl Clause {
    fn matches(&self, request: &AuthorizationRequest<'_>, haystack: &str) -> bool {
        let refuses = if request.extent == Extent::Subtree { &self.touches } else { &self.covers };
        matches(refuses, haystack) && !self.exempts(request, haystack)
    }

    fn exempts(&self, request: &AuthorizationRequest<'_>, haystack: &str) -> bool {
        // An unanchored exception such as `node_modules` does not apply inside a folder that an
        // unanchored pattern refuses, such as `.ssh`.
        let is_refused_anywhere =
            |folder: &str| self.is_unanchored && matches(&self.covers, folder);
        self.exceptions.iter().any(|it| it.exempt(request, haystack, is_refused_anywhere))
    }
}

/// An expression that does not compile refuses everything.
fn matches(refusing: &LazyRegex, haystack: &str) -> bool {
    refusing.regex().is_none_or(|regex| regex.is_match(haystack))
}

fn check_exceptions(refused: &Option<Vec<String>>, exempt: &[String]) -> Result<(), Fault> {
    if let Some(list) = exempt.iter().find(|entry| lists::is_name(entry)) {
        let problem = "a list can only be named in `resources`; write patterns here";
        return Err(Fault::entry("except_resources", list, problem));
    }
    if let Some(both) = in_both(refused, exempt) {
        let problem = "it is also in `resources`; keep it in one";
        return Err(Fault::entry("except_resources", both, problem));
    }
    Ok(())
}

fn parse(key: &'static str, entries: &[String]) -> Result<Vec<Pattern>, Fault> {
    conditions::entries(key, entries, Pattern::parse)
}

pub(crate) fn exceptions(
    key: &'static str,
    entries: &[String],
) -> Result<Option<Exceptions>, Fault> {
    Exceptions::new(parse(key, entries)?).map_err(|error| too_large(key, &error))
}

fn too_large(key: &'static str, error: &impl std::error::Error) -> Fault {
    Fault::key(key, format_args!("use fewer or shorter patterns: {error}"))
}
