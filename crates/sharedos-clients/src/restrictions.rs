//! What a user has told a client to refuse or to ask about, and how each of those can be kept.

mod claude;
mod codex;
mod gemini;
mod opencode;
mod patterns;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::{Client, ClientHome, SettingsFile, read_settings, sandbox_home, subagents};

const MAX_RESTRICTIONS: usize = 2000;

/// A denial or an ask in a client's settings.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restriction {
    /// What it is about, much as the file has it. It can come from a hostile checkout.
    pub text: String,
    /// The file that holds it.
    pub source: PathBuf,
    /// Whether the client asks, and does not refuse.
    pub asks: bool,
    /// What can enforce it.
    pub keeper: Keeper,
}

/// What can enforce a [`Restriction`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Keeper {
    /// A deny rule with these conditions.
    Rule(Conditions),
    /// Only the client, on its own tools.
    Client,
    /// Nothing, for this reason.
    Nobody(&'static str),
}

/// The conditions of a deny rule. An empty list is no condition.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Conditions {
    /// Patterns of files, hosts or a server's tools.
    pub resources: Vec<String>,
    /// Patterns that are exempt.
    pub except_resources: Vec<String>,
    /// The actions that are refused.
    pub actions: &'static [&'static str],
}

/// Where a client's restrictions are found, and what they can refer to.
#[derive(Debug, Clone)]
pub struct Surroundings {
    /// The user's real home.
    pub home: ClientHome,
    /// The folder in which the client is started.
    pub project: PathBuf,
    /// The folder that `files:/` stands for.
    pub root: Option<PathBuf>,
    /// The servers behind the gateway: each one's name in the client, and its name there.
    pub servers: BTreeMap<String, String>,
}

impl Client {
    /// The restrictions in the user's and the project's settings. A file that cannot be read is an
    /// error.
    pub fn restrictions(self, around: &Surroundings) -> Result<Vec<Restriction>> {
        let found = match self {
            Self::Claude => claude::read(around),
            Self::Codex => codex::read(around),
            Self::Gemini => gemini::read(around),
            Self::Opencode => opencode::read(around),
        }?;
        match found.get(MAX_RESTRICTIONS) {
            None => Ok(found),
            Some(extra) => Err(Error::new(format!(
                "{} has over {MAX_RESTRICTIONS} denials and asks; remove some from {}",
                self.name(),
                extra.source.display()
            ))),
        }
    }

    /// Writes them into `home`, a `HOME` of the sandbox, in the place of any that were there. Rules
    /// enforce those in `ruled`, so the client need not ask about them as well.
    pub fn write_restrictions(
        self,
        around: &Surroundings,
        ruled: &[Restriction],
        home: &Path,
    ) -> Result {
        let settings = |home: &Path| match self {
            Self::Claude => claude::settings(around, ruled, home),
            Self::Codex => codex::settings(around, home),
            Self::Gemini => gemini::settings(around, home),
            Self::Opencode => opencode::settings(around, ruled, home),
        };
        // One more file there could overrule the user's, or keep the client from loading them.
        let folder_of_rules = match self {
            Self::Codex => Some(codex::RULES),
            Self::Gemini => Some(gemini::POLICIES),
            Self::Claude | Self::Opencode => None,
        };
        let written = sandbox_home::merge(home, settings).and_then(|files| {
            folder_of_rules.map_or(Ok(()), |it| sandbox_home::remove_others(home, it, &files))
        });
        written.map_err(|problem| {
            let (name, home) = (self.name(), home.display());
            Error::new(format!("your denials for {name} were not written to {home}: {problem}"))
        })
    }
}

impl Restriction {
    fn new(text: impl Into<String>, source: &Path, asks: bool, rule: Option<Conditions>) -> Self {
        let keeper = rule.map_or(Keeper::Client, Keeper::Rule);
        Self { text: text.into(), source: source.to_owned(), asks, keeper }
    }

    fn lost(text: impl Into<String>, source: &Path, reason: &'static str) -> Self {
        Self { keeper: Keeper::Nobody(reason), ..Self::new(text, source, false, None) }
    }
}

/// The subagents in `folders` whose headers name a tool of a server that is behind the gateway.
/// `prefix_of` gives what such a tool's name starts with in the client.
fn of_subagents(
    folders: impl IntoIterator<Item = PathBuf>,
    around: &Surroundings,
    prefix_of: impl Fn(&str) -> String,
) -> Result<Vec<Restriction>> {
    const RENAMED: &str = "behind the gateway those tools have other names; add these to its file";
    let mut found = Vec::new();
    for file in folders.into_iter().flat_map(|folder| subagents::files_below(&folder)) {
        let text = read_settings(&file)?;
        for server in around.servers.keys() {
            if subagents::header(&text).contains(&prefix_of(&patterns::in_tool_names(server))) {
                found.push(Restriction::lost(
                    format!("a subagent's tools of {server}"),
                    &file,
                    RENAMED,
                ));
            }
        }
    }
    Ok(found)
}

/// The files in `folder` that have this extension, in order.
fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = match folder.read_dir() {
        Ok(entries) => entries,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        Err(error) => return Err(Error::new(format!("cannot read {}: {error}", folder.display()))),
    };
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == extension) && file.is_file());
    files.sort();
    Ok(files)
}

/// Files with these texts in `folder`. They are numbered, since their sources may share a name.
fn copies(texts: Vec<String>, folder: &Path, extension: &str) -> Vec<SettingsFile> {
    let copy = |(index, contents)| SettingsFile {
        path: folder.join(format!("user-{index}.{extension}")),
        contents,
    };
    texts.into_iter().enumerate().map(copy).collect()
}
