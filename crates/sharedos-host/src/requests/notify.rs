//! Starting the configuration's `notify` program for each new request.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use sharedos_ports::{
    AccessContext, Escalation, EscalationSink, HandlerError, Id, PortError, Receipt, async_trait,
};
use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::config::{Settings, search_path};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::text::safe;

/// One may stay for as long as its dialog is open, and an agent must not pile them up.
static RUNNING: Semaphore = Semaphore::const_new(32);

/// The store as a place for requests, with a word to the person for each that it keeps.
struct NotifyingSink(Host);

#[async_trait]
impl EscalationSink for NotifyingSink {
    async fn submit(
        &self,
        asked: &Escalation,
        context: &AccessContext,
    ) -> Result<(), HandlerError> {
        self.0.store.submit(asked, context).await?;
        // The request stands, whether or not anyone hears of it.
        if let Err(error) = self.0.notify(&asked.id).await {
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

    async fn notify(&self, id: &Id) -> Result {
        let settings = self.settings();
        let Some(line) = &settings.notify else { return Ok(()) };
        // One that has joined an earlier request is not listed under its own id.
        let listed = self.requests().await?.into_iter().find(|it| it.escalation.id == *id);
        let Some(request) = listed else { return Ok(()) };

        self.require_trust()?;
        let search_path = search_path_outside_root(settings)?;
        settings.check_notify(&search_path)?;
        let place = RUNNING.try_acquire().map_err(|_| Error::failed("32 are still running"))?;

        // A file, since a pipe would make us wait for the program to read it.
        let mut input = tempfile::tempfile()?;
        let mut json = serde_json::to_vec(&self.review(request).await?)?;
        json.push(b'\n');
        input.write_all(&json)?;
        input.rewind()?;

        let mut words = line.words().into_iter();
        let mut command = Command::new(words.next().unwrap_or_default());
        // Away from the project, where an interpreter would look for modules.
        command.args(words).current_dir("/");
        command.env("PATH", search_path).env("SHAREDOS_CONFIG", &settings.file);
        // Our own streams may be an agent's connection, or its screen.
        command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        tokio::spawn(async move {
            if let Ok(status) = child.wait().await
                && !status.success()
            {
                tracing::warn!("`notify` ended with {status}");
            }
            drop(place);
        });
        Ok(())
    }
}

/// `PATH` without the folders that an agent may write, such as a virtual environment's.
fn search_path_outside_root(settings: &Settings) -> Result<OsString> {
    let is_outside = |folder: &PathBuf| {
        let is_named_under_root = settings.root.iter().any(|root| folder.starts_with(root));
        folder.is_absolute() && !is_named_under_root && settings.under_root(folder).is_none()
    };
    std::env::join_paths(std::env::split_paths(&search_path()).filter(is_outside))
        .map_err(Error::failed)
}
