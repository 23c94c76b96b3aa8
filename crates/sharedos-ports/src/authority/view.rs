//! The fields of a result that a capability discloses.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::InvalidValue;
use crate::limits::{MAX_SEGMENT_BYTES, MAX_VIEW_FIELDS};

/// A list of dotted field paths, such as `name` and `address.city`. Clones are cheap.
///
/// A path discloses its field with all that lies in it. Where it meets an array, the rest of it
/// applies to each item. As text, the paths are separated by commas.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct View(Arc<[String]>);

impl View {
    /// A view of `fields`.
    pub fn new(fields: impl IntoIterator<Item: Into<String>>) -> Result<Self, InvalidValue> {
        let fields: Arc<[String]> = fields.into_iter().map(Into::into).collect();
        if !(1..=MAX_VIEW_FIELDS).contains(&fields.len()) {
            return Err(InvalidValue::new("view", format!("list 1 to {MAX_VIEW_FIELDS} fields")));
        }
        for field in fields.iter() {
            let is_name = |name: &str| !name.is_empty() && name.trim() == name;
            let is_plain = |letter: char| !letter.is_control() && !"*[],".contains(letter);
            if field.len() > MAX_SEGMENT_BYTES
                || !field.split('.').all(is_name)
                || !field.chars().all(is_plain)
            {
                let remedy = "write names joined by dots, such as address.city; \
                    a path goes through an array by itself, and there are no patterns";
                return Err(InvalidValue::text("field", field, remedy));
            }
        }
        Ok(Self(fields))
    }

    /// Its paths, as they were written.
    pub fn fields(&self) -> &[String] {
        &self.0
    }

    /// Whether it discloses all that `other` does.
    pub fn contains(&self, other: &Self) -> bool {
        let covers = |whole: &str, part: &str| {
            part.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        other.0.iter().all(|part| self.0.iter().any(|whole| covers(whole, part)))
    }

    /// The part of `data` that it discloses, if `data` is an object or an array of them.
    pub fn apply(&self, data: Value) -> Option<Value> {
        if data.as_array().is_some_and(|items| !items.iter().all(Value::is_object)) {
            return None;
        }
        project(data, &self.0.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

/// `None` for a value that has no fields, and so none that `paths` could name.
fn project(value: Value, paths: &[&str]) -> Option<Value> {
    match value {
        Value::Array(items) => {
            Some(items.into_iter().filter_map(|it| project(it, paths)).collect())
        }
        Value::Object(object) => {
            let disclosed = object.into_iter().filter_map(|(key, field)| {
                let part = project_field(&key, field, paths)?;
                Some((key, part))
            });
            Some(disclosed.collect())
        }
        _ => None,
    }
}

fn project_field(key: &str, field: Value, paths: &[&str]) -> Option<Value> {
    let mut below = Vec::new();
    for path in paths {
        // Split first, so that the path `a.b` never names a key that has a dot in it.
        match path.split_once('.') {
            None if *path == key => return Some(field),
            Some((first, rest)) if first == key => below.push(rest),
            _ => {}
        }
    }
    if below.is_empty() { None } else { project(field, &below) }
}

impl TryFrom<Vec<String>> for View {
    type Error = InvalidValue;

    fn try_from(fields: Vec<String>) -> Result<Self, InvalidValue> {
        Self::new(fields)
    }
}

impl FromStr for View {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        Self::new(text.split(',').map(str::trim))
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.join(","))
    }
}
