//! A server's result, of which only the outermost fields are taken apart.

use std::collections::HashSet;
use std::fmt::{self, Write};

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;
use sharedos_ports::PortError;

use super::inbox::parse;
use crate::wire::SERVER_INFO_KEY;

const MAX_FIELDS: usize = 256;
/// For a caller who needs a result as a `Value`, and for a view.
pub(crate) const MAX_PARSED_VALUES: usize = 2_000_000;

/// The fields of an object, in order, each as it was written.
pub(crate) struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Fields<'a> {
    pub(crate) fn of(text: &'a str) -> Result<Self, PortError> {
        let problem = |_| format!("its result is not an object of at most {MAX_FIELDS} fields");
        let fields: Self = serde_json::from_str(text).map_err(problem)?;
        // The client could take another of the two for the one that counts.
        let keys: HashSet<_> = fields.0.iter().map(|(key, _)| key).collect();
        match keys.len() == fields.0.len() {
            true => Ok(fields),
            false => Err("its result repeats a key".into()),
        }
    }

    pub(crate) fn text_of(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.get())
    }

    /// `None` if it is absent, too large or no `T`.
    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        parse(self.text_of(key)?, MAX_PARSED_VALUES).ok()
    }

    /// The items of a tool's result.
    pub(super) fn content(&self) -> impl Iterator<Item = Fields<'a>> {
        let items = self.text_of("content").and_then(|it| serde_json::from_str(it).ok());
        let items: Vec<&RawValue> = items.unwrap_or_default();
        items.into_iter().filter_map(|item| Fields::of(item.get()).ok())
    }

    /// The JSON of the result, without what is the gateway's to say: who answered, how long the
    /// answer may be cached and for whom, and what the kernel made of the call.
    pub(super) fn passed_on(&self) -> Result<String, PortError> {
        let mut kept = Vec::new();
        let meta = self.text_of("_meta").filter(|it| *it != "null").map(Fields::of).transpose()?;
        let meta = meta.map(|Fields(mut fields)| {
            fields.retain(|(key, _)| !key.starts_with("sharedos/") && key != SERVER_INFO_KEY);
            object_of(fields.iter().map(|(key, value)| (key.as_str(), value.get())))
        });
        for (key, value) in &self.0 {
            match key.as_str() {
                "resultType" | "ttlMs" | "cacheScope" => {}
                "_meta" => {
                    kept.extend(meta.as_deref().filter(|it| *it != "{}").map(|it| ("_meta", it)))
                }
                key => kept.push((key, value.get())),
            }
        }
        Ok(object_of(kept.into_iter()))
    }
}

fn object_of<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut text = String::from("{");
    for (key, value) in fields {
        let comma = if text.len() > 1 { "," } else { "" };
        let _ = write!(text, "{comma}{}:{value}", Value::from(key));
    }
    text + "}"
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(field) = fields.next_entry()? {
            if self.0.len() == MAX_FIELDS {
                return Err(de::Error::custom("too many fields"));
            }
            self.0.push(field);
        }
        Ok(self)
    }
}
