//! Changing a TOML file of settings, with its comments, order and layout kept.

use std::path::PathBuf;

use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use crate::error::{Error, Result};
use crate::{SettingsFile, read_settings};

/// A setting is named by its `section`, which is the keys that lead to its table, and its `key`.
pub(crate) struct TomlFile {
    pub(crate) path: PathBuf,
    document: DocumentMut,
}

impl TomlFile {
    /// A file that is missing is read as an empty one.
    pub(crate) fn read(path: PathBuf) -> Result<Self> {
        let text = read_settings(&path)?;
        // The error's own text would quote the line, which may hold a secret.
        let document = text.parse().map_err(|error: toml_edit::TomlError| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
            Error::new(format!(
                "{}, line {line}: {}; mend the file",
                path.display(),
                error.message()
            ))
        })?;
        Ok(Self { path, document })
    }

    pub(crate) fn whole(&self) -> serde_json::Value {
        toml::from_str(&self.document.to_string()).unwrap_or_default()
    }

    /// The setting as it was read or last set, or null.
    pub(crate) fn get(&self, section: &[&str], key: &str) -> serde_json::Value {
        let whole = self.whole();
        let find = || {
            let table = section.iter().try_fold(&whole, |table, name| table.get(name))?;
            table.get(key).cloned()
        };
        find().unwrap_or_default()
    }

    pub(crate) fn set(&mut self, section: &[&str], key: &str, value: impl Into<Value>) -> Result {
        let mut value = value.into();
        let setting = self.section(section)?.entry(key).or_insert(Item::None);
        if let Some(earlier) = setting.as_value() {
            *value.decor_mut() = earlier.decor().clone();
        }
        *setting = Item::Value(value);
        Ok(())
    }

    /// Removes all but the settings in `kept`.
    pub(crate) fn clear(&mut self, section: &[&str], kept: &[&str]) -> Result {
        let table = self.section(section)?;
        let keys: Vec<_> = table.iter().map(|(key, _)| key.to_owned()).collect();
        for key in keys.iter().filter(|key| !kept.contains(&key.as_str())) {
            table.remove(key);
        }
        Ok(())
    }

    /// Removes the setting that `keys` lead to, and each table that this leaves empty.
    pub(crate) fn prune(&mut self, keys: &[String]) {
        let Some((key, section)) = keys.split_last() else { return };
        let top: &mut dyn TableLike = self.document.as_table_mut();
        let table = section.iter().try_fold(top, |it, name| it.get_mut(name)?.as_table_like_mut());
        let Some(table) = table else { return };
        table.remove(key);
        if table.is_empty() {
            self.prune(section);
        }
    }

    /// Adds those of `items` that the list lacks.
    pub(crate) fn add(&mut self, section: &[&str], key: &str, items: &[impl AsRef<str>]) -> Result {
        let no_list = self.is_not(key, "a list");
        let empty = toml_edit::value(toml_edit::Array::new());
        let list = self.section(section)?.entry(key).or_insert(empty).as_array_mut();
        let list = list.ok_or(no_list)?;
        for item in items.iter().map(AsRef::as_ref) {
            if !list.iter().any(|listed| listed.as_str() == Some(item)) {
                list.push(item);
            }
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> SettingsFile {
        SettingsFile { contents: self.document.to_string(), path: self.path }
    }

    /// The table that `names` lead to, which is made if need be.
    fn section(&mut self, names: &[&str]) -> Result<&mut dyn TableLike> {
        let no_table = self.is_not(&names.join("."), "a table");
        let mut item = self.document.as_item_mut();
        for name in names {
            let empty = if item.is_inline_table() {
                toml_edit::value(toml_edit::InlineTable::new())
            } else {
                let mut table = Table::new();
                table.set_implicit(true);
                Item::Table(table)
            };
            let table = item.as_table_like_mut().ok_or_else(|| no_table.clone())?;
            item = table.entry(name).or_insert(empty);
        }
        item.as_table_like_mut().ok_or(no_table)
    }

    fn is_not(&self, name: &str, expected: &str) -> Error {
        Error::new(format!("{}: {name} is not {expected}; mend the file", self.path.display()))
    }
}

/// A value that was read from a file of TOML, as it was there.
pub(crate) fn to_toml(value: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => "".into(),
        Json::Bool(truth) => (*truth).into(),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into)
        }
        Json::String(text) => text.into(),
        Json::Array(items) => Value::Array(items.iter().map(to_toml).collect()),
        Json::Object(fields) => match fields.get("$__toml_private_datetime") {
            // That is how serde passes on a date.
            Some(date) => to_toml(date),
            None => Value::InlineTable(fields.iter().map(|(key, it)| (key, to_toml(it))).collect()),
        },
    }
}
