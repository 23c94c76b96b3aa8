//! Starts a program in a sandbox.
//!
//! The helper's `enter` stage becomes bubblewrap, which builds the sandbox and runs the helper's
//! `init` stage in it. That gets the program and its environment over a socket, so that neither shows
//! in `/proc`, and hands back the listeners before any untrusted code has run.

mod bridges;
mod bubblewrap;
mod child;
mod environment;
mod layout;
mod machine;
mod proxy_settings;
#[cfg(test)]
#[cfg(feature = "confinement")]
pub(super) mod tests;

use std::ffi::OsString;
use std::io;
use std::num::NonZeroU32;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::net::{TcpListener, UnixListener};

use self::bridges::Bridges;
pub(super) use self::bubblewrap::{help as bubblewrap_help, takes_sizes};
pub(crate) use self::child::{Brake, Child, SandboxLoopback};
use self::layout::Layout;
use self::machine::Machine;
pub(super) use self::machine::user_name;
use super::channel::{Channel, blocking};
use super::git_settings::{GitSettings, REMOTES_FILE};
use super::helper::init::{Plan, Prepared};
use super::mount::Mounts;
use super::needs;
use super::net::Trust;
use super::rest_of_tree::RestOfTree;
use super::terminal::Plumbing;
use crate::start::Streams;
use crate::{Error, GIT_SETTINGS};

/// The sandbox's own folder, which holds the next two and the relay's socket.
const OWN_FOLDER: &str = "/run/sharedos";
/// Where the helper is inside.
const HELPER: &str = "/run/sharedos/bin/sharedos";
/// Where `HOME` is inside. Nothing is mounted below it, so no link that is left there redirects a bind.
const HOME: &str = "/run/sharedos/home";

/// A program, and all that it can see.
pub(crate) struct Launch<'a> {
    pub(crate) helper: &'a Path,
    pub(crate) words: Vec<OsString>,
    /// Without one, the program starts in its `HOME`.
    pub(crate) cwd: Option<PathBuf>,
    /// Set on top of the base environment.
    pub(crate) env: Vec<(OsString, OsString)>,
    /// The folder of the machine that is the program's `HOME`.
    pub(crate) home: PathBuf,
    /// What is shown at [`SNAPSHOT_FOLDER`](crate::SNAPSHOT_FOLDER).
    pub(crate) snapshot: Option<PathBuf>,
    /// More of the machine, read-only.
    pub(crate) read: Vec<PathBuf>,
    /// What no read-only folder may show. Only what exists at the start can be covered.
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) mounts: Option<&'a Mounts>,
    pub(crate) git: Git<'a>,
    /// The authorities to trust inside, if not just the system's.
    pub(super) trust: Option<&'a Trust>,
    /// Open folders, each to be bound as it is at a path.
    pub(crate) direct: Vec<(OwnedFd, PathBuf)>,
    pub(crate) max_processes: NonZeroU32,
    pub(crate) max_tmp_mib: NonZeroU32,
    pub(crate) io: Streams,
}

/// What git needs inside, besides the root and its repository.
#[derive(Debug, Default)]
pub(crate) struct Git<'a> {
    pub(crate) settings: GitSettings,
    /// Those of the mounts that hold other repositories' objects.
    pub(crate) borrowed: &'a [PathBuf],
    /// What serves the mount that lies above the root, if there is one.
    pub(crate) rest_of_tree: Option<&'a RestOfTree>,
}

#[derive(Debug)]
pub(crate) struct Started {
    pub(crate) child: Child,
    /// Connections to the address in `HTTP_PROXY`.
    pub(crate) proxy: TcpListener,
    /// Connections to the relay's socket.
    pub(crate) relay: UnixListener,
    /// Connections from git's helper for remotes.
    pub(crate) remotes: UnixListener,
    pub(crate) loopback: SandboxLoopback,
    /// The socket that hears refused connections there, if one could be made.
    pub(crate) resets: Option<OwnedFd>,
}

pub(crate) async fn start(launch: Launch<'_>) -> Result<Started, Error> {
    let started = prepare(launch).await?;
    started.child.release()?;
    Ok(started)
}

/// Builds the sandbox, but holds the program back until [`Child::release`].
pub(crate) async fn prepare(mut launch: Launch<'_>) -> Result<Started, Error> {
    check_words_and_environment(&launch)?;
    let machine = Machine::of_this_user();
    let mut layout = Layout::new(&machine, &launch)?;
    let mut bridges = Bridges::build(&machine, &mut layout, &launch.home.canonicalize()?);
    if let Some(rest) = launch.git.rest_of_tree {
        rest.make_room_for(layout.entries.keys());
    }
    let (channel, theirs) = Channel::pair()?;
    let direct = std::mem::take(&mut launch.direct);
    let mut command = bubblewrap::command(&launch, direct, &machine, &layout)?;
    command.stdin(theirs).stdout(Stdio::null()).stderr(Stdio::piped());
    let process = tokio::process::Command::from(command).spawn();
    let process = process.map_err(|error| needs::explain_failed_helper(launch.helper, error))?;
    let mut child = Child::new(process, channel);

    let (streams, program_ends) = match launch.io {
        Streams::Piped => (None, child.open_pipes()?),
        Streams::Terminal => {
            let (streams, program_ends) = Plumbing::of_this_process()?;
            (Some(streams), program_ends)
        }
    };
    let cwd = launch.cwd.unwrap_or_else(|| HOME.into());
    bridges.links.extend(launch.trust.and_then(|_| proxy_settings::link_for_maven(&machine)));
    launch.env.retain(|(name, value)| !proxy_settings::is_in_bundle(name, value));
    let mut env = bridges.env;
    env.extend(proxy_settings::variables(launch.trust.is_some()));
    env.extend(environment::base(&machine, &layout, &cwd));
    if launch.git.rest_of_tree.is_some() {
        // The root is a mount of its own, at whose top git would stop looking for a repository.
        env.push(("GIT_DISCOVERY_ACROSS_FILESYSTEM".into(), "1".into()));
    }
    let own = launch.env.into_iter().map(|(name, value)| (name, environment::expand(value, &env)));
    let own: Vec<_> = own.collect();
    env.extend(own);
    let plan = Plan {
        words: launch.words,
        cwd: cwd.clone().into(),
        env,
        files: vec![
            (GIT_SETTINGS.into(), launch.git.settings.text.into_bytes()),
            (REMOTES_FILE.into(), launch.git.settings.of_remotes.into_bytes()),
        ],
        folders: bridges.folders,
        links: bridges.links,
        on_terminal: streams.as_ref().map_or([false; 3], Plumbing::on_terminal),
        max_processes: launch.max_processes.get(),
    };

    let channel = child.channel();
    let answer = blocking(move || {
        let program_ends: Vec<_> = program_ends.iter().map(OwnedFd::as_fd).collect();
        channel.send(&plan, &program_ends)?;
        let ((), mut resets) = channel.receive()?;
        io::Result::Ok((channel.receive::<Prepared>()?, resets.pop()))
    });
    let (mut descriptors, resets) = match answer.await {
        Ok(((Ok(()), descriptors), resets)) => (descriptors.into_iter(), resets),
        Ok(((Err(why), _), _)) => {
            let remedy = "Name a folder that exists, and that the actor may read";
            return Err(Error::Invalid(format!("cannot start in {cwd:?}: {why}. {remedy}")));
        }
        Err(error) if error.kind() == io::ErrorKind::ArgumentListTooLong => {
            return Err(Error::Invalid("the command and its environment are too long".into()));
        }
        Err(error) if needs::is_passing(&error) => return Err(error.into()),
        Err(_) => return Err(needs::explain_failed_start(&child.last_words().await)),
    };

    child.set_init(descriptors.next().ok_or(io::Error::from(io::ErrorKind::InvalidData))?);
    let proxy = child::tcp_listener(descriptors.next())?;
    let relay = unix_listener(descriptors.next())?;
    let remotes = unix_listener(descriptors.next())?;
    let stops = descriptors.next().ok_or(io::Error::from(io::ErrorKind::InvalidData))?;
    if let Some(streams) = streams {
        child.attach(streams.connect(stops, descriptors.next())?);
    }
    let loopback = child.loopback();
    Ok(Started { child, proxy, relay, remotes, loopback, resets })
}

fn unix_listener(socket: Option<OwnedFd>) -> io::Result<UnixListener> {
    let listener =
        std::os::unix::net::UnixListener::from(socket.ok_or(io::ErrorKind::InvalidData)?);
    listener.set_nonblocking(true)?;
    UnixListener::from_std(listener)
}

fn check_words_and_environment(launch: &Launch<'_>) -> Result<(), Error> {
    let has = |text: &OsString, byte: u8| text.as_encoded_bytes().contains(&byte);
    if launch.words.is_empty() {
        return Err(Error::Invalid("there is no program to run: name one".into()));
    }
    if launch.words.iter().any(|word| has(word, 0)) {
        return Err(Error::Invalid("a command cannot hold a NUL character: remove it".into()));
    }
    for (name, value) in &launch.env {
        if name.is_empty() || has(name, b'=') || has(name, 0) || has(value, 0) {
            let rule = "it needs a name without `=`, and cannot hold a NUL character";
            return Err(Error::Invalid(format!("the variable {name:?} cannot be set: {rule}")));
        }
    }
    Ok(())
}
