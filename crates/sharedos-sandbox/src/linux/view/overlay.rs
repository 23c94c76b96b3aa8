//! The files that the view shows in place of the host's: the session's drafts, and substitutes.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use rustix::io::Errno;
use sharedos_files::journal::{Draft, DraftKind, Drafts};
use sharedos_ports::ResourceRef;

use super::disk::{HostFile, relative};
use super::substitutes::{Substitute, Substitutes};

/// Where the file of a node is kept.
#[derive(Clone)]
pub(super) enum Layer {
    /// In the project.
    Host,
    /// With the drafts, as that of this resource.
    Draft(ResourceRef),
    Substitute(Arc<Substitute>),
}

impl Layer {
    pub(super) fn is_host(&self) -> bool {
        matches!(self, Self::Host)
    }

    pub(super) fn is_draft(&self) -> bool {
        matches!(self, Self::Draft(_))
    }

    /// A file that is not the host's has just one name.
    pub(super) fn resource(&self) -> Option<&ResourceRef> {
        match self {
            Self::Host => None,
            Self::Draft(resource) => Some(resource),
            Self::Substitute(substitute) => Some(&substitute.resource),
        }
    }
}

pub(super) struct Overlay {
    pub(super) substitutes: Substitutes,
    /// The drafts on disk, and their folder. A server has none.
    store: Option<(Drafts, HostFile)>,
    /// What the store was last seen to hold, by path.
    drafts: BTreeMap<String, Draft>,
    /// The paths of those, by their names in the store.
    paths: HashMap<String, String>,
}

impl Overlay {
    pub(super) fn new(substitutes: PathBuf) -> Self {
        let (drafts, paths) = Default::default();
        Self { substitutes: Substitutes::at(substitutes), store: None, drafts, paths }
    }

    /// Shows the drafts of `store` from now on. Gives the paths that have or had one.
    pub(super) fn load(&mut self, store: Option<Drafts>) -> io::Result<Vec<String>> {
        let drafts = store.as_ref().map(Drafts::list).transpose()?.unwrap_or_default();
        let with_folder = |store: Drafts| HostFile::root(store.folder()).map(|it| (store, it));
        self.store = store.map(with_folder).transpose()?;
        let mut paths: Vec<_> = std::mem::take(&mut self.drafts).into_keys().collect();
        paths.extend(drafts.iter().map(|draft| draft.path.clone()));
        self.paths.clear();
        drafts.into_iter().for_each(|draft| self.insert(draft));
        Ok(paths)
    }

    /// Reads the draft that has `name` in the store again. Gives its path, if it has or had one.
    pub(super) fn reload(&mut self, name: &str) -> io::Result<Option<String>> {
        let draft = self.store()?.named(name)?;
        let known = self.paths.remove(name).inspect(|path| drop(self.drafts.remove(path)));
        let path = draft.as_ref().map(|draft| draft.path.clone());
        draft.into_iter().for_each(|draft| self.insert(draft));
        Ok(path.or(known))
    }

    pub(super) fn reload_at(&mut self, path: &str) -> io::Result<()> {
        self.reload(&Drafts::name_of(path)).map(drop)
    }

    fn insert(&mut self, draft: Draft) {
        self.paths.insert(Drafts::name_of(&draft.path), draft.path.clone());
        self.drafts.insert(draft.path.clone(), draft);
    }

    pub(super) fn path_named(&self, name: &str) -> Option<String> {
        self.paths.get(name).cloned()
    }

    pub(super) fn takes_drafts(&self) -> bool {
        self.store.is_some()
    }

    pub(super) fn store(&self) -> io::Result<&Drafts> {
        Ok(self.store.as_ref().map(|(drafts, _)| drafts).ok_or(Errno::ACCESS)?)
    }

    pub(super) fn store_folder(&self) -> Option<&HostFile> {
        self.store.as_ref().map(|(_, folder)| folder)
    }

    pub(super) fn draft(&self, resource: &ResourceRef) -> Option<&Draft> {
        // Most sessions have none, and are spared the spelling of each path.
        (!self.drafts.is_empty()).then(|| self.drafts.get(&relative(&resource.path)))?
    }

    pub(super) fn drafts(&self) -> impl Iterator<Item = &Draft> {
        self.drafts.values()
    }

    /// The drafts at any depth below `folder`, each with its path from there.
    pub(super) fn drafts_below(
        &self,
        folder: &ResourceRef,
    ) -> impl Iterator<Item = (&str, &Draft)> + use<'_> {
        let start = folder.path.iter().map(|name| format!("{name}/"));
        let start: String = if self.drafts.is_empty() { String::new() } else { start.collect() };
        let from_there = self.drafts.range(start.clone()..);
        from_there.map_while(move |(path, draft)| Some((path.strip_prefix(&start)?, draft)))
    }

    /// Whether a draft other than an absence lies below `folder`.
    pub(super) fn has_files_below(&self, folder: &ResourceRef) -> bool {
        self.drafts_below(folder).any(|(_, draft)| draft.kind != DraftKind::Absence)
    }

    /// The file that `layer` stands for now.
    pub(super) fn file(&self, layer: &Layer) -> io::Result<Option<HostFile>> {
        match (layer, self.store_folder()) {
            (Layer::Draft(resource), Some(folder)) => {
                folder.below(&Drafts::name_of(&relative(&resource.path)))
            }
            (Layer::Substitute(it), _) if self.draft(&it.resource).is_none() => {
                self.substitutes.file(it)
            }
            _ => Ok(None),
        }
    }
}
