//! The kernel's answers about authority.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::authority::{CapabilityRequest, DelegationFault, Scope};
use crate::error::InvalidValue;
use crate::names::{
    Action, GrantId, Label, Namespace, ReasonCode, ResourcePath, RuleName, Timestamp,
};

/// Whether a request is allowed. It is a report: holding one authorizes nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "WireDecision", try_from = "WireDecision")]
#[must_use]
pub enum AuthorizationDecision {
    /// A grant allows it, and policy agrees.
    Allowed(AllowedDecision),
    /// It is refused.
    Denied(Denial),
}

impl AuthorizationDecision {
    /// Whether the request is allowed.
    pub fn is_allowed(&self) -> bool {
        matches!(self, Self::Allowed(_))
    }

    /// `allowed`, or why not.
    pub fn reason_code(&self) -> &ReasonCode {
        match self {
            Self::Allowed(_) => &ReasonCode::Allowed,
            Self::Denied(denial) => &denial.reason,
        }
    }

    /// The grant that allows the request, or the one that policy overrode.
    pub fn matched_grant_id(&self) -> Option<&GrantId> {
        match self {
            Self::Allowed(allowed) => Some(&allowed.matched_grant_id),
            Self::Denied(denial) => denial.matched_grant_id.as_ref(),
        }
    }
}

/// The allow arm of a decision, which is all that a ceiling is ever shown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AllowedDecision {
    /// The grant that covers the request.
    pub matched_grant_id: GrantId,
}

/// The deny arm of a decision.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Denial {
    /// The code of the refusal.
    pub reason: ReasonCode,
    /// The grant that policy overrode.
    pub matched_grant_id: Option<GrantId>,
    /// What was lacking, where more authority could help.
    pub required_authority: Option<Arc<CapabilityRequest>>,
    /// Further detail.
    pub metadata: DenialMetadata,
}

impl From<ReasonCode> for Denial {
    fn from(reason: ReasonCode) -> Self {
        let metadata = DenialMetadata::default();
        Self { reason, matched_grant_id: None, required_authority: None, metadata }
    }
}

/// The detail of a denial.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DenialMetadata {
    /// The policy rule that refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleName>,
    /// If an approval can help, the rules that it would waive.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ask: Vec<RuleName>,
    /// The session's labels that brought the refusal about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Label>,
    /// When a spent window will have room for the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frees_at: Option<Timestamp>,
    /// What is wrong with the grant's chain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegation: Option<DelegationFault>,
    /// A port that the decision needed and the kernel was built without.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_dependency: Option<Dependency>,
}

/// An optional port that some grants cannot do without.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Dependency {
    /// Needed by grants with `maxUses` or `maxAmount`.
    UsageStore,
    /// Needed by grants with a `parentGrantId`.
    DelegationResolver,
}

/// Whether a request is allowed, and why.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct WireDecision {
    allowed: bool,
    reason_code: ReasonCode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    matched_grant_id: Option<GrantId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    required_authority: Option<Arc<CapabilityRequest>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    metadata: Option<DenialMetadata>,
}

impl From<AuthorizationDecision> for WireDecision {
    fn from(decision: AuthorizationDecision) -> Self {
        let allowed = decision.is_allowed();
        let fields = match decision {
            AuthorizationDecision::Allowed(AllowedDecision { matched_grant_id }) => {
                Denial { matched_grant_id: Some(matched_grant_id), ..ReasonCode::Allowed.into() }
            }
            AuthorizationDecision::Denied(denial) => denial,
        };
        Self {
            allowed,
            reason_code: fields.reason,
            matched_grant_id: fields.matched_grant_id,
            required_authority: fields.required_authority,
            metadata: Some(fields.metadata).filter(|detail| *detail != DenialMetadata::default()),
        }
    }
}

impl TryFrom<WireDecision> for AuthorizationDecision {
    type Error = InvalidValue;

    fn try_from(wire: WireDecision) -> Result<Self, InvalidValue> {
        match (wire.allowed, wire.reason_code, wire.matched_grant_id) {
            (true, ReasonCode::Allowed, Some(matched_grant_id)) => {
                Ok(Self::Allowed(AllowedDecision { matched_grant_id }))
            }
            (true, ..) | (false, ReasonCode::Allowed, _) => Err(InvalidValue::new(
                "decision",
                "an allow, and only an allow, has reasonCode `allowed`, and it names its grant",
            )),
            (false, reason, matched_grant_id) => Ok(Self::Denied(Denial {
                reason,
                matched_grant_id,
                required_authority: wire.required_authority,
                metadata: wire.metadata.unwrap_or_default(),
            })),
        }
    }
}

/// A grant that came close to allowing a request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RejectedGrant {
    /// The grant.
    pub grant_id: GrantId,
    /// The first test that it failed.
    pub reason: Rejection,
}

/// Why a grant that comes close to a request does not allow it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rejection {
    /// It is for another owner's resources.
    Owner,
    /// It lists the action, for another path.
    Path,
    /// It does not list the action.
    Action,
    /// It covers one resource, and the request reaches below that.
    Scope,
    /// It starts after the turn was admitted.
    NotYetActive,
    /// It has expired.
    Expired,
    /// It was revoked.
    Revoked,
    /// It does not serve the context's purpose.
    Purpose,
    /// It holds in another session.
    Session,
    /// It is for another call.
    Call,
    /// The call's arguments do not fit its schema, or an ancestor's.
    Arguments,
    /// It has a `maxAmount`, and the call states no amount, or a negative one.
    Amount,
    /// It is an approval, and no grant that it rests on covers the request any more.
    Unsupported,
    /// Its chain of delegation is invalid, or could not be verified.
    Delegation,
    /// Host policy overrode it.
    HostPolicy,
    /// It has no use left, or too little of its amount.
    Exhausted,
}

/// What an actor can use at present. It names no grant, so an agent may see it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Reach {
    /// The reach is known.
    Computed {
        /// Where the actor may act, sorted. Policy may still refuse parts of an entry.
        reach: Vec<ReachEntry>,
    },
    /// The reach could not be established.
    Unavailable {
        /// The code of the refusal.
        reason_code: ReasonCode,
    },
}

/// Some actions that are usable on a resource or a subtree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReachEntry {
    /// The resource's namespace.
    pub namespace: Namespace,
    /// Its path.
    pub path: ResourcePath,
    /// What may be done.
    pub actions: Vec<Action>,
    /// Whether that includes what lies below.
    pub scope: Scope,
}
