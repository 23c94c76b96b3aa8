//! The rest of a work tree whose subfolder is the root, served read-only over FUSE.
//!
//! Git would commit the deletion of each tracked file that it could not see. So those outside the
//! root show as the index has them, and the host's own files there are never looked at.

mod protocol;
mod tree;

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use fuser::{Config, FileType, Session, SessionACL};
use parking_lot::Mutex;
use sharedos_files::journal::OuterRepository;

use self::protocol::Protocol;
use self::tree::Tree;
use super::barrier::Barrier;

pub(crate) struct RestOfTree(Arc<Mutex<Tree>>);

impl RestOfTree {
    /// Serves `fuse`, which is already mounted. Nothing is visible until a process is attached.
    pub(super) fn serve(fuse: OwnedFd, repository: &OuterRepository) -> io::Result<Self> {
        let tree = Arc::new(Mutex::new(Tree::new(repository)?));
        let protocol = Protocol::new(Arc::clone(&tree));
        // The mount itself keeps other users out.
        let session = Session::from_fd(protocol, fuse, SessionACL::All, Config::default())?;
        thread::Builder::new().name("rest-of-tree".into()).spawn(move || {
            if let Err(error) = session.run() {
                tracing::warn!(%error, "the view of the rest of the work tree has stopped");
            }
        })?;
        Ok(Self(tree))
    }

    /// Decides for the barrier's process from now on, or for none.
    pub(super) fn attach(&self, barrier: Option<Arc<Barrier>>) {
        self.0.lock().barrier = barrier;
    }

    /// The folder that it stands for.
    pub(super) fn top(&self) -> PathBuf {
        self.0.lock().top.clone()
    }

    /// Shows a place to mount on for each of these files and folders that lies below the top.
    pub(super) fn make_room_for<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) {
        let kind = |path: &Path| match path.is_dir() {
            true => FileType::Directory,
            false => FileType::RegularFile,
        };
        self.0.lock().set_mount_points(paths.map(|path| (path.as_path(), kind(path))));
    }
}

impl std::fmt::Debug for RestOfTree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RestOfTree").finish_non_exhaustive()
    }
}

impl Drop for RestOfTree {
    fn drop(&mut self) {
        self.attach(None);
    }
}
