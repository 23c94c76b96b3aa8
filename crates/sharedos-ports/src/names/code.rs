//! The one vocabulary of reasons, shared by decisions, results and the audit trail.

use std::fmt;
use std::str::FromStr;

use super::name::ShortName;
use crate::error::InvalidValue;

macro_rules! codes {
    ($($variant:ident = $text:literal: $meaning:literal,)*) => {
        /// What was refused, or what went wrong. Who refused is [`Source`](crate::Source).
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum ReasonCode {
            $(#[doc = $meaning] $variant,)*
            /// A code of a handler's or host's own. Make one with [`ReasonCode::custom`].
            Other(OtherCode),
        }

        impl ReasonCode {
            /// Every code of the protocol.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The code as it is written on the wire.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Other(code) => code.0.as_str(),
                }
            }

            /// One sentence that says what the code means.
            pub fn meaning(&self) -> &'static str {
                match self {
                    $(Self::$variant => $meaning,)*
                    Self::Other(_) => "The host or a tool gave a reason of its own.",
                }
            }
        }

        impl From<ShortName> for ReasonCode {
            fn from(name: ShortName) -> Self {
                match name.as_str() {
                    $($text => Self::$variant,)*
                    _ => Self::Other(OtherCode(name)),
                }
            }
        }
    };
}

codes! {
    Allowed = "allowed": "A grant allows the request.",

    NoMatchingGrant = "no_matching_grant": "No active grant covers the request.",
    GrantExhausted = "grant_exhausted": "The grant that covers the request has no use left, or too little of its amount.",
    HostPolicyDenied = "host_policy_denied": "A grant covers the request, but host policy refuses it.",
    InvalidRequest = "invalid_request": "The request is malformed or names another owner's resource.",
    InvalidContext = "invalid_context": "The context is malformed.",
    TurnExpired = "turn_expired": "The turn has ended or is past its maximum age; open a new one.",
    TraceMismatch = "trace_mismatch": "The call's trace id is not the turn's.",
    ToolUnavailable = "tool_unavailable": "No such tool is available to this actor.",
    DelegationChainInvalid = "delegation_chain_invalid": "The grant was derived from one that does not support it.",
    MessageContextMismatch = "message_context_mismatch": "The message's sender, purpose or trace is not the turn's.",
    ActorMismatch = "actor_mismatch": "The context's actor is neither the agent to run nor the message's sender.",
    ReceiverMismatch = "receiver_mismatch": "The message is not addressed to the agent to run.",
    StepLimitExceeded = "step_limit_exceeded": "The execution has used all its steps.",
    ToolCallLimitExceeded = "tool_call_limit_exceeded": "The execution has used all its calls.",
    StaleRequest = "stale_request": "The request's time is too far from now to tell whether it has run before.",

    AuthorityUnavailable = "authority_unavailable": "The actor's grants could not be established.",
    UsageStoreUnavailable = "usage_store_unavailable": "The uses of a bounded grant could not be counted.",
    HostPolicyUnavailable = "host_policy_unavailable": "Host policy could not be evaluated.",
    AuditUnavailable = "audit_unavailable": "The decision could not be recorded, so nothing was done.",
    DelegationChainUnverified = "delegation_chain_unverified": "The ancestors of a derived grant could not be loaded.",
    ReplayUnavailable = "replay_unavailable": "Whether the request has run before could not be established.",
    LabelStoreUnavailable = "label_store_unavailable": "The session's labels could not be read or kept, so nothing was released.",

    GrantSourceFailed = "grant_source_failed": "The grant source erred, panicked or passed its deadline.",
    GrantLimitExceeded = "grant_limit_exceeded": "The grant source returned too many grants.",
    InvalidGrantMaterial = "invalid_grant_material": "A loaded grant is malformed or repeats an id.",
    GrantScopeMismatch = "grant_scope_mismatch": "A loaded grant is for another namespace, actor or authority.",
    ClockFailed = "clock_failed": "The clock panicked, so no grant's window could be checked.",
    NotRegistered = "not_registered": "The catalogue has no tool of that name.",
    NamespaceDisabled = "namespace_disabled": "The tool's namespace is switched off.",

    ToolCatalogUnavailable = "tool_catalog_unavailable": "The tools for this context could not be loaded.",
    InvalidToolArguments = "invalid_tool_arguments": "The arguments are not what the tool accepts.",
    ToolRequirementResolutionFailed = "tool_requirement_resolution_failed": "The tool could not work out what the call requires.",
    InvalidToolRequirement = "invalid_tool_requirement": "The tool asked for something outside what it declared.",
    ToolExecutionFailed = "tool_execution_failed": "The tool failed.",
    InvalidToolResult = "invalid_tool_result": "The tool's output does not fit its schema.",
    ViewProjectionFailed = "view_projection_failed": "The grant discloses only some fields, and the result has none to choose from. The call has run.",
    Interrupted = "interrupted": "The caller left before the operation ended.",
    ResourceProviderNotFound = "resource_provider_not_found": "Nothing serves that action in that namespace.",
    ResourceExecutionFailed = "resource_execution_failed": "The resource provider failed.",
    InvalidResourceResult = "invalid_resource_result": "The resource provider's output is malformed.",
    MessageTransportNotConfigured = "message_transport_not_configured": "Nothing is installed to carry messages.",
    MessageDeliveryFailed = "message_delivery_failed": "The message transport failed.",
    InvalidMessageReceipt = "invalid_message_receipt": "The transport's receipt is for another message.",
    EscalationFailed = "escalation_failed": "The request could not be kept for a person.",
    RuntimeFailed = "runtime_failed": "The agent's runtime failed.",
    TurnCancelled = "turn_cancelled": "The execution was cancelled.",
    NamespaceSettingsFailed = "namespace_settings_failed": "The choice of tool namespaces could not be kept.",
    ReplayConflict = "replay_conflict": "That id was used for a different request; choose a new one.",
    ReplayPending = "replay_pending": "That request is still running; send it again later for its result.",
    ReplayInterrupted = "replay_interrupted": "That request was cut off and may have had its effect; check, then use a new id.",
}

/// The denials that mean a fact could not be established, as opposed to a policy saying no.
pub const INFRASTRUCTURE_DENIAL_REASONS: &[ReasonCode] = &[
    ReasonCode::AuthorityUnavailable,
    ReasonCode::DelegationChainUnverified,
    ReasonCode::UsageStoreUnavailable,
    ReasonCode::HostPolicyUnavailable,
    ReasonCode::AuditUnavailable,
    ReasonCode::ReplayUnavailable,
    ReasonCode::LabelStoreUnavailable,
];

/// A code that is none of the protocol's.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OtherCode(ShortName);

impl ReasonCode {
    /// A code written in the source, such as `not_found`.
    ///
    /// # Panics
    ///
    /// As [`ShortName::literal`] does. Parse a code that is not a literal.
    pub fn custom(code: &'static str) -> Self {
        ShortName::literal(code).into()
    }

    /// Whether this is one of [`INFRASTRUCTURE_DENIAL_REASONS`].
    pub fn is_infrastructure(&self) -> bool {
        INFRASTRUCTURE_DENIAL_REASONS.contains(self)
    }
}

impl FromStr for ReasonCode {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        ShortName::new(text).map(Self::from)
    }
}

impl fmt::Display for ReasonCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

crate::json::as_text!(ReasonCode, { "type": "string", "minLength": 1, "maxLength": 128 });
