//! The contracts of SharedOS: its wire types, and the traits through which a host supplies
//! grants, policy, tools and storage. Nothing here decides anything or does I/O.
//!
//! The modules group the types for reading, and every type is also exported here by name.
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
//!
//! # Which types may grow
//!
//! | Types | How they change |
//! |---|---|
//! | Grants, capabilities, requests, denials, events and their details, and the lists of reasons | They are `#[non_exhaustive]`. Make one with its constructor or `Default`, and then set fields. Where no field may be overlooked, use [`CapabilityGrant::fields`] and its like |
//! | [`AccessContext`], [`ExecutionOptions`], [`ToolAnnotations`], [`ToolMetadata`] | They will gain fields, so end a literal with `..base` |
//! | What a port must honour whole, such as [`Budget`] and [`ReplayRecord`] | A new field breaks each implementation on purpose, since one that ignored it would allow too much |
//! | Addresses, resources, scopes, extents, outcomes, results and definitions | Protocol 1 fixes them, and a `match` over one needs no catch-all arm |

pub mod audit;
pub mod authority;
pub mod decisions;
pub mod error;
pub mod executions;
pub mod json;
pub mod limits;
pub mod names;
pub mod operations;
pub mod tools;

/// Implement the asynchronous ports under this attribute.
pub use async_trait::async_trait;

pub use self::audit::{
    AuditEvent, AuditKind, AuditOutcome, AuditSink, CeilingStatus, Change, Check, Checkpoint,
    Ending, EventId, FileChanges, Identity, Listing, PolicyStatus, ProcessEnd, ProcessKind,
    ProcessStart, Resolution, Source, UndoStart, WithheldTool,
};
pub use self::authority::{
    AccessContext, ArgumentSchema, Budget, Capability, CapabilityFields, CapabilityGrant,
    CapabilityRequest, CapabilityRequirement, Charge, ConstraintFields, Constraints,
    DelegationFault, DelegationResolver, Draw, Extent, GrantFields, GrantSet, GrantSource,
    GrantSourceError, Need, Reading, Requirement, Scope, Spending, Usage, UsageStore, View,
};
pub use self::decisions::{
    AllowedDecision, AuthorizationDecision, AuthorizationRequest, Denial, DenialMetadata,
    Dependency, HostCeiling, HostCeilingVerdict, HostPolicyDenial, LabelStore, LoadedPolicy, Phase,
    PolicySource, RaisedLabel, Reach, ReachEntry, RejectedGrant, Rejection, ToolRef, Via,
};
pub use self::error::{InvalidValue, PortError};
pub use self::executions::{
    Budgets, Envelope, ExecutionEvent, ExecutionEventKind, ExecutionMetadata, ExecutionOptions,
    ExecutionOutcome, ExecutionRequest, ExecutionResult, OperationRecord, RuntimeInput,
    RuntimeOutcome, RuntimePlugin, VisibleTool,
};
pub use self::names::{
    Action, Address, Amount, Clock, Digest, GrantId, INFRASTRUCTURE_DENIAL_REASONS, Id, Label,
    Namespace, NamespaceId, OtherCode, Period, Purpose, ReasonCode, ResourcePath, ResourceRef,
    RuleName, Segment, ShortName, Timestamp, ToolName,
};
pub use self::operations::{
    Call, CallContext, Delivery, DenialDetails, DraftOffer, Escalation, EscalationRequest,
    EscalationSink, EscalationStatus, FiledCall, Footprint, HandlerError, Hold,
    MessageDeliveryResult, MessageEnvelope, MessageTransport, OperationError, Outcome, Progress,
    Provenance, ReadWrite, Receipt, ReplayRecord, ReplayStore, Requester, ResourceOperation,
    ResourceProvider, ResourceResult, Unanswered, Waiver, WantedCall,
};
pub use self::tools::{
    ContextToolProvider, NamespaceChoices, PathResolver, Tool, ToolAnnotations, ToolBuilder,
    ToolCall, ToolDefinition, ToolHandler, ToolMetadata, ToolNamespace, ToolNamespaceCatalog,
    ToolNamespaceSettingsStore, ToolNamespaceSummary, ToolNamespaceUpdate, ToolResult,
};
pub use audit::entry_id;
