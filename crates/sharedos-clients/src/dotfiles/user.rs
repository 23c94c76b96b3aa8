//! Reading the user's files. Any of them may be a link, and an agent may control where one ends.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use sharedos_exec::leads_through;
use sharedos_files::Secret;

use crate::ClientHome;

const MAX_FILE_BYTES: u64 = 8 << 20;

/// Whose set-up is brought in, and what must never come with it.
pub struct User {
    /// Their real home.
    pub home: ClientHome,
    /// Their environment.
    pub variables: BTreeMap<String, String>,
    /// The real paths of what agents can write or must not see, such as the project.
    pub off_limits: Vec<PathBuf>,
    /// Whether a real path is one at which secrets are kept.
    pub is_secret: fn(&Path) -> bool,
}

#[derive(Debug, Clone)]
pub(super) struct Contents {
    pub(super) bytes: Vec<u8>,
    pub(super) is_executable: bool,
}

pub(super) enum Unread {
    Absent,
    Because(String),
}

impl User {
    /// The real path of a file or folder, if that may come in.
    pub(super) fn resolve(&self, path: &Path) -> Result<PathBuf, Unread> {
        self.resolve_unless(path, self.is_secret)
    }

    fn resolve_unless(
        &self,
        path: &Path,
        is_secret: impl Fn(&Path) -> bool,
    ) -> Result<PathBuf, Unread> {
        let real = fs::canonicalize(path)?;
        if leads_through(path, &self.off_limits) {
            return Err(Unread::because("it leads through the project or SharedOS's own files"));
        }
        if fs::canonicalize(self.home.folder()).is_ok_and(|home| home.starts_with(&real)) {
            return Err(Unread::because("it leads to your whole home"));
        }
        if is_secret(&real) || real.starts_with("/proc") {
            return Err(Unread::because("it is a place for secrets"));
        }
        Ok(real)
    }

    /// A file that holds no secret.
    pub(super) fn read(&self, path: &Path) -> Result<Contents, Unread> {
        let contents = Contents::of(&self.resolve(path)?)?;
        match Secret::in_unnamed_file(&contents.bytes) {
            Some(secret) => Err(Unread::because(format!("it holds {secret}"))),
            None => Ok(contents),
        }
    }

    /// A file of settings with its secrets, which the caller must take out.
    pub(super) fn read_to_filter(&self, path: &Path) -> Result<Contents, Unread> {
        // An `.npmrc` is a secret only for its tokens.
        let is_secret = |real: &Path| {
            let is_npmrc = real.ends_with(".npmrc") && path.ends_with(".npmrc");
            (self.is_secret)(real.parent().filter(|_| is_npmrc).unwrap_or(real))
        };
        Contents::of(&self.resolve_unless(path, is_secret)?)
    }

    /// Where a name leads that is written in `file`.
    pub(super) fn path_from(&self, file: &Path, name: &str) -> PathBuf {
        match name.strip_prefix("~/") {
            Some(in_home) => self.home.folder().join(in_home),
            None => file.with_file_name(name),
        }
    }

    /// An empty variable counts as unset.
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A path as the user would write it.
    pub(super) fn name_of(&self, path: &Path) -> String {
        match path.strip_prefix(self.home.folder()) {
            Ok(in_home) => format!("~/{}", in_home.display()),
            Err(_) => path.display().to_string(),
        }
    }
}

/// Leaves out the variables, which may hold secrets.
impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User").field("home", &self.home).finish_non_exhaustive()
    }
}

impl Contents {
    fn of(real: &Path) -> Result<Self, Unread> {
        let metadata = fs::metadata(real)?;
        if !metadata.is_file() {
            return Err(Unread::because("it is not a file"));
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Err(Unread::because("it is over 8 MiB"));
        }
        let is_executable = metadata.permissions().mode() & 0o100 != 0;
        Ok(Self { bytes: fs::read(real)?, is_executable })
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim_start_matches('\u{feff}').to_owned()
    }
}

impl Unread {
    pub(super) fn because(reason: impl Into<String>) -> Self {
        Self::Because(reason.into())
    }
}

impl From<io::Error> for Unread {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::Absent,
            _ => Self::Because(format!("it cannot be read: {error}")),
        }
    }
}
