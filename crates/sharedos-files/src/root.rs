//! Which directory a call acts on.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use sharedos_ports::{AccessContext, CallContext, HandlerError, PortError, ResourceRef, Tool};

use crate::path::FilePath;
use crate::protected::Protected;
use crate::tree::Tree;

type Choose = dyn Fn(&AccessContext) -> Result<PathBuf, PortError> + Send + Sync;

/// The root of the `files` namespace. Clones are cheap.
#[derive(Clone)]
pub struct Files {
    root: Root,
    protected: Protected,
}

#[derive(Clone)]
enum Root {
    /// With the absolute paths by which a caller may know it.
    Fixed(Arc<(Dir, [PathBuf; 2])>),
    PerContext(Arc<Choose>),
}

impl Files {
    /// Serves one directory to every context. `root` itself may be a link; it is followed once, now.
    pub fn open(root: impl AsRef<Path>) -> io::Result<Self> {
        let root = root.as_ref();
        let opened = root.canonicalize().and_then(|real| {
            let dir = Dir::open_ambient_dir(&real, ambient_authority())?;
            Ok((dir, [real, std::path::absolute(root)?]))
        });
        let opened = opened.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open the folder {root:?}: {error}"))
        })?;
        Ok(Self { root: Root::Fixed(Arc::new(opened)), protected: Protected::default() })
    }

    /// Serves each context the directory that `choose` names for it, which must exist.
    ///
    /// `choose` must not block. An id may hold `/` or `..`, so look it up or hash it rather than
    /// joining it to a path.
    pub fn per_context(
        choose: impl Fn(&AccessContext) -> Result<PathBuf, PortError> + Send + Sync + 'static,
    ) -> Self {
        Self { root: Root::PerContext(Arc::new(choose)), protected: Protected::default() }
    }

    /// Refuses to open these files of the host's through a hard link. A deny rule covers a file's
    /// own name; this covers the others that it may have.
    pub fn protecting(self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { protected: self.protected.with(files), ..self }
    }

    /// The eleven tools, all in the tool namespace `files`.
    pub fn tools(&self) -> Vec<Tool> {
        crate::tools::all(self)
    }

    /// The resource that `path` names. It looks at no file.
    pub(crate) fn resource(
        &self,
        path: &FilePath,
        context: &AccessContext,
    ) -> Result<ResourceRef, HandlerError> {
        match &self.root {
            Root::Fixed(root) => path.resolve(&root.1),
            Root::PerContext(choose) => path.resolve(&[std::path::absolute(choose(context)?)?]),
        }
    }

    /// The root, with no link in it.
    pub(crate) fn absolute(&self, context: &AccessContext) -> Result<PathBuf, HandlerError> {
        Ok(match &self.root {
            Root::Fixed(root) => root.1[0].clone(),
            Root::PerContext(choose) => choose(context)?.canonicalize()?,
        })
    }

    pub(crate) fn tree(&self, call: CallContext) -> Result<Tree, HandlerError> {
        Ok(Tree { root: self.dir(call.access())?, protected: self.protected.clone(), call })
    }

    pub(crate) fn dir(&self, context: &AccessContext) -> Result<Dir, HandlerError> {
        Ok(match &self.root {
            Root::Fixed(root) => root.0.try_clone()?,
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
