//! The keys `resources` and `except_resources`, matched for every rule in one pass.

use regex::RegexSet;
use sharedos_ports::{AuthorizationRequest, Extent};

use crate::DenyRule;
use crate::conditions::{self, in_both};
use crate::error::Fault;
use crate::exceptions::Exceptions;
use crate::lists::{self, Group};
use crate::pattern::{self, Pattern};

/// Patterns of one rule that share their exceptions. Either all of them float, or none does.
#[derive(Debug)]
struct Clause {
    rule: usize,
    patterns: Vec<Pattern>,
    floats: bool,
    exceptions: Vec<Exceptions>,
}

/// The rules' resources, as they are gathered.
#[derive(Debug, Default)]
pub(crate) struct Clauses(Vec<Clause>);

impl Clauses {
    /// Adds the rule at `index`. Returns the groups of the lists that it names.
    pub(crate) fn add(&mut self, index: usize, rule: &DenyRule) -> Result<Vec<Group>, Fault> {
        let spared = rule.except_resources.as_deref().unwrap_or_default();
        check_exceptions(&rule.resources, spared)?;
        let of_rule = exceptions("except_resources", spared)?;
        let Some(entries) = &rule.resources else {
            self.push(index, vec![Pattern::everything()], of_rule.into_iter().collect());
            return Ok(Vec::new());
        };
        if entries.is_empty() {
            return Err(Fault::empty_list("resources"));
        }

        let (names, written): (Vec<_>, Vec<_>) =
            entries.iter().cloned().partition(|entry| lists::is_name(entry));
        self.push(index, parse("resources", &written)?, of_rule.iter().cloned().collect());

        let mut listed = Vec::new();
        for name in &names {
            for group in lists::groups(name).map_err(|why| Fault::entry("resources", name, why))? {
                let of_group = exceptions("resources", &group.exceptions)?;
                let both = of_group.into_iter().chain(of_rule.clone()).collect();
                self.push(index, parse("resources", &group.resources)?, both);
                listed.push(group);
            }
        }
        Ok(listed)
    }

    fn push(&mut self, rule: usize, patterns: Vec<Pattern>, exceptions: Vec<Exceptions>) {
        let (floating, fixed): (Vec<_>, Vec<_>) = patterns.into_iter().partition(|it| it.floats);
        for (floats, patterns) in [(true, floating), (false, fixed)] {
            if !patterns.is_empty() {
                self.0.push(Clause { rule, patterns, floats, exceptions: exceptions.clone() });
            }
        }
    }

    /// Patterns that are each well formed can fail only by their size, so the error comes with the
    /// index of the rule that has the largest.
    pub(crate) fn compile(self) -> Result<Resources, (usize, Fault)> {
        let clauses = self.0;
        let set = |regex: fn(&[Pattern]) -> String| {
            RegexSet::new(clauses.iter().map(|clause| regex(&clause.patterns))).map_err(|error| {
                let size = |it: &&Clause| it.patterns.iter().map(Pattern::size).sum::<usize>();
                let largest = clauses.iter().max_by_key(size).map_or(0, |clause| clause.rule);
                (largest, too_large("resources", &error))
            })
        };
        Ok(Resources { covers: set(pattern::covering)?, touches: set(pattern::touching)?, clauses })
    }
}

/// Each set has one expression for each clause, in the same order.
#[derive(Debug)]
pub(crate) struct Resources {
    clauses: Vec<Clause>,
    covers: RegexSet,
    touches: RegexSet,
}

impl Resources {
    /// The indexes of the rules whose resources `request` runs into, in order, perhaps repeated.
    pub(crate) fn rules_met(
        &self,
        request: &AuthorizationRequest<'_>,
    ) -> impl Iterator<Item = usize> {
        let spelling = pattern::spelling(request.resource);
        let matched = match request.extent {
            Extent::Exact | Extent::EachEntry => self.covers.matches(&spelling),
            Extent::Subtree => self.touches.matches(&spelling),
        };
        matched.into_iter().filter_map(move |index| {
            let clause = self.clauses.get(index)?;
            // A folder that is refused wherever it lies, as `.ssh` is, is not opened by a name
            // that is spared wherever it lies, as `node_modules` is.
            let is_sealed =
                |folder: &str| clause.floats && self.covers.matches(folder).matched(index);
            let spared = clause.exceptions.iter().any(|it| it.spare(request, &spelling, is_sealed));
            (!spared).then_some(clause.rule)
        })
    }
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

fn too_large(key: &'static str, error: &regex::Error) -> Fault {
    Fault::key(key, format_args!("use fewer or shorter patterns: {error}"))
}
