//! The SharedOS conformance matrix, and contract suites for the storage ports.
//!
//! [`run`] puts each row of the [`Manifest`] to an [`Implementation`]; a [`Program`] is one that
//! speaks JSON Lines. The [`contract`] suites check a store of your own.
//!
//! ```
//! use sharedos_conformance::{Implementation, Manifest, Observation, Scenario, Status, run};
//! use sharedos_ports::{PortError, async_trait};
//!
//! struct Unfinished;
//!
//! #[async_trait]
//! impl Implementation for Unfinished {
//!     async fn play(&self, _: Scenario) -> Result<Vec<Observation>, PortError> {
//!         Ok(Vec::new())
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), PortError> {
//! let report = run(&Manifest::standard()?, &Unfinished).await?;
//! assert!(!report.passed() && report.count(Status::Pass) == 0);
//! # Ok(())
//! # }
//! ```

mod cli;
pub mod contract;
mod expect;
mod manifest;
mod program;
mod record;
mod report;
mod runner;
mod scenario;
mod schemas;
mod world;

pub use cli::main;
pub use manifest::Manifest;
pub use program::Program;
pub use report::{Cell, Report, Status};
pub use runner::{Declaration, Implementation, run, run_rows};
pub use scenario::*;
