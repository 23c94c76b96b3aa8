//! Finds the file that a request is about, and the names that it has now. Nothing is decided here.
//!
//! The operating system resolves a path from its cache, so a request can come by a name that the host
//! has since removed or given to another file. Such a request fails with `ESTALE`. The operating
//! system then looks the whole path up afresh and tries once more.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use fuser::{FileHandle, INodeNo};
use rustix::io::Errno;
use sharedos_files::Files;
use sharedos_ports::{ResourceRef, Segment};

use super::descriptors::{Descriptor, Descriptors};
use super::disk::{HostFile, real_path, relative};
use super::nodes::{Name, Nodes};
use super::overlay::{Layer, Overlay};
use super::sight::Seen;

/// A second try that has not come by then has ended elsewhere, as at a link out of the view.
const RETRY_TIME: Duration = Duration::from_secs(5);

/// The thread of the process that made a request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Thread(pub(super) u32);

pub(super) struct Tree {
    pub(super) root: HostFile,
    /// The resource that the root stands for.
    pub(super) base: ResourceRef,
    pub(super) overlay: Overlay,
    pub(super) nodes: Nodes,
    pub(super) descriptors: Descriptors,
    retries: HashMap<Thread, Retry>,
}

/// An open that is being tried again.
struct Retry {
    /// When its thread was last heard of.
    at: Instant,
    /// The file that it last looked up.
    file: Option<HostFile>,
}

/// The file of a node, as it is on the host now.
pub(super) struct Found {
    pub(super) number: INodeNo,
    pub(super) file: HostFile,
    pub(super) layer: Layer,
    /// One of its names.
    pub(super) resource: ResourceRef,
    /// The other names of it that the process has come by.
    pub(super) other_resources: Vec<ResourceRef>,
    /// `resource` is the name that it had when it was deleted.
    pub(super) is_deleted: bool,
    pub(super) maker: Maker,
}

/// What a request has to do with the making of its file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Maker {
    /// Someone else made the file, or has changed it since.
    Other,
    /// The process made it.
    Process,
    /// The request comes through the descriptor that made it.
    Descriptor,
}

impl Found {
    pub(super) fn resources(&self) -> impl Iterator<Item = &ResourceRef> {
        std::iter::once(&self.resource).chain(&self.other_resources)
    }

    /// Whether it has no hard link that could be outside the root, or refused.
    pub(super) fn has_only_known_names(&self) -> bool {
        let links = self.file.metadata.nlink();
        if self.is_deleted || links <= 1 {
            return !self.is_deleted || links == 0;
        }
        // Where case is ignored, two spellings are one link.
        let distinct: HashSet<_> =
            self.resources().map(|resource| resource.path.to_string().to_uppercase()).collect();
        distinct.len() as u64 >= links
    }
}

/// A name in a folder, whether or not anything has it.
pub(super) struct Dentry {
    pub(super) folder: HostFile,
    /// That of the folder.
    pub(super) layer: Layer,
    pub(super) name: Name,
    pub(super) resource: ResourceRef,
}

impl Dentry {
    pub(super) fn text(&self) -> &str {
        self.name.segment.as_str()
    }

    /// The folder, unless the process sees another in place of the host's.
    pub(super) fn host_folder(&self) -> Option<&HostFile> {
        self.layer.is_host().then_some(&self.folder)
    }

    pub(super) fn file(&self) -> io::Result<Option<HostFile>> {
        self.folder.below(self.text())
    }
}

impl Tree {
    pub(super) fn new(root: HostFile, base: ResourceRef, overlay: Overlay) -> io::Result<Self> {
        let nodes = Nodes::new(&root)?;
        Ok(Self {
            root,
            base,
            overlay,
            nodes,
            descriptors: Descriptors::default(),
            retries: HashMap::default(),
        })
    }

    /// Fails with `EINVAL` if no resource can spell `name`.
    pub(super) fn dentry(&mut self, folder: INodeNo, name: &OsStr) -> io::Result<Dentry> {
        if self.nodes.get(folder)?.is_unlinked {
            return Err(Errno::NOENT.into());
        }
        let found = self.find(folder)?;
        let (segment, resource) = spell(&found.resource, name).ok_or(Errno::INVAL)?;
        Ok(Dentry {
            folder: found.file,
            layer: found.layer,
            name: Name { folder, segment },
            resource,
        })
    }

    /// As [`dentry`](Self::dentry), in a folder that the operating system need not know of.
    pub(super) fn dentry_in(
        &mut self,
        folder: &Seen,
        resource: &ResourceRef,
        name: &OsStr,
    ) -> io::Result<Dentry> {
        let (segment, resource) = spell(resource, name).ok_or(Errno::INVAL)?;
        let name = Name { folder: self.nodes.number_of(&folder.file.metadata), segment };
        let file = HostFile::of(folder.file.handle.try_clone()?)?;
        Ok(Dentry { folder: file, layer: folder.layer.clone(), name, resource })
    }

    /// Finds a node's file by its names or, if it is open, wherever under the root it has gone.
    pub(super) fn find(&mut self, number: INodeNo) -> io::Result<Found> {
        if let Some(found) = self.find_by_name(number)? {
            return Ok(found);
        }
        let handle = self.nodes.get(number)?.descriptors.first().ok_or(Errno::STALE)?;
        let file = Arc::clone(self.descriptors.file(*handle)?);
        self.follow(number, &file)
    }

    /// As [`find`](Self::find), for a request that comes through a descriptor.
    pub(super) fn find_open(&mut self, handle: FileHandle) -> io::Result<Found> {
        let descriptor = self.descriptors.get(handle)?;
        let (number, made_the_file) = (descriptor.number, descriptor.made_the_file);
        // The file has left the root, and no second try will follow.
        let mut found = self.find(number).map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::STALE) => Errno::ACCESS.into(),
            _ => error,
        })?;
        if made_the_file {
            found.maker = Maker::Descriptor;
        }
        Ok(found)
    }

    /// Finds the file that `thread` means to open.
    ///
    /// A request does not say which name it came by. So a node that has ever lost one is opened only
    /// at the second try, when the path is known to be fresh.
    pub(super) fn find_to_open(&mut self, number: INodeNo, thread: Thread) -> io::Result<Found> {
        let found = self.find_by_name(number)?;
        let has_lost_name = self.nodes.get(number)?.has_lost_name;
        self.retries.retain(|_, retry| retry.at.elapsed() < RETRY_TIME);
        match (found, self.retries.remove(&thread).map(|retry| retry.file)) {
            (Some(found), retry) if retry.is_some() || !has_lost_name => Ok(found),
            // There is no third try. The file had its name during this call, which is enough.
            (None, Some(Some(file))) if self.nodes.number_of(&file.metadata) == number => {
                self.follow(number, &file.handle)
            }
            // It came through `/proc/self/fd`.
            (None, Some(_)) => self.find(number),
            _ => {
                self.retries.insert(thread, Retry { at: Instant::now(), file: None });
                Err(Errno::STALE.into())
            }
        }
    }

    /// Notes how a lookup ended, in case it is part of a second try. A failure ends the try.
    pub(super) fn looked_up(&mut self, thread: Thread, file: Option<HostFile>) {
        let is_retrying =
            self.retries.remove(&thread).is_some_and(|it| it.at.elapsed() < RETRY_TIME);
        if let Some(file) = file.filter(|_| is_retrying) {
            let file = Some(file).filter(|it| it.metadata.is_file());
            self.retries.insert(thread, Retry { at: Instant::now(), file });
        }
    }

    /// The descriptors that the process has on a node's file.
    pub(super) fn open_descriptors(&self, number: INodeNo) -> impl Iterator<Item = &Descriptor> {
        let handles = self.nodes.get(number).into_iter().flat_map(|node| &node.descriptors);
        handles.flat_map(|handle| self.descriptors.get(*handle))
    }

    fn find_by_name(&mut self, number: INodeNo) -> io::Result<Option<Found>> {
        if number == INodeNo::ROOT {
            let root = HostFile::of(self.root.handle.try_clone()?)?;
            return self.found(number, root, self.base.clone()).map(Some);
        }
        let layer = self.nodes.get(number)?.layer.clone();
        if let Some(resource) = layer.resource() {
            let file = self.overlay.file(&layer)?;
            let file = file.filter(|file| self.nodes.known(&file.metadata) == Some(number));
            return file.map(|file| self.found(number, file, resource.clone())).transpose();
        }
        let mut last_seen = None;
        let mut resources = Vec::new();
        for name in self.nodes.get(number)?.names.clone() {
            let path = self.nodes.path(&name).map(|path| relative(&path));
            let file = path.as_ref().map(|path| self.node_at(path, number)).transpose()?;
            let resource = path.and_then(|path| self.resource(&path));
            let resource = resource.filter(|resource| self.overlay.draft(resource).is_none());
            if let (Some(resource), Some(file)) = (resource, file.flatten()) {
                resources.push(resource);
                last_seen = Some(file);
            } else {
                self.nodes.get_mut(number)?.has_lost_name = true;
            }
        }
        let (Some(file), Some(resource)) = (last_seen, resources.pop()) else { return Ok(None) };
        Ok(Some(Found { other_resources: resources, ..self.found(number, file, resource)? }))
    }

    /// Asks the host what the file of `handle` is called now, or was called when it was deleted.
    fn follow(&mut self, number: INodeNo, handle: &File) -> io::Result<Found> {
        if let Some(resource) = self.nodes.get(number)?.layer.resource().cloned() {
            let file = HostFile::of(handle.try_clone()?)?;
            return Ok(Found { is_deleted: true, ..self.found(number, file, resource)? });
        }
        let on_host = real_path(handle)?;
        let below_root = on_host.strip_prefix(real_path(&self.root.handle)?).ok();
        let path = below_root.and_then(|path| path.to_str()).ok_or(Errno::STALE)?;
        // On a shared folder, a file that someone else has moved shows as deleted too.
        if let Some(last) = path.strip_suffix(" (deleted)")
            && let Ok(file) = HostFile::of(handle.try_clone()?)
            && (file.metadata.nlink() == 0
                || file.is_on_local_disk()
                || self.nodes.get(number)?.is_unlinked)
        {
            let resource = self.resource(last).ok_or(Errno::STALE)?;
            return Ok(Found { is_deleted: true, ..self.found(number, file, resource)? });
        }
        let (path, file) = match self.node_at(path, number)? {
            Some(file) => (path.to_owned(), file),
            None => self.node_beside(path, number)?.ok_or(Errno::STALE)?,
        };
        self.found(number, file, self.resource(&path).ok_or(Errno::STALE)?)
    }

    /// The file at `path`, if that is the node's.
    fn node_at(&mut self, path: &str, number: INodeNo) -> io::Result<Option<HostFile>> {
        Ok(self.root.below(path)?.filter(|file| self.nodes.known(&file.metadata) == Some(number)))
    }

    /// Searches the folder of `path`. This machine does not hear of a rename on a shared folder, and
    /// most renames, such as that of a log, stay in one folder.
    fn node_beside(
        &mut self,
        path: &str,
        number: INodeNo,
    ) -> io::Result<Option<(String, HostFile)>> {
        let folder = path.rsplit_once('/').map_or(String::new(), |(above, _)| format!("{above}/"));
        let Some(listed) = self.root.below(&format!("{folder}."))? else { return Ok(None) };
        for name in listed.names()?.iter().filter_map(|name| name.to_str()) {
            let path = format!("{folder}{name}");
            if let Some(file) = self.node_at(&path, number)? {
                return Ok(Some((path, file)));
            }
        }
        Ok(None)
    }

    pub(super) fn found(
        &mut self,
        number: INodeNo,
        file: HostFile,
        resource: ResourceRef,
    ) -> io::Result<Found> {
        let node = self.nodes.get_mut(number)?;
        node.observe(&file.metadata)?;
        let maker = if node.is_own { Maker::Process } else { Maker::Other };
        let (layer, other_resources) = (node.layer.clone(), Vec::new());
        Ok(Found { number, file, layer, resource, other_resources, is_deleted: false, maker })
    }

    fn resource(&self, path: &str) -> Option<ResourceRef> {
        let spelt = |name| Segment::new(name).ok().filter(|segment| segment.as_str() == name);
        let above = self.base.path.iter().cloned().map(Some);
        let segments: Vec<_> = above.chain(path.split('/').map(spelt)).collect::<Option<_>>()?;
        Some(ResourceRef::new(self.base.namespace.clone(), segments.try_into().ok()?))
    }
}

/// The entry `name` of `folder`, unless no resource can spell it.
pub(super) fn spell(folder: &ResourceRef, name: &OsStr) -> Option<(Segment, ResourceRef)> {
    let name = name.to_str().filter(|name| !Files::reserves(name))?;
    let resource = folder.join(name).ok()?;
    let segment = resource.path.last().filter(|segment| segment.as_str() == name)?.clone();
    Some((segment, resource))
}
