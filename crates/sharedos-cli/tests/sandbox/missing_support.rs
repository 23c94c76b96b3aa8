//! A machine that cannot confine says why, and runs nothing.

use std::process::Command;

use crate::project::*;
use crate::shell::CODER;

/// Has each way in leave a file, with the binary started by `on_the_machine`.
fn ways_in(on_the_machine: impl Fn(&Project) -> Command) -> (Project, [Ran; 3]) {
    let project = Project::new(CODER);
    let lines = [
        "doctor",
        "run --as agent:a -- /bin/sh -c ': > by-run'",
        r#"call --as agent:a shell.run '{"command": ": > by-tool"}'"#,
    ];
    let ran = lines.map(|line| Ran::of(on_the_machine(&project).args(shlex::split(line).unwrap())));
    (project, ran)
}

/// The binary, in a namespace that is this machine but for `differences`.
fn with(differences: &[&str]) -> impl Fn(&Project) -> Command {
    move |project| {
        let mut command = project.program("bwrap");
        command.args(["--unshare-user", "--dev-bind", "/", "/"]).args(differences).arg(BINARY);
        command
    }
}

#[track_caller]
fn is_diagnosed(on_the_machine: impl Fn(&Project) -> Command, need: &str, remedy: &str) {
    let (project, ran) = ways_in(on_the_machine);
    for ran in ran {
        ran.expect(1, need).expect(1, remedy);
    }
    assert!(!project.path("by-run").exists() && !project.path("by-tool").exists());
}

#[test]
fn with_nothing_missing_both_ways_in_run() {
    let (project, ran) = ways_in(|project| project.program(BINARY));
    for ran in ran {
        ran.expect(0, "");
    }
    assert!(project.path("by-run").exists() && project.path("by-tool").exists());
}

#[test]
fn without_bubblewrap() {
    let with_no_programs = |project: &Project| {
        let mut command = project.program(BINARY);
        command.env("PATH", project.path("../nothing"));
        command
    };
    is_diagnosed(with_no_programs, "bubblewrap is missing", "apt install bubblewrap");
}

#[test]
fn without_user_namespaces() {
    is_diagnosed(with(&["--disable-userns"]), "user namespaces", "user.max_user_namespaces");
}

#[test]
fn without_fuse() {
    is_diagnosed(with(&["--dev", "/dev"]), "/dev/fuse", "modprobe fuse");
}

/// The binary, on a machine whose bubblewrap does not know `option`.
fn with_bubblewrap_lacking(option: &str) -> impl Fn(&Project) -> Command {
    move |project| {
        let script = format!(
            "#!/bin/sh
            case \" $* \" in
            *' {option} '*) echo 'bwrap: Unknown option {option}' >&2; exit 1;;
            ' --help ') /usr/bin/bwrap --help | /bin/grep -v -e {option};;
            *) exec /usr/bin/bwrap \"$@\";;
            esac"
        );
        project.put("../script", script);
        let mut install = project.program("install");
        Ran::of(install.args(["-D", "-m", "755", "../script", "../bin/bwrap"])).expect(0, "");
        let mut command = project.program(BINARY);
        command.env("PATH", project.path("../bin"));
        command
    }
}

#[test]
fn bubblewrap_is_asked_only_for_the_options_that_are_needed() {
    let (_, ran) = ways_in(with_bubblewrap_lacking("--size"));
    for ran in ran {
        ran.expect(0, "");
    }
    let (_, [doctor, ..]) = ways_in(with_bubblewrap_lacking("--bind-fd"));
    doctor.expect(1, "has no --bind-fd").expect(1, "machine  ");
}
