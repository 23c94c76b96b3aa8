//! A push: take its pack into quarantine, judge it there, and then make the real one under a lease.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sharedos_files::journal::file_at;
use sharedos_kernel::{CallEnd, OpenCall, ProcessCall};
use sharedos_net::remotes::{CHANGES, PUSH, TOOL};
use sharedos_ports::limits::MAX_CAPABILITIES;
use sharedos_ports::{Action, ReadWrite, ReasonCode, Requirement, ToolName};

use super::client::{Client, FLUSH, Voice, has_left, packet};
use super::failure::{Failure, Result};
use super::git::Git;
use super::mirror::{DEFAULT, Mirror, Refreshed, Refs};
use super::quarantine::Quarantine;
use super::summary::summarise;
use super::transport::Transport;
use super::update::{Change, Command, NO_ID, Update};
use super::{Remotes, requirement};
use crate::OUTSIDE_THE_ROOT;
use crate::linux::barrier::Barrier;
use crate::linux::net::Refusal;
use crate::linux::pause::{Undecided, known};
use crate::remote::{Push, Remote};

const CAPABILITIES: &str = "report-status side-band-64k delete-refs atomic ofs-delta";
const MAX_REFS: usize = 256;
/// Of the files that a rule objects to. Each has its own event on the record.
const MAX_PROTECTED: usize = 1024;
/// A decision that takes longer is waiting for a person.
const A_MOMENT: Duration = Duration::from_secs(1);

/// One push, after its ref names have been read.
struct Pushing<'a> {
    remote: &'a Remote,
    transport: Transport<'a>,
    quarantine: Quarantine,
    of_remote: Refs,
    commands: Vec<Command>,
}

impl Remotes {
    pub(super) async fn push(&self, mirror: &Mirror<'_>, client: &mut Client) -> Result {
        let remote = mirror.remote;
        let (any_push, connection) = (requirement(remote, &[], PUSH)?, remote.url.connection()?);
        self.decide(move |barrier| check_could_push(barrier, &any_push, &connection)).await?;
        let Refreshed { lock, transport, refs: of_remote } = tokio::select! {
            refreshed = mirror.refresh(&mut client.voice) => refreshed?,
            failure = has_left(&mut client.input) => return Err(failure),
        };
        let quarantine = Quarantine::new(mirror, &lock)?;
        lock.release()?;

        client.voice.begin(&advertisement(&of_remote)).await?;
        let commands = read_commands(client).await?;
        if commands.is_empty() {
            return Ok(());
        }
        let pushing = Pushing { remote, transport, quarantine, of_remote, commands };
        let outcome = self.carry_out(&pushing, client).await;
        if let Err(failure) = &outcome {
            client.voice.fail(failure).await?;
        }
        let line = |Command { name, .. }: &Command| match outcome {
            Ok(()) => format!("ok {name}\n"),
            Err(Failure::Refused(_)) => format!("ng {name} refused by SharedOS\n"),
            Err(Failure::CutOff(_)) => format!("ng {name} cut off, and may have arrived\n"),
            Err(_) => format!("ng {name} not pushed\n"),
        };
        let lines: Vec<_> = pushing.commands.iter().map(line).collect();
        Ok(client.voice.report(lines.into_iter()).await?)
    }

    async fn carry_out(&self, pushing: &Pushing<'_>, client: &mut Client) -> Result {
        let tips: Vec<_> = pushing.commands.iter().filter_map(|it| it.new.as_deref()).collect();
        if !tips.is_empty() {
            pushing.quarantine.receive(pushing.remote, &mut client.input).await?;
            pushing.quarantine.check_history(&tips).await?;
        }
        let call = self.call_for(pushing).await?;
        let epoch = self.barrier.process.epoch();
        let call = Arc::new(self.admit(call, &mut client.voice).await?);
        if let Err(error) = self.barrier.pass().await.and(client.voice.ping().await) {
            call.end(CallEnd::NotBegun).await;
            return Err(error.into());
        }

        let open = Arc::clone(&call);
        let check = move |barrier: &Barrier| {
            open.check(false).map_err(|it| Refusal::of_call(&barrier.process.context().actor, *it))
        };
        let outcome = tokio::select! {
            sent = pushing.send(&mut client.voice) => sent,
            failure = self.until_refused(epoch, check) => Err(failure),
        };
        call.end(if outcome.is_ok() { CallEnd::Done } else { CallEnd::Failed }).await;
        outcome.map_err(|failure| match failure {
            Failure::Rejected(_) => failure,
            _ => Failure::CutOff(failure.into()),
        })
    }

    /// The call needs each ref's action, and each change to a file that a rule objects to.
    async fn call_for(&self, pushing: &Pushing<'_>) -> Result<ProcessCall> {
        let Pushing { remote, quarantine: Quarantine { git, .. }, of_remote, commands, .. } =
            pushing;
        let (mut of_refs, mut of_files, mut updates) = (Vec::new(), Vec::new(), Vec::new());
        for command in commands {
            let segments = command.segments()?;
            let mut update = Update::of(command, of_remote, git).await?;
            let wanted = requirement(remote, &segments, update.action)?;
            self.check_within_root(&update, &wanted, git).await?;
            of_refs.push(wanted);

            let mut protected = Vec::new();
            for some in std::mem::take(&mut update.changes).chunks(MAX_PROTECTED) {
                for (change, wanted) in self.objected_among(some).await? {
                    protected.push(change.path.clone());
                    if !of_files.contains(&wanted) {
                        of_files.push(wanted);
                    }
                }
                if of_files.len().max(protected.len()) > MAX_PROTECTED {
                    return Err(Failure::new(format!(
                        "the rules object to more than {MAX_PROTECTED} of its files; push it in parts"
                    )));
                }
            }
            protected.truncate(MAX_CAPABILITIES);
            updates.push((update, protected));
        }
        let refs = summarise(&updates, git).await?;
        let push = Push { remote: remote.name.to_string(), url: remote.url.to_string(), refs };
        let arguments = serde_json::to_value(push).map_err(io::Error::from)?;
        Ok(push_that_needs([of_refs, of_files].concat()).with_arguments(arguments))
    }

    /// The root's path from the top of its repository.
    fn root_below_top(&self) -> PathBuf {
        let both = self.options.project.as_ref().zip(self.options.outer_repository());
        let below = both.and_then(|((root, _), outer)| root.strip_prefix(outer.top).ok());
        below.map(Path::to_owned).unwrap_or_default()
    }

    /// Git's plumbing can commit what the view would have refused.
    async fn check_within_root(
        &self,
        update: &Update<'_>,
        wanted: &Requirement,
        git: &Git,
    ) -> Result {
        let Some(path) = update.change_outside(&self.root_below_top(), git).await? else {
            return Ok(());
        };
        let reason = ReasonCode::custom(OUTSIDE_THE_ROOT);
        self.barrier.process.refuse(wanted, reason.clone());
        let remedy = format!(
            "It changes {path:?}, which is outside the root, so only your user can push it."
        );
        Err(Refusal::denied(wanted, reason, remedy).into())
    }

    /// No rule speaks of what lies outside the root, so that is judged as if it lay in the root.
    async fn objected_among<'a>(
        &self,
        changes: &'a [Change],
    ) -> Result<Vec<(&'a Change, Requirement)>> {
        let root = self.root_below_top();
        let requirement = |Change { path, act }: &Change| {
            // No resource has these characters, but the rest of such a name can still fit a rule.
            let name = path.strip_prefix(&root).unwrap_or(path).to_string_lossy();
            let file = file_at(&name.replace(|it: char| it == '\\' || it.is_control(), "_"));
            let file = file.ok_or_else(|| {
                Failure::new(format!("no rule can judge the name {path:?}; rename it"))
            })?;
            Ok(act.on(&file).pushed())
        };
        let all: Vec<_> = changes.iter().map(requirement).collect::<Result<_>>()?;
        let call = push_that_needs(all.clone());
        let objections = self
            .decide(move |barrier| {
                Ok(barrier.process.objections_to(&call).ok_or(io::Error::from(Undecided))?)
            })
            .await?;
        let judged = changes.iter().zip(all).zip(objections);
        Ok(judged.filter_map(|(objected, objection)| objection.map(|_| objected)).collect())
    }

    /// An approval that comes after git has left pushes nothing.
    async fn admit(&self, call: ProcessCall, voice: &mut Voice) -> Result<OpenCall> {
        let process = &self.barrier.process;
        let attempt = || async {
            let decided = process.call(call.clone(), self.options.approval_wait).await;
            decided.map_err(|refused| Refusal::of_call(&process.context().actor, *refused))
        };
        let waiting = async {
            tokio::time::sleep(A_MOMENT).await;
            drop(
                voice
                    .tell("this push waits for your user, who sees it with `sharedos requests`")
                    .await,
            );
            voice.ping_until_gone().await
        };
        tokio::select! {
            decided = self.barrier.pause.retry(attempt) => Ok(decided?),
            failure = waiting => Err(failure),
        }
    }
}

impl Pushing<'_> {
    /// With a lease on each id that was judged, the remote takes this push or nothing.
    async fn send(&self, voice: &mut Voice) -> Result {
        let (mut leases, mut refspecs) = (Vec::new(), Vec::new());
        for Command { name, old, new } in &self.commands {
            leases
                .push(format!("--force-with-lease={name}:{}", old.as_deref().unwrap_or_default()));
            // Git would take a bare id for a ref's name first, and anyone can name a tag so.
            let source = new.as_ref().map(|id| format!("{id}^{{object}}")).unwrap_or_default();
            refspecs.push(format!("{source}:{name}"));
        }
        let url = self.remote.url.to_string();
        let mut arguments = vec!["push", "--progress", "--porcelain"];
        // Some servers lack it, and one ref does not need it.
        arguments.extend((self.commands.len() > 1).then_some("--atomic"));
        arguments.extend(leases.iter().map(String::as_str).chain(["--", &url]));
        arguments.extend(refspecs.iter().map(String::as_str));
        self.transport.run(&self.quarantine.git, &arguments, voice).await
    }
}

fn push_that_needs(all: Vec<Requirement>) -> ProcessCall {
    ProcessCall::new(ToolName::literal(TOOL), all)
}

/// Git is shown the remote's refs before it says what it wants. So the remote is not even reached for
/// a process that could push nothing, whatever were approved.
fn check_could_push(
    Barrier { process, .. }: &Barrier,
    any_push: &Requirement,
    connection: &Requirement,
) -> Result<(), Refusal> {
    let objections = process.objections_to(&push_that_needs(vec![connection.clone()]));
    let objection = objections.ok_or(io::Error::from(Undecided))?.pop().flatten();
    let mut could_push = false;
    for action in CHANGES {
        could_push |= known(process.would_reach(&Action::literal(action), &any_push.resource))?;
    }
    if could_push && objection.is_none_or(|objection| !objection.ask.is_empty()) {
        return Ok(());
    }
    let refused = process.access(any_push, ReadWrite::Write).map(drop);
    refused.map_err(|denial| Refusal::by_kernel(&process.context().actor, any_push, denial))
}

fn advertisement(of_remote: &Refs) -> Vec<u8> {
    let refs = of_remote.iter().filter(|(name, _)| *name != DEFAULT);
    let mut lines = refs.map(|(name, id)| format!("{id} {name}"));
    let first = lines.next().unwrap_or_else(|| format!("{NO_ID} capabilities^{{}}"));
    let lines = [format!("{first}\0{CAPABILITIES}")].into_iter().chain(lines);
    lines.flat_map(|line| packet(line.as_bytes())).chain(FLUSH.iter().copied()).collect()
}

async fn read_commands(client: &mut Client) -> Result<Vec<Command>> {
    let (mut commands, mut names) = (Vec::new(), HashSet::new());
    while let Some(line) = client.read_packet().await? {
        // The mirror has the history that a shallow clone lacks.
        if line.starts_with("shallow ") {
            continue;
        }
        client.voice.use_bands();
        let command = line.split(['\0', '\n']).next().and_then(Command::parse);
        let command = command.filter(|command| names.insert(command.name.clone()));
        commands.push(
            command.ok_or_else(|| Failure::new("a ref's name or id is malformed or repeated"))?,
        );
        if commands.len() > MAX_REFS {
            return Err(Failure::new(format!("push at most {MAX_REFS} refs at a time")));
        }
    }
    Ok(commands)
}
