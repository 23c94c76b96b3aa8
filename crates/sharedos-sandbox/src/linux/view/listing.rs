//! What a folder is seen to hold.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::io::ErrorKind::{NotFound, PermissionDenied};
use std::sync::LazyLock;

use fuser::{FileAttr, FileHandle, FileType, FopenFlags, INodeNo};
use rustix::io::Errno;
use sharedos_ports::Segment;

use super::contents::Opened;
use super::descriptors::{Content, Descriptor, Listed, Listing};
use super::judge::Act;
use super::lookup::Lookup;
use super::nodes::Name;
use super::sight::{Seen, Sight};
use super::state::State;
use super::tree::{Dentry, Found, Thread, spell};

/// An entry's offset is a hash of its name. The operating system goes on from an offset in whichever
/// listing is at hand, so a position would skip entries once earlier ones were deleted.
fn offset_of(name: &str) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    match name {
        "." => 1,
        ".." => 2,
        _ => 3 + (HASHER.hash_one(name) >> 2),
    }
}

impl State {
    /// Programs open a folder to work relative to it, so only reading it can be refused.
    pub(super) fn open_folder(&mut self, number: INodeNo) -> io::Result<Opened> {
        let room = self.tree.descriptors.take_room()?;
        self.judge.require_attached()?;
        let descriptor = Descriptor::new(number, Content::Folder(None), room);
        if !self.tree.nodes.get(number)?.is_unlinked {
            let folder = self.tree.find(number)?;
            // A cached listing is read with no further request, so this is when it is decided.
            let may_list = self.judge.would(Act::List, &folder.resource);
            if may_list.inspect_err(|_| self.judge.note_outage(Act::List, &folder.resource))? {
                self.judge.require(Act::List, &folder.resource)?;
                let stamp = self.tree.nodes.reliable_stamp(self.tree.nodes.get(number)?);
                if stamp.is_some() && folder.layer.is_host() {
                    return self.add_descriptor(descriptor, FopenFlags::FOPEN_CACHE_DIR);
                }
            }
        }
        self.tree.nodes.get_mut(number)?.cached = None;
        Ok(Opened { handle: self.tree.descriptors.add(descriptor), flags: FopenFlags::empty() })
    }

    /// Lists the folder, unless a read from `offset` goes on in a listing that has been made.
    pub(super) fn read_folder(&mut self, handle: FileHandle, offset: u64) -> io::Result<()> {
        let Descriptor { number, content, .. } = self.tree.descriptors.get(handle)?;
        let number = *number;
        if offset == 0 || matches!(content, Content::Folder(None)) {
            let listing = self.list(number)?;
            self.tree.descriptors.get_mut(handle)?.content = Content::Folder(Some(listing));
            self.note_caching(handle)?;
        }
        Ok(())
    }

    /// The entries that come after `offset`, in a folder that has been [read](Self::read_folder).
    pub(super) fn entries(&mut self, handle: FileHandle, offset: u64) -> io::Result<&[Listed]> {
        let Descriptor { number, content, .. } = self.tree.descriptors.get(handle)?;
        let Content::Folder(Some(listing)) = content else { return Err(Errno::BADF.into()) };
        // The operating system may add these entries to what it has cached of a newer listing.
        self.tree.nodes.get_mut(*number)?.cached.take_if(|cached| *cached != listing.stamp);
        let start = listing.entries.partition_point(|entry| entry.offset <= offset);
        Ok(listing.entries.get(start..).unwrap_or_default())
    }

    /// The first of those entries, each looked up, as far as they fit in `room` bytes of a reply.
    pub(super) fn look_up_entries(
        &mut self,
        (handle, offset): (FileHandle, u64),
        mut room: usize,
        thread: Thread,
    ) -> io::Result<Vec<(Listed, Lookup)>> {
        self.read_folder(handle, offset)?;
        let number = self.tree.descriptors.get(handle)?.number;
        let Found { file, layer, resource: folder, .. } = self.tree.find(number)?;
        // One dentry serves for all, so that the folder is found only once.
        let name = Name { folder: number, segment: Segment::literal("-") };
        let mut dentry = Dentry { folder: file, layer, name, resource: folder.clone() };
        let (mut found, mut last) = (Vec::new(), offset);
        while let Some(entry) = self.entries(handle, last)?.first().cloned()
            && let Some(left) = room.checked_sub(size_with_attributes(&entry.name))
        {
            last = entry.offset;
            let is_dots = matches!(entry.name.as_str(), "." | "..");
            let lookup = match spell(&folder, entry.name.as_ref()).filter(|_| !is_dots) {
                Some(spelt) => {
                    (dentry.name.segment, dentry.resource) = spelt;
                    self.look_at(&dentry, thread).map(|(lookup, _)| lookup)
                }
                // Of `.` and `..`, the operating system takes only the number and the kind.
                None => self.describe(number, number).map(|lookup| Lookup {
                    attributes: FileAttr { ino: entry.number, ..lookup.attributes },
                    ..lookup
                }),
            };
            match lookup {
                Ok(lookup) => {
                    found.push((entry, lookup));
                    room = left;
                }
                // It has gone, or has been hidden, since the listing was made.
                Err(error) if matches!(error.kind(), NotFound | PermissionDenied) => {}
                // It is the root again, mounted inside itself.
                Err(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) => {}
                Err(error) if found.is_empty() => return Err(error),
                // The next request begins with this entry.
                Err(_) => break,
            }
        }
        Ok(found)
    }

    /// Without `list`, a folder shows only the way to what is granted, what git tracks, and drafts.
    fn list(&mut self, number: INodeNo) -> io::Result<Listing> {
        self.judge.require_attached()?;
        let folder = self.tree.find(number)?;
        let may_list = self.judge.would(Act::List, &folder.resource)?;
        let mut entries = Vec::new();
        let host_folder = Some(&folder.file).filter(|_| folder.layer.is_host());
        for name in self.names_in((&folder.file, &folder.layer), &folder.resource)? {
            let Some((segment, resource)) = spell(&folder.resource, &name) else { continue };
            let Seen { file, layer } = match self.see_in(host_folder, &resource) {
                Ok(Sight::Shown(seen)) => seen,
                Err(error) if error.kind() != PermissionDenied => return Err(error),
                _ => continue,
            };
            let Some(kind) = FileType::from_std(file.metadata.file_type()) else { continue };
            if may_list || !layer.is_host() || self.judge.leads_to_a_grant(&resource)? {
                let number = self.tree.nodes.number_of(&file.metadata);
                entries.push(listed(segment.as_str(), number, kind));
            }
        }
        if !may_list && entries.is_empty() && folder.layer.is_host() {
            self.judge.require(Act::List, &folder.resource)?;
        }

        let node = self.tree.nodes.get(number)?;
        let above = node.names.first().map_or(number, |name| name.folder);
        entries.push(listed(".", number, FileType::Directory));
        entries.push(listed("..", above, FileType::Directory));
        entries.sort_unstable_by_key(|entry| entry.offset);
        Ok(Listing { stamp: node.stamp(), entries })
    }
}

/// The size of FUSE's `fuse_direntplus`.
fn size_with_attributes(name: &str) -> usize {
    (152 + name.len()).next_multiple_of(8)
}

fn listed(name: &str, number: INodeNo, kind: FileType) -> Listed {
    Listed { offset: offset_of(name), number, kind, name: name.to_owned() }
}
