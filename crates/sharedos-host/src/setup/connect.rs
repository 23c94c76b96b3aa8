//! Connecting an agent client: a plan of all that it takes, which is shown before it is applied.

mod dotfiles;
mod git;
mod greeting;
mod import;
mod keys;
mod label;
mod launch;
mod notice;
mod personal;
pub(super) mod real_settings;
mod registries;
mod remotes;
mod restrictions;
mod servers;

use std::path::{Path, PathBuf};

use sharedos_admin::{Error, Result};
use sharedos_clients::{Client, ClientHome, Dotfiles, Restriction};
use sharedos_ports::Address;

pub(crate) use self::launch::set_up_call;
use self::personal::PersonalEditor;
use super::editor::{self, ConfigEditor};
use crate::config::{Settings, TEMPLATE, with_password_masked};
use crate::project::{PersonalChange, Project};
use crate::setup::git_history::GitFinding;
use crate::warning::Warning;

/// Which client to connect, and how.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NewConnection {
    /// The client.
    pub client: Client,
    /// Who it acts as. By default that is who it was connected as before, or `agent:` and its program.
    pub actor: Option<Address>,
    /// Whether to leave it outside the sandbox, with the gateway in place of its own tools.
    pub gateway_only: bool,
}

impl NewConnection {
    /// `client`, in the sandbox if this machine can confine.
    pub fn new(client: Client) -> Self {
        Self { client, actor: None, gateway_only: false }
    }
}

/// What only a person may say yes to. With a no, the plan does without it. Whoever asks must have
/// words for each kind, so a new kind is meant to break their `match`.
///
/// The texts can come from a hostile checkout. Pass them through [`safe`](crate::text::safe).
#[derive(Debug, Clone)]
pub enum Question {
    /// Whether to take over a server that came with the repository.
    Server {
        /// The server's name.
        server: String,
        /// The file that lists it.
        source: PathBuf,
        /// All that the configuration would gain for it, on several lines.
        tables: String,
    },
    /// Whether such a server may have one of the user's variables.
    Variable {
        /// The server's name.
        server: String,
        /// The variable's name.
        variable: String,
    },
    /// Whether such a server may reach a host, or be reached at it.
    Host {
        /// The server's name.
        server: String,
        /// The host.
        host: String,
    },
    /// Whether a server may run as the user, since this machine cannot confine it.
    Unconfined {
        /// The server's name.
        server: String,
        /// Its program and arguments.
        command: String,
    },
    /// Whether commands may use git in spite of these findings.
    Git(Vec<GitFinding>),
    /// Whether the client is to use its login, and do without the key in this variable.
    Login(String),
    /// Whether to label what these servers return as `untrusted`, and after that to ask about each
    /// call of a tool of theirs that does not claim to be read-only.
    Label(Vec<String>),
}

/// A server of the client's that is not put behind the gateway.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LeftAlone {
    /// Its name in the client.
    pub server: String,
    /// Why.
    pub reason: String,
}

/// All that connecting a client will do. Making it changes nothing and starts no program, but greets the URL
/// of each server that would move.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ConnectionPlan {
    /// The client.
    pub client: Client,
    /// Who it will act as.
    pub actor: Address,
    /// Whether it stays outside the sandbox.
    pub gateway_only: bool,
    /// What keeps this machine from confining, with the remedies.
    pub machine_problems: Vec<String>,
    /// Whether the project has no configuration yet.
    pub initialises: bool,
    /// The configuration as it is, or as `init` writes it. The store's password is hidden.
    pub before: String,
    /// The same, as it will be.
    pub after: String,
    /// What changes in the personal layer, if anything does.
    pub personal: Option<PersonalChange>,
    /// The git work tree above the root that is opened now. All of its history becomes readable.
    pub repository_above: Option<PathBuf>,
    /// The servers that go behind the gateway now, by their names in the configuration.
    pub moved: Vec<String>,
    /// Those of them that work only after a [login](crate::Host::begin_login).
    pub needing_login: Vec<String>,
    /// The servers that do not move.
    pub left_alone: Vec<LeftAlone>,
    /// The denials and asks in the client's settings, each with what will enforce it.
    pub restrictions: Vec<Restriction>,
    /// What comes into the sandbox of the user's own set-up. If it is `gateway_only`, that is only what
    /// commands need, such as package settings.
    pub dotfiles: Dotfiles,
    /// The client's own files that will be changed. There are none unless it is `gateway_only`.
    pub client_files: Vec<PathBuf>,
    /// The folder for the copies of those files.
    copies: PathBuf,
    /// What the operator should know first.
    pub warnings: Vec<Warning>,
    project: Project,
    /// The file's text when the plan was made, and the text to put in its place.
    old_text: String,
    new_text: String,
    /// The same for the personal layer.
    old_personal: String,
    new_personal: String,
    /// The servers that the rule after the label `untrusted` is to cover from now on.
    newly_labelled: Vec<String>,
}

impl Project {
    /// Works out how to connect a client, and puts each [`Question`] to `ask` on the way.
    ///
    /// A configuration that exists must have been trusted as it stands, since applying the plan
    /// trusts the whole file.
    pub async fn plan_connection(
        &self,
        wanted: &NewConnection,
        mut ask: impl AsyncFnMut(Question) -> bool,
    ) -> Result<ConnectionPlan> {
        self.require_file()?;
        let client = wanted.client;
        let initialises = self.file().symlink_metadata().is_err();
        let config = if initialises {
            self.parse_text(TEMPLATE.to_owned())?
        } else {
            self.trusted_config()?
        };
        let settings = &config.settings;
        let actor = choose_actor(wanted, settings)?;
        let findings = self.diagnose().await?;
        let machine_problems: Vec<_> = findings.into_iter().filter_map(|it| it.problem).collect();
        let can_confine = machine_problems.is_empty();
        let gateway_only = wanted.gateway_only || !can_confine;

        let mut editor = ConfigEditor::of(&config.text)?;
        let mut personal = PersonalEditor::of(&config.personal, client)?;
        let mut warnings = Vec::new();
        let is_first_time = !settings.clients.contains_key(client.program());
        let repository_above =
            if can_confine { git::add_repository_above(settings, &mut editor)? } else { None };
        // After the first client, a closed rule is the owner's choice.
        if settings.clients.is_empty() {
            git::open(self, &mut editor, &mut warnings, &mut ask).await?;
        }
        add_client(&mut editor, settings, client, &actor, gateway_only)?;
        if can_confine {
            let settings = self.parse_text(editor.text())?.settings;
            remotes::add(&mut editor, &settings, (&actor, is_first_time), &mut warnings)?;
        }

        let mover = servers::Mover { settings, client, actor: &actor, can_confine };
        let servers::Outcome { moved, needing_login, left_alone } =
            mover.move_all(&mut editor, &mut personal, &mut warnings, &mut ask).await?;

        let mut newly_labelled = Vec::new();
        if is_first_time || !moved.is_empty() {
            let unlabelled = label::unlabelled_servers(&editor);
            if !unlabelled.is_empty() && ask(Question::Label(unlabelled.clone())).await {
                label::add(&mut editor, &unlabelled)?;
                newly_labelled = unlabelled;
            }
        }

        let with_servers = self.parse_text(editor.text())?.settings;
        let restrictions =
            restrictions::import(&with_servers, client, gateway_only, &mut personal.imported)?;
        // A worktree shares the layer, and lacks the main checkout's untracked settings.
        if settings.file != settings.main_file {
            personal.keep_earlier_rules()?;
        }
        let mut dotfiles = Dotfiles::default();
        if can_confine {
            // With the gateway alone, commands still need the package settings.
            dotfiles = dotfiles::gather(
                settings,
                if gateway_only { &[] } else { std::slice::from_ref(&client) },
                "",
            )?;
            if !gateway_only {
                keys::add(&mut editor, settings, client, &actor, &dotfiles, &mut ask).await?;
            }
            dotfiles::grant_hosts(&mut personal.imported, settings, client, &actor, &dotfiles)?;
        }

        let planned = self.parse_layers(editor.text(), Some(personal.text()?))?;
        let mut client_files = Vec::new();
        if gateway_only {
            let files = real_settings::changes(self, &planned.settings, client)?;
            client_files.extend(files.into_iter().map(|file| file.path));
        }
        warnings.extend(cautions(&planned.settings, client, &moved));
        Ok(ConnectionPlan {
            client,
            actor,
            gateway_only,
            machine_problems,
            initialises,
            before: with_password_masked(&config.text),
            after: with_password_masked(&planned.text),
            personal: PersonalChange::between(&config.personal.text, &planned.personal),
            repository_above,
            moved,
            needing_login,
            left_alone,
            restrictions,
            dotfiles,
            client_files,
            copies: self.environment.state.new_copies(self.file())?,
            warnings,
            project: self.clone(),
            old_text: config.text,
            new_text: planned.text,
            old_personal: config.personal.text,
            new_personal: planned.personal.text,
            newly_labelled,
        })
    }
}

impl ConnectionPlan {
    /// Whether the configuration and the client's own files are already as they should be.
    pub fn changes_nothing(&self) -> bool {
        !self.initialises
            && self.old_text == self.new_text
            && self.personal.is_none()
            && self.client_files.is_empty()
    }

    /// Where a copy of one of the [`client_files`](Self::client_files) is kept, unless it is new.
    pub fn copy_of(&self, file: &Path) -> Option<PathBuf> {
        real_settings::place_of_copy(file, &self.copies)
    }

    /// Writes and trusts the configuration, which starts its servers once, and then writes the
    /// client's settings. It fails if the configuration has changed since the plan was made.
    pub async fn apply(&self) -> Result<Vec<Warning>> {
        let project = &self.project;
        if self.initialises {
            project.init_with_git_closed().await?;
        }
        let new = [self.new_text.as_str(), &self.new_personal];
        let mut warnings =
            project.replace_config([&self.old_text, &self.old_personal], new).await?;
        if !self.newly_labelled.is_empty() {
            let text =
                label::spare_read_only(project, &self.new_text, &self.newly_labelled).await?;
            project.replace_config(new, [&text, &self.new_personal]).await?;
        }
        // Many servers need no grant, and the plan has given those that it knows of.
        warnings.retain(|warning| !matches!(warning, Warning::ServerWithoutGrants(_)));
        // The plan has said that these need a login.
        warnings.retain(|warning| match warning {
            Warning::ToolsNotChecked { server, .. } => {
                !self.needing_login.iter().any(|it| *server == it.as_str())
            }
            _ => true,
        });

        let host = project.open().await?;
        let written = if self.gateway_only {
            real_settings::write(project, host.settings(), self.client, &self.copies)
        } else {
            host.write_default_home(self.client, &self.actor)
        };
        host.close().await;
        written.map(|()| warnings)
    }
}

fn choose_actor(wanted: &NewConnection, settings: &Settings) -> Result<Address> {
    let program = wanted.client.program();
    let connected = settings.clients.get(program).map(|client| &client.actor);
    match (&wanted.actor, connected) {
        (Some(named), Some(connected)) if named != connected => Err(Error::invalid(format!(
            "{program} is connected as {connected}; to change that, remove [clients.{program}] and \
             that actor's grants from {}, and run `sharedos trust`",
            settings.file.display()
        ))),
        (Some(actor), _) | (None, Some(actor)) => Ok(actor.clone()),
        (None, None) => Ok(format!("agent:{program}").parse()?),
    }
}

/// A coding agent's grants are written once, so that what the owner then narrows stays narrow.
fn add_client(
    editor: &mut ConfigEditor,
    settings: &Settings,
    client: Client,
    actor: &Address,
    gateway_only: bool,
) -> Result {
    let program = client.program();
    let connected = settings.clients.get(program);
    if connected.is_none() {
        editor.set_default_actor(actor);
        editor.subtable("clients", program)?.insert("actor", toml_edit::value(actor.to_string()));
        if settings.root.is_some() {
            editor.grant(actor, &["@read", "@write"], &["files:/".to_owned()])?;
        }
        editor.grant(actor, &["run"], &["shell:/".to_owned()])?;
        editor.grant(actor, &["request"], &["sharedos:/escalation".to_owned()])?;
        let registries = registries::of_project(client_folder(settings));
        registries::grant(editor, actor, &registries)?;
    }
    // Outside the sandbox a client has its key and reaches its model by itself.
    if !gateway_only && connected.is_none_or(|client| client.pass_env.is_none()) {
        editor.grant(actor, &["connect"], &over_https(client.hosts()))?;
    }
    Ok(())
}

fn cautions(planned: &Settings, client: Client, moved: &[String]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (server, file) in planned.servers_under_root().filter(|(name, _)| moved.contains(name)) {
        warnings.push(Warning::ServerUnderRoot { server, file });
    }
    for variable in &planned.sandbox.pass_env {
        if client.key_variables().contains(&variable.as_str()) {
            warnings.push(Warning::KeyPassedToAll(variable.clone()));
        }
    }
    warnings.extend(
        planned.exposures().into_iter().filter(|it| matches!(it, Warning::SecretIsPassed(_))),
    );
    if launch::find_on_path(client.program()).is_none() {
        warnings.push(Warning::ClientNotInstalled(client));
    }
    warnings
}

fn over_https(hosts: &[&str]) -> Vec<String> {
    hosts.iter().map(|host| format!("net:/{host}/443")).collect()
}

/// Where a client is started: beside the configuration if that is under the root, or else in the root.
fn client_folder(settings: &Settings) -> &Path {
    match &settings.root {
        Some(root) if !settings.folder().starts_with(root) => root,
        _ => settings.folder(),
    }
}

fn real_home() -> Result<ClientHome> {
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    let home = home.map(|home| ClientHome::of_user(home, std::env::var_os));
    home.ok_or_else(|| Error::invalid("a client keeps its settings in your home folder; set HOME"))
}
