//! The private bare copy of a remote.
//!
//! What the remote sends goes to a second repository, which borrows the mirror's objects. Only what has
//! been [examined](super::release) moves on to the mirror, so nothing that a process talks to has a
//! withheld object. `refs/seed` has what came from the project at the start.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use super::client::Voice;
use super::failure::Result;
use super::git::Git;
use super::release::release;
use super::transport::Transport;
use crate::linux::needs;
use crate::linux::project::agents_folders;
use crate::options::SandboxOptions;
use crate::remote::Remote;

pub(super) const SEED: &str = "refs/seed";
/// Has the commit of the default branch, in both repositories.
pub(super) const DEFAULT: &str = "refs/default/HEAD";

/// From a folder of objects two levels below the remote's own folder.
pub(super) const BORROW_FROM_MIRROR: &str = "../../mirror.git/objects\n";

const FETCH: [&str; 5] =
    ["fetch", "--progress", "--no-tags", "--no-auto-gc", "--no-write-fetch-head"];
/// With its star, the last is no error for a remote that is empty.
const REFSPECS: [&str; 3] =
    ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD*:refs/default/HEAD*"];
const INIT: [&str; 4] = ["init", "--bare", "--template=", "--initial-branch=unborn/unborn"];
const TIME_BETWEEN_TRIES: Duration = Duration::from_millis(20);

/// Ids by the names of their refs.
pub(super) type Refs = BTreeMap<String, String>;

pub(super) struct Mirror<'a> {
    pub(super) remote: &'a Remote,
    pub(super) options: &'a SandboxOptions,
    pub(super) git: Git,
    /// Has all that the remote has.
    pub(super) incoming: Git,
}

/// A mirror that has just been brought up to date, and that no other process may change.
pub(super) struct Refreshed<'a> {
    pub(super) lock: Lock,
    pub(super) transport: Transport<'a>,
    /// With [`DEFAULT`], and without what is withheld.
    pub(super) refs: Refs,
}

/// Its file is empty unless it is held, or its last holder was cut off.
pub(super) struct Lock(File);

impl<'a> Mirror<'a> {
    pub(super) fn of(remote: &'a Remote, options: &'a SandboxOptions) -> Self {
        let programs = needs::programs(&agents_folders(options));
        let git = Git { programs, folder: remote.folder.join("mirror.git"), quarantine: None };
        let incoming = Git { folder: remote.folder.join("incoming.git"), ..git.clone() };
        Self { remote, options, git, incoming }
    }

    pub(super) async fn refresh(&self, voice: &mut Voice) -> Result<Refreshed<'a>> {
        let (lock, transport) =
            tokio::try_join!(self.lock(), Transport::to(self.remote, self.options, &self.git))?;
        if !self.exists() {
            self.make(&transport, voice).await?;
        }
        let url = self.remote.url.to_string();
        let arguments = [&FETCH[..], &["--prune", "--", &url], &REFSPECS].concat();
        transport.run(&self.incoming, &arguments, voice).await?;
        let refs = release(self, voice).await?;
        Ok(Refreshed { lock, transport, refs })
    }

    fn exists(&self) -> bool {
        self.git.folder.exists() && self.incoming.folder.exists()
    }

    async fn lock(&self) -> Result<Lock> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.remote.folder)?;
        let file =
            File::options().create(true).append(true).open(self.remote.folder.join("lock"))?;
        while let Err(error) = file.try_lock() {
            let TryLockError::WouldBlock = error else { return Err(io::Error::from(error).into()) };
            tokio::time::sleep(TIME_BETWEEN_TRIES).await;
        }
        if file.metadata()?.len() > 0 && self.exists() {
            remove_leftovers(&self.git.folder)?;
            remove_leftovers(&self.incoming.folder)?;
        }
        file.set_len(1)?;
        Ok(Lock(file))
    }

    /// Starts from what the project has of the remote. Git hashes each object as it takes it, and
    /// keeps none whose history has a gap, so the project can fake nothing.
    async fn make(&self, transport: &Transport<'_>, voice: &mut Voice) -> Result {
        let name = &self.remote.name;
        voice
            .tell(&format!("making a mirror of {name}, from the objects that are on the disk"))
            .await?;
        let unfinished =
            Git { folder: self.remote.folder.join("unfinished.git"), ..self.git.clone() };
        drop(fs::remove_dir_all(&self.git.folder));
        for git in [&unfinished, &self.incoming] {
            drop(fs::remove_dir_all(&git.folder));
            git.text(&INIT).await?;
        }
        fs::write(self.incoming.folder.join("objects/info/alternates"), BORROW_FROM_MIRROR)?;
        if let Some(project) = self.options.git_folder() {
            let (project, refspec) =
                (project.to_string_lossy(), format!("+refs/remotes/{name}/*:{SEED}/*"));
            // A partial clone would fetch what it lacks, by settings of its own.
            let offline =
                "--upload-pack=GIT_ALLOW_PROTOCOL=none GIT_NO_LAZY_FETCH=1 git upload-pack";
            let arguments = [&FETCH[..], &[offline, "--", &project, &refspec]].concat();
            if transport.run(&unfinished, &arguments, voice).await.is_err() {
                voice.tell("those are incomplete, so all is downloaded").await?;
                remove_leftovers(&unfinished.folder)?;
            }
        }
        Ok(fs::rename(&unfinished.folder, &self.git.folder)?)
    }
}

impl Lock {
    /// Says that no git has been cut off, and unlocks.
    pub(super) fn release(self) -> io::Result<()> {
        self.0.set_len(0)
    }
}

/// Removes the locks and the unfinished objects of a git that was killed.
fn remove_leftovers(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type()?.is_dir() {
            remove_leftovers(&entry.path())?;
        } else if name.ends_with(".lock")
            || (name.starts_with("tmp_") && folder.ends_with("objects/pack"))
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
