//! The life of one confined process: setting its surroundings up, serving them, and clearing up.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::future::pending;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use sharedos_files::journal::Settled;
use sharedos_kernel::Process;
use sharedos_ports::{Digest, ResourcePath};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::barrier::Barrier;
use super::channel::blocking;
use super::git_gate::GitGate;
use super::git_settings::GitSettings;
use super::launch::{self, Launch, Started};
use super::net::{Network, NetworkSettings, Onlooker};
use super::offering::Offering;
use super::pause::Transient;
use super::recorder::Recorder;
use super::remotes::Remotes;
use super::settler::Settler;
use super::suspension::Member;
use super::views::{IdleViews, Views};
use super::{needs, project, relay};
use crate::GIT_CLOSED;
use crate::confined::{Confined, KILLED};
use crate::error::Error;
use crate::home::{Home, HomeLock};
use crate::options::{Finished, SandboxOptions};
use crate::start::{Relay, Start};

/// The status of a process that was ended by `SIGBUS`.
const BUS_ERROR: i32 = 128 + 7;

/// Starts a process. A command has `idle`, from which its view of the project comes and to which that
/// goes back. A server has a view of its own.
pub(crate) async fn start(start: Start, idle: Option<Arc<IdleViews>>) -> Result<Confined, Error> {
    let Start { options, network, process, program, io, relay, on_drafts } = start;
    let epoch = process.epoch();
    let labels = process.session_labels().len();
    let warming_up = warm_up(&options, &network);
    let preparing = {
        let (options, network, process) =
            (Arc::clone(&options), Arc::clone(&network), process.clone());
        blocking(move || Surroundings::prepare(&options, &network, &process))
    };
    let mounting = views_for(&options, &process, idle.as_deref());
    let (surroundings, views) = tokio::join!(preparing, mounting);
    let Surroundings {
        home,
        home_lock,
        sees_the_project,
        git,
        direct,
        direct_folders,
        git_settings,
        placeholders,
    } = surroundings?;
    let views = match views {
        // A process that may see none of the project can do without, on a machine that has no FUSE.
        Err(Error::Unavailable(_)) if !sees_the_project => None,
        views => views?,
    };
    let behind_it = views.as_ref().map(Arc::downgrade).unwrap_or_default();
    let barrier = Barrier::new(process.clone(), git, behind_it, direct_folders, labels);
    let repository = views.as_ref().and_then(|views| views.repository.clone());
    let recorder = options.project.as_ref().map(|it| Recorder::start(&process, it, repository));
    let is_command = idle.is_some();
    if !is_command {
        barrier.git.findings().iter().for_each(|finding| tracing::warn!("{finding:?}"));
    }
    let settler = match recorder.as_ref().filter(|_| is_command) {
        Some(Recorder { entry, .. }) => Settler::start(&options, &process, entry).await?,
        None => None,
    };
    if let (Some(views), Some(Recorder { entry, .. })) = (&views, &recorder) {
        let (views, barrier, entry) = (Arc::clone(views), Arc::clone(&barrier), Arc::clone(entry));
        // A server never drafts.
        let drafts = idle.is_some().then(|| entry.drafts().ok()).flatten().flatten();
        blocking(move || views.attach(&barrier, &entry, drafts.as_ref())).await?;
    }

    let root = options.project.as_ref().map(|(root, _)| root.clone());
    let is_outside_the_root = |path: &PathBuf| root.as_ref().is_none_or(|it| !path.starts_with(it));
    let cwd = program.cwd.filter(|cwd| !is_outside_the_root(cwd)).or_else(|| root.clone());
    // A command that may see nothing must be refused in the project, and not work somewhere else.
    let starts_in_the_project = sees_the_project || (is_command && views.is_some());
    let own_files = options.never_visible.iter().chain(&options.read_only);
    // What has failed there fails again below.
    let _ = warming_up.await;
    let launch = Launch {
        helper: &options.helper,
        words: program.words,
        cwd: cwd.filter(|_| starts_in_the_project),
        env: [program.env, placeholders].concat(),
        home,
        snapshot: program.snapshot,
        read: program.read.into_iter().filter(is_outside_the_root).collect(),
        hidden: own_files.chain(&root).cloned().collect(),
        mounts: views.as_ref().map(|views| &views.mounts),
        git: launch::Git {
            settings: git_settings,
            borrowed: views.as_ref().map_or(&[], |views| &views.borrowed),
            rest_of_tree: views.as_ref().and_then(|views| views.rest_of_tree.as_ref()),
        },
        trust: Some(network.trust()?),
        direct,
        max_processes: options.max_processes,
        max_tmp_mib: options.max_tmp_mib,
        io,
    };
    let mut started = launch::prepare(launch).await?;

    let kill = CancellationToken::new();
    let (tell, finished) = watch::channel(None);
    let confined = Confined {
        stdin: started.child.stdin.take(),
        stdout: started.child.stdout.take(),
        stderr: started.child.stderr.take(),
        process: process.clone(),
        kill_when_dropped: Some(kill.clone().drop_guard()),
        finished,
    };
    let offering = settler.clone().zip(on_drafts).map(|(settler, on_drafts)| Offering {
        on_drafts,
        settler,
        process: process.clone(),
    });
    let entry = recorder.as_ref().map(|recorder| Arc::clone(&recorder.entry));
    let supervision = Supervision {
        remotes: Remotes { options, barrier: Arc::clone(&barrier), entry },
        optional_hosts: program.optional_hosts,
        home_lock,
        network,
        process,
        views,
        idle,
        barrier,
        recorder,
        settler,
        offering,
        relay,
        epoch,
    };
    tokio::spawn(async move { tell.send_replace(Some(supervision.run(started, kill).await)) });
    Ok(confined)
}

/// Finds out in the background what every launch needs to know of the machine. That takes
/// milliseconds the first time, and is then remembered.
pub(crate) fn warm_up(options: &SandboxOptions, network: &Arc<NetworkSettings>) -> JoinHandle<()> {
    let distrusted = [project::agents_folders(options), options.never_visible.clone()].concat();
    let network = Arc::clone(network);
    tokio::task::spawn_blocking(move || {
        drop(network.trust());
        drop(needs::bubblewrap(&distrusted).map(|program| launch::takes_sizes(&program)));
    })
}

/// What is settled for a process when it starts.
struct Surroundings {
    home: PathBuf,
    home_lock: HomeLock,
    sees_the_project: bool,
    git: GitGate,
    direct: Vec<(OwnedFd, PathBuf)>,
    direct_folders: Vec<ResourcePath>,
    git_settings: GitSettings,
    placeholders: Vec<(OsString, OsString)>,
}

impl Surroundings {
    fn prepare(
        options: &SandboxOptions,
        network: &NetworkSettings,
        process: &Process,
    ) -> Result<Self, Error> {
        let home = Home::of(&options.homes, process.context())?;
        let mut surroundings = Self {
            home: home.path().to_owned(),
            home_lock: home.enter()?,
            sees_the_project: false,
            git: GitGate::new(options.git_check.clone(), process),
            direct: Vec::new(),
            direct_folders: Vec::new(),
            git_settings: GitSettings::default(),
            placeholders: network.placeholders_for(process),
        };
        let Some((root, _)) = &options.project else { return Ok(surroundings) };
        surroundings.sees_the_project = project::is_visible_to(process);
        let distrusted = project::agents_folders(options);
        let may_read = |path: &str| project::may_read(process, path);
        surroundings.git_settings =
            GitSettings::of_owner(&launch::user_name(), root, options, &distrusted, may_read);
        let is_direct =
            |it: &&ResourcePath| project::may_use_directly(process, it).unwrap_or(false);
        for folder in options.direct.iter().filter(is_direct) {
            if let Some(opened) = project::open_direct(options, root, folder)? {
                surroundings.direct.push(opened);
                surroundings.direct_folders.push(folder.clone());
            }
        }
        Ok(surroundings)
    }
}

/// The project is mounted even for a process that may see none of it yet, so that a later grant
/// reaches it.
async fn views_for(
    options: &SandboxOptions,
    process: &Process,
    idle: Option<&IdleViews>,
) -> Result<Option<Arc<Views>>, Error> {
    let Some(project) = &options.project else { return Ok(None) };
    let views = match idle.and_then(|idle| idle.take(process.context())) {
        Some(warm) => warm,
        None => Arc::new(Views::mount(options, project, process).await?),
    };
    Ok(Some(views))
}

/// Why the sandbox ended a process of its own accord.
#[derive(PartialEq)]
enum Cause {
    GrantEnded,
    Outage,
}

struct Supervision {
    home_lock: HomeLock,
    network: Arc<NetworkSettings>,
    process: Process,
    views: Option<Arc<Views>>,
    idle: Option<Arc<IdleViews>>,
    barrier: Arc<Barrier>,
    recorder: Option<Recorder>,
    settler: Option<Arc<Settler>>,
    offering: Option<Offering>,
    relay: Option<Relay>,
    remotes: Remotes,
    optional_hosts: Vec<String>,
    /// The epoch in which the surroundings were settled.
    epoch: Digest,
}

impl Supervision {
    async fn run(self, started: Started, kill: CancellationToken) -> Finished {
        let Started { mut child, proxy, relay: relay_socket, remotes, loopback, resets } = started;
        let member = Member::enrol(child.brake(), Arc::clone(&self.barrier));
        let network = Network {
            barrier: Arc::clone(&self.barrier),
            settings: Arc::clone(&self.network),
            optional: self.optional_hosts.clone(),
        };
        let onlooker = Onlooker::new(self.process.clone(), Arc::clone(&self.network), resets);
        let servers = {
            let loopback = loopback.clone();
            move || loopback.servers()
        };
        let relaying = relay::serve(relay_socket, self.relay.as_ref(), &self.barrier);
        let ports_are_inside = Notify::new();
        let running = async {
            ports_are_inside.notified().await;
            child.release()?;
            child.wait().await
        };
        let settling = async {
            match &self.settler {
                Some(settler) => settler.follow().await,
                None => pending().await,
            }
        };
        let offering = async {
            match &self.offering {
                Some(offering) => offering.follow().await,
                None => pending().await,
            }
        };
        let (exit_code, cause) = tokio::select! {
            status = running => (status.ok(), None),
            () = kill.cancelled() => (None, None),
            () = self.process.ended() => (None, Some(Cause::GrantEnded)),
            cause = self.follow_authority() => (None, Some(cause)),
            () = network.serve(proxy, Arc::new(loopback), || ports_are_inside.notify_one()) => (None, None),
            _ = settling => (None, None),
            never = offering => match never {},
            never = relaying => match never {},
            never = Box::pin(self.remotes.serve(remotes)) => match never {},
            never = onlooker.follow(servers) => match never {},
        };
        self.barrier.pause.end();
        child.kill().await;
        drop((member, self.home_lock, self.remotes));

        let Self { process, views, idle, barrier, recorder, settler, offering, .. } = self;
        let put_away = move || {
            onlooker.look(BTreeSet::new());
            let lost_writes = views.as_deref().map(Views::detach).unwrap_or_default();
            if let (Some(views), Some(idle)) = (views, idle) {
                idle.keep(views);
            }
            io::Result::Ok(lost_writes)
        };
        let lost_writes = blocking(put_away).await.unwrap_or_default();
        // Outside the sandbox, the program would have died of the write.
        let has_failed_unawares = exit_code == Some(0) && !lost_writes.is_empty();
        let exit_code = if has_failed_unawares { Some(BUS_ERROR) } else { exit_code };
        let drafts = match settler {
            Some(settler) => settler.finish().await,
            None => Settled::default(),
        };
        let changed = match recorder {
            Some(recorder) => recorder.finish().await,
            None => None,
        };
        process.finish(exit_code).await;
        // Stopping an actor withdraws its request, so its end must file no new one.
        let draft_requests = match offering {
            Some(offering) if cause.is_none() && !process.is_record_down() => {
                offering.finish().await
            }
            _ => Vec::new(),
        };
        let exit_code = exit_code.unwrap_or(KILLED);
        let mut refused = process.refusals();
        refused.retain(|refusal| refusal.reason.as_str() != GIT_CLOSED);
        Finished {
            exit_code,
            refused,
            git_closed: barrier.git.findings(),
            requests: process.requests(),
            lost_its_grant: cause == Some(Cause::GrantEnded),
            ended_by_outage: cause == Some(Cause::Outage),
            lost_writes,
            changed,
            drafts,
            draft_requests,
        }
    }

    /// Passes each change of authority on to the views. Returns if a direct folder is lost, or
    /// an outage leaves it undecided for too long.
    async fn follow_authority(&self) -> Cause {
        let mut epoch = self.epoch;
        loop {
            self.process.changed_from(epoch).await;
            epoch = self.process.epoch();
            match self.barrier.review_patiently().await {
                Ok(()) => {}
                Err(error) if error.is_undecided() => return Cause::Outage,
                Err(_) => return Cause::GrantEnded,
            }
        }
    }
}
