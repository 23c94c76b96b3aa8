//! What a file is besides its content: owner, group, mode and extended attributes.
//!
//! Linux keeps a file's access control list among its extended attributes.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::fchown;

use cap_std::fs::{File, MetadataExt};
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};
use rustix::io::Errno;

/// The most that Linux allows for one value, and for the list of names.
const MAX_BYTES: usize = 64 << 10;

/// These attributes certify the old content, and the system itself drops or renews them on a write.
const TIED_TO_CONTENT: [&[u8]; 3] = [b"security.capability", b"security.evm", b"security.ima"];

/// Makes `new` the same as `old` in all but content, or fails.
///
/// Only what differs is set, because some file systems refuse even a change to the same value.
pub(crate) fn copy(old: &File, new: &File) -> io::Result<()> {
    let wanted = old.metadata()?;
    let found = new.metadata()?;
    if (found.uid(), found.gid()) != (wanted.uid(), wanted.gid()) {
        fchown(new, Some(wanted.uid()), Some(wanted.gid()))?;
    }
    // Before the mode, which would otherwise switch on a list inherited from the folder.
    copy_extended(old, new)?;
    if new.metadata()?.mode() != wanted.mode() {
        new.set_permissions(wanted.permissions())?;
    }

    // The system may ignore a part of a change and still report success.
    let kept = new.metadata()?;
    if (kept.uid(), kept.gid(), kept.mode()) != (wanted.uid(), wanted.gid(), wanted.mode()) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(())
}

fn copy_extended(old: &File, new: &File) -> io::Result<()> {
    let wanted = extended(old)?;
    let inherited = extended(new)?;
    for name in inherited.keys().filter(|name| !wanted.contains_key(*name)) {
        fremovexattr(new, name.as_slice())?;
    }
    for (name, value) in &wanted {
        if inherited.get(name) != Some(value) {
            fsetxattr(new, name.as_slice(), value, XattrFlags::empty())?;
        }
    }
    Ok(())
}

/// The extended attributes of `file`, by name.
fn extended(file: &File) -> io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let mut names = vec![0; MAX_BYTES];
    match flistxattr(file, names.as_mut_slice()) {
        Ok(length) => names.truncate(length),
        Err(Errno::NOTSUP) => names.clear(),
        Err(error) => return Err(error.into()),
    }

    let mut attributes = BTreeMap::new();
    for name in names.split(|byte| *byte == 0) {
        if name.is_empty() || TIED_TO_CONTENT.contains(&name) {
            continue;
        }
        let mut value = vec![0; MAX_BYTES];
        let length = fgetxattr(file, name, value.as_mut_slice())?;
        value.truncate(length);
        attributes.insert(name.to_vec(), value);
    }
    Ok(attributes)
}
