//! Looking a program up, and following a path to see whose folders it passes.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Access, access};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Each executable file with this name in `folders`, in their order. It may be an agent's.
pub fn find_in(
    name: impl AsRef<OsStr>,
    folders: impl IntoIterator<Item: AsRef<Path>>,
) -> impl Iterator<Item = PathBuf> {
    let candidates = folders.into_iter().map(move |folder| folder.as_ref().join(name.as_ref()));
    candidates.filter(|file| file.is_file() && access(file, Access::EXEC_OK).is_ok())
}

/// Whether someone who can write in `folders` has a say in what a path leads to: it ends in one of
/// them, or passes a name there on its way. A relative path is taken from `/`, and need not exist.
///
/// The paths of `folders` must have no links in them.
pub fn leads_through(path: &Path, folders: &[PathBuf]) -> bool {
    let is_inside = |place: &Path| folders.iter().any(|folder| place.starts_with(folder));
    let mut reached = PathBuf::from("/");
    let mut rest = path.to_owned();
    let mut links = 0;
    loop {
        let mut components = rest.components();
        let Some(next) = components.next() else { return is_inside(&reached) };
        let mut after = components.as_path().to_owned();
        match next {
            Component::RootDir => reached = "/".into(),
            Component::ParentDir => _ = reached.pop(),
            Component::CurDir | Component::Prefix(_) => {}
            Component::Normal(_) if is_inside(&reached) || links > MAX_LINKS => return true,
            Component::Normal(name) => match reached.join(name).read_link() {
                Ok(target) => {
                    links += 1;
                    after = target.join(after);
                }
                Err(_) => reached.push(name),
            },
        }
        rest = after;
    }
}
