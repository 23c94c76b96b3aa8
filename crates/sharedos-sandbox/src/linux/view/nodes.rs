//! What the operating system has been told of each file, and may have cached.
//!
//! A node's number is the file's inode number, because git reads a file again when that differs from
//! its index. So hard links share a node, and a request does not say which name it came by.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use fuser::{FileAttr, FileHandle, FileType, Generation, INodeNo};
use nix::sys::inotify::WatchDescriptor;
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};
use sharedos_ports::Segment;
use sharedos_ports::limits::MAX_PATH_SEGMENTS;

use super::disk::HostFile;
use super::overlay::Layer;
use super::watches::Watches;

/// How long an answer is cached where a watch would tell of a change.
const WHILE_WATCHED: Duration = Duration::from_secs(3600);
/// How long an answer is cached where nothing would.
const BRIEFLY: Duration = Duration::from_secs(1);
/// Numbers from here up are given to files whose own cannot be used.
const FIRST_MADE_UP: u64 = 1 << 63;

/// An entry of a folder.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Name {
    pub(super) folder: INodeNo,
    pub(super) segment: Segment,
}

/// Tells one content of a file from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    size: u64,
    modified: SystemTime,
    changed: SystemTime,
}

impl Stamp {
    fn of(file: &FileAttr) -> Self {
        Self { size: file.size, modified: file.mtime, changed: file.ctime }
    }

    /// Whether the next edit is sure to move it. Edits within one tick of a file system's clock get
    /// the same time, and a clock that shows no fractions may tick every other second.
    fn is_settled(&self) -> bool {
        let has_fraction =
            self.changed.duration_since(UNIX_EPOCH).is_ok_and(|it| it.subsec_nanos() > 0);
        let tick = Duration::from_millis(if has_fraction { 100 } else { 2000 });
        self.changed.elapsed().is_ok_and(|age| age > tick)
    }
}

pub(super) struct Node {
    /// As the file was when the view last looked.
    pub(super) attributes: FileAttr,
    pub(super) generation: Generation,
    pub(super) layer: Layer,
    /// How many times the operating system has been given the node, less what it has forgotten.
    pub(super) lookups: u64,
    pub(super) names: Vec<Name>,
    pub(super) descriptors: Vec<FileHandle>,
    /// The process removed the last name that is known.
    pub(super) is_unlinked: bool,
    /// The host has taken away a name by which the operating system may still come to the node.
    pub(super) has_lost_name: bool,
    /// The attached process made the file, and nobody else has changed it.
    pub(super) is_own: bool,
    /// The host has changed the file, and the operating system may still have the old attributes.
    pub(super) is_outdated: bool,
    /// The host has changed the file, and the watchers inside have yet to hear of it.
    pub(super) is_unheard: bool,
    /// The content that the cached pages or the cached listing are known to be of.
    pub(super) cached: Option<Stamp>,
    /// The file as the operating system first heard of it, until it is opened.
    pub(super) unopened: Option<Stamp>,
    /// Keeps others out of a file that is shared memory, for as long as it is open.
    pub(super) claim: Option<Arc<File>>,
    pub(super) children: HashMap<Segment, INodeNo>,
    watch: Option<WatchDescriptor>,
}

impl Node {
    fn new(attributes: FileAttr, generation: Generation, lookups: u64) -> Self {
        Self {
            attributes,
            generation,
            layer: Layer::Host,
            lookups,
            names: Vec::new(),
            descriptors: Vec::new(),
            is_unlinked: false,
            has_lost_name: false,
            is_own: false,
            is_outdated: false,
            is_unheard: false,
            cached: None,
            // With earlier lookups, it may still have another file by this number.
            unopened: (lookups == 0).then(|| Stamp::of(&attributes)),
            claim: None,
            children: HashMap::default(),
            watch: None,
        }
    }

    pub(super) fn is_folder(&self) -> bool {
        self.attributes.kind == FileType::Directory
    }

    pub(super) fn stamp(&self) -> Stamp {
        Stamp::of(&self.attributes)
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
        if (Stamp::of(&known), known.perm) != (Stamp::of(&found), found.perm) {
            self.is_outdated = true;
            self.is_unheard = true;
            self.is_own = false;
        }
        self.attributes = found;
        Ok(())
    }

    /// Takes in a change that the process made, which the operating system knows of.
    pub(super) fn changed_by_process(&mut self, metadata: &Metadata) -> io::Result<()> {
        self.attributes = attributes(self.attributes.ino, metadata)?;
        Ok(())
    }
}

/// The sandbox knows one user and one group, and Linux lets nobody change a file of an unknown one. So
/// every file shows as theirs. The host still checks each access against the real owner.
fn attributes(number: INodeNo, metadata: &Metadata) -> io::Result<FileAttr> {
    static OWNER: LazyLock<(u32, u32)> = LazyLock::new(|| (geteuid().as_raw(), getegid().as_raw()));
    let (uid, gid) = *OWNER;
    Ok(FileAttr { ino: number, uid, gid, ..FileAttr::try_from(metadata)? })
}

pub(super) struct Nodes {
    by_number: HashMap<INodeNo, Node>,
    root_device: u64,
    made_up: HashMap<(u64, u64), INodeNo>,
    generations: u64,
    pub(super) watches: Watches,
    /// The host has moved a folder, so all that it holds has other names than it was judged by.
    pub(super) has_moved_folder: bool,
}

impl Nodes {
    pub(super) fn new(root: &HostFile) -> io::Result<Self> {
        let mut watches = Watches::new();
        let mut node = Node::new(attributes(INodeNo::ROOT, &root.metadata)?, Generation(0), 1);
        node.watch = watches.add(INodeNo::ROOT, root);
        let identity = (root.metadata.dev(), root.metadata.ino());
        Ok(Self {
            by_number: HashMap::from_iter([(INodeNo::ROOT, node)]),
            root_device: root.metadata.dev(),
            made_up: HashMap::from_iter([(identity, INodeNo::ROOT)]),
            generations: 0,
            watches,
            has_moved_folder: false,
        })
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
    pub(super) fn enter(
        &mut self,
        name: &Name,
        file: &mut HostFile,
        layer: Layer,
    ) -> io::Result<INodeNo> {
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
            let mut node = Node::new(attributes, Generation(self.generations), lookups);
            if file.metadata.is_dir() {
                node.watch = self.watches.add(number, file);
                // It may have changed before the watch began.
                file.refresh()?;
                node.observe(&file.metadata)?;
            }
            self.by_number.insert(number, node);
        }
        let node = self.get_mut(number)?;
        node.lookups += 1;
        node.layer = layer;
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
        if let Some(watch) = node.watch {
            self.watches.remove(watch);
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
        self.lose_name(name);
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

    /// Takes in that the process has removed `name`. Gives the node that had it.
    pub(super) fn remove_name(&mut self, name: &Name) -> Option<&mut Node> {
        let number = self.get_mut(name.folder).ok()?.children.remove(&name.segment)?;
        let node = self.get_mut(number).ok()?;
        node.names.retain(|other| other != name);
        Some(node)
    }

    /// Takes in that the host has removed `name`, or given it to another file.
    pub(super) fn lose_name(&mut self, name: &Name) {
        if let Some(node) = self.remove_name(name) {
            node.has_lost_name = true;
            node.is_outdated = true;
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

    /// The watch has ended, so its folder is gone, and the number may come to stand for another.
    pub(super) fn watch_ended(&mut self, watch: WatchDescriptor) {
        let Some(number) = self.watches.remove(watch) else { return };
        if let Ok(node) = self.get_mut(number) {
            node.watch = None;
            node.attributes.nlink = 0;
        }
    }

    fn has_watch(&self, folder: INodeNo) -> bool {
        self.get(folder).is_ok_and(|folder| folder.watch.is_some())
    }

    /// Whether the host reports the changes to `node`, which it does only on a local disk.
    fn is_watched(&self, node: &Node) -> bool {
        node.watch.is_some()
            || (!node.is_folder() && node.names.iter().any(|name| self.has_watch(name.folder)))
    }

    /// The stamp of `node`, if any later edit is sure to show in it.
    pub(super) fn reliable_stamp(&self, node: &Node) -> Option<Stamp> {
        Some(node.stamp()).filter(|stamp| self.is_watched(node) && stamp.is_settled())
    }

    /// How long the entry of `node` in `folder` may be cached. Where nothing tells of a change, a
    /// file is looked up at each use. A folder that has been replaced is noticed when it is entered.
    pub(super) fn entry_lifetime(&self, folder: INodeNo, node: &Node) -> Duration {
        match (self.has_watch(folder), node.is_folder()) {
            (true, _) => WHILE_WATCHED,
            (false, true) => BRIEFLY,
            (false, false) => Duration::ZERO,
        }
    }

    /// How long the attributes of `node` may be cached.
    pub(super) fn attribute_lifetime(&self, node: &Node) -> Duration {
        match (self.is_watched(node), node.is_folder()) {
            // A file with several names can be changed through one that is not watched.
            (true, false) if node.attributes.nlink > 1 => BRIEFLY,
            (true, _) => WHILE_WATCHED,
            // Each lookup renews them.
            (false, false) if !node.names.is_empty() => BRIEFLY,
            (false, _) => Duration::ZERO,
        }
    }
}
