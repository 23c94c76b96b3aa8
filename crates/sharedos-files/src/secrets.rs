//! Recognising secrets by what they look like.

mod content;
mod git_config;
mod placeholders;
mod tokens;
mod urls;

pub use self::content::Secret;
pub use self::git_config::{has_git_credentials, without_git_credentials};
