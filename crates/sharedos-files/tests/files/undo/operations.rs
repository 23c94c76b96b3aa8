//! What a program does to files, with the steps that a sandbox would name for it.

use std::io::{self, Write as _};
use std::os::unix::fs::{PermissionsExt, symlink};

use sharedos_files::journal::Step;
use sharedos_ports::{ResourcePath, Segment};

use super::*;

type Path = &'static str;

#[derive(Debug, Clone)]
pub(super) enum Operation {
    /// Makes a file, or rewrites it in place.
    Write(Path, String),
    Append(Path, String),
    Truncate(Path, u64),
    SetMode(Path, u32),
    SetTime(Path, SystemTime),
    Remove(Path),
    Rename(Path, Path),
    Symlink(Path, PathBuf),
    HardLink(Path, Path),
    MakeFolder(Path),
}

pub(super) fn write(path: Path, text: &str) -> Operation {
    Write(path, text.to_owned())
}

pub(super) fn segments(path: &str) -> ResourcePath {
    ResourcePath::new(path.split('/')).unwrap()
}

impl Operation {
    /// It fails as the system would, and also if it would follow a link.
    pub(super) fn make(
        &self,
        root: &std::path::Path,
        entry: &EntryWriter,
        may_discard: bool,
    ) -> io::Result<()> {
        let (Write(path, _)
        | Append(path, _)
        | Truncate(path, _)
        | SetMode(path, _)
        | SetTime(path, _)
        | Remove(path)
        | Rename(path, _)
        | Symlink(path, _)
        | HardLink(path, _)
        | MakeFolder(path)) = self;
        let reach = |path: &str| {
            let (file, folder) = (root.join(path), root.join(path).parent().unwrap().to_owned());
            if folder.canonicalize()? == folder {
                Ok(file)
            } else {
                Err(io::Error::other("a link"))
            }
        };
        let in_root =
            |file: &std::path::Path| segments(file.strip_prefix(root).unwrap().to_str().unwrap());
        let change = |steps: &[Step<'_>], act: &dyn Fn() -> io::Result<()>| {
            entry.change(steps, &|_| Ok(may_discard), act)
        };
        let (file, name) = (reach(path)?, segments(path));
        let by_each_name = |step: fn(&[Segment]) -> Step<'_>, act: &dyn Fn() -> io::Result<()>| {
            let facts = file.symlink_metadata()?;
            if facts.is_symlink() {
                return Err(io::Error::other("a link"));
            }
            let all = if facts.nlink() > 1 { below(root) } else { vec![file.clone()] };
            let names = all.iter().filter(|it| it.symlink_metadata().unwrap().ino() == facts.ino());
            let names: Vec<_> = names.map(|it| in_root(it)).collect();
            change(&Vec::from_iter(names.iter().map(|name| step(name))), act)
        };
        let open = || fs::File::options().append(true).open(&file);

        match self {
            Write(_, text) => {
                if file.symlink_metadata().is_err() {
                    change(&[Step::Create(&name)], &|| fs::write(&file, ""))?;
                }
                by_each_name(|it| Step::Write(it), &|| fs::write(&file, text))
            }
            Append(_, text) => {
                by_each_name(|it| Step::Append(it), &|| open()?.write_all(text.as_bytes()))
            }
            Truncate(_, size) => by_each_name(|it| Step::Write(it), &|| open()?.set_len(*size)),
            SetMode(_, mode) => by_each_name(|it| Step::Amend(it), &|| {
                fs::set_permissions(&file, fs::Permissions::from_mode(*mode))
            }),
            SetTime(_, time) => {
                by_each_name(|it| Step::Amend(it), &|| fs::File::open(&file)?.set_modified(*time))
            }
            Remove(_) => change(&[Step::Remove(&name)], &|| {
                fs::remove_file(&file).or_else(|_| fs::remove_dir(&file))
            }),
            Symlink(_, target) => change(&[Step::Create(&name)], &|| symlink(target, &file)),
            MakeFolder(_) => change(&[Step::Create(&name)], &|| fs::create_dir(&file)),
            HardLink(_, to) => {
                let target = reach(to)?;
                change(&[Step::Create(&segments(to))], &|| fs::hard_link(&file, &target))
            }
            Rename(_, to) => {
                let target = reach(to)?;
                if target.is_symlink() && !below(&file).is_empty() {
                    return Err(io::ErrorKind::NotADirectory.into());
                }
                let moved = |it: PathBuf| {
                    (in_root(&it), in_root(&target.join(it.strip_prefix(&file).unwrap())))
                };
                let moves =
                    [(name, segments(to))].into_iter().chain(below(&file).into_iter().map(moved));
                let moves: Vec<_> = moves.collect();
                let steps: Vec<_> = moves.iter().map(|(from, to)| Step::Move(from, to)).collect();
                change(&steps, &|| fs::rename(&file, &target))
            }
        }
    }
}
