//! What a push does to one ref, as the mirror sees it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sharedos_net::remotes::{DELETE, FORCE, KINDS, PUSH};

use super::failure::{Failure, Result};
use super::git::Git;
use super::mirror::{DEFAULT, Refs};
use crate::linux::view::Act;

/// Stands for a ref that does not exist.
pub(super) const NO_ID: &str = "0000000000000000000000000000000000000000";
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// What the client asks for.
pub(super) struct Command {
    pub(super) name: String,
    pub(super) old: Option<String>,
    pub(super) new: Option<String>,
}

pub(super) struct Update<'a> {
    pub(super) command: &'a Command,
    pub(super) action: &'static str,
    /// The commit of the default branch.
    pub(super) default: Option<&'a str>,
    /// What the rules compare it with: its old id, or else the default branch.
    pub(super) start: &'a str,
    /// The last commit that it shares with the default branch, or else the empty tree.
    pub(super) fork: String,
    /// The files that differ from `start`, and from the default branch too.
    pub(super) changes: Vec<Change>,
}

pub(super) struct Change {
    /// From the top of the repository.
    pub(super) path: PathBuf,
    pub(super) act: Act,
}

impl Command {
    /// `line` is the old id, the new id and the name.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let (old, rest) = line.split_once(' ')?;
        let (new, name) = rest.split_once(' ')?;
        let is_id = |id: &str| {
            id.len() == NO_ID.len() && id.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
        };
        let known = |id: &str| (id != NO_ID).then(|| id.to_owned());
        let is_sound =
            is_id(old) && is_id(new) && gix_validate::reference::name(name.into()).is_ok();
        is_sound.then(|| Self { name: name.to_owned(), old: known(old), new: known(new) })
    }

    /// The segments of its name after `refs/`.
    pub(super) fn segments(&self) -> Result<Vec<&str>> {
        let segments: Vec<_> =
            self.name.strip_prefix("refs/").unwrap_or_default().split('/').collect();
        match segments.as_slice() {
            [kind, _, ..] if KINDS.contains(kind) => Ok(segments),
            _ => Err(Failure::new(format!(
                "only branches and tags can be pushed, and {} is neither",
                self.name
            ))),
        }
    }
}

impl<'a> Update<'a> {
    pub(super) async fn of(command: &'a Command, of_remote: &'a Refs, git: &Git) -> Result<Self> {
        let Command { name, old, new } = command;
        if old.as_ref() != of_remote.get(name) || old == new {
            return Err(Failure::new(format!(
                "the remote does not have {name} where git takes it to be"
            )));
        }
        let default = of_remote.get(DEFAULT).map(String::as_str);
        let start = old.as_deref().or(default).unwrap_or(EMPTY_TREE);
        let mut update = Self {
            command,
            action: DELETE,
            default,
            start,
            fork: EMPTY_TREE.into(),
            changes: Vec::new(),
        };
        let Some(new) = new else { return Ok(update) };

        let is_tag = name.starts_with("refs/tags/");
        let commit =
            git.text(&["rev-parse", "--verify", "--quiet", &format!("{new}^{{commit}}")]).await;
        if !commit.is_ok_and(|commit| is_tag || commit == *new) {
            return Err(Failure::new(format!("{name} would not name a commit")));
        }
        update.action = match old {
            None => PUSH,
            Some(_) if is_tag => FORCE,
            Some(old) if git.text(&["rev-list", "-1", old, "--not", new]).await?.is_empty() => PUSH,
            Some(_) => FORCE,
        };
        update.changes = changes(git, start, new).await?;
        if let Some(default) = default {
            // Unlike `merge-base`, this does not fail for unrelated commits.
            let range = git.text(&["rev-parse", &format!("{default}...{new}")]).await?;
            update.fork =
                range.lines().find_map(|it| it.strip_prefix('^')).unwrap_or(EMPTY_TREE).into();
            if start != default {
                keep_those_changed(&mut update.changes, git, default, new).await?;
            }
        }
        Ok(update)
    }

    /// A file outside `folder` that the ref's own commits change, if there is one.
    pub(super) async fn change_outside(&self, folder: &Path, git: &Git) -> Result<Option<PathBuf>> {
        let outside = self.changes.iter().filter(|it| !it.path.starts_with(folder));
        let mut outside: Vec<_> =
            outside.map(|it| Change { path: it.path.clone(), act: it.act }).collect();
        if let Some(new) = self.command.new.as_ref().filter(|_| !outside.is_empty()) {
            keep_those_changed(&mut outside, git, &self.fork, new).await?;
        }
        Ok(outside.pop().map(|change| change.path))
    }
}

async fn keep_those_changed(some: &mut Vec<Change>, git: &Git, from: &str, to: &str) -> Result {
    let changed: HashSet<_> = changes(git, from, to).await?.into_iter().map(|it| it.path).collect();
    some.retain(|change| changed.contains(&change.path));
    Ok(())
}

async fn changes(git: &Git, from: &str, to: &str) -> Result<Vec<Change>> {
    let arguments =
        ["diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none", from, to];
    let listing = git.output(&arguments, b"").await?;
    let fields: Vec<_> = listing.split(|byte| *byte == 0).collect();
    let changes = fields.as_chunks().0.iter().map(|[header, path]| {
        let act = match (header.split(|byte| *byte == b' ').nth(1), header.last()) {
            (_, Some(b'D')) => Act::Delete,
            // Any files can appear below a link or a submodule.
            (Some(b"120000" | b"160000"), _) => Act::CreateLink,
            (_, Some(b'A')) => Act::Create,
            _ => Act::Replace,
        };
        let path = PathBuf::from(OsStr::from_bytes(path));
        let is_replaced = act == Act::CreateLink && header.last() != Some(&b'A');
        let replaced = is_replaced.then(|| Change { path: path.clone(), act: Act::Replace });
        [Some(Change { path, act }), replaced]
    });
    Ok(changes.flatten().flatten().collect())
}
