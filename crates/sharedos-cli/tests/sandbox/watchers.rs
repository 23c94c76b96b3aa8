//! A file watcher inside, and the owner's edits.

use std::os::unix::fs::MetadataExt;

use crate::project::*;
use crate::shell::*;

fn watched() -> (Project, Dialogue) {
    let project = Project::new(CODER);
    project.put("watch.js", include_str!("programs/watch.js"));
    project.put("src/app.js", "first");
    project.put("src/old.js", "");
    let watcher = Dialogue::start(confined(&project, &["node", "watch.js"]));
    assert_eq!(watcher.hear(), "watching");
    (project, watcher)
}

/// Gives the lines that came before `line`.
fn hears(watcher: &Dialogue, line: &str) -> Vec<String> {
    std::iter::repeat_with(|| watcher.hear()).take_while(|heard| heard != line).collect()
}

#[test]
fn a_watcher_hears_of_files_that_are_changed_made_replaced_and_deleted() {
    let (project, watcher) = watched();
    project.put("src/app.js", "second");
    hears(&watcher, "file second");
    project.put("src/new.js", "new");
    hears(&watcher, "folder rename new.js");
    fs::create_dir(project.path("src/parts")).unwrap();
    hears(&watcher, "folder rename parts");
    fs::remove_file(project.path("src/old.js")).unwrap();
    hears(&watcher, "folder rename old.js");

    // As an editor saves.
    project.put("../saved", "third");
    fs::rename(project.path("../saved"), project.path("src/app.js")).unwrap();
    hears(&watcher, "file third");
    assert_eq!(project.text("src/app.js"), "third");
    assert_eq!(project.text("src/new.js"), "new");
}

#[test]
fn hearing_changes_nothing_and_tells_nothing_of_hidden_files() {
    let (project, watcher) = watched();
    let changed_at = || {
        let file = fs::metadata(project.path("src/last.js")).unwrap();
        (file.ctime(), file.ctime_nsec())
    };
    project.put("src/.env", "TOKEN=1");
    project.put("src/app.js", "second");
    let mut heard = hears(&watcher, "file second");
    fs::remove_file(project.path("src/.env")).unwrap();
    project.put("src/last.js", "");
    let before = changed_at();
    heard.extend(hears(&watcher, "folder change last.js"));

    assert!(!heard.concat().contains(".env"), "{heard:?}");
    assert_eq!(changed_at(), before);
    let mut supervisor = watcher.supervisor;
    let pid = rustix::process::Pid::from_child(&supervisor.0);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    supervisor.0.wait().unwrap();
    let record = Ran::of(&mut project.command("audit --json")).expect(0, "process.ended").out;
    assert!(!record.contains("process.changed") && !record.contains(".env"), "{record}");
}

#[test]
fn a_programs_own_change_is_heard_of_once() {
    let project = Project::new(CODER);
    let program = "fs.watch('.', (kind, name) => console.log(name)); fs.mkdirSync('own')";
    let watcher = Dialogue::start(confined(&project, &["node", "-e", program]));
    assert_eq!(watcher.hear(), "own");
    project.put("last", "");
    assert_eq!(watcher.hear(), "last");
}
