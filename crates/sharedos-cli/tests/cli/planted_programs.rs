//! Nothing that an agent leaves under the root is run outside the sandbox.

use std::process::{Command, Stdio};

use xtask::eventually;

use crate::project::*;

/// Writes a program that notes its own path in `../ran`, and then runs `script`.
fn install(project: &Project, path: &str, script: &str) {
    let ran = project.path("../ran");
    project.put("../draft", format!("#!/bin/sh\n{script}\necho {path} >> {ran:?}\n"));
    fs::create_dir_all(project.path(path).parent().unwrap()).unwrap();
    // A file that this process has had open for writing can be busy for a moment.
    let mut copy = project.program("install");
    Ran::of(copy.args(["-m", "755", "../draft", path])).expect(0, "");
}

fn ran(project: &Project) -> String {
    fs::read_to_string(project.path("../ran")).unwrap_or_default()
}

/// The command of a user whose `PATH` leads to `.venv/bin` in three ways, and then to `../bin`.
fn in_venv(project: &Project, line: &str) -> Command {
    drop(std::os::unix::fs::symlink("project/.venv/bin", project.path("../link")));
    let [venv, link, bin] =
        [".venv/bin", "../link", "../bin"].map(|folder| project.path(folder).display().to_string());
    let mut command = project.command(line);
    command.env("PATH", format!("{venv}:.venv/bin:{link}:{bin}:/usr/bin:/bin"));
    command
}

#[test]
fn doctor_runs_no_planted_program_from_any_folder() {
    let project = Project::empty();
    project.put("sharedos.toml", "files.root = '.'");
    project.ok("trust --yes");
    project.put(".git/HEAD", "");
    project.put(".git/objects/ab/cdefabcdefabcdefabcdefabcdefabcdefabcd", "");
    project.put("src/main.rs", "");
    for name in ["git", "bwrap", "fusermount3"] {
        install(&project, &format!(".venv/bin/{name}"), "");
        install(&project, &format!("../bin/{name}"), "");
    }
    let mut doctor = project.command("doctor");
    let path = std::env::join_paths([project.path(".venv/bin"), project.path("../bin")]).unwrap();
    Ran::of(doctor.env("PATH", path).current_dir(project.path("src")));
    let ran = ran(&project);
    assert!(ran.contains("../bin/git") && !ran.contains(".venv"), "{ran}");
    assert_eq!(ran.contains("../bin/bwrap"), cfg!(target_os = "linux"), "{ran}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_consoles_link_goes_to_an_opener_that_can_load_nothing_from_the_root() {
    let project = Project::new(&[]);
    let seen = project.path("../seen");
    let report = r#"browser; echo "$PWD|$PYTHONPATH|$NODE_OPTIONS|$BROWSER|$DISPLAY|$1""#;
    install(&project, "../bin/xdg-open", &format!("{{ {report}; }} > {seen:?}"));
    for path in [".venv/bin/xdg-open", ".venv/bin/browser", "../bin/browser"] {
        install(&project, path, "");
    }
    let mut console = in_venv(&project, "console --listen 127.0.0.1:0");
    console.env("PYTHONPATH", format!("{}:/opt/lib", project.path("src").display()));
    console.env("NODE_OPTIONS", format!("--require={} -i", project.path("hook.js").display()));
    console.env("BROWSER", project.path("../link/browser")).env("DISPLAY", ":7");
    let _console = Running(console.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());

    eventually!(ran(&project).contains("xdg-open"));
    assert_eq!(ran(&project), "../bin/browser\n../bin/xdg-open\n");
    let seen = project.text("../seen");
    assert!(seen.starts_with("/|/opt/lib|||:7|http://127.0.0.1:"), "{seen}");
}

#[test]
fn notify_and_what_it_starts_are_found_outside_the_root() {
    let project = Project::new(&["request sharedos:/escalation"]);
    install(&project, "../bin/tell", "ring");
    project.put("sharedos.toml", "notify = 'tell'\nfiles.root = '.'");
    project.ok("trust --yes");
    for path in [".venv/bin/tell", ".venv/bin/ring", "../bin/ring"] {
        install(&project, path, "");
    }
    let call = json!({ "tool": "files.create", "arguments": { "path": "a", "content": "" } });
    let mut escalate = in_venv(&project, "call --as agent:a sharedos.escalate");
    Ran::of(escalate.arg(json!({ "reason": "x", "call": call }).to_string())).expect(0, "pending");
    eventually!(ran(&project).contains("tell"));
    assert_eq!(ran(&project), "../bin/ring\n../bin/tell\n");
}

#[test]
fn an_unconfined_server_takes_from_the_root_only_what_the_configuration_names() {
    for (table, expected) in [
        ("command = 'server'", "../bin/tool ../bin/server"),
        ("command = 'server'\npass_env = ['PATH']", "../bin/tool ../bin/server"),
        ("command = '.venv/bin/server'", "../bin/tool .venv/bin/server"),
        ("command = 'server'\nenv.PATH = '.venv/bin'", ".venv/bin/tool .venv/bin/server"),
        ("command = 'only-planted'", ""),
        ("command = 'linked'", ""),
    ] {
        let project = Project::new(&[]);
        project.configure(&format!("[servers.s]\nsandbox = false\n{table}")).expect(0, "Trusted");
        for folder in [".venv/bin", "../bin"] {
            install(&project, &format!("{folder}/server"), "tool");
            install(&project, &format!("{folder}/tool"), "");
        }
        install(&project, ".venv/bin/only-planted", "");
        let link = project.path("../bin/linked");
        std::os::unix::fs::symlink(project.path(".venv/bin/tool"), link).unwrap();

        let servers = Ran::of(&mut in_venv(&project, "servers"));
        let ran = ran(&project);
        assert_eq!(Vec::from_iter(ran.lines().take(2)).join(" "), expected, "{table}");
        let advises = format!("{servers:?}").contains("give that path as the server's `command`");
        assert_eq!(advises, expected.is_empty(), "{servers:#?}");
    }
}
