//! Moving a client's MCP servers behind the gateway.

use sharedos_admin::text::{list, shell_word};
use sharedos_admin::{Error, Result};
use sharedos_clients::{Client, FoundServer};
use sharedos_ports::Address;

use super::editor::{ConfigEditor, extend_list};
use super::greeting::{Greeting, greet};
use super::import::{Imported, Importer};
use super::personal::PersonalEditor;
use super::{LeftAlone, Question, client_folder, real_home, registries};
use crate::config::paths::with_home;
use crate::config::{NAMESPACES_OF_THE_SANDBOX, ServerSettings, Settings, server_actor};
use crate::warning::Warning;

const RESERVED_NAMES: [&str; 3] = [sharedos_files::NAMESPACE, "messages", "sharedos"];
const MAX_NAME_LENGTH: usize = 32;
/// They reach a daemon of the machine's, through which a server could do anything.
const CONTAINER_RUNNERS: [&str; 2] = ["docker", "podman"];

pub(super) struct Mover<'a> {
    pub(super) settings: &'a Settings,
    pub(super) client: Client,
    pub(super) actor: &'a Address,
    pub(super) can_confine: bool,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub(super) moved: Vec<String>,
    pub(super) needing_login: Vec<String>,
    pub(super) left_alone: Vec<LeftAlone>,
}

impl Mover<'_> {
    pub(super) async fn move_all(
        &self,
        editor: &mut ConfigEditor,
        personal: &mut PersonalEditor,
        warnings: &mut Vec<Warning>,
        ask: &mut impl AsyncFnMut(Question) -> bool,
    ) -> Result<Outcome> {
        let program = self.client.program();
        let home = real_home()?;
        let connected = self.settings.clients.get(program);
        let mut outcome = Outcome::default();
        let moved = connected.map_or(&[][..], |client| &client.servers);
        let listed = self.client.servers(client_folder(self.settings), &home, moved);
        for found in listed.map_err(Error::invalid)? {
            let name = plain_name(&found.name);
            let importer = Importer { folder: self.settings.folder(), home: home.folder() };
            if moved.contains(&found.name) {
                let problem = self.update_values(&importer, &found, &name, personal, ask).await?;
                warnings.extend(
                    problem.map(|reason| Warning::ValuesNotUpdated { server: name, reason }),
                );
                continue;
            }
            let imported = match self.examine(&importer, &found, &name, &outcome.moved, personal) {
                Ok(imported) => imported,
                Err(reason) => {
                    outcome.left_alone.push(LeftAlone { server: found.name, reason });
                    continue;
                }
            };
            if let Some(reason) = self.objection(&found, &name, &imported, ask).await? {
                outcome.left_alone.push(LeftAlone { server: found.name, reason });
                continue;
            }

            if !self.settings.servers.contains_key(&name) {
                match greet(&name, &imported).await? {
                    Greeting::NoObjection => {}
                    Greeting::NeedsLogin => outcome.needing_login.push(name.clone()),
                    Greeting::CannotBeServed(reason) => {
                        outcome.left_alone.push(LeftAlone { server: found.name, reason });
                        continue;
                    }
                }
            }

            self.add(editor, &name, &imported)?;
            extend_list(editor.subtable("clients", program)?, "servers", &[&found.name]);
            personal.set_values(&name, &imported.values);
            outcome.moved.push(name);
        }
        Ok(outcome)
    }

    /// Takes the values that the client has now for a server that is behind the gateway already, as
    /// for a teammate. If it does not, it gives the reason.
    async fn update_values(
        &self,
        importer: &Importer<'_>,
        found: &FoundServer,
        name: &str,
        personal: &mut PersonalEditor,
        ask: &mut impl AsyncFnMut(Question) -> bool,
    ) -> Result<Option<String>> {
        let imported = found.definition.as_ref().ok().and_then(|it| importer.import(it).ok());
        let (Some(imported), Some(configured)) = (imported, self.settings.servers.get(name)) else {
            return Ok(None);
        };
        if personal.has_values(name, &imported.values) && imported.has_variables_of(configured) {
            return Ok(None);
        }
        // A secret is meant for one program or host.
        if !is_same(configured, &imported) {
            return Ok(Some("the client starts it otherwise than the configuration does".into()));
        }
        if personal.has_rival_values(name, &imported.values) {
            return Ok(Some("another client gives it other values".into()));
        }
        let objection = self.objection(found, name, &imported, ask).await?;
        if objection.is_none() {
            personal.set_values(name, &imported.values);
        }
        Ok(objection)
    }

    /// The server as the configuration would have it, or the reason why it cannot.
    fn examine(
        &self,
        importer: &Importer,
        found: &FoundServer,
        name: &str,
        moved: &[String],
        personal: &PersonalEditor,
    ) -> Result<Imported, String> {
        let mut imported = importer.import(found.definition.as_ref()?)?;
        let configured = self.settings.servers.get(name);
        let is_another = configured.is_some_and(|configured| {
            // The values would also reach whoever uses it without any.
            let brings_first_values = configured.personal.is_empty() && !imported.values.is_empty();
            !is_same(configured, &imported)
                || brings_first_values
                || personal.has_rival_values(name, &imported.values)
        });
        if name.is_empty() || is_another || moved.iter().any(|moved| moved == name) {
            return Err(format!("the name {name:?} is not free; rename it"));
        }
        let keys = self.client.key_variables();
        if let Some(key) = imported.variables.iter().find(|it| keys.contains(&it.as_str())) {
            return Err(format!("it wants {key}, which is for the client alone"));
        }
        let program = imported.command.as_ref().and_then(|command| command.rsplit('/').next());
        if let Some(runner) = program.filter(|program| CONTAINER_RUNNERS.contains(program)) {
            return Err(format!("it is started by {runner}, which cannot run in the sandbox"));
        }
        imported.is_unconfined = program.is_some() && configured.is_none() && !self.can_confine;
        Ok(imported)
    }

    /// Asks all that the server needs a yes for, up to the first no.
    async fn objection(
        &self,
        found: &FoundServer,
        name: &str,
        imported: &Imported,
        ask: &mut impl AsyncFnMut(Question) -> bool,
    ) -> Result<Option<String>> {
        let server = || name.to_owned();
        if found.from_repository {
            let mut alone = ConfigEditor::of("")?;
            self.add(&mut alone, name, imported)?;
            let (source, tables) =
                (found.source.clone(), alone.text() + &imported.values_as_comments());
            let mut questions = vec![Question::Server { server: server(), source, tables }];
            // What the configuration gives a server already has been trusted.
            if !self.settings.servers.contains_key(name) {
                for variable in imported.variables.iter().cloned() {
                    questions.push(Question::Variable { server: server(), variable });
                }
                for host in imported.hosts() {
                    questions.push(Question::Host { server: server(), host: host.to_owned() });
                }
            }
            for question in questions {
                if !ask(question).await {
                    let reason = "it came with the repository, and needs your yes on a terminal";
                    return Ok(Some(reason.to_owned()));
                }
            }
        }
        if imported.is_unconfined {
            let command = list(imported.command.iter().chain(&imported.args).map(shell_word), " ");
            if !ask(Question::Unconfined { server: server(), command }).await {
                let reason = "it would run unconfined, which needs your yes on a terminal";
                return Ok(Some(reason.to_owned()));
            }
        }
        Ok(None)
    }

    /// A server that the configuration has already, as from another client, stays as it is.
    fn add(&self, editor: &mut ConfigEditor, name: &str, imported: &Imported) -> Result {
        if !self.settings.servers.contains_key(name) {
            imported.write(editor.subtable("servers", name)?);
            let service = server_actor(name)?;
            if !imported.is_unconfined {
                registries::grant(editor, &service, &imported.registries)?;
                if imported.reads_project && self.settings.root.is_some() {
                    editor.grant(&service, &["@read"], &["files:/".to_owned()])?;
                }
            }
        }
        editor.grant(self.actor, &["call", "read", "get"], &[format!("{name}:/")])
    }
}

fn is_same(configured: &ServerSettings, imported: &Imported) -> bool {
    let words = imported.command.iter().chain(&imported.args).map(|word| with_home(word));
    configured.url == imported.url
        && imported.has_variables_of(configured)
        && words.eq(configured.command.iter().chain(&configured.args).cloned())
}

/// The nearest name that a server may have in the configuration.
pub(super) fn plain_name(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut plain = list(words.filter(|word| !word.is_empty()), "-");
    if RESERVED_NAMES.iter().chain(&NAMESPACES_OF_THE_SANDBOX).any(|name| *name == plain) {
        plain.push_str("-server");
    }
    plain.truncate(MAX_NAME_LENGTH);
    plain
}
