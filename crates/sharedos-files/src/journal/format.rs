//! The lines of an entry. Later releases must be able to read them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sharedos_ports::{
    AuditEvent, AuditKind, Digest, Id, Identity, ProcessKind, Timestamp, ToolName,
};

use super::disk::Disk;
use super::state::State;

const FORMAT: u32 = 1;

/// The operation that makes an entry's changes, as its events name it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Author {
    /// Who acts.
    pub identity: Identity,
    /// The id of the call or process.
    pub operation_id: Id,
    /// The tool that it comes through.
    pub tool: Option<ToolName>,
    /// How it was started, if it is a process.
    pub process: Option<ProcessKind>,
    /// The start of its command line, if it is a process. Only a process's changes are recorded from
    /// the journal, since a call is on the record before it runs.
    pub command: Option<String>,
}

impl Author {
    /// An operation that is no process.
    pub fn new(identity: Identity, operation_id: Id) -> Self {
        Self { identity, operation_id, tool: None, process: None, command: None }
    }

    /// The process whose `process.started` event is `started`.
    pub fn of_process(started: &AuditEvent) -> Self {
        let command = match &started.kind {
            AuditKind::ProcessStarted(start) => start.command.clone(),
            _ => String::new(),
        };
        Self {
            identity: Identity::clone(&started.identity),
            operation_id: started.operation_id.clone().unwrap_or_else(Id::random),
            tool: started.tool.clone(),
            process: started.process,
            command: Some(command),
        }
    }
}

/// The first line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) format: u32,
    pub(super) at: Timestamp,
    pub(super) author: Author,
    pub(super) disk: Disk,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) undoes: Option<Undoes>,
    /// Whether it changed no file, and holds drafts that were set aside.
    #[serde(default, rename = "setsAside", skip_serializing_if = "std::ops::Not::not")]
    pub(super) sets_aside: bool,
}

/// What an undo set out to do, so that the next can finish it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Undoes {
    pub(super) entries: Vec<String>,
    pub(super) since: Option<Timestamp>,
    pub(super) paths: Vec<String>,
    pub(super) force: bool,
    /// The entries of the earlier attempts at it.
    pub(super) resumes: Vec<String>,
}

/// Something that can be changed, and put back.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Key {
    /// A path from the root, such as `src/main.rs`.
    Path(String),
    /// A ref of the root's repository, such as `refs/heads/main`, or `HEAD`.
    Ref(String),
    /// What that repository's index has for a path.
    Staged(String),
}

impl Key {
    /// The path, or the name of the ref.
    pub fn name(&self) -> &str {
        let (Self::Path(name) | Self::Ref(name) | Self::Staged(name)) = self;
        name
    }

    /// The path, if it is one and lies in no `.git`.
    pub fn in_work_tree(&self) -> Option<&str> {
        self.as_path().filter(|_| self.git_folder().is_none())
    }

    pub(super) fn as_path(&self) -> Option<&str> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    /// The outermost `.git` that holds it.
    pub(super) fn git_folder(&self) -> Option<&str> {
        let Some(path) = self.as_path().filter(|path| !path.starts_with(".git/")) else {
            return Some(".git");
        };
        path.get(..path.find("/.git/")? + "/.git".len())
    }
}

impl Header {
    pub(super) fn new(author: Author, disk: Disk) -> Self {
        Self { format: FORMAT, at: Timestamp::now(), author, disk, undoes: None, sets_aside: false }
    }

    /// What tells the entry from every other.
    pub(super) fn digest(&self) -> Digest {
        let Author { identity, operation_id, .. } = &self.author;
        Digest::of_bytes(format!("{} {operation_id} {}", identity.trace_id, self.at))
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Line {
    Before(Before),
    /// How the operation has left a key since the last `Before` on it.
    After {
        key: Key,
        state: State,
        /// The number of the content that the file still is, or begins with.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        content: Option<u64>,
    },
    /// In a closed entry, how many files have changed in a cache.
    Skipped {
        folder: String,
        files: u64,
    },
    /// An undo has been carried to its end.
    Finished,
    /// The paths whose last line is among the first so many are about to be sent to the store.
    Recording(u64),
    /// The store has them.
    Recorded,
}

/// A key is about to be changed.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Before {
    pub(super) key: Key,
    pub(super) at: Timestamp,
    pub(super) state: State,
    /// The number under which the file's content is kept, before anything destroys it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) content: Option<u64>,
    /// How many bytes of the path name a cache that holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) cache: Option<usize>,
}

pub(super) fn encode(line: &impl Serialize, into: &mut Vec<u8>) -> io::Result<()> {
    serde_json::to_writer(&mut *into, line)?;
    into.push(b'\n');
    Ok(())
}

/// Reads the lines of an entry. A last line without its end was cut off by a crash, and does not count.
pub(super) struct Reader<'a> {
    path: &'a Path,
    input: BufReader<&'a File>,
    line: Vec<u8>,
    lines_read: u64,
    /// Of the whole lines that have been read.
    pub(super) bytes_read: u64,
}

impl<'a> Reader<'a> {
    pub(super) fn new(path: &'a Path, file: &'a File) -> Self {
        Self { path, input: BufReader::new(file), line: Vec::new(), lines_read: 0, bytes_read: 0 }
    }

    /// There is none if the writer died before it had written one.
    pub(super) fn header(&mut self) -> io::Result<Option<Header>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        match self.next::<Versioned>()? {
            None => Ok(None),
            Some(Versioned { format: FORMAT }) => self.parse().map(Some),
            Some(Versioned { format }) => Err(io::Error::new(
                ErrorKind::Unsupported,
                format!("{:?} has the journal format {format}; upgrade sharedos", self.path),
            )),
        }
    }

    pub(super) fn next<T: for<'de> Deserialize<'de>>(&mut self) -> io::Result<Option<T>> {
        self.line.clear();
        self.input.read_until(b'\n', &mut self.line)?;
        if !self.line.ends_with(b"\n") {
            return Ok(None);
        }
        self.lines_read += 1;
        self.bytes_read += self.line.len() as u64;
        self.parse().map(Some)
    }

    fn parse<T: for<'de> Deserialize<'de>>(&self) -> io::Result<T> {
        serde_json::from_slice(&self.line).map_err(|_| self.damaged())
    }

    pub(super) fn damaged(&self) -> io::Error {
        let Self { path, lines_read, .. } = self;
        let remedy = "restore that file from a backup, or move it away to go on without it";
        let line = lines_read.max(&1);
        let message = format!("the journal is damaged at line {line} of {path:?}; {remedy}");
        io::Error::new(ErrorKind::InvalidData, message)
    }
}
