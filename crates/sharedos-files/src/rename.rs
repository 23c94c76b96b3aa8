//! Renaming a file without overwriting another.

use std::io;
use std::path::Path;

use cap_std::fs::Dir;
use rustix::fs::{AtFlags, RenameFlags, linkat, renameat_with};
use rustix::io::Errno;

/// Renames `from` in `source` to `to` in `target`, unless that exists.
pub(crate) fn rename_new(
    source: &Dir,
    from: &str,
    target: &Dir,
    to: impl AsRef<Path>,
) -> io::Result<()> {
    let to = to.as_ref();
    match renameat_with(source, from, target, to, RenameFlags::NOREPLACE) {
        // NFS and many FUSE file systems take no flags. Links cannot serve everywhere instead: FAT
        // has none, and Linux may refuse a link to another user's file.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => relink(source, from, target, to),
        renamed => Ok(renamed?),
    }
}

/// A link never overwrites either. A crash between the two steps leaves both names.
fn relink(source: &Dir, from: &str, target: &Dir, to: &Path) -> io::Result<()> {
    linkat(source, from, target, to, AtFlags::empty())?;
    match source.remove_file(from) {
        // With the old name gone, the new one is all that holds the file.
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            // If this fails too, the error must not be mistaken for "nothing changed".
            target.remove_file(to).map_err(io::Error::other)?;
            Err(error)
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use super::*;

    #[test]
    fn without_flags_a_rename_still_never_overwrites() {
        let folder = tempfile::tempdir().unwrap();
        let folder = Dir::open_ambient_dir(&folder, cap_std::ambient_authority()).unwrap();
        folder.write("a", "first").unwrap();
        folder.write("b", "second").unwrap();

        let taken = relink(&folder, "a", &folder, Path::new("b")).unwrap_err();
        assert_eq!(taken.kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(folder.read_to_string("b").unwrap(), "second");

        relink(&folder, "a", &folder, Path::new("c")).unwrap();
        assert_eq!(folder.read_to_string("c").unwrap(), "first");
        assert!(!folder.exists("a"));
    }
}
