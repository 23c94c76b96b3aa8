//! Why a login was not made or renewed.

use std::io;

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a login was not made or renewed. It quotes no token, but can quote a server, so escape it
/// before it reaches a terminal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A server gave no answer, or failed. That may pass.
    #[error("{0}")]
    Unreachable(String),
    /// What a server offers cannot be used, or is not safe to use.
    #[error("{0}")]
    Unusable(String),
    /// The issuer has said no.
    #[error("the issuer has refused: {code}{}", description.as_ref().map(|it| format!(" ({it})")).unwrap_or_default())]
    Refused {
        /// OAuth's code, such as `invalid_grant`.
        code: String,
        /// Its own words.
        description: Option<String>,
    },
    /// The tokens' file or the port for the browser cannot be used.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn unusable(why: impl Into<String>) -> Self {
        Self::Unusable(why.into())
    }
}
