//! What the fuzz targets share.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sharedos_ports::{AccessContext, NamespaceId, Purpose};

/// A context for the targets that need one, and do not depend on it.
pub fn context() -> AccessContext {
    let (actor, owner) = ("agent:scout".parse().unwrap(), "human:ana".parse().unwrap());
    AccessContext::new(NamespaceId::literal("acme"), actor, owner, Purpose::literal("fuzz"))
}

/// Parses `text`. A value must come back the same from its own text and from its JSON, and an
/// error must be safe to print.
pub fn round_trip<T>(text: &str) -> Option<T>
where
    T: FromStr<Err: Display> + Display + Debug + PartialEq + Serialize + DeserializeOwned,
{
    let value = match text.parse::<T>() {
        Ok(value) => value,
        Err(error) => {
            assert!(!error.to_string().contains(char::is_control));
            return None;
        }
    };
    assert_eq!(value.to_string().parse::<T>().ok().as_ref(), Some(&value));
    let json = serde_json::to_vec(&value).unwrap();
    assert_eq!(sharedos_ports::json::parse::<T>(&json).unwrap(), value);
    Some(value)
}

/// Has the form of GitHub's tokens.
pub const TOKEN: &str = "ghp_R7kq2Zw9Lm4Xc8Vb1Nt6Hy3";

/// `text` with [`TOKEN`], as a word of its own, in the place of each `§`.
pub fn with_tokens(text: &str) -> String {
    text.replace(TOKEN, "").replace('§', &format!(" {TOKEN} "))
}
