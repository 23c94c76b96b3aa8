//! The stage that tells the operating system what to drop from a view's caches.
//!
//! A notice can wait for a request to be answered, and no signal ends that wait. If the supervisor
//! were killed while one of its own threads waited, nobody would answer, so it could never finish
//! dying and its sandbox would run on. Here a notice holds up only this process, which fails the
//! outstanding requests itself when the supervisor is gone.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use serde::{Deserialize, Serialize};

use crate::linux::channel::Channel;

pub(in crate::linux) const STAGE: &str = "--sharedos-sandbox-stage=notify";

/// The most that the operating system sends in one write request.
pub(in crate::linux) const MAX_WRITE_BYTES: u32 = 1 << 20;

// From `linux/fuse.h`. The FUSE library sends notices only for a session that it serves.
const NOTIFY_INVAL_INODE: i32 = 2;
const NOTIFY_INVAL_ENTRY: i32 = 3;
const NOTIFY_STORE: i32 = 4;
/// Spares a working folder that turns out to be there still. Linux ignores it before 6.2.
const EXPIRE_ONLY: u32 = 1;

/// What is to be dropped. Nodes are given by their numbers.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::linux) enum Notice {
    /// That `name` in `folder` leads to a certain node.
    Entry { folder: u64, name: String },
    /// A node's attributes, and its pages or its listing.
    Content(u64),
}

impl Notice {
    fn encode(&self) -> Vec<u8> {
        match self {
            Self::Entry { folder, name } => {
                let [length, flags] = [name.len() as u32, EXPIRE_ONLY].map(u32::to_ne_bytes);
                let body = [&folder.to_ne_bytes()[..], &length, &flags, name.as_bytes(), b"\0"];
                message(NOTIFY_INVAL_ENTRY, 0, &body.concat())
            }
            Self::Content(node) => {
                // An offset and a length of zero stand for the whole file.
                message(NOTIFY_INVAL_INODE, 0, [*node, 0, 0].map(u64::to_ne_bytes).as_flattened())
            }
        }
    }
}

/// Has the operating system drop the attributes of `node`. This notice waits for nothing, so any
/// thread may send it. It fails if the operating system does not have the node, or not yet.
pub(in crate::linux) fn expire_attributes(mut device: &File, node: u64) -> io::Result<()> {
    let no_pages = (-1_i64).cast_unsigned();
    let body = [node, no_pages, 0].map(u64::to_ne_bytes);
    device.write(&message(NOTIFY_INVAL_INODE, 0, body.as_flattened())).map(drop)
}

/// Gives the operating system the whole `content` of `node`, to cache. This notice waits for pages
/// that are being read, so any thread may send it only if the node has never been open.
pub(in crate::linux) fn store(mut device: &File, node: u64, content: &[u8]) -> io::Result<()> {
    let [node, offset] = [node, 0].map(u64::to_ne_bytes);
    let [size, padding] = [content.len() as u32, 0].map(u32::to_ne_bytes);
    let body = [&node[..], &offset, &size, &padding, content].concat();
    device.write(&message(NOTIFY_STORE, 0, &body)).map(drop)
}

/// A reply to `request` with an error as its `code`, or a notice if `request` is zero.
fn message(code: i32, request: u64, body: &[u8]) -> Vec<u8> {
    let length = 16 + body.len() as u32;
    [&length.to_ne_bytes()[..], &code.to_ne_bytes(), &request.to_ne_bytes(), body].concat()
}

/// Receives the device, and then lists of notices. It answers each list when that has been sent.
pub(super) fn run() -> io::Result<i32> {
    let channel = Channel::from_stdin()?;
    let ((), mut descriptors) = channel.receive()?;
    let device = Arc::new(File::from(descriptors.pop().ok_or(io::ErrorKind::InvalidData)?));
    let orphaned = Arc::clone(&device);
    thread::Builder::new().spawn(move || fail_requests_once_orphaned(&orphaned))?;

    while let Ok((notices, _)) = channel.receive::<Vec<Notice>>() {
        for notice in notices {
            // A notice fails only if there is nothing left to drop.
            let _ = (&*device).write(&notice.encode());
        }
        // If the supervisor is gone, the next receive says so.
        let _ = channel.send(&(), &[]);
    }
    Ok(0)
}

/// Frees a notice that is waiting. The main thread then ends the process, and so the mount.
fn fail_requests_once_orphaned(device: &File) -> io::Result<()> {
    let supervisor = io::stdin();
    retry_on_intr(|| {
        poll(&mut [PollFd::from_borrowed_fd(supervisor.as_fd(), PollFlags::HUP)], None)
    })?;
    let fail = |mut device: &File, request: u64| {
        // It is refused if no such request is outstanding.
        let _ = device.write(&message(-Errno::NOTCONN.raw_os_error(), request, &[]));
    };
    thread::scope(|scope| {
        // Only the supervisor knew which requests it had read. They are numbered in twos.
        scope.spawn(move || (1..=u64::from(u32::MAX)).for_each(|it| fail(device, it * 2)));
        let mut request = vec![0; 2 * MAX_WRITE_BYTES as usize];
        loop {
            match retry_on_intr(|| rustix::io::read(device, request.as_mut_slice())) {
                // That request was interrupted, and others may follow.
                Err(Errno::NOENT) => continue,
                Ok(0) => return Ok(()),
                read => read?,
            };
            let number = request.get(8..).and_then(|rest| rest.first_chunk());
            fail(device, number.map_or(0, |number| u64::from_ne_bytes(*number)));
        }
    })
}
