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

// The way of a call. Each of these imports only from those before it.
mod authority;

mod decide;

mod pipeline;

mod live;

mod operations;

// What holds them together, and what they share.
mod builder;
mod cache;
mod fault;
mod kernel;
mod model_name;
mod schema;
mod tally;

pub use authority::{
    AuthorityRefresh, AuthoritySnapshot, AuthorityUnavailable, Delegation, DeriveError, Lapse,
    Lineages, ResolvedAuthority, Standing, derive_grant, validate_grant,
};
pub use builder::KernelBuilder;
pub use decide::objection_if_granted;
pub use fault::{ProviderError, ProviderKind};
pub use kernel::Kernel;
pub use live::Outage;
pub use model_name::model_name;
pub use operations::{
    Answer, Approval, ApprovalError, Asker, BuildError, CallEnd, Explanation, Foresight,
    GateVerdict, ListedTool, OpenCall, Process, ProcessCall, Question, Refusal, RefusedCall, Turn,
    check_tool, take_wait, text_for_model, text_of_asking,
};
pub use pipeline::Permit;
pub use tally::{Outcomes, Tally};
