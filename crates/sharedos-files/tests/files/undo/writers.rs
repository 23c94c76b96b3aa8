//! Telling one writer's work from another's.

use std::io::Read;

use sharedos_files::journal::{Step, Version};

use super::operations::{segments, write};
use super::*;

#[test]
fn a_later_edit_is_left_and_named_until_the_undo_is_forced() {
    let project = Project::new(&[("a", "old a"), ("b", "old b")]);
    let before = project.tree();
    let id = project.run(&[write("a", "agent"), write("b", "agent"), write("new", "agent")]);
    project.put("a", "the owner's");
    project.put("new", "the owner's");

    let plan = project.plan(&latest(), false);
    assert_eq!(left_by(&plan), ["a", "new"].map(|it| (it, Obstacle::ChangedSince)));
    project.apply(plan);
    assert_eq!(
        ["a", "b", "new"].map(|it| project.text(it)),
        ["the owner's", "old b", "the owner's"]
    );
    project.apply(project.plan(&by_id(&id), true));
    assert_eq!(project.tree(), before);
    project.undo(&latest());
    assert_eq!(project.text("a"), "the owner's");
}

#[test]
fn an_edit_between_the_plan_and_the_undo_survives() {
    let project = Project::new(&[("a", "old"), ("b", "old")]);
    project.run(&[write("a", "agent"), Rename("b", "c")]);
    let plan = project.plan(&latest(), false);
    project.put("a", "the owner's");
    project.put("b", "the owner's");
    let left = plan.apply(owner(), &mut |_| {}).unwrap().left;
    assert_eq!(Vec::from_iter(left.iter().map(|it| it.key.name())), ["a", "b", "c"]);
    assert_eq!(["a", "b", "c"].map(|it| project.text(it)), ["the owner's", "the owner's", "old"]);
}

#[test]
fn an_edit_in_the_middle_of_an_entry_comes_back() {
    for last in [write("new", "again"), Remove("new")] {
        let project = Project::new(&[]);
        let entry = project.begin();
        project.make(&entry, &[write("new", "agent")]);
        project.put("new", "the owner's");
        project.make(&entry, &[last]);
        drop(entry);

        let plan = project.plan(&latest(), false);
        assert!(plan.restores[0].is_partial);
        project.apply(plan);
        assert_eq!(project.text("new"), "the owner's");
    }
}

#[test]
fn a_change_below_someone_elses_is_named() {
    let project = Project::new(&[("a", "old")]);
    let entry = project.begin();
    project.make(&entry, &[write("a", "agent")]);
    project.put("a", "agent and owner");
    project.make(&entry, &[SetTime("a", long_ago())]);
    drop(entry);
    assert_eq!(left_by(&project.plan(&latest(), false)), [("a", Obstacle::ChangedSince)]);
}

#[test]
fn force_does_not_remove_a_moved_file_that_cannot_go_back() {
    let project = Project::new(&[("a", "old")]);
    project.run(&[Rename("a", "b"), write("new", "agent")]);
    project.put("b", "old, and edited");
    let plan = project.plan(&latest(), true);
    assert_eq!(left_by(&plan), ["a", "b"].map(|it| (it, Obstacle::NotKept)));
    project.apply(plan);
    assert_eq!(Vec::from_iter(project.tree().into_keys()), ["b"]);
}

#[test]
fn a_new_time_is_no_change_and_hides_none() {
    let project = Project::new(&[("a", "old")]);
    let before = project.tree();
    project.run(&[Rename("a", "b")]);
    assert_eq!(
        project.run_as(author("agent:scout", "first"), &[SetTime("b", SystemTime::now())]),
        None
    );
    project.undo(&latest());
    assert_eq!(project.tree(), before);

    project.run(&[Rename("a", "b"), SetTime("b", long_ago())]);
    let moved = project.plan(&latest(), false).entries.remove(0).id;
    project.run(&[write("b", "new"), SetTime("b", long_ago())]);
    project.apply(project.plan(&by_id(&moved), true));
    assert_eq!(project.tree(), before);
}

#[test]
fn two_entries_cannot_pass_a_forgery_off_as_the_old_content() {
    for last in [SetMode("b", 0o600), Remove("b"), Rename("b", "c")] {
        let project = Project::new(&[("a", "old")]);
        let (before, entry) = (project.tree(), project.begin());
        project.make(&entry, &[Rename("a", "b")]);
        let changed = || project.root.join("b").metadata().unwrap().ctime_nsec();
        let moved = changed();
        // Until the clock of the file system has moved on.
        while changed() == moved {
            project.run_as(
                author("agent:scout", "first"),
                &[write("b", "new"), SetTime("b", long_ago())],
            );
        }
        project.make(&entry, &[last]);
        drop(entry);
        project.apply(project.plan(&by_scout(), true));
        assert_eq!(project.tree(), before);
    }
}

#[test]
fn a_content_is_followed_through_any_number_of_entries() {
    let project = Project::new(&[("log", &"x".repeat(LARGE))]);
    let before = project.tree();
    (0..100).for_each(|_| drop(project.run(&[Append("log", "line".into())])));
    project.undo(&by_scout());
    assert_eq!(project.tree(), before);
}

#[test]
fn a_removal_that_does_not_happen_leaves_the_file_covered() {
    let project = Project::new(&[("a", "old a"), ("b", "old b")]);
    let (before, entry) = (project.tree(), project.begin());
    drop(entry.prepare(&[Step::Remove(&segments("a"))], &|_| Ok(false)).unwrap());
    project.make(&entry, &[Rename("b", "b"), write("a", "agent"), write("b", "agent")]);
    drop(entry);
    project.undo(&latest());
    assert_eq!(project.tree(), before);
}

#[test]
fn folders_and_files_that_cannot_be_written_go_back() {
    let project = Project::new(&[("d/a", "old a"), ("d/b", "old b"), ("c", "old c")]);
    let before = project.tree();
    let locks = [SetMode("c", 0o000), Remove("c"), SetMode("d/a", 0o400), SetMode("d", 0o500)];
    let changes = [
        write("d/a", "agent"),
        Rename("d/b", "d/c"),
        MakeFolder("d/e"),
        write("d/e/f", ""),
        SetMode("d/e", 0o500),
    ];
    project.run(&[&changes[..], &locks].concat());
    project.undo(&latest());
    assert_eq!(project.tree(), before);
}

#[test]
fn a_diff_has_both_versions_and_tells_of_other_authors() {
    let project = Project::new(&[("a", "old a"), ("b", "old b")]);
    project.run(&[write("a", "first"), Rename("b", "c")]);
    project.put("a", "the owner's");
    project.run(&[write("a", "second")]);
    let text = |version: &Version| {
        let mut text = String::new();
        version.content().unwrap()?.read_to_string(&mut text).unwrap();
        Some(text)
    };
    let files = project.journal.diff(&project.root, &by_scout()).unwrap().files;
    let files = files
        .iter()
        .map(|it| json!([it.path, text(&it.before), text(&it.after), it.has_other_authors]));
    let expected = json!([
        ["a", "old a", "second", true],
        ["b", "old b", null, false],
        ["c", null, "old b", false]
    ]);
    assert_eq!(Value::from_iter(files), expected);
}
