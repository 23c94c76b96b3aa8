//! Both ways of mounting, with a file system that has one empty folder.

use std::ffi::OsStr;
use std::fs::File;
use std::process::Stdio;
use std::time::UNIX_EPOCH;

use fuser::{BackgroundSession, Config, Errno, FileAttr, FileHandle, FileType, Filesystem};
use fuser::{Generation, INodeNo, ReplyAttr, ReplyEntry, Request, Session, SessionACL};
use xtask::eventually;

use super::*;

/// As a helper it fails, like one that may not use namespaces.
const FORBIDDEN_HELPER: &str = "/bin/false";

struct OneFolder;

fn folder(ino: INodeNo) -> FileAttr {
    FileAttr {
        ino,
        size: 0,
        blocks: 0,
        atime: UNIX_EPOCH,
        mtime: UNIX_EPOCH,
        ctime: UNIX_EPOCH,
        crtime: UNIX_EPOCH,
        kind: FileType::Directory,
        perm: 0o755,
        nlink: 2,
        uid: rustix::process::geteuid().as_raw(),
        gid: rustix::process::getegid().as_raw(),
        rdev: 0,
        flags: 0,
        blksize: 512,
    }
}

impl Filesystem for OneFolder {
    fn lookup(&self, _: &Request, _: INodeNo, name: &OsStr, reply: ReplyEntry) {
        if name == "target" {
            reply.entry(&Duration::ZERO, &folder(INodeNo(2)), Generation(0));
        } else {
            reply.error(Errno::ENOENT);
        }
    }

    fn getattr(&self, _: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        reply.attr(&Duration::ZERO, &folder(ino));
    }
}

pub(super) async fn mount(helper: &Path, target: PathBuf) -> (Mounts, BackgroundSession) {
    let (mounts, mut devices) = Mounts::new(helper, vec![target]).await.unwrap();
    let device = devices.pop().unwrap();
    let session = Session::from_fd(OneFolder, device, SessionACL::Owner, Config::default());
    (mounts, session.unwrap().spawn().unwrap())
}

fn is_mounted_below(folder: &Path) -> bool {
    fs::read_to_string("/proc/self/mountinfo").unwrap().contains(folder.to_str().unwrap())
}

#[tokio::test]
async fn a_view_serves_many_launches_with_a_direct_folder_in_it() {
    for (helper, is_on_the_machine) in [(&**HELPER, false), (Path::new(FORBIDDEN_HELPER), true)] {
        let scratch = Scratch::new();
        scratch.write("project/beneath", "");
        scratch.write("project/target/log", "");
        let (mounts, _session) = mount(helper, scratch.at("project")).await;
        let source = mounts.source(0);
        assert_eq!(is_mounted_below(&source), is_on_the_machine);

        for _ in 0..2 {
            let target = scratch.at("project/target");
            let launch = Launch {
                mounts: Some(&mounts),
                cwd: Some(scratch.at("project")),
                read: vec![scratch.at("")],
                direct: vec![(File::open(&target).unwrap().into(), target)],
                ..scratch.shell("echo ran >> target/log && test ! -e beneath")
            };
            output_of(launch).await;
        }
        assert_eq!(fs::read_to_string(scratch.at("project/target/log")).unwrap(), "ran\nran\n");
        drop(mounts);
        assert!(!is_mounted_below(&source));
    }
}

#[test]
fn the_next_start_removes_a_dead_mount_and_leaves_a_live_one() {
    let scratch = Scratch::new();
    scratch.write("project/file", "");
    let supervisor = |script: &str| {
        let mut supervisor = scratch.supervisor(&[], script);
        supervisor
            .env("TEST_MOUNT_WITH", FORBIDDEN_HELPER)
            .env("XDG_RUNTIME_DIR", scratch.at("run"));
        supervisor.stdin(Stdio::null()).stdout(Stdio::null());
        supervisor
    };
    let mut first = supervisor("touch ready; sleep 600").spawn().unwrap();
    eventually!(scratch.at("home/ready").exists());
    assert!(supervisor("true").status().unwrap().success());
    assert!(is_mounted_below(&scratch.at("run")));

    first.kill().unwrap();
    first.wait().unwrap();
    assert!(is_mounted_below(&scratch.at("run")));
    assert!(supervisor("true").status().unwrap().success());
    assert!(!is_mounted_below(&scratch.at("run")));
}
