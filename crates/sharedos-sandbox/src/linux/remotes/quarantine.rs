//! The objects of one push, which stay apart from the mirror's own.

use std::fs::{self, File};
use std::io;

use tempfile::TempDir;
use tokio::io::AsyncRead;

use super::failure::{Failure, Result};
use super::git::Git;
use super::mirror::{BORROW_FROM_MIRROR, Lock, Mirror};
use crate::remote::Remote;

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

pub(super) struct Quarantine {
    /// Sees these objects and the mirror's.
    pub(super) git: Git,
    _folder: TempDir,
    /// While it is locked, the folder is in use.
    _held: File,
}

impl Quarantine {
    /// It also removes those that a killed supervisor has left. Under the mirror's lock, none is half made.
    pub(super) fn new(mirror: &Mirror<'_>, _: &Lock) -> io::Result<Self> {
        let all = mirror.remote.folder.join("quarantine");
        fs::create_dir_all(&all)?;
        for other in fs::read_dir(&all)?.flatten().map(|entry| entry.path()) {
            if File::open(&other).is_ok_and(|folder| folder.try_lock().is_ok()) {
                drop(fs::remove_dir_all(other));
            }
        }
        let folder = TempDir::new_in(all)?;
        let held = File::open(&folder)?;
        held.try_lock()?;
        fs::create_dir(folder.path().join("info"))?;
        fs::write(folder.path().join("info/alternates"), BORROW_FROM_MIRROR)?;
        let git = Git { quarantine: Some(folder.path().to_owned()), ..mirror.git.clone() };
        Ok(Self { git, _folder: folder, _held: held })
    }

    /// Takes a pack, if it is within the cap and each object in it is well formed.
    pub(super) async fn receive(&self, remote: &Remote, pack: impl AsyncRead + Unpin) -> Result {
        let Remote { name, max_push_mib, .. } = remote;
        let cap = format!("--max-input-size={}", u64::from(max_push_mib.get()) << 20);
        let arguments = ["index-pack", "--stdin", "--fix-thin", "--strict", &cap];
        match self.git.output_up_to(1 << 20, &arguments, pack).await {
            Ok((_, false)) => Ok(()),
            Ok((_, true)) => Err(Failure::new("the pack is broken: more follows its end")),
            Err(failure) if failure.to_string().contains("maximum allowed size") => {
                Err(Failure::new(format!(
                    "the push is larger than {max_push_mib} MiB. Push fewer commits at a time, or have \
                 your user raise `max_push_mib` in [remotes.{name}]"
                )))
            }
            Err(failure) => Err(Failure::new(format!(
                "the pack is broken or lacks history, which `git fsck` may explain; {failure}"
            ))),
        }
    }

    /// Fails unless all of the history of `tips` is here, and it brings no pointer of Git LFS.
    pub(super) async fn check_history(&self, tips: &[&str]) -> Result {
        let small_files = ["--objects", "--filter=object:type=blob", "--filter=blob:limit=1024"];
        let listing = self
            .git
            .text(
                &[&["rev-list"], &small_files[..], tips, &["--not", "--branches", "--tags"]]
                    .concat(),
            )
            .await?;
        let files = listing.lines().filter(|line| line.contains(' '));
        let files: String = files.flat_map(|line| [line, "\n"]).collect();
        let contents = self
            .git
            .output(&["cat-file", "--batch=%(objectsize) %(rest)"], files.as_bytes())
            .await?;

        let mut rest = contents.as_slice();
        while let Some((header, after)) =
            memchr::memchr(b'\n', rest).map(|end| rest.split_at(end + 1))
        {
            let header = String::from_utf8_lossy(header);
            let (size, path) = header.trim_end().split_once(' ').unwrap_or_default();
            if after.starts_with(LFS_POINTER) {
                return Err(Failure::new(format!(
                    "{path:?} is new in Git LFS, whose objects cannot be uploaded from here. Your user \
                     can push this outside the sandbox"
                )));
            }
            rest = after.get(size.parse::<usize>().unwrap_or_default() + 1..).unwrap_or_default();
        }
        Ok(())
    }
}
