//! Finds and starts the programs that SharedOS runs outside a sandbox.
//!
//! `PATH` often names folders of the project, such as `.venv/bin`, where an agent can leave a program
//! under any name. [`Programs`] passes over those, and keeps them from the program that it starts.
//! A program that the owner has named by its path is started with [`command_at`].
//!
//! Clippy forbids the other crates of SharedOS to make a `Command` in any other way.

mod command;
mod git;
mod git_settings;
mod output;
mod paths;
mod programs;

pub use command::{command_at, raise_descriptor_limit};
pub use git_settings::GitSetting;
pub use output::output_by;
pub use paths::{find_in, leads_through};
pub use programs::Programs;
