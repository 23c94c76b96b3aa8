//! Reading folders, in memory that does not grow with them.

use std::io;
use std::ops::ControlFlow;

use cap_std::fs::Dir;
use globset::{GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::Deserialize;
use sharedos_ports::{Action, HandlerError, ResourceRef, Segment};

use crate::error::{At, Problem, Result};
use crate::ignored::Ignored;
use crate::path::shown;
use crate::tree::{Kind, Name, Tree};
use crate::write::is_staging;

/// A folder with more entries than this is sorted a batch at a time.
const BATCH: usize = 8192;

/// One entry of a folder.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    /// `None` if no path can name it, so that no rule can judge it.
    pub(crate) resource: Option<ResourceRef>,
    pub(crate) kind: Kind,
}

/// The entries of `folder`, which is the resource `at`.
pub(crate) fn entries<'a>(
    tree: &'a Tree,
    folder: &Dir,
    at: &'a ResourceRef,
) -> Result<impl Iterator<Item = io::Result<Entry>> + use<'a>> {
    let mut unread = folder.entries().at(&at.path)?;
    let mut batch = Vec::new();
    let mut next = move || {
        tree.proceed()?;
        if batch.is_empty() {
            while batch.len() < BATCH
                && let Some(entry) = unread.next().transpose()?
            {
                let (name, mut kind) = (entry.file_name(), Kind::from(entry.file_type()?));
                if kind == Kind::Other {
                    // Some file systems do not say in a listing.
                    kind = entry.metadata().map_or(kind, |found| found.file_type().into());
                }
                if !name.to_str().is_some_and(is_staging) {
                    batch.push((name, kind));
                }
            }
            batch.sort_unstable_by(|a, b| b.cmp(a));
        }
        Ok(batch.pop().map(|(name, kind)| Entry {
            resource: name.to_str().and_then(|name| at.join(name).ok()),
            kind,
        }))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// Does `act` to everything below `folder`, deepest first, and counts it. It stops at the first
/// entry for which the guard refuses `action`.
pub(crate) fn sweep(
    tree: &Tree,
    folder: &Dir,
    at: &ResourceRef,
    action: &Action,
    act: &dyn Fn(Name<'_>, Kind) -> Result<()>,
) -> Result<u64> {
    let mut count = 0;
    for entry in entries(tree, folder, at)? {
        let Entry { resource, kind } = entry?;
        let resource = resource.ok_or_else(|| Problem::UNNAMEABLE.at(&at.path))?;
        if !tree.call.allows(action, &resource) {
            return Err(HandlerError::EntryRefused);
        }
        let name = tree.name(folder, &resource.path);
        if kind == Kind::Folder {
            count += sweep(tree, &name.open_folder()?, &resource, action, act)?;
        }
        act(name, kind)?;
        count += 1;
    }
    Ok(count)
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
    /// guard allows `action`. Returns how many allowed folders could not be read.
    pub(crate) fn walk(
        &self,
        tree: &Tree,
        top: &ResourceRef,
        action: &Action,
        mut visit: impl FnMut(Name<'_>, Kind) -> ControlFlow<()>,
    ) -> Result<u64> {
        let mut walk = Walk {
            tree,
            action,
            top: &top.path,
            glob: self.matcher()?,
            ignored: (!self.include_ignored).then(Ignored::default),
            unreadable: 0,
        };
        let place = tree.descend(&top.path, |above| {
            walk.enter(above.parent, above.path.len() - 1);
            Ok(())
        })?;
        let name = place.name();
        if !name.metadata()?.is_dir() {
            name.require_file()?;
            let _: ControlFlow<()> = visit(name, Kind::File);
            return Ok(0);
        }
        if let Some(depth) = top.path.len().checked_sub(1) {
            walk.enter(name.parent, depth);
        }
        let _: ControlFlow<()> = walk.folder(&name.open_folder()?, top, &mut visit)?;
        Ok(walk.unreadable)
    }
}

struct Walk<'a> {
    tree: &'a Tree,
    action: &'a Action,
    top: &'a [Segment],
    glob: Option<GlobSet>,
    ignored: Option<Ignored>,
    unreadable: u64,
}

impl Walk<'_> {
    fn enter(&mut self, folder: &Dir, depth: usize) {
        self.ignored.iter_mut().for_each(|ignored| ignored.enter(self.tree, folder, depth));
    }

    /// The recursion is as deep as a path is long, which the protocol bounds.
    fn folder(
        &mut self,
        folder: &Dir,
        at: &ResourceRef,
        visit: &mut impl FnMut(Name<'_>, Kind) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        self.enter(folder, at.path.len());
        for entry in entries(self.tree, folder, at)? {
            let Entry { resource: Some(resource), kind } = entry? else { continue };
            let name = self.tree.name(folder, &resource.path);
            let selected = self.selects(name.path);
            if (!selected && kind != Kind::Folder)
                || self.ignored.as_ref().is_some_and(|ignored| ignored.hides(name.path, kind))
                || !self.tree.call.allows(self.action, &resource)
            {
                continue;
            }
            if selected && visit(name, kind).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            if kind == Kind::Folder {
                match name.open_folder().and_then(|inner| self.folder(&inner, &resource, visit)) {
                    Ok(ControlFlow::Break(())) => return Ok(ControlFlow::Break(())),
                    Ok(ControlFlow::Continue(())) => {}
                    Err(_) => self.unreadable += 1,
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
