//! A fetch: decide it, refresh the mirror, and let git serve that.

use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use sharedos_files::journal::file_at;
use sharedos_net::remotes::FETCH;
use sharedos_ports::{ReadWrite, ReasonCode, Requirement, ResourceRef};

use super::client::{Client, Voice, has_left};
use super::failure::Result;
use super::mirror::{DEFAULT, Mirror, Refreshed, SEED};
use super::{Remotes, requirement};
use crate::GIT_CLOSED;
use crate::linux::barrier::Barrier;
use crate::linux::channel::blocking;
use crate::linux::net::Refusal;
use crate::linux::pause::Transient;
use crate::linux::view::Act;

const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(500);
const FOR_PARTIAL_CLONES: [&str; 2] = ["uploadpack.allowFilter", "uploadpack.allowAnySHA1InWant"];

impl Remotes {
    pub(super) async fn fetch(&self, mirror: &Mirror<'_>, client: &mut Client) -> Result {
        let wanted = requirement(mirror.remote, &[], FETCH)?;
        let check = move |barrier: &Barrier| access(barrier, &wanted);
        let deadline = Instant::now() + self.options.approval_wait;
        let epoch = loop {
            let epoch = self.barrier.process.epoch();
            match self.decide(check.clone()).await {
                Err(refusal) if refusal.is_pending() && Instant::now() < deadline => {
                    tokio::time::sleep(TIME_BETWEEN_LOOKS).await;
                }
                decided => break decided.map(|()| epoch)?,
            }
        };
        self.barrier.pass().await?;

        let mut refused = std::pin::pin!(self.until_refused(epoch, check));
        tokio::select! {
            prepared = self.prepare(mirror, &mut client.voice) => prepared?,
            failure = has_left(&mut client.input) => return Err(failure),
            failure = &mut refused => return Err(failure),
        }
        // A new mirror has taken objects from the project, which the view has not seen.
        self.barrier.git.doubt_all();
        self.decide(require_open).await?;
        client.voice.begin(b"").await?;
        tokio::select! {
            served = serve(mirror, client) => Ok(served?),
            failure = refused => Err(failure),
        }
    }

    async fn prepare(&self, mirror: &Mirror<'_>, voice: &mut Voice) -> Result {
        let Refreshed { lock, mut refs, .. } = mirror.refresh(voice).await?;
        lock.release()?;
        if let Some((entry, commit)) = self.entry.clone().zip(refs.remove(DEFAULT)) {
            let name = mirror.remote.name.clone();
            blocking(move || entry.note_default_branch(name.as_str(), &commit)).await?;
        }
        Ok(())
    }
}

/// What is fetched is as good as read from the repository, so it needs that too, and raises its labels.
fn access(barrier: &Barrier, wanted: &Requirement) -> Result<(), Refusal> {
    require_open(barrier)?;
    let process = &barrier.process;
    let refusal = |wanted, denial| Refusal::by_kernel(&process.context().actor, wanted, denial);
    let reads: Vec<_> = [".git", ".git/objects"]
        .into_iter()
        .flat_map(file_at)
        .map(|it| Act::Read.on(&it))
        .collect();
    for read in &reads {
        process.access(read, ReadWrite::Read).map_err(|denial| refusal(read, denial))?;
    }
    // As a write, so that it is recorded by name and not only counted.
    let Err(denial) = process.access(wanted, ReadWrite::Write) else { return Ok(()) };
    let refusal = refusal(wanted, denial);
    let request = (!refusal.is_undecided()).then(|| process.ask_for(wanted)).flatten();
    Err(refusal.with_request(request))
}

fn require_open(barrier: &Barrier) -> Result<(), Refusal> {
    let is_barred = |it: &ResourceRef| barrier.git.bars(&barrier.process, Act::Read, it);
    let Some(objects) = file_at(".git/objects").filter(is_barred) else { return Ok(()) };
    let remedy = barrier.git.findings().join(" ");
    Err(Refusal::denied(&Act::Read.on(&objects), ReasonCode::custom(GIT_CLOSED), remedy))
}

async fn serve(mirror: &Mirror<'_>, client: &Client) -> io::Result<()> {
    let hidden = [DEFAULT, SEED].map(|refs| format!("uploadpack.hideRefs={refs}"));
    let settings = hidden.iter().map(String::as_str).chain(FOR_PARTIAL_CLONES);
    let mut git = mirror.git.command(&Vec::from_iter(settings.flat_map(|it| ["-c", it])))?;
    git.args(["upload-pack", "--strict"]).arg(&mirror.git.folder);
    git.stdin(client.hand_over()?).stdout(client.hand_over()?).stderr(Stdio::null());
    git.status().await.map(drop)
}
