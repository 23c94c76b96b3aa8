//! The journal's own folders and files.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::Journal;

#[derive(Clone, Copy)]
pub(super) enum Shelf {
    Open,
    Closed,
    Kept,
    Unsent,
    Drafts,
    Tips,
}

impl Journal {
    pub(super) fn shelf(&self, shelf: Shelf) -> PathBuf {
        if let (Shelf::Tips, Some(shared)) = (shelf, &self.tips) {
            return shared.to_path_buf();
        }
        self.folder.join(match shelf {
            Shelf::Open => "open",
            Shelf::Closed => "closed",
            Shelf::Kept => "kept",
            Shelf::Unsent => "unsent",
            Shelf::Drafts => "drafts",
            Shelf::Tips => "tips",
        })
    }

    pub(super) fn made_shelf(&self, shelf: Shelf) -> io::Result<PathBuf> {
        let folder = self.shelf(shelf);
        make_private_folder(&folder).map(|()| folder)
    }

    /// The folder of the contents that the entry `id` has kept.
    pub(super) fn kept_by(&self, id: &str) -> PathBuf {
        self.shelf(Shelf::Kept).join(id)
    }

    /// The ids of the open entries, in no order.
    pub(super) fn open_ids(&self) -> io::Result<Vec<String>> {
        let files = files_in(&self.shelf(Shelf::Open))?;
        Ok(files.iter().filter_map(|file| Some(file.file_name()?.to_str()?.to_owned())).collect())
    }

    /// The lines of `order`. An id may be repeated, or belong to an entry that is not closed.
    pub(super) fn order(&self) -> io::Result<String> {
        match fs::read(self.folder.join("order")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            bytes => Ok(String::from_utf8_lossy(&bytes?).into_owned()),
        }
    }

    /// The ids of the closed entries, oldest first.
    pub(super) fn closed_ids(&self) -> io::Result<Vec<String>> {
        let mut seen = HashSet::new();
        let order = self.order()?;
        let ids = order.lines().filter(|id| is_id(id) && seen.insert(*id));
        Ok(ids.map(str::to_owned).collect())
    }

    /// The caller must hold the [ledger](super::space::Ledger), as for the next one.
    pub(super) fn add_to_order(&self, id: &str) -> io::Result<()> {
        // The first line break ends what a crash may have left of a line.
        private_file()
            .append(true)
            .open(self.folder.join("order"))?
            .write_all(format!("\n{id}").as_bytes())
    }

    pub(super) fn replace_order(&self, ids: &[String]) -> io::Result<()> {
        let new = self.folder.join("order.new");
        let mut file = private_file().truncate(true).open(&new)?;
        file.write_all(ids.join("\n").as_bytes())?;
        file.sync_data()?;
        fs::rename(new, self.folder.join("order"))
    }

    /// Removes the entry's file from `shelf`, and then all that it has kept.
    pub(super) fn remove_entry(&self, shelf: Shelf, id: &str) -> io::Result<()> {
        unless_absent(fs::remove_file(self.shelf(shelf).join(id)))?;
        unless_absent(fs::remove_dir_all(self.kept_by(id))).map(drop)
    }
}

/// Whether `text` could be an entry's id, and so is safe as a file's name.
pub(super) fn is_id(text: &str) -> bool {
    !text.is_empty() && text.len() <= 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn make_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Opens a file for writing, and makes it if it is missing.
pub(super) fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).mode(0o600);
    options
}

/// The entries of `folder` in the order of their names, and none if it is missing.
pub(super) fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let listing = unless_absent(fs::read_dir(folder))?.into_iter().flatten();
    let mut files = listing.map(|file| Ok(file?.path())).collect::<io::Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

pub(super) fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
