//! What `run` adds for an actor that a client is connected as. A tool call gets only the user's
//! set-up, and a server nothing.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use sharedos_admin::text::safe;
use sharedos_admin::{Acting, Error, Result};
use sharedos_clients::{Client, ClientHome, Dotfiles, Inside, KeyAnswer, Setup, Snapshot};
use sharedos_kernel::Turn;
use sharedos_ports::{AccessContext, Address, Purpose};
use sharedos_sandbox::{Home, PRIVATE_FOLDER, Program, SNAPSHOT_FOLDER};

use super::dotfiles::is_configured;
use super::{client_folder, dotfiles, notice, real_home};
use crate::config::{Settings, Table, search_path, variables};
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
    /// Gives `program` the keys and the installation of each client that is connected as the turn's
    /// actor, and brings the session's home up to date. Keep the result until the program has ended.
    pub(crate) async fn add_client_setup(
        &self,
        program: &mut Program,
        turn: &Turn,
    ) -> Result<Option<Snapshot>> {
        let settings = self.settings();
        let mut clients = Vec::new();
        for client in Client::ALL {
            let Some(connected) = settings.clients.get(client.program()) else { continue };
            if connected.actor != turn.context().actor {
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
            if is_client(program, client) {
                program.optional_hosts.extend(client.optional_hosts().iter().map(|&it| it.into()));
            }
            program.read.extend(installation(client, settings.root.as_deref()));
            clients.push(client);
        }
        if clients.is_empty() {
            return Ok(None);
        }
        let notice = notice::for_actor(turn).await;
        // Without its settings a client only asks more, and a shell must start to mend them.
        let snapshot = self.set_up_home(program, &clients, turn.context(), &notice);
        let mut snapshot = snapshot.inspect_err(warn).ok();
        for client in clients {
            match self.keep_restrictions(client, turn.context()) {
                // The client itself does not start without its user's denials.
                Err(error) if is_client(program, client) => return Err(error),
                kept => kept.unwrap_or_else(|error| warn(&error)),
            }
        }
        // Until here the home is locked, so no other start sees the settings without the denials.
        snapshot.iter_mut().for_each(Snapshot::finish);
        Ok(snapshot)
    }

    fn set_up_home(
        &self,
        program: &mut Program,
        clients: &[Client],
        context: &AccessContext,
        notice: &str,
    ) -> Result<Snapshot> {
        let settings = self.settings();
        let dotfiles = dotfiles::gather(settings, clients, notice)?;
        for name in dotfiles.key_variables.iter().filter(|it| !is_configured(settings, clients, it))
        {
            warn(&format!("your provider's {name} is not passed; run `sharedos connect` again"));
        }
        let home = Home::of(&settings.homes()?, context)?;
        let snapshot = dotfiles.snapshot(home.path()).map_err(Error::failed)?;
        for &client in clients {
            self.write_home(client, context).unwrap_or_else(|error| warn(&error));
        }
        bring_in(settings, dotfiles, &snapshot, program);
        Ok(snapshot)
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
            client.servers(client_folder(settings), &real_home()?, &[]).map_err(Error::invalid)?;
        switched_off.extend(listed.into_iter().filter(|it| it.from_repository).map(|it| it.name));
        let setup = Setup {
            home: ClientHome::plain(home.path()),
            project: client_folder(settings).to_owned(),
            gateway: vec!["sharedos".to_owned(), "mcp".to_owned()],
            moved_servers: switched_off,
            variables: Vec::new(),
            key_answer: self.key_answer(client, connected.and_then(|it| it.pass_env.as_deref()))?,
        };
        client.write_sandbox_settings(&setup).map_err(Error::failed)
    }

    fn key_answer(&self, client: Client, passed: Option<&[String]>) -> Result<Option<KeyAnswer>> {
        if client != Client::Claude {
            return Ok(None);
        }
        let is_passed = passed.into_iter().flatten().any(|name| name == KeyAnswer::VARIABLE);
        let secret = self.secrets.iter().find(|it| it.terms().variable == KeyAnswer::VARIABLE);
        let key = match secret.filter(|_| !is_passed) {
            Some(secret) => secret.placeholder().ok().flatten(),
            None => std::env::var(KeyAnswer::VARIABLE).ok().filter(|_| is_passed),
        };
        key.map(|key| KeyAnswer::of_user(&real_home()?, &key).map_err(Error::invalid)).transpose()
    }
}

/// Gives a call of `shell.run` the user's set-up, if a client is connected as its actor. Keep the
/// result until the program has ended.
pub(crate) fn set_up_call(
    settings: &Settings,
    program: &mut Program,
    context: &AccessContext,
) -> Option<Snapshot> {
    let table = |client: Client| settings.clients.get(client.program());
    let mut clients = Client::ALL.to_vec();
    clients.retain(|&client| table(client).is_some_and(|it| it.actor == context.actor));
    if clients.is_empty() {
        return None;
    }
    // A client in the sandbox shares this home, and may be running, so its links have to stay.
    clients.retain(|&client| table(client).is_some_and(|it| it.pass_env.is_some()));
    let mut set_up = || -> Result<Snapshot> {
        let dotfiles = dotfiles::gather(settings, &clients, "")?;
        let home = Home::of(&settings.homes()?, context)?;
        let mut snapshot = dotfiles.snapshot(home.path()).map_err(Error::failed)?;
        bring_in(settings, dotfiles, &snapshot, program);
        snapshot.finish();
        Ok(snapshot)
    };
    set_up().inspect_err(warn).ok()
}

/// Leads the home and `program` to the `snapshot` of `dotfiles`.
fn bring_in(settings: &Settings, dotfiles: Dotfiles, snapshot: &Snapshot, program: &mut Program) {
    for left_out in dotfiles.left_out.iter().filter(|it| it.is_grave) {
        warn(&format!("{} is left out: {}", left_out.what, left_out.reason));
    }
    let inside = Inside { snapshot: SNAPSHOT_FOLDER.as_ref(), private: PRIVATE_FOLDER.as_ref() };
    let set_aside = |old: &Path, new: &Path| {
        let (old, new) = (old.display(), new.display());
        warn(&format!("in the sandbox, ~/{old} has moved to ~/{new} to make way for your set-up"));
    };
    dotfiles.install(snapshot, inside, set_aside).unwrap_or_else(|error| warn(&error));

    program.snapshot = Some(snapshot.path().to_owned());
    program.read.extend(dotfiles::editors(settings, &dotfiles));
    // What the configuration sets or passes comes before the user's habits.
    for (name, value) in dotfiles.variables {
        if !is_configured(settings, &[], &name) && !program.env.iter().any(|(it, _)| *it == *name) {
            program.env.push((name.into(), value.into()));
        }
    }
}

fn is_client(program: &Program, client: Client) -> bool {
    program.words.first().is_some_and(|word| Path::new(word).ends_with(client.program()))
}

fn warn(error: &impl Display) {
    tracing::warn!("{}", safe(error));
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
