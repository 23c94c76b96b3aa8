//! Writing a client's settings into a `HOME` of the sandbox.
//!
//! An agent can put anything there, even while this runs. So each name is opened from the folder
//! above it, and a link is replaced and never followed.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, Dir, FileType, Mode, OFlags, mkdirat, openat, readlinkat, renameat, statat, symlinkat,
    unlinkat,
};
use rustix::io::Errno;
use sharedos_files::AtomicFile;
use sharedos_ports::Id;

use crate::error::{Error, Result};
use crate::{Client, ClientHome, MAX_SETTINGS_BYTES, SettingsFile, Setup};

/// The folder in a `HOME` for what was in the way of a link.
const SET_ASIDE: &str = "set-aside";

impl Client {
    /// Merges its settings for the sandbox into those that `setup.home` has.
    pub fn write_sandbox_settings(self, setup: &Setup) -> Result {
        let settings = |home: &Path| {
            self.sandbox_settings(&Setup { home: ClientHome::plain(home), ..setup.clone() })
        };
        merge(setup.home.folder(), settings).map(drop).map_err(|problem| {
            let (name, home) = (self.name(), setup.home.folder().display());
            Error::new(format!(
                "the settings of {name} in {home} were not written: {problem}; mend or delete them"
            ))
        })
    }
}

/// Writes the files that `settings` makes of those in a home, and returns their paths below it.
pub(crate) fn merge(
    home: &Path,
    settings: impl Fn(&Path) -> Result<Vec<SettingsFile>>,
) -> Result<Vec<PathBuf>> {
    DirBuilder::new().recursive(true).mode(0o700).create(home)?;

    // The client's settings are read by path, so they are read from a copy that holds no link.
    let copy = tempfile::tempdir_in(home.parent().unwrap_or(home))?;
    let in_home = |path: &Path| {
        HomeFile::open(home, path.strip_prefix(copy.path()).map_err(io::Error::other)?)
    };
    for file in settings(copy.path())? {
        if let Some(bytes) = in_home(&file.path)?.read()? {
            fs::create_dir_all(file.path.parent().unwrap_or(copy.path()))?;
            fs::write(&file.path, bytes)?;
        }
    }
    let files = settings(copy.path())?;
    for file in &files {
        // A client that is running may be about to write the file itself.
        if fs::read_to_string(&file.path).ok().as_ref() != Some(&file.contents) {
            let HomeFile { folder, name } = in_home(&file.path)?;
            AtomicFile::in_folder(folder, &name)?.replace_with(file.contents.as_bytes())?;
        }
    }
    Ok(files.iter().filter_map(|it| Some(it.path.strip_prefix(copy.path()).ok()?.into())).collect())
}

/// Removes the files in `folder` that are not among `kept`. Both are paths below `home`.
pub(crate) fn remove_others(home: &Path, folder: &str, kept: &[PathBuf]) -> Result {
    let remove = || {
        let opened = HomeFile::open(home, &Path::new(folder).join("any"))?.folder;
        for entry in Dir::read_from(&opened)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let is_file = kind_of(&opened, name).is_some_and(|kind| kind != FileType::Directory);
            if is_file && !kept.contains(&Path::new(folder).join(name)) {
                unlinkat(&opened, name, AtFlags::empty())?;
            }
        }
        io::Result::Ok(())
    };
    Ok(remove()?)
}

/// A name in an open folder.
pub(crate) struct HomeFile {
    folder: OwnedFd,
    name: Box<OsStr>,
}

impl HomeFile {
    /// Makes the folders on the way from `home` to `file`.
    pub(crate) fn open(home: &Path, file: &Path) -> io::Result<Self> {
        let name = file.file_name().ok_or(io::ErrorKind::InvalidFilename)?;
        let mut folder = OwnedFd::from(File::open(home)?);
        for step in file.parent().into_iter().flatten() {
            if kind_of(&folder, step) == Some(FileType::Symlink) || is_empty_file(&folder, step) {
                unlinkat(&folder, step, AtFlags::empty())?;
            }
            match mkdirat(&folder, step, Mode::RWXU) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
            let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            folder = openat(&folder, step, flags, Mode::empty())?;
        }
        Ok(Self { folder, name: name.into() })
    }

    /// Makes it a link. What else has the name is kept, in a folder at the top of `home`, and
    /// `moved` gets its new path from there.
    pub(crate) fn link_to(
        &self,
        target: &Path,
        home: &Path,
        moved: impl FnOnce(&Path),
    ) -> io::Result<()> {
        if self.leads_to(target) {
            return Ok(());
        }
        if kind_of(&self.folder, &self.name).is_some() {
            let place = Path::new(SET_ASIDE).join(Id::random().to_string()).join(&*self.name);
            let aside = Self::open(home, &place)?;
            renameat(&self.folder, &*self.name, &aside.folder, &*aside.name)?;
            moved(&place);
        }
        Ok(symlinkat(target, &self.folder, &*self.name)?)
    }

    /// Removes it if it is a link to `target`.
    pub(crate) fn unlink_from(&self, target: &Path) -> io::Result<()> {
        if self.leads_to(target) {
            unlinkat(&self.folder, &*self.name, AtFlags::empty())?;
        }
        Ok(())
    }

    fn leads_to(&self, target: &Path) -> bool {
        let held = readlinkat(&self.folder, &*self.name, Vec::new());
        held.is_ok_and(|held| held.as_bytes() == target.as_os_str().as_encoded_bytes())
    }

    /// Anything but a plain file counts as absent.
    fn read(&self) -> io::Result<Option<Vec<u8>>> {
        if kind_of(&self.folder, &self.name) != Some(FileType::RegularFile) {
            return Ok(None);
        }
        // By now it may be a link, or a FIFO that would never answer.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(openat(&self.folder, &*self.name, flags, Mode::empty())?);
        let mut bytes = Vec::new();
        file.take(MAX_SETTINGS_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_SETTINGS_BYTES {
            return Err(io::Error::other(format!(
                "a file is over {} MiB",
                MAX_SETTINGS_BYTES >> 20
            )));
        }
        Ok(Some(bytes))
    }
}

/// Codex leaves one in the place of `.codex`.
fn is_empty_file(folder: &OwnedFd, name: &OsStr) -> bool {
    statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
        .is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_file() && it.st_size == 0)
}

fn kind_of(folder: &OwnedFd, name: &OsStr) -> Option<FileType> {
    let status = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
    Some(FileType::from_raw_mode(status.st_mode))
}
