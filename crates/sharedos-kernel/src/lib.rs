//! A deny-by-default permission kernel for AI agents.
//!
//! A [`Kernel`] opens a [`Turn`] for one actor, loading that actor's grants and the host's policy
//! once. Every operation of the turn is then decided, charged and recorded before it runs.
//!
//! ```
//! use sharedos_kernel::Kernel;
//! use sharedos_ports::{AccessContext, Capability, CapabilityGrant, ReasonCode, Requirement};
//! use sharedos_store::{FixedGrants, MemoryAudit};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let context = AccessContext::new(
//!     "acme".parse()?,
//!     "agent:scout".parse()?,
//!     "human:ana".parse()?,
//!     "review".parse()?,
//! );
//! let docs = Capability::descendants("files:/docs", ["read"])?;
//! let grants = FixedGrants::new([CapabilityGrant::for_context("docs".parse()?, &context, [docs])]);
//! let kernel = Kernel::builder(grants, MemoryAudit::default()).build()?;
//!
//! let turn = kernel.open_turn(context).await;
//! assert!(turn.authorize(Requirement::parse("files:/docs/a.md", "read")?).await.is_allowed());
//!
//! let refused = turn.authorize(Requirement::parse("files:/src/a.rs", "read")?).await;
//! assert_eq!(refused.reason_code(), &ReasonCode::NoMatchingGrant);
//! # Ok(())
//! # }
//! ```
//!
//! The kernel needs a Tokio runtime with its timer enabled.

mod authority;
mod authorizer;
mod builder;
mod call;
mod canonical;
mod catalog;
mod decision;
mod delegation;
mod detach;
mod execution;
mod fault;
mod gate;
mod index;
mod kernel;
mod mediate;
mod operation;
mod policy;
mod question;
mod recorder;
mod replay;
mod schema;
mod search;
mod signal;
mod stop;
mod tally;
mod time;
mod turn;

pub use authority::{AuthorityRefresh, AuthoritySnapshot, ResolvedAuthority};
pub use authorizer::{AuthorityUnavailable, CapabilityAuthorizer};
pub use builder::{BuildError, KernelBuilder};
pub use catalog::check_tool;
pub use delegation::{Delegation, DeriveError, derive_grant};
pub use fault::{ProviderError, ProviderKind};
pub use gate::GateVerdict;
pub use kernel::Kernel;
pub use question::{Explanation, Question};
pub use tally::Tally;
pub use turn::{Asker, Turn};
