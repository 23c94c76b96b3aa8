//! Setting a project up: writing its configuration, trusting it, and connecting clients.

pub(crate) mod connect;
pub(crate) mod git_history;
pub(crate) mod init;
pub(crate) mod trust;
