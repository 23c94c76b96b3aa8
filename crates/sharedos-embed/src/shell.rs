//! The tool `shell.run`, for code that a model wrote.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use sharedos_files::Files;
use sharedos_ports::{
    AccessContext, CallContext, HandlerError, Requirement, Tool, ToolHandler, async_trait,
};
use sharedos_sandbox::{Sandbox, SandboxOptions};
use sharedos_store::sql::Store;
use tokio_util::task::AbortOnDropHandle;

use crate::database::Location;
use crate::error::{Error, Result};
use crate::process::{Lease, Process};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Written {
    /// The `sharedos` command that came with the package.
    helper: PathBuf,
    homes: Option<PathBuf>,
    #[serde(default)]
    read: Vec<PathBuf>,
    #[serde(default)]
    env: BTreeMap<String, String>,
}

/// What the sandboxes of all a kernel's tenants share.
pub(crate) struct Shells {
    options: SandboxOptions,
    /// The process that made a temporary folder for the homes, and is to remove it.
    temporary_of: Option<u32>,
}

impl Shells {
    pub(crate) fn new(written: Written, store: Option<&Location>) -> Result<Self> {
        let absolute = |path: PathBuf| std::path::absolute(path).map_err(Error::invalid);
        let homes = match written.homes.clone() {
            Some(homes) => absolute(homes)?,
            None => tempfile::tempdir().map_err(Error::unavailable)?.keep(),
        };
        let mut options = SandboxOptions::new(&homes);
        options.helper = absolute(written.helper)?;
        options.read = written.read.into_iter().map(absolute).collect::<Result<_>>()?;
        options.env =
            written.env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        options.never_visible.push(homes);
        match store {
            Some(Location::File(path)) => {
                let beside = |ending| PathBuf::from(format!("{}{ending}", path.display()));
                options
                    .never_visible
                    .extend(["", "-wal", "-shm", "-journal", ".reserve"].map(beside));
            }
            Some(Location::Url(url)) => {
                options.never_dial = Store::postgres_addresses(url).map_err(Error::invalid)?;
            }
            None => {}
        }
        Ok(Self { options, temporary_of: written.homes.is_none().then(std::process::id) })
    }

    pub(crate) fn homes(&self) -> &Path {
        &self.options.homes
    }

    /// The tool of a tenant that has this `project`.
    pub(crate) fn tool(
        &self,
        project: Option<(PathBuf, Files)>,
        lease: Arc<Lease>,
    ) -> Result<Tool> {
        let mut options = self.options.clone();
        options.project = project;
        let (definition, planner) = Sandbox::new(options.clone()).tool()?.into_parts();
        Ok(Tool::new(Arc::unwrap_or_clone(definition), Shell { planner, options, lease }))
    }
}

impl Drop for Shells {
    fn drop(&mut self) {
        if self.temporary_of == Some(std::process::id()) {
            drop(std::fs::remove_dir_all(self.homes()));
        }
    }
}

/// A sandbox keeps mounts and threads between commands, so each process has its own.
struct Shell {
    /// Says what a call requires, and starts nothing.
    planner: Arc<dyn ToolHandler>,
    options: SandboxOptions,
    lease: Arc<Lease>,
}

impl Shell {
    fn in_process(
        &self,
        process: &Process,
        context: &AccessContext,
    ) -> Result<Arc<dyn ToolHandler>> {
        let root = self.options.project.as_ref().map(|(root, _)| root.clone());
        let key = (context.namespace_id.clone(), root);
        let resources = process.resources(&self.lease);
        let mut shells = resources.shells.lock();
        if let Some(shell) = shells.get(&key) {
            return Ok(Arc::clone(shell));
        }
        let (_, shell) = Sandbox::new(self.options.clone()).tool()?.into_parts();
        shells.insert(key, Arc::clone(&shell));
        Ok(shell)
    }
}

#[async_trait]
impl ToolHandler for Shell {
    async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        self.planner.requirements(arguments, context).await
    }

    /// On the runtime, so that the command's output is read and its time limit kept while the
    /// program is busy.
    async fn invoke(&self, arguments: &Value, call: &CallContext) -> Result<Value, HandlerError> {
        let process = Process::current()?;
        let shell = self.in_process(&process, call.access())?;
        let (arguments, call, hold) = (arguments.clone(), Arc::clone(call), call.hold());
        let running = process.handle.spawn(async move {
            let _hold = hold;
            shell.invoke(&arguments, &call).await
        });
        AbortOnDropHandle::new(running).await?
    }
}
