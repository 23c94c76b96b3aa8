//! What git has of the user inside: their name, their address and their global ignore file.
//!
//! These are given as git's system settings, so that a repository's own still come first.

use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use sharedos_exec::leads_through;

use super::layout::Layout;
use super::machine::Machine;
use crate::GIT_SETTINGS;
use crate::linux::host_git;

const IGNORE: &str = "/run/sharedos/gitignore";
const MAX_IGNORE_BYTES: u64 = 1 << 20;

/// The files to write inside, by path.
pub(super) fn files(machine: &Machine, layout: &Layout) -> Vec<(String, Vec<u8>)> {
    // Tracking a branch would write to `.git/config`, which the usual rules refuse.
    let mut config = String::from("[branch]\nautoSetupMerge = false\n[safe]\ndirectory = *\n");
    // Other worktrees cannot be seen from inside, and git would take them for deleted.
    config.push_str("[gc]\nworktreePruneExpire = never\n");
    let mut files = Vec::new();
    if let Some(project) = &layout.project {
        let settings = user_settings(project, layout).unwrap_or_default();
        // Git makes no commit without these, and cannot guess them in here.
        let made_up_address = format!("{}@sharedos.invalid", machine.user_name);
        for (key, fallback) in [("name", &machine.user_name), ("email", &made_up_address)] {
            let value = settings.get(&format!("user.{key}")).unwrap_or(fallback);
            config.push_str(&format!("[user]\n{key} = {}\n", quoted(value)));
        }
        if let Some(patterns) = ignore_file(settings.get("core.excludesfile"), machine, layout) {
            config.push_str(&format!("[core]\nexcludesFile = {IGNORE}\n"));
            files.push((IGNORE.into(), patterns));
        }
    }
    files.push((GIT_SETTINGS.into(), config.into_bytes()));
    files
}

/// Asks git, in the project, since users choose their address by folder with `includeIf`.
fn user_settings(project: &Path, layout: &Layout) -> Option<HashMap<String, String>> {
    let keys = r"^(user\.name|user\.email|core\.excludesfile)$";
    let arguments = ["config", "--global", "--includes", "--null", "--get-regexp", keys];
    // No others, since one such as `LD_LIBRARY_PATH` can make git load a file of the project.
    let names = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];
    let variables = env::vars_os().filter(|(name, _)| names.iter().any(|kept| name == kept));
    let printed = host_git::ask(project, &layout.hidden, &arguments, variables)?;
    let text = String::from_utf8_lossy(&printed);
    let settings = text.split('\0').filter_map(|setting| setting.split_once('\n'));
    Some(settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}

fn ignore_file(setting: Option<&String>, machine: &Machine, layout: &Layout) -> Option<Vec<u8>> {
    let path = match setting {
        Some(setting) => match setting.strip_prefix("~/") {
            Some(below_home) => machine.home.as_ref()?.join(below_home),
            None => PathBuf::from(setting),
        },
        None => match env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()) {
            Some(folder) => Path::new(&folder).join("git/ignore"),
            None => machine.home.as_ref()?.join(".config/git/ignore"),
        },
    };
    // One in the project could have been replaced by a link to a secret.
    if !path.is_absolute() || !path.is_file() || leads_through(&path, &layout.hidden) {
        return None;
    }
    let mut patterns = Vec::new();
    File::open(path).ok()?.take(MAX_IGNORE_BYTES).read_to_end(&mut patterns).ok()?;
    Some(patterns)
}

fn quoted(value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("\"{escaped}\"")
}
