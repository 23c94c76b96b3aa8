//! Drafts that have been put to a person, and what the session does with them meanwhile.

use super::*;

#[test]
fn what_was_offered_is_applied_and_a_later_edit_stays_a_draft_of_that() {
    let project = Project::new(&[(CI, "old\n")]);
    project.draft_file(CI, "offered\n");
    let offer = project.offer(CI);
    assert!(offer.is_current(CI));
    project.draft_file(CI, "later\n");
    assert!(!offer.is_current(CI));

    let first = offer.apply(&[], owner()).unwrap();
    assert_eq!(
        (project.text(CI), project.drafted_text(CI)),
        ("offered\n".into(), "later\n".into())
    );
    assert_eq!(project.offer(CI).apply(&[], owner()).unwrap().paths, [CI]);
    assert_eq!(project.text(CI), "later\n");
    assert!(project.drafts().list().unwrap().is_empty());

    project.undo(&latest());
    project.undo(&by_id(&first.id.unwrap()));
    assert_eq!(project.text(CI), "old\n");
}

#[test]
fn the_work_of_a_session_is_not_that_of_its_actors_others_or_of_other_actors() {
    let project = Project::new(&[]);
    project.run(&[Write("own", String::new())]);
    project.run_as(author("agent:scout", "second"), &[Write("a", String::new())]);
    project.run_as(author("agent:other", "first"), &[Write("b", String::new())]);
    project.undo(&project.drafts().selection());
    assert_eq!(Vec::from_iter(project.tree().into_keys()), ["a", "b"]);
}
