//! Files that the view makes up, such as a hidden file as git would check it out.
//!
//! They are real files in a private folder, so they are opened, read and locked like any other. They
//! stay from one start to the next, since making one may take a run of git.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use sharedos_files::AtomicFile;
use sharedos_ports::{Digest, ResourceRef};

use super::disk::HostFile;
use super::overlay::Layer;
use super::sight::Seen;

/// An older one is deleted, and made again if it is still needed.
const MAX_AGE: Duration = Duration::from_hours(14 * 24);

pub(super) struct Substitute {
    pub(super) resource: ResourceRef,
    /// Whoever may read this may read the substitute. An empty folder needs nothing.
    pub(super) source: Option<ResourceRef>,
    name: String,
}

/// What a substitute is.
pub(super) enum Made {
    File { mode: u32, bytes: Vec<u8> },
    Link(Vec<u8>),
    Folder,
}

pub(super) struct Substitutes {
    folder: PathBuf,
    has_pruned: bool,
}

impl Substitutes {
    pub(super) fn at(folder: PathBuf) -> Self {
        Self { folder, has_pruned: false }
    }

    pub(super) fn file(&self, substitute: &Substitute) -> io::Result<Option<HostFile>> {
        match HostFile::root(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            folder => folder?.below(&substitute.name),
        }
    }

    /// The substitute for `resource` that `version` stands for. `make` is called only if it is new.
    pub(super) fn get(
        &mut self,
        resource: &ResourceRef,
        source: Option<ResourceRef>,
        version: &str,
        make: impl FnOnce() -> io::Result<Made>,
    ) -> io::Result<Seen> {
        let name = format!("{:.32}", Digest::of_json(&(&resource.path, version))?);
        let substitute = Substitute { resource: resource.clone(), source, name };
        let file = match self.file(&substitute)? {
            Some(file) => file,
            None => {
                match self.store(&substitute.name, make()?) {
                    // Another view has just made the same.
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    stored => stored?,
                }
                self.file(&substitute)?.ok_or(Errno::STALE)?
            }
        };
        Ok(Seen { file, layer: Layer::Substitute(Arc::new(substitute)) })
    }

    fn store(&mut self, name: &str, made: Made) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        if !std::mem::replace(&mut self.has_pruned, true) {
            self.prune()?;
        }
        let path = self.folder.join(name);
        match made {
            Made::Folder => fs::create_dir(path),
            Made::Link(target) => symlink(OsStr::from_bytes(&target), path),
            Made::File { mode, bytes } => {
                let new = AtomicFile::at(&path)?;
                new.file().write_all(&bytes)?;
                new.file().set_permissions(Permissions::from_mode(mode))?;
                new.create()
            }
        }
    }

    fn prune(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let made = entry.metadata().and_then(|it| it.modified());
            if made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > MAX_AGE)) {
                // What cannot be deleted only takes room.
                let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir(entry.path()));
            }
        }
        Ok(())
    }
}
