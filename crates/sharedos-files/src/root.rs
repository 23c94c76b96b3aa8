//! Which directory a call acts on.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use sharedos_ports::{AccessContext, HandlerError, PortError, ResourceRef};

use crate::journal::{Author, Drafts, EntryWriter, Journal, OuterRepository};
use crate::path::{FilePath, is_staging, root_as_spelled, shown};
use crate::protected::Protected;
use crate::queue::Queues;

type Choose = dyn Fn(&AccessContext) -> Result<PathBuf, PortError> + Send + Sync;

/// The root of the `files` namespace. Clones are cheap.
#[derive(Clone)]
pub struct Files {
    root: Root,
    pub(crate) protected: Protected,
    pub(crate) queues: Queues,
    journal: Option<Journal>,
}

#[derive(Clone)]
enum Root {
    Fixed(Arc<Opened>),
    PerContext(Arc<Choose>),
}

struct Opened {
    dir: Dir,
    /// It is absolute, and has no link in it.
    path: PathBuf,
}

impl Files {
    /// Serves one directory to every context. `root` itself may be a link; it is followed once, now.
    pub fn open(root: impl AsRef<Path>) -> io::Result<Self> {
        let root = root.as_ref();
        let opened = root.canonicalize().and_then(|real| {
            let dir = Dir::open_ambient_dir(&real, ambient_authority())?;
            Ok(Opened { dir, path: real })
        });
        let opened = opened.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open the folder {root:?}: {error}"))
        })?;
        Ok(Self {
            root: Root::Fixed(Arc::new(opened)),
            protected: Protected::default(),
            queues: Queues::default(),
            journal: None,
        })
    }

    /// Serves each context the directory that `choose` names for it, which must exist.
    ///
    /// `choose` must not block. An id may hold `/` or `..`, so look it up or hash it rather than
    /// joining it to a path.
    pub fn per_context(
        choose: impl Fn(&AccessContext) -> Result<PathBuf, PortError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            root: Root::PerContext(Arc::new(choose)),
            protected: Protected::default(),
            queues: Queues::default(),
            journal: None,
        }
    }

    /// Refuses to open these files of the host's through a hard link. A deny rule covers a file's
    /// own name; this covers the others that it may have.
    pub fn protecting(self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { protected: self.protected.with(files), ..self }
    }

    /// Notes each change in `journal` before it is made, by these tools or by a sandbox.
    #[must_use]
    pub fn with_journal(self, journal: Journal) -> Self {
        Self { journal: Some(journal), ..self }
    }

    /// Begins the entry of an operation that changes the folder `root` by other means than these
    /// tools. If there is a `repository` outside it, that is what the operation sees as `.git`.
    pub fn begin_entry(
        &self,
        author: Author,
        root: PathBuf,
        repository: Option<OuterRepository>,
    ) -> EntryWriter {
        EntryWriter::begin(self.journal.clone(), author, root, repository)
    }

    /// The drafts of the context's session. It blocks.
    pub(crate) fn drafts(&self, context: &AccessContext) -> Result<Option<Drafts>, HandlerError> {
        let Some(journal) = &self.journal else { return Ok(None) };
        Ok(journal.drafts_of(&context.into(), &self.absolute(context)?)?)
    }

    /// Whether the context's session has a draft at `resource`, where it may not see the host's file.
    pub(crate) async fn has_own_secret(
        &self,
        context: &AccessContext,
        resource: &ResourceRef,
    ) -> Result<bool, HandlerError> {
        if !self.has_journal() {
            return Ok(false);
        }
        let (files, context, path) = (self.clone(), context.clone(), shown(&resource.path));
        let look_up = move || {
            let draft = files.drafts(&context).ok()??.get(&path).ok()?;
            draft.filter(|draft| draft.is_own_secret())
        };
        Ok(tokio::task::spawn_blocking(look_up).await?.is_some())
    }

    pub(crate) fn has_journal(&self) -> bool {
        self.journal.is_some()
    }

    /// Whether `file` is one that [`protecting`](Self::protecting) keeps from being opened. This is
    /// for code that serves the same folder by other means than these tools.
    pub fn protects(&self, file: &std::fs::Metadata) -> bool {
        file.is_file() && self.protected.includes(file.nlink(), file.dev(), file.ino())
    }

    /// Whether `name` is that of the tools' staging file, in any folder. Nothing else may show or
    /// make an entry of that name.
    pub fn reserves(name: &str) -> bool {
        is_staging(name)
    }

    /// The resource that `path` names. It looks at nothing below the root.
    pub(crate) async fn resource(
        &self,
        path: &FilePath,
        context: &AccessContext,
    ) -> Result<ResourceRef, HandlerError> {
        let Some(absolute) = path.as_absolute() else { return path.resolve(None) };
        let root = match &self.root {
            Root::Fixed(root) => root.path.clone(),
            Root::PerContext(choose) => std::path::absolute(choose(context)?)?,
        };
        if absolute.starts_with(&root) {
            return path.resolve(Some(&root));
        }
        let absolute = absolute.to_owned();
        let look_up = move || root_as_spelled(&root.canonicalize().ok()?, &absolute);
        path.resolve(tokio::task::spawn_blocking(look_up).await?.as_deref())
    }

    /// The root, with no link in it.
    pub(crate) fn absolute(&self, context: &AccessContext) -> Result<PathBuf, HandlerError> {
        Ok(match &self.root {
            Root::Fixed(root) => root.path.clone(),
            Root::PerContext(choose) => choose(context)?.canonicalize()?,
        })
    }

    pub(crate) fn dir(&self, context: &AccessContext) -> Result<Dir, HandlerError> {
        Ok(match &self.root {
            Root::Fixed(root) => root.dir.try_clone()?,
            Root::PerContext(choose) => {
                Dir::open_ambient_dir(choose(context)?, ambient_authority())?
            }
        })
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Files").finish_non_exhaustive()
    }
}
