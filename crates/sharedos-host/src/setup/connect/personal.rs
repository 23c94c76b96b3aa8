//! What `connect` puts in the personal layer.

use std::collections::BTreeMap;

use sharedos_admin::Result;
use sharedos_clients::Client;

use super::editor::{ConfigEditor, strings};
use crate::config::{Personal, Values};
use crate::project::is_same_but_for_layout;

const HEADING: &str = "\
# Your own rules, grants and values for this project. Run `sharedos trust` after a change.
# `sharedos connect` rewrites the tables under `clients`, and keeps all others.
";

pub(super) struct PersonalEditor {
    /// The `[[deny]]` and `[[grant]]` tables that come from the client's settings. It starts empty,
    /// and replaces those of the last time. A rule's name must be free in the whole layer, so begin it
    /// with the client's program.
    pub(super) imported: ConfigEditor,
    /// By client and server. A server keeps its values when the client no longer lists it.
    values: BTreeMap<(String, String), Values>,
    layer: ConfigEditor,
    client: Client,
}

impl PersonalEditor {
    pub(super) fn of(layer: &Personal, client: Client) -> Result<Self> {
        let values = layer.imported_values.clone();
        let (imported, layer) = (ConfigEditor::of("")?, ConfigEditor::of(&layer.text)?);
        Ok(Self { imported, values, layer, client })
    }

    /// Keeps the rules that came from the client last time, beside those that are imported now.
    pub(super) fn keep_earlier_rules(&mut self) -> Result {
        let earlier = self.layer.copy_of_subtable("clients", self.client.program())?;
        for rule in earlier.tables("deny") {
            if strings(rule, "name").iter().all(|name| self.imported.named("deny", name).is_none())
            {
                let keys = rule.iter().map(|(key, item)| (key, item.clone()));
                self.imported.push("deny", keys.collect())?;
            }
        }
        Ok(())
    }

    /// Whether `server` has just these `values` from this client.
    pub(super) fn has_values(&self, server: &str, values: &Values) -> bool {
        self.values.get(&self.key(server)).map_or(values.is_empty(), |known| known == values)
    }

    /// Whether another client gives `server` other values.
    pub(super) fn has_rival_values(&self, server: &str, values: &Values) -> bool {
        self.values.iter().any(|((client, name), known)| {
            client != self.client.program() && name == server && known != values
        })
    }

    pub(super) fn set_values(&mut self, server: &str, values: &Values) {
        if values.is_empty() {
            self.values.remove(&self.key(server));
        } else {
            self.values.insert(self.key(server), values.clone());
        }
    }

    fn key(&self, server: &str) -> (String, String) {
        (self.client.program().to_owned(), server.to_owned())
    }

    pub(super) fn text(&self) -> Result<String> {
        let (mut layer, mut imported) = (self.layer.clone(), self.imported.clone());
        for ((client, server), values) in &self.values {
            if client == self.client.program() {
                let env = toml_edit::InlineTable::from_iter(values);
                imported.subtable("servers", server)?.insert("env", toml_edit::value(env));
            }
        }
        layer.replace_subtable("clients", self.client.program(), &imported)?;
        let (old, new) = (self.layer.original(), layer.text());
        Ok(if is_same_but_for_layout(old, &new) {
            old.to_owned()
        } else if old.is_empty() {
            format!("{HEADING}\n{}", new.trim_start())
        } else {
            new
        })
    }
}
