//! Telling a person of each new request, on the terminal and by the configuration's `notify` program.

use std::io::{Seek, Write};
use std::process::Stdio;
use std::time::Duration;

use sharedos_admin::text::safe;
use sharedos_admin::{Error, Result};
use sharedos_ports::{
    AccessContext, Address, Escalation, EscalationSink, HandlerError, Id, PortError, Receipt,
    async_trait,
};
use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::host::Host;

/// One may stay for as long as its dialog is open, and an agent must not pile them up.
static RUNNING: Semaphore = Semaphore::const_new(32);

/// Stores each request, and then tells of it.
struct NotifyingSink(Host);

#[async_trait]
impl EscalationSink for NotifyingSink {
    async fn submit(
        &self,
        asked: &Escalation,
        context: &AccessContext,
    ) -> Result<(), HandlerError> {
        self.0.store.submit(asked, context).await?;
        // The request is stored even if `notify` fails.
        if let Err(error) = self.0.notify(&asked.id, &context.actor).await {
            tracing::warn!("`notify` was not started: {}", safe(error));
        }
        Ok(())
    }

    async fn receipt(
        &self,
        asked: &Escalation,
        context: &AccessContext,
    ) -> Result<Receipt, PortError> {
        self.0.store.receipt(asked, context).await
    }

    async fn wait(
        &self,
        id: &Id,
        context: &AccessContext,
        patience: Duration,
    ) -> Result<Option<Receipt>, PortError> {
        self.0.store.wait(id, context, patience).await
    }
}

impl Host {
    /// Where this project's kernels file requests.
    pub(crate) fn request_sink(&self) -> impl EscalationSink + 'static {
        NotifyingSink(self.clone())
    }

    async fn notify(&self, id: &Id, actor: &Address) -> Result {
        let settings = self.settings();
        // One that has joined an earlier request is not listed under its own id.
        let listed = self.requests().await?.into_iter().find(|it| it.escalation.id == *id);
        let Some(request) = listed else { return Ok(()) };

        let waiting =
            if request.escalation.drafts.is_some() { "has drafts" } else { "has a request" };
        let text = format!("{} {waiting} for you: sharedos approve {id}", safe(actor));
        tokio::task::spawn_blocking(move || sharedos_sandbox::alert(&text))
            .await
            .map_err(Error::failed)?;

        let Some(line) = &settings.notify else { return Ok(()) };
        self.require_trust()?;
        let mut command = Command::from(settings.owners_command(line)?);
        let permit = RUNNING.try_acquire().map_err(|_| Error::failed("32 are still running"))?;

        // A file, since a pipe would make us wait for the program to read it.
        let mut input = tempfile::tempfile()?;
        let mut json = serde_json::to_vec(&self.review(request).await?)?;
        json.push(b'\n');
        input.write_all(&json)?;
        input.rewind()?;

        command.env("SHAREDOS_CONFIG", &settings.file);
        // A `sharedos` that it starts must find the same store, even one under the root.
        for name in ["SHAREDOS_STORE", "XDG_STATE_HOME"] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        // Our own streams may be an agent's connection, or its screen.
        command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        tokio::spawn(async move {
            if let Ok(status) = child.wait().await
                && !status.success()
            {
                tracing::warn!("`notify` ended with {status}");
            }
            drop(permit);
        });
        Ok(())
    }
}
