//! Which changes an undo takes.

use sharedos_ports::Timestamp;

use super::operations::write;
use super::*;

/// A time after all that has happened, and before all that will.
fn moment() -> Timestamp {
    std::thread::sleep(Duration::from_millis(2));
    Timestamp::now()
}

#[test]
fn each_selector_takes_its_changes_and_no_others() {
    const PATHS: [&str; 4] = ["d/a", "d.x", "c", "d/e"];
    let undone_by = |selection: fn(&str, Timestamp) -> Selection| {
        let project = Project::new(&PATHS.map(|path| (path, "old")));
        let first = project.run(&[write("d/a", "new"), write("d.x", "new")]);
        let time = moment();
        project.run_as(author("agent:other", "first"), &[write("c", "new")]);
        project.run_as(author("agent:scout", "second"), &[write("d/e", "new")]);
        project.undo(&selection(&first, time));
        Vec::from_iter(PATHS.into_iter().filter(|path| project.text(path) == "old"))
    };
    assert_eq!(undone_by(|_, _| latest()), ["d/e"]);
    assert_eq!(undone_by(|id, _| by_id(id)), ["d/a", "d.x"]);
    assert_eq!(undone_by(|_, _| by_scout()), ["d/a", "d.x", "d/e"]);
    assert_eq!(undone_by(|_, time| select(|it| it.since = Some(time))), ["c", "d/e"]);
    assert_eq!(
        undone_by(|_, _| select(|it| it.session = "first".parse().ok())),
        ["d/a", "d.x", "c"]
    );
    assert_eq!(undone_by(|_, _| select(|it| it.paths = vec!["c".into()])), ["c"]);
    assert_eq!(
        undone_by(|id, _| select(|it| (it.id, it.paths) = (Some(id.into()), vec!["d".into()]))),
        ["d/a"]
    );
    assert_eq!(undone_by(|_, _| select(|it| it.session = "none".parse().ok())), [""; 0]);
}

#[test]
fn a_time_can_take_part_of_an_entry() {
    let project = Project::new(&[("a", "old"), ("b", "old")]);
    let entry = project.begin();
    project.make(&entry, &[write("a", "new")]);
    let time = moment();
    project.make(&entry, &[write("b", "new")]);
    drop(entry);
    project.undo(&select(|it| it.since = Some(time)));
    assert_eq!([project.text("a"), project.text("b")], ["new", "old"]);
}

#[test]
fn the_old_name_of_a_moved_file_comes_back_alone() {
    let project = Project::new(&[("d/a", "old")]);
    project.run(&[Rename("d", "e")]);
    project.undo(&select(|it| it.paths = vec!["d/a".into()]));
    assert_eq!([project.text("d/a"), project.text("e/a")], ["old"; 2]);
}

#[test]
fn an_unknown_id_and_an_entry_of_another_root_are_refused() {
    let project = Project::new(&[]);
    let id = project.run(&[write("a", "new")]);
    let error =
        |root, id| project.journal.plan_undo(root, &by_id(id), false).unwrap_err().to_string();
    for unknown in ["abc123", "../order", ""] {
        assert!(error(&project.root, unknown).contains("has no entry"));
    }
    assert!(error(project.folder.path(), &id).contains("run the command there"));
    assert!(project.journal.plan_undo(project.folder.path(), &latest(), false).unwrap().is_empty());
}
