//! What `run` adds for an actor that a client is connected as. No tool call and no server gets it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sharedos_admin::text::safe;
use sharedos_admin::{Acting, Error, Result};
use sharedos_clients::{Client, ClientHome, Setup};
use sharedos_ports::{AccessContext, Address, Purpose};
use sharedos_sandbox::{Home, Program};

use super::{client_folder, real_home};
use crate::config::{Table, search_path, variables};
use crate::host::Host;
use crate::project::Project;

/// A client from npm runs on these, and they lie wherever the user installed Node.
const NODE_PROGRAMS: [&str; 3] = ["node", "npm", "npx"];

impl Project {
    /// Who `program` was connected as, if it is a connected client, by its name or by a path.
    pub fn actor_of_client(&self, program: &OsStr) -> Result<Option<Address>> {
        let name = Path::new(program).file_name().and_then(OsStr::to_str).unwrap_or_default();
        if !Client::ALL.iter().any(|client| client.program() == name) {
            return Ok(None);
        }
        let mut clients = self.config_in_force()?.settings.clients;
        Ok(clients.remove(name).map(|connected| connected.actor))
    }
}

impl Host {
    /// Gives `program` the keys and the installation of each client that is connected as the
    /// context's actor, and brings that client's settings in the session's home up to date.
    /// The client itself does not start without its user's denials.
    pub(crate) fn add_client_setup(
        &self,
        program: &mut Program,
        context: &AccessContext,
    ) -> Result {
        let settings = self.settings();
        for client in Client::ALL {
            let Some(connected) = settings.clients.get(client.program()) else { continue };
            if connected.actor != context.actor {
                continue;
            }
            if let Err(error) = self.rules.use_table(Table::Client(client.program().to_owned())) {
                tracing::warn!("{} is not set up: {}", client.program(), safe(error));
                continue;
            }
            let fixed = client.environment(sharedos_sandbox::GIT_SETTINGS);
            program.env.extend(fixed.map(|(name, value)| (name.into(), value.into())));
            let keys = connected.pass_env.as_deref().unwrap_or_default();
            program.env.extend(variables(keys, &BTreeMap::new()));
            program.read.extend(installation(client, settings.root.as_deref()));

            // Without its settings a client only asks more, and a shell must start to mend them.
            if let Err(error) = self.write_home(client, context) {
                tracing::warn!("{}", safe(error));
            }
            let name = program.words.first().and_then(|word| Path::new(word).file_name());
            match self.keep_restrictions(client, context) {
                Err(error) if name == Some(OsStr::new(client.program())) => return Err(error),
                Err(error) => tracing::warn!("{}", safe(error)),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    pub(super) fn write_default_home(&self, client: Client, actor: &Address) -> Result {
        let acting = Acting::new(actor.clone(), Purpose::literal("general"));
        self.write_home(client, &self.context_with_all_namespaces(&acting))
    }

    fn write_home(&self, client: Client, context: &AccessContext) -> Result {
        let settings = self.settings();
        let home = Home::of(&settings.homes()?, context)?;
        let connected = settings.clients.get(client.program());
        let mut switched_off = connected.map(|it| it.servers.clone()).unwrap_or_default();
        // The client trusts the project there, and would start the repository's servers unasked.
        let listed =
            client.servers(client_folder(settings), &real_home()?).map_err(Error::invalid)?;
        switched_off.extend(listed.into_iter().filter(|it| it.from_repository).map(|it| it.name));
        let setup = Setup {
            home: ClientHome::plain(home.path()),
            project: client_folder(settings).to_owned(),
            gateway: vec!["sharedos".to_owned(), "mcp".to_owned()],
            moved_servers: switched_off,
            variables: Vec::new(),
        };
        client.write_sandbox_settings(&setup).map_err(Error::failed)
    }
}

/// The client's program and Node's, each with its package. They are looked up at each start, so that
/// the configuration names no path of one machine.
fn installation(client: Client, root: Option<&Path>) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for name in [client.program()].into_iter().chain(NODE_PROGRAMS) {
        let Some(file) = find_on_path(name) else { continue };
        paths.extend(Program::new([&file]).installation(root));
        // Some installers leave a script that starts the package beside it.
        let beside = file.with_file_name("node_modules");
        paths.extend([beside, file]);
    }
    paths
}

pub(super) fn find_on_path(name: &str) -> Option<PathBuf> {
    let search_path = search_path();
    let folders = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    sharedos_exec::find_in(name, folders).next()
}
