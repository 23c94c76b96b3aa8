//! A configured SharedOS project as a library: all that the `sharedos` command does, with data in
//! place of text.
//!
//! A [`Project`] says where a `sharedos.toml` is. It can be [initialised](Project::init),
//! [trusted](Project::trust) and [opened](Project::open). An open project is a [`Host`], which
//! issues grants, answers requests, makes tokens, reads the audit trail and calls tools as an actor.
//!
//! ```
//! use sharedos_host::{Acting, Project};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (folder, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! let project = Project::at(folder.path().join("sharedos.toml"))?.state_folder(state.path())?;
//! project.init().await?;
//!
//! let host = project.open().await?;
//! let coder = Acting::new("agent:coder".parse()?, "general".parse()?);
//! assert!(host.tools(&coder).await?.is_empty());
//! host.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! Nothing is printed. What a person should hear of is returned as a [`Warning`], and outages of a
//! running kernel go to `tracing`. The crate needs a Unix system and a Tokio runtime.

mod calls;
mod check;
mod clients;
mod config;
mod connect;
mod error;
mod git_history;
mod grants;
mod host;
mod index;
mod init;
pub mod input;
mod live_rules;
mod login;
mod lookup;
mod mailbox;
mod program;
mod project;
mod references;
mod refusals;
mod requests;
mod running;
mod sandbox;
mod servers;
mod sessions;
mod signals;
mod state;
mod store;
pub mod text;
mod tokens;
mod trail;
mod trust;
mod warning;
mod what_if;
pub mod wording;

pub use check::{Check, Checked};
pub use clients::Client;
pub use config::{Settings, Storage, parse_actions};
pub use connect::{ConnectionPlan, LeftAlone, NewConnection, Question};
pub use error::{Error, ErrorKind, Result};
pub use git_history::GitFinding;
pub use grants::{GrantRecord, Issued, NewGrant, StandingChanges};
pub use host::{Acting, Host};
pub use index::entry::{Access, Accesses, LogEntry, LogKind};
pub use index::filter::EventFilter;
pub use init::Initialised;
pub use program::ProgramEnd;
pub use project::{AbandonedStore, Project};
pub use requests::{RequestReview, default_approval};
pub use running::Running;
pub use sandbox::{Obstacle, Refusal, run_helper_if_asked};
pub use sharedos_exec::{Programs, raise_descriptor_limit};
pub use sharedos_kernel::Approval;
pub use sharedos_sandbox::{Finding, RELAY_SOCKET};
pub use sharedos_store::sql::{Head, Request, Session, Token};
pub use signals::stop_signal;
pub use store::StoreLoss;
pub use tokens::{CreatedToken, NewToken};
pub use trail::{Archived, Events, Log, LogPage, Statistics, Verified, verify_archive};
pub use trust::{Change, ConfigChange, Trusted, UnknownStore};
pub use warning::Warning;
