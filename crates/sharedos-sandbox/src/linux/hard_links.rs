//! Finds a file that has a name both inside a folder and outside it.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, ResolveFlags, Stat, openat2, statat};
use rustix::io::Errno;

/// A file with more than one name.
struct Linked {
    path: PathBuf,
    stat: Stat,
    names_seen: usize,
}

/// The path below `top` of a file that also has a name elsewhere. It follows no symbolic link, and blocks.
///
/// The answer cannot be kept, since a new link from outside changes no folder inside.
pub(super) fn leading_out_of(top: &OwnedFd) -> io::Result<Option<PathBuf>> {
    let mut linked = HashMap::default();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let Some(mut listing) = unless_gone(list(top, &folder))? else { continue };
        while let Some(entry) = listing.read().transpose()? {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            let stat = statat(listing.fd()?, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW);
            let Some(stat) = unless_gone(stat)? else { continue };
            match FileType::from_raw_mode(stat.st_mode) {
                FileType::Directory => folders.push(folder.join(name)),
                _ if stat.st_nlink > 1 => {
                    let new = || Linked { path: folder.join(name), stat, names_seen: 0 };
                    linked.entry((stat.st_dev, stat.st_ino)).or_insert_with(new).names_seen += 1;
                }
                _ => {}
            }
        }
    }
    let has_unseen_name = |file: &Linked| file.stat.st_nlink as usize > file.names_seen;
    Ok(linked.into_values().filter(has_unseen_name).map(|file| file.path).min())
}

fn list(top: &OwnedFd, folder: &Path) -> Result<Dir, Errno> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let path = Path::new(".").join(folder);
    Dir::new(openat2(top, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// A build may be removing files meanwhile.
fn unless_gone<T>(outcome: Result<T, Errno>) -> io::Result<Option<T>> {
    match outcome {
        Ok(found) => Ok(Some(found)),
        Err(Errno::NOENT) => Ok(None),
        Err(errno) => Err(errno.into()),
    }
}
