//! Who has left each branch where: the owner, or an agent.
//!
//! An agent can write any ref and any reflog, so the repository cannot tell. But each of its changes
//! passes through the journal, which looks at the branches just before and just after. What it finds
//! changed before is the owner's doing. The log outlives the entries, or an agent's branch would become
//! the owner's with age.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sharedos_ports::Digest;

use super::staging::is_index;
use super::tables::{self, Tables};
use super::{MAX_REF_BYTES, PACKED_REFS, Version, is_object_id};
use crate::journal::Journal;
use crate::journal::disk::Disk;
use crate::journal::shelves::{Shelf, private_file};
use crate::journal::state::State;

const ALL: &str = "refs";
const BRANCHES: [&str; 2] = ["refs/heads", "refs/remotes"];
/// Goes before a remote's name, to stand for its default branch. No ref is spelt so.
const DEFAULT_BRANCH_OF: &str = "default:";
/// A fetch can move thousands of refs, so all of them are not looked at for each.
const SURVEY_STANDS: Duration = Duration::from_secs(1);

/// A line of the log. A branch with no commit has been deleted.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::journal) enum Event {
    OwnerLeft {
        branch: String,
        commit: Option<String>,
    },
    AgentLeft {
        branch: String,
        commit: Option<String>,
    },
    /// Until it is closed, whatever happens to the refs at or below this name is an agent's doing.
    /// With the path of an index, that is any move of a branch, since nobody knows what a commit takes along.
    Opened(String),
    Closed(String),
    /// An agent has drafted or staged a version that the host lacked. The path is as its repository spells it.
    Drafted {
        path: String,
        version: Version,
    },
    /// A person has applied a draft. The path starts at the root.
    Approved {
        path: String,
        version: Version,
    },
    /// The owner's version has been applied at once. The path is as for `Drafted`.
    Applied {
        path: String,
        version: Version,
        replaced: Version,
    },
}

impl Event {
    /// The file that it is about.
    pub(in crate::journal) fn path(&self) -> Option<&str> {
        match self {
            Self::Drafted { path, .. }
            | Self::Approved { path, .. }
            | Self::Applied { path, .. } => Some(path),
            _ => None,
        }
    }
}

/// The log of the root's repository.
pub(in crate::journal) struct Tips {
    file: File,
    bytes_read: u64,
    events: Vec<Event>,
    /// The commit at which each branch was last seen.
    branches: BTreeMap<String, String>,
    open: BTreeSet<String>,
    packed_refs: Tables,
    surveyed_at: Option<Instant>,
}

impl Tips {
    pub(in crate::journal) fn open(journal: &Journal, disk: &Disk) -> io::Result<Self> {
        let name = format!("{:.32}", Digest::of_json(&disk.on_host(".git/"))?);
        let path = journal.made_shelf(Shelf::Tips)?.join(name);
        Ok(Self {
            file: private_file().read(true).append(true).open(path)?,
            bytes_read: 0,
            events: Vec::new(),
            branches: BTreeMap::new(),
            open: BTreeSet::new(),
            packed_refs: Tables::new(tables::parse_packed_refs),
            surveyed_at: None,
        })
    }

    /// Whether a change to the file or folder at `path` could move a branch, or go into a commit.
    pub(in crate::journal) fn depend_on(path: &str) -> bool {
        refs_in(path).is_some() || is_index(path)
    }

    /// Notes that an agent is about to change `paths`. The log stays locked until [`end`](Self::end).
    pub(in crate::journal) fn begin(&mut self, disk: &Disk, paths: &[String]) -> io::Result<()> {
        let names = || paths.iter().filter_map(|path| refs_in(path));
        let noted = self.lock().and_then(|()| {
            // What cannot be read now counts as the agent's afterwards.
            if self.surveyed_at.is_some_and(|at| at.elapsed() < SURVEY_STANDS) {
                names().for_each(|name| drop(self.look_at(disk, name)));
            } else {
                drop(self.look_at(disk, ALL));
                self.surveyed_at = Some(Instant::now());
            }
            let indexes = paths.iter().map(String::as_str).filter(|path| is_index(path));
            self.append(names().chain(indexes).map(|name| Event::Opened(name.to_owned())))
        });
        noted.inspect_err(|_| drop(self.file.unlock()))
    }

    /// Notes, before the [`end`](Self::end), what the change has `staged` in the index at `path`.
    pub(in crate::journal) fn note_staged(&mut self, path: &str, staged: Vec<Event>) {
        drop(self.append(staged.into_iter().chain([Event::Closed(path.to_owned())])));
    }

    /// Notes how the change has left the branches. Where that fails, they stay open.
    pub(in crate::journal) fn end(&mut self, disk: &Disk, paths: &[String]) {
        for (path, name) in paths.iter().filter_map(|path| Some((path, refs_in(path)?))) {
            let can_change_unseen = disk.state(path).as_file().is_some()
                && !disk.reach(path).is_ok_and(|file| file.is_only_name());
            if self.look_at(disk, name).is_ok() && !can_change_unseen {
                drop(self.append([Event::Closed(name.to_owned())]));
            }
        }
        drop(self.file.unlock());
    }

    /// All that has happened until now, oldest first.
    pub(in crate::journal) fn into_events(mut self, disk: &Disk) -> io::Result<Vec<Event>> {
        self.lock()?;
        self.look_at(disk, ALL)?;
        Ok(self.events)
    }

    /// Adds `events`, but for those that the log has had since the last checkout at their path.
    pub(in crate::journal) fn add(mut self, mut events: Vec<Event>) -> io::Result<()> {
        self.lock()?;
        let (mut known, mut checked_out) = (HashSet::new(), HashSet::new());
        for event in self.events.iter().rev() {
            if let Event::Applied { path, .. } = event {
                checked_out.insert(path.as_str());
            } else if event.path().is_some_and(|path| !checked_out.contains(path)) {
                known.insert(event);
            }
        }
        events.retain(|event| !known.contains(event));
        self.append(events)
    }

    /// Notes that the default branch of `remote` is at `commit`, as the remote itself has said.
    pub(in crate::journal) fn note_default_branch(
        mut self,
        remote: &str,
        commit: &str,
    ) -> io::Result<()> {
        self.lock()?;
        let branch = format!("{DEFAULT_BRANCH_OF}{remote}");
        let has_moved = self.branches.get(&branch).is_none_or(|known| known != commit);
        self.append(has_moved.then(|| Event::OwnerLeft { branch, commit: Some(commit.to_owned()) }))
    }

    /// Whether the `branch` of an event is the default branch of a remote.
    pub(in crate::journal) fn is_default_branch(branch: &str) -> bool {
        branch.starts_with(DEFAULT_BRANCH_OF)
    }

    /// Takes the lock, and reads what others have added.
    fn lock(&mut self) -> io::Result<()> {
        self.file.lock()?;
        self.catch_up()
    }

    fn catch_up(&mut self) -> io::Result<()> {
        let mut lines = Vec::new();
        self.file.seek(SeekFrom::Start(self.bytes_read))?;
        self.bytes_read += self.file.read_to_end(&mut lines)? as u64;
        for event in lines.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Event>) {
            match &event {
                Event::Opened(name) => drop(self.open.insert(name.clone())),
                Event::Closed(name) => drop(self.open.remove(name)),
                Event::OwnerLeft { branch, commit } | Event::AgentLeft { branch, commit } => {
                    self.branches.remove(branch);
                    self.branches.extend(commit.clone().map(|commit| (branch.clone(), commit)));
                    self.events.push(event);
                }
                Event::Drafted { .. } | Event::Approved { .. } | Event::Applied { .. } => {
                    self.events.push(event)
                }
            }
        }
        Ok(())
    }

    fn append(&mut self, events: impl IntoIterator<Item = Event>) -> io::Result<()> {
        let mut lines = Vec::new();
        for event in events {
            // The line break comes first, to end what a crash may have left of a line.
            lines.push(b'\n');
            serde_json::to_writer(&mut lines, &event)?;
        }
        self.file.write_all(&lines)?;
        self.catch_up()
    }

    /// Notes each branch at or below `name` that is not where it was last seen.
    fn look_at(&mut self, disk: &Disk, name: &str) -> io::Result<()> {
        let packed = self.packed_refs.at(disk, PACKED_REFS).ok_or(ErrorKind::InvalidData)?;
        let mut found: BTreeMap<_, _> =
            below(&packed, name).map(|(name, value)| (name.clone(), value.clone())).collect();
        read_loose_refs(disk, name, &mut found)?;
        found.retain(|name, value| is_branch(name) && is_object_id(value));

        let gone = below(&self.branches, name).filter(|(branch, _)| !found.contains_key(*branch));
        let moved = found.iter().filter(|(branch, at)| self.branches.get(*branch) != Some(at));
        let changes = gone.map(|(it, _)| (it, None)).chain(moved.map(|(it, at)| (it, Some(at))));
        let events = changes.map(|(branch, commit)| {
            let (branch, commit) = (branch.clone(), commit.cloned());
            if self.open.iter().any(|open| is_index(open) || Path::new(&branch).starts_with(open)) {
                Event::AgentLeft { branch, commit }
            } else {
                Event::OwnerLeft { branch, commit }
            }
        });
        self.append(Vec::from_iter(events))
    }
}

/// The name at or below which are the branches that the file or folder at `path` has a say in.
fn refs_in(path: &str) -> Option<&str> {
    match path {
        PACKED_REFS | ".git/refs" => Some(ALL),
        _ => path.strip_prefix(".git/").filter(|name| is_branch(name)),
    }
}

fn is_branch(name: &str) -> bool {
    BRANCHES.iter().any(|top| Path::new(name).starts_with(top)) && !name.ends_with(".lock")
}

fn below<'a>(
    refs: &'a BTreeMap<String, String>,
    top: &'a str,
) -> impl Iterator<Item = (&'a String, &'a String)> {
    let near = refs.range(top.to_owned()..).take_while(move |(name, _)| name.starts_with(top));
    near.filter(move |(name, _)| Path::new(name).starts_with(top))
}

fn read_loose_refs(disk: &Disk, top: &str, into: &mut BTreeMap<String, String>) -> io::Result<()> {
    let mut names = vec![top.to_owned()];
    while let Some(name) = names.pop() {
        let path = format!(".git/{name}");
        match disk.state(&path) {
            State::Absent => {}
            State::File(_) => {
                let value = disk.read(&path, MAX_REF_BYTES)?;
                into.insert(name, String::from_utf8_lossy(&value).trim().to_owned());
            }
            State::Folder { .. } => {
                let inner = disk.reach(&path)?.names()?.into_iter();
                names.extend(inner.map(|it| format!("{name}/{it}")).filter(|it| is_branch(it)));
            }
            // Git would read something here that this does not.
            _ => return Err(ErrorKind::InvalidData.into()),
        }
    }
    Ok(())
}
