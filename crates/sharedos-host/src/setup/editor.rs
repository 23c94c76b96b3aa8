//! Adding to a configuration, with its comments and layout kept.

use sharedos_admin::{Error, Result};
use sharedos_ports::Address;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike, Value, value};

/// A longer list gets a line for each entry.
const MAX_LIST_WIDTH: usize = 80;

#[derive(Clone)]
pub(super) struct ConfigEditor {
    document: DocumentMut,
    original: String,
    /// What the document printed as before any change, which can differ in its line ends.
    unchanged: String,
}

impl ConfigEditor {
    pub(super) fn of(text: &str) -> Result<Self> {
        let document: DocumentMut = text.parse().map_err(Error::invalid)?;
        Ok(Self { unchanged: document.to_string(), original: text.to_owned(), document })
    }

    pub(super) fn text(&self) -> String {
        let text = self.document.to_string();
        if text == self.unchanged {
            self.original.clone()
        } else if self.original.contains("\r\n") {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text
        }
    }

    /// The text before any change.
    pub(super) fn original(&self) -> &str {
        &self.original
    }

    /// What `[section.name]` holds, to be changed and put back.
    pub(super) fn copy_of_subtable(&self, section: &str, name: &str) -> Result<Self> {
        let mut copy = Self::of("")?;
        let table = self.document.get(section).and_then(|it| it.get(name)?.as_table_like());
        for (key, item) in table.iter().flat_map(|table| table.iter()) {
            copy.document.insert(key, item.clone());
        }
        Ok(copy)
    }

    /// Puts all of `content` in the place of `[section.name]`. An empty one leaves no table.
    pub(super) fn replace_subtable(&mut self, section: &str, name: &str, content: &Self) -> Result {
        self.subtable(section, name)?;
        let parent = self.table(section)?;
        let mut table = content.document.as_table().clone();
        table.set_implicit(true);
        table.set_position(None);
        if table.is_empty() {
            parent.remove(name);
        } else {
            parent.insert(name, Item::Table(table));
        }
        Ok(())
    }

    pub(super) fn set_default_actor(&mut self, actor: &Address) {
        if !self.document.contains_key("actor") {
            self.document.insert("actor", value(actor.to_string()));
            if let Some(mut key) = self.document.key_mut("actor") {
                key.leaf_decor_mut().set_prefix("\n# Who acts when --as is left out.\n");
            }
        }
    }

    /// The names of the tables `[section.NAME]`.
    pub(super) fn names(&self, section: &str) -> Vec<String> {
        let section = self.document.get(section).and_then(Item::as_table_like);
        section.iter().flat_map(|it| it.iter()).map(|(name, _)| name.to_owned()).collect()
    }

    /// The table `[name]`, which is added if it is missing.
    pub(super) fn table(&mut self, name: &str) -> Result<&mut dyn TableLike> {
        let entry = self.document.entry(name).or_insert(toml_edit::table());
        entry.as_table_like_mut().ok_or_else(|| Error::invalid(format!("write {name} as a table")))
    }

    /// The table `[section.name]`, which is added if it is missing.
    pub(super) fn subtable(&mut self, section: &str, name: &str) -> Result<&mut dyn TableLike> {
        let mut without_header = Table::new();
        without_header.set_implicit(true);
        let parent = self.document.entry(section).or_insert(Item::Table(without_header));
        let empty = if parent.is_inline_table() {
            value(toml_edit::InlineTable::new())
        } else {
            toml_edit::table()
        };
        let entry = parent.as_table_like_mut().map(|parent| parent.entry(name).or_insert(empty));
        entry
            .and_then(Item::as_table_like_mut)
            .ok_or_else(|| Error::invalid(format!("write {section}.{name} as a table")))
    }

    /// The tables `[[key]]`, however they are written.
    pub(super) fn tables(&self, key: &str) -> Vec<&dyn TableLike> {
        match self.document.get(key) {
            Some(Item::ArrayOfTables(tables)) => tables.iter().map(|it| it as _).collect(),
            Some(Item::Value(Value::Array(values))) => {
                values.iter().filter_map(Value::as_inline_table).map(|it| it as _).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The first of the tables `[[key]]` that has this `name`.
    pub(super) fn named(&mut self, key: &str, name: &str) -> Option<&mut dyn TableLike> {
        let tables: Vec<&mut dyn TableLike> = match self.document.get_mut(key)? {
            Item::ArrayOfTables(tables) => tables.iter_mut().map(|it| it as _).collect(),
            Item::Value(Value::Array(values)) => {
                values.iter_mut().filter_map(Value::as_inline_table_mut).map(|it| it as _).collect()
            }
            _ => Vec::new(),
        };
        tables.into_iter().find(|table| strings(&**table, "name") == [name])
    }

    /// Adds a table `[[key]]`.
    pub(super) fn push(&mut self, key: &str, table: Table) -> Result {
        match self.document.entry(key).or_insert(Item::ArrayOfTables(ArrayOfTables::new())) {
            Item::ArrayOfTables(tables) => tables.push(table),
            Item::Value(Value::Array(values)) => values.push(table.into_inline_table()),
            _ => return Err(Error::invalid(format!("write each {key} as a table [[{key}]]"))),
        }
        Ok(())
    }

    /// Adds a standing grant, on those of `resources` for which none gives these actions yet. One
    /// with limits counts too, since a second would undo them.
    pub(super) fn grant(&mut self, to: &Address, actions: &[&str], resources: &[String]) -> Result {
        let to = to.to_string();
        let mut missing: Vec<&str> = resources.iter().map(String::as_str).collect();
        for grant in self.tables("grant") {
            let granted = strings(grant, "actions");
            if strings(grant, "to") == [&to] && actions.iter().all(|it| granted.contains(it)) {
                missing.retain(|resource| !strings(grant, "resources").contains(resource));
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let mut grant = Table::new();
        grant.insert("to", value(to));
        extend_list(&mut grant, "actions", actions);
        extend_list(&mut grant, "resources", &missing);
        self.push("grant", grant)
    }
}

/// The string, or the list of strings, under `key`.
pub(super) fn strings<'a>(table: &'a dyn TableLike, key: &str) -> Vec<&'a str> {
    match table.get(key).and_then(Item::as_value) {
        Some(Value::Array(list)) => list.iter().filter_map(Value::as_str).map(str::trim).collect(),
        Some(Value::String(text)) => vec![text.value().trim()],
        _ => Vec::new(),
    }
}

/// Adds the `entries` that the list under `key` lacks. With none to add, no list is made.
pub(super) fn extend_list(table: &mut dyn TableLike, key: &str, entries: &[impl AsRef<str>]) {
    let present = strings(table, key);
    let missing: Vec<_> =
        entries.iter().map(AsRef::as_ref).filter(|entry| !present.contains(entry)).collect();
    if missing.is_empty() {
        return;
    }
    // One string can stand for a list.
    let whole = new_list(&[present, missing.clone()].concat());
    match table.get_mut(key).and_then(Item::as_array_mut) {
        Some(list) => list.extend(missing),
        None => drop(table.insert(key, value(whole))),
    }
}

pub(super) fn new_list(entries: &[impl AsRef<str>]) -> Array {
    let mut list: Array = entries.iter().map(AsRef::as_ref).collect();
    if list.to_string().len() > MAX_LIST_WIDTH {
        list.iter_mut().for_each(|entry| entry.decor_mut().set_prefix("\n  "));
        list.set_trailing_comma(true);
        list.set_trailing("\n");
    }
    list
}
