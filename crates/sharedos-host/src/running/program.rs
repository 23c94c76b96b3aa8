//! Running one program, on this process's terminal or standard streams.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::Ordering;

use sharedos_admin::{Acting, Error, Result};
use sharedos_files::journal::{Changed, Settled, file_at};
use sharedos_ports::{Outcome, Receipt, ResourceRef, ToolName};
use sharedos_sandbox::{Finished, Program, shell};

use crate::changes::ProtectedCommit;
use crate::host::Host;
use crate::running::Relay;
use crate::running::sandbox::Refusal;

/// How a confined program ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProgramEnd {
    /// Its exit status, or 128 plus the number of the signal that ended it.
    pub exit_code: i32,
    /// What it was refused, but for looks at files that do not exist.
    pub refused: Vec<Refusal>,
    /// What was put to a person on its behalf.
    pub requests: Vec<Receipt>,
    /// Whether it was ended because a grant that it ran under had ended.
    pub lost_its_grant: bool,
    /// Whether it was ended because it had a `direct` folder, and an outage lasted too long.
    pub ended_by_outage: bool,
    /// The files that it changed through a memory map, where the change could not be written.
    pub lost_writes: Vec<ResourceRef>,
    /// Why git was closed to it, and the remedy, for each repository that was.
    pub git_closed: Vec<String>,
    /// What it has changed that can be undone.
    pub changed: Option<Changed>,
    /// The commits among that which change a protected file.
    pub protected_commits: Vec<ProtectedCommit>,
    /// What became of its session's drafts.
    pub drafts: Settled,
    /// The request for earlier drafts, if it has just been rejected, and the one that offers these.
    pub draft_requests: Vec<Receipt>,
    /// Whether the store could not take all of its record. The rest waits in the journal for the next
    /// command.
    pub is_record_behind: bool,
}

impl Host {
    /// Runs a program in the sandbox as an actor, who needs `run` on `shell:/`. `words` are the
    /// program and its arguments. It starts in `folder` if that is under the file root.
    ///
    /// It has this process's terminal or standard streams, and is passed the signals that this
    /// process gets. The project's servers start only if it runs `sharedos mcp`. If a client is
    /// connected as the actor, the program also gets that client's keys, installation and settings.
    pub async fn run_program(
        &self,
        acting: &Acting,
        words: Vec<OsString>,
        folder: Option<&Path>,
    ) -> Result<Outcome<ProgramEnd>> {
        self.run_publishing(acting, words, folder, &[]).await
    }

    /// As [`run_program`](Self::run_program), with a grant of `listen` on each of `ports` that lasts
    /// for this run.
    pub async fn run_publishing(
        &self,
        acting: &Acting,
        words: Vec<OsString>,
        folder: Option<&Path>,
        ports: &[u16],
    ) -> Result<Outcome<ProgramEnd>> {
        self.rules.warm_up();
        let mut program = Program::new(words);
        program.cwd = folder.and_then(|folder| self.settings().under_root(folder));
        self.withdraw_published().await;
        let published = self.publish(acting, &program, ports).await?;
        let outcome = self.run_on_terminal(acting, program).await;
        if let Some(published) = published {
            drop(published);
            self.withdraw_published().await;
        }
        outcome
    }

    async fn run_on_terminal(
        &self,
        acting: &Acting,
        mut program: Program,
    ) -> Result<Outcome<ProgramEnd>> {
        // The sandbox brings the one tool that is called. Building others would only delay the start.
        let builder = self.kernel_builder().escalation_sink(self.request_sink());
        let kernel = builder.build().map_err(Error::failed)?;
        let sandbox = self.sandbox_for_commands()?;
        let relay = Relay::starting_on_demand(self, &sandbox);

        let context = self.context(acting).await?;
        let turn = kernel.open_turn(context.clone()).await;
        let snapshot = self.add_client_setup(&mut program, &turn).await?;
        let outcome = sandbox.run(&turn, program).await;
        drop((turn, snapshot));
        relay.shut_down().await;
        // Only then is it known whether the store has taken the ending.
        kernel.settled().await;
        let outcome = match outcome {
            Outcome::Succeeded { output } => {
                let Finished {
                    exit_code,
                    mut refused,
                    requests,
                    lost_its_grant,
                    ended_by_outage,
                    lost_writes,
                    git_closed,
                    changed,
                    drafts,
                    draft_requests,
                    ..
                } = output;
                let protected_commits = self.protected_commits_of(changed.as_ref()).await;
                let tool = ToolName::literal(shell::TOOL);
                // To make a file at a hidden name, a program first looks for it in vain.
                let applied = Vec::from_iter(drafts.applied.iter().filter_map(|it| file_at(it)));
                refused.retain(|refusal| !applied.contains(&refusal.need.resource));
                let refused = self.explain_refusals(&kernel, &context, tool, refused).await;
                Outcome::Succeeded {
                    output: ProgramEnd {
                        exit_code,
                        refused,
                        requests,
                        lost_its_grant,
                        ended_by_outage,
                        lost_writes,
                        git_closed,
                        changed,
                        protected_commits,
                        drafts,
                        draft_requests,
                        is_record_behind: self.is_record_behind.load(Ordering::Relaxed),
                    },
                }
            }
            Outcome::Denied { error } => Outcome::Denied { error },
            Outcome::Failed { error } => Outcome::Failed { error },
        };
        kernel.settled().await;
        Ok(outcome)
    }
}
