//! The supervisor dies while a notice waits for a page that it was about to serve.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::mpsc;
use std::thread;

use xtask::eventually;

use super::{EVERYTHING, HELPER, Project};
use crate::linux::channel::Channel;
use crate::linux::helper::{self, notify};

#[test]
fn the_helper_fails_the_request_and_ends() {
    let project = Project::new("echo 1 >f", EVERYTHING);
    let file = File::open(project.seen("f")).unwrap();
    let node = file.metadata().unwrap().ino();
    let (supervisor, theirs) = Channel::pair().unwrap();
    let mut helper =
        helper::command(&HELPER, notify::STAGE).unwrap().stdin(theirs).spawn().unwrap();
    supervisor.send(&(), &[project.device.as_fd()]).unwrap();

    let not_answering = project.view.state.lock();
    let (tell, told) = mpsc::channel();
    let reader = thread::spawn(move || {
        tell.send(fs::canonicalize("/proc/thread-self").unwrap()).unwrap();
        drop(file.read_at(&mut [0], 0));
    });
    let call = told.recv().unwrap().join("syscall");
    let reading = format!("{} ", nix::libc::SYS_pread64);
    eventually!(fs::read_to_string(&call).unwrap().starts_with(&reading));
    supervisor.send(&[notify::Notice::Content(node)], &[]).unwrap();
    drop(supervisor);

    eventually!(helper.try_wait().unwrap().is_some());
    drop(not_answering);
    reader.join().unwrap();
}
