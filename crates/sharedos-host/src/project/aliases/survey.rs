//! One look at a project, which ends in its aliases.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::Instant;

use sharedos_admin::Result;
use sharedos_exec::Programs;
use sharedos_files::journal::file_at;
use sharedos_files::{ClientSettings, has_git_credentials};
use sharedos_policy::{Alias, AliasKind, DenyRules};
use sharedos_ports::{Action, ResourceRef};

use super::folders::Depth;
use super::memory::Memory;
use super::repository::{NamedPaths, Repository, Tracked, users_settings};
use super::way::Way;
use crate::config::Settings;

/// How often a link may be protected only because another leads to its folder. Links can form a circle.
const MAX_NESTING: usize = 4;
const MAX_NESTED_LINKS: usize = 10_000;

/// As deep as git follows includes.
const MAX_INCLUDE_DEPTH: usize = 10;

/// A larger file of settings is taken to hold a credential.
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// The folders of a repository that hold the contents of files.
const CONTENTS: [&str; 2] = ["objects", "lfs"];

/// What git runs from a folder of hooks.
const HOOKS: &str = "applypatch-msg commit-msg fsmonitor-watchman p4-changelist p4-post-changelist \
    p4-pre-submit p4-prepare-changelist post-applypatch post-checkout post-commit post-index-change \
    post-merge post-receive post-rewrite post-update pre-applypatch pre-auto-gc pre-commit \
    pre-merge-commit pre-push pre-rebase pre-receive prepare-commit-msg proc-receive \
    push-to-checkout reference-transaction sendemail-validate update";

pub(super) struct Survey<'a> {
    root: &'a Path,
    /// A repository outside the root, which is judged as `.git`.
    git_folder: Option<PathBuf>,
    programs: Programs,
    rules: &'a DenyRules,
    aliases: BTreeSet<Alias>,
}

impl<'a> Survey<'a> {
    /// Gives `rules` with the project's aliases. It blocks.
    pub(super) fn run(
        settings: &'a Settings,
        rules: &'a DenyRules,
        depth: Depth,
    ) -> Result<DenyRules> {
        let Some(root) = &settings.root else { return Ok(rules.clone()) };
        let mut survey = Self {
            root,
            git_folder: settings.outer_repository().map(|it| it.folder),
            programs: settings.programs(),
            rules,
            aliases: BTreeSet::new(),
        };
        let remembered = Memory::read(&settings.state, root);
        let memory = survey.look(remembered.clone(), depth)?;
        if memory != remembered {
            memory.write(&settings.state, root);
        }
        Ok(rules.with_aliases(survey.aliases))
    }

    fn look(&mut self, mut memory: Memory, depth: Depth) -> Result<Memory> {
        let root = self.root;
        let leads = &mut memory.leads;
        let is_search_complete = leads.search(root, depth);
        let deadline = Instant::now() + depth.patience();

        let outermost = root.ancestors().find_map(|folder| Repository::at(&folder.join(".git")));
        if let Some(repository) = outermost.as_ref().filter(|_| !is_search_complete) {
            for Tracked { path, is_link, is_submodule } in
                repository.tracked(&self.programs, deadline)
            {
                let Ok(path) = path.strip_prefix(root) else { continue };
                leads.links.extend(is_link.then(|| path.to_owned()));
                leads.repositories.extend(is_submodule.then(|| path.join(".git")));
            }
        }
        let mut repositories = Vec::from_iter(outermost);
        leads.repositories.retain(|path| {
            let is_nested = path != Path::new(".git") && file_named(path).is_some();
            let found = is_nested.then(|| Repository::at(&root.join(path))).flatten();
            found.map(|repository| repositories.push(repository)).is_some()
        });

        leads.links = self.follow_links(&leads.links);
        leads.links.iter().for_each(|link| self.hide_linked_secrets(link));
        self.follow_git(&repositories)?;
        if self.rules.labels_some_files() {
            self.note_labelled_files(&repositories, &mut memory, depth);
        }
        Ok(memory)
    }

    /// Follows those of `links` that have a protected name, and returns them.
    fn follow_links(&mut self, links: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let mut followed = BTreeSet::new();
        for nesting in 0..=MAX_NESTING {
            let known = self.rules.with_aliases(self.aliases.iter().cloned());
            let followed_before = followed.len();
            for link in links {
                let Some(own_name) = file_named(link) else { continue };
                for name in known.names_of(&own_name, &Action::literal("read")) {
                    let is_in_bounds = nesting == 0 || followed.len() < MAX_NESTED_LINKS;
                    if is_in_bounds
                        && self.rules.singles_out(&name)
                        && let Some(way) = self.way_from_link(link)
                        && followed.insert((link, name.clone()))
                    {
                        self.protect(&way, &name, AliasKind::Target);
                    }
                }
            }
            if followed.len() == followed_before {
                break;
            }
        }
        followed.into_iter().map(|(link, _)| link.clone()).collect()
    }

    /// A client's settings are cleaned by their name. So a file with a secret is hidden whole if only
    /// `link`, to it or to its folder, gives it such a name.
    fn hide_linked_secrets(&mut self, link: &Path) {
        let kind_of =
            |path: &Path| ClientSettings::at(path.iter().filter_map(|name| name.to_str()));
        let in_folder = ClientSettings::NAMES_IN_FOLDER.map(|name| link.join(name));
        for path in in_folder.iter().map(PathBuf::as_path).chain([link]) {
            let Some(kind) = kind_of(path) else { continue };
            let way = Way::of(self.root, path);
            let has_secret = || {
                let bytes = fs::File::open(&way.end).and_then(ClientSettings::read);
                bytes.is_ok_and(|bytes| kind.without_secrets(&bytes, b"").is_some())
            };
            let is_shown_whole = way.end.starts_with(self.root) && kind_of(&way.end).is_none();
            if is_shown_whole && way.end.is_file() && has_secret() {
                self.protect_as(&way, ".git-credentials", AliasKind::Target);
            }
        }
    }

    fn way_from_link(&self, link: &Path) -> Option<Way> {
        let link = self.root.join(link);
        let way = Way::of(&link.parent()?.canonicalize().ok()?, link.file_name()?.as_ref());
        (!way.links.is_empty()).then_some(way)
    }

    fn follow_git(&mut self, repositories: &[Repository]) -> Result {
        let mut users_hooks = Vec::new();
        for file in users_settings() {
            users_hooks.extend(self.follow_settings(Path::new("/"), &file, AliasKind::Target)?);
        }
        for folder in &users_hooks {
            self.follow_hooks_of_any_work_tree(self.root, folder);
        }
        for Repository { work_tree, own_folder, common_folder } in repositories {
            // A bare repository in a project is most often a test's, which must be able to read it.
            let kind = if work_tree.is_some() { AliasKind::Target } else { AliasKind::Changes };
            let mut hooks = users_hooks.clone();
            hooks.extend(self.follow_settings(common_folder, Path::new("config"), kind)?);
            hooks.extend(self.follow_settings(own_folder, Path::new("config.worktree"), kind)?);
            self.protect_as(&Way::of(own_folder, Path::new("commondir")), ".git/commondir", kind);

            self.follow_hooks(common_folder, Path::new("hooks"));
            for folder in hooks {
                self.follow_hooks(work_tree.as_ref().unwrap_or(own_folder), &folder);
                if let Some(work_tree) = work_tree {
                    self.follow_hooks_of_any_work_tree(work_tree, &folder);
                }
            }
        }
        Ok(())
    }

    /// Protects a file of settings and all that it includes. Returns the folders of hooks that they name.
    fn follow_settings(
        &mut self,
        start: &Path,
        path: &Path,
        kind: AliasKind,
    ) -> Result<Vec<PathBuf>> {
        let mut hooks = Vec::new();
        let mut read = BTreeSet::new();
        let mut files = vec![(start.to_owned(), path.to_owned(), 0)];
        while let Some((start, path, depth)) = files.pop() {
            let way = Way::of(&start, &path);
            self.protect_as(&way, ".git/config", kind);
            if kind == AliasKind::Target && self.would_show_a_credential(&way.end) {
                self.protect_as(&way, ".git-credentials", kind);
            }
            // An include starts at the folder in which the file was named, even if that is a link.
            let folder = Way::of(&start, path.parent().unwrap_or(&path)).end;
            if depth < MAX_INCLUDE_DEPTH && read.insert((folder.clone(), way.end.clone())) {
                let named = NamedPaths::read(&way.end, &self.programs)?;
                hooks.extend(named.hooks);
                files.extend(named.includes.into_iter().map(|it| (folder.clone(), it, depth + 1)));
            }
        }
        Ok(hooks)
    }

    /// The sandbox takes the credentials out of a `config` in a `.git`, but shows other settings whole.
    fn would_show_a_credential(&self, settings: &Path) -> bool {
        let Some(resource) = self.resource_at(settings) else { return false };
        let is_cleaned = self.is_as_protected(&resource, ".git/config")
            || matches!(&*resource.path, [.., git, name] if *git == ".git" && name.as_str().starts_with("config"));
        let has_one = |file: fs::Metadata| {
            file.is_file()
                && (file.len() > MAX_SETTINGS_BYTES
                    || fs::read(settings).is_ok_and(|text| has_git_credentials(&text)))
        };
        !is_cleaned && settings.metadata().is_ok_and(has_one)
    }

    /// A relative `folder` counts from the top of each work tree, and an agent can make one anywhere.
    /// Other folders of that name, such as `src/hooks`, are ordinary code. So this protects only what
    /// git would run, and the names that the folder has in `work_tree`.
    fn follow_hooks_of_any_work_tree(&mut self, work_tree: &Path, folder: &Path) {
        if folder.is_absolute() || folder.starts_with(".git") {
            return;
        }
        let mut hooks = BTreeSet::from_iter(HOOKS.split(' ').map(str::to_owned));
        let real = Way::of(work_tree, folder).end;
        if !work_tree.starts_with(&real) {
            let entries = fs::read_dir(real).into_iter().flatten().flatten();
            hooks.extend(entries.filter_map(|it| it.file_name().into_string().ok()));
        }
        let mut as_written = PathBuf::new();
        for component in folder.components() {
            match component {
                Component::Normal(name) => as_written.push(name),
                Component::ParentDir => _ = as_written.pop(),
                _ => {}
            }
        }
        for hook in hooks {
            let name = format!(".git/hooks/{hook}");
            self.protect_at_any_depth(&as_written.join(&hook), &name);
            let way = Way::of(work_tree, &folder.join(&hook));
            // An absolute link leads to the same file from every work tree.
            if way.links.iter().all(|link| link.read_link().is_ok_and(|it| it.is_relative())) {
                let is_a_hook = |link: &&PathBuf| !link.is_dir();
                for path in way.links.iter().filter(is_a_hook).chain([&way.end]) {
                    if let Ok(path) = path.strip_prefix(work_tree) {
                        self.protect_at_any_depth(path, &name);
                    }
                }
            }
        }
    }

    /// Gives `name` to `path` below every folder, and keeps links from the way to it.
    fn protect_at_any_depth(&mut self, path: &Path, name: &str) {
        let folders = path.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
        let folders = folders.map(|folder| (folder, ".git/hooks", AliasKind::OnTheWay));
        for (path, name, kind) in folders.chain([(path, name, AliasKind::Changes)]) {
            if let (Some(resource), Some(name)) = (file_named(path), file_at(name)) {
                self.aliases.insert(Alias { resource, name, kind, at_any_depth: true });
            }
        }
    }

    /// Hooks are no secret, and a project's own scripts often serve as hooks, so they stay readable.
    fn follow_hooks(&mut self, start: &Path, path: &Path) {
        let way = Way::of(start, path);
        self.protect_as(&way, ".git/hooks", AliasKind::Changes);
        let hooks: Vec<String> = if self.root.starts_with(&way.end) {
            // The project as a whole is not protected, so each hook in it must be.
            HOOKS.split(' ').map(Into::into).collect()
        } else {
            let entries = fs::read_dir(&way.end).into_iter().flatten().flatten();
            let links = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink()));
            links.filter_map(|link| link.file_name().into_string().ok()).collect()
        };
        for hook in hooks {
            let name = format!(".git/hooks/{hook}");
            self.protect_as(&Way::of(&way.end, Path::new(&hook)), &name, AliasKind::Changes);
        }
    }

    fn protect_as(&mut self, way: &Way, name: &str, kind: AliasKind) {
        // Nearly all of git's files are where the rules expect them.
        let is_in_place = way.links.is_empty()
            && self.resource_at(&way.end).is_some_and(|end| self.is_as_protected(&end, name));
        if let Some(name) = file_at(name).filter(|_| !is_in_place) {
            self.protect(way, &name, kind);
        }
    }

    /// Whether `resource` is the file `name` of some repository under the root.
    fn is_as_protected(&self, resource: &ResourceRef, name: &str) -> bool {
        let path: Vec<_> = resource.path.iter().map(|segment| segment.as_str()).collect();
        let below_git = path.rsplit(|it| *it == ".git").next().filter(|it| it.len() < path.len());
        let (Some([file] | ["worktrees", _, file] | ["modules", _, .., file]), Some(wanted)) =
            (below_git, name.strip_prefix(".git/"))
        else {
            return false;
        };
        file.strip_suffix(".worktree").unwrap_or(file) == wanted
    }

    /// Gives `name` to the end of `way`, and keeps the way itself from being changed.
    fn protect(&mut self, way: &Way, name: &ResourceRef, kind: AliasKind) {
        let folders = way.folders.iter().map(|folder| (folder, AliasKind::OnTheWay));
        let links = way.links.iter().map(|link| (link, AliasKind::Link));
        for (path, kind) in folders.chain(links).chain([(&way.end, kind)]) {
            if let Some(resource) = self.resource_at(path) {
                self.aliases.insert(Alias {
                    resource,
                    name: name.clone(),
                    kind,
                    at_any_depth: false,
                });
            }
        }
    }

    /// Has the contents of each repository stand for the labelled files that it tracks, or once did.
    fn note_labelled_files(
        &mut self,
        repositories: &[Repository],
        memory: &mut Memory,
        depth: Depth,
    ) {
        let known = self.rules.with_aliases(self.aliases.iter().cloned());
        let deadline = Instant::now() + depth.patience();
        memory.labelled.retain(|folder, _| folder.exists());
        for repository in repositories {
            let tracked = repository.tracked(&self.programs, deadline);
            let mut paths = Vec::from_iter(tracked.into_iter().map(|file| file.path));
            if let Depth::Full = depth {
                paths.extend(repository.ever_tracked(&self.programs, deadline));
            }
            let tracked = paths.iter().filter_map(|path| self.resource_at(path));
            let earlier = memory.labelled.remove(&repository.common_folder).unwrap_or_default();
            let labelled = known.one_for_each_label(earlier.into_iter().chain(tracked));
            if !labelled.is_empty() {
                memory.labelled.insert(repository.common_folder.clone(), labelled);
            }
        }
        for (folder, names) in &memory.labelled {
            for part in CONTENTS {
                // A repository outside the root is seen as the root's own.
                let resource = self.resource_at(&folder.join(part));
                let Some(resource) = resource.or_else(|| file_at(&format!(".git/{part}"))) else {
                    continue;
                };
                self.aliases.extend(names.iter().map(|name| Alias {
                    resource: resource.clone(),
                    name: name.clone(),
                    kind: AliasKind::HoldsCopy,
                    at_any_depth: false,
                }));
            }
        }
    }

    /// What agents call `path`, if they can reach it and it is not the root.
    fn resource_at(&self, path: &Path) -> Option<ResourceRef> {
        match self.git_folder.as_ref().and_then(|folder| path.strip_prefix(folder).ok()) {
            Some(below) => file_named(&Path::new(".git").join(below)),
            None => file_named(path.strip_prefix(self.root).ok()?),
        }
    }
}

fn file_named(path: &Path) -> Option<ResourceRef> {
    file_at(path.to_str()?)
}
