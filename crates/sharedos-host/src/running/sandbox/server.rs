//! MCP servers that run confined, each as `service:NAME`.

use std::sync::Arc;
use std::time::Duration;

use sharedos_admin::text::{grant_command, grant_command_for, list, safe, shell_word};
use sharedos_admin::{Acting, Error, Result};
use sharedos_kernel::Kernel;
use sharedos_mcp::{Launched, Launcher, ServerProcess};
use sharedos_ports::{PortError, Purpose, ToolName, async_trait};
use sharedos_sandbox::{Confined, Program, Sandbox, shell};
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};

use super::installations::WithInstallations;
use super::{Obstacle, Refusal};
use crate::config::{ServerSettings, Settings, server_actor};
use crate::host::Host;

/// How often the log is told of what a running server has been refused.
const REFUSALS_INTERVAL: Duration = Duration::from_secs(1);
/// How many refusals are spelled out at a time. The audit trail has them all.
const MAX_REFUSALS_NAMED: usize = 5;

/// The kernel that decides what confined servers do. The project's own cannot, since it is built
/// from their tools.
#[derive(Debug, Clone)]
pub(crate) struct ServerKernel(Kernel);

impl ServerKernel {
    pub(crate) fn new(host: &Host) -> Result<Self> {
        let grants = WithInstallations::new(host)?;
        let builder = host.kernel_builder_on(grants).escalation_sink(host.request_sink());
        builder.build().map(Self).map_err(Error::failed)
    }

    /// Waits until the ending of each server that was shut down is on the record.
    pub(crate) async fn settled(&self) {
        self.0.settled().await;
    }
}

/// What to start for `server`, if it is a program and runs confined.
pub(crate) fn server_program(settings: &Settings, server: &ServerSettings) -> Option<Program> {
    let folder = settings.folder();
    let line = server.command_line(folder).filter(|_| server.sandbox != Some(false))?;
    let mut program = Program::new(line.words());
    program.cwd = Some(settings.under_root(folder).unwrap_or_else(|| folder.to_owned()));
    if line.is_python_without_script() {
        // This keeps a file that an agent leaves in the project from being imported as the server.
        program.env.push(("PYTHONSAFEPATH".into(), "1".into()));
    }
    program.env.extend(server.variables());
    program.read = server.read.clone();
    program.secret_words = server.secret_arguments().map(Into::into).collect();
    Some(program)
}

impl Host {
    pub(crate) fn confining_launcher(
        &self,
        kernel: &ServerKernel,
        name: &str,
        program: Program,
    ) -> Result<Arc<dyn Launcher>> {
        let confinement = Confinement {
            host: self.clone(),
            kernel: kernel.0.clone(),
            acting: Acting::new(server_actor(name)?, Purpose::literal("general")),
            program,
        };
        Ok(Arc::new(OnHostRuntime { runtime: Handle::current(), confinement: confinement.into() }))
    }
}

/// A server's own runtime may be flooded, and ends with the server. Its grants must be kept current
/// all the same, through connections to the store that outlive it.
struct OnHostRuntime {
    runtime: Handle,
    confinement: Arc<Confinement>,
}

#[async_trait]
impl Launcher for OnHostRuntime {
    async fn launch(&self) -> Result<Launched, PortError> {
        let confinement = Arc::clone(&self.confinement);
        let launched = self.runtime.spawn(confinement.launch()).await?;
        launched.map_err(|problem| format!("it was not started: {problem}").into())
    }
}

struct Confinement {
    host: Host,
    kernel: Kernel,
    acting: Acting,
    program: Program,
}

#[derive(Clone)]
struct Ending {
    exit_code: i32,
    advice: String,
}

impl Confinement {
    async fn launch(self: Arc<Self>) -> Result<Launched, PortError> {
        // Nothing answers on this sandbox's relay, and it has none of the variables of commands.
        let sandbox = Sandbox::new(self.host.sandbox_options()?);
        let context = self.host.context_with_all_namespaces(&self.acting);
        let mut confined = sandbox.spawn(&self.kernel, context, self.program.clone()).await?;

        let no_pipe = "its standard streams are not pipes";
        let stdin = confined.stdin.take().ok_or(no_pipe)?.into_owned_fd()?;
        let stdout = confined.stdout.take().ok_or(no_pipe)?.into_owned_fd()?;
        let stderr = confined.stderr.take().ok_or(no_pipe)?.into_owned_fd()?;
        let (keep_alive, let_go) = oneshot::channel();
        let (tell_ending, ending) = watch::channel(None);
        tokio::spawn(async move {
            tell_ending.send_replace(Some(self.supervise(confined, let_go).await));
            drop(sandbox);
        });
        let process = Box::new(ConfinedServer { keep_alive: Some(keep_alive), ending });
        Ok(Launched { stdin, stdout, stderr, process })
    }

    /// Logs what the server is refused, until it ends or is let go.
    async fn supervise(&self, mut confined: Confined, mut let_go: oneshot::Receiver<()>) -> Ending {
        let mut logged = 0;
        let finished = loop {
            tokio::select! {
                finished = confined.wait() => break finished,
                _ = &mut let_go => break confined.kill().await,
                () = tokio::time::sleep(REFUSALS_INTERVAL) => {}
            }
            let refused = confined.refusals();
            self.log_missing_grants(refused.get(logged..).unwrap_or_default()).await;
            logged = refused.len();
        };
        self.log_missing_grants(finished.refused.get(logged..).unwrap_or_default()).await;

        let refusals = self.explain(finished.refused).await;
        let actor = &self.acting.actor;
        let advice = if refusals.is_empty() {
            format!(
                "it runs confined, and has only what its `read` names and what {actor} is granted, \
                 as by `{}`",
                grant_command(actor, "@read", "files:/")
            )
        } else {
            self.describe(&refusals)
        };
        Ending { exit_code: finished.exit_code, advice }
    }

    /// A server that is up may still fail its calls for want of a grant, and cannot say why.
    async fn log_missing_grants(&self, refused: &[sharedos_kernel::Refusal]) {
        let mut refusals = self.explain(refused.to_vec()).await;
        refusals.retain(|refusal| refusal.obstacle == Obstacle::NoGrant);
        if !refusals.is_empty() {
            tracing::warn!("{}", safe(self.describe(&refusals)));
        }
    }

    async fn explain(&self, refused: Vec<sharedos_kernel::Refusal>) -> Vec<Refusal> {
        let context = self.host.context_with_all_namespaces(&self.acting);
        let tool = ToolName::literal(shell::SERVER_TOOL);
        self.host.explain_refusals(&self.kernel, &context, tool, refused).await
    }

    fn describe(&self, refusals: &[Refusal]) -> String {
        let actor = &self.acting.actor;
        let mut parts = Vec::new();
        for Refusal { need, obstacle } in refusals.iter().take(MAX_REFUSALS_NAMED) {
            let actions = shell_word(list(&need.actions, ","));
            let resource = shell_word(&need.resource);

            let cure = match obstacle {
                Obstacle::NoGrant => {
                    format!(" (`{}`)", grant_command_for(actor, &need.clone().into()))
                }
                Obstacle::Rule(rule) => format!(" (by the rule {:?})", rule.as_str()),
                Obstacle::AskingRule(rule) => {
                    format!(" (by the rule {:?}, which an approval can lift)", rule.as_str())
                }
                Obstacle::RuleAfterLabels { rule, after } => {
                    let after = list(after, " and ");
                    format!(
                        " (by the rule {:?}, after {after}; see `sharedos sessions`)",
                        rule.as_str()
                    )
                }
                Obstacle::HardLink => " (it has a hard link elsewhere)".to_owned(),
                Obstacle::ForeignCredential => {
                    " (it sent a key other than its placeholder)".to_owned()
                }
                Obstacle::OutsideTheRoot
                | Obstacle::Repository
                | Obstacle::BareRepository
                | Obstacle::Other => String::new(),
            };
            parts.push(format!("{actions} on {resource}{cure}"));
        }
        if refusals.len() > MAX_REFUSALS_NAMED {
            parts.push(format!("and more (`sharedos audit --denied --actor {actor}`)"));
        }
        format!("{actor} was refused {}", list(parts, ", "))
    }
}

/// The side of a confined server that its own thread holds.
struct ConfinedServer {
    /// The server is killed when this is dropped.
    keep_alive: Option<oneshot::Sender<()>>,
    ending: watch::Receiver<Option<Ending>>,
}

impl ConfinedServer {
    /// There is none if the host's runtime has gone, which also kills the server.
    async fn ending(&mut self) -> Option<Ending> {
        self.ending.wait_for(Option::is_some).await.ok()?.clone()
    }
}

#[async_trait]
impl ServerProcess for ConfinedServer {
    async fn wait(&mut self) -> String {
        match self.ending().await {
            Some(ending) => format!("exit status: {}", ending.exit_code),
            None => "its supervisor".to_owned(),
        }
    }

    async fn end(&mut self) -> Option<String> {
        self.keep_alive = None;
        Some(self.ending().await?.advice)
    }
}
