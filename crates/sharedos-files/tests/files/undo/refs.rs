//! What the journal makes of git's own files. Undoing them takes git, and is tested with the command.

use super::operations::write;
use super::*;

/// A repository in which one entry has moved `main`, by rewriting the packed refs as git does.
fn with_moved_branch() -> (Project, String) {
    let packed = |digit: &str| format!("# sorted\n{} refs/heads/main\n", digit.repeat(40));
    let head = (".git/HEAD", "ref: refs/heads/main\n");
    let project = Project::new(&[head, (".git/packed-refs", &packed("1"))]);
    let id = project.run(&[
        write(".git/packed-refs.lock", &packed("2")),
        Rename(".git/packed-refs.lock", ".git/packed-refs"),
        write(".git/COMMIT_EDITMSG", "a"),
        write(".git/description", "b"),
    ]);
    (project, id)
}

#[test]
fn a_diff_has_its_entry_each_packed_ref_that_moved_and_a_count_of_the_rest() {
    let (project, id) = with_moved_branch();
    let whole = project.journal.diff(&project.root, &latest()).unwrap();
    assert_eq!(whole.git.values().sum::<u64>(), 2);
    let of_refs = project.journal.moved_refs(&project.root, &latest()).unwrap().remove(0);
    for diff in [whole, of_refs] {
        assert_eq!(Vec::from_iter(diff.entries.iter().map(|it| &it.id)), [&id]);
        assert_eq!(Vec::from_iter(diff.refs.iter().map(|it| &it.name)), ["refs/heads/main"]);
    }
}

#[test]
fn a_branch_that_is_moved_after_the_plan_was_made_stays() {
    let (project, _) = with_moved_branch();
    let plan = project.plan(&latest(), false);
    let moved = format!("{}\n", "3".repeat(40));
    project.put(".git/refs/heads/main", &moved);
    let undone = plan.apply(owner(), &mut |_| {}).unwrap();
    let left = Vec::from_iter(undone.left.iter().map(|it| (it.key.name(), &it.obstacle)));
    assert_eq!(left, [("refs/heads/main", &Obstacle::ChangedSince)]);
    assert_eq!(project.text(".git/refs/heads/main"), moved);
}
