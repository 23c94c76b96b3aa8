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

mod authority;
mod changes;
mod config;
mod drafts;
mod host;
mod mailbox;
mod project;
mod running;
mod setup;
mod warning;
pub mod wording;

pub use authority::{Cleared, Issued, OfferedAnswer, RequestReview, StandingChanges};
pub use changes::{Commit, Commits, ProtectedCommit, comparison, digest_of_plan, yields_to_force};
pub use config::{Settings, Storage, parse_actions};
pub use drafts::{Rejected, SessionDrafts};
pub use host::Host;
pub use project::store::StoreLoss;
pub use project::{AbandonedStore, PersonalChange, Project};
pub use running::Running;
pub use running::check::{Check, Checked};
pub use running::program::ProgramEnd;
pub use running::sandbox::{Obstacle, Refusal, run_helper_if_asked};
pub use running::secrets::SecretStatus;
pub use running::signals::stop_signal;
pub use setup::connect::{ConnectionPlan, LeftAlone, NewConnection, Question};
pub use setup::git_history::GitFinding;
pub use setup::init::Initialised;
pub use setup::secret::{AddedSecret, NewSecret};
pub use setup::trust::{Change, ConfigChange, Trusted, UnknownStore};
pub use sharedos_admin::*;
pub use sharedos_clients::{Client, Keeper, Restriction};
pub use sharedos_exec::{Programs, raise_descriptor_limit};
pub use sharedos_files::journal;
pub use sharedos_login::{Begun, LoggedOut, PendingLogin};
pub use sharedos_sandbox::{Finding, Push, PushedRef, RELAY_SOCKET, describe_machine};
pub use warning::Warning;
