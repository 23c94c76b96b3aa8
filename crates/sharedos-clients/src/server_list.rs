//! What the four ways to list a server have in common.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::references;
use crate::{FoundServer, GATEWAY, ServerDefinition};

/// What was read, or the reason why the server cannot be taken over.
pub(crate) type Reading<T = ServerDefinition> = Result<T, String>;

pub(crate) const OLD_TRANSPORT: &str = "it speaks neither stdio nor streamable HTTP";
pub(crate) const OWN_LOGIN: &str = "the client logs in to it";
pub(crate) const OWN_FOLDER: &str = "it starts in a folder of its own";

/// What a server does to an earlier one of the same name.
#[derive(Clone, Copy)]
pub(crate) enum Later {
    Replaces,
    Merges,
}

/// The servers in a client's files, which are added from the weakest to the strongest.
pub(crate) struct ServerList {
    later: Later,
    by_name: BTreeMap<String, ListedServer>,
}

pub(crate) struct ListedServer {
    fields: Value,
    source: PathBuf,
    from_repository: bool,
}

impl ServerList {
    pub(crate) fn new(later: Later) -> Self {
        Self { later, by_name: BTreeMap::new() }
    }

    pub(crate) fn add_own(&mut self, source: &Path, servers: Value) {
        self.add(source, servers, false);
    }

    pub(crate) fn add_from_repository(&mut self, source: &Path, servers: Value) {
        self.add(source, servers, true);
    }

    fn add(&mut self, source: &Path, servers: Value, from_repository: bool) {
        let Value::Object(servers) = servers else { return };
        for (name, fields) in servers {
            let mut listed = ListedServer { fields, source: source.to_owned(), from_repository };
            if let (Later::Merges, Some(earlier)) = (self.later, self.by_name.remove(&name)) {
                listed.fields = merged(earlier.fields, listed.fields);
                listed.from_repository |= earlier.from_repository;
            }
            self.by_name.insert(name, listed);
        }
    }

    /// Those that are `moved` or that `is_used`, each as `define` reads it.
    pub(crate) fn found(
        self,
        moved: &[String],
        is_used: impl Fn(&String, &ListedServer) -> bool,
        define: impl Fn(&ListedServer) -> Reading,
    ) -> Vec<FoundServer> {
        self.by_name
            .into_iter()
            .filter(|(name, listed)| {
                name != GATEWAY && (moved.contains(name) || is_used(name, listed))
            })
            .map(|(name, listed)| FoundServer {
                name,
                definition: define(&listed).and_then(ServerDefinition::checked),
                from_repository: listed.from_repository,
                source: listed.source,
            })
            .collect()
    }
}

fn merged(earlier: Value, later: Value) -> Value {
    match (earlier, later) {
        (Value::Object(mut fields), Value::Object(later)) => {
            for (key, value) in later {
                let earlier = fields.remove(&key).unwrap_or_default();
                fields.insert(key, merged(earlier, value));
            }
            Value::Object(fields)
        }
        (_, later) => later,
    }
}

impl ListedServer {
    /// A field, or its default if it is absent. The reason never quotes it, as it may be a secret.
    pub(crate) fn field<T: DeserializeOwned + Default>(&self, key: &str) -> Reading<T> {
        match self.fields.get(key) {
            None | Some(Value::Null) => Ok(T::default()),
            Some(value) => T::deserialize(value).map_err(|_| format!("its `{key}` is malformed")),
        }
    }

    /// A table of texts, in which a number or a truth value may lack its quotes.
    pub(crate) fn texts(&self, key: &str) -> Reading<BTreeMap<String, String>> {
        let as_text = |(name, value)| match value {
            Value::String(text) => Ok((name, text)),
            Value::Number(_) | Value::Bool(_) => Ok((name, value.to_string())),
            _ => Err(format!("its `{key}` is malformed")),
        };
        self.field::<Map<String, Value>>(key)?.into_iter().map(as_text).collect()
    }

    pub(crate) fn is_false(&self, key: &str) -> bool {
        self.fields.get(key) == Some(&Value::Bool(false))
    }

    /// Fails with `reason` if one of `keys` is set.
    pub(crate) fn refuse(&self, keys: &[&str], reason: &str) -> Reading<()> {
        let is_set = |key: &&&str| {
            !matches!(self.fields.get(**key), None | Some(Value::Null | Value::Bool(false)))
        };
        match keys.iter().find(is_set) {
            Some(key) => Err(format!("{reason} (`{key}`)")),
            None => Ok(()),
        }
    }
}

impl ServerDefinition {
    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let program = self.command.iter_mut().chain(&mut self.args).chain(self.env.values_mut());
        program.chain(&mut self.url).chain(self.headers.values_mut())
    }

    fn checked(mut self) -> Reading {
        if self.command.is_some() == self.url.is_some() {
            return Err("it needs either a command or a URL".to_owned());
        }
        if self.texts_mut().any(|text| references::without(text).contains("${")) {
            return Err("it has a `${...}` that is more than a variable's name".to_owned());
        }
        Ok(self)
    }
}

/// Writes as `${NAME}` each reference that `pattern` finds, with the name as its first group.
pub(crate) fn respell_references(definition: &mut ServerDefinition, pattern: &str) -> Reading<()> {
    let pattern = regex::Regex::new(pattern).map_err(|error| error.to_string())?;
    for text in definition.texts_mut() {
        *text = pattern.replace_all(text, "$${${1}}").into_owned();
    }
    Ok(())
}
