//! The project's sandbox, as its configuration describes it.

mod installations;
mod refusals;
mod server;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sharedos_admin::{Error, Result};
use sharedos_sandbox::{Finding, Remote, Sandbox, SandboxOptions};
use sharedos_store::sql::Store;

pub use self::refusals::{Obstacle, Refusal};
pub(crate) use self::server::{ServerKernel, server_program};
use crate::config::{Storage, variables};
use crate::host::Host;
use crate::project::Project;
use crate::setup::connect::set_up_call;

/// Any other program that was started again would run its own `main`, and so start itself again.
static IS_THIS_PROGRAM_A_HELPER: AtomicBool = AtomicBool::new(false);

/// Sets a sandbox up and exits, if this process was started to do that. Otherwise it returns at once.
///
/// Call it on the first line of `main`, before any thread is started, or else
/// [name another helper](Project::sandbox_helper).
pub fn run_helper_if_asked() {
    sharedos_sandbox::run_helper_if_asked();
    IS_THIS_PROGRAM_A_HELPER.store(true, Ordering::Relaxed);
}

impl Project {
    /// Tries each thing that the sandbox needs of this machine. It needs no configuration.
    pub async fn diagnose(&self) -> Result<Vec<Finding>> {
        let distrusted = match self.config_in_force() {
            Ok(config) => config.settings.agents_folders(),
            // The root is unknown, and is usually here.
            Err(_) => Vec::from_iter(self.file().parent().map(Into::into)),
        };
        Ok(sharedos_sandbox::diagnose_outside(&self.helper_program()?, &distrusted).await)
    }

    pub(crate) fn helper_program(&self) -> Result<PathBuf> {
        match &self.helper {
            Some(named) => Ok(named.clone()),
            None if IS_THIS_PROGRAM_A_HELPER.load(Ordering::Relaxed) => {
                Ok(std::env::current_exe()?)
            }
            None => Err(Error::invalid(
                "the sandbox has no helper program; call `run_helper_if_asked` first in `main`, \
                 or name one with `Project::sandbox_helper`",
            )),
        }
    }
}

impl Host {
    /// Whether there is a helper, and a place for home folders. The machine may still lack something.
    pub(crate) fn has_sandbox(&self) -> bool {
        self.rules.project.helper_program().is_ok() && self.settings().state.path().is_some()
    }

    /// The sandbox of `shell.run`.
    pub(crate) fn sandbox_for_commands(&self) -> Result<Sandbox> {
        let configured = &self.settings().sandbox;
        let mut options = self.sandbox_options()?;
        options.env = variables(&configured.pass_env, &configured.env);
        let rules = Arc::clone(&self.rules);
        options.call_setup = Some(Arc::new(move |program, context| {
            Box::new(set_up_call(&rules.settings, program, context))
        }));
        let sandbox = Sandbox::new(options);
        self.offer_drafts_of(&sandbox);
        Ok(sandbox)
    }

    /// What holds for commands and servers alike.
    fn sandbox_options(&self) -> Result<SandboxOptions> {
        let settings = self.settings();
        let mut options = SandboxOptions::new(settings.homes()?);
        options.helper = self.rules.project.helper_program()?;
        options.project = settings.root.clone().zip(self.files()?);
        options.repository = settings.sandbox.repository.clone();
        options.read = settings.sandbox.read.clone();
        options.direct = settings.sandbox.direct.clone();
        options.max_processes = settings.sandbox.max_processes.unwrap_or(options.max_processes);
        options.max_tmp_mib = settings.sandbox.max_tmp_mib.unwrap_or(options.max_tmp_mib);
        options.secrets = self.secrets.to_vec();
        options.remotes = self.remotes()?;
        options.approval_wait = settings.approval_wait;
        options.never_visible = settings.state_files();
        options.read_only = settings.config_files();
        let rules = Arc::clone(&self.rules);
        options.git_check = Some(Arc::new(move |git_folder| rules.why_git_is_closed(git_folder)));
        if let Storage::Url(url) = &settings.store {
            options.never_dial = Store::postgres_addresses(url)?;
        }
        Ok(options)
    }

    fn remotes(&self) -> Result<Vec<Remote>> {
        let settings = self.settings();
        let mut remotes = Vec::new();
        for (name, table) in &settings.remotes {
            let folder =
                settings.state.mirror(&settings.main_file, name, &table.url.to_string())?;
            let mut remote = Remote::new(name.parse()?, table.url.clone(), folder);
            (remote.timeout, remote.max_push_mib) = (table.timeout, table.max_push_mib);
            let rules = Arc::clone(&self.rules);
            remote.check = Some(Arc::new(move |mirror, ids| {
                rules.secrets_in_mirror(mirror, ids).map_err(|error| error.to_string())
            }));
            remotes.push(remote);
        }
        Ok(remotes)
    }
}
