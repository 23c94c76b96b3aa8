//! Files of the host's that no other name may reach.

use std::os::unix::fs::MetadataExt as _;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) struct Protected(Arc<[PathBuf]>);

impl Protected {
    pub(crate) fn with(&self, more: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(self.0.iter().cloned().chain(more).collect())
    }

    /// They are looked up each time, since an editor saves a file by making a new one.
    pub(crate) fn includes(&self, links: u64, device: u64, inode: u64) -> bool {
        let mut protected = self.0.iter().flat_map(std::fs::metadata);
        links > 1 && protected.any(|it| (it.dev(), it.ino()) == (device, inode))
    }
}
