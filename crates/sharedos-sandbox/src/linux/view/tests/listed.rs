//! A listing brings the attributes of its first entries, so that they need no lookup.

use std::fs;

use xtask::eventually;

use super::{EVERYTHING, Project};

fn list(project: &Project) -> usize {
    fs::read_dir(project.seen("d")).unwrap().count()
}

fn is_known(project: &Project, path: &str) -> bool {
    let metadata = project.real(path).symlink_metadata().unwrap();
    project.view.state.lock().tree.nodes.known(&metadata).is_some()
}

#[test]
fn what_a_listing_has_brought_follows_edits_and_revocations() {
    let project = Project::new("mkdir d; echo 1 >d/f", EVERYTHING);
    assert_eq!(list(&project), 1);
    assert!(is_known(&project, "d/f"));
    project.on_host("echo longer >d/f");
    eventually!(project.seen("d/f").metadata().unwrap().len() == 7);
    project.revoke("0");
    eventually!(project.seen("d/f").metadata().is_err());
}

#[test]
fn a_name_that_is_not_listed_is_not_looked_up() {
    let project = Project::new("mkdir d; touch d/f d/g", &[("files:/d/f", &["read"])]);
    assert_eq!(list(&project), 1);
    assert!(is_known(&project, "d/f") && !is_known(&project, "d/g"));
}

#[test]
fn a_folder_that_takes_many_replies_is_listed_whole_while_it_is_emptied() {
    let project = Project::new("mkdir d; cd d; seq 100000000 100000700 | xargs touch", EVERYTHING);
    let mut count = 0;
    for entry in fs::read_dir(project.seen("d")).unwrap() {
        // Each lookup has Linux ask for attributes with the next reply too.
        fs::remove_file(entry.unwrap().path()).unwrap();
        count += 1;
    }
    assert_eq!((count, list(&project)), (701, 0));
}
