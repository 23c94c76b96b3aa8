//! An undo stays within the root, whatever links it finds.

use std::os::unix::fs::symlink;

use super::operations::write;
use super::*;

fn with_a_neighbour() -> (Project, PathBuf) {
    let project = Project::new(&[
        ("d/a", "old"),
        ("f", "old"),
        ("../outside/a", "outside"),
        ("../outside/new", "outside"),
    ]);
    let outside = project.folder.path().join("outside");
    (project, outside)
}

#[test]
fn a_link_in_place_of_a_file_or_a_folder_is_replaced() {
    let (project, outside) = with_a_neighbour();
    let before = (project.tree(), tree_of(&outside));
    project.run(&[SetMode("f", 0o600), Remove("f"), Symlink("f", outside.join("a"))]);
    project.run(&[
        write("d/new", ""),
        SetMode("d", 0o700),
        Rename("d", "e"),
        Symlink("d", outside.clone()),
    ]);
    project.undo(&by_scout());
    assert_eq!((project.tree(), tree_of(&outside)), before);
}

#[test]
fn a_link_on_the_way_is_not_followed_even_by_force() {
    for is_planned_first in [false, true] {
        let (project, outside) = with_a_neighbour();
        let before = tree_of(&outside);
        let id = project.run(&[write("d/a", "agent"), write("d/new", "agent")]);
        let early = project.plan(&by_id(&id), true);
        project.run(&[Rename("d", "e"), Symlink("d", outside.clone())]);
        let plan = if is_planned_first { early } else { project.plan(&by_id(&id), true) };
        let left = plan.apply(owner(), &mut |_| {}).unwrap().left;
        assert_eq!(left[0].key.name(), "d/a");
        assert_eq!(tree_of(&outside), before);
    }
}

#[test]
fn a_move_that_fails_tells_nothing_of_what_lies_behind_a_link() {
    let (project, outside) = with_a_neighbour();
    project.run(&[MakeFolder("x"), Rename("d", "x/d"), MakeFolder("y"), Symlink("y/d", outside)]);
    let entry = project.begin();
    let error = Rename("x", "y").make(&project.root, &entry, false).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::DirectoryNotEmpty);
    assert_eq!(entry.finish().unwrap(), None);
}

#[test]
fn a_link_at_the_staging_name_is_not_written_through() {
    let (project, outside) = with_a_neighbour();
    let before = (project.tree(), tree_of(&outside));
    project.run(&[write("f", "agent")]);
    symlink(outside.join("a"), project.root.join(".sharedos-draft")).unwrap();
    project.undo(&latest());
    assert_eq!((project.tree(), tree_of(&outside)), before);
}

#[test]
fn a_file_with_another_name_is_not_changed_in_place() {
    let (project, outside) = with_a_neighbour();
    let before = project.tree();
    project.run(&[SetMode("f", 0o400), write("d/a", "agent")]);
    for (path, name) in [("f", "f"), ("d/a", "g")] {
        fs::hard_link(project.root.join(path), outside.join(name)).unwrap();
    }
    let linked = tree_of(&outside);
    project.undo(&latest());
    assert_eq!((project.tree(), tree_of(&outside)), (before, linked));
}
