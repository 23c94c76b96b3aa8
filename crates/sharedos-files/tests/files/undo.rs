//! Changes through a journal, and their way back.

mod damage;
mod drafts;
mod formats;
mod generated;
mod interruptions;
mod links;
mod operations;
mod refs;
mod selections;
mod space;
mod tools;
mod writers;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use sharedos_files::Journal;
use sharedos_files::journal::{Author, EntryWriter, Obstacle, Selection, UndoPlan, Undone};
use sharedos_ports::Id;

use self::operations::Operation::{self, *};
use crate::*;

/// A file of this size is copied outside the writer's lock, and not at all for an append.
const LARGE: usize = (1 << 20) + 1;

#[derive(Debug, Clone, PartialEq)]
enum Node {
    File { mode: String, content: Content },
    Folder { mode: String },
    Link(PathBuf),
}

#[derive(Clone, PartialEq)]
struct Content(Vec<u8>);

impl std::fmt::Debug for Content {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes: {}", self.0.len(), self.0[..self.0.len().min(16)].escape_ascii())
    }
}

type Tree = BTreeMap<String, Node>;

/// The paths of all that is below `path`, each after its folder.
fn below(path: &Path) -> Vec<PathBuf> {
    let is_folder = path.symlink_metadata().is_ok_and(|it| it.is_dir());
    let entries = is_folder.then(|| fs::read_dir(path).unwrap()).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| [vec![path.clone()], below(&path)].concat()).collect()
}

fn tree_of(root: &Path) -> Tree {
    let node = |path: &Path| {
        let facts = path.symlink_metadata().unwrap();
        let mode = format!("{:o}", facts.mode() & 0o7777);
        if facts.is_symlink() {
            return Node::Link(path.read_link().unwrap());
        } else if facts.is_dir() {
            return Node::Folder { mode };
        }
        Node::File { mode, content: Content(fs::read(path).unwrap()) }
    };
    let name = |path: &Path| path.strip_prefix(root).unwrap().to_str().unwrap().to_owned();
    below(root).iter().map(|path| (name(path), node(path))).collect()
}

fn author(actor: &str, session: &str) -> Author {
    let mut author = Author::new((&context("acme")).into(), Id::random());
    author.identity.actor = actor.parse().unwrap();
    author.identity.session = session.parse().unwrap();
    author
}

fn owner() -> Author {
    author("human:ana", "terminal")
}

fn select(choose: impl FnOnce(&mut Selection)) -> Selection {
    let mut selection = Selection::default();
    choose(&mut selection);
    selection
}

fn latest() -> Selection {
    Selection::default()
}

fn by_id(id: &str) -> Selection {
    select(|it| it.id = Some(id.to_owned()))
}

fn by_scout() -> Selection {
    select(|it| it.actor = Some("agent:scout".parse().unwrap()))
}

fn left_by(plan: &UndoPlan) -> Vec<(&str, Obstacle)> {
    plan.left.iter().map(|it| (it.key.name(), it.obstacle.clone())).collect()
}

/// The time that each file of a new project has, as if it came from an archive.
fn long_ago() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(500_000_000)
}

/// A root and a journal, in which a folder named `cache` is skipped.
struct Project {
    folder: TempDir,
    root: PathBuf,
    journal: Journal,
}

impl Project {
    fn new(contents: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap().join("root");
        fs::create_dir(&root).unwrap();
        let journal = Journal::at(folder.path().join("journal"))
            .skipping(|it| it.path.last().is_some_and(|it| *it == "cache"));
        let project = Self { folder, root, journal };
        for (path, text) in contents {
            project.put(path, text);
            fs::File::open(project.root.join(path)).unwrap().set_modified(long_ago()).unwrap();
        }
        project
    }

    fn within(self, bytes: u64) -> Self {
        Self { journal: self.journal.within(bytes), ..self }
    }

    /// Writes a file as the owner does, past the journal.
    fn put(&self, path: &str, text: &str) {
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        fs::write(self.root.join(path), text).unwrap();
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    fn tree(&self) -> Tree {
        tree_of(&self.root)
    }

    fn in_journal(&self, path: &str) -> PathBuf {
        self.folder.path().join("journal").join(path)
    }

    fn files(&self) -> Files {
        Files::open(&self.root).unwrap().with_journal(self.journal.clone())
    }

    fn begin_as(&self, author: Author) -> EntryWriter {
        self.files().begin_entry(author, self.root.clone(), None)
    }

    fn begin(&self) -> EntryWriter {
        self.begin_as(author("agent:scout", "first"))
    }

    fn make(&self, entry: &EntryWriter, operations: &[Operation]) {
        operations.iter().for_each(|it| it.make(&self.root, entry, false).unwrap());
    }

    /// Makes `operations` as one entry, and gives its id if they changed anything.
    fn run_as(&self, author: Author, operations: &[Operation]) -> Option<String> {
        let entry = self.begin_as(author);
        self.make(&entry, operations);
        entry.finish().unwrap().map(|changed| changed.id)
    }

    fn run(&self, operations: &[Operation]) -> String {
        self.run_as(author("agent:scout", "first"), operations).unwrap()
    }

    fn plan(&self, selection: &Selection, force: bool) -> UndoPlan {
        self.journal.plan_undo(&self.root, selection, force).unwrap()
    }

    /// Carries out all of `plan`.
    #[track_caller]
    fn apply(&self, plan: UndoPlan) -> Undone {
        let undone = plan.apply(owner(), &mut |_| {}).unwrap();
        assert!(undone.is_finished && undone.left.is_empty(), "{undone:?}");
        undone
    }

    /// Takes back all of `selection`.
    #[track_caller]
    fn undo(&self, selection: &Selection) -> Undone {
        let plan = self.plan(selection, false);
        assert_eq!(plan.left, []);
        self.apply(plan)
    }
}
