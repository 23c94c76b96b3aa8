//! Changing a JSON file of settings, with its comments, order and layout kept.

use std::path::PathBuf;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::surrogates::StandIn;
use crate::{SettingsFile, read_settings};

/// Of what the parser can forgive, the clients forgive only comments and a last comma.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A setting is named by its `section`, which is the keys that lead to its object, and its `key`.
pub(crate) struct JsonFile {
    pub(crate) path: PathBuf,
    root: CstRootNode,
    stand_in: StandIn,
}

impl JsonFile {
    /// A file that is missing or empty is read as an empty object.
    pub(crate) fn read(path: PathBuf) -> Result<Self> {
        let (stand_in, text) = StandIn::hide(&read_settings(&path)?);
        let root = CstRootNode::parse(&text, &SYNTAX)
            .map_err(|error| Error::new(format!("{}: {error}; mend the file", path.display())))?;
        let file = Self { path, root, stand_in };
        file.section(&[])?;
        Ok(file)
    }

    pub(crate) fn whole(&self) -> Value {
        self.root.to_serde_value().unwrap_or_default()
    }

    /// The setting, or null.
    pub(crate) fn get(&self, section: &[&str], key: &str) -> Value {
        let find = || {
            let mut object = self.root.object_value()?;
            for name in section {
                object = property(&object, name)?.object_value()?;
            }
            property(&object, key)?.value()?.to_serde_value()
        };
        find().unwrap_or_default()
    }

    /// The keys of a section, in the file's order.
    pub(crate) fn keys(&self, section: &[&str]) -> Vec<String> {
        let top = self.root.object_value();
        let object =
            top.and_then(|top| section.iter().try_fold(top, |it, name| it.object_value(name)));
        let properties = object.iter().flat_map(CstObject::properties);
        properties.filter_map(|property| property.name()?.decoded_value().ok()).collect()
    }

    /// The texts in a setting that is a list.
    pub(crate) fn list(&self, section: &[&str], key: &str) -> Vec<String> {
        let list = self.get(section, key);
        let items = list.as_array().into_iter().flatten();
        items.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub(crate) fn set(&self, section: &[&str], key: &str, value: impl Into<Value>) -> Result {
        let object = self.section(section)?;
        let value = value.into();
        // A change of layout alone would have the file rewritten under a client that is running.
        if !value.is_null() && self.get(section, key) == value {
            return Ok(());
        }
        let value = to_input(value);
        match property(&object, key) {
            Some(property) => property.set_value(value),
            None => drop(object.append(key, value)),
        }
        Ok(())
    }

    /// Sets it after all others, for a section in which the order counts.
    pub(crate) fn set_last(&self, section: &[&str], key: &str, value: impl Into<Value>) -> Result {
        self.remove(section, key)?;
        self.set(section, key, value)
    }

    pub(crate) fn remove(&self, section: &[&str], key: &str) -> Result {
        while let Some(property) = property(&self.section(section)?, key) {
            property.remove();
        }
        Ok(())
    }

    /// Removes the setting that `keys` lead to, and each object that this leaves empty.
    pub(crate) fn prune(&self, keys: &[String]) {
        let Some((key, section)) = keys.split_last() else { return };
        let find =
            || section.iter().try_fold(self.root.object_value()?, |it, name| it.object_value(name));
        let Some(object) = find() else { return };
        if let Some(property) = object.get(key) {
            property.remove();
        }
        if object.properties().is_empty() {
            self.prune(section);
        }
    }

    /// Adds those of `items` that the list lacks.
    pub(crate) fn add(&self, section: &[&str], key: &str, items: &[impl AsRef<str>]) -> Result {
        for item in items.iter().map(AsRef::as_ref) {
            if self.list(section, key).iter().any(|listed| listed == item) {
                continue;
            }
            let object = self.section(section)?;
            let list = property(&object, key)
                .map_or_else(|| object.array_value_or_create(key), |it| it.array_value());
            let list = list.ok_or_else(|| self.is_not(key, "a list"))?;
            list.append(CstInputValue::String(item.to_owned()));
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> SettingsFile {
        SettingsFile { contents: self.stand_in.restore(self.root.to_string()), path: self.path }
    }

    /// The object that `names` lead to, which is made if need be.
    fn section(&self, names: &[&str]) -> Result<CstObject> {
        let top = self.root.object_value_or_create();
        let mut object = top.ok_or_else(|| self.is_not("the top level", "an object"))?;
        for name in names {
            let inner = property(&object, name)
                .map_or_else(|| object.object_value_or_create(name), |it| it.object_value());
            object = inner.ok_or_else(|| self.is_not(name, "an object"))?;
        }
        Ok(object)
    }

    fn is_not(&self, name: &str, expected: &str) -> Error {
        Error::new(format!("{}: {name} is not {expected}; mend the file", self.path.display()))
    }
}

/// Of two with the same key, clients take the last.
fn property(object: &CstObject, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|it| it.decoded_name().as_deref() == Some(key))
}

fn to_input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.into_iter().map(|(key, value)| (key, to_input(value))).collect(),
        ),
    }
}
