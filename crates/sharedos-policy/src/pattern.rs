//! Resource patterns, as regular expressions over a resource's haystack.
//!
//! The haystack is the folded namespace, a tab, and each folded segment followed by a slash.
//! An expression is anchored at the start only, and so covers what lies below its match.

use std::collections::{BTreeMap, BTreeSet};

use sharedos_ports::{Namespace, PortError, ResourcePath, ResourceRef};

use crate::conditions::literal_name;
use crate::fold::{folded, push_folded};
use crate::glob;

/// Lazy, so that what follows is found as near the root as it can be.
const ANY_DEPTH: &str = "(?:[^/]*/)*?";

pub(crate) fn haystack(resource: &ResourceRef) -> String {
    let mut haystack = String::with_capacity(128);
    push_folded(&mut haystack, resource.namespace.as_str());
    haystack.push('\t');
    for segment in resource.path.iter() {
        push_folded(&mut haystack, segment.as_str());
        haystack.push('/');
    }
    haystack
}

/// A parsed pattern. `prefix` followed by `rest` matches the resources at or below a match.
#[derive(Debug, Clone, Default)]
pub(crate) struct Pattern {
    /// The namespace, and a leading `**`.
    prefix: String,
    rest: String,
    /// Matches those resources too that could have a match below them.
    touches: String,
    /// The offsets in `rest` at which a segment ends and the pattern goes on.
    breaks: Vec<usize>,
    /// Whether it has a name after `**`, which it then matches at any depth.
    pub(crate) is_unanchored: bool,
    /// Whether it ends in `**`, or spells out its path with no `*` or `?`.
    names_contents: bool,
}

impl Pattern {
    pub(crate) fn parse(text: &str) -> Result<Self, PortError> {
        let (namespace, path) =
            text.split_once(":/").ok_or("write NAMESPACE:/PATTERN, such as files:/**/.env")?;
        if path.contains(":/") {
            return Err(
                "write one pattern to an entry, with a path from the namespace's root".into()
            );
        }
        let has_wildcard = path.contains(['*', '?']);
        let namespace: Namespace = literal_name(namespace)?;
        let path = ResourcePath::new(path.split('/').filter(|part| !matches!(*part, "" | ".")))?;

        let root = format!("{}\t", regex::escape(&folded(namespace.as_str())));
        let mut pattern = Self { prefix: root.clone(), touches: root, ..Self::default() };
        let mut after_any_depth = false;
        for segment in path.iter().map(|segment| segment.as_str()) {
            if segment.trim() != segment {
                return Err("remove the space next to the slash, or write `[ ]` to mean it".into());
            }
            if !pattern.rest.is_empty() {
                pattern.breaks.push(pattern.rest.len());
            }
            if segment == "**" {
                after_any_depth = true;
                pattern.names_contents = true;
                if pattern.rest.is_empty() {
                    pattern.prefix.push_str(ANY_DEPTH);
                } else {
                    pattern.rest.push_str(ANY_DEPTH);
                }
                continue;
            }
            let name = glob::to_regex(&folded(segment))?;
            pattern.rest.extend([&name, "/"]);
            pattern.names_contents = false;
            if after_any_depth {
                // Once a path has reached a `**`, the rest of the pattern can always lie below it.
                pattern.is_unanchored = true;
            } else {
                pattern.touches.extend(["(?:", &name, "/|$)"]);
            }
        }
        pattern.names_contents |= !has_wildcard;
        Ok(pattern)
    }

    /// Every resource.
    pub(crate) fn everything() -> Self {
        Self::default()
    }

    /// Converts the pattern to an exception. Anyone can give a folder a name that fits a wildcard,
    /// so what such a folder holds is left out unless the pattern asks for it.
    pub(crate) fn into_exception(mut self) -> Self {
        if !self.names_contents {
            self.rest.push('$');
        }
        self
    }

    /// Matches the resources at or below a match.
    pub(crate) fn regex(&self) -> String {
        format!("^{}{}", self.prefix, self.rest)
    }

    /// What it looks for at any depth, if it begins with `**`.
    pub(crate) fn at_any_depth(&self) -> Option<&str> {
        self.prefix.ends_with(ANY_DEPTH).then_some(&self.rest)
    }
}

/// One expression for each prefix that `patterns` have, which captures that prefix.
///
/// Sharing the prefix keeps the automaton small, however many names are sought at any depth.
pub(crate) fn covering_by_prefix(patterns: &[Pattern]) -> Vec<String> {
    let mut by_prefix: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for pattern in patterns {
        by_prefix.entry(&pattern.prefix).or_default().push(&pattern.rest);
    }
    by_prefix.iter().map(|(prefix, rests)| format!("^({prefix})(?:{})", rests.join("|"))).collect()
}

/// Matches the resources at or below a match of any of `patterns`.
pub(crate) fn covering(patterns: &[Pattern]) -> String {
    covering_by_prefix(patterns).join("|")
}

/// Matches those, and the resources that could have a match below them.
pub(crate) fn touching(patterns: &[Pattern]) -> String {
    let distinct: BTreeSet<&str> = patterns.iter().map(|it| it.touches.as_str()).collect();
    format!("^(?:{})", Vec::from_iter(distinct).join("|"))
}

/// Matches the folders above a match. A link in place of one would move the match to a path that
/// the pattern misses, unless the rest of the pattern is `refused_anywhere`.
pub(crate) fn ancestors(patterns: &[Pattern], refused_anywhere: &BTreeSet<&str>) -> Option<String> {
    let mut ancestors = BTreeSet::new();
    for pattern in patterns {
        let halves = pattern.breaks.iter().filter_map(|at| pattern.rest.split_at_checked(*at));
        for (ancestor, _) in halves.filter(|(_, rest)| !refused_anywhere.contains(rest)) {
            ancestors.insert(format!("{}{ancestor}", pattern.prefix));
        }
    }
    (!ancestors.is_empty()).then(|| format!("^(?:{})$", Vec::from_iter(ancestors).join("|")))
}
