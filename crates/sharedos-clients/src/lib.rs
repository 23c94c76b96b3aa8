//! What is known of each agent client: its keys and hosts, where it lists its MCP servers, and the
//! settings that put it behind the gateway.

mod claude;
mod claude_key;
mod codex;
mod dotfiles;
mod error;
mod gemini;
mod home;
mod json_file;
mod opencode;
mod opencode_agents;
pub mod references;
mod repository;
mod restrictions;
mod sandbox_home;
mod server_list;
mod subagents;
mod surrogates;
#[cfg(test)]
mod tests;
mod toml_file;

use std::collections::BTreeMap;
use std::fmt;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use sharedos_files::read_text_up_to;

pub use crate::claude_key::KeyAnswer;
pub use crate::dotfiles::{Dotfiles, Endpoint, Inside, LeftOut, ModelKey, Snapshot, User};
pub use crate::error::{Error, Result};
pub use crate::home::ClientHome;
pub use crate::restrictions::{Conditions, Keeper, Restriction, Surroundings};

/// The name of the gateway among a client's MCP servers.
const GATEWAY: &str = "sharedos";

/// Claude Code keeps pasted texts and images among its settings, so these grow large.
const MAX_SETTINGS_BYTES: usize = 128 << 20;

/// An agent client that SharedOS can set up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Client {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// opencode.
    Opencode,
}

/// An MCP server that a client would use in a project.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FoundServer {
    /// Its name in the client, which may not be one that `sharedos.toml` accepts.
    pub name: String,
    /// Whether a file in the project has any say in it. A checkout may be hostile.
    pub from_repository: bool,
    /// The file that lists it.
    pub source: PathBuf,
    /// How to reach it, or the reason why it cannot be taken over.
    pub definition: Result<ServerDefinition, String>,
}

/// How a client reaches a server. It has either a `command` or a `url`.
///
/// However the client writes a reference to a variable, it is `${NAME}` here, and never expanded.
/// All other text is as the file has it, so it may be a secret.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerDefinition {
    /// The program.
    pub command: Option<String>,
    /// The program's arguments.
    pub args: Vec<String>,
    /// The program's variables.
    pub env: BTreeMap<String, String>,
    /// The address of a server that speaks streamable HTTP.
    pub url: Option<String>,
    /// The headers that are sent to `url`.
    pub headers: BTreeMap<String, String>,
}

/// What a client's settings are made from.
#[derive(Debug, Clone)]
pub struct Setup {
    /// The home that the client will see: the sandbox's, or the real one with the gateway alone.
    pub home: ClientHome,
    /// The folder in which the client is started.
    pub project: PathBuf,
    /// The command line of `sharedos mcp`, with the program first.
    pub gateway: Vec<String>,
    /// The [names](FoundServer::name) of the servers that are now behind the gateway.
    pub moved_servers: Vec<String>,
    /// The variables that the gateway passes on to its servers.
    pub variables: Vec<String>,
    /// The answer for the key that Claude Code is given in the sandbox.
    pub key_answer: Option<KeyAnswer>,
}

/// A file of settings as it should be, with all else that it holds now.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SettingsFile {
    /// Where it belongs. Its folder may not exist yet.
    pub path: PathBuf,
    /// All of its new text.
    pub contents: String,
}

/// What one client's module knows.
struct Facts {
    name: &'static str,
    program: &'static str,
    key_variables: &'static [&'static str],
    hosts: &'static [&'static str],
    optional_hosts: &'static [&'static str],
    /// Where it keeps a login, below its home.
    login_file: &'static str,
    login_hint: &'static str,
    gateway_hint: Option<&'static str>,
    environment: &'static [(&'static str, &'static str)],
    /// Whether it keeps git's system settings from its commands. The user's name is in those.
    hides_system_git_settings: bool,
    servers: fn(project: &Path, home: &ClientHome, moved: &[String]) -> Result<Vec<FoundServer>>,
    sandbox_settings: fn(&Setup) -> Result<Vec<SettingsFile>>,
    gateway_settings: fn(&Setup) -> Result<Vec<SettingsFile>>,
}

impl Client {
    /// Every client.
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode];

    fn facts(self) -> &'static Facts {
        match self {
            Self::Claude => &claude::FACTS,
            Self::Codex => &codex::FACTS,
            Self::Gemini => &gemini::FACTS,
            Self::Opencode => &opencode::FACTS,
        }
    }

    /// What its makers call it, such as `Claude Code`.
    pub fn name(self) -> &'static str {
        self.facts().name
    }

    /// The command that starts it, such as `claude`. It also parses and displays as this word.
    pub fn program(self) -> &'static str {
        self.facts().program
    }

    /// The variables from which it takes a key, or the address of its model.
    pub fn key_variables(self) -> &'static [&'static str] {
        self.facts().key_variables
    }

    /// The hosts of its model and its login.
    pub fn hosts(self) -> &'static [&'static str] {
        self.facts().hosts
    }

    /// The hosts that it tries once at each start, whatever its settings, and can do without.
    pub fn optional_hosts(self) -> &'static [&'static str] {
        self.facts().optional_hosts
    }

    /// Whether it has been logged in, in this home.
    pub fn has_login(self, home: &ClientHome) -> bool {
        home.join(self.facts().login_file).is_file()
    }

    /// A sentence that says how to log in once inside the sandbox.
    pub fn login_hint(self) -> &'static str {
        self.facts().login_hint
    }

    /// What its user must still do before its settings for the gateway alone count.
    pub fn gateway_hint(self) -> Option<&'static str> {
        self.facts().gateway_hint
    }

    /// Whether it has one list of servers for all subfolders and worktrees of a repository. Those
    /// can be different projects, so the gateway's entry should name no configuration.
    pub fn shares_servers_in_repository(self) -> bool {
        self == Self::Claude
    }

    /// The variables to set for it in the sandbox, with their values. `git_settings` is the file
    /// that holds git's system settings there.
    pub fn environment(self, git_settings: &str) -> impl Iterator<Item = (&str, &str)> {
        let facts = self.facts();
        let for_git =
            facts.hides_system_git_settings.then_some(("GIT_CONFIG_GLOBAL", git_settings));
        facts.environment.iter().copied().chain(for_git)
    }

    /// The servers that it would use in `project`, by name, without the gateway and those that are
    /// switched off. Those in `moved` count although they are, since the gateway has them now. A
    /// file that cannot be read is an error.
    pub fn servers(
        self,
        project: &Path,
        real_home: &ClientHome,
        moved: &[String],
    ) -> Result<Vec<FoundServer>> {
        (self.facts().servers)(project, real_home, moved)
    }

    /// Its settings in the sandbox's home: the gateway, the project trusted, and its own prompts,
    /// sandbox and telemetry off.
    fn sandbox_settings(self, setup: &Setup) -> Result<Vec<SettingsFile>> {
        let files = (self.facts().sandbox_settings)(setup)?;
        refuse_links(setup.home.folder(), &files)?;
        Ok(files)
    }

    /// Its real settings for use with the gateway alone, with its own tools off.
    pub fn gateway_settings(self, setup: &Setup) -> Result<Vec<SettingsFile>> {
        let files = (self.facts().gateway_settings)(setup)?;
        refuse_links(&setup.project, &files)?;
        Ok(files)
    }
}

impl FromStr for Client {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_named = |client: &Self| client.program().eq_ignore_ascii_case(text.trim());
        Self::ALL
            .into_iter()
            .find(is_named)
            .ok_or_else(|| Error::new("write claude, codex, gemini or opencode"))
    }
}

impl fmt::Display for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.program())
    }
}

impl Setup {
    /// The gateway's program and its arguments.
    fn gateway_command(&self) -> Result<(&String, &[String])> {
        self.gateway.split_first().ok_or_else(|| Error::new("the gateway has no command"))
    }
}

/// A folder as the key that a client files its settings under.
fn folder_key(folder: &Path) -> Result<&str> {
    folder.to_str().ok_or_else(|| {
        Error::new(format!("the name of {} is not UTF-8; rename it", folder.display()))
    })
}

/// The text of a file of settings, which is empty if there is no such file.
fn read_settings(path: &Path) -> Result<String> {
    match std::fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Ok(read_text_up_to(path, MAX_SETTINGS_BYTES)?),
        Ok(_) => Err(Error::new(format!("{} is not a file; remove it", path.display()))),
        // Codex leaves an empty file `.codex` where its folder would be.
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(String::new()),
        Err(error) => Err(Error::new(format!("cannot read {}: {error}", path.display()))),
    }
}

/// An agent or a checkout can put a link in `folder`, to have another file copied or overwritten.
fn refuse_links(folder: &Path, files: &[SettingsFile]) -> Result {
    let is_inside = |path: &&Path| path.starts_with(folder) && *path != folder;
    let mut paths = files.iter().flat_map(|file| file.path.ancestors().take_while(is_inside));
    match paths.find(|path| path.is_symlink()) {
        Some(link) => Err(Error::new(format!("{} is a link; remove it", link.display()))),
        None => Ok(()),
    }
}
