//! Programs that are planted in a project, beside others that are installed.
#![allow(clippy::unwrap_used)]

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use sharedos_exec::{Programs, command_at, output_by};
use tempfile::TempDir;

/// A `root` and the folders around it. Both `root/bin` and `bin` hold a `tool`, which is a shell.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        for folder in ["root/bin", "bin", "other"] {
            fs::create_dir_all(machine.at(folder)).unwrap();
        }
        machine.link("root/bin/tool", "/bin/sh");
        machine.link("bin/tool", "/bin/sh");
        machine
    }

    fn at(&self, path: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(path)
    }

    fn link(&self, name: &str, target: &str) {
        symlink(target, self.at(name)).unwrap();
    }

    fn programs(&self, folders: &[&str]) -> Programs {
        let path = env::join_paths(folders.iter().map(|folder| self.at(folder))).unwrap();
        Programs::on(&path, &[self.at("root")])
    }
}

fn in_a_minute() -> Instant {
    Instant::now() + Duration::from_mins(1)
}

#[test]
fn a_folder_is_searched_only_if_no_name_under_the_root_leads_to_it() {
    let machine = Machine::new();
    machine.link("into", "root/bin");
    machine.link("root/out", "../bin");
    machine.link("in-and-out", "root/out");
    machine.link("beside", "bin");
    machine.link("loop", "loop");
    for folder in ["root", "root/bin", "root/new", "into", "root/out", "in-and-out", "loop"] {
        let programs = machine.programs(&[folder, "root/bin/../../bin", "bin"]);
        assert_eq!(programs.search_path(), machine.at("bin"), "{folder}");
        assert_eq!(programs.find("tool"), Some(machine.at("bin/tool")), "{folder}");
    }
    for folder in ["beside", "root/../bin"] {
        let found = machine.programs(&[folder, "bin"]).find("tool");
        assert_eq!(found, Some(machine.at(folder).join("tool")));
    }
}

#[test]
fn a_link_into_the_root_and_a_file_that_cannot_run_are_passed_over() {
    let machine = Machine::new();
    let programs = machine.programs(&["other", "bin"]);
    machine.link("other/tool", "../root/bin/tool");
    assert_eq!(programs.find("tool"), Some(machine.at("bin/tool")));
    fs::remove_file(machine.at("other/tool")).unwrap();
    fs::write(machine.at("other/tool"), "").unwrap();
    assert_eq!(programs.find("tool"), Some(machine.at("bin/tool")));

    assert_eq!(programs.find(machine.at("root/bin/tool")), None);
    assert_eq!(programs.find(machine.at("bin/tool")), Some(machine.at("bin/tool")));
}

#[test]
fn the_working_folder_is_never_on_the_search_path() {
    assert_eq!(Programs::on(":.:bin:/usr/bin:".as_ref(), &[]).search_path(), "/usr/bin");
    assert_eq!(Programs::on(".".as_ref(), &[]).search_path(), "/dev/null");
    assert_eq!(command_at(Path::new("sh")).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_program_starts_away_from_the_root_with_only_the_safe_search_path() {
    let machine = Machine::new();
    let mut command = machine.programs(&["root/bin", "bin"]).command("tool").unwrap();
    command.args(["-c", r#"echo "$PWD $PATH $HOME""#]);
    let printed = String::from_utf8(output_by(command, in_a_minute()).unwrap().stdout).unwrap();
    assert_eq!(printed, format!("/ {} \n", machine.at("bin").display()));

    let missing = machine.programs(&["root/bin"]).command("tool").unwrap_err();
    assert_eq!(missing.to_string(), "\"tool\" is not installed outside the project");
}

#[test]
fn a_program_that_stops_or_floods_is_given_up_on() {
    let run = |script: &str, deadline| {
        let mut shell = Programs::outside(&[]).command("sh").unwrap();
        shell.args(["-c", script]);
        output_by(shell, deadline).map_err(|error| error.kind())
    };
    let output = run("echo out; echo error >&2; exit 3", in_a_minute()).unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_eq!([output.stdout, output.stderr], [&b"out\n"[..], b"error\n"]);

    for script in ["kill -STOP $$", "exec >&- 2>&-; kill -STOP $$"] {
        let soon = Instant::now() + Duration::from_millis(200);
        assert_eq!(run(script, soon), Err(ErrorKind::TimedOut));
    }
    assert_eq!(run("exec cat /dev/zero", in_a_minute()), Err(ErrorKind::FileTooLarge));
}
