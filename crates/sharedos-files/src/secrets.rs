//! Recognising secrets by what they look like.

mod content;
mod git_config;
mod placeholders;
mod tokens;
mod urls;

pub use self::content::Secret;
pub use self::git_config::without_git_credentials;
