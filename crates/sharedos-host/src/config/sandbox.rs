//! The `[sandbox]` table, and the paths of the machine that a confined program may read.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::slice;

use serde::Deserialize;
use sharedos_admin::{Error, Result};
use sharedos_exec::leads_through;
use sharedos_policy::Words;
use sharedos_ports::ResourcePath;

use super::paths::join_plainly;
use super::settings::Settings;
use super::variables;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SandboxTable {
    #[serde(deserialize_with = "Words::list")]
    read: Vec<PathBuf>,
    #[serde(deserialize_with = "Words::list")]
    pass_env: Vec<String>,
    #[serde(deserialize_with = "variables::values")]
    env: BTreeMap<String, String>,
    #[serde(deserialize_with = "Words::list")]
    direct: Vec<String>,
    repository: Option<PathBuf>,
    max_processes: Option<NonZeroU32>,
    max_tmp_mib: Option<NonZeroU32>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct SandboxSettings {
    /// More of the machine, read-only.
    pub(crate) read: Vec<PathBuf>,
    /// For commands alone, as `env` is. A server has its own.
    pub(crate) pass_env: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    /// Folders of the project that are bound as they are.
    pub(crate) direct: Vec<ResourcePath>,
    /// The top of the git work tree that has the root as a subfolder.
    pub(crate) repository: Option<PathBuf>,
    pub(crate) max_processes: Option<NonZeroU32>,
    pub(crate) max_tmp_mib: Option<NonZeroU32>,
}

impl SandboxTable {
    pub(super) fn resolve(self, settings: &Settings) -> Result<SandboxSettings> {
        let Self { read, pass_env, env, direct, repository, max_processes, max_tmp_mib } = self;
        for name in pass_env.iter().chain(env.keys()) {
            if name.is_empty() || name.contains(['=', '\0', '*', '$', ' ']) {
                return Err(Error::invalid(format!(
                    "{name:?} is not the name of a variable; write each name alone, as in \"CI\""
                )));
            }
        }
        variables::check_references(&pass_env, &env)?;
        let read = readable_paths(settings.folder(), &read)?;
        let direct = direct.iter().map(|folder| direct_folder(settings, folder));
        let direct = direct.collect::<Result<_>>()?;
        let repository = repository.map(|top| top_above_root(settings, &top)).transpose()?;
        Ok(SandboxSettings { read, pass_env, env, direct, repository, max_processes, max_tmp_mib })
    }
}

/// The whole paths of a `read` list. They need not exist, since a configuration serves many machines.
pub(super) fn readable_paths(folder: &Path, written: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for path in written {
        let text = path.to_string_lossy();
        let path = Path::new(text.trim());
        if let Ok(below) = path.strip_prefix("~")
            && let Some(home) = std::env::home_dir()
        {
            paths.push(join_plainly(&home, below));
        } else if path.as_os_str().is_empty() || text.trim().starts_with(['~', '$']) {
            return Err(Error::invalid(format!(
                "{text:?} in `read` cannot be used; write a whole path, or one that starts with ~/"
            )));
        } else {
            paths.push(join_plainly(folder, path));
        }
    }
    Ok(paths)
}

fn top_above_root(settings: &Settings, written: &Path) -> Result<PathBuf> {
    let Some(root) = &settings.root else {
        return Err(Error::invalid("`repository` needs a [files] root"));
    };
    let top = join_plainly(settings.folder(), written);
    // An agent could repoint a link under the root, so such a path is not followed.
    let top = top.canonicalize().ok().filter(|_| !leads_through(&top, slice::from_ref(root)));
    top.filter(|top| root.starts_with(top) && top.parent().is_some()).ok_or_else(|| {
        Error::invalid(format!(
            "{written:?} cannot be the `repository`; name the folder above the root that holds \
             `.git`, as in \"..\""
        ))
    })
}

fn direct_folder(settings: &Settings, written: &str) -> Result<ResourcePath> {
    let Some(root) = &settings.root else {
        return Err(Error::invalid("`direct` needs a [files] root"));
    };
    let written = written.trim();
    let segments: Vec<_> = written.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let is_below_root = !segments.is_empty()
        && !segments.contains(&"..")
        && !written.starts_with(['/', '~'])
        && !written.contains(['*', '?']);
    if !is_below_root {
        return Err(Error::invalid(format!(
            "{written:?} cannot be direct; name one folder by its path below the root, \
             as in \"target\""
        )));
    }
    let folder = root.join(segments.join("/"));
    let overlaps = |own: &PathBuf| own.starts_with(&folder) || folder.starts_with(own);
    if settings.own_files().iter().any(overlaps) {
        return Err(Error::invalid(format!(
            "{written:?} cannot be direct, since it holds the configuration, the store or \
             the state folder; name another folder"
        )));
    }
    ResourcePath::new(segments).map_err(Error::invalid)
}
