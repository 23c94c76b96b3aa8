//! What is kept, and what goes when the journal is full.

use sharedos_files::journal::Unkept;

use super::operations::write;
use super::*;

const SPACE: u64 = 2 << 20;

impl Project {
    fn bytes_in(&self, folder: &str) -> u64 {
        let files = below(&self.in_journal(folder)).into_iter().filter(|it| it.is_file());
        files.map(|it| it.metadata().unwrap().len()).sum()
    }

    fn age(&self, id: &str, hours: u64) {
        let entry = fs::File::open(self.in_journal("closed").join(id)).unwrap();
        entry.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
    }

    fn has(&self, id: &str) -> bool {
        self.journal.diff(&self.root, &by_id(id)).is_ok()
    }
}

fn kib(count: usize, letter: &str) -> String {
    letter.repeat(count << 10)
}

#[test]
fn churn_stays_within_the_space_and_spares_the_owners_work() {
    let project = Project::new(&[("a", &kib(200, "a")), ("b", &kib(200, "b"))]).within(SPACE);
    let before = project.tree();
    let first = project.run(&[write("a", "agent"), Rename("b", "c")]);
    project.age(&first, 48);
    let versions = (0..100).map(|round| {
        let id = project
            .run(&[Write("a", kib(100, "x") + &round.to_string()), Write("c", kib(100, "y"))]);
        assert!(project.bytes_in("") <= SPACE, "round {round}");
        id
    });
    let versions: Vec<_> = versions.collect();

    let is_kept = |id| project.plan(&by_id(id), true).left.is_empty();
    assert!(!is_kept(&versions[1]) && is_kept(&versions[99]));
    project.undo(&by_scout());
    assert_eq!(project.tree(), before);
}

#[test]
fn an_entry_goes_for_want_of_room_only_once_it_is_a_day_old() {
    let project = Project::new(&[("a", &kib(1200, "a")), ("b", &kib(1200, "b"))]).within(SPACE);
    let first = project.run(&[Remove("a")]);
    project.age(&first, 23);
    assert!(Remove("b").make(&project.root, &project.begin(), false).is_err());
    assert!(project.has(&first));
    project.age(&first, 25);
    project.run(&[Remove("b")]);
    assert!(!project.has(&first));
}

#[test]
fn an_entry_expires() {
    let project = Project::new(&[("a", "old"), ("b", "old")]);
    let ids = ["a", "b"].map(|path| project.run(&[Remove(path)]));
    project.age(&ids[0], 15 * 24);
    project.age(&ids[1], 13 * 24);
    project.run(&[write("c", "new")]);
    assert_eq!(ids.map(|id| project.has(&id)), [false, true]);
    assert_eq!(project.bytes_in("kept"), 3);
}

#[test]
fn an_undo_in_a_full_journal_does_not_evict_what_it_restores() {
    let project = Project::new(&[("a", &kib(600, "a")), ("b", &kib(600, "b"))]).within(SPACE);
    let before = project.tree();
    let id = project.run(&[Write("a", kib(1000, "x")), Write("b", kib(1000, "y"))]);
    let after = project.tree();
    project.age(&id, 48);
    for tree in [before, after] {
        project.undo(&latest());
        assert_eq!(project.tree(), tree);
    }
}

#[test]
fn what_cannot_be_kept_is_destroyed_only_by_leave() {
    let operations = [
        write("big", ""),
        Truncate("big", 1),
        Remove("big"),
        Rename("small", "big"),
        Rename("big", "cache/big"),
    ];
    for operation in operations {
        let project = Project::new(&[("big", &kib(3000, "a")), ("small", "old"), ("cache/x", "")])
            .within(SPACE);
        let (before, entry) = (project.tree(), project.begin());
        let error = operation.make(&project.root, &entry, false).unwrap_err();
        assert_eq!(Unkept::of(&error), Some(&Unkept::Refused("big".into())), "{operation:?}");
        assert_eq!(project.tree(), before);

        operation.make(&project.root, &entry, true).unwrap();
        drop(entry);
        assert_eq!(left_by(&project.plan(&latest(), true)), [("big", Obstacle::NotKept)]);
    }
}

#[test]
fn a_move_into_a_cache_keeps_and_a_change_within_it_does_not() {
    let project = Project::new(&[("src/a", "source"), ("cache/old", "cached")]);
    project.run(&[
        Rename("src", "cache/src"),
        Remove("cache/src/a"),
        Remove("cache/src"),
        Remove("cache/old"),
    ]);
    assert_eq!(project.bytes_in("kept"), "source".len() as u64);
    assert_eq!(project.plan(&latest(), false).skipped, BTreeMap::from([("cache".into(), 3)]));
    project.undo(&latest());
    assert_eq!(project.text("src/a"), "source");
    assert!(!project.root.join("cache/old").exists());
}

#[test]
fn a_large_file_is_kept_once_and_not_for_a_move_or_an_append() {
    let project = Project::new(&[("a", &"a".repeat(LARGE))]);
    let (before, entry) = (project.tree(), project.begin());
    project.make(&entry, &[Rename("a", "b"), Append("b", "!".into())]);
    assert_eq!(project.bytes_in("kept"), 0);
    for letter in ["x", "y", "z"] {
        project.make(&entry, &[Write("b", letter.repeat(LARGE))]);
        entry.due().unwrap();
    }
    drop(entry);
    assert_eq!(project.bytes_in("kept"), LARGE as u64 + 1);
    project.undo(&latest());
    assert_eq!(project.tree(), before);
}

#[test]
fn nobody_else_can_enter_the_journal() {
    let project = Project::new(&[("a", "secret"), ("b", "secret")]);
    project.run(&[write("a", ""), Remove("b")]);
    let entry = project.begin();
    project.make(&entry, &[write("a", "open")]);
    let all = [vec![project.in_journal("")], below(&project.in_journal(""))].concat();
    let shared = all.iter().filter(|it| it.metadata().unwrap().mode() & 0o077 != 0);
    // A deleted file is moved in as it is, below private folders.
    for path in shared {
        assert!(path.ends_with("2") && fs::read(path).unwrap() == b"secret", "{path:?}");
    }
    assert!(all.len() > 8);
}
