//! Recognising secrets by what they look like.

mod git_config;
mod tokens;
mod urls;

pub use self::git_config::without_git_credentials;
