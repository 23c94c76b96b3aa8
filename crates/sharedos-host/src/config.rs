//! `sharedos.toml`: reading it, and checking that each name in it means something.

mod binding;
mod built_in;
mod clients;
mod command_line;
mod comparing;
mod endpoints;
mod exposure;
mod journal;
mod own_files;
mod parse;
pub(crate) mod paths;
mod personal;
mod remotes;
mod rules;
mod sandbox;
pub(crate) mod secrets;
mod settings;
mod standing;
pub(crate) mod state;
mod store_password;
mod variables;
mod vocabulary;

pub(crate) use built_in::NAMESPACES_OF_THE_SANDBOX;
pub(crate) use command_line::CommandLine;
pub(crate) use comparing::{Table, takes_nothing_away};
pub(crate) use endpoints::{login_of, options_for_url};
pub(crate) use exposure::search_path;
pub(crate) use parse::{Config, Environment, Settled, check_name};
pub(crate) use personal::{PERSONAL_RULE_PREFIX, Personal, Values, without_values};
pub(crate) use settings::{ServerSettings, server_actor};
pub use settings::{Settings, Storage};
pub use sharedos_admin::input::parse_actions;
pub(crate) use standing::StandingGrant;
pub(crate) use store_password::{with_password_masked, without_password};
pub(crate) use variables::variables;

pub(crate) const TEMPLATE: &str = include_str!("config/template.toml");
