//! The kinds of audit event, and the detail that each one records.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::authority::{CapabilityGrant, Extent};
use crate::decisions::{DenialMetadata, RejectedGrant};
use crate::names::{Digest, Label, ReasonCode, RuleName, ToolName};
use crate::tools::ToolNamespaceUpdate;

macro_rules! kinds {
    ($($(#[$doc:meta])* $variant:ident($detail:ty) = $name:literal,)*) => {
        /// The `type` of an event, with the `metadata` that belongs to it.
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "type", content = "metadata")]
        #[non_exhaustive]
        pub enum AuditKind {
            $($(#[$doc])* #[serde(rename = $name)] $variant($detail),)*
        }

        impl AuditKind {
            /// The `type` as it is written on the wire.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }
        }
    };
}

kinds! {
    /// A turn loaded its grants and policy, or failed to.
    AuthorityResolved(Resolution) = "authority.resolved",
    /// One requirement was decided.
    AuthorizationChecked(Check) = "authorization.checked",
    /// An actor asked for its tools.
    ToolCatalogListed(Listing) = "tool.catalog.listed",
    /// An actor asked which of some resources it may use.
    ResourceCatalogListed(Listing) = "resource.catalog.listed",
    /// A call of a tool ended.
    ToolInvoked(Ending) = "tool.invoked",
    /// An operation on a resource ended.
    ResourceInvoked(Ending) = "resource.invoked",
    /// An attempt to send a message ended.
    MessageSent(Ending) = "message.sent",
    /// An attempt to ask a person ended.
    EscalationRequested(Ending) = "escalation.requested",
    /// An execution ended.
    TurnEnded(Ending) = "turn.ended",
    /// A confined process is about to run.
    ProcessStarted(ProcessStart) = "process.started",
    /// It has changed files.
    ProcessChanged(FileChanges) = "process.changed",
    /// It has ended.
    ProcessEnded(ProcessEnd) = "process.ended",
    /// The tool namespaces were listed.
    NamespacesListed(Ending) = "tool.namespace.catalog.listed",
    /// Tool namespaces were switched on or off.
    NamespacesUpdated(ToolNamespaceUpdate) = "tool.namespace.selection.updated",
    /// A store kept a new grant.
    GrantIssued(Change) = "grant.issued",
    /// A store revoked one.
    GrantRevoked(Change) = "grant.revoked",
    /// A person answered an escalation: `allowed` if they approved it, `denied` if not.
    EscalationResolved(Change) = "escalation.resolved",
    /// A person cleared the labels of a session.
    SessionCleared(Change) = "session.cleared",
    /// A bearer token was made. Its id is the event's `operationId`.
    TokenCreated(Change) = "token.created",
    /// One was revoked.
    TokenRevoked(Change) = "token.revoked",
    /// A person is about to take changes to files back.
    UndoStarted(UndoStart) = "undo.started",
    /// The events up to a point of the chain were moved out of the store.
    AuditArchived(Checkpoint) = "audit.archived",
}

impl AuditKind {
    /// The policy rule that refused the operation, or an entry within it.
    pub fn rule(&self) -> Option<&RuleName> {
        match self {
            Self::AuthorizationChecked(check) => check.denial.rule.as_ref(),
            other => other.ending()?.rule.as_ref(),
        }
    }

    /// The labels that the operation raised, or that a session was cleared of.
    pub fn labels(&self) -> &[Label] {
        match self {
            Self::SessionCleared(change) => &change.labels,
            other => other.ending().map_or(&[], |ending| &ending.labels),
        }
    }

    /// The detail, if this kind of event has an [`Ending`].
    pub fn ending(&self) -> Option<&Ending> {
        match self {
            Self::ToolInvoked(ending)
            | Self::ResourceInvoked(ending)
            | Self::MessageSent(ending)
            | Self::EscalationRequested(ending)
            | Self::TurnEnded(ending)
            | Self::NamespacesListed(ending) => Some(ending),
            _ => None,
        }
    }
}

/// The detail of `authority.resolved`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Resolution {
    /// How many grants the turn holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant_count: Option<usize>,
    /// Whether a ceiling is installed.
    pub host_ceiling: CeilingStatus,
    /// How the policy load went.
    pub host_policy: PolicyStatus,
    /// The version of the policy that was loaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_policy_version: Option<String>,
}

impl Resolution {
    /// A load with no count and no version yet.
    pub fn new(host_ceiling: CeilingStatus, host_policy: PolicyStatus) -> Self {
        Self { grant_count: None, host_ceiling, host_policy, host_policy_version: None }
    }
}

/// Whether a kernel has a ceiling.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CeilingStatus {
    /// Every allow is put to it.
    Installed,
    /// Grants alone decide.
    Absent,
}

/// The state of a turn's policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PolicyStatus {
    /// The source answered.
    Loaded,
    /// The source failed.
    Unavailable,
    /// No source is installed.
    Absent,
}

/// The detail of `authorization.checked`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Check {
    /// How much below the resource was asked for.
    #[serde(default)]
    pub extent: Extent,
    /// Whether the question was only whether something could be discovered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub discovery: bool,
    /// Whether it allowed a process a change whose outcome, if it had one, is told by `process.changed`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub journaled: bool,
    /// Whether it was about the actor's draft of the resource, and not the resource itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub draft: bool,
    /// The near misses of a denial.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejected_grants: Vec<RejectedGrant>,
    /// The detail of a denial.
    #[serde(flatten)]
    pub denial: DenialMetadata,
}

/// The detail of `tool.catalog.listed` and `resource.catalog.listed`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Listing {
    /// The hash of the definitions shown, in order of name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog_hash: Option<Digest>,
    /// The version of the turn's policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_policy_version: Option<String>,
    /// The tools that a grant covers and that were still left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld_tools: Vec<WithheldTool>,
}

/// A tool that was left out of a listing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WithheldTool {
    /// The tool.
    pub tool: ToolName,
    /// The code that a call of it would have on the record.
    pub reason: ReasonCode,
    /// The policy rule that refused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleName>,
}

/// The detail of the event that ends an operation.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Ending {
    /// How many entries the guard refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld_entries: Option<u64>,
    /// Whether the result is that of an earlier request with the same id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
    /// Whether the uses that the operation was charged were given back, since it changed nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refunded: bool,
    /// Whether an event just before it tells of the same ending, as `message.sent` does for a call
    /// of `messages.send`. Count that one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub echo: bool,
    /// The labels that the operation raised, whether or not the session had them already.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
    /// Whether its result was released under a view.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub viewed: bool,
    /// The policy rule that refused the operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleName>,
}

/// The detail of `process.started`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProcessStart {
    /// Its command line, up to the first 1,024 bytes.
    pub command: String,
    /// The version of the policy that it starts under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_policy_version: Option<String>,
}

/// The detail of `process.changed`: how some files differ from when the record last told of them.
/// Each is given by its path in the namespace `files`, such as `src/main.rs`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct FileChanges {
    /// Those that are new.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub created: Vec<String>,
    /// Those with another content, mode or time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<String>,
    /// Those that are gone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<String>,
    /// For each cache and each `.git`, how many files in it have changed. Those are not listed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counted: BTreeMap<String, u64>,
}

/// The detail of `process.ended`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProcessEnd {
    /// Its exit status, unless it was cut off before it had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// How many of its reads were allowed. Only the first under each grant has an event.
    pub reads: u64,
    /// How many of its accesses were refused, counting repeats.
    pub refusals: u64,
    /// The labels that it raised or was shown, whether or not the session had them already.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
}

/// The detail of an event that a store writes along with the change itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// The login name of whoever made it.
    pub operator: String,
    /// The grant that was issued, without its `metadata`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<Box<CapabilityGrant>>,
    /// The labels that a session was cleared of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
}

impl Change {
    /// A change that issues no grant.
    pub fn new(operator: String) -> Self {
        Self { operator, grant: None, labels: Vec::new() }
    }
}

/// The detail of `undo.started`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UndoStart {
    /// The login name of whoever does it.
    pub operator: String,
    /// The ids of the entries that it takes back, oldest first.
    pub entries: Vec<String>,
}

impl UndoStart {
    /// `operator` takes back `entries`.
    pub fn new(operator: String, entries: Vec<String>) -> Self {
        Self { operator, entries }
    }
}

/// The detail of `audit.archived`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Checkpoint {
    /// The login name of whoever did it.
    pub operator: String,
    /// The number of the last event that was moved.
    pub sequence: i64,
    /// The chain's hash there.
    pub hash: Digest,
}

impl Checkpoint {
    /// The point of the chain up to which `operator` moved events out.
    pub fn new(operator: String, sequence: i64, hash: Digest) -> Self {
        Self { operator, sequence, hash }
    }
}
