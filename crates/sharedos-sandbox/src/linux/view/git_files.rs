//! The three files of a repository that show inside otherwise than they are.

use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;

use rustix::fs::OFlags;
use rustix::io::Errno;
use sharedos_files::journal::DraftKind;
use sharedos_files::without_git_credentials;
use sharedos_ports::{Digest, ResourceRef, Segment};

use super::disk::{HostFile, relative};
use super::sight::{Seen, Sight};
use super::state::State;
use super::substitutes::Made;
use super::tree::Thread;

const MAX_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy)]
pub(super) enum GitFile {
    /// Settings, which show without their credentials.
    Config,
    /// What git ignores, which includes the drafts at hidden names.
    Exclude,
    /// The mark that keeps `git worktree prune` from a worktree that is out of sight.
    Locked,
}

impl GitFile {
    /// What `resource` may be, going by its name.
    pub(super) fn at(resource: &ResourceRef) -> Option<Self> {
        let git = resource.path.iter().rposition(|name| *name == ".git")?;
        match resource.path.get(git + 1..)? {
            path @ [.., name] if name.as_str().starts_with("config") && !is_other_file(path) => {
                Some(Self::Config)
            }
            [.., info, name] if *info == "info" && *name == "exclude" => Some(Self::Exclude),
            [.., all, _, name] if *all == "worktrees" && *name == "locked" => Some(Self::Locked),
            _ => None,
        }
    }
}

impl State {
    /// What shows in place of `on_host`, which is at `resource` in `folder`, if anything does.
    pub(super) fn amended_for_git(
        &mut self,
        folder: &HostFile,
        resource: &ResourceRef,
        on_host: &Sight,
    ) -> io::Result<Option<Seen>> {
        let (bytes, mode) = match (GitFile::at(resource), on_host) {
            (Some(GitFile::Config), Sight::Shown(Seen { file, .. })) if file.metadata.is_file() => {
                (without_git_credentials(&read(file)?), file.metadata.mode() & 0o777)
            }
            (Some(GitFile::Locked), Sight::Missing)
                if self.is_out_of_sight(folder, resource)? =>
            {
                (Some(b"It is outside the sandbox.\n".to_vec()), 0o644)
            }
            _ => return Ok(None),
        };
        bytes.map(|bytes| self.substitute(resource, mode, bytes)).transpose()
    }

    /// Adds the drafts at hidden names to what git ignores. Only a lookup for reading gets this, so
    /// that whatever changes the file changes the host's.
    pub(super) fn with_hidden_drafts(
        &mut self,
        resource: &ResourceRef,
        sight: Sight,
        thread: Thread,
    ) -> io::Result<Sight> {
        if !matches!(GitFile::at(resource), Some(GitFile::Exclude))
            || self.exclude_writer == Some(thread)
            || self.tree.overlay.draft(resource).is_some()
        {
            return Ok(sight);
        }
        let bytes = match (&sight, self.hidden_drafts_as_patterns()) {
            (Sight::Shown(Seen { file, .. }), Some(more)) if file.metadata.is_file() => {
                [read(file)?, more].concat()
            }
            (Sight::Missing, Some(patterns)) => patterns,
            _ => return Ok(sight),
        };
        self.substitute(resource, 0o644, bytes).map(Sight::Shown)
    }

    pub(super) fn substitute(
        &mut self,
        resource: &ResourceRef,
        mode: u32,
        bytes: Vec<u8>,
    ) -> io::Result<Seen> {
        let version = Digest::of_bytes(&bytes).to_string();
        let make = || Ok(Made::File { mode, bytes });
        self.tree.overlay.substitutes.get(resource, Some(resource.clone()), &version, make)
    }

    /// Otherwise `git add -A` would commit the agent's own `.env` over the owner's.
    fn hidden_drafts_as_patterns(&self) -> Option<Vec<u8>> {
        let mut patterns = String::new();
        let mut last_folder = None::<String>;
        for draft in self.tree.overlay.drafts() {
            let is_covered = last_folder.as_ref().is_some_and(|it| draft.path.starts_with(it));
            if !draft.is_hidden || draft.kind == DraftKind::Absence || is_covered {
                continue;
            }
            if draft.kind == DraftKind::Folder {
                last_folder = Some(format!("{}/", draft.path));
            }
            if let Some(tree) = self.tracked.work_tree_of(&draft.path) {
                patterns.push_str("\n/");
                for character in tree.relative(&draft.path).chars() {
                    patterns.extend("*?[".contains(character).then_some('\\'));
                    patterns.push(character);
                }
            }
        }
        (!patterns.is_empty()).then(|| (patterns + "\n").into_bytes())
    }

    /// Whether the worktree that `folder` keeps the state of lies outside the root.
    fn is_out_of_sight(&self, folder: &HostFile, locked: &ResourceRef) -> io::Result<bool> {
        let Some((_, above)) = locked.path.split_last() else { return Ok(false) };
        let pointer = relative(&[above, &[Segment::literal("gitdir")]].concat());
        Ok(folder.below("gitdir")?.is_some() && self.tracked.follow_pointer(&pointer).is_none())
    }
}

/// Whether `folder` is in a `.git`, and git makes no folder of that name. A folder at a name where git
/// expects one of its protected files would stop the owner's git.
pub(super) fn is_no_folder_of_git(folder: &ResourceRef) -> bool {
    const FOLDERS: [&str; 8] = [
        "branches",
        "hooks",
        "info",
        "modules",
        "objects",
        "rebase-merge",
        "sequencer",
        "worktrees",
    ];
    let is_folder = |name: &Segment| FOLDERS.contains(&name.as_str());
    let Some((name, above)) = folder.path.split_last() else { return false };
    let is_a_repository = above.last().is_some_and(|it| *it == "modules" || *it == "worktrees");
    above.iter().any(|it| *it == ".git") && !is_folder(name) && !is_a_repository
}

/// A branch or a hook can be named `config` too. This goes by the path alone, since a process can take
/// away whatever else shows that a folder is a repository.
fn is_other_file(path: &[Segment]) -> bool {
    let is_kind = |name: &Segment| matches!(name.as_str(), "heads" | "tags" | "remotes" | "notes");
    path.first().is_some_and(|name| *name == "hooks")
        || path
            .windows(2)
            .any(|pair| matches!(pair, [refs, kind] if *refs == "refs" && is_kind(kind)))
}

fn read(file: &HostFile) -> io::Result<Vec<u8>> {
    if file.metadata.len() > MAX_BYTES {
        return Err(Errno::FBIG.into());
    }
    let mut bytes = Vec::new();
    file.open(OFlags::RDONLY)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
