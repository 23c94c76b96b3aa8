//! Which directory a call acts on.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use sharedos_ports::{AccessContext, CallContext, HandlerError, PortError, ResourceRef, Tool};

use crate::path::{FilePath, root_as_spelled};
use crate::protected::Protected;
use crate::tree::Tree;

type Choose = dyn Fn(&AccessContext) -> Result<PathBuf, PortError> + Send + Sync;

/// The root of the `files` namespace. Clones are cheap.
#[derive(Clone)]
pub struct Files {
    root: Root,
    pub(crate) protected: Protected,
}

#[derive(Clone)]
enum Root {
    /// With its absolute path, which has no link in it.
    Fixed(Arc<(Dir, PathBuf)>),
    PerContext(Arc<Choose>),
}

/// Whether a failure gives the caller back its use of a grant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Refund {
    IfUnchanged,
    /// For a tool that only reads, whose failure is an answer too.
    Never,
}

impl Files {
    /// Serves one directory to every context. `root` itself may be a link; it is followed once, now.
    pub fn open(root: impl AsRef<Path>) -> io::Result<Self> {
        let root = root.as_ref();
        let opened = root.canonicalize().and_then(|real| {
            let dir = Dir::open_ambient_dir(&real, ambient_authority())?;
            Ok((dir, real))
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

    /// The resource that `path` names. It looks at nothing below the root.
    pub(crate) async fn resource(
        &self,
        path: &FilePath,
        context: &AccessContext,
    ) -> Result<ResourceRef, HandlerError> {
        let Some(absolute) = path.as_absolute() else { return path.resolve(None) };
        let root = match &self.root {
            Root::Fixed(root) => root.1.clone(),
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
            Root::Fixed(root) => root.1.clone(),
            Root::PerContext(choose) => choose(context)?.canonicalize()?,
        })
    }

    /// Does the `work` of an allowed call off the async threads. The call's record stays open until
    /// that has ended, even if the caller has gone.
    pub(crate) async fn work<T: Send + 'static>(
        &self,
        call: &CallContext,
        refund: Refund,
        work: impl FnOnce(&Tree) -> Result<T, HandlerError> + Send + 'static,
    ) -> Result<T, HandlerError> {
        let hold = call.hold();
        let files = self.clone();
        let call = CallContext::clone(call);
        let blocking = move || {
            let _hold = hold;
            let tree = Tree::open(files, call)?;
            work(&tree).map_err(|error| match error {
                HandlerError::Failed(error)
                    if refund == Refund::IfUnchanged && tree.changes() == 0 =>
                {
                    HandlerError::Unchanged(error)
                }
                error => error,
            })
        };
        tokio::task::spawn_blocking(blocking).await?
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
