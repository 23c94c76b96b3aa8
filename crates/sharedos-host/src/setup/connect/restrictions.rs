//! Making rules of the denials and asks in a client's own settings.

use sharedos_admin::text::{list, safe};
use sharedos_admin::{Error, Result};
use sharedos_clients::{Client, Conditions, Keeper, Restriction, Surroundings};
use sharedos_policy::{DenyRule, DenyRules};
use sharedos_ports::{AccessContext, Address, Digest};
use sharedos_sandbox::Home;
use toml_edit::{Table, value};

use super::editor::{ConfigEditor, extend_list};
use super::servers::plain_name;
use super::{client_folder, real_home};
use crate::config::Settings;
use crate::host::Host;
use crate::project::personal::write_private;

const NOT_THE_GATEWAYS: &str = "it does not cover the gateway's tools, which replace the client's";
const NO_PATTERN: &str = "a rule cannot take its pattern";
const WORDS_IN_A_NAME: usize = 5;

/// The restrictions of a connected client, and the rules that stand for some of them.
struct Found {
    around: Surroundings,
    restrictions: Vec<Restriction>,
    rules: Vec<DenyRule>,
}

/// Adds a client's rules to `imported`, and returns all of its restrictions.
pub(super) fn import(
    settings: &Settings,
    client: Client,
    gateway_only: bool,
    imported: &mut ConfigEditor,
) -> Result<Vec<Restriction>> {
    let Found { mut restrictions, rules, .. } = find(settings, client)?;
    for rule in &rules {
        imported.push("deny", table_of(rule))?;
    }
    for restriction in &mut restrictions {
        if gateway_only && restriction.keeper == Keeper::Client {
            restriction.keeper = Keeper::Nobody(NOT_THE_GATEWAYS);
        }
    }
    Ok(restrictions)
}

impl Host {
    /// Makes rules of what has been added to the settings of the clients that are connected as
    /// `actor`. Where that fails it logs a warning, and the rules stay as they were.
    pub fn adopt_restrictions(&self, actor: &Address) {
        for client in Client::ALL {
            let connected = self.settings().clients.get(client.program());
            if connected.is_some_and(|it| it.actor == *actor)
                && let Err(error) = self.adopt(client)
            {
                tracing::warn!("new denials for {} do not hold: {}", client.name(), safe(error));
            }
        }
    }

    /// Brings the rules, and the client's restrictions in the session's home, up to date.
    pub(super) fn keep_restrictions(&self, client: Client, context: &AccessContext) -> Result {
        let Found { around, mut restrictions, .. } = self.adopt(client)?;
        restrictions.retain(|it| matches!(it.keeper, Keeper::Rule(_)));
        let home = Home::of(&self.settings().homes()?, context)?;
        client.write_restrictions(&around, &restrictions, home.path()).map_err(Error::failed)
    }

    /// A rule can only take away, so a new one needs no review. Only `connect` removes one.
    fn adopt(&self, client: Client) -> Result<Found> {
        let found = find(self.settings(), client)?;
        if found.rules.is_empty() {
            return Ok(found);
        }
        let project = self.project();
        let config = project.current_config()?;
        let mut layer = ConfigEditor::of(&config.personal.text)?;
        let mut imported = layer.copy_of_subtable("clients", client.program())?;
        let mut has_changed = false;
        for rule in &found.rules {
            if imported.named("deny", &rule.name).is_none() {
                imported.push("deny", table_of(rule))?;
                has_changed = true;
            }
        }
        if has_changed {
            layer.replace_subtable("clients", client.program(), &imported)?;
            let config = project.parse_layers(config.text, Some(layer.text()))?;
            write_private(&config.personal.file, &config.personal.text)?;
            project.record_personal_trust(&config)?;
        }
        Ok(found)
    }
}

fn find(settings: &Settings, client: Client) -> Result<Found> {
    let connected = settings.clients.get(client.program());
    let connected =
        connected.ok_or_else(|| Error::invalid(format!("{client} is not connected")))?;
    let around = Surroundings {
        home: real_home()?,
        project: client_folder(settings).to_owned(),
        root: settings.root.clone(),
        servers: connected.servers.iter().map(|name| (name.clone(), plain_name(name))).collect(),
    };
    let mut restrictions = client.restrictions(&around).map_err(Error::invalid)?;
    let mut rules = Vec::new();
    for restriction in &mut restrictions {
        let Keeper::Rule(conditions) = &restriction.keeper else { continue };
        let rule = rule_for(restriction, conditions, client, &connected.actor);
        if DenyRules::new([rule.clone()]).is_err() {
            restriction.keeper = Keeper::Nobody(NO_PATTERN);
        } else if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    Ok(Found { around, restrictions, rules })
}

/// Its name tells a person where it came from, and ends in a hash of all that it says.
fn rule_for(
    restriction: &Restriction,
    conditions: &Conditions,
    client: Client,
    actor: &Address,
) -> DenyRule {
    let Conditions { resources, except_resources, actions } = conditions;
    let content =
        format!("{actor} {} {resources:?} {except_resources:?} {actions:?}", restriction.asks);
    let hash = Digest::of_bytes(content).to_string();
    let text = restriction.text.to_ascii_lowercase();
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let words = [client.program()].into_iter().chain(words.take(WORDS_IN_A_NAME));
    let name = list(words.chain(hash.get(hash.len() - 8..)), "-");

    let mut rule = DenyRule::new(name).actors([actor.to_string()]).resources(resources);
    rule.ask = restriction.asks;
    if !except_resources.is_empty() {
        rule = rule.except_resources(except_resources);
    }
    if !actions.is_empty() {
        rule = rule.actions(actions.iter().copied());
    }
    rule
}

fn table_of(rule: &DenyRule) -> Table {
    let mut table = Table::new();
    table.insert("name", value(&rule.name));
    if rule.ask {
        table.insert("ask", value(true));
    }
    for (key, entries) in [
        ("actors", &rule.actors),
        ("actions", &rule.actions),
        ("resources", &rule.resources),
        ("except_resources", &rule.except_resources),
    ] {
        extend_list(&mut table, key, entries.as_deref().unwrap_or_default());
    }
    table
}
