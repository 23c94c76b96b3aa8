//! Publishing ports for one run, by a grant that ends with it.
//!
//! A run that is killed cannot revoke its grant. So it holds the lock of a file with the grant's id
//! as its name, and each run first revokes those whose file is free.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use sharedos_admin::text::safe;
use sharedos_admin::{Acting, Error, NewGrant, Result};
use sharedos_net::{Destination, LISTEN};
use sharedos_ports::{Action, Capability, Digest, Scope, ToolName};
use sharedos_sandbox::{Program, shell};

use crate::host::Host;

impl Host {
    /// Grants `listen` on `ports` to the very call that runs `program`. Drop the result when that has
    /// ended, and then [withdraw](Self::withdraw_published) it.
    pub(crate) async fn publish(
        &self,
        acting: &Acting,
        program: &Program,
        ports: &[u16],
    ) -> Result<Option<File>> {
        let mut capabilities = ports.iter().map(|port| capability_for(*port));
        let Some(first) = capabilities.next() else { return Ok(None) };
        if acting.via.as_ref().is_some_and(|via| *via != self.settings().owner) {
            return Err(Error::invalid(
                "with --via, derive a grant of `listen` from the delegator's, in place of --publish",
            ));
        }
        let mut new = NewGrant::new(acting.actor.clone(), first?);
        new.capabilities.extend(capabilities.collect::<Result<Vec<_>>>()?);
        let tool = ToolName::literal(shell::TOOL);
        new.constraints.call = Some(Digest::of_call(Some(&tool), Some(&program.arguments()))?);
        new.constraints.session = Some(self.bare_context(acting).session);

        let folder = self.published()?;
        fs::create_dir_all(&folder)?;
        let note = tempfile::NamedTempFile::new_in(&folder)?;
        note.as_file().lock()?;
        let issued = self.grant(new).await?;
        issued.warnings.iter().for_each(|warning| tracing::warn!("{}", safe(warning)));
        Ok(Some(note.persist(folder.join(issued.grant.id.as_str())).map_err(Error::failed)?))
    }

    /// Revokes the grants of the runs that are over. Any that it cannot are left to the next run.
    pub(crate) async fn withdraw_published(&self) {
        for entry in
            self.published().iter().flat_map(fs::read_dir).flatten().flatten().collect::<Vec<_>>()
        {
            let id = entry.file_name().to_string_lossy().into_owned();
            let is_over = || File::open(entry.path()).is_ok_and(|note| note.try_lock().is_ok());
            // A temporary name starts with a dot.
            if !id.starts_with('.') && is_over() && self.revoke_each(&[id]).await.is_ok() {
                drop(fs::remove_file(entry.path()));
            }
        }
    }

    fn published(&self) -> Result<PathBuf> {
        self.settings().state.published(&self.settings().main_file)
    }
}

fn capability_for(port: u16) -> Result<Capability> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        Error::invalid(format!(
            "the port {port} cannot be published: {error}; free it, or choose another"
        ))
    })?;
    let resource = Destination { host: sharedos_net::Host::Localhost, port }.top()?;
    Ok(Capability::new(resource, [Action::literal(LISTEN)], Scope::Exact))
}
