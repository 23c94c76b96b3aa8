//! The keys `resources` and `except_resources`, of all rules together.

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
            self.push(index, vec![Pattern::everything()], of_rule.into_iter().collect())?;
            return Ok(Vec::new());
        };
        if entries.is_empty() {
            return Err(Fault::empty_list("resources"));
        }

        let (names, written): (Vec<_>, Vec<_>) =
            entries.iter().cloned().partition(|entry| lists::is_name(entry));
        self.push(index, parse("resources", &written)?, of_rule.iter().cloned().collect())?;

        let mut listed = Vec::new();
        for name in &names {
            for group in lists::groups(name).map_err(|why| Fault::entry("resources", name, why))? {
                let of_group = exceptions("resources", &group.exceptions)?;
                let both = of_group.into_iter().chain(of_rule.clone()).collect();
                self.push(index, parse("resources", &group.resources)?, both)?;
                listed.push(group);
            }
        }
        Ok(listed)
    }

    fn push(
        &mut self,
        rule: usize,
        patterns: Vec<Pattern>,
        exceptions: Vec<Exceptions>,
    ) -> Result<(), Fault> {
        let expression = |regex| Expression::new(regex).map_err(|why| too_large("resources", &why));
        let (floating, fixed): (Vec<_>, Vec<_>) = patterns.into_iter().partition(|it| it.floats);
        for (floats, patterns) in [(true, floating), (false, fixed)] {
            if !patterns.is_empty() {
                let covers = expression(pattern::covering(&patterns))?;
                let touches = expression(pattern::touching(&patterns))?;
                let exceptions = exceptions.clone();
                let index = self.clauses.len();
                self.patterns.extend(patterns.iter().map(|pattern| (index, pattern.regex())));
                self.clauses.push(Clause { rule, floats, covers, touches, exceptions });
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
}

impl Clause {
    fn is_met(&self, request: &AuthorizationRequest<'_>, spelling: &str) -> bool {
        let matches = |it: &Expression, text: &str| it.regex().is_none_or(|it| it.is_match(text));
        let refuses = if request.extent == Extent::Subtree { &self.touches } else { &self.covers };
        // A folder that is refused wherever it lies, as `.ssh` is, is not opened by a name
        // that is spared wherever it lies, as `node_modules` is.
        let is_sealed = |folder: &str| self.floats && matches(&self.covers, folder);
        matches(refuses, spelling)
            && !self.exceptions.iter().any(|it| it.spare(request, spelling, is_sealed))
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

fn too_large(key: &'static str, error: &impl std::error::Error) -> Fault {
    Fault::key(key, format_args!("use fewer or shorter patterns: {error}"))
}
