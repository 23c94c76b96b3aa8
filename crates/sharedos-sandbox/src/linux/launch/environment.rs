//! The environment that every confined program starts from.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::layout::Layout;
use super::machine::Machine;
use super::{HELPER, HOME};
use crate::{GIT_SETTINGS, OWN_VARIABLES};

/// Taken from the supervisor. None is a place for a secret.
const INHERITED: &[&str] = &[
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LC_NUMERIC",
    "LC_TIME",
    "TZ",
    "TERM",
    "COLORTERM",
    "NO_COLOR",
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
];

/// Taken from the supervisor if the folder that they name is there inside.
const INHERITED_FOLDERS: &[&str] = &["JAVA_HOME", "GOROOT", "VIRTUAL_ENV"];

/// Of two values for one name, the later holds.
pub(super) fn base(machine: &Machine, layout: &Layout, cwd: &Path) -> Vec<(OsString, OsString)> {
    let mut variables = Vec::new();
    let mut set = |name: &str, value: OsString| variables.push((name.into(), value));

    set("PATH", search_path(machine, layout));
    set("HOME", HOME.into());
    set("PWD", cwd.into());
    set("USER", machine.user_name.as_str().into());
    set("LOGNAME", machine.user_name.as_str().into());
    set("LANG", "C.UTF-8".into());
    set("TERM", "dumb".into());
    set("GIT_CONFIG_SYSTEM", GIT_SETTINGS.into());

    // For root, tar gives each file to its owner in the archive. The sandbox has only one user.
    if rustix::process::geteuid().is_root() {
        set("TAR_OPTIONS", "--no-same-owner".into());
    }

    for name in INHERITED {
        if let Some(value) = env::var_os(name) {
            set(name, value);
        }
    }
    for name in INHERITED_FOLDERS {
        if let Some(folder) = env::var_os(name).filter(|folder| layout.shows(Path::new(folder))) {
            set(name, folder);
        }
    }
    for (name, folder) in machine.toolchain_variables() {
        set(name, folder.into());
    }
    variables
}

/// Puts the sandbox's own values, which are among `base`, in place of references to them.
pub(super) fn expand(value: OsString, base: &[(OsString, OsString)]) -> OsString {
    let own = base.iter().filter(|(name, _)| OWN_VARIABLES.iter().any(|own| name == own));
    own.fold(value, |value, (name, own)| match (value.to_str(), own.to_str()) {
        (Some(text), Some(own)) => text.replace(&format!("${{{}}}", name.display()), own).into(),
        _ => value,
    })
}

/// The helper's folder, then what is visible of the user's `PATH`, then the usual folders.
fn search_path(machine: &Machine, layout: &Layout) -> OsString {
    let usual = ["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from);
    let mut folders: Vec<&Path> = Path::new(HELPER).parent().into_iter().collect();
    for folder in machine.path.iter().chain(&usual) {
        if layout.shows_any_of(folder) && !folders.contains(&folder.as_path()) {
            folders.push(folder);
        }
    }
    // It fails only on a colon, and these were split at colons.
    env::join_paths(folders).unwrap_or_default()
}
