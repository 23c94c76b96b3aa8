//! Changes and undos that do not come to their end.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::{Command, Stdio};

use super::generated::for_each_case;
use super::operations::write;
use super::*;

/// Unwinds out of the undo once it has come to `count` restores.
fn stop_at(plan: UndoPlan, count: usize) {
    let mut stop = |done| {
        if done == count {
            resume_unwind(Box::new(()))
        }
    };
    assert!(catch_unwind(AssertUnwindSafe(|| plan.apply(owner(), &mut stop))).is_err());
}

#[test]
fn the_next_undo_finishes_one_that_was_stopped_and_the_two_go_back_as_one() {
    for_each_case(|case| {
        let before = case.project.tree();
        (0..2).for_each(|_| drop(case.run(12)));
        let (project, after) = (&case.project, case.project.tree());
        if before == after {
            return;
        }
        let mut plan = project.plan(&by_scout(), false);
        for _ in 0..2 {
            if let count @ 1.. = plan.restores.len() {
                stop_at(plan, case.random.usize(1..=count));
                plan = project.plan(&latest(), false);
                if !plan.resumes {
                    assert_eq!(project.tree(), after, "it had not begun");
                    plan = project.plan(&by_scout(), false);
                }
                assert!(plan.left.is_empty(), "{plan:?}");
            }
        }
        project.apply(plan);
        assert_eq!(project.tree(), before);
        project.undo(&latest());
        assert_eq!(project.tree(), after);
    });
}

#[test]
fn one_that_was_stopped_can_be_finished_by_force() {
    let project = Project::new(&[("a", "old"), ("b", "old"), ("c", "old")]);
    project.run(&[write("a", "agent"), write("b", "agent"), write("c", "agent")]);
    stop_at(project.plan(&latest(), false), 2);
    project.put("c", "the owner's");
    assert_eq!(left_by(&project.plan(&latest(), false)), [("c", Obstacle::ChangedSince)]);
    let forced = project.plan(&latest(), true);
    assert!(forced.resumes);
    project.apply(forced);
    assert_eq!(project.text("c"), "old");
}

#[test]
fn an_undo_that_cannot_keep_destroys_nothing_and_is_finished_later() {
    let project = Project::new(&[("a", "old")]);
    let before = project.tree();
    project.run(&[Rename("a", "b"), write("new", "agent")]);
    fs::write(project.in_journal("kept"), "in the way").unwrap();
    let plan = project.journal.plan_undo(
        &project.root,
        &select(|it| it.paths = vec!["new".into()]),
        false,
    );
    assert!(!plan.unwrap().apply(owner(), &mut |_| {}).is_ok_and(|it| it.is_finished));
    assert_eq!(project.text("new"), "agent");

    fs::remove_file(project.in_journal("kept")).unwrap();
    assert!(project.plan(&latest(), false).resumes);
    project.undo(&latest());
    assert!(!project.root.join("new").exists());
    project.undo(&by_scout());
    assert_eq!(project.tree(), before);
}

/// Names the folder of the project in which a copy of this program is to work until it is killed.
const VICTIM: &str = "SHAREDOS_TEST_VICTIM";
const FOLDERS: [[&str; 5]; 4] = [
    ["p", "p/a", "p/b", "p/c", "p2"],
    ["q", "q/a", "q/b", "q/c", "q2"],
    ["r", "r/a", "r/b", "r/c", "r2"],
    ["s", "s/a", "s/b", "s/c", "s2"],
];

fn with_folders() -> Project {
    Project::new(&Vec::from_iter(
        FOLDERS.iter().flat_map(|it| &it[1..4]).map(|path| (*path, *path)),
    ))
}

fn upheaval() -> Vec<Operation> {
    let each = |[folder, a, b, c, moved]: [&'static str; 5]| {
        [
            write(a, "agent"),
            Remove(b),
            Rename(c, b),
            SetMode(b, 0o600),
            MakeFolder(c),
            Rename(folder, moved),
            write(folder, "agent"),
        ]
    };
    FOLDERS.into_iter().flat_map(each).collect()
}

/// Runs the present test in another process, and kills that once its entry has so many `lines`.
fn kill_at(project: &Project, test: &str, lines: usize) {
    let mut victim = Command::new(std::env::current_exe().unwrap());
    victim.arg(test).env(VICTIM, project.root.parent().unwrap());
    let mut victim = victim.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let written =
        |entry: &PathBuf| fs::read(entry).unwrap().iter().filter(|it| **it == b'\n').count();
    while below(&project.in_journal("open")).iter().all(|entry| written(entry) < lines) {
        assert!(victim.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_micros(50));
    }
    victim.kill().and_then(|()| victim.wait()).unwrap();
}

fn as_victim() -> Option<(PathBuf, Journal)> {
    let folder = PathBuf::from(std::env::var_os(VICTIM)?);
    Some((folder.join("root"), Journal::at(folder.join("journal"))))
}

/// It also ends if the test that started this does.
fn await_the_kill() -> ! {
    let _ = std::io::stdin().read_line(&mut String::new());
    std::process::abort()
}

/// Does what the next start of a host does.
fn recover(project: &Project) {
    for left in project.journal.left_behind().unwrap() {
        assert_eq!(left.unwrap().next_events().unwrap(), []);
    }
}

#[test]
fn a_killed_change_can_be_undone() {
    if let Some((root, journal)) = as_victim() {
        let entry = Files::open(&root).unwrap().with_journal(journal).begin_entry(
            owner(),
            root.clone(),
            None,
        );
        upheaval().iter().for_each(|it| it.make(&root, &entry, false).unwrap());
        await_the_kill();
    }
    for lines in 2..32 {
        let project = with_folders();
        let before = project.tree();
        kill_at(&project, "a_killed_change_can_be_undone", lines);
        if lines % 2 == 0 {
            recover(&project);
        }
        project.undo(&latest());
        assert_eq!(project.tree(), before, "{lines}");
    }
}

#[test]
fn a_killed_undo_is_finished_by_the_next() {
    if let Some((root, journal)) = as_victim() {
        let plan = journal.plan_undo(&root, &latest(), false).unwrap();
        let all = plan.restores.len();
        plan.apply(owner(), &mut |done| {
            if done == all {
                await_the_kill()
            }
        })
        .unwrap();
    }
    for lines in (2..62).step_by(2) {
        let project = with_folders();
        let before = project.tree();
        project.run(&upheaval());
        let after = project.tree();
        kill_at(&project, "a_killed_undo_is_finished_by_the_next", lines);
        if lines % 4 == 0 {
            recover(&project);
        }
        assert!(project.plan(&latest(), false).resumes);
        for tree in [before, after] {
            project.undo(&latest());
            assert_eq!(project.tree(), tree, "{lines}");
        }
    }
}
