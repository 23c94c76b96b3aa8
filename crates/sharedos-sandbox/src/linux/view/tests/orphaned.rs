//! The supervisor dies while a notice waits for a page that it was about to serve.

use std::ffi::OsStr;
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{fs, io, panic, thread};

use fuser::{
    Config, FileAttr, FileHandle, Filesystem, Generation, INodeNo, KernelConfig, LockOwner,
    OpenFlags, ReplyData, ReplyEntry, Request, Session, SessionACL,
};
use xtask::eventually;

use super::{HELPER, mount};
use crate::linux::channel::Channel;
use crate::linux::helper::{self, notify};

const NODE: INodeNo = INodeNo(2);

/// Takes the first read and then, like a dead supervisor, neither answers it nor takes another request.
struct Dying {
    steps: Arc<Barrier>,
}

impl Filesystem for Dying {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        config.set_max_write(notify::MAX_WRITE_BYTES).unwrap();
        Ok(())
    }

    fn lookup(&self, _: &Request, _: INodeNo, _: &OsStr, reply: ReplyEntry) {
        let any_file = FileAttr::try_from(&fs::metadata(&*HELPER).unwrap()).unwrap();
        reply.entry(&Duration::from_hours(1), &FileAttr { ino: NODE, ..any_file }, Generation(0));
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        _: FileHandle,
        _: u64,
        _: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: ReplyData,
    ) {
        self.steps.wait();
        self.steps.wait();
        // This ends the session, and so closes the last descriptor of the device.
        panic::resume_unwind(Box::new(()));
    }
}

#[test]
fn the_helper_fails_the_request_and_ends() {
    let point = tempfile::tempdir().unwrap();
    let device = mount(point.path());
    let (supervisor, theirs) = Channel::pair().unwrap();
    let mut helper =
        helper::command(&HELPER, notify::STAGE).unwrap().stdin(theirs).spawn().unwrap();
    supervisor.send(&(), &[device.as_fd()]).unwrap();
    let steps = Arc::new(Barrier::new(2));
    let dying = Dying { steps: Arc::clone(&steps) };
    let session = Session::from_fd(dying, device, SessionACL::All, Config::default()).unwrap();
    thread::spawn(move || session.run());

    // A thread of this program could not end while it waits, and so would keep the device open.
    let mut reader = Command::new("cat");
    reader.arg(point.path().join("f")).stdout(Stdio::null()).stderr(Stdio::null());
    let mut reader = reader.spawn().unwrap();
    steps.wait();
    supervisor.send(&[notify::Notice::Content(NODE.0)], &[]).unwrap();
    drop(supervisor);

    eventually!(helper.try_wait().unwrap().is_some());
    steps.wait();
    eventually!(reader.try_wait().unwrap().is_some_and(|status| !status.success()));
    Command::new("fusermount3").arg("-uzq").arg(point.path()).status().unwrap();
}
