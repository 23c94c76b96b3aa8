//! Resource patterns, all matched in one pass.
//!
//! A resource is spelt as its folded namespace, a tab, and each folded segment followed by a slash.
//! A pattern is anchored at the start only, and so covers what lies below its match.

use regex::{RegexSet, SetMatches};
use sharedos_ports::{Extent, Namespace, PortError, ResourcePath, ResourceRef};

use crate::conditions::plain;
use crate::fold::{folded, push_folded};
use crate::glob;

/// Some resources, as two regular expressions over their spelling.
#[derive(Debug)]
pub(crate) struct Pattern {
    /// Resources at or below a match.
    covers: String,
    /// Those, and resources that could have a match below them.
    touches: String,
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
        let namespace: Namespace = plain(namespace)?;
        let path = ResourcePath::new(path.split('/').filter(|part| !matches!(*part, "" | ".")))?;

        let mut covers = format!("{}\t", regex::escape(&folded(namespace.as_str())));
        let mut touches = covers.clone();
        let mut any_depth = false;
        for segment in path.iter().map(|segment| segment.as_str()) {
            if segment.trim() != segment {
                return Err("remove the space next to the slash, or write `[ ]` to mean it".into());
            }
            if segment == "**" {
                any_depth = true;
                covers.push_str("(?:[^/]*/)*");
                continue;
            }
            let name = glob::to_regex(&folded(segment))?;
            covers.extend([&name, "/"]);
            // Once a path has reached a `**`, the rest of the pattern can always lie below it.
            if !any_depth {
                touches.extend(["(?:", &name, "/|$)"]);
            }
        }
        Ok(Self { covers, touches })
    }

    /// Every resource.
    pub(crate) fn everything() -> Self {
        Self { covers: String::new(), touches: String::new() }
    }

    /// What any of `patterns` matches.
    pub(crate) fn union(patterns: Vec<Self>) -> Self {
        let (covers, touches): (Vec<_>, Vec<_>) =
            patterns.into_iter().map(|pattern| (pattern.covers, pattern.touches)).unzip();
        Self { covers: covers.join("|"), touches: touches.join("|") }
    }

    /// A measure of what it costs to compile.
    pub(crate) fn size(&self) -> usize {
        self.covers.len()
    }
}

#[derive(Debug)]
pub(crate) struct PatternSet {
    covers: RegexSet,
    touches: RegexSet,
}

impl PatternSet {
    pub(crate) fn new(patterns: &[Pattern]) -> Result<Self, regex::Error> {
        let set = |regex: fn(&Pattern) -> &str| {
            RegexSet::new(patterns.iter().map(|pattern| format!("^(?:{})", regex(pattern))))
        };
        Ok(Self { covers: set(|p| &p.covers)?, touches: set(|p| &p.touches)? })
    }

    /// The positions of the patterns that a request runs into.
    pub(crate) fn matches(&self, resource: &ResourceRef, extent: Extent) -> SetMatches {
        let mut spelling = String::with_capacity(128);
        push_folded(&mut spelling, resource.namespace.as_str());
        spelling.push('\t');
        for segment in resource.path.iter() {
            push_folded(&mut spelling, segment.as_str());
            spelling.push('/');
        }
        match extent {
            Extent::Exact | Extent::EachEntry => self.covers.matches(&spelling),
            Extent::Subtree => self.touches.matches(&spelling),
        }
    }
}
