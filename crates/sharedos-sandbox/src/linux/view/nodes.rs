//! What the operating system has been told of each file, and may have cached.
//!
//! A node's number is the file's inode number, because git reads a file again when that differs from
//! its index. So hard links share a node, and a request does not say which name it came by.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::{HashMap, HashSet};
use fuser::{FileAttr, FileHandle, FileType, Generation, INodeNo};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use rustix::io::Errno;
use sharedos_ports::limits::MAX_PATH_SEGMENTS;
use sharedos_ports::{ResourceRef, Segment};

use super::disk::Held;

/// How long an answer is cached where a watch would tell of a change.
const WHILE_WATCHED: Duration = Duration::from_secs(3600);
/// A file with several names can be changed through one that is not watched.
const WHILE_LINKED: Duration = Duration::from_secs(1);
/// How many missing names of one folder may be cached.
const MAX_ABSENT: usize = 4096;
/// Numbers from here up are given to files whose own cannot be used.
const FIRST_MADE_UP: u64 = 1 << 63;

/// An entry of a folder.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Name {
    pub(super) folder: INodeNo,
    pub(super) segment: Segment,
}

pub(super) struct Node {
    /// As the file was when the view last looked.
    pub(super) attributes: FileAttr,
    pub(super) generation: Generation,
    /// How many times the operating system has been given the node, less what it has forgotten.
    lookups: u64,
    pub(super) names: Vec<Name>,
    pub(super) descriptors: Vec<FileHandle>,
    /// What an open file is judged as once it has been deleted.
    pub(super) last_resource: Option<ResourceRef>,
    /// The process removed the last name that is known.
    pub(super) is_unlinked: bool,
    /// The attached process made the file, and nobody else has changed it.
    pub(super) is_own: bool,
    /// The process has changed the file, and the watcher has yet to hear of it.
    pub(super) expects_echo: bool,
    /// The host has changed the file, and the operating system has yet to be told.
    pub(super) is_outdated: bool,
    /// The file's change time when its pages were last dropped for a lock, if any later edit was
    /// sure to move that time.
    pub(super) refreshed_at_change: Option<SystemTime>,
    pub(super) children: HashMap<Segment, INodeNo>,
    pub(super) absent: HashSet<Segment>,
    watch: Option<WatchDescriptor>,
}

impl Node {
    fn new(attributes: FileAttr, generation: Generation, lookups: u64) -> Self {
        Self {
            attributes,
            generation,
            lookups,
            names: Vec::new(),
            descriptors: Vec::new(),
            last_resource: None,
            is_unlinked: false,
            is_own: false,
            expects_echo: false,
            is_outdated: false,
            refreshed_at_change: None,
            children: HashMap::default(),
            absent: HashSet::default(),
            watch: None,
        }
    }

    pub(super) fn is_folder(&self) -> bool {
        self.attributes.kind == FileType::Directory
    }

    /// A file system gives the number of a deleted file to a new one.
    fn is_same_file(&self, found: &FileAttr) -> bool {
        let known = &self.attributes;
        known.nlink > 0 && known.kind == found.kind && known.crtime == found.crtime
    }

    /// Takes in how the file is now. A difference is the host's doing.
    pub(super) fn observe(&mut self, metadata: &Metadata) -> io::Result<()> {
        let known = self.attributes;
        let found = attributes(known.ino, metadata)?;
        if (known.size, known.mtime, known.ctime) != (found.size, found.mtime, found.ctime) {
            self.is_outdated = true;
            self.is_own = false;
        }
        self.attributes = found;
        Ok(())
    }

    /// Takes in a change that the process made, which the operating system knows of.
    pub(super) fn changed_by_process(&mut self, metadata: &Metadata) -> io::Result<()> {
        self.attributes = attributes(self.attributes.ino, metadata)?;
        self.expects_echo = true;
        Ok(())
    }
}

fn attributes(number: INodeNo, metadata: &Metadata) -> io::Result<FileAttr> {
    Ok(FileAttr { ino: number, ..FileAttr::try_from(metadata)? })
}

pub(super) struct Nodes {
    by_number: HashMap<INodeNo, Node>,
    root_device: u64,
    made_up: HashMap<(u64, u64), INodeNo>,
    generations: u64,
    /// There is none if the user has too many already. Nothing is cached then.
    pub(super) inotify: Option<Arc<Inotify>>,
    watched: HashMap<WatchDescriptor, INodeNo>,
    /// The host has moved a folder, so all that it holds has other names than it was judged by.
    pub(super) has_moved_folder: bool,
}

impl Nodes {
    pub(super) fn new(root: &Held) -> io::Result<Self> {
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK);
        let mut nodes = Self {
            by_number: HashMap::default(),
            root_device: root.metadata.dev(),
            made_up: HashMap::default(),
            generations: 0,
            inotify: inotify.ok().map(Arc::new),
            watched: HashMap::default(),
            has_moved_folder: false,
        };
        let node = Node::new(attributes(INodeNo::ROOT, &root.metadata)?, Generation(0), 1);
        nodes.by_number.insert(INodeNo::ROOT, node);
        nodes.made_up.insert((root.metadata.dev(), root.metadata.ino()), INodeNo::ROOT);
        nodes.watch(INodeNo::ROOT, root);
        Ok(nodes)
    }

    pub(super) fn get(&self, number: INodeNo) -> io::Result<&Node> {
        self.by_number.get(&number).ok_or_else(|| Errno::STALE.into())
    }

    pub(super) fn get_mut(&mut self, number: INodeNo) -> io::Result<&mut Node> {
        self.by_number.get_mut(&number).ok_or_else(|| Errno::STALE.into())
    }

    pub(super) fn all(&mut self) -> impl Iterator<Item = &mut Node> {
        self.by_number.values_mut()
    }

    pub(super) fn number_of(&mut self, file: &Metadata) -> INodeNo {
        let identity = (file.dev(), file.ino());
        if let Some(number) = self.made_up.get(&identity) {
            return *number;
        }
        if file.dev() == self.root_device && (2..FIRST_MADE_UP).contains(&file.ino()) {
            return INodeNo(file.ino());
        }
        let number = INodeNo(FIRST_MADE_UP + self.made_up.len() as u64);
        self.made_up.insert(identity, number);
        number
    }

    /// The node that stands for `file`, if there is one.
    pub(super) fn known(&mut self, file: &Metadata) -> Option<INodeNo> {
        let number = self.number_of(file);
        let found = attributes(number, file).ok()?;
        self.by_number.get(&number)?.is_same_file(&found).then_some(number)
    }

    /// Counts one more lookup of `file`, by `name`.
    pub(super) fn enter(&mut self, name: &Name, file: &mut Held) -> io::Result<INodeNo> {
        let number = self.number_of(&file.metadata);
        if number == INodeNo::ROOT {
            return Err(Errno::LOOP.into());
        }
        if self.known(&file.metadata).is_some() {
            let node = self.get_mut(number)?;
            let has_moved = node.is_folder() && !node.names.contains(name);
            node.observe(&file.metadata)?;
            self.has_moved_folder |= has_moved;
        } else {
            // The operating system counts by number, across generations.
            let lookups = self.remove(number).map_or(0, |earlier| earlier.lookups);
            self.generations += 1;
            let attributes = attributes(number, &file.metadata)?;
            let node = Node::new(attributes, Generation(self.generations), lookups);
            self.by_number.insert(number, node);
            if file.metadata.is_dir() {
                self.watch(number, file);
                // It may have changed before the watch began.
                file.refresh()?;
                self.get_mut(number)?.observe(&file.metadata)?;
            }
        }
        self.get_mut(number)?.lookups += 1;
        self.add_name(name, number);
        Ok(number)
    }

    pub(super) fn forget(&mut self, number: INodeNo, lookups: u64) {
        let Ok(node) = self.get_mut(number) else { return };
        node.lookups = node.lookups.saturating_sub(lookups);
        if node.lookups == 0 && number != INodeNo::ROOT {
            self.remove(number);
        }
    }

    fn remove(&mut self, number: INodeNo) -> Option<Node> {
        let node = self.by_number.remove(&number)?;
        for name in &node.names {
            if let Ok(folder) = self.get_mut(name.folder) {
                folder.children.remove(&name.segment);
            }
        }
        for child in node.children.values() {
            if let Ok(child) = self.get_mut(*child) {
                child.names.retain(|name| name.folder != number);
            }
        }
        if let (Some(inotify), Some(watch)) = (&self.inotify, node.watch) {
            self.watched.remove(&watch);
            // It has ended by itself if the folder is gone.
            let _ = inotify.rm_watch(watch);
        }
        Some(node)
    }

    pub(super) fn child(&self, name: &Name) -> Option<INodeNo> {
        self.by_number.get(&name.folder)?.children.get(&name.segment).copied()
    }

    pub(super) fn add_name(&mut self, name: &Name, number: INodeNo) {
        if self.child(name) == Some(number) {
            return;
        }
        self.remove_name(name);
        let Ok(node) = self.get_mut(number) else { return };
        // A folder has one name at a time.
        let earlier = node.names.first().filter(|_| node.is_folder()).cloned();
        node.names.push(name.clone());
        node.is_unlinked = false;
        if let Some(earlier) = earlier {
            self.remove_name(&earlier);
        }
        if let Ok(folder) = self.get_mut(name.folder) {
            folder.children.insert(name.segment.clone(), number);
        }
    }

    pub(super) fn remove_name(&mut self, name: &Name) {
        let Ok(folder) = self.get_mut(name.folder) else { return };
        folder.absent.remove(&name.segment);
        let Some(number) = folder.children.remove(&name.segment) else { return };
        if let Ok(node) = self.get_mut(number) {
            node.names.retain(|other| other != name);
        }
    }

    /// Notes that nothing has `name`, and says for how long that may be cached.
    pub(super) fn mark_absent(&mut self, name: &Name) -> Duration {
        self.remove_name(name);
        match self.get_mut(name.folder) {
            Ok(folder) if folder.watch.is_some() && folder.absent.len() < MAX_ABSENT => {
                folder.absent.insert(name.segment.clone());
                WHILE_WATCHED
            }
            _ => Duration::ZERO,
        }
    }

    /// The way from the root to `name`, as it was last seen.
    pub(super) fn path<'a>(&'a self, mut name: &'a Name) -> Option<Vec<Segment>> {
        let mut path = vec![name.segment.clone()];
        while name.folder != INodeNo::ROOT && path.len() <= MAX_PATH_SEGMENTS {
            name = self.by_number.get(&name.folder)?.names.first()?;
            path.push(name.segment.clone());
        }
        path.reverse();
        (name.folder == INodeNo::ROOT).then_some(path)
    }

    fn watch(&mut self, number: INodeNo, folder: &Held) {
        let Some(inotify) = &self.inotify else { return };
        let changes = AddWatchFlags::IN_CREATE
            | AddWatchFlags::IN_DELETE
            | AddWatchFlags::IN_MOVE
            | AddWatchFlags::IN_MODIFY
            | AddWatchFlags::IN_ATTRIB;
        let Ok(watch) = inotify.add_watch(&folder.path(), changes) else { return };
        self.watched.insert(watch, number);
        if let Ok(node) = self.get_mut(number) {
            node.watch = Some(watch);
        }
    }

    pub(super) fn watched_by(&self, watch: WatchDescriptor) -> Option<INodeNo> {
        self.watched.get(&watch).copied()
    }

    /// The watch has ended, so its folder is gone, and the number may come to stand for another.
    pub(super) fn watch_ended(&mut self, watch: WatchDescriptor) {
        let Some(number) = self.watched.remove(&watch) else { return };
        if let Ok(node) = self.get_mut(number) {
            node.watch = None;
            node.attributes.nlink = 0;
        }
    }

    /// How long the entries of `folder` may be cached.
    pub(super) fn entry_lifetime(&self, folder: INodeNo) -> Duration {
        let is_watched = self.get(folder).is_ok_and(|folder| folder.watch.is_some());
        if is_watched { WHILE_WATCHED } else { Duration::ZERO }
    }

    /// How long the attributes of `node` may be cached.
    pub(super) fn attribute_lifetime(&self, node: &Node) -> Duration {
        match node.names.first() {
            _ if node.is_folder() => self.entry_lifetime(node.attributes.ino),
            Some(_) if node.attributes.nlink > 1 => WHILE_LINKED,
            Some(name) => self.entry_lifetime(name.folder),
            None => Duration::ZERO,
        }
    }
}
