//! Nothing outlasts its supervisor, its grant or its limits.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use xtask::eventually;

use crate::client::Client;
use crate::project::*;
use crate::shell::*;

/// How many processes have the project's temporary folder on their command line.
fn processes_of(project: &Project) -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let lines = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    let folder = folder_of(project);
    lines.filter(|line| String::from_utf8_lossy(line).contains(&folder)).count()
}

fn folder_of(project: &Project) -> String {
    project.path("..").canonicalize().unwrap().display().to_string()
}

/// A command that ignores the polite signals, leaves its session, and has `processes_of` count it.
const STUBBORN: &str = r#"setsid sh -c 'trap "" TERM HUP INT; : > started
    while true; do sleep 1; done' "$PWD" > /dev/null 2>&1 &"#;

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    entries.sort();
    entries
}

#[test]
fn a_killed_supervisor_leaves_no_process_placeholder_or_mount() {
    let project = Project::new(CODER);
    let scratch = Path::new(&folder_of(&project)).join("scratch");
    fs::create_dir(&scratch).unwrap();
    let before = entries(&project.path(""));
    let command = |words: &[&str]| {
        let mut command = confined(&project, words);
        command.env("TMPDIR", &scratch).env("XDG_RUNTIME_DIR", &scratch);
        command
    };
    let mut shell = Shell::of(command(&["sh"]));
    shell.ok(STUBBORN);
    eventually!(fs::remove_file(project.path("started")).is_ok());
    shell.ok("touch .env .mcp.json");
    shell.run("cat /proc/self/mounts").expect(0, "fuse");
    assert!(processes_of(&project) > 0);

    shell.0.supervisor.0.kill().unwrap();
    eventually!(processes_of(&project) == 0);
    assert_eq!(entries(&project.path("")), before);

    Ran::of(&mut command(&["cat", "README.md"])).expect(0, "hello");
    let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
    assert!(!mounts.contains(&folder_of(&project)), "{mounts}");
    project.ok("audit verify");
}

#[test]
fn a_supervisor_dies_even_while_the_host_edits_a_file_that_is_being_read() {
    let project = Project::new(CODER);
    project.put("busy", vec![0; 8 << 20]);
    let file = fs::File::options().write(true).open(project.path("busy")).unwrap();
    let read = r#"for reader in 1 2 3; do
        sh -c 'while true; do cat busy; done' "$PWD" > /dev/null 2>&1 & done"#;
    for edits in 20..30 {
        let mut shell = Shell::start(&project);
        shell.ok(read);
        for _ in 0..edits {
            file.write_at(b"x", 0).unwrap();
            std::thread::sleep(Duration::from_millis(2));
        }
        shell.0.supervisor.0.kill().unwrap();
        assert_eq!(shell.0.exit_code(), None);
        eventually!(processes_of(&project) == 0);
    }
}

#[test]
fn revoking_the_right_to_run_ends_all_that_was_started() {
    let project = Project::new(&["@read,@write files:/"]);
    let grant = project.json("grant agent:a run shell:/");
    let mut shell = Shell::start(&project);
    shell.ok(STUBBORN);
    eventually!(project.path("started").exists());
    assert!(processes_of(&project) > 0);

    project.ok(&format!("revoke {}", grant["id"]));
    assert_eq!(shell.0.exit_code(), Some(137));
    assert_eq!(processes_of(&project), 0);
}

fn run(client: &mut Client, arguments: Value) -> Value {
    let result = client.call("shell_run", arguments);
    assert!(result["structuredContent"].is_object(), "{result}");
    result["structuredContent"].clone()
}

#[test]
fn a_command_that_never_ends_is_cut_off() {
    let project = Project::new(CODER);
    let mut client = Client::new(&project);
    let cut = run(&mut client, json!({ "command": format!("{STUBBORN} wait"), "timeout": 1 }));
    assert_eq!(cut["cutOff"], "timeout");
    assert_eq!(processes_of(&project), 0);

    let command = format!("rm -f started; {STUBBORN} until test -e started; do sleep 0.01; done");
    let whole = run(&mut client, json!({ "command": command }));
    assert_eq!((&whole["exitCode"], &whole["cutOff"]), (&json!(0), &Value::Null));
    assert_eq!(processes_of(&project), 0);
}

#[test]
fn a_command_that_floods_its_output_is_cut_off() {
    let project = Project::new(CODER);
    let mut client = Client::new(&project);
    for (stream, command) in [("stdout", "yes"), ("stderr", "yes >&2")] {
        let cut = run(&mut client, json!({ "command": command }));
        assert_eq!(cut["cutOff"], "too_much_output");
        assert!(cut[stream].as_str().unwrap().len() < 32 << 10);
    }

    let long = run(&mut client, json!({ "command": "seq 100000" }));
    assert_eq!((&long["exitCode"], &long["truncated"]), (&json!(0), &json!(true)));
    let output = long["stdout"].as_str().unwrap();
    assert!(output.starts_with("1\n2\n") && output.ends_with("\n100000\n"));
}

fn children_of(parent: &str) -> Vec<String> {
    let is_child = |id: &String| {
        let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
        status.contains(&format!("\nPPid:\t{parent}\n"))
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(is_child).collect()
}

/// Stops bubblewrap and the first process inside, for the one sandbox of a supervisor.
fn stop_helpers(project: &Project, supervisor: u32) {
    let [bubblewrap] = children_of(&supervisor.to_string()).try_into().unwrap();
    let [init] = children_of(&bubblewrap).try_into().unwrap();
    crate::git::outside(project, &format!("kill -STOP {bubblewrap} {init}"));
}

#[test]
fn stopped_helpers_do_not_put_off_the_end_of_a_command() {
    let project = Project::new(CODER);
    let mut client = Client::new(&project);
    let command = format!("{STUBBORN} until test -e stopped; do sleep 0.01; done; yes");
    let call = json!({ "name": "shell_run", "arguments": { "command": command } });
    let id = client.send("tools/call", call);
    eventually!(project.path("started").exists());
    stop_helpers(&project, client.child.id());
    project.put("stopped", "");

    let answer = client.next(|message| message["id"] == id);
    assert_eq!(answer["result"]["structuredContent"]["cutOff"], "too_much_output");
    assert_eq!(processes_of(&project), 0);
}

#[test]
fn stopped_helpers_do_not_hold_back_a_programs_status() {
    let project = Project::new(CODER);
    let mut shell = Shell::start(&project);
    stop_helpers(&project, shell.0.supervisor.0.id());
    shell.0.say("exit 7");
    assert_eq!(shell.0.exit_code(), Some(7));
}
