//! Finding the few clauses that a resource could match, in a time that does not grow with the rest.
//!
//! Nearly every pattern has some text that each of its matches must hold. One pass over a resource
//! looks for all such keywords, and only the patterns of those that it finds are tried.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use aho_corasick::{AhoCorasick, BuildError};
use regex_syntax::hir::{Hir, HirKind};

/// Words of which every match holds at least one.
type AnyOf = Vec<Box<[u8]>>;

#[derive(Debug)]
pub(crate) struct Prefilter {
    finder: AhoCorasick,
    /// For each keyword, the clauses that it selects.
    clauses: Vec<Vec<usize>>,
    /// The clauses that have a pattern with no keyword, which are always tried.
    unconditional: Vec<usize>,
}

impl Prefilter {
    /// Takes the expression of each pattern, with the index of its clause.
    pub(crate) fn new(patterns: impl Iterator<Item = (usize, String)>) -> Result<Self, BuildError> {
        let choices_of =
            |regex: &str| regex_syntax::parse(regex).map_or(Vec::new(), |it| choices(&it));
        let patterns: Vec<_> =
            patterns.map(|(clause, regex)| (clause, choices_of(&regex))).collect();
        let mut uses = HashMap::<&[u8], usize>::new();
        for word in patterns.iter().flat_map(|(_, choices)| choices).flatten() {
            *uses.entry(word).or_default() += 1;
        }

        // A word that many patterns share, such as their folder, would rule out few of them.
        let commonness = |choice: &&AnyOf| {
            (choice.iter().map(|word| uses.get(&**word)).max(), Reverse(shortest(choice)))
        };
        let mut by_word = BTreeMap::<&[u8], Vec<usize>>::new();
        let mut unconditional = Vec::new();
        for (clause, choices) in &patterns {
            match choices.iter().min_by_key(commonness) {
                Some(words) => {
                    words.iter().for_each(|word| by_word.entry(word).or_default().push(*clause))
                }
                None => unconditional.push(*clause),
            }
        }
        let finder = AhoCorasick::new(by_word.keys())?;
        Ok(Self { finder, clauses: by_word.into_values().collect(), unconditional })
    }

    /// The indexes of the clauses that may match `haystack`, in order. No other does.
    pub(crate) fn candidates(&self, haystack: &str) -> Vec<usize> {
        let found = self.finder.find_overlapping_iter(haystack).map(|it| it.pattern().as_usize());
        let words = distinct(found.collect());
        let clauses = words.iter().filter_map(|word| self.clauses.get(*word)).flatten();
        distinct(clauses.chain(&self.unconditional).copied().collect())
    }
}

fn distinct(mut numbers: Vec<usize>) -> Vec<usize> {
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

fn shortest(choice: &AnyOf) -> usize {
    choice.iter().map(|word| word.len()).min().unwrap_or(0)
}

/// Each choice that holds for all matches of `pattern`.
fn choices(pattern: &Hir) -> Vec<AnyOf> {
    match pattern.kind() {
        HirKind::Literal(word) => vec![vec![word.0.clone()]],
        HirKind::Concat(parts) => parts.iter().flat_map(choices).collect(),
        HirKind::Alternation(branches) => {
            let longest = |branch| choices(branch).into_iter().max_by_key(shortest);
            let of_each: Option<Vec<_>> = branches.iter().map(longest).collect();
            of_each.map(|choices| choices.concat()).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use regex::Regex;

    use super::*;
    use crate::pattern::Pattern;

    fn prefilter(regexes: &[String]) -> Prefilter {
        Prefilter::new(regexes.iter().cloned().enumerate()).unwrap()
    }

    #[test]
    fn patterns_that_share_a_folder_are_told_apart() {
        let regex = |n| Pattern::parse(&format!("files:/src/generated/**/*.e{n}")).unwrap().regex();
        let prefilter = prefilter(&Vec::from_iter((0..100).map(regex)));
        assert_eq!(prefilter.candidates("files\tsrc/generated/a.e42/"), [42]);
        assert_eq!(prefilter.candidates("files\tsrc/generated/a.rs/"), [0; 0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(19),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_pattern_that_matches_is_left_out(
            globs in prop::collection::vec(r"(/(\*\*|(a|b|é|\*|\?|\[ab\]|\[!a\]|\{a,bb\}|\{,b\}|\{a\*,\?\}){1,3})){0,3}", 1..6),
            paths in prop::collection::vec("([abé]{1,3}/){0,4}", 20),
        ) {
            let patterns = globs.iter().filter_map(|glob| Pattern::parse(&format!("f:/{glob}")).ok());
            let regexes: Vec<_> = patterns.map(|pattern| pattern.regex()).collect();
            let prefilter = prefilter(&regexes);
            for (index, regex) in regexes.iter().enumerate() {
                let regex = Regex::new(regex).unwrap();
                for haystack in paths.iter().map(|path| format!("f\t{path}")) {
                    let is_candidate = prefilter.candidates(&haystack).contains(&index);
                    prop_assert!(is_candidate || !regex.is_match(&haystack), "{regex} on {haystack}");
                }
            }
        }
    }
}
