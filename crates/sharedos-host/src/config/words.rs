//! A value that may be written as one string or as a list.

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged, expecting = "write a string, or a list of strings")]
pub(super) enum Words {
    One(String),
    Several(Vec<String>),
}

impl Words {
    pub(super) fn as_slice(&self) -> &[String] {
        match self {
            Self::One(word) => std::slice::from_ref(word),
            Self::Several(words) => words,
        }
    }
}
