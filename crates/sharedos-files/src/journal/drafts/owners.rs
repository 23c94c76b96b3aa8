//! Tells the owner's own versions of files, which git has checked out, from an agent's.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io;

use super::lineage::Lineage;
use super::{Draft, Drafts};
use crate::journal::git::{Commits, Event, Git, LineEnds, Tips, TrackedFiles, Version, WorkTree};
use crate::journal::state::State;

/// What the owner's branches have had at some paths of one work tree.
pub(super) struct OwnersVersions<'a> {
    pub(super) tree: &'a WorkTree,
    reader: Reader<'a>,
    /// Oldest first. Of the remote-tracking branches, it has only the owner's upstreams.
    events: Vec<Event>,
    /// The places in `events` of those that name a commit or a branch, and of those about each path.
    moves: Vec<usize>,
    notes: HashMap<String, Vec<usize>>,
    head: Option<String>,
    /// The owner's tips, as commits of `tree`.
    tips: BTreeSet<String>,
    present: Versions,
    /// Those of all `events`, which are read only once a draft is at a tip.
    past: OnceCell<Option<Versions>>,
    lineage: Option<Lineage>,
    /// The work tree of the root's repository that is `tree`, or has it as a submodule.
    outermost: WorkTree,
}

struct Reader<'a> {
    drafts: &'a Drafts,
    tree: &'a WorkTree,
    /// The way from `tree` out to the root's repository: each work tree, and its submodule's folder.
    submodules: Vec<(WorkTree, String)>,
    /// As git spells them.
    paths: Vec<String>,
}

struct Versions {
    /// The commit of the work tree that goes with each commit of an event. They differ in a submodule.
    own_commits: HashMap<String, String>,
    commits: Commits,
}

impl Reader<'_> {
    fn git(&self, folder: &str) -> io::Result<Git> {
        Git::in_haste(&self.drafts.journal, &self.drafts.owner.disk, folder)
    }

    fn read(&self, events: &[&Event], head: Option<&str>) -> io::Result<Versions> {
        let itself = |id: &str| (id.to_owned(), id.to_owned());
        let mut own_commits: HashMap<_, _> =
            events.iter().filter_map(|it| commit_of(it)).map(itself).collect();
        for (outer, top) in self.submodules.iter().rev() {
            let path = outer.relative(top);
            let ids = own_commits.values().map(String::as_str);
            let commits = Commits::read(&self.git(outer.common_folder())?, ids, &[&path])?;
            let pinned = |(of_root, own): (String, String)| {
                Some((of_root, commits.version(&own, &path)?.commit()?.to_owned()))
            };
            own_commits = own_commits.into_iter().filter_map(pinned).collect();
            own_commits.extend(events.iter().filter_map(|it| staged_pin(it)).map(itself));
        }
        let paths: Vec<_> = self.paths.iter().map(String::as_str).collect();
        let ids = own_commits.values().map(String::as_str).chain(head);
        let commits = Commits::read(&self.git(self.tree.common_folder())?, ids, &paths)?;
        Ok(Versions { own_commits, commits })
    }
}

impl Versions {
    fn own_commit(&self, event: &Event) -> Option<&String> {
        self.own_commits.get(commit_of(event)?)
    }

    /// Whether `event` leaves a branch with `version` at `name`, which is as git spells it.
    fn leaves(&self, event: &Event, name: &str, version: &Version) -> bool {
        self.own_commit(event).and_then(|it| self.commits.version(it, name)) == Some(version)
    }
}

impl<'a> OwnersVersions<'a> {
    pub(super) fn read(
        drafts: &'a Drafts,
        tracked: &TrackedFiles,
        tree: &'a WorkTree,
        paths: &[&str],
    ) -> io::Result<Self> {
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
        let paths = paths.iter().map(|path| tree.relative(path)).collect();
        let reader = Reader { drafts, tree, submodules, paths };

        let mut events =
            Tips::open(&drafts.journal, &drafts.owner.disk)?.into_events(&drafts.owner.disk)?;
        let upstreams = reader
            .git(".git")?
            .run(&["for-each-ref", "--format=%(upstream)", "refs/heads"], &[])?;
        let upstreams = String::from_utf8_lossy(&upstreams);
        let upstreams: HashSet<_> = upstreams.lines().collect();
        events.retain(|event| match event {
            Event::OwnerLeft { branch, .. } | Event::AgentLeft { branch, .. } => {
                branch.starts_with("refs/heads/")
                    || Tips::is_default_branch(branch)
                    || upstreams.contains(branch.as_str())
            }
            _ => true,
        });
        let (mut moves, mut notes) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        let mut last_left = HashMap::new();
        for (place, event) in events.iter().enumerate() {
            match event.path().filter(|_| staged_pin(event).is_none()) {
                Some(path) => notes.entry(path.to_owned()).or_default().push(place),
                None => moves.push(place),
            }
            if let Event::OwnerLeft { branch, .. } = event {
                last_left.insert(branch.as_str(), event);
            }
        }

        // A worktree that is being removed has no `HEAD` any more.
        let words = ["rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"];
        let printed = reader.git(tree.git_folder()).and_then(|git| git.run(&words, &[]));
        let printed = String::from_utf8_lossy(&printed.unwrap_or_default()).into_owned();
        let (head, branch) = (printed.lines().next(), printed.lines().nth(1));

        let present = reader.read(&Vec::from_iter(last_left.values().copied()), head)?;
        let tip_of = |event: &&Event| {
            present.own_commit(event).filter(|it| present.commits.has(it)).cloned()
        };
        let tips: BTreeSet<_> = last_left.values().filter_map(tip_of).collect();
        let own_branch = branch.filter(|_| reader.submodules.is_empty());
        let own_tip = own_branch.and_then(|it| last_left.get(it)).and_then(tip_of);
        let (git, head) = (reader.git(tree.common_folder())?, head.map(str::to_owned));
        let lineage = head
            .clone()
            .map(|head| Lineage::new(git, head, tips.clone(), own_tip, reader.paths.clone()));
        let past = OnceCell::new();
        Ok(Self {
            tree,
            reader,
            events,
            moves,
            notes,
            head,
            tips,
            present,
            past,
            lineage,
            outermost,
        })
    }

    /// `path`, which starts at the root, as it would be in the root's own checkout.
    pub(super) fn in_repository<'p>(&self, path: &'p str) -> &'p str {
        self.outermost.within(path)
    }

    pub(super) fn in_head(&self, path: &str) -> Option<&Version> {
        self.present.commits.version(self.head.as_ref()?, &self.tree.relative(path))
    }

    pub(super) fn is_at_a_tip(&self, path: &str, version: &Version) -> bool {
        let name = self.tree.relative(path);
        self.tips.iter().any(|tip| self.present.commits.version(tip, &name) == Some(version))
    }

    /// Whether `HEAD` has `version`, and has it from the owner.
    pub(super) fn is_checked_out(&self, path: &str, version: &Version) -> bool {
        self.in_head(path) == Some(version) && self.is_owners(path, version)
    }

    /// Whether `version` is at a tip that `HEAD` is built on, and no agent has brought it there.
    pub(super) fn is_owners(&self, path: &str, version: &Version) -> bool {
        let Some(lineage) = self.lineage.as_ref().filter(|_| self.is_at_a_tip(path, version))
        else {
            return false;
        };
        let name = self.tree.relative(path);
        let has_it = |tip: &str| self.present.commits.version(tip, &name) == Some(version);
        self.sources(path, version).is_some_and(|it| lineage.takes(&it, &name, version, has_it))
    }

    /// The tips that have `version` by no agent's doing. None does, if an agent committed, staged or drafted
    /// it while no tip had it, unless a person has approved it. Nor does one that got it while an agent had
    /// it staged or drafted. What came before the host was last seen to have the version is forgiven.
    fn sources(&self, path: &str, version: &Version) -> Option<BTreeSet<&str>> {
        let (past, name) = (self.past()?, self.tree.relative(path));
        let notes =
            [path, self.in_repository(path)].into_iter().filter_map(|it| self.notes.get(it));
        let places = BTreeSet::from_iter(self.moves.iter().chain(notes.flatten()));
        // Each branch that has the version, with its commit and whether it got it from an agent.
        let (mut holders, mut branches) = (HashMap::new(), HashSet::new());
        let is_approved = self.is_approved(path, version);
        let (mut is_agents, mut is_pending) = (false, false);
        for event in places.into_iter().filter_map(|place| self.events.get(*place)) {
            let leaves = past.leaves(event, &name, version);
            match event {
                Event::OwnerLeft { branch, .. } => {
                    // A new branch at a version that was approved takes nothing along unawares.
                    let is_meant = branches.insert(branch) && is_approved;
                    let is_doubtful =
                        holders.remove(branch).map_or(is_pending && !is_meant, |(_, it)| it);
                    let commit = past.own_commit(event).filter(|_| leaves);
                    holders.extend(commit.map(|commit| (branch, (commit.as_str(), is_doubtful))));
                }
                Event::Drafted { version: drafted, .. } if drafted == version => {
                    is_agents |= holders.is_empty();
                    is_pending = true;
                }
                Event::Applied { version: applied, .. } if applied == version => is_pending = false,
                Event::Applied { replaced: had, .. } | Event::Approved { version: had, .. }
                    if had == version =>
                {
                    (is_agents, is_pending) = (false, false);
                    holders.values_mut().for_each(|(_, is_doubtful)| *is_doubtful = false);
                }
                _ => is_agents |= leaves && holders.is_empty(),
            }
        }
        let is_agents = is_agents && !is_approved;
        let sound = holders.into_values().filter(|(_, is_doubtful)| !is_agents && !is_doubtful);
        Some(sound.map(|(commit, _)| commit).collect())
    }

    fn is_approved(&self, path: &str, version: &Version) -> bool {
        let mut notes =
            self.notes.get(path).into_iter().flatten().filter_map(|it| self.events.get(*it));
        notes.any(
            |it| matches!(it, Event::Approved { version: approved, .. } if approved == version),
        )
    }

    /// Whether the host's file, if it is `version`, has no uncommitted edit. An agent's commit counts only
    /// for what a person has approved, or the agent could take back an edit by committing it first.
    pub(super) fn is_committed(&self, path: &str, version: &Version) -> bool {
        let (is_approved, name) = (self.is_approved(path, version), self.tree.relative(path));
        let mut moves =
            self.moves().filter(|it| is_approved || matches!(it, Event::OwnerLeft { .. }));
        self.is_at_a_tip(path, version)
            || self.past().is_some_and(|past| moves.any(|it| past.leaves(it, &name, version)))
    }

    fn moves(&self) -> impl Iterator<Item = &Event> {
        self.moves.iter().filter_map(|place| self.events.get(*place))
    }

    fn past(&self) -> Option<&Versions> {
        self.past
            .get_or_init(|| self.reader.read(&Vec::from_iter(self.moves()), None).ok())
            .as_ref()
    }
}

fn commit_of(event: &Event) -> Option<&str> {
    match event {
        Event::OwnerLeft { commit, .. } | Event::AgentLeft { commit, .. } => commit.as_deref(),
        _ => staged_pin(event),
    }
}

/// The commit of a submodule that an agent has staged.
fn staged_pin(event: &Event) -> Option<&str> {
    if let Event::Drafted { version, .. } = event { version.commit() } else { None }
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
        Version::on_host(&self.owner.disk, path, state, ends)
    }

    /// The version that `draft` holds, if it has a mode that git could have given it.
    pub(super) fn drafted_version(&self, draft: &Draft, ends: LineEnds) -> Option<Version> {
        let state = self.state_of(draft).ok()?;
        if state.as_file().is_some_and(|file| file.mode & 0o602 != 0o600) {
            return None;
        }
        Version::of(&state, ends, || File::open(self.file(&draft.path, "")))
    }

    /// Whether the actor saw a file at the path before `draft`. At a hidden name, that was a tracked one.
    pub(super) fn has_base(&self, draft: &Draft) -> bool {
        self.file(&draft.path, ".base").exists()
    }

    /// The version of that file, if it had the mode that `draft` has.
    pub(super) fn base_version(&self, draft: &Draft, ends: LineEnds) -> Option<Version> {
        let state = self.state_of(draft).ok().filter(|it| it.as_file().is_some())?;
        Version::of(&state, ends, || File::open(self.file(&draft.path, ".base")))
    }
}
