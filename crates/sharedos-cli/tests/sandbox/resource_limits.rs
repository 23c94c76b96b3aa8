//! How many processes, descriptors and bytes of memory-backed files a sandbox gets.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::project::*;
use crate::shell::*;

const NOBODY: u32 = 65534;

#[test]
fn each_folder_in_memory_has_a_size() {
    let project = Project::new(CODER);
    Shell::start(&project).ok("head -c 5M /dev/zero > /tmp/file");

    project.configure("[sandbox]\nmax_tmp_mib = 2").expect(0, "Trusted");
    let shell = Shell::start(&project);
    for folder in ["/tmp", "/var/tmp", "/dev/shm", "/run/sharedos"] {
        shell.ok(&format!("head -c 1M /dev/zero > {folder}/file"));
        shell.run(&format!("head -c 9M /dev/zero > {folder}/file")).expect(1, "No space left");
    }
    shell.refused("echo > /dev/file");
    shell.ok("echo > /dev/null");
}

/// Runs `script` confined under `max_processes`, as a user other than root, whom Linux exempts.
fn under_a_cap(max_processes: u32, script: &str) -> Ran {
    let project = Project::empty();
    project.put(
        "sharedos.toml",
        format!("owner = 'human:ana'\nsandbox.max_processes = {max_processes}"),
    );
    let is_root = fs::metadata(project.path("")).unwrap().uid() == 0;
    Ran::of(project.program("cp").args([BINARY, "../sharedos"])).expect(0, "");
    if is_root {
        Ran::of(project.program("chown").args(["-R", &NOBODY.to_string(), ".."])).expect(0, "");
    }
    let run = |line: &str| {
        let mut command = project.program(project.path("../sharedos"));
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        Ran::of(command.args(shlex::split(line).unwrap()).env("HOME", project.path("..")))
    };
    run("trust --yes").expect(0, "Trusted");
    run("grant agent:a run shell:/").expect(0, "");
    run(&format!("run --as agent:a -- sh -c '{script}'"))
}

#[test]
fn processes_are_capped_and_the_cap_cannot_be_raised() {
    let script = "prlimit --pid $$ --nproc=100; for n in $(seq 30); do sleep 600 & echo $n; done";
    under_a_cap(40, script).expect(0, "\n30\n");
    let capped = under_a_cap(20, script);
    assert!(capped.status != 0 && capped.err.contains("fork"), "{capped:#?}");
    // The helper's two threads and the shell count too, and nothing outside does.
    assert_eq!(capped.out.lines().last(), Some("17"));
}

/// The binary, with a soft and a hard limit on descriptors.
fn with_descriptors(project: &Project, limits: &str, line: &str) -> Command {
    let mut command = project.program("prlimit");
    command.arg(format!("--nofile={limits}")).arg(BINARY).args(shlex::split(line).unwrap());
    command
}

#[test]
fn only_the_supervisor_has_its_limit_on_descriptors_raised() {
    let project = Project::new(CODER);
    let shell = Shell::of(with_descriptors(&project, "300:900", "run --as agent:a -- sh"));
    assert_eq!(shell.ok("ulimit -Sn; ulimit -Hn"), "300\n900\n");
    let limits = fs::read_to_string(format!("/proc/{}/limits", shell.0.supervisor.0.id())).unwrap();
    let words = Vec::from_iter(limits.split_whitespace()).join(" ");
    assert!(words.contains("open files 900 900"), "{limits}");

    let server = "command = 'sh'\nsandbox = false\nargs = ['-c', 'ulimit -Sn > ../limit']";
    project.configure(&format!("[servers.s]\n{server}")).expect(0, "Trusted");
    Ran::of(&mut with_descriptors(&project, "300:900", "servers"));
    assert_eq!(project.text("../limit"), "300\n");
}

#[test]
fn a_start_that_runs_out_of_descriptors_at_any_step_says_so() {
    let project = Project::new(CODER);
    let mut advised = 0;
    for limit in 16..200 {
        let line = "run --as agent:a -- true";
        let ran = Ran::of(&mut with_descriptors(&project, &format!("{limit}:{limit}"), line));
        if ran.status == 0 {
            assert!(advised > 0);
            return;
        }
        assert!(!ran.err.contains("cannot confine"), "{limit}: {ran:#?}");
        if ran.err.contains("could not be set up") {
            ran.expect(1, "ulimit -n");
            advised += 1;
        }
    }
    panic!("no limit was enough");
}
