//! Further names by which a resource is judged.

use std::collections::BTreeMap;

use sharedos_ports::{Action, AuthorizationRequest, Extent, ResourceRef, Segment};

use crate::pattern::haystack;

/// The actions on files that change nothing.
const LOOKING: [&str; 5] = ["read", "grep", "search", "list", "stat"];

/// Has the rules judge a resource by another name as well as by its own, as the target of a link
/// should be judged by the link's name. So it never allows anything.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Alias {
    /// What a request is about.
    pub resource: ResourceRef,
    /// What the rules also take that for.
    pub name: ResourceRef,
    /// For which requests they do.
    pub kind: AliasKind,
    /// Whether the path of `resource` counts from every folder, as if it began with `**`.
    pub at_any_depth: bool,
}

/// How a resource stands to the name of its [`Alias`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum AliasKind {
    /// The name leads to it. Every request at or below it is judged by both.
    Target,
    /// The same, for changes alone.
    Changes,
    /// It is a folder on the way from the name to its target. Making it a link is judged by both.
    OnTheWay,
    /// It is a link on that way, the name's own included. Changing it is judged as making it would be.
    Link,
    /// It holds a copy of the named file. Reading anything in it raises that file's labels.
    HoldsCopy,
}

/// Aliases by the haystack of their resource.
#[derive(Debug, Clone, Default)]
pub(crate) struct Aliases {
    from_the_root: BTreeMap<String, Vec<Alias>>,
    at_any_depth: BTreeMap<String, Vec<Alias>>,
}

impl Aliases {
    pub(crate) fn add(&mut self, alias: Alias) {
        let all = if alias.at_any_depth { &mut self.at_any_depth } else { &mut self.from_the_root };
        all.entry(haystack(&alias.resource)).or_default().push(alias);
    }

    /// What the deny rules also judge when they judge `request`.
    pub(crate) fn for_rules(&self, request: &AuthorizationRequest<'_>) -> Vec<Renamed> {
        self.renamed(request, false)
    }

    /// The same for labels.
    pub(crate) fn for_labels(&self, request: &AuthorizationRequest<'_>) -> Vec<Renamed> {
        self.renamed(request, true)
    }

    fn renamed(&self, request: &AuthorizationRequest<'_>, with_copies: bool) -> Vec<Renamed> {
        if self.from_the_root.is_empty() && self.at_any_depth.is_empty() {
            return Vec::new();
        }
        let (action, path) = (request.action, &request.resource.path);
        let is_change = !LOOKING.contains(&action.as_str());
        let rename = |(depth, alias): (usize, &Alias)| {
            let below = path.get(depth + alias.resource.path.len()..).unwrap_or_default();
            let mut renamed = Renamed {
                name: alias.name.clone(),
                action: action.clone(),
                is_link: request.is_link,
            };
            let applies = match alias.kind {
                AliasKind::Target => true,
                AliasKind::Changes => is_change,
                AliasKind::OnTheWay => request.is_link && below.is_empty(),
                AliasKind::Link => is_change && below.is_empty(),
                AliasKind::HoldsCopy => {
                    with_copies && matches!(action.as_str(), "read" | "grep" | "*")
                }
            };
            match alias.kind {
                AliasKind::Target | AliasKind::Changes => renamed.name = joined(&alias.name, below),
                // Whoever decides where a name leads can do anything to what it names.
                AliasKind::OnTheWay | AliasKind::Link => {
                    (renamed.action, renamed.is_link) = (Action::ANY, true)
                }
                AliasKind::HoldsCopy => {}
            }
            applies.then_some(renamed)
        };
        let haystack = haystack(request.resource);
        let mut touched =
            Vec::from_iter(self.touched_by(&haystack, request.extent).map(|it| (0, it)));
        // Most requests only look, and most aliases at any depth are about changes.
        let may_apply = |it: &Alias| {
            is_change
                || request.is_link
                || matches!(it.kind, AliasKind::Target | AliasKind::HoldsCopy)
        };
        if self.at_any_depth.values().flatten().any(may_apply) {
            touched.extend(self.touched_at_any_depth(&haystack, request.extent));
        }
        touched.into_iter().filter_map(rename).collect()
    }

    /// Each comes with the number of folders above its path. A subtree may hold any of them.
    fn touched_at_any_depth(&self, haystack: &str, extent: Extent) -> Vec<(usize, &Alias)> {
        let Some((namespace, path)) = haystack.split_once('\t') else { return Vec::new() };
        let names = Vec::from_iter(path.split_inclusive('/'));
        let mut touched = Vec::new();
        for (key, aliases) in &self.at_any_depth {
            let Some((_, wanted)) = key.split_once('\t').filter(|it| it.0 == namespace) else {
                continue;
            };
            let mut rest = path;
            for (depth, name) in names.iter().enumerate() {
                if rest.starts_with(wanted) {
                    touched.extend(aliases.iter().map(|alias| (depth, alias)));
                }
                rest = rest.get(name.len()..).unwrap_or_default();
            }
            if extent == Extent::Subtree {
                touched.extend(aliases.iter().map(|alias| (names.len(), alias)));
            }
        }
        touched
    }

    /// The aliases at or above a resource and, for a subtree, those in it.
    fn touched_by(&self, haystack: &str, extent: Extent) -> impl Iterator<Item = &Alias> {
        let prefixes = haystack.match_indices('/').filter_map(|(end, _)| haystack.get(..=end));
        let above = prefixes.filter_map(|prefix| self.from_the_root.get(prefix));
        let from_here =
            (extent == Extent::Subtree).then(|| self.from_the_root.range(haystack.to_owned()..));
        let below = from_here.into_iter().flatten();
        let below = below.take_while(move |(key, _)| key.starts_with(haystack));
        above.chain(below.map(|(_, aliases)| aliases)).flatten()
    }
}

/// A path that would be too long is cut short, which keeps it below each folder that a rule covers.
fn joined(name: &ResourceRef, below: &[Segment]) -> ResourceRef {
    let longer = |name: ResourceRef, segment: &Segment| name.join(segment.as_str()).unwrap_or(name);
    below.iter().fold(name.clone(), longer)
}

/// What a request amounts to under an alias.
pub(crate) struct Renamed {
    pub(crate) name: ResourceRef,
    action: Action,
    is_link: bool,
}

impl Renamed {
    pub(crate) fn request<'a>(
        &'a self,
        real: &AuthorizationRequest<'a>,
    ) -> AuthorizationRequest<'a> {
        let mut request = *real;
        request.resource = &self.name;
        request.action = &self.action;
        request.is_link = self.is_link;
        request
    }
}
