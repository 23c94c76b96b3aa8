//! What an earlier release has kept can be reviewed and undone. Never edit an entry that is here.

use super::*;

#[test]
fn format_1() {
    const ID: &str = "b04d32d60c";
    let project = Project::new(&[("new", "\n")]);
    let entry = include_str!("format-1.jsonl").replace("ROOT", project.root.to_str().unwrap());
    for (name, text) in [
        (format!("closed/{ID}"), entry.as_str()),
        (format!("kept/{ID}/1"), "old"),
        ("order".to_owned(), &format!("\n{ID}")),
    ] {
        let file = project.in_journal(&name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    let diff = project.journal.diff(&project.root, &latest()).unwrap();
    let paths: Vec<_> = diff.files.iter().map(|file| file.path.as_str()).collect();
    assert_eq!(paths, ["new", "src/a", "src/link"]);
    assert_eq!((diff.refs[0].name.as_str(), diff.skipped["target"]), ("refs/tags/v1", 1));

    // The new file has another inode here, so it takes force to remove it.
    let plan = project.journal.plan_undo(&project.root, &latest(), true).unwrap();
    assert_eq!(plan.apply(owner(), &mut drop).unwrap().left, []);
    assert_eq!(project.text("src/link"), "old");
    assert!(!project.root.join("new").exists());
}
