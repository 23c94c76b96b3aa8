//! Recognising secrets by what they look like.

mod arguments;
mod client_settings;
mod command_line;
mod content;
mod git_config;
mod placeholders;
mod settings;
mod tokens;
mod urls;

pub use self::arguments::is_secret_argument;
pub use self::client_settings::ClientSettings;
pub use self::command_line::command_without_secrets;
pub use self::content::Secret;
pub use self::git_config::{has_git_credentials, without_git_credentials};
pub use self::settings::{has_token_in_path, setting_without_secrets};
pub use self::urls::without_url_credentials;
