//! What `undo` says, does and records.

use super::*;

/// The last command that `text` quotes, without the program's name.
fn advised(text: &str) -> &str {
    text.rsplit('`').nth(1).unwrap().strip_prefix("sharedos ").unwrap()
}

#[test]
fn nothing_changes_without_a_yes() {
    let project = project();
    project.run("undo").expect(0, "No change to a file");
    write(&project, "README.md", "changed\n");
    project.run("undo").expect(2, "revert   README.md").expect(2, "add --yes");
    project.run("undo --dry-run --yes").expect(0, "revert   README.md");
    assert_eq!(project.json("undo --dry-run")["undone"], Value::Null);
    assert_eq!(project.text("README.md"), "changed\n");
    assert!(!project.ok("log").contains("undo"));

    let done = project.json("undo --yes");
    assert_eq!(done["plan"]["restores"][0]["key"], json!({ "path": "README.md" }));
    assert_eq!(done["undone"]["isFinished"], true);
    assert_eq!(project.text("README.md"), "hello\n");
}

#[test]
fn a_long_plan_is_whole_only_in_a_dry_run() {
    let project = project();
    (0..30).for_each(|number| project.put(&format!("src/{number:02}"), "text"));
    delete(&project, "src");
    assert_eq!(project.ok("undo --dry-run").matches("restore  src/").count(), 31);
    let done = project.run("undo --yes").expect(0, "and 11 more");
    assert_eq!(done.out.matches("restore  src/").count(), 20);
    assert_eq!(project.text("src/29"), "text");
}

#[test]
fn only_the_named_paths_go_back() {
    let project = project();
    write(&project, "src/a", "");
    write(&project, "src/b", "");
    let mut undo = project.command("undo --since 1h --yes -- a");
    Ran::of(undo.current_dir(project.path("src"))).expect(0, "remove   src/a");
    assert!(!project.path("src/a").exists() && project.path("src/b").exists());
}

#[test]
fn later_work_stays_until_the_printed_command_is_run() {
    let project = project();
    project.put("src/a", "a");
    project.put("src/b", "b");
    delete(&project, "src");
    let id = latest(&project);
    project.put("src/b", "the owner's");

    let done = project.run("undo --yes").expect(0, "src/b  someone has changed it since");
    assert_eq!([project.text("src/a"), project.text("src/b")], ["a", "the owner's"]);
    project.run(&format!("undo {id} --yes")).expect(1, "nothing was undone");
    assert_eq!(advised(&done.out), format!("undo {id} --force"));
    project.ok(&format!("{} --yes", advised(&done.out)));
    assert_eq!([project.text("src/a"), project.text("src/b")], ["a", "b"]);

    project.ok("undo --yes");
    assert_eq!(project.text("src/b"), "the owner's");
}

#[test]
fn the_printed_command_keeps_to_what_was_selected() {
    let project = project();
    ["README.md", "new", "other"].iter().for_each(|path| write(&project, path, "the agent's"));
    project.put("README.md", "the owner's own");
    let done = project.ok("undo --since 1h --yes -- README.md new");
    project.ok(&advised(&done).replace("--force", "--force --yes"));
    assert_eq!(project.text("README.md"), "hello\n");
    assert!(!project.path("new").exists() && project.path("other").exists());
}

#[test]
fn a_second_undo_says_first_that_it_takes_back_the_first() {
    let project = project();
    write(&project, "README.md", "changed\n");
    assert!(project.ok("undo --yes").starts_with("Entry "));
    assert!(project.ok("undo --yes").starts_with("This takes back an undo"));
    assert_eq!(project.text("README.md"), "changed\n");
}

#[test]
fn an_undo_is_an_entry_of_the_log_whose_id_both_commands_take() {
    let project = project();
    write(&project, "README.md", "changed\n");
    let change = latest(&project);
    let done = project.ok("undo --yes");
    let id = advised(&done).strip_prefix("undo ").unwrap();

    let line = format!("{}  undo of {change}  id {id}\n", sharedos_host::user_name());
    assert!(project.ok("log").ends_with(&line), "{}", project.ok("log"));
    project.run(&format!("diff {id}")).expect(0, "-changed\n+hello\n");
    project.ok(&format!("undo {id} --yes"));
    assert_eq!(project.text("README.md"), "changed\n");
    project.ok("audit verify");
}

#[test]
fn an_undo_that_the_store_cannot_take_is_done_and_recorded_later() {
    let project = project();
    write(&project, "README.md", "changed\n");
    project.tamper(
        "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'disk full'); END",
    );
    project.ok("undo --yes");
    assert_eq!(project.text("README.md"), "hello\n");
    assert!(!project.ok("log").contains("undo of"));
    project.tamper("DROP TRIGGER full");
    assert_eq!(project.ok("log").matches("undo of").count(), 1);
}

#[test]
fn a_broken_configuration_stops_neither_command() {
    let project = project();
    write(&project, "README.md", "changed\n");
    project.put("sharedos.toml", "not = toml");
    project.run("diff").expect(0, "+changed").expect(0, "warning");
    project.ok("undo --yes");
    assert_eq!(project.text("README.md"), "hello\n");
}

#[test]
fn a_restore_that_fails_is_named_and_fails_the_command() {
    let project = project();
    project.put("src/a", "a");
    delete(&project, "src/a");
    // A file is restored under this name first, and a folder there cannot be cleared away.
    project.put("src/.sharedos-draft/in-the-way", "");
    let ran = project.run("undo --yes").expect(1, "Not restored after all:\n    src/a");
    assert!(!ran.out.contains("Undone."), "{ran:#?}");
}
