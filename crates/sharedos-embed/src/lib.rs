//! The kernel for programs in other languages. The packages for Python and TypeScript are built on
//! it, and only convert types.
//!
//! Whatever may wait is an [`Operation`], which the caller's own thread takes a [`Step`] at a time.
//! The program's code runs between the steps: a tool's function once the kernel has allowed and
//! recorded the call, and each port that the program supplies. So a function keeps its thread, its
//! context variables and its database connection.
//!
//! Options go in as JSON with the keys of `sharedos.toml`, and results come out as JSON in camel case.
//!
//! ```
//! use serde_json::json;
//! use sharedos_embed::{Answer, Kernel, Step, Tool};
//!
//! let refund = Tool::new(json!({
//!     "name": "shop.refund",
//!     "needs": [{ "action": "refund", "resource": "orders:/{order}" }],
//!     "schema": { "properties": { "order": { "type": "string" } } },
//! }))?;
//! let kernel = Kernel::new(json!({}), vec![refund.clone()])?;
//! let acme = kernel.tenant(json!({ "id": "acme", "owner": "human:ana" }))?;
//! let terms = json!({ "to": "agent:desk", "actions": "refund", "resources": "orders:/1001" });
//! assert!(matches!(acme.start("grant", terms)?.step(None), Step::Return(_)));
//!
//! let session = acme.session(json!({ "actor": "agent:desk", "id": "ticket-88" }))?;
//! let call = session.invoke(&refund, json!({ "order": "1001" }))?;
//! let Step::Run(run) = call.step(None) else { panic!("the call was not allowed") };
//! // The program calls its function here.
//! call.answer(run.ticket, Answer::Value(json!(null)));
//! assert!(matches!(call.step(None), Step::Own));
//! # Ok::<(), sharedos_embed::Error>(())
//! ```

mod database;
mod delegates;
mod error;
mod exchange;
mod kernel;
mod operation;
mod ports;
mod process;
mod requests;
mod rules;
mod scope;
mod session;
mod setup;
mod shell;
mod shown;
mod storage;
mod tenant;
mod terms;
mod tool;

pub use error::{Error, ErrorKind, Result};
pub use exchange::{Answer, Ceiling, Failure, Port, Run, Step, Ticket};
pub use kernel::Kernel;
pub use operation::Operation;
pub use process::release_process;
pub use session::Session;
pub use sharedos_ports::limits::{MAX_JSON_DEPTH, MAX_JSON_VALUES};
pub use tenant::Tenant;
pub use tool::{Tool, check_need};
