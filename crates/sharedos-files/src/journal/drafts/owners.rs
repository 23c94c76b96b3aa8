//! Tells the owner's own versions of files, which git has checked out, from an agent's.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;

use super::{Draft, Drafts};
use crate::journal::git::{Commits, Event, Git, Tips, TrackedFiles, Version, WorkTree};
use crate::journal::state::State;

/// A larger file is nobody's version.
const MAX_BYTES: u64 = 64 << 20;

/// What the owner's branches have had at some paths of one work tree.
pub(super) struct OwnersVersions<'a> {
    pub(super) tree: &'a WorkTree,
    /// Oldest first. Of the remote-tracking branches, it has only the owner's upstreams.
    events: Vec<Event>,
    head: Option<String>,
    /// The commit of `tree` that goes with each commit of `events`. They differ in a submodule.
    own_commits: HashMap<String, String>,
    commits: Commits,
    /// The work tree of the root's repository that is `tree`, or has it as a submodule.
    outermost: WorkTree,
}

impl<'a> OwnersVersions<'a> {
    pub(super) fn read(
        drafts: &Drafts,
        tracked: &TrackedFiles,
        tree: &'a WorkTree,
        paths: &[&str],
    ) -> io::Result<Self> {
        let git = |folder: &str| Git::in_haste(&drafts.journal, &drafts.owner.disk, folder);
        let mut events =
            Tips::open(&drafts.journal, &drafts.owner.disk)?.into_events(&drafts.owner.disk)?;
        let upstreams =
            git(".git")?.run(&["for-each-ref", "--format=%(upstream)", "refs/heads"], &[])?;
        let upstreams = String::from_utf8_lossy(&upstreams);
        let upstreams: HashSet<_> = upstreams.lines().collect();
        events.retain(|event| match event {
            Event::OwnerLeft { branch, .. } if upstreams.contains(branch.as_str()) => true,
            Event::OwnerLeft { branch, .. } | Event::AgentLeft { branch, .. } => {
                branch.starts_with("refs/heads/")
            }
            _ => true,
        });

        let mut submodules = Vec::new();
        let mut outermost = tree.clone();
        while outermost.common_folder() != ".git" {
            let top = outermost.top().to_owned();
            outermost = tracked
                .work_tree_of(&top)
                .filter(|_| !top.is_empty())
                .ok_or(io::ErrorKind::NotFound)?;
            submodules.push((outermost.clone(), top));
        }
        let mut own_commits: HashMap<_, _> =
            events.iter().filter_map(commit_of).map(|it| (it.to_owned(), it.to_owned())).collect();
        for (outer, top) in submodules.iter().rev() {
            let path = outer.relative(top);
            let ids = own_commits.values().map(String::as_str);
            let commits = Commits::read(&git(outer.common_folder())?, ids, &[&path])?;
            let pinned = |(of_root, own): (String, String)| {
                Some((of_root, commits.version(&own, &path)?.commit()?.to_owned()))
            };
            own_commits = own_commits.into_iter().filter_map(pinned).collect();
        }

        // A worktree that is being removed has no `HEAD` any more.
        let head =
            git(tree.git_folder()).and_then(|git| git.run(&["rev-parse", "--verify", "HEAD"], &[]));
        let head = head.ok().map(|head| String::from_utf8_lossy(&head).trim().to_owned());
        let paths: Vec<_> = paths.iter().map(|path| tree.relative(path)).collect();
        let paths: Vec<_> = paths.iter().map(String::as_str).collect();
        let ids = own_commits.values().chain(&head).map(String::as_str);
        let commits = Commits::read(&git(tree.common_folder())?, ids, &paths)?;
        Ok(Self { tree, events, head, own_commits, commits, outermost })
    }

    /// `path`, which starts at the root, as it would be in the root's own checkout.
    pub(super) fn in_repository<'p>(&self, path: &'p str) -> &'p str {
        self.outermost.within(path)
    }

    pub(super) fn is_in_head(&self, path: &str, version: &Version) -> bool {
        let path = self.tree.relative(path);
        self.head.as_ref().and_then(|head| self.commits.version(head, &path)) == Some(version)
    }

    /// Whether `version` is at one of the owner's tips, and no agent has brought it there. One has, if it
    /// committed or drafted the version at a time when no tip had it, and no person has approved of that.
    pub(super) fn is_at_a_tip(&self, path: &str, version: &Version) -> bool {
        let (mut tips, leaves) = (HashSet::new(), self.test_for(path, version));
        let mut is_agents = false;
        for event in &self.events {
            match event {
                Event::OwnerLeft { branch, .. } => {
                    tips.remove(branch);
                    tips.extend(leaves(event).then_some(branch));
                }
                Event::AgentLeft { .. } => is_agents |= tips.is_empty() && leaves(event),
                Event::Drafted { path: at, version: drafted } => {
                    is_agents |=
                        tips.is_empty() && at == self.in_repository(path) && drafted == version;
                }
                _ => {}
            }
        }
        !tips.is_empty() && (!is_agents || self.is_approved(path, version))
    }

    fn is_approved(&self, path: &str, version: &Version) -> bool {
        self.events.contains(&Event::Approved { path: path.to_owned(), version: version.clone() })
    }

    /// Whether the host's file, if it is `version`, has no uncommitted edit. An agent's commit counts only
    /// for what a person has approved, or the agent could take back an edit by committing it first.
    pub(super) fn is_committed(&self, path: &str, version: &Version) -> bool {
        let is_approved = self.is_approved(path, version);
        let mut events =
            self.events.iter().filter(|it| is_approved || matches!(it, Event::OwnerLeft { .. }));
        events.any(self.test_for(path, version))
    }

    /// Tells whether an event leaves a branch with `version` at `path`.
    fn test_for(&self, path: &str, version: &Version) -> impl Fn(&Event) -> bool {
        let path = self.tree.relative(path);
        move |event| {
            let commit = commit_of(event).and_then(|commit| self.own_commits.get(commit));
            commit.and_then(|it| self.commits.version(it, &path)) == Some(version)
        }
    }
}

fn commit_of(event: &Event) -> Option<&str> {
    match event {
        Event::OwnerLeft { commit, .. } | Event::AgentLeft { commit, .. } => commit.as_deref(),
        _ => None,
    }
}

/// How git may have written the ends of a file's lines.
#[derive(Clone, Copy)]
pub(super) enum LineEnds {
    AsCommitted,
    Crlf,
}

impl LineEnds {
    pub(super) const ALL: [Self; 2] = [Self::AsCommitted, Self::Crlf];
}

impl Drafts {
    /// Notes that the host has what a person has approved at each of `paths`.
    pub(super) fn note_approval<'p>(&self, paths: impl Iterator<Item = &'p str>) -> io::Result<()> {
        let disk = &self.owner.disk;
        let approval = |path: &str| {
            let version = self.hosts_version(path, &disk.state(path), LineEnds::AsCommitted)?;
            Some(Event::Approved { path: path.to_owned(), version })
        };
        Tips::open(&self.journal, disk)?.add(paths.filter_map(approval).collect())
    }

    /// The version that the host has at `path`, where it is in this `state`.
    pub(super) fn hosts_version(
        &self,
        path: &str,
        state: &State,
        ends: LineEnds,
    ) -> Option<Version> {
        version_of(state, ends, || Ok(self.owner.disk.open(path)?.0))
    }

    /// The version that `draft` holds, if it has a mode that git could have given it.
    pub(super) fn drafted_version(&self, draft: &Draft, ends: LineEnds) -> Option<Version> {
        let state = self.state_of(draft).ok()?;
        if state.as_file().is_some_and(|file| file.mode & 0o602 != 0o600) {
            return None;
        }
        version_of(&state, ends, || File::open(self.file(&draft.path, "")))
    }

    /// Whether the actor saw a file at the path before `draft`. At a hidden name, that was a tracked one.
    pub(super) fn has_base(&self, draft: &Draft) -> bool {
        self.file(&draft.path, ".base").exists()
    }

    /// The version of that file, if it had the mode that `draft` has.
    pub(super) fn base_version(&self, draft: &Draft, ends: LineEnds) -> Option<Version> {
        let state = self.state_of(draft).ok().filter(|it| it.as_file().is_some())?;
        version_of(&state, ends, || File::open(self.file(&draft.path, ".base")))
    }
}

fn version_of(
    state: &State,
    ends: LineEnds,
    open: impl FnOnce() -> io::Result<File>,
) -> Option<Version> {
    match state {
        State::Absent | State::Folder { .. } => Some(Version::Absent),
        State::Link(_) => Version::of_blob(Version::LINK, &state.link_target()?.into_vec()),
        State::File(file) if file.size <= MAX_BYTES => {
            let mut bytes = Vec::new();
            open().ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
            let mode = if file.is_executable() { 0o100755 } else { 0o100644 };
            match ends {
                LineEnds::AsCommitted => Version::of_blob(mode, &bytes),
                LineEnds::Crlf => Version::of_blob(mode, &without_carriage_returns(&bytes)?),
            }
        }
        _ => None,
    }
}

/// There is none unless every line break is CRLF.
fn without_carriage_returns(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut lines: Vec<_> = bytes.split(|byte| *byte == b'\n').collect();
    for line in lines.iter_mut().rev().skip(1) {
        *line = line.strip_suffix(b"\r")?;
    }
    Some(lines.join(&b'\n'))
}
