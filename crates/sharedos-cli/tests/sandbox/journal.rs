//! Every change of a process reaches the record, whatever becomes of its supervisor or its store.

use xtask::eventually;

use crate::project::*;
use crate::shell::*;

/// The log's entry of the latest command.
fn last_command(project: &Project) -> Value {
    let log = project.ok("log --json");
    let entries = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    entries.rev().find(|entry| entry["kind"] == "command").unwrap()
}

/// Each path that the record says was created, as often as it says so.
fn recorded_as_created(project: &Project) -> Vec<String> {
    let events = project.events().into_iter().filter(|event| event["type"] == "process.changed");
    let lists = events.filter_map(|event| event["metadata"]["created"].as_array().cloned());
    let mut paths: Vec<_> = lists.flatten().map(|path| path.as_str().unwrap().to_owned()).collect();
    paths.sort();
    paths
}

fn files_in(project: &Project, folder: &str) -> Vec<String> {
    let names = fs::read_dir(project.path(folder)).unwrap().map(|it| it.unwrap().file_name());
    let mut paths: Vec<_> = names.map(|name| format!("{folder}/{}", name.display())).collect();
    paths.sort();
    paths
}

#[test]
fn the_log_tells_what_became_of_each_file_and_counts_what_is_in_caches() {
    let project = Project::new(CODER);
    project.put("full/file", "");
    project.put("node_modules/old", "");
    project.put("gone", "");
    let work = "echo 1 >tmp; mv tmp new; rm gone; rmdir full; : >>README.md
        cd node_modules; seq 500 | xargs touch";
    Ran::of(&mut confined(&project, &["sh", "-c", work])).expect(0, "");

    let log = project.ok("log");
    let lines: Vec<_> =
        log.lines().filter(|line| line.starts_with("    ")).map(str::trim).collect();
    assert_eq!(lines, ["delete files:/gone", "create files:/new", "500 changes in node_modules"]);
    assert!(project.ok("audit --json").len() < 20_000);
    assert!(project.ok("log --resource files:/new").contains("shell.run"));
    assert!(!project.ok("log --resource files:/other").contains("shell.run"));
}

#[test]
fn a_file_that_lives_for_a_while_is_recorded_as_it_goes_and_is_no_change_in_the_end() {
    let project = Project::new(CODER);
    let mut shell = Shell::start(&project);
    shell.ok("touch scratch kept");
    eventually!(recorded_as_created(&project) == ["kept", "scratch"]);
    shell.ok("rm scratch");
    shell.0.say("exit");
    assert_eq!(shell.0.exit_code(), Some(0));
    let changes = &last_command(&project)["changes"]["listed"];
    assert_eq!(changes.as_array().unwrap().len(), 1, "{changes}");
}

#[test]
fn the_next_command_records_what_a_killed_supervisor_changed() {
    let project = Project::new(CODER);
    fs::create_dir(project.path("out")).unwrap();
    let mut shell = Shell::start(&project);
    shell.0.say("for n in $(seq 100000); do : >out/$n; done");
    eventually!(!recorded_as_created(&project).is_empty());
    shell.0.supervisor.0.kill().unwrap();
    shell.0.exit_code();

    eventually!(recorded_as_created(&project) == files_in(&project, "out"));
    project.ok("audit verify");
}

#[test]
fn a_store_that_is_down_at_the_end_gets_the_record_later() {
    let project = Project::new(CODER);
    fs::create_dir(project.path("out")).unwrap();
    let mut command = confined(&project, &["sh"]);
    command.stderr(fs::File::create(project.path("../stderr")).unwrap());
    let mut shell = Shell::of(command);
    shell.ok("cd out; seq 300 | xargs touch");
    project.tamper(
        "CREATE TRIGGER down BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'down'); END",
    );
    shell.0.say("exit 3");
    assert_eq!(shell.0.exit_code(), Some(3));
    assert!(project.text("../stderr").contains("record is still in the journal"));

    project.run("log").expect(0, "still in the journal");
    project.tamper("DROP TRIGGER down");
    assert_eq!(recorded_as_created(&project), files_in(&project, "out"));
    assert_eq!(last_command(&project)["exitCode"], 3);
    assert_eq!(project.run("log").err, "");
}

/// The text of the events that wait in the journal, outside any entry.
fn unsent(project: &Project) -> String {
    let within = |folder| fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    let journals = within(project.path("../state/sharedos/journals"));
    let files = journals.flat_map(|journal| within(journal.join("unsent")));
    files.map(|file| fs::read_to_string(file).unwrap()).collect()
}

#[test]
fn changes_that_the_store_refuses_wait_in_one_place_and_the_run_says_so() {
    for (refused, ending_is_refused) in [("process.changed", false), ("process.", true)] {
        let project = Project::new(CODER);
        let mut command = confined(&project, &["sh"]);
        command.stderr(fs::File::create(project.path("../stderr")).unwrap());
        let mut shell = Shell::of(command);
        let trigger = format!(
            "CREATE TRIGGER down BEFORE INSERT ON events WHEN NEW.body LIKE '%{refused}%'
             BEGIN SELECT RAISE(ABORT, 'down'); END"
        );
        project.tamper(trigger.leak());
        shell.0.say(": >new; exit 3");
        assert_eq!(shell.0.exit_code(), Some(3));
        assert!(project.text("../stderr").contains("record is still in the journal"));
        let unsent = unsent(&project);
        assert!(!unsent.contains("process.changed"), "{unsent}");
        assert!(unsent.contains("process.ended") || !ending_is_refused, "{unsent}");

        project.tamper("DROP TRIGGER down");
        assert_eq!(recorded_as_created(&project), ["new"]);
    }
}
