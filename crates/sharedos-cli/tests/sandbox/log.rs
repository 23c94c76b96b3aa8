//! What the log says of a command.

use xtask::eventually;

use crate::project::*;
use crate::shell::*;

#[test]
fn a_command_is_logged_with_what_it_changed_and_was_refused_while_it_runs_and_after() {
    let project = Project::new(CODER);
    project.put(".env", "secret");
    project.put("old", "text");
    let mut shell = Shell::start(&project);
    shell.ok("cat README.md; echo new > new; rm old");
    shell.refused("cat .env");
    eventually!(project.ok("log").contains("files:/.env"));
    assert!(project.ok("log").contains("shell.run  \"sh\"  running"), "{}", project.ok("log"));

    shell.0.say("exit 7");
    assert_eq!(shell.0.exit_code(), Some(7));
    let log = project.ok("log --denied");
    let lines: Vec<_> = log.lines().collect();
    assert!(lines[0].contains("agent:a  shell.run  \"sh\"  exit 7, grant "), "{log}");
    assert_eq!(lines[1..3], ["    create files:/new", "    delete files:/old"], "{log}");
    assert!(lines[3..].iter().all(|line| line.starts_with("    refused ")), "{log}");
    assert!(log.contains("files:/.env  host_policy_denied, rule secrets"), "{log}");
}

#[test]
fn a_long_list_of_changes_is_cut_and_counted() {
    let project = Project::new(CODER);
    Ran::of(&mut confined(&project, &["sh", "-c", "touch $(seq -w 25)"])).expect(0, "");
    assert!(project.ok("log").contains("files:/20\n    and 5 more changes\n"));
    assert!(project.ok("log --long").contains("create files:/25\n"));
}

#[test]
fn a_filter_finds_a_command_by_what_it_read_or_changed_past_the_end_of_its_list() {
    let project = Project::new(CODER);
    let script = "cat README.md; touch $(seq 1100) late";
    Ran::of(&mut confined(&project, &["sh", "-c", script])).expect(0, "");
    for (path, commands) in [("README.md", 1), ("late", 1), ("never", 0)] {
        let log = project.ok(&format!("log --resource files:/{path}"));
        assert_eq!(log.matches("shell.run").count(), commands, "{log}");
        assert_eq!(log.matches("touch $(seq").count(), commands, "{log}");
    }
}

#[test]
fn a_plain_secret_in_a_command_line_stays_off_the_record() {
    let project = crate::git::repository();
    let script = "PGPASSWORD=swordfish printenv PGPASSWORD; touch made --date=today";
    Ran::of(&mut confined(&project, &["sh", "-c", script])).expect(0, "swordfish");
    let mut call = project.command("call shell.run --as agent:a");
    Ran::of(call.arg(json!({ "command": script }).to_string())).expect(0, "swordfish");
    for command in ["audit --json", "log"] {
        let shown = project.run(command).expect(0, "touch made --date=today");
        assert!(!shown.out.contains("swordfish"), "{shown:#?}");
    }
}
