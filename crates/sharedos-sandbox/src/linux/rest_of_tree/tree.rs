//! What is at each path of the rest of the work tree, for the process that is attached.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use fuser::{FileAttr, FileType, INodeNo};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};
use sharedos_files::journal::{OuterRepository, Staged, Tracked, TrackedFiles, WorkTree};
use sharedos_kernel::Answer;
use sharedos_ports::{ReadWrite, Requirement, ResourceRef, Segment};

use crate::linux::barrier::Barrier;
use crate::linux::pause::{Transient, known};
use crate::linux::view::{Act, FILES};
use crate::worktree::pointed_at;

pub(super) struct Tree {
    pub(super) top: PathBuf,
    pub(super) barrier: Option<Arc<Barrier>>,
    tracked: TrackedFiles,
    work_tree: WorkTree,
    /// What `.git` holds if it is a file, as it is in a linked worktree or a submodule.
    pointer: Option<String>,
    /// A file is read in many requests.
    last_read: Option<(Staged, Arc<[u8]>)>,
    /// They are there whatever the process may read, since the sandbox is built on them.
    mount_points: BTreeMap<PathBuf, FileType>,
    /// The path of each node that has been looked up, from the top.
    paths: HashMap<INodeNo, PathBuf>,
    numbers: HashMap<PathBuf, INodeNo>,
}

enum Item {
    /// A folder, or an empty file to mount on.
    Plain(FileType),
    Pointer(String),
    Staged(Staged),
}

impl Item {
    fn kind(&self) -> FileType {
        match self {
            Self::Plain(kind) => *kind,
            Self::Staged(file) if rustix::fs::FileType::from_raw_mode(file.mode).is_symlink() => {
                FileType::Symlink
            }
            Self::Staged(_) | Self::Pointer(_) => FileType::RegularFile,
        }
    }
}

impl Tree {
    pub(super) fn new(repository: &OuterRepository) -> io::Result<Self> {
        let top = repository.top.clone();
        let tracked = TrackedFiles::new(top.clone(), Some(repository.clone()));
        Ok(Self {
            work_tree: tracked.work_tree_of("").ok_or(Errno::NOENT)?,
            tracked,
            pointer: pointed_at(&top).map(|folder| format!("gitdir: {}\n", folder.display())),
            top,
            barrier: None,
            last_read: None,
            mount_points: BTreeMap::new(),
            paths: [(INodeNo::ROOT, PathBuf::new())].into(),
            numbers: HashMap::new(),
        })
    }

    pub(super) fn set_mount_points<'a>(
        &mut self,
        points: impl Iterator<Item = (&'a Path, FileType)>,
    ) {
        self.mount_points.clear();
        for (path, kind) in points {
            let Ok(path) = path.strip_prefix(&self.top) else { continue };
            let folders = path.ancestors().skip(1).map(|it| (it.to_owned(), FileType::Directory));
            self.mount_points.extend(folders.chain([(path.to_owned(), kind)]));
        }
    }

    /// The attributes that it gives have only the node's number and its kind.
    pub(super) fn look_up(&mut self, folder: INodeNo, name: &OsStr) -> io::Result<FileAttr> {
        let path = self.path(folder)?.join(name);
        let kind = self.item(&path)?.kind();
        let next = INodeNo(self.paths.len() as u64 + 1);
        let number = *self.numbers.entry(path.clone()).or_insert(next);
        self.paths.insert(number, path);
        Ok(made_up_attributes(number, kind))
    }

    /// A file that git doubts gets made-up times. If git wrote the real ones to the index, having read
    /// the file here, the owner's git would overlook an edit to the real one.
    pub(super) fn attributes(&mut self, node: INodeNo) -> io::Result<FileAttr> {
        let path = self.path(node)?;
        let item = self.item(&path)?;
        let mut attributes = made_up_attributes(node, item.kind());
        if let Item::Staged(file) = &item {
            attributes.perm = (file.mode & 0o777) as u16;
            if let Some(stamp) = self.tracked.stamp(&self.work_tree, text(&path)?)? {
                let (ino, size) = (INodeNo(stamp.inode.into()), file.size.into());
                let (ctime, mtime) = (stamp.changed, stamp.modified);
                return Ok(FileAttr { ino, size, ctime, mtime, ..attributes });
            }
        }
        Ok(FileAttr { size: self.content_of(&item)?.len() as u64, ..attributes })
    }

    pub(super) fn list(&mut self, node: INodeNo) -> io::Result<Vec<(OsString, FileType)>> {
        let folder = self.path(node)?;
        let mut names = BTreeMap::new();
        if self.may_read_index()? {
            for name in self.tracked.names_in(&self.work_tree, text(&folder)?)? {
                let kind = self.tracked_item(&folder.join(&name))?.kind();
                names.insert(name.into(), kind);
            }
        }
        let points = self.mount_points.iter().filter(|(path, _)| path.parent() == Some(&folder));
        names.extend(points.filter_map(|(path, kind)| Some((path.file_name()?.to_owned(), *kind))));
        Ok(names.into_iter().collect())
    }

    /// It counts as a read of git's objects, with the labels that such a read raises.
    pub(super) fn read(&mut self, node: INodeNo) -> io::Result<Arc<[u8]>> {
        let item = self.item(&self.path(node)?)?;
        let index = self.tracked.index_metadata(&self.work_tree);
        self.patiently(|barrier| {
            let wanted = read_in_git("objects");
            index.iter().for_each(|index| barrier.git.note(&wanted.resource, index));
            if barrier.git.bars(&barrier.process, Act::Read, &wanted.resource) {
                return Err(Errno::ACCESS.into());
            }
            if let Err(denial) = barrier.process.access(&wanted, ReadWrite::Read) {
                known(Answer::from(&denial))?;
                return Err(Errno::ACCESS.into());
            }
            if barrier.is_clear() { Ok(()) } else { barrier.review() }
        })?;
        self.content_of(&item)
    }

    fn content_of(&mut self, item: &Item) -> io::Result<Arc<[u8]>> {
        match item {
            Item::Plain(_) => Ok([].into()),
            Item::Pointer(text) => Ok(text.as_bytes().into()),
            Item::Staged(file) => {
                let content = match self.last_read.take().filter(|(last, _)| last == file) {
                    Some((_, content)) => content,
                    None => self.tracked.check_out(&self.work_tree, file)?.into(),
                };
                self.last_read = Some((file.clone(), Arc::clone(&content)));
                Ok(content)
            }
        }
    }

    fn path(&self, node: INodeNo) -> io::Result<PathBuf> {
        Ok(self.paths.get(&node).ok_or(Errno::STALE)?.clone())
    }

    fn item(&mut self, path: &Path) -> io::Result<Item> {
        if path.as_os_str().is_empty() {
            return Ok(Item::Plain(FileType::Directory));
        }
        if let Some(kind) = self.mount_points.get(path) {
            return Ok(Item::Plain(*kind));
        }
        if !self.may_read_index()? {
            return Err(Errno::NOENT.into());
        }
        if let Some(pointer) = self.pointer.as_ref().filter(|_| path == Path::new(".git")) {
            return Ok(Item::Pointer(pointer.clone()));
        }
        self.tracked_item(path)
    }

    /// A submodule shows as one that is not checked out.
    fn tracked_item(&mut self, path: &Path) -> io::Result<Item> {
        match self.tracked.at(&self.work_tree, text(path)?)?.ok_or(Errno::NOENT)? {
            Tracked::File(file) => Ok(Item::Staged(file)),
            Tracked::Folder => Ok(Item::Plain(FileType::Directory)),
        }
    }

    fn may_read_index(&self) -> io::Result<bool> {
        let wanted = read_in_git("index");
        self.patiently(|barrier| {
            Ok(known(barrier.process.would(&wanted))?
                && !barrier.git.bars(&barrier.process, Act::Read, &wanted.resource))
        })
    }

    /// Waits out an outage.
    fn patiently<T>(&self, ask: impl Fn(&Barrier) -> io::Result<T>) -> io::Result<T> {
        let barrier = self.barrier.as_deref().ok_or(Errno::ACCESS)?;
        match ask(barrier) {
            Err(error) if error.is_undecided() => {
                barrier.pause.retry_blocking(|| true, || ask(barrier))
            }
            answer => answer,
        }
    }
}

/// It must not look absent, or git would take it for deleted.
fn text(path: &Path) -> io::Result<&str> {
    Ok(path.to_str().ok_or(Errno::ACCESS)?)
}

fn read_in_git(name: &'static str) -> Requirement {
    Act::Read
        .on(&ResourceRef::new(FILES, [Segment::literal(".git"), Segment::literal(name)].into()))
}

fn made_up_attributes(number: INodeNo, kind: FileType) -> FileAttr {
    let time = UNIX_EPOCH + Duration::from_secs(1);
    FileAttr {
        ino: number,
        size: 0,
        blocks: 0,
        atime: time,
        mtime: time,
        ctime: time,
        crtime: time,
        kind,
        perm: if kind == FileType::Directory { 0o755 } else { 0o644 },
        nlink: 1,
        uid: geteuid().as_raw(),
        gid: getegid().as_raw(),
        rdev: 0,
        blksize: 4096,
        flags: 0,
    }
}
