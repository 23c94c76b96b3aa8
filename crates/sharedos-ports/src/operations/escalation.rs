//! Asking a person for authority. Asking confers none.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::draft_offer::DraftOffer;
use super::handler_error::HandlerError;
use super::outcome::OperationError;
use super::receipt::{EscalationStatus, Receipt};
use crate::authority::{AccessContext, Capability, CapabilityRequest, Need};
use crate::error::PortError;
use crate::json::Object;
use crate::limits::{MAX_CAPABILITIES, MAX_REASON_CHARS, MAX_WAIT_SECONDS};
use crate::names::{Address, Amount, Digest, GrantId, Id, RuleName, Timestamp, ToolName};

/// All that an agent may say when it escalates. The kernel fills in who asks whom.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct EscalationRequest {
    /// Why it is needed, for the person who decides.
    #[schemars(length(min = 1, max = MAX_REASON_CHARS))]
    pub reason: String,
    /// What is lacking, as the `needs` of a denial give it. Leave it out if you give `call`.
    #[serde(default)]
    #[schemars(length(max = MAX_CAPABILITIES))]
    pub needs: Vec<Need>,
    /// The call that was refused, exactly as you will send it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<WantedCall>,
    /// For how many seconds to wait for the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_WAIT_SECONDS))]
    pub wait: Option<u32>,
}

/// A call that an agent asks to make.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WantedCall {
    /// The tool, by its own name or the one that a model is shown.
    pub tool: ToolName,
    /// Its arguments.
    #[schemars(with = "Object")]
    pub arguments: Value,
}

impl EscalationRequest {
    /// Asks for `needs`, which may be none.
    pub fn new(reason: impl Into<String>, needs: impl IntoIterator<Item = Need>) -> Self {
        Self { reason: reason.into(), needs: needs.into_iter().collect(), call: None, wait: None }
    }

    /// Asks for what `denial` says was lacking.
    pub fn after(denial: &OperationError, reason: impl Into<String>) -> Self {
        Self::new(reason, denial.needs())
    }

    /// Asks to make one call. The kernel works out what it lacks.
    pub fn for_call(reason: impl Into<String>, tool: ToolName, arguments: Value) -> Self {
        Self { call: Some(WantedCall { tool, arguments }), ..Self::new(reason, []) }
    }
}

/// A request that is put to a person. The agent that asked is shown no `call` and no `waiver`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Escalation {
    /// The id by which a person answers it.
    #[serde(default = "unnamed")]
    pub id: Id,
    /// The agent's own words, or the kernel's if a rule asked. Escape them before you show them.
    pub reason: String,
    /// Who decides: the owner.
    pub reviewer: Address,
    /// When it was asked.
    pub requested_at: Timestamp,
    /// What is asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested_authority: Option<Arc<CapabilityRequest>>,
    /// The one call that it is wanted for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<FiledCall>,
    /// Present if grants cover what is asked for, and only rules that ask stand in the way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiver: Option<Waiver>,
    /// Present if it asks for no authority, but that a person apply these drafts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drafts: Option<DraftOffer>,
    /// Whether a confined process asks, which cannot be allowed something just once.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_process: bool,
    /// The command line of the process that filed it, up to the first 1,024 bytes. Escape it to show it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The first accesses that this process was refused. It may ask for more, to finish the job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tried: Vec<Capability>,
    /// How it stands. A sink is always handed a pending one.
    pub status: EscalationStatus,
    /// What the person said in rejecting it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
}

/// For a result that was kept before escalations had ids.
fn unnamed() -> Id {
    Id::literal("unnamed")
}

/// A call as the kernel decided it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FiledCall {
    /// The tool, unless it is an operation on a resource or a message that the host sends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolName>,
    /// An agent's text, which may hold secrets. Escape it to show it, and drop it once it is answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// The digest of both, which an approval names.
    pub digest: Digest,
    /// What the call amounts to, if it has an amount.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<Amount>,
}

impl FiledCall {
    /// A call with no amount yet.
    pub fn new(tool: Option<ToolName>, arguments: Option<Value>) -> serde_json::Result<Self> {
        let digest = Digest::of_call(tool.as_ref(), arguments.as_ref())?;
        Ok(Self { tool, arguments, digest, amount: None })
    }
}

/// What an approval would lift.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Waiver {
    /// The rules that asked.
    pub rules: Vec<RuleName>,
    /// The grants that matched, on which the approval rests.
    pub grants: Vec<GrantId>,
}

impl Escalation {
    /// A pending request to `reviewer`, which names no authority yet.
    pub fn new(reason: String, reviewer: Address, requested_at: Timestamp) -> Self {
        Self {
            id: Id::random(),
            reason,
            reviewer,
            requested_at,
            requested_authority: None,
            call: None,
            waiver: None,
            drafts: None,
            from_process: false,
            command: None,
            tried: Vec::new(),
            status: EscalationStatus::Pending,
            answer: None,
        }
    }

    /// The capabilities that it asks for, which may be none.
    pub fn capabilities(&self) -> &[Capability] {
        self.requested_authority.as_ref().map_or(&[], |asked| &asked.capabilities)
    }

    /// Whether a process asks for a grant that it lacks, as opposed to a waiver.
    pub fn is_for_a_process_grant(&self) -> bool {
        self.from_process && self.waiver.is_none()
    }

    /// Its id, and how it stands.
    pub fn receipt(&self) -> Receipt {
        Receipt { id: self.id.clone(), status: self.status, reason: self.answer.clone() }
    }

    /// Takes on the id and the standing that `receipt` gives.
    pub fn take_receipt(&mut self, receipt: Receipt) {
        self.id = receipt.id;
        self.status = receipt.status;
        self.answer = receipt.reason;
    }

    /// What makes two requests of one actor the same request. A process asks once about a rule,
    /// however many paths it comes to, and once about a missing grant, whatever its purpose. A
    /// session makes one offer of drafts for each working tree.
    pub fn topic(&self, context: &AccessContext) -> serde_json::Result<Digest> {
        let AccessContext { authority, owner, purpose, session, .. } = context;
        if let Some(offer) = &self.drafts {
            return Digest::of_json(&("drafts", owner, session, &offer.root));
        }
        let asked = self.requested_authority.as_ref().map(|asked| &asked.id);
        match (&self.call, &self.waiver) {
            (Some(call), waiver) => {
                Digest::of_json(&(authority, purpose, session, call.digest, asked, waiver))
            }
            (None, Some(waiver)) => Digest::of_json(&(authority, purpose, session, &waiver.rules)),
            (None, None) if self.from_process => {
                Digest::of_json(&(authority, owner, self.capabilities()))
            }
            // Stores hold this digest, so it keeps the form of a serialized `Result`.
            (None, None) => Digest::of_json(&(authority, asked.ok_or(&self.reason))),
        }
    }
}

/// Keeps requests until a person looks at them. Only [`submit`](Self::submit) is required.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait EscalationSink: Send + Sync {
    /// Keeps an escalation that the kernel has allowed and recorded. It may instead join it to an
    /// earlier one on the same [`topic`](Escalation::topic).
    async fn submit(
        &self,
        escalation: &Escalation,
        context: &AccessContext,
    ) -> Result<(), HandlerError>;

    /// How an escalation that has just been submitted stands. If it was joined to an earlier one,
    /// this is that one's receipt.
    async fn receipt(
        &self,
        escalation: &Escalation,
        _context: &AccessContext,
    ) -> Result<Receipt, PortError> {
        Ok(Receipt::new(escalation.id.clone(), EscalationStatus::Pending))
    }

    /// How the request with this id stands once it is answered, or when `patience` runs out. It is
    /// `None` unless the context's actor made the request and the sink can tell.
    async fn wait(
        &self,
        _id: &Id,
        _context: &AccessContext,
        _patience: Duration,
    ) -> Result<Option<Receipt>, PortError> {
        Ok(None)
    }
}
