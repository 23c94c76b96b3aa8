//! The personal layer: one user's own rules, grants and values for a project.
//!
//! It only adds to the shared configuration. Its rules have names of their own, and its grants can
//! waive no others.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sharedos_admin::lookup::one_of;
use sharedos_admin::{Error, Result};
use sharedos_clients::Client;
use sharedos_files::read_text;
use sharedos_policy::DenyRule;
use toml::Spanned;
use toml_edit::{DocumentMut, Item, TableLike};
use toml_parser::lexer::TokenKind;

use super::parse::with_nearest_key;
use super::rules::WrittenRules;
use super::settings::Settings;
use super::standing::{GrantTable, StandingGrant};
use super::state::StateFolder;
use super::variables;

/// A server's values, by name.
pub(crate) type Values = BTreeMap<String, String>;

/// What the name of each of the layer's rules begins with, once it is compiled.
pub(crate) const PERSONAL_RULE_PREFIX: &str = "personal-";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    deny: Vec<Spanned<DenyRule>>,
    #[serde(default)]
    grant: Vec<Spanned<GrantTable>>,
    #[serde(default)]
    servers: BTreeMap<String, ServerValues>,
    #[serde(default)]
    clients: BTreeMap<Spanned<String>, Imported>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ServerValues {
    #[serde(default, deserialize_with = "variables::values")]
    env: Values,
}

/// What `connect` has taken from a client's settings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Imported {
    #[serde(default)]
    deny: Vec<Spanned<DenyRule>>,
    #[serde(default)]
    grant: Vec<Spanned<GrantTable>>,
    #[serde(default)]
    servers: BTreeMap<String, ServerValues>,
}

#[derive(Clone, Default)]
pub(crate) struct Personal {
    /// Empty for a user who has no state folder.
    pub(crate) file: PathBuf,
    pub(crate) text: String,
    pub(crate) grants: Vec<StandingGrant>,
    /// The values that came from clients, by client and server.
    pub(crate) imported_values: BTreeMap<(String, String), Values>,
    /// Those that the person wrote, by server.
    own_values: BTreeMap<String, Values>,
    rules: Vec<Spanned<DenyRule>>,
    /// How many of the first `rules` must name only what exists.
    checked_rules: usize,
}

impl Personal {
    /// The layer of the project that `main_file` configures, as it stands. A missing one is empty.
    pub(crate) fn read(state: &StateFolder, main_file: &Path) -> Result<String> {
        read_if_present(state.personal_layer(main_file))
    }

    /// The same, as it was last trusted.
    pub(crate) fn read_trusted(state: &StateFolder, main_file: &Path) -> Result<String> {
        read_if_present(state.trusted_personal_layer(main_file))
    }

    /// A worktree may be on a branch that lacks a server, and a client's settings may name a tool
    /// that has gone. So only what the person wrote must exist, and only in the main checkout.
    pub(super) fn parse(text: String, settings: &Settings) -> Result<Self> {
        let file = settings.state.personal_layer(&settings.main_file).unwrap_or_default();
        let mut layer = Self { file, text, ..Self::default() };
        let written: Written = toml::from_str(&layer.text).map_err(|error| {
            // Serde quotes a string that stands where a table should.
            let message = match error.message().split_once(", expected") {
                Some((found, rest)) if found.contains('"') => format!("expected{rest}"),
                _ => with_nearest_key(error.message()),
            };
            layer.mistake_at(error.span().unwrap_or_default().start, message)
        })?;

        let is_main_checkout = settings.file == settings.main_file;
        layer.checked_rules = if is_main_checkout { written.deny.len() } else { 0 };
        layer.rules = written.deny;
        let mut grants = vec![(written.grant, is_main_checkout)];
        for (client, imported) in written.clients {
            one_of("client", client.get_ref(), Client::ALL.map(Client::program))
                .map_err(|problem| layer.mistake_at(client.span().start, problem))?;
            layer.rules.extend(imported.deny);
            grants.push((imported.grant, false));
            for (server, values) in imported.servers {
                layer.imported_values.insert((client.get_ref().clone(), server), values.env);
            }
        }
        for (tables, is_checked) in grants {
            layer.add_grants(tables, is_checked, settings)?;
        }
        for rule in layer.rules.iter_mut().map(Spanned::get_mut) {
            // A missing name is reported when the rule is compiled.
            if !rule.name.trim().is_empty() {
                rule.name = full_name(&rule.name);
            }
        }
        layer.own_values = written.servers.into_iter().map(|(name, it)| (name, it.env)).collect();
        Ok(layer)
    }

    fn add_grants(
        &mut self,
        mut tables: Vec<Spanned<GrantTable>>,
        is_checked: bool,
        settings: &Settings,
    ) -> Result {
        for table in &mut tables {
            let start = table.span().start;
            table.get_mut().rename_waived(|name| {
                if self.rules.iter().any(|rule| full_name(&rule.get_ref().name) == full_name(name))
                {
                    return Ok(full_name(name));
                }
                let problem = format!(
                    "a personal grant can waive only a personal rule, and {name:?} is none; \
                     to waive a shared rule, put the grant in {}",
                    settings.file.display()
                );
                Err(self.mistake_at(start, problem))
            })?;
        }
        let grants = super::standing::standing_grants(&tables, &settings.owner)
            .map_err(|(offset, problem)| self.mistake_at(offset, problem))?;
        for grant in grants {
            if is_checked || settings.check_capability(&grant.capability).is_ok() {
                self.grants.push(StandingGrant { is_personal: true, ..grant });
            }
        }
        Ok(())
    }

    pub(crate) fn has_rule(&self, name: &str) -> bool {
        self.rules.iter().any(|rule| rule.get_ref().name == name)
    }

    /// What the person wrote wins over what came from a client.
    pub(super) fn values_of(&self, server: &str) -> Values {
        let imported = self.imported_values.iter().filter(|((_, name), _)| name == server);
        let tables = imported.map(|(_, values)| values).chain(self.own_values.get(server));
        tables.flat_map(Values::clone).collect()
    }

    pub(super) fn rules<'a>(&'a self, settings: &'a Settings) -> WrittenRules<'a> {
        let Self { file, text, rules, .. } = self;
        WrittenRules { settings, file, text, rules, labels: &[] }
    }

    pub(super) fn checked_rules<'a>(&'a self, settings: &'a Settings) -> WrittenRules<'a> {
        let rules = self.rules.get(..self.checked_rules).unwrap_or_default();
        WrittenRules { rules, ..self.rules(settings) }
    }

    pub(super) fn mistake_at(&self, offset: usize, problem: impl Display) -> Error {
        Error::at_line(&self.file, &self.text, offset, problem)
    }
}

/// The layer `text` without its servers' values, and without its comments, where old ones stay.
pub(crate) fn without_values(text: &str) -> String {
    let mut layer: DocumentMut = text.parse().unwrap_or_default();
    hide_values(layer.as_table_mut());
    let clients = layer.get_mut("clients").and_then(Item::as_table_like_mut);
    for (_, client) in clients.into_iter().flat_map(TableLike::iter_mut) {
        client.as_table_like_mut().into_iter().for_each(hide_values);
    }
    let text = layer.to_string();
    let tokens = toml_parser::Source::new(&text).lex();
    let kept = tokens.filter(|token| token.kind() != TokenKind::Comment);
    let shown: String =
        kept.filter_map(|it| text.get(it.span().start()..it.span().end())).collect();
    shown.trim().to_owned()
}

fn hide_values(table: &mut dyn TableLike) {
    let servers = table.get_mut("servers").and_then(Item::as_table_like_mut);
    for (_, server) in servers.into_iter().flat_map(TableLike::iter_mut) {
        let env = server.as_table_like_mut().and_then(|it| it.get_mut("env")?.as_table_like_mut());
        for (_, value) in env.into_iter().flat_map(TableLike::iter_mut) {
            *value = toml_edit::value("…");
        }
    }
}

fn full_name(name: &str) -> String {
    let name = name.trim();
    format!("{PERSONAL_RULE_PREFIX}{}", name.strip_prefix(PERSONAL_RULE_PREFIX).unwrap_or(name))
}

fn read_if_present(file: Option<PathBuf>) -> Result<String> {
    match file {
        Some(file) if !file.symlink_metadata().is_err_and(|it| super::state::is_absent(&it)) => {
            read_text(&file).map_err(Error::invalid)
        }
        _ => Ok(String::new()),
    }
}
