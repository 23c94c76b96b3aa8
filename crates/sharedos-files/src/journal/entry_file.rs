//! The file of an entry that is being written.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use sharedos_ports::entry_id;

use super::Journal;
use super::format::{self, Header};
use super::shelves::{Shelf, private_file};

/// It is locked for as long as its writer lives.
pub(super) struct EntryFile {
    pub(super) id: String,
    pub(super) path: PathBuf,
    pub(super) file: File,
    pub(super) length: u64,
}

impl EntryFile {
    pub(super) fn create(journal: &Journal, header: &Header) -> io::Result<Self> {
        let (open, trace) = (journal.made_shelf(Shelf::Open)?, &header.author.identity.trace_id);
        let mut id = entry_id(trace, header.author.operation_id.as_str());
        // A caller can use the id of an operation twice.
        let (path, file) = loop {
            if !journal.shelf(Shelf::Closed).join(&id).exists() {
                match private_file().read(true).create_new(true).open(open.join(&id)) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    file => break (open.join(&id), file?),
                }
            }
            id = entry_id(trace, &id);
        };
        file.lock()?;
        Ok(Self { id, path, file, length: 0 })
    }

    /// What a full disk cuts short is written again, in the same place, by the next call.
    pub(super) fn append(&mut self, header: &Header, lines: &[u8]) -> io::Result<()> {
        if self.length == 0 {
            let mut first_line = Vec::new();
            format::encode(header, &mut first_line)?;
            self.write(&first_line)?;
        }
        self.write(lines)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.length)?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}
