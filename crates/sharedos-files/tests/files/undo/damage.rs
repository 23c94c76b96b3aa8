//! A journal that has been damaged, or written by a later release.

use super::operations::write;
use super::*;

/// The project after one entry, and that entry's file and first kept content.
fn changed() -> (Project, PathBuf, PathBuf) {
    let project = Project::new(&[("a", "old a"), ("b", "old b"), ("../outside", "outside")]);
    let id = project.run(&[write("a", "agent"), write("b", "agent")]);
    let (entry, kept) =
        (project.in_journal("closed").join(&id), project.in_journal("kept").join(&id));
    (project, entry, kept.join("1"))
}

fn rewrite(file: &Path, edit: impl Fn(&str) -> String) {
    fs::write(file, edit(&fs::read_to_string(file).unwrap())).unwrap();
}

#[track_caller]
fn assert_refused(project: &Project, words: &str, file: &Path) {
    let errors = [
        project.journal.plan_undo(&project.root, &latest(), true).unwrap_err(),
        project.journal.diff(&project.root, &latest()).unwrap_err(),
    ];
    for error in errors.map(|it| it.to_string()) {
        assert!(error.contains(words) && error.contains(file.to_str().unwrap()), "{error}");
    }
    assert_eq!([project.text("a"), project.text("b")], ["agent"; 2]);
}

#[test]
fn a_damaged_entry_is_named() {
    let edits: [fn(&str) -> String; 5] = [
        |text| text.replacen('\n', "\nnonsense\n", 1),
        |text| text.replacen("before", "after", 1),
        |text| text.split_at(text.len() - 9).0.to_owned(),
        |text| text.split_inclusive('\n').take(2).collect(),
        |_| String::new(),
    ];
    for edit in edits {
        let (project, entry, _) = changed();
        rewrite(&entry, edit);
        assert_refused(&project, "the journal is damaged at line", &entry);
    }
}

#[test]
fn an_entry_of_a_later_format_asks_for_an_upgrade() {
    let (project, entry, _) = changed();
    rewrite(&entry, |text| text.replacen(r#""format":1"#, r#""format":2"#, 1));
    assert_refused(&project, "has the journal format 2; upgrade", &entry);
}

#[test]
fn a_kept_content_that_is_cut_short_or_missing_is_not_restored() {
    let (project, _, kept) = changed();
    fs::write(&kept, "old").unwrap();
    assert_refused(&project, "is cut short", &kept);

    fs::remove_file(kept).unwrap();
    let plan = project.plan(&latest(), true);
    assert_eq!(left_by(&plan), [("a", Obstacle::NotKept)]);
    project.apply(plan);
    assert_eq!([project.text("a"), project.text("b")], ["agent", "old b"]);
}

#[test]
fn a_kept_content_that_is_cut_short_after_the_plan_is_not_restored() {
    let (project, _, kept) = changed();
    let plan = project.plan(&latest(), false);
    fs::write(&kept, "old").unwrap();
    assert_eq!(plan.apply(owner(), &mut |_| {}).unwrap().left[0].key.name(), "a");
    assert_eq!([project.text("a"), project.text("b")], ["agent", "old b"]);
}

#[test]
fn a_damaged_path_does_not_lead_out_of_the_root() {
    let (project, entry, _) = changed();
    rewrite(&entry, |text| text.replace(r#""path":"a""#, r#""path":"../outside""#));
    let plan = project.plan(&latest(), true);
    assert_eq!(plan.left[0].key.name(), "../outside");
    project.apply(plan);
    assert_eq!(project.text("../outside"), "outside");
}
