//! Where everything is allowed, the view behaves as a plain folder does, with one writer or two.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tempfile::TempDir;

use super::{EVERYTHING, HELPER, Project};

const PATHS: &[&str] = &["a", "b", "d", "e", "d/a", "d/e", "e/a", "d/e/a"];

type Name = &'static str;

#[derive(Debug, Clone)]
enum Step {
    Write(Name, u8),
    Append(Name, u8),
    Read(Name),
    MakeFolder(Name),
    RemoveFolder(Name),
    Remove(Name),
    Rename(Name, Name),
    Link(Name, Name),
    Symlink(Name, Name),
    SetMode(Name, u32),
    Open(Name),
    WriteOpen(u16, u8),
    ResizeOpen(u16),
}

fn step() -> impl Strategy<Value = Step> {
    let path = || select(PATHS);
    prop_oneof![
        3 => (path(), any::<u8>()).prop_map(|(path, byte)| Step::Write(path, byte)),
        1 => (path(), any::<u8>()).prop_map(|(path, byte)| Step::Append(path, byte)),
        1 => path().prop_map(Step::Read),
        3 => path().prop_map(Step::MakeFolder),
        1 => path().prop_map(Step::RemoveFolder),
        2 => path().prop_map(Step::Remove),
        4 => (path(), path()).prop_map(|(from, to)| Step::Rename(from, to)),
        2 => (path(), path()).prop_map(|(from, to)| Step::Link(from, to)),
        1 => (path(), path()).prop_map(|(target, link)| Step::Symlink(target, link)),
        1 => (path(), select(&[0o700, 0o755][..])).prop_map(|(path, mode)| Step::SetMode(path, mode)),
        2 => path().prop_map(Step::Open),
        2 => (0..9000u16, any::<u8>()).prop_map(|(offset, byte)| Step::WriteOpen(offset, byte)),
        1 => (0..9000u16).prop_map(Step::ResizeOpen),
    ]
}

/// Takes `step` in `root`, and gives what it read.
fn take(step: &Step, root: &Path, open: &mut Option<File>) -> io::Result<Vec<u8>> {
    let at = |path| root.join(path);
    match (step.clone(), &*open) {
        (Step::Write(path, byte), _) => fs::write(at(path), vec![byte; byte.into()])?,
        (Step::Append(path, byte), _) => {
            OpenOptions::new().append(true).open(at(path))?.write_all(&[byte])?;
        }
        (Step::Read(path), _) => return fs::read(at(path)),
        (Step::MakeFolder(path), _) => fs::create_dir(at(path))?,
        (Step::RemoveFolder(path), _) => fs::remove_dir(at(path))?,
        (Step::Remove(path), _) => fs::remove_file(at(path))?,
        (Step::Rename(from, to), _) => fs::rename(at(from), at(to))?,
        (Step::Link(from, to), _) => fs::hard_link(at(from), at(to))?,
        (Step::Symlink(target, link), _) => symlink(target, at(link))?,
        (Step::SetMode(path, mode), _) => {
            fs::set_permissions(at(path), Permissions::from_mode(mode))?
        }
        (Step::Open(path), _) => {
            *open = Some(OpenOptions::new().read(true).write(true).open(at(path))?);
        }
        (Step::WriteOpen(offset, byte), Some(file)) => file.write_all_at(&[byte], offset.into())?,
        (Step::ResizeOpen(size), Some(file)) => file.set_len(size.into())?,
        (Step::WriteOpen(..) | Step::ResizeOpen(_), None) => {}
    }
    let Some(file) = open else { return Ok(Vec::new()) };
    let mut content = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut content, 0)?;
    Ok(content)
}

fn describe(folder: &Path) -> io::Result<Vec<String>> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let facts = path.symlink_metadata()?;
        let content = match facts.file_type() {
            kind if kind.is_dir() => format!("{:?}", describe(&path)?),
            kind if kind.is_symlink() => format!("{:?}", fs::read_link(&path)?),
            _ => format!("{} {:?}", facts.len(), fs::read(&path)?),
        };
        lines.push(format!(
            "{:?} {:o} {} {content}",
            path.file_name(),
            facts.mode(),
            facts.nlink()
        ));
    }
    lines.sort();
    Ok(lines)
}

fn runner(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(1);
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() })
}

#[test]
fn the_same_steps_give_the_same_results_and_files() {
    let project = Project::new("", EVERYTHING);
    let outcome = runner(64).run(&prop::collection::vec(step(), 1..60), |steps| {
        let (plain, seen) = (TempDir::new()?, TempDir::new_in(project.seen(""))?);
        let real = project.real("").join(seen.path().file_name().unwrap());
        let (mut plain_file, mut seen_file) = (None, None);
        for step in &steps {
            let expected = take(step, plain.path(), &mut plain_file).map_err(|it| it.to_string());
            let found = take(step, seen.path(), &mut seen_file).map_err(|it| it.to_string());
            prop_assert_eq!(found, expected, "{:?}", step);
            prop_assert_eq!(describe(seen.path())?, describe(plain.path())?, "{:?}", step);
        }
        prop_assert_eq!(describe(&real)?, describe(plain.path())?);
        Ok(())
    });
    outcome.unwrap();
}

/// Whether the host takes a step, and the step. A file with a hard link that only the host knows of
/// could not be written, and the attributes of a linked one lag, so nobody makes any.
fn step_of_either() -> impl Strategy<Value = (bool, Step)> {
    let is_comparable = |(by_host, step): &(bool, Step)| match step {
        Step::Link(..) => false,
        Step::Open(_) | Step::WriteOpen(..) | Step::ResizeOpen(_) => !by_host,
        _ => true,
    };
    (any::<bool>(), step()).prop_filter("comparable", is_comparable)
}

#[test]
fn an_open_gets_what_a_second_writer_has_just_left() {
    let project = Project::new("", EVERYTHING);
    let outcome = runner(64).run(&prop::collection::vec(step_of_either(), 1..60), |steps| {
        let (plain, seen) = (TempDir::new()?, TempDir::new_in(project.seen(""))?);
        let real = project.real("").join(seen.path().file_name().unwrap());
        let (mut plain_file, mut seen_file) = (None, None);
        for (by_host, step) in &steps {
            if *by_host {
                let is_folder = PATHS.iter().map(|path| real.join(path).is_dir());
                let was_folder: Vec<_> = is_folder.clone().collect();
                let _stalled = project.stall_watcher();
                let expected = take(step, plain.path(), &mut None).is_ok();
                prop_assert_eq!(take(step, &real, &mut None).is_ok(), expected, "{:?}", step);
                // The operating system itself refuses to enter what it remembers as a file.
                let has_new_folder = is_folder.zip(was_folder).any(|(is, was)| is && !was);
                for path in PATHS.iter().filter(|_| !has_new_folder) {
                    let [found, expected] =
                        [&seen, &plain].map(|it| fs::read(it.path().join(path)));
                    prop_assert_eq!(found.ok(), expected.ok(), "{} after {:?}", path, step);
                }
            } else {
                let expected =
                    take(step, plain.path(), &mut plain_file).map_err(|it| it.to_string());
                let found = take(step, seen.path(), &mut seen_file).map_err(|it| it.to_string());
                prop_assert_eq!(found, expected, "{:?}", step);
            }
            project.view.watcher.catch_up()?;
            prop_assert_eq!(describe(seen.path())?, describe(plain.path())?, "{:?}", step);
            prop_assert_eq!(describe(&real)?, describe(plain.path())?, "{:?}", step);
        }
        Ok(())
    });
    outcome.unwrap();
}

/// Root passes every check of a file's mode, and so would miss a fault that others meet.
#[test]
fn the_model_holds_for_a_user_other_than_root() {
    // The user gets a copy of the programs, and a FUSE device that only this command sees.
    let as_nobody = r#"mount -t tmpfs -o mode=755 none "$0"; cd "$0"; mkdir deps
        cp "$1" deps/tests; cp "$2" .; mknod -m 666 fuse c 10 229; mount --bind fuse /dev/fuse
        shift 2; exec setpriv --reuid 65534 --regid 65534 --clear-groups deps/tests "$@""#;
    let (scratch, tests) = (TempDir::new().unwrap(), std::env::current_exe().unwrap());
    let mut command = Command::new(&tests);
    if rustix::process::geteuid().is_root() {
        command = Command::new("unshare");
        command.args(["--mount", "sh", "-ec", as_nobody]).args([scratch.path(), &tests, &HELPER]);
    }
    let output =
        command.args(["view::tests::model::", "--skip", "other_than_root"]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        printed.contains("ok. 2 passed"),
        "{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
