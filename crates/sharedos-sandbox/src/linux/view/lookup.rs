//! Finding the file that a request is about, and the names that it is judged by.

use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use fuser::{AccessFlags, FileAttr, Generation, INodeNo, Notifier};
use rustix::fs::{Access, StatVfs};
use rustix::io::Errno;
use sharedos_files::Files;
use sharedos_ports::{ResourceRef, Segment};

use super::ViewSpec;
use super::descriptors::Descriptors;
use super::disk::Held;
use super::judge::{Act, Judge};
use super::nodes::{Name, Nodes};
use super::stand_ins::StandIns;
use crate::linux::barrier::Barrier;

pub(super) struct State {
    pub(super) root: Held,
    pub(super) judge: Judge,
    pub(super) nodes: Nodes,
    pub(super) descriptors: Descriptors,
    pub(super) notifier: Option<Notifier>,
    stand_ins: StandIns,
}

/// The file of a node, as it is on the host now.
pub(super) struct Located {
    pub(super) number: INodeNo,
    pub(super) held: Held,
    /// One of its names.
    pub(super) resource: ResourceRef,
    /// The other names of it that the process has come by.
    other_resources: Vec<ResourceRef>,
}

impl Located {
    fn resources(&self) -> impl Iterator<Item = &ResourceRef> {
        std::iter::once(&self.resource).chain(&self.other_resources)
    }

    /// Whether it has no hard link that could be outside the root, or refused.
    pub(super) fn has_only_known_names(&self) -> bool {
        let links = self.held.metadata.nlink();
        if links <= 1 && self.other_resources.is_empty() {
            return true;
        }
        // Where case is ignored, two spellings are one link.
        let distinct: HashSet<_> =
            self.resources().map(|resource| resource.path.to_string().to_uppercase()).collect();
        distinct.len() as u64 >= links
    }
}

/// A name in a folder, whether or not anything has it.
pub(super) struct Place {
    pub(super) folder: Held,
    pub(super) name: Name,
    pub(super) resource: ResourceRef,
}

impl Place {
    pub(super) fn text(&self) -> &str {
        self.name.segment.as_str()
    }

    pub(super) fn occupant(&self) -> io::Result<Option<Held>> {
        self.folder.below(self.text())
    }
}

/// What the operating system is told of a name.
pub(super) struct Entry {
    pub(super) attributes: FileAttr,
    pub(super) generation: Generation,
    pub(super) attribute_lifetime: Duration,
    pub(super) lifetime: Duration,
}

impl State {
    pub(super) fn new(spec: ViewSpec) -> io::Result<Self> {
        let root = Held::root(&spec.folder)?;
        Ok(Self {
            judge: Judge::new(spec)?,
            nodes: Nodes::new(&root)?,
            descriptors: Descriptors::new(),
            notifier: None,
            stand_ins: StandIns::default(),
            root,
        })
    }

    pub(super) fn attach(&mut self, barrier: Arc<Barrier>) {
        self.judge.attach(barrier);
        self.nodes.all().for_each(|node| node.is_own = false);
    }

    /// Finds a node's file by its names. If none leads to it any more, the error is `ESTALE`, on
    /// which the operating system looks the path up afresh and tries again.
    pub(super) fn locate(&mut self, number: INodeNo) -> io::Result<Located> {
        if self.stand_ins.get(number).is_some() {
            return Err(Errno::ACCESS.into());
        }
        let mut held = None;
        let mut resources = Vec::new();
        if number == INodeNo::ROOT {
            held = Some(Held::of(self.root.handle.try_clone()?)?);
            resources.extend(self.judge.resource(&[]));
        }
        for name in self.nodes.get(number)?.names.clone() {
            let Some(path) = self.nodes.path(&name) else { continue };
            let Some(found) = self.root.below(&relative(&path))? else { continue };
            if self.nodes.known(&found.metadata) == Some(number) {
                resources.extend(self.judge.resource(&path));
                held = Some(found);
            }
        }
        let located = match (held, resources.pop()) {
            (Some(held), Some(resource)) => {
                self.nodes.get_mut(number)?.last_resource = Some(resource.clone());
                Located { number, held, resource, other_resources: resources }
            }
            _ => self.locate_deleted(number)?,
        };
        self.nodes.get_mut(number)?.observe(&located.held.metadata)?;
        Ok(located)
    }

    /// A file that was deleted while it was open. One that the host has moved away is not found.
    fn locate_deleted(&mut self, number: INodeNo) -> io::Result<Located> {
        let node = self.nodes.get_mut(number)?;
        let descriptor = node.descriptors.first().ok_or(Errno::STALE)?;
        let held = Held::of(self.descriptors.file(*descriptor)?.try_clone()?)?;
        if !node.is_unlinked && held.metadata.nlink() > 0 {
            node.last_resource = None;
        }
        let resource = node.last_resource.clone().ok_or(Errno::STALE)?;
        Ok(Located { number, held, resource, other_resources: Vec::new() })
    }

    /// Fails with `EINVAL` if no resource can spell `name`.
    pub(super) fn place(&mut self, folder: INodeNo, name: &OsStr) -> io::Result<Place> {
        if !self.judge.is_attached() {
            return Err(Errno::ACCESS.into());
        }
        if self.nodes.get(folder)?.is_unlinked {
            return Err(Errno::NOENT.into());
        }
        let located = self.locate(folder)?;
        let (segment, resource) = spell(&located.resource, name).ok_or(Errno::INVAL)?;
        Ok(Place { folder: located.held, name: Name { folder, segment }, resource })
    }

    pub(super) fn look_up(&mut self, folder: INodeNo, name: &OsStr) -> io::Result<Entry> {
        let place = match self.place(folder, name) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::INVAL) => {
                // Git may track such a name, and must not take it for deleted.
                let is_reserved = name.to_str().is_some_and(Files::reserves);
                return Err(if is_reserved { Errno::NOENT } else { Errno::ACCESS }.into());
            }
            place => place?,
        };
        let undecided = self.judge.undecided();
        match place.occupant()? {
            Some(mut file) if self.judge.shows(&place.resource, &file.metadata) => {
                let number = self.nodes.enter(&place.name, &mut file)?;
                self.entry(folder, number)
            }
            None if self.judge.may_name(&place.resource) => {
                // An entry with the number zero says that the name is missing, and can be cached.
                let lifetime = self.nodes.mark_absent(&place.name);
                let root = self.entry(folder, INodeNo::ROOT)?;
                let attributes = FileAttr { ino: INodeNo(0), ..root.attributes };
                Ok(Entry { attributes, lifetime, ..root })
            }
            _ => {
                // The refusal is noted whether or not the file exists, or it would tell which.
                if !self.judge.could(Act::Read, &place.resource) {
                    let _ = self.judge.require(Act::Read, &place.resource);
                }
                let would_be_missed = self.judge.would_be_missed_by_git(&place.resource);
                self.judge.require_decided_since(undecided)?;
                if would_be_missed {
                    self.stand_in(place.resource)
                } else {
                    Err(Errno::NOENT.into())
                }
            }
        }
    }

    /// Where git would not believe a stand-in, the name is refused. Most of git then leaves it alone.
    fn stand_in(&mut self, resource: ResourceRef) -> io::Result<Entry> {
        let root = self.entry(INodeNo::ROOT, INodeNo::ROOT)?;
        let indexed = self.judge.as_indexed(&resource, root.attributes).ok_or(Errno::ACCESS)?;
        let attributes = FileAttr { ino: self.stand_ins.enter(resource, indexed), ..indexed };
        Ok(Entry {
            attributes,
            attribute_lifetime: Duration::ZERO,
            lifetime: Duration::ZERO,
            ..root
        })
    }

    pub(super) fn entry(&self, folder: INodeNo, number: INodeNo) -> io::Result<Entry> {
        let node = self.nodes.get(number)?;
        Ok(Entry {
            attributes: node.attributes,
            generation: node.generation,
            attribute_lifetime: self.nodes.attribute_lifetime(node),
            lifetime: self.nodes.entry_lifetime(folder),
        })
    }

    /// The root is always there, since the sandbox is built around it.
    pub(super) fn locate_visible(&mut self, number: INodeNo) -> io::Result<Located> {
        let file = self.locate(number)?;
        let is_visible = number == INodeNo::ROOT
            || file.resources().any(|resource| self.judge.shows(resource, &file.held.metadata));
        if is_visible { Ok(file) } else { Err(Errno::ACCESS.into()) }
    }

    /// A node's attributes, and how long they may be cached.
    pub(super) fn attributes(&mut self, number: INodeNo) -> io::Result<(FileAttr, Duration)> {
        if let Some(attributes) = self.stand_ins.get(number) {
            return Ok((attributes, Duration::ZERO));
        }
        let node = self.nodes.get(number)?;
        // A removed folder or FIFO can still be open, with no descriptor on this side.
        let is_out_of_reach = node.is_unlinked && node.descriptors.is_empty();
        if !is_out_of_reach {
            self.locate_visible(number)?;
        }
        let node = self.nodes.get(number)?;
        Ok((node.attributes, self.nodes.attribute_lifetime(node)))
    }

    pub(super) fn read_link(&mut self, number: INodeNo) -> io::Result<Vec<u8>> {
        let link = self.locate_visible(number)?;
        Ok(rustix::fs::readlinkat(&link.held.handle, "", Vec::new())?.into_bytes())
    }

    pub(super) fn space(&self) -> io::Result<StatVfs> {
        Ok(rustix::fs::fstatvfs(&self.root.handle)?)
    }

    /// Answers `access(2)`, which only asks, and so is neither charged nor recorded.
    pub(super) fn check_access(&mut self, number: INodeNo, asked: AccessFlags) -> io::Result<()> {
        let file = self.locate_visible(number)?;
        if !file.held.metadata.is_dir() {
            // A program that is told no gives up, and only an attempt files a request.
            let may_write = || {
                self.could_change(&file, Act::Append)
                    || self.judge.would_ask(Act::Replace, &file.resource)
            };
            if (asked.contains(AccessFlags::R_OK) && !self.could_read(&file))
                || (asked.contains(AccessFlags::W_OK) && !may_write())
            {
                return Err(Errno::ACCESS.into());
            }
        }
        let asked = Access::from_bits_truncate(asked.bits().cast_unsigned());
        Ok(rustix::fs::access(file.held.path(), asked)?)
    }

    /// The action under which `act` is best done to `file` by the name `resource`. Programs make a
    /// file and then fill it, so `create` covers what a process does to one that it has just made.
    fn acting_as(&self, act: Act, file: &Located, resource: &ResourceRef) -> Act {
        let is_own = self.nodes.get(file.number).is_ok_and(|node| node.is_own);
        let could = |act| self.judge.could(act, resource);
        match act {
            Act::Read if is_own && !could(Act::Read) && could(Act::Create) => Act::Create,
            Act::Replace | Act::Append if is_own && could(Act::Create) => Act::Create,
            Act::Append if !could(Act::Append) && could(Act::Replace) => Act::Replace,
            _ => act,
        }
    }

    fn could(&self, act: Act, file: &Located, resource: &ResourceRef) -> bool {
        self.judge.could(self.acting_as(act, file, resource), resource)
    }

    pub(super) fn could_read(&self, file: &Located) -> bool {
        file.resources().any(|resource| self.could(Act::Read, file, resource))
    }

    fn could_change(&self, file: &Located, act: Act) -> bool {
        file.resources().all(|resource| self.could(act, file, resource))
    }

    /// One readable name is enough, since the process could open the file by that one.
    pub(super) fn require_read(&self, file: &Located) -> io::Result<()> {
        let mut resource = &file.resource;
        if !file.other_resources.is_empty() {
            let readable = file.resources().find(|name| self.could(Act::Read, file, name));
            resource = readable.unwrap_or(resource);
            // A request does not say which name it came by, so each raises its labels.
            for name in file.resources().filter(|name| self.judge.is_labelled(Act::Read, name)) {
                self.judge.require(Act::Read, name)?;
            }
        }
        self.judge.require(self.acting_as(Act::Read, file, resource), resource)?;
        if self.judge.protects(&file.held.metadata) { Err(Errno::ACCESS.into()) } else { Ok(()) }
    }

    /// A change shows under every name, so each must allow it.
    pub(super) fn require_change(&self, file: &Located, act: Act) -> io::Result<()> {
        for resource in file.resources() {
            self.judge.require(self.acting_as(act, file, resource), resource)?;
        }
        if self.judge.protects(&file.held.metadata) { Err(Errno::ACCESS.into()) } else { Ok(()) }
    }

    /// As [`require_change`](Self::require_change), for what alters a file's content or mode.
    pub(super) fn require_write(&self, file: &Located, act: Act) -> io::Result<()> {
        self.require_change(file, act)?;
        let metadata = &file.held.metadata;
        // What a deleted file was last called is no link of it.
        let is_nameless = self.nodes.get(file.number)?.is_unlinked;
        let is_alone =
            if is_nameless { metadata.nlink() == 0 } else { file.has_only_known_names() };
        if metadata.is_dir() || is_alone {
            Ok(())
        } else {
            Err(self.judge.refuse(act, &file.resource))
        }
    }
}

/// The entry `name` of `folder`, unless no resource can spell it.
pub(super) fn spell(folder: &ResourceRef, name: &OsStr) -> Option<(Segment, ResourceRef)> {
    let name = name.to_str().filter(|name| !Files::reserves(name))?;
    let resource = folder.join(name).ok()?;
    let segment = resource.path.last().filter(|segment| segment.as_str() == name)?.clone();
    Some((segment, resource))
}

pub(super) fn relative(path: &[Segment]) -> String {
    path.iter().map(Segment::as_str).collect::<Vec<_>>().join("/")
}
