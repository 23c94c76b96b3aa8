//! What the log says of one call, one command or one act of the owner's.

use std::collections::BTreeMap;

use serde::Serialize;
use sharedos_ports::{
    Action, Address, AuditEvent, AuditOutcome, CapabilityGrant, GrantId, Id, Label, ReasonCode,
    ResourceRef, RuleName, Timestamp, ToolName, entry_id,
};

const MAX_LISTED: usize = 1000;

/// The events of one operation, taken together. Agents choose its names, paths and command, so
/// escape them before you show them.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LogEntry {
    /// The number of its first event, by which it is known while it runs and once it has ended.
    pub sequence: i64,
    /// What names it to `sharedos diff` and `sharedos undo`.
    pub id: Option<String>,
    /// The number of its latest event.
    pub last_sequence: i64,
    /// When it began.
    pub at: Timestamp,
    /// When it ended, or was last heard of.
    pub last_at: Timestamp,
    /// What sort of thing was done.
    pub kind: LogKind,
    /// Who acted or, for an act of the owner's, whom it concerns.
    pub actor: Address,
    /// The actor's session.
    pub session: Id,
    /// The login of whoever did it, for an act of the owner's.
    pub operator: Option<String>,
    /// Finds its events in the trail. For a token, it is the token's id.
    pub operation_id: Option<Id>,
    /// The tool that was called.
    pub tool: Option<ToolName>,
    /// The start of its command line, if it ran a process.
    pub command: Option<String>,
    /// What it acted on, was refused, or asked for.
    pub resources: Accesses,
    /// How it ended. There is none if it is still running or its ending was lost. A command has
    /// failed if it exited with other than 0, and was interrupted if it was killed.
    pub outcome: Option<AuditOutcome>,
    /// Why it did not succeed: the true cause, where the caller was told less.
    pub reason: Option<ReasonCode>,
    /// In a flood of refusals, how many more like it were counted and not written.
    pub omitted: Option<u32>,
    /// The exit status of its process.
    pub exit_code: Option<i32>,
    /// The grant that allowed it, that a rule overrode, or that the owner issued or revoked.
    pub grant_id: Option<GrantId>,
    /// The grant that the owner issued.
    pub issued: Option<Box<CapabilityGrant>>,
    /// The rule that refused it.
    pub rule: Option<RuleName>,
    /// The session's labels that brought the refusal about.
    pub after: Vec<Label>,
    /// The request that the owner answered, or that this one filed or joined and that still waits.
    pub request: Option<Id>,
    /// The labels that it raised, or that a session was cleared of.
    pub labels: Vec<Label>,
    /// The files that its process has changed, each with what became of it in the end.
    pub changes: Accesses,
    /// How many changes its process made in each cache and each `.git`, by the folder's path.
    pub counted_changes: BTreeMap<String, u64>,
    /// The hosts, requests, ports and secrets that its process was allowed.
    pub connections: Accesses,
    /// What its process was refused.
    pub refusals: Accesses,
    /// For an undo, the ids of the entries that it takes back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undoes: Vec<String>,
}

/// What a [`LogEntry`] tells of. Whoever shows the log must have words for each kind, so a new kind
/// is meant to break their `match`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LogKind {
    /// A call of a tool, an operation on a resource, or a message.
    Call,
    /// A confined command or server.
    Command,
    /// A question whether something would be allowed, or a refusal that came before any call.
    Check,
    /// A request that was put to the owner.
    Request,
    /// The owner issued a grant.
    Grant,
    /// The owner revoked one.
    Revoke,
    /// The owner approved a request.
    Approve,
    /// The owner rejected one.
    Reject,
    /// The owner cleared a session.
    Clear,
    /// The owner made a token.
    CreateToken,
    /// The owner revoked one.
    RevokeToken,
    /// Tool namespaces were switched on or off.
    Switch,
    /// The owner moved old events to an archive.
    Archive,
    /// The owner took changes to files back.
    Undo,
}

/// The first thousand accesses of one sort, in order.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Accesses {
    /// Those that there was room for.
    pub listed: Vec<Access>,
    /// How many more the trail has.
    pub more: usize,
}

/// One action on one resource.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Access {
    /// What was done, or tried.
    pub action: Action,
    /// What it was done to.
    pub resource: ResourceRef,
    /// Why it was refused, if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<ReasonCode>,
    /// The rule that refused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleName>,
    /// The grant that the rule overrode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant_id: Option<GrantId>,
}

impl LogEntry {
    pub(crate) fn beginning_with(sequence: i64, event: &AuditEvent) -> Self {
        Self {
            sequence,
            id: event
                .operation_id
                .as_ref()
                .map(|it| entry_id(&event.identity.trace_id, it.as_str())),
            last_sequence: sequence,
            at: event.at,
            last_at: event.at,
            kind: LogKind::Call,
            actor: event.identity.actor.clone(),
            session: event.identity.session.clone(),
            operator: None,
            operation_id: event.operation_id.clone(),
            tool: event.tool.clone(),
            command: None,
            resources: Accesses::default(),
            outcome: None,
            reason: None,
            omitted: event.omitted,
            exit_code: None,
            grant_id: None,
            issued: None,
            rule: None,
            after: Vec::new(),
            request: None,
            labels: Vec::new(),
            changes: Accesses::default(),
            counted_changes: BTreeMap::new(),
            connections: Accesses::default(),
            refusals: Accesses::default(),
            undoes: Vec::new(),
        }
    }

    /// Whether it has changed a file, as far as the record tells.
    pub fn has_a_change(&self) -> bool {
        let changes_a_file = |access: &Access| {
            access.resource.namespace == "files"
                && matches!(access.action.as_str(), "create" | "replace" | "append" | "delete")
        };
        self.changes.count() + self.counted_changes.len() > 0
            || self.kind == LogKind::Undo
            // An approval that grants nothing has applied drafts.
            || (self.kind == LogKind::Approve && self.grant_id.is_none())
            || (self.kind == LogKind::Call
                && self.outcome == Some(AuditOutcome::Succeeded)
                && self.resources.listed.iter().any(changes_a_file))
    }

    /// Whether it was denied, or its process was refused something.
    pub(crate) fn has_a_denial(&self) -> bool {
        self.outcome == Some(AuditOutcome::Denied) || self.refusals.count() > 0
    }
}

impl Accesses {
    /// How many there are, listed or not.
    pub fn count(&self) -> usize {
        self.listed.len() + self.more
    }

    pub(crate) fn add(&mut self, access: Access) {
        if self.listed.len() < MAX_LISTED {
            self.listed.push(access);
        } else {
            self.more += 1;
        }
    }
}

impl Access {
    pub(crate) fn new(action: Action, resource: ResourceRef) -> Self {
        Self { action, resource, reason: None, rule: None, grant_id: None }
    }

    pub(crate) fn decided_in(event: &AuditEvent) -> Option<Self> {
        let is_overridden = event.reason == Some(ReasonCode::HostPolicyDenied);
        Some(Self {
            action: event.action.clone()?,
            resource: event.resource.clone()?,
            reason: event.reason.clone(),
            rule: event.kind.rule().cloned(),
            grant_id: event.grant_id.clone().filter(|_| is_overridden),
        })
    }
}
