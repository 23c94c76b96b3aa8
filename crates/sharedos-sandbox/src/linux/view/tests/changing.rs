//! The host's files and the actor's grants change while the view is in use.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::FileExt;

use xtask::eventually;

use super::{EVERYTHING, Project};
use crate::linux::barrier::Barrier;

fn can_read(file: &File) -> bool {
    file.read_at(&mut [0], 0).is_ok()
}

#[test]
fn a_secret_that_appears_after_the_start_is_hidden() {
    let project = Project::new("mkdir d; echo old >d/draft", EVERYTHING);
    project.allows("cat d/draft; ls -lR");
    project.on_host("echo s >.env; echo s >d/draft; mv d/draft d/.env; echo b >b");
    for path in [".env", "d/.env", "d/draft"] {
        project.fails(&format!("cat {path}"), "No such file");
    }
    assert_eq!(project.allows("cat b; ls -A . d | xargs"), "b\n.: b d d:");
}

#[test]
fn the_hosts_edits_reach_what_is_cached() {
    let project =
        Project::new("mkdir d; echo 1 >d/edited; echo 1 >d/saved; touch d/gone", EVERYTHING);
    let script = "stat -c '%n %s %a %i' d d/*; cat d/*; test -e d/new || echo none";
    for edit in
        ["echo 2 >d/edited", "echo 333 >t; mv t d/saved", "rm d/gone", "touch d/new", "chmod 700 d"]
    {
        project.allows(script);
        project.on_host(edit);
        eventually!(super::shell(&project.seen(""), script) == Ok(project.on_host(script)));
    }
}

#[test]
fn attaching_takes_in_the_edits_made_while_detached() {
    let project = Project::new("echo 1 >a", EVERYTHING);
    project.allows("cat a; test ! -e b");
    let open = OpenOptions::new().write(true).open(project.seen("a")).unwrap();
    project.view.detach();
    assert!(open.write_at(b"x", 0).is_err());
    for script in ["cat a", "ls", "touch c"] {
        project.refuses(script);
    }
    project.on_host("echo 22 >a; touch b");
    project.attach(Barrier::of_process_alone(&project.process));
    assert_eq!(project.allows("stat -c %s a b; cat a"), "3\n0\n22");
}

#[test]
fn a_revocation_reaches_open_descriptors_and_cached_names() {
    let held: &[(&str, &[&str])] = &[("files:/a", &["*"]), ("files:/b", &["*"])];
    let project = Project::new("mkdir a b; echo 1 >a/f; echo 1 >b/f", held);
    let open = |path| OpenOptions::new().read(true).write(true).open(project.seen(path)).unwrap();
    let (revoked, kept) = (open("a/f"), open("b/f"));
    assert!(can_read(&revoked) && can_read(&kept));
    assert_eq!(project.allows("ls | xargs"), "a b");

    project.revoke("0");
    assert!(!can_read(&revoked) && revoked.write_at(b"x", 0).is_err());
    assert!(can_read(&kept) && kept.write_at(b"x", 0).is_ok());
    project.hides("a/f");
    assert_eq!(project.allows("ls"), "b");
}

#[test]
fn a_descriptor_is_judged_by_where_the_host_has_moved_its_file() {
    let project = Project::new("mkdir d; for f in a b c d/plans; do echo 1 >$f; done", EVERYTHING);
    let [moved, refused, deleted, inside] =
        ["a", "b", "c", "d/plans"].map(|path| File::open(project.seen(path)).unwrap());
    assert!([&moved, &refused, &deleted, &inside].into_iter().all(can_read));

    project.on_host("mv a fine; mv b .env; rm c; mv d vault");
    eventually!(!can_read(&refused) && !can_read(&inside));
    eventually!(can_read(&moved) && can_read(&deleted));
    project.hides("vault/plans");

    project.on_host("echo secret >.env; rm .env");
    assert!(!can_read(&refused));
}

#[test]
fn a_folder_that_the_host_swaps_for_a_link_is_not_followed() {
    let project = Project::new("mkdir d ../outside; echo 1 >d/f; echo 2 >../outside/f", EVERYTHING);
    let folder = File::open(project.seen("d")).unwrap();
    let open = || rustix::fs::openat(&folder, "f", rustix::fs::OFlags::RDONLY, 0.into());
    assert!(open().is_ok());
    project.on_host("mv d ../moved; ln -s ../outside d");
    assert!(open().is_err());
    eventually!(fs::read_link(project.seen("d")).is_ok());
}

#[test]
fn a_working_folder_outlasts_a_change_of_authority() {
    let project = Project::new("mkdir d", &[("files:/", &["*"]), ("files:/other", &["read"])]);
    let folder = File::open(project.seen("d")).unwrap();
    project.revoke("1");
    let path = fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&folder)));
    assert_eq!(path.unwrap(), project.seen("d").canonicalize().unwrap());
}

#[test]
fn a_revocation_reaches_an_open_file_while_the_names_are_still_to_be_reviewed() {
    let project = Project::new("echo 1 >f", EVERYTHING);
    let file = File::open(project.seen("f")).unwrap();
    assert!(can_read(&file));

    let _stalled = project.stall_watcher();
    project.revoke_in_store("0");
    project.view.authority_changed().unwrap();
    assert!(!can_read(&file));
}
