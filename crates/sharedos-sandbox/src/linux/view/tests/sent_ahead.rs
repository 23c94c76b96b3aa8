//! A small file is cached at its first open, before any of it is read.

use std::fs::File;
use std::os::unix::fs::FileExt;

use xtask::eventually;

use super::{EVERYTHING, Project};

/// Waits until the view knows `path` as it is, and its times would show any edit.
fn settle(project: &Project, path: &str) {
    let metadata = project.real(path).metadata().unwrap();
    eventually!({
        let nodes = &mut project.view.state.lock().tree.nodes;
        let node = nodes.known(&metadata).and_then(|number| nodes.get(number).ok());
        node.is_some_and(|it| {
            it.attributes.size == metadata.len() && nodes.reliable_stamp(it).is_some()
        })
    });
}

fn is_any_cached(project: &Project) -> bool {
    project.view.state.lock().tree.nodes.all().any(|node| node.cached.is_some())
}

#[test]
fn it_is_read_whole_and_a_revocation_takes_it_back() {
    let project = Project::new("seq 2000 >f", EVERYTHING);
    project.allows("stat f");
    settle(&project, "f");
    let file = File::open(project.seen("f")).unwrap();
    assert!(is_any_cached(&project));
    assert_eq!(project.allows("cat f"), project.on_host("cat f"));
    project.revoke("0");
    assert!(file.read_at(&mut [0], 0).is_err());
}

#[test]
fn one_that_has_shrunk_since_its_lookup_is_not_padded() {
    let project = Project::new("echo a long line >f", EVERYTHING);
    project.allows("stat f");
    project.on_host("printf short >f");
    settle(&project, "f");
    let file = File::open(project.seen("f")).unwrap();
    assert_eq!(file.read_at(&mut [0; 8], 0).unwrap(), 5);
}

#[test]
fn one_that_may_not_be_read_is_not_cached() {
    let project = Project::new("echo 1 >f", &[("files:/", &["stat", "append"])]);
    project.allows("stat f");
    settle(&project, "f");
    project.refuses("cat f");
    project.allows("true >>f");
    assert!(!is_any_cached(&project));
}
