//! Setting a project up: writing its configuration, trusting it, and connecting clients.

pub(crate) mod connect;
mod editor;
pub(crate) mod git_history;
pub(crate) mod init;
mod rewrite;
pub(crate) mod secret;
pub(crate) mod trust;
