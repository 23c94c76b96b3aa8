//! What git has of the owner's own settings inside: those that change what is committed or checked
//! out, and aliases.
//!
//! They are given as git's system settings, so that a repository's own still come first.

use std::collections::BTreeSet;
use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sharedos_exec::{GitSetting, leads_through};
use sharedos_files::without_git_credentials;

use super::needs;
use crate::options::SandboxOptions;

/// The keys that are passed on, in lower case. A last `*` stands for any ending.
#[rustfmt::skip]
const PASSED_ON: &[&str] = &[
    "user.name", "user.email", "author.*", "committer.*", "alias.*",
    // How a file becomes a blob, and back.
    "core.autocrlf", "core.eol", "core.safecrlf", "core.checkroundtripencoding", "core.filemode",
    "core.symlinks", "core.ignorecase", "core.whitespace", "filter.*",
    "lfs.storage", "lfs.extension.*", "lfs.fetchinclude", "lfs.fetchexclude",
    // Messages and hooks.
    "commit.cleanup", "core.commentchar", "core.commentstring", "i18n.commitencoding", "trailer.*",
    "revert.reference", "notes.rewrite*", "hook.*",
    // Joining histories.
    "merge.*", "pull.*", "rebase.*", "rerere.*", "apply.*", "am.*",
    "diff.algorithm", "diff.renames", "diff.renamelimit",
    // Branches and new repositories.
    "branch.autosetup*", "checkout.defaultremote", "checkout.guess", "submodule.recurse",
    "init.default*",
];

const HOOKS: &str = "core.hookspath";

/// The keys that name a file or a folder, each with the name that git looks for by default.
const PATHS: [(&str, Option<&str>); 4] = [
    ("core.excludesfile", Some("ignore")),
    ("core.attributesfile", Some("attributes")),
    ("commit.template", None),
    (HOOKS, None),
];

/// Each is a mount, and a folder of hooks has a few dozen.
const MAX_HOOK_FILES: usize = 256;

/// It stands in for git-crypt. Git prefers a filter's `process` to the `clean` and `smudge` that the
/// repository names.
const WITHOUT_KEY: &str = "echo 'SharedOS: this file is encrypted by git-crypt, whose key is \
    hidden in the sandbox. Stage it or check it out outside the sandbox.' >&2; exit 1";

pub(super) const REMOTES_FILE: &str = "/run/sharedos/gitconfig-remotes";

#[derive(Debug)]
pub(crate) struct GitSettings {
    /// In the format of git's own files.
    pub(super) text: String,
    /// The files of the machine that the settings name, which are to be shown read-only.
    pub(super) files: Vec<PathBuf>,
    /// More settings, at [`REMOTES_FILE`], which hold in the project's repository alone.
    pub(super) of_remotes: String,
}

impl Default for GitSettings {
    fn default() -> Self {
        let mut settings =
            Self { text: String::new(), files: Vec::new(), of_remotes: String::new() };
        settings.set("safe.directory", "*");
        // Other worktrees cannot be seen from inside, and git would take them for deleted.
        settings.set("gc.worktreePruneExpire", "never");
        // A file whose object is not on disk stays a pointer, and does not stop a checkout halfway.
        settings.set("lfs.skipDownloadErrors", "true");
        settings
    }
}

impl GitSettings {
    /// Those for a process in `root`. An agent may write in the `distrusted` folders. `may_read` is
    /// asked about a path below the root. It blocks.
    pub(super) fn of_owner(
        user_name: &str,
        root: &Path,
        options: &SandboxOptions,
        distrusted: &[PathBuf],
        may_read: impl Fn(&str) -> bool,
    ) -> Self {
        let mut inside = Self::default();
        // Git makes no commit without these, and cannot guess them in here.
        inside.set("user.name", user_name);
        inside.set("user.email", &format!("{user_name}@sharedos.invalid"));

        let on_host = needs::programs(distrusted).git_settings(root).unwrap_or_else(|| {
            tracing::warn!("git cannot list its settings, so the program gets none of yours");
            Vec::new()
        });
        let owners = || on_host.iter().filter(|setting| setting.is_owners);
        for GitSetting { key, value, .. } in owners().filter(|it| is_passed_on(&it.key)) {
            inside.set(key, value);
        }
        for (key, usual_name) in PATHS {
            let path = match owners().rfind(|setting| setting.key == key) {
                // Whoever can write that file could name any secret of the machine.
                Some(setting) if leads_through(&setting.file, distrusted) => None,
                Some(setting) => with_home_expanded(&setting.value),
                None => usual_name.and_then(usual_file).filter(|file| file.is_file()),
            };
            if let Some(path) = path {
                inside.set_path(key, path, distrusted);
            }
        }
        let top = options.outer_repository().map(|it| it.top).filter(|top| top != root);
        if let (Some(top), Some(hooks)) = (&top, on_host.iter().rfind(|it| it.key == HOOKS)) {
            inside.show_hooks_above(&top.join(&hooks.value), top, distrusted, &may_read);
        }
        inside.require_filters(&on_host, may_read);
        inside.route_remotes(&on_host, options);
        // An alias or a filter can have one on its command line.
        if let Some(cleaned) = without_git_credentials(inside.text.as_bytes()) {
            inside.text = String::from_utf8_lossy(&cleaned).into_owned();
        }
        inside
    }

    fn set(&mut self, key: &str, value: &str) {
        self.text.push_str(&written(key, value));
    }

    /// Has git reach each of the sandbox's remotes through the helper. Its URL stays as it is, since
    /// a program such as gh finds the repository by that.
    fn route_remotes(&mut self, on_host: &[GitSetting], options: &SandboxOptions) {
        for remote in &options.remotes {
            let section = format!("remote.{}", remote.name);
            if on_host.iter().any(|it| it.key.strip_suffix(".url") == Some(&section)) {
                self.of_remotes.push_str(&written(&format!("{section}.vcs"), "sharedos"));
            }
        }
        if self.of_remotes.is_empty() {
            return;
        }
        let Some(folder) = options.git_folder() else { return };
        // Before each push, Git LFS would ask its own server about locks.
        self.of_remotes.push_str(&written("lfs.locksVerify", "false"));
        let mut pattern = String::new();
        for character in folder.to_string_lossy().chars() {
            pattern.extend("*?[\\".contains(character).then_some('\\'));
            pattern.push(character);
        }
        for below in ["", "/worktrees/*"] {
            self.set(&format!("includeIf.gitdir:{pattern}{below}.path"), REMOTES_FILE);
        }
    }

    /// A path that is relative or leads through the project is left for the view to judge.
    fn set_path(&mut self, key: &str, mut path: PathBuf, distrusted: &[PathBuf]) {
        if path.is_absolute()
            && !leads_through(&path, distrusted)
            && let Ok(real) = path.canonicalize()
        {
            path = real;
            if key == HOOKS {
                self.files.extend(hook_files(&path));
            } else if path.is_file() {
                self.files.push(path.clone());
            }
        }
        self.set(key, &path.to_string_lossy());
    }

    /// Above the root only tracked files show, and git would pass over the hooks that a tool such as
    /// husky has put in `folder`. One that git does not ignore stays out, or `git add -A` would fail.
    fn show_hooks_above(
        &mut self,
        folder: &Path,
        top: &Path,
        distrusted: &[PathBuf],
        may_read: impl Fn(&str) -> bool,
    ) {
        let real = folder.canonicalize().ok().filter(|real| real.starts_with(top));
        let Some(folder) = real.filter(|_| !leads_through(folder, distrusted)) else { return };
        let untracked = |more: &[&str]| {
            let arguments = [&["ls-files", "-z", "--others"], more, &["--", ":(glob)*"]].concat();
            let printed =
                needs::programs(distrusted).git_as_owner(&folder, &arguments).unwrap_or_default();
            let printed = String::from_utf8_lossy(&printed);
            BTreeSet::from_iter(printed.split_terminator('\0').map(|name| folder.join(name)))
        };
        let ignored = untracked(&["--ignored", "--exclude-standard"]);
        for file in untracked(&[]).into_iter().take(MAX_HOOK_FILES) {
            let name = file.strip_prefix(top).ok().and_then(Path::to_str);
            if ignored.contains(&file) && !file.is_symlink() && name.is_some_and(&may_read) {
                self.files.push(file);
            } else if file.metadata().is_ok_and(|it| it.is_file() && it.mode() & 0o100 != 0) {
                tracing::warn!(
                    "the hook {file:?} is above the root and untracked, so git skips it in the \
                     sandbox; commit it, or add it to `read`"
                );
            }
        }
    }

    /// If a filter fails and is not required, git stores the file as it is. One that works on the
    /// host can fail in here, for want of its program or its key.
    fn require_filters(&mut self, on_host: &[GitSetting], may_read: impl Fn(&str) -> bool) {
        let commands = on_host.iter().filter(|setting| !setting.value.is_empty());
        let commands = commands.filter_map(|it| it.key.strip_prefix("filter.")?.rsplit_once('.'));
        let commands: BTreeSet<_> = commands.filter(|(_, kind)| *kind != "required").collect();
        for filter in BTreeSet::from_iter(commands.iter().map(|(filter, _)| *filter)) {
            self.set(&format!("filter.{filter}.required"), "true");
            // A required filter must have both directions.
            for kind in ["clean", "smudge"] {
                if ![kind, "process"].iter().any(|kind| commands.contains(&(filter, kind))) {
                    self.set(&format!("filter.{filter}.{kind}"), "cat");
                }
            }
            if git_crypt_key(filter).is_some_and(|key| !may_read(&key)) {
                self.set(&format!("filter.{filter}.process"), WITHOUT_KEY);
            }
        }
    }
}

/// One setting, in the format of git's own files.
fn written(key: &str, value: &str) -> String {
    let Some((section, rest)) = key.split_once('.') else { return String::new() };
    let (header, name) = match rest.rsplit_once('.') {
        Some((subsection, name)) => (format!("{section} {}", quoted(subsection)), name),
        None => (section.to_owned(), rest),
    };
    format!("[{header}]\n{name} = {}\n", quoted(value))
}

fn is_passed_on(key: &str) -> bool {
    PASSED_ON.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => key.starts_with(start),
        None => key == *pattern,
    })
}

fn with_home_expanded(path: &str) -> Option<PathBuf> {
    match path.strip_prefix("~/") {
        Some(below_home) => Some(env::home_dir()?.join(below_home)),
        None => Some(path.into()),
    }
}

fn usual_file(name: &str) -> Option<PathBuf> {
    let folder = match env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()) {
        Some(folder) => folder.into(),
        None => env::home_dir()?.join(".config"),
    };
    Some(folder.join("git").join(name))
}

/// Each is shown by itself, so that a hook which is a link to elsewhere comes with its target. Such a
/// folder is often a clone, whose `.git` can hold a token.
fn hook_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let is_private = |name: &str| name == ".git" || name.starts_with(".env");
    let entries = entries.filter(move |entry| !is_private(&entry.file_name().to_string_lossy()));
    let paths = entries.map(|entry| entry.path());
    paths.filter(|path| path.is_file() || path.is_dir()).take(MAX_HOOK_FILES)
}

/// Where the key is, if `filter` is one of git-crypt's.
fn git_crypt_key(filter: &str) -> Option<String> {
    let name = match filter.strip_prefix("git-crypt")? {
        "" => "default",
        suffix => suffix.strip_prefix('-')?,
    };
    Some(format!(".git/git-crypt/keys/{name}"))
}

fn quoted(value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("\"{escaped}\"")
}

#[cfg(all(test, feature = "confinement"))]
mod tests {
    use super::*;

    #[test]
    fn a_git_that_waits_on_a_fifo_is_given_up_on() {
        let project = tempfile::tempdir().unwrap();
        let can_list = || needs::programs(&[]).git_settings(project.path()).is_some();
        assert!(can_list());

        std::fs::create_dir(project.path().join(".git")).unwrap();
        nix::unistd::mkfifo(&project.path().join(".git/HEAD"), nix::sys::stat::Mode::S_IRWXU)
            .unwrap();
        assert!(!can_list());
    }
}
