//! The contracts of SharedOS: its wire types, and the traits through which a host supplies
//! grants, policy, tools and storage. Nothing here decides anything or does I/O.
//!
//! ```
//! use sharedos_ports::{AccessContext, Capability, CapabilityGrant};
//!
//! let context = AccessContext::new(
//!     "acme".parse()?,
//!     "agent:scout".parse()?,
//!     "human:ana".parse()?,
//!     "review".parse()?,
//! );
//! let docs = Capability::descendants("files:/docs", ["read", "grep"])?;
//! let grant = CapabilityGrant::for_context("docs".parse()?, &context, [docs]);
//!
//! assert_eq!(serde_json::to_value(&grant)?["subject"]["agentId"], "scout");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod audit;
mod audit_kind;
mod call;
mod capability;
mod ceiling;
mod code;
mod context;
mod decision;
mod delegation;
mod digest;
mod error;
mod escalation;
mod execution;
mod grant;
mod grant_set;
pub mod json;
pub mod limits;
mod memo;
mod message;
mod name;
mod namespaces;
mod operation;
mod outcome;
mod paths;
mod replay;
mod resource;
mod runtime;
mod time;
mod tool;
mod tool_builder;
mod usage;

pub use address::*;
/// Implement the asynchronous ports under this attribute.
pub use async_trait::async_trait;
pub use audit::*;
pub use audit_kind::*;
pub use call::*;
pub use capability::*;
pub use ceiling::*;
pub use code::*;
pub use context::*;
pub use decision::*;
pub use delegation::*;
pub use digest::*;
pub use error::*;
pub use escalation::*;
pub use execution::*;
pub use grant::*;
pub use grant_set::*;
pub use message::*;
pub use name::*;
pub use namespaces::*;
pub use operation::*;
pub use outcome::*;
pub use paths::*;
pub use replay::*;
pub use resource::*;
pub use runtime::*;
pub use time::*;
pub use tool::*;
pub use tool_builder::*;
pub use usage::*;
