//! Where a repository keeps its settings and hooks, and what it tracks.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs};

use sharedos_admin::{Error, Result};
use sharedos_exec::Programs;

use super::folders::Depth;

/// Each path is named by the commit that brought it in, be that a first commit or a merge.
const LIST_HISTORY: &str = "log --all --reflog --root -c --name-only -z --format= --no-renames \
    --no-ext-diff --no-textconv --no-show-signature --no-notes --no-color";

const MAX_POINTER_BYTES: u64 = 4096;
const MAX_SKIMMED_BYTES: u64 = 1 << 20;

/// No path here has a link in it.
pub(super) struct Repository {
    pub(super) work_tree: Option<PathBuf>,
    pub(super) own_folder: PathBuf,
    /// In a linked worktree, it differs from `own_folder`.
    pub(super) common_folder: PathBuf,
}

/// An entry of the index.
pub(super) struct Tracked {
    pub(super) path: PathBuf,
    pub(super) is_link: bool,
    pub(super) is_submodule: bool,
}

impl Repository {
    /// The one that `path` is or points to.
    pub(super) fn at(path: &Path) -> Option<Self> {
        let work_tree = match path.parent().filter(|_| path.ends_with(".git")) {
            Some(folder) => Some(folder.canonicalize().ok()?),
            None => None,
        };
        let own_folder = pointed_to(path, "gitdir:").or_else(|| path.canonicalize().ok());
        let own_folder = own_folder.filter(|folder| folder.is_dir())?;
        let common_folder = pointed_to(&own_folder.join("commondir"), "");
        Some(Self {
            work_tree,
            common_folder: common_folder.unwrap_or(own_folder.clone()),
            own_folder,
        })
    }

    pub(super) fn tracked(&self, programs: &Programs, deadline: Instant) -> Vec<Tracked> {
        self.list(programs, &["ls-files", "--stage", "-z"], deadline, |work_tree, entry| {
            let (description, name) = split_once(entry, b'\t')?;
            Some(Tracked {
                path: work_tree.join(OsStr::from_bytes(name)),
                is_link: description.starts_with(b"120000"),
                is_submodule: description.starts_with(b"160000"),
            })
        })
    }

    /// The paths in any commit or stash.
    pub(super) fn ever_tracked(&self, programs: &Programs, deadline: Instant) -> BTreeSet<PathBuf> {
        let arguments = Vec::from_iter(LIST_HISTORY.split(' '));
        self.list(programs, &arguments, deadline, |work_tree, name| {
            Some(work_tree.join(OsStr::from_bytes(name)))
        })
    }

    /// The entries that git prints, and none if it fails or misses the deadline.
    fn list<T, List: FromIterator<T> + Default>(
        &self,
        programs: &Programs,
        arguments: &[&str],
        deadline: Instant,
        parse: impl Fn(&Path, &[u8]) -> Option<T>,
    ) -> List {
        let Some(work_tree) = &self.work_tree else { return List::default() };
        let variables = [("GIT_DIR", &self.own_folder), ("GIT_WORK_TREE", work_tree)];
        let printed = programs.git(work_tree, arguments, variables, deadline);
        let printed = printed.ok().flatten().unwrap_or_default();
        printed.split(|byte| *byte == 0).filter_map(|entry| parse(work_tree, entry)).collect()
    }
}

/// The folder that the file `pointer` names after `prefix`.
fn pointed_to(pointer: &Path, prefix: &str) -> Option<PathBuf> {
    pointer.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_POINTER_BYTES)?;
    let text = fs::read_to_string(pointer).ok()?;
    pointer.parent()?.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

/// The files of settings that hold for all of the user's repositories. They need not exist.
pub(super) fn users_settings() -> Vec<PathBuf> {
    let named = |variable| env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
    let home = env::home_dir();
    let settings_folder = named("XDG_CONFIG_HOME").or_else(|| Some(home.as_ref()?.join(".config")));
    let files = [
        Some("/etc/gitconfig".into()),
        named("GIT_CONFIG_SYSTEM"),
        named("GIT_CONFIG_GLOBAL"),
        settings_folder.map(|folder| folder.join("git/config")),
        home.map(|folder| folder.join(".gitconfig")),
    ];
    files.into_iter().flatten().filter(|file| file.is_absolute()).collect()
}

/// The paths that one file of settings names, as they are written but for a leading `~`.
#[derive(Default)]
pub(super) struct NamedPaths {
    pub(super) hooks: Vec<PathBuf>,
    /// Whatever their conditions, since an agent can meet one by switching branches.
    pub(super) includes: Vec<PathBuf>,
}

impl NamedPaths {
    pub(super) fn read(file: &Path, programs: &Programs) -> Result<Self> {
        let mut named = Self::default();
        if !may_name_a_path(file) {
            return Ok(named);
        }
        let keys = r"^(core\.hookspath|include\.path|includeif\..*\.path)$";
        let arguments = ["config", "--no-includes", "--null", "--type=path", "--get-regexp", keys];
        let deadline = Instant::now() + Depth::Shallow.patience();
        let home = env::home_dir().map(|home| ("HOME", home));
        let variables = home.into_iter().chain([("GIT_CONFIG", file.to_owned())]);
        let printed = match programs.git(Path::new("/"), &arguments, variables, deadline) {
            Ok(printed) => printed.unwrap_or_default(),
            // With no git, nothing obeys its settings.
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => {
                return Err(Error::failed(format!("git cannot read {}: {error}", file.display())));
            }
        };
        let settings = printed.split(|byte| *byte == 0).filter_map(|it| split_once(it, b'\n'));
        for (key, value) in settings.filter(|(_, value)| !value.is_empty()) {
            let paths =
                if key == b"core.hookspath" { &mut named.hooks } else { &mut named.includes };
            paths.push(OsStr::from_bytes(value).into());
        }
        Ok(named)
    }
}

/// Most files of settings lack the word, and need no git to read them.
fn may_name_a_path(file: &Path) -> bool {
    let has_the_word = |text: Vec<u8>| text.windows(4).any(|it| it.eq_ignore_ascii_case(b"path"));
    file.metadata().is_ok_and(|found| {
        found.is_file()
            && (found.len() > MAX_SKIMMED_BYTES || fs::read(file).is_ok_and(has_the_word))
    })
}

fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let mut parts = bytes.splitn(2, |byte| *byte == separator);
    parts.next().zip(parts.next())
}
