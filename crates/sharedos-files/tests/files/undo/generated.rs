//! Sequences of operations that follow from a seed.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 60;
const PATHS: &[&str] =
    &["a", "b", "c", "a.x", "a", "b", "a/a", "a/b", "b/a", "b/b", "c/a", "a/a/a", "a/b/a", "b/a/b"];

/// Most have one size, so that only the bytes tell them apart.
fn text(random: &mut Rng) -> String {
    let text = format!("{:08x}", random.u32(..));
    match random.u8(..40) {
        0 => text.repeat(LARGE.div_ceil(8)),
        1 | 2 => String::new(),
        _ => text,
    }
}

fn operation(random: &mut Rng) -> Operation {
    let [path, other] = [(); 2].map(|()| PATHS[random.usize(..PATHS.len())]);
    match random.u8(..24) {
        0..4 => Write(path, text(random)),
        4 | 5 => Append(path, text(random)),
        6 => Truncate(path, random.u64(..12)),
        7 | 8 => SetMode(path, [0o700, 0o750, 0o755, 0o777][random.usize(..4)]),
        9 => SetTime(path, long_ago()),
        10..13 => Remove(path),
        13..19 => Rename(path, other),
        19 => Symlink(path, other.into()),
        20 | 21 => HardLink(path, other),
        _ => MakeFolder(path),
    }
}

pub(super) struct Case {
    pub(super) project: Project,
    pub(super) random: Rng,
    told: Vec<String>,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut case =
            Self { project: Project::new(&[]), random: Rng::with_seed(seed), told: vec![] };
        let unjournaled = case.unjournaled();
        for path in PATHS {
            let operation = match case.random.u8(..8) {
                0..3 if path.len() < 5 => MakeFolder(path),
                3 => operation(&mut case.random),
                _ => Write(path, text(&mut case.random)),
            };
            let _ = operation.make(&case.project.root, &unjournaled, false);
            let _ = SetTime(path, long_ago()).make(&case.project.root, &unjournaled, false);
        }
        case.told.push(format!("{:?}", case.project.tree()));
        case
    }

    fn unjournaled(&self) -> EntryWriter {
        Files::open(&self.project.root).unwrap().begin_entry(
            owner(),
            self.project.root.clone(),
            None,
        )
    }

    /// Goes on until `count` operations have succeeded. Those that fail pass through `entry` too.
    fn make(&mut self, entry: &EntryWriter, count: usize) {
        for _ in 0..count {
            let made = std::iter::repeat_with(|| operation(&mut self.random))
                .find(|it| it.make(&self.project.root, entry, false).is_ok());
            self.told.push(format!("{:?}", made.unwrap()).chars().take(60).collect());
            if self.random.u8(..4) == 0 {
                entry.due().unwrap();
                self.told.push("due".into());
            }
        }
    }

    /// One entry of up to `most` operations, and its id if it changed anything.
    pub(super) fn run(&mut self, most: usize) -> Option<String> {
        let (entry, count) = (self.project.begin(), self.random.usize(1..=most));
        self.make(&entry, count);
        self.told.push("finish".into());
        entry.finish().unwrap().map(|changed| changed.id)
    }
}

pub(super) fn for_each_case(check: impl Fn(&mut Case)) {
    for seed in 0..SEEDS {
        let mut case = Case::new(seed);
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&mut case)));
        assert!(outcome.is_ok(), "seed {seed}:\n{}", case.told.join("\n"));
    }
}

fn differing<'a>(a: &'a Tree, b: &'a Tree) -> BTreeSet<&'a str> {
    a.keys().chain(b.keys()).filter(|it| a.get(*it) != b.get(*it)).map(String::as_str).collect()
}

fn without_folders(tree: &Tree) -> Tree {
    tree.clone().into_iter().filter(|(_, it)| !matches!(it, Node::Folder { .. })).collect()
}

/// The changes of `selection` are shown as those from `before` to now, and go back and forth.
fn goes_back_and_forth(project: &Project, selection: &Selection, before: &Tree) {
    let after = project.tree();
    let diff = project.journal.diff(&project.root, selection).unwrap();
    let shown: BTreeSet<_> = diff.files.iter().map(|it| it.path.as_str()).collect();
    assert_eq!(shown, differing(&without_folders(before), &without_folders(&after)));

    let undone = project.undo(selection);
    assert_eq!(project.tree(), *before);
    if undone.id.is_some() {
        for tree in [&after, before] {
            project.undo(&latest());
            assert_eq!(project.tree(), *tree);
        }
    }
}

#[test]
fn one_entry_goes_back_and_forth() {
    for_each_case(|case| {
        let before = case.project.tree();
        case.run(30);
        goes_back_and_forth(&case.project, &latest(), &before);
    });
}

#[test]
fn several_entries_go_back_together() {
    for_each_case(|case| {
        let before = case.project.tree();
        (0..5).for_each(|_| drop(case.run(5)));
        goes_back_and_forth(&case.project, &by_scout(), &before);
    });
}

#[test]
fn entries_that_run_side_by_side_go_back_together() {
    for_each_case(|case| {
        let before = case.project.tree();
        let entries = [case.project.begin(), case.project.begin()];
        for entry in entries.iter().cycle().take(8) {
            case.make(entry, 2);
            entry.due().unwrap();
            case.told.push("switch".into());
        }
        drop(entries);
        goes_back_and_forth(&case.project, &by_scout(), &before);
    });
}

#[test]
fn several_entries_go_back_one_by_one() {
    for_each_case(|case| {
        let entries: Vec<_> = (0..4).map(|_| (case.project.tree(), case.run(5))).collect();
        for (before, id) in entries.into_iter().rev() {
            id.inspect(|id| drop(case.project.undo(&by_id(id))));
            assert_eq!(case.project.tree(), before);
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_journal_on_another_file_system_does_the_same() {
    for_each_case(|case| {
        let elsewhere = TempDir::new_in("/dev/shm").unwrap();
        let device = |path: &Path| path.metadata().unwrap().dev();
        assert_ne!(device(elsewhere.path()), device(&case.project.root));
        case.project.journal = Journal::at(elsewhere.path());
        let before = case.project.tree();
        (0..2).for_each(|_| drop(case.run(15)));
        goes_back_and_forth(&case.project, &by_scout(), &before);
    });
}

#[test]
fn the_work_of_a_second_writer_survives_unless_the_undo_is_forced() {
    for_each_case(|case| {
        let before = case.project.tree();
        let Some(id) = case.run(15) else { return };
        let by_agent = case.project.tree();
        case.make(&case.unjournaled(), 3);
        let (project, by_owner) = (&case.project, case.project.tree());
        let undo = |force| {
            let plan = project.plan(&by_id(&id), force);
            let mut left = plan.left.clone();
            left.extend(plan.apply(owner(), &mut |_| {}).unwrap().left);
            let tree = project.tree();
            for path in differing(&without_folders(&before), &without_folders(&by_agent)) {
                let is_named = left.iter().any(|it| it.key.name() == path);
                let is_folder = |tree: &Tree| matches!(tree.get(path), Some(Node::Folder { .. }));
                let is_back = tree.get(path) == before.get(path);
                assert!(is_back || is_named || is_folder(&tree), "{path} {force} {left:?}");
            }
            (tree, left)
        };

        let (undone, _) = undo(false);
        for path in differing(&by_agent, &by_owner) {
            // A folder that the owner removed comes back with what it held.
            let is_refilled = matches!(undone.get(path), Some(Node::Folder { .. }))
                && !by_owner.contains_key(path);
            assert!(undone.get(path) == by_owner.get(path) || is_refilled, "{path}");
        }
        let (forced, left) = undo(true);
        for it in left.iter().filter(|it| it.obstacle == Obstacle::ChangedSince) {
            assert!(matches!(forced.get(it.key.name()), Some(Node::Folder { .. })), "{it:?}");
        }
        if forced != undone {
            project.undo(&latest());
            assert_eq!(project.tree(), undone);
        }
    });
}
