//! The `[secrets.NAME]` tables.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use sharedos_admin::{Error, Result};
use sharedos_clients::references;
use sharedos_net::{Destination, segments_of};
use sharedos_policy::Words;
use sharedos_sandbox::{OWN_VARIABLES, SecretTerms};

use super::command_line::CommandLine;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SecretTable {
    command: Option<Words>,
    from_env: Option<String>,
    env: Option<String>,
    #[serde(default, deserialize_with = "Words::list")]
    hosts: Vec<String>,
    header: Option<String>,
    graphql: Option<String>,
    #[serde(default, deserialize_with = "Words::list")]
    query_keys: Vec<String>,
    #[serde(default)]
    any_request: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct SecretSettings {
    pub(crate) source: Source,
    pub(crate) terms: SecretTerms,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Source {
    /// What this prints.
    Command(CommandLine),
    /// The value of this variable of the owner's.
    Variable(String),
}

impl SecretTable {
    /// `folder` is the configuration's, and `others` are the secrets so far.
    pub(super) fn resolve(
        self,
        folder: &Path,
        others: &BTreeMap<String, SecretSettings>,
    ) -> Result<SecretSettings> {
        let Self { command, from_env, env, hosts, header, graphql, query_keys, any_request } = self;
        let source = match (command, &from_env) {
            (Some(Words::One(line)), None) if line.trim().contains(' ') => {
                return Err(Error::invalid(
                    r#"write `command` as a list, such as ["gh", "auth", "token"]"#,
                ));
            }
            (Some(words), None) => {
                Source::Command(CommandLine::written_in(folder, words.as_slice())?)
            }
            (None, Some(name)) => Source::Variable(variable(name)?),
            _ => return Err(Error::invalid("a secret has one source: a `command`, or `from_env`")),
        };
        let inside = env.or(from_env).ok_or_else(|| {
            Error::invalid(
                "a secret needs `env`, the variable that holds its placeholder in the sandbox",
            )
        })?;
        let inside = variable(&inside)?;
        if let Some((other, _)) = others.iter().find(|(_, other)| other.terms.variable == inside) {
            return Err(Error::invalid(format!(
                "the secret {other} has the variable {inside} too; give one another `env`"
            )));
        }
        if hosts.is_empty() {
            return Err(Error::invalid("a secret needs `hosts`, the only ones that are sent it"));
        }

        let mut terms =
            SecretTerms::new(inside, hosts.iter().map(|it| host(it)).collect::<Result<_>>()?);
        if let Some(name) = header {
            terms.header = header_name(&name)?;
        }
        let endpoint = |path: String| {
            segments_of(path.trim())
                .ok_or_else(|| Error::invalid("write `graphql` as a path, such as \"/graphql\""))
        };
        terms.graphql = graphql.map(endpoint).transpose()?;
        terms.query_keys = query_keys.iter().map(|key| key.trim().to_owned()).collect();
        terms.any_request = any_request;
        Ok(SecretSettings { source, terms })
    }
}

/// The text is not quoted, since people do paste the key itself there.
fn variable(name: &str) -> Result<String> {
    let name = name.trim();
    if !references::is_name(name) || OWN_VARIABLES.contains(&name) {
        return Err(Error::invalid(
            "`env` and `from_env` each take the name of a variable, such as \"GH_TOKEN\"",
        ));
    }
    Ok(name.to_owned())
}

fn host(text: &str) -> Result<Destination> {
    Destination::parse(text.trim(), Some(443)).ok_or_else(|| {
        Error::invalid(format!(
            "{text:?} is not a host; write each in full and without a URL, as in \"api.example.com\" or \
             \"api.example.com:8443\""
        ))
    })
}

fn header_name(text: &str) -> Result<String> {
    let name = text.trim().to_ascii_lowercase();
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    if name.is_empty() || !name.bytes().all(is_plain) || name == "host" {
        return Err(Error::invalid(
            "`header` takes the name of a header alone, such as \"x-api-key\"",
        ));
    }
    Ok(name)
}
