//! A list that may be written as one string.

use serde::{Deserialize, Deserializer};

/// A list of strings in a configuration, where one alone needs no brackets.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "write a string, or a list of strings")]
pub enum Words {
    /// It was written as a string.
    One(String),
    /// It was written as a list.
    Several(Vec<String>),
}

impl Words {
    /// The strings.
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(word) => std::slice::from_ref(word),
            Self::Several(words) => words,
        }
    }

    /// For `deserialize_with`, on a field that is a list.
    pub fn list<'de, D: Deserializer<'de>, T: From<String>>(from: D) -> Result<Vec<T>, D::Error> {
        Ok(Self::deserialize(from)?.as_slice().iter().cloned().map(T::from).collect())
    }

    /// As [`list`](Self::list), on a field that may be left out.
    pub fn optional<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
        Ok(Option::<Self>::deserialize(from)?.map(|words| words.as_slice().to_vec()))
    }
}
