//! Reading folders, in memory that does not grow with them.

use std::ffi::{OsStr, OsString};
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use cap_std::fs::Dir;
use globset::{GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::Deserialize;
use sharedos_ports::limits::MAX_PATH_SEGMENTS;
use sharedos_ports::{Action, HandlerError, ResourcePath, ResourceRef, Segment};

use crate::error::{At, Problem, Result};
use crate::ignored::Ignored;
use crate::journal::DraftKind;
use crate::path::{is_staging, shown};
use crate::skipped::{Reason, Skipped};
use crate::tree::{Kind, Name, Tree};

/// A folder with more entries than this is sorted a batch at a time.
const BATCH: usize = 8192;

/// One entry of a folder.
pub(crate) enum DirEntry {
    Named(ResourceRef, Kind),
    /// No path can name it, so no rule can judge it.
    Unnameable(OsString),
}

/// Reports an entry of `folder` that no path can name as skipped. It stays unreported if policy
/// hides the closest valid path.
pub(crate) fn skip_unnameable(
    skipped: &mut Skipped,
    folder: &ResourceRef,
    name: &OsStr,
    may_see: impl Fn(&ResourceRef) -> bool,
) {
    let is_too_deep = folder.path.len() == MAX_PATH_SEGMENTS;
    let nearest_name = name.to_string_lossy().replace(|c: char| c.is_control() || c == '\\', "");
    let above = folder.path.iter().map(Segment::as_str).take(MAX_PATH_SEGMENTS - 1);
    let is_hidden = ResourcePath::new(above.chain([nearest_name.as_str()]))
        .is_ok_and(|path| !may_see(&ResourceRef { path, ..folder.clone() }));
    if !is_hidden {
        let reason = if is_too_deep { Reason::TooDeep } else { Reason::Unnameable };
        skipped.add(reason, &folder.path);
    }
}

/// The entries of `folder`, which is the resource `at`.
pub(crate) fn entries<'a>(
    tree: &'a Tree,
    folder: &Dir,
    at: &'a ResourceRef,
) -> Result<impl Iterator<Item = io::Result<DirEntry>> + use<'a>> {
    let mut unread = folder.entries().at(&at.path)?;
    let drafts = tree.drafts_in(&at.path);
    let mut drafted = drafts.into_iter().flatten().filter_map(|(name, draft)| {
        let kind = match draft.kind {
            DraftKind::File => Kind::File,
            DraftKind::Link => Kind::Link,
            DraftKind::Folder => Kind::Folder,
            DraftKind::Absence => return None,
        };
        Some((OsString::from(name), kind))
    });
    let is_left_out =
        move |name: &str| is_staging(name) || drafts.is_some_and(|it| it.contains_key(name));
    let mut batch = Vec::new();
    let mut next = move || {
        tree.check_cancelled()?;
        if batch.is_empty() {
            batch.extend(&mut drafted);
            while batch.len() < BATCH
                && let Some(entry) = unread.next().transpose()?
            {
                let name = entry.file_name();
                let mut kind = Kind::from(entry.file_type()?);
                if kind == Kind::Other {
                    // Some file systems do not say in a listing.
                    kind = entry.metadata().map_or(kind, |found| found.file_type().into());
                }
                if !name.to_str().is_some_and(is_left_out) {
                    batch.push((name, kind));
                }
            }
            batch.sort_unstable_by(|a, b| b.cmp(a));
        }
        let Some((name, kind)) = batch.pop() else { return Ok(None) };
        Ok(Some(match name.to_str().and_then(|name| at.join(name).ok()) {
            Some(resource) => DirEntry::Named(resource, kind),
            None => DirEntry::Unnameable(name),
        }))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// Does `act` to everything below `folder`, deepest first. It stops at the first entry that
/// `allows` refuses.
pub(crate) fn for_each_below(
    tree: &Tree,
    folder: &Dir,
    at: &ResourceRef,
    allows: &dyn Fn(&ResourceRef) -> bool,
    act: &dyn Fn(Name<'_>, Kind) -> Result<()>,
) -> Result<()> {
    for entry in entries(tree, folder, at)? {
        let DirEntry::Named(resource, kind) = entry? else {
            return Err(Problem::UNNAMEABLE.at(&at.path));
        };
        if !allows(&resource) {
            return Err(HandlerError::EntryRefused);
        }
        let name = tree.name(folder, &resource.path);
        if kind == Kind::Folder {
            for_each_below(tree, &name.open_folder()?, &resource, allows, act)?;
        }
        act(name, kind)?;
    }
    Ok(())
}

/// Which entries a search looks at, and how many results it gives.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Selection {
    /// Only names that match, such as `*.rs`. With a `/`, it matches the path below `path`.
    #[schemars(length(max = 1024))]
    glob: Option<String>,
    /// Also look in `.git` and in what `.gitignore` ignores.
    #[serde(default)]
    include_ignored: bool,
    /// The most results to give; 100 by default.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
}

impl Selection {
    pub(crate) fn limit(&self) -> usize {
        self.limit.unwrap_or(100)
    }

    fn matcher(&self) -> Result<Option<GlobSet>> {
        let compiled = self.glob.as_deref().map(|glob| {
            let anywhere = if glob.contains('/') { "" } else { "**/" };
            let glob = format!("{anywhere}{}", glob.trim_start_matches("./"));
            // A lone `GlobMatcher` panics on a glob that nests too deeply.
            GlobSet::new([GlobBuilder::new(&glob).literal_separator(true).build()?])
        });
        let invalid = |error: globset::Error| HandlerError::invalid_arguments(error.to_string());
        compiled.transpose().map_err(invalid)
    }

    /// Shows `visit` the file `top`, or each selected entry below the folder `top`, for which the
    /// guard allows `action`. Returns what was left out, by the walk or by `visit`.
    ///
    /// A visit raises no label, so pass each entry that the result reveals to `call.found`.
    pub(crate) fn walk(
        &self,
        tree: &Tree,
        top: &ResourceRef,
        action: &Action,
        mut visit: impl FnMut(&Selected, &mut Skipped) -> ControlFlow<()>,
    ) -> Result<Skipped> {
        let mut walk = Walk {
            tree,
            action,
            top: &top.path,
            glob: self.matcher()?,
            ignored: (!self.include_ignored).then(Ignored::default),
            skipped: Skipped::default(),
        };
        let location = tree.descend(&top.path, |above| {
            walk.enter_folder_of(above);
            Ok(())
        })?;
        let name = location.name();
        if !name.metadata()?.is_dir() {
            name.require_file()?;
            let folder = Arc::new(name.parent.try_clone()?);
            let file = Selected { folder, resource: top.clone(), kind: Kind::File };
            let _: ControlFlow<()> = visit(&file, &mut walk.skipped);
            return Ok(walk.skipped);
        }
        walk.enter_folder_of(name);
        let _: ControlFlow<()> = walk.folder(name.open_folder()?, top, &mut visit)?;
        Ok(walk.skipped)
    }
}

/// An entry that a search may look at, and the open folder that holds it.
#[derive(Clone)]
pub(crate) struct Selected {
    pub(crate) folder: Arc<Dir>,
    pub(crate) resource: ResourceRef,
    pub(crate) kind: Kind,
}

impl Selected {
    pub(crate) fn name<'a>(&'a self, tree: &'a Tree) -> Name<'a> {
        tree.name(&self.folder, &self.resource.path)
    }
}

struct Walk<'a> {
    tree: &'a Tree,
    action: &'a Action,
    top: &'a [Segment],
    glob: Option<GlobSet>,
    ignored: Option<Ignored>,
    skipped: Skipped,
}

impl Walk<'_> {
    fn enter(&mut self, folder: &Dir, path: &[Segment]) {
        if let Some(ignored) = &mut self.ignored {
            ignored.enter(self.tree, folder, path);
        }
    }

    fn enter_folder_of(&mut self, name: Name<'_>) {
        if let Some((_, folder)) = name.path.split_last() {
            self.enter(name.parent, folder);
        }
    }

    /// The recursion is as deep as a path is long, which the protocol bounds.
    fn folder(
        &mut self,
        folder: Dir,
        at: &ResourceRef,
        visit: &mut impl FnMut(&Selected, &mut Skipped) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        let folder = Arc::new(folder);
        self.enter(&folder, &at.path);
        for entry in entries(self.tree, &folder, at)? {
            let (resource, kind) = match entry? {
                DirEntry::Named(resource, kind) => (resource, kind),
                DirEntry::Unnameable(name) => {
                    let may_see = |entry: &ResourceRef| self.tree.call.could(self.action, entry);
                    skip_unnameable(&mut self.skipped, at, &name, may_see);
                    continue;
                }
            };
            let entry = Selected { folder: Arc::clone(&folder), resource, kind };
            let name = entry.name(self.tree);
            let selected = self.selects(name.path);
            let may_hold_more = matches!(kind, Kind::Folder | Kind::Link);
            // The guard comes first, so that nothing that it refuses is reported as skipped.
            if !(selected || may_hold_more)
                || !self.tree.call.may_search(self.action, &entry.resource)
            {
                continue;
            }
            if self.ignored.as_ref().is_some_and(|ignored| ignored.hides(name.path, kind)) {
                self.skipped.add(Reason::Ignored, name.path);
                continue;
            }
            if kind == Kind::Link {
                self.skipped.add(Reason::Link, name.path);
            }
            if selected && visit(&entry, &mut self.skipped).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            if kind == Kind::Folder {
                match name
                    .open_folder()
                    .and_then(|inner| self.folder(inner, &entry.resource, visit))
                {
                    Ok(ControlFlow::Break(())) => return Ok(ControlFlow::Break(())),
                    Ok(ControlFlow::Continue(())) => {}
                    Err(_) => self.skipped.add(Reason::Unreadable, name.path),
                }
                self.ignored.iter_mut().for_each(|ignored| ignored.leave(name.path.len()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn selects(&self, path: &[Segment]) -> bool {
        let below = path.get(self.top.len()..).unwrap_or_default();
        self.glob.as_ref().is_none_or(|glob| glob.is_match(shown(below)))
    }
}
