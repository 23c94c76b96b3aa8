//! The few drafts in a `.git` that can reach the host, because they give the owner's git nothing to run:
//! the pointers of worktrees and submodules, and the end of a rebase.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path};

use super::{Draft, DraftKind, Drafts};
use crate::journal::git::TrackedFiles;
use crate::journal::state::State;
use crate::path::{folders_above, is_in_git};

const MAX_POINTER_BYTES: u64 = 4096;
const LISTS_OF_STEPS: [&str; 2] = ["rebase-merge", "sequencer"];
/// Folders of a repository in which an agent can make a file named `config`, or no submodule is kept.
const NO_SUBMODULES: [&str; 6] = ["refs", "logs", "objects", "hooks", "info", ".git"];

/// Whether `path` is the `config` of a repository, a submodule or a worktree.
pub(super) fn is_git_config(path: &str) -> bool {
    path.rsplit_once('/').is_some_and(|(folder, name)| {
        matches!(name, "config" | "config.worktree") && is_git_folder(folder)
    })
}

/// The git folder, and the folder in it, that has the steps of a rebase or a cherry-pick at `path`.
pub(super) fn list_of_steps(path: &str) -> Option<(&str, &str)> {
    folders_above(path).chain([path]).find_map(|list| {
        let (git_folder, name) = list.rsplit_once('/')?;
        (LISTS_OF_STEPS.contains(&name) && is_git_folder(git_folder)).then_some((git_folder, list))
    })
}

fn is_git_folder(path: &str) -> bool {
    let names: Vec<_> = path.split('/').skip_while(|name| *name != ".git").collect();
    names == [".git"] || is_kept_in_git(&names)
}

/// Whether `names` lead to where the root's repository keeps that of a worktree or a submodule.
fn is_kept_in_git(names: &[&str]) -> bool {
    match names {
        [".git", "worktrees", _] => true,
        [".git", "modules", name @ ..] | [".git", "worktrees", _, "modules", name @ ..] => {
            !name.is_empty() && !name.iter().skip(1).any(|it| NO_SUBMODULES.contains(it))
        }
        _ => false,
    }
}

impl Drafts {
    /// Whether `draft` is a pointer between a folder of the project and its place in the root's `.git`.
    pub(super) fn is_sound_pointer(&self, draft: &Draft) -> bool {
        let path = draft.path.as_str();
        let Some(text) = File::open(self.file(path, ""))
            .ok()
            .filter(|_| draft.kind == DraftKind::File)
            .and_then(text_of)
        else {
            return false;
        };
        match Vec::from_iter(path.split('/'))[..] {
            [".git", "worktrees", _, "commondir"] => text == "../..",
            [".git", "worktrees", name, "gitdir"] => {
                // Otherwise a worktree that is out of sight would lose its repository.
                let is_free = self.owner.disk.state(path) == State::Absent
                    || self.hosts_target(path).is_some();
                let pointer = self.target(path, &text).filter(|it| is_top_of_a_work_tree(it));
                let back = pointer.and_then(|pointer| self.hosts_target(&pointer));
                is_free && back == Some(format!(".git/worktrees/{name}"))
            }
            _ => {
                is_top_of_a_work_tree(path)
                    && self.target(path, &text).is_some_and(|it| self.is_repository(&it))
                    && !self.would_take_over_files(path)
            }
        }
    }

    /// Whether the absence at `path` removes a pointer of a worktree or submodule that is gone, or a part of
    /// a list of steps that goes as a whole.
    pub(super) fn is_sound_removal(&self, path: &str) -> bool {
        let disk = &self.owner.disk;
        if let Some((_, list)) = list_of_steps(path) {
            return self.get(list).ok().flatten().is_some_and(|it| it.kind == DraftKind::Absence);
        }
        let is_absent = |path: &str| disk.state(path) == State::Absent;
        match Vec::from_iter(path.split('/'))[..] {
            [".git", "worktrees", name, "commondir"] => {
                is_absent(&format!(".git/worktrees/{name}/gitdir"))
            }
            [".git", "worktrees", _, "gitdir"] => {
                self.hosts_target(path).is_some_and(|it| is_absent(&it))
            }
            _ => {
                let names =
                    path.strip_suffix("/.git").and_then(|top| disk.reach(top).ok()?.names().ok());
                let is_kept = |target: String| is_kept_in_git(&Vec::from_iter(target.split('/')));
                is_top_of_a_work_tree(path)
                    && names.is_some_and(|names| names == [".git"])
                    && self.hosts_target(path).is_some_and(is_kept)
            }
        }
    }

    /// Whether the repository around the `.git` at `path` tracks files beside it. The owner works in such a
    /// folder, and would not notice that their git had gone over to another repository. In doubt, it does.
    fn would_take_over_files(&self, path: &str) -> bool {
        let top = path.strip_suffix("/.git").unwrap_or(path);
        let mut tracked = TrackedFiles::on(self.owner.disk.clone());
        let Some(outer) = tracked.work_tree_of(top) else { return false };
        !tracked.names_in(&outer, top).is_ok_and(|names| names.is_empty())
    }

    fn is_repository(&self, path: &str) -> bool {
        is_kept_in_git(&Vec::from_iter(path.split('/'))) && self.owner.disk.state(path).is_folder()
    }

    fn hosts_target(&self, pointer: &str) -> Option<String> {
        self.target(pointer, &text_of(self.owner.disk.open(pointer).ok()?.0)?)
    }

    /// The path from the root to which `text` would lead in the file `pointer`, if that is in the project.
    pub(super) fn target(&self, pointer: &str, text: &str) -> Option<String> {
        let disk = &self.owner.disk;
        let written =
            if pointer.ends_with("/.git") { text.strip_prefix("gitdir: ")? } else { text };
        let mut target = disk.on_host(pointer).parent()?.to_owned();
        let mut components = Path::new(written).components().peekable();
        while components.next_if_eq(&Component::ParentDir).is_some() {
            target.pop();
        }
        // After a name, which may be a link, only the disk knows where `..` leads.
        for component in components {
            target.push(Some(component).filter(|it| *it != Component::ParentDir)?);
        }
        disk.path_of(&target)
    }
}

/// Whether `path` is the `.git` of a folder below the root, which is in no other `.git`.
fn is_top_of_a_work_tree(path: &str) -> bool {
    path.strip_suffix("/.git").is_some_and(|top| !is_in_git(top))
}

/// The one line of a pointer. There is none if git could read it otherwise than this does.
fn text_of(pointer: File) -> Option<String> {
    let mut text = String::new();
    let length = pointer.take(MAX_POINTER_BYTES).read_to_string(&mut text).ok()?;
    let line = text.strip_suffix('\n').unwrap_or(&text);
    let is_plain = !line.contains(char::is_control) && line.trim() == line;
    (is_plain && (length as u64) < MAX_POINTER_BYTES).then(|| line.to_owned())
}
