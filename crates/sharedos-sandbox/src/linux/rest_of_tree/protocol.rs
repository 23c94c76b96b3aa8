//! Turns the requests of FUSE into calls on the tree. The mount is read-only, so no change arrives.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fuser::{
    Errno, FileHandle, FileType, Filesystem, FopenFlags, Generation, INodeNo, LockOwner, OpenFlags,
    ReplyAttr, ReplyData, ReplyDirectory, ReplyEmpty, ReplyEntry, ReplyOpen, Request,
};
use parking_lot::Mutex;

use super::tree::Tree;

/// Only names are cached. Each `stat` and each open is decided anew.
const NAME_LIFETIME: Duration = Duration::from_secs(1);

pub(super) struct Protocol {
    tree: Arc<Mutex<Tree>>,
    /// What each open folder held when it was opened.
    listings: Mutex<HashMap<FileHandle, Vec<(OsString, FileType)>>>,
    next_handle: AtomicU64,
}

impl Protocol {
    pub(super) fn new(tree: Arc<Mutex<Tree>>) -> Self {
        Self { tree, listings: Mutex::default(), next_handle: AtomicU64::new(0) }
    }
}

impl Filesystem for Protocol {
    fn lookup(&self, _: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEntry) {
        match self.tree.lock().look_up(folder, name) {
            Ok(found) => {
                reply.entry_with_ttls(&Duration::ZERO, &NAME_LIFETIME, &found, Generation(0))
            }
            Err(error) => reply.error(error.into()),
        }
    }

    fn getattr(&self, _: &Request, node: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        match self.tree.lock().attributes(node) {
            Ok(attributes) => reply.attr(&Duration::ZERO, &attributes),
            Err(error) => reply.error(error.into()),
        }
    }

    fn readlink(&self, _: &Request, node: INodeNo, reply: ReplyData) {
        match self.tree.lock().read(node) {
            Ok(target) => reply.data(&target),
            Err(error) => reply.error(error.into()),
        }
    }

    /// Nothing is cached, so each read is decided. A filtered file is not of the size that it claims.
    fn open(&self, _: &Request, _: INodeNo, _: OpenFlags, _: bool, reply: ReplyOpen) {
        reply.opened(FileHandle(0), FopenFlags::FOPEN_DIRECT_IO);
    }

    fn read(
        &self,
        _: &Request,
        node: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        match self.tree.lock().read(node) {
            Ok(content) => {
                let rest = content.get(offset as usize..).unwrap_or_default();
                reply.data(rest.get(..size as usize).unwrap_or(rest));
            }
            Err(error) => reply.error(error.into()),
        }
    }

    fn opendir(&self, _: &Request, node: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        match self.tree.lock().list(node) {
            Ok(names) => {
                let handle = FileHandle(self.next_handle.fetch_add(1, Ordering::Relaxed));
                self.listings.lock().insert(handle, names);
                reply.opened(handle, FopenFlags::empty());
            }
            Err(error) => reply.error(error.into()),
        }
    }

    fn readdir(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        let listings = self.listings.lock();
        let Some(names) = listings.get(&handle) else { return reply.error(Errno::EBADF) };
        for ((name, kind), next) in names.iter().zip(1..).skip(offset as usize) {
            // A name has no node until it is looked up.
            let is_full = reply.add(INodeNo(u32::MAX.into()), next, *kind, name);
            if is_full {
                break;
            }
        }
        reply.ok();
    }

    fn releasedir(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        reply: ReplyEmpty,
    ) {
        self.listings.lock().remove(&handle);
        reply.ok();
    }
}
