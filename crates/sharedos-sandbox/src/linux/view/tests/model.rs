//! Where everything is allowed, the view behaves as a plain folder does.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tempfile::TempDir;

use super::{EVERYTHING, Project};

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

fn describe(folder: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, facts) = (entry.path(), entry.metadata().unwrap());
        let content = match facts.file_type() {
            kind if kind.is_dir() => format!("{:?}", describe(&path)),
            kind if kind.is_symlink() => format!("{:?}", fs::read_link(path).unwrap()),
            _ => format!("{} {:?}", facts.len(), fs::read(path).unwrap()),
        };
        lines.push(format!(
            "{:?} {:o} {} {content}",
            entry.file_name(),
            facts.mode(),
            facts.nlink()
        ));
    }
    lines.sort();
    lines
}

#[test]
fn the_same_steps_give_the_same_results_and_files() {
    let project = Project::new("", EVERYTHING);
    let config = Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(step(), 1..60), |steps| {
        let (plain, seen) = (TempDir::new()?, TempDir::new_in(project.seen(""))?);
        let real = project.real("").join(seen.path().file_name().unwrap());
        let (mut plain_file, mut seen_file) = (None, None);
        for step in &steps {
            let expected = take(step, plain.path(), &mut plain_file).map_err(|it| it.to_string());
            let found = take(step, seen.path(), &mut seen_file).map_err(|it| it.to_string());
            prop_assert_eq!(found, expected, "{:?}", step);
            prop_assert_eq!(describe(seen.path()), describe(plain.path()), "{:?}", step);
        }
        prop_assert_eq!(describe(&real), describe(plain.path()));
        Ok(())
    });
    outcome.unwrap();
}
