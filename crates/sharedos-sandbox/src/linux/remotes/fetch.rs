//! A fetch: decide it, refresh the mirror, examine what is new, and let git serve the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sharedos_files::journal::file_at;
use sharedos_net::remotes::FETCH;
use sharedos_ports::{ReadWrite, ReasonCode, Requirement};

use super::client::{Client, Voice, has_left};
use super::failure::{Failure, Result};
use super::mirror::{HEAD, Mirror, OF_REMOTE, Refreshed, Refs, SEED};
use super::{Remotes, requirement};
use crate::GIT_CLOSED;
use crate::linux::barrier::Barrier;
use crate::linux::channel::blocking;
use crate::linux::net::Refusal;
use crate::linux::pause::Transient;
use crate::linux::view::Act;

const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(500);
const MAX_WITHHELD_TOLD: usize = 10;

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
        client.voice.begin(b"").await?;
        tokio::select! {
            served = serve(mirror, client) => Ok(served?),
            failure = refused => Err(failure),
        }
    }

    async fn prepare(&self, mirror: &Mirror<'_>, voice: &mut Voice) -> Result {
        let Refreshed { lock, of_remote, mut examined, .. } = mirror.refresh(voice).await?;
        let mut moved = of_remote.clone();
        moved.retain(|name, id| examined.get(name) != Some(id));
        let withheld = withheld_among(mirror, &moved).await?;
        moved.retain(|_, id| !withheld.contains_key(id));
        let gone = examined.extract_if(.., |name, _| name != HEAD && !of_remote.contains_key(name));
        release(mirror, &gone.collect(), &moved).await?;
        lock.release()?;

        if let (Some(entry), Some(commit)) = (&self.entry, moved.get(HEAD).or(examined.get(HEAD))) {
            let (entry, name, commit) =
                (Arc::clone(entry), mirror.remote.name.clone(), commit.clone());
            blocking(move || entry.note_default_branch(name.as_str(), &commit)).await?;
        }
        let named = of_remote.iter().filter(|(name, _)| *name != HEAD);
        let named: Vec<_> =
            named.filter_map(|(name, id)| Some((name, withheld.get(id)?))).collect();
        for (name, why) in named.iter().take(MAX_WITHHELD_TOLD) {
            voice.tell(&format!("what is new on {name} is withheld: {why}")).await?;
        }
        if !named.is_empty() {
            let remedy =
                "to let it in, your user can run `git fetch` and `sharedos doctor --accept-git`";
            voice.tell(&format!("{remedy} outside the sandbox")).await?;
        }
        Ok(())
    }
}

/// What is fetched is as good as read from the repository, so it needs that too, and raises its labels.
fn access(barrier: &Barrier, wanted: &Requirement) -> Result<(), Refusal> {
    let process = &barrier.process;
    let refusal = |wanted, denial| Refusal::by_kernel(&process.context().actor, wanted, denial);
    let reads: Vec<_> = [".git", ".git/objects"]
        .into_iter()
        .flat_map(file_at)
        .map(|it| Act::Read.on(&it))
        .collect();
    for read in &reads {
        if barrier.git.bars(process, Act::Read, &read.resource) {
            let remedy = barrier.git.findings().join(" ");
            return Err(Refusal::denied(read, ReasonCode::custom(GIT_CLOSED), remedy));
        }
        process.access(read, ReadWrite::Read).map_err(|denial| refusal(read, denial))?;
    }
    // As a write, so that it is recorded by name and not only counted.
    let Err(denial) = process.access(wanted, ReadWrite::Write) else { return Ok(()) };
    let refusal = refusal(wanted, denial);
    let request = (!refusal.is_undecided()).then(|| process.ask_for(wanted)).flatten();
    Err(refusal.with_request(request))
}

/// The ids among `moved` that bring what no process may read, each with the reason.
async fn withheld_among(mirror: &Mirror<'_>, moved: &Refs) -> Result<BTreeMap<String, String>> {
    let mut withheld = BTreeMap::new();
    let Some(check) = mirror.remote.check.clone().filter(|_| !moved.is_empty()) else {
        return Ok(withheld);
    };
    let tips = BTreeSet::from_iter(moved.values());
    let (folder, objects) = (mirror.git.folder.clone(), new_objects(mirror, &tips).await?);
    let findings = blocking(move || io::Result::Ok(check(&folder, &objects))).await?;
    let findings =
        findings.map_err(|why| Failure::new(format!("what is new cannot be examined: {why}")))?;
    for tip in tips.into_iter().filter(|_| !findings.is_empty()) {
        let objects = new_objects(mirror, &BTreeSet::from([tip])).await?;
        let finding = objects.iter().find_map(|id| findings.get(id));
        withheld.extend(finding.map(|why| (tip.clone(), why.clone())));
    }
    Ok(withheld)
}

async fn new_objects(mirror: &Mirror<'_>, tips: &BTreeSet<&String>) -> Result<Vec<String>> {
    let input: String = tips.iter().flat_map(|tip| [tip, "\n"]).collect();
    let seed = format!("--glob={SEED}");
    let arguments = [
        "rev-list",
        "--objects",
        "--no-object-names",
        "--stdin",
        "--not",
        "--branches",
        "--tags",
        &seed,
    ];
    let listing = mirror.git.output(&arguments, input.as_bytes()).await?;
    Ok(String::from_utf8_lossy(&listing).lines().map(str::to_owned).collect())
}

/// Changes what a fetch is shown.
async fn release(mirror: &Mirror<'_>, gone: &Refs, moved: &Refs) -> Result {
    let deletions: String = gone.keys().map(|name| format!("delete {name}\n")).collect();
    let updates: String = moved.iter().map(|(name, id)| format!("update {name} {id}\n")).collect();
    // In one transaction, `a` could not give way to `a/b`.
    for commands in [deletions, updates].iter().filter(|it| !it.is_empty()) {
        mirror.git.output(&["update-ref", "--no-deref", "--stdin"], commands.as_bytes()).await?;
    }
    if !moved.is_empty() {
        mirror.git.text(&["pack-refs", "--all"]).await?;
        mirror.git.text(&["-c", "gc.autoDetach=false", "gc", "--auto", "--quiet"]).await?;
    }
    Ok(())
}

/// It speaks the protocol's first version, in which a client can ask only for the refs that it is shown.
async fn serve(mirror: &Mirror<'_>, client: &Client) -> io::Result<()> {
    let [of_remote, seed] = [OF_REMOTE, SEED].map(|refs| format!("uploadpack.hideRefs={refs}"));
    let mut git =
        mirror.git.command(&["-c", &of_remote, "-c", &seed, "upload-pack", "--strict"])?;
    git.arg(&mirror.git.folder).stdin(client.hand_over()?).stdout(client.hand_over()?);
    git.stderr(Stdio::null()).status().await.map(drop)
}
