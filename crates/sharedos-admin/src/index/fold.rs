//! Folding events, oldest first, into the entries of the log.

use std::collections::VecDeque;

use sharedos_ports::{AuditEvent, AuditKind, AuditOutcome, Change, Id, Label, ResourceRef, Source};

use super::entry::{Access, Accesses, LogEntry, LogKind};

/// Past this many operations without an ending, the oldest is given up on.
const MAX_OPEN: usize = 1024;
/// The tool of a confined server's events. No call lies around that process.
const SERVER_TOOL: &str = "shell.server";

/// An entry, with what is needed to put it together.
#[derive(Debug, Clone)]
pub(crate) struct Operation {
    pub(crate) entry: LogEntry,
    /// Whether its first events came before those that were folded.
    pub(crate) lacks_its_start: bool,
    /// The id of the authority that a request asks for.
    pub(crate) asks_for: Option<Id>,
    /// Resources that its process met. The entry itself lists no reads, and only so many changes.
    pub(crate) met: Vec<ResourceRef>,
    trace: Id,
}

/// Which of the resources that a process meets are noted in its operation.
#[derive(Debug)]
pub(crate) enum Noting {
    All,
    /// The first at or below this one, if there is one to look for.
    FirstBelow(Option<ResourceRef>),
}

#[derive(Debug)]
pub(crate) struct Fold {
    /// The operations that have begun and not ended, oldest first.
    pub(crate) open: VecDeque<Operation>,
    noting: Noting,
}

impl Fold {
    pub(crate) fn new(noting: Noting) -> Self {
        Self { open: VecDeque::new(), noting }
    }

    /// Takes in one event, and returns an entry to which nothing more will be added.
    pub(crate) fn add(&mut self, sequence: i64, event: &AuditEvent) -> Option<Operation> {
        let is_denied = event.outcome == AuditOutcome::Denied;
        match &event.kind {
            AuditKind::AuthorityResolved(_) => None,
            AuditKind::AuthorizationChecked(_) => self.add_check(sequence, event),
            AuditKind::ProcessStarted(_) => self.go_on(sequence, event),
            AuditKind::ProcessEnded(_) if is_of_a_server(event) => Some(self.end(sequence, event)),
            AuditKind::ProcessEnded(_) => self.go_on(sequence, event),
            AuditKind::ToolCatalogListed(_)
            | AuditKind::ResourceCatalogListed(_)
            | AuditKind::NamespacesListed(_)
            | AuditKind::TurnEnded(_) => {
                let mut operation = self.end(sequence, event);
                operation.entry.kind = LogKind::Check;
                (is_denied && !is_echo(event)).then_some(operation)
            }
            _ if is_echo(event) => None,
            _ => Some(self.end(sequence, event)),
        }
    }

    fn add_check(&mut self, sequence: i64, event: &AuditEvent) -> Option<Operation> {
        let is_by_host = event.source == Some(Source::Host);
        if is_by_host && event.outcome == AuditOutcome::Allowed {
            // What a gate lets through goes on to be decided by the kernel.
            return None;
        }
        let has_an_ending = event.operation_id.is_some() && !is_by_host;
        if has_an_ending || is_access_of_a_process(event) {
            return self.go_on(sequence, event);
        }
        let mut operation = Operation::new(sequence, event);
        operation.take_in(sequence, event);
        operation.take_ending(event);
        operation.entry.kind = LogKind::Check;
        Some(operation)
    }

    /// Adds to an operation that has yet to end. Returns one that is given up on to make room.
    fn go_on(&mut self, sequence: i64, event: &AuditEvent) -> Option<Operation> {
        let starts_a_process = matches!(event.kind, AuditKind::ProcessStarted(_));
        // A caller can use an id twice, and must not hide one command behind another that way.
        let own = self.open.iter_mut().rfind(|operation| operation.is_operation_of(event));
        if let Some(operation) = own.filter(|it| !(starts_a_process && it.entry.command.is_some()))
        {
            operation.take_in(sequence, event);
            operation.note_resource(event, &self.noting);
            return None;
        }
        let mut operation = Operation::new(sequence, event);
        operation.take_in(sequence, event);
        operation.note_resource(event, &self.noting);
        self.open.push_back(operation);
        if self.open.len() > MAX_OPEN { self.open.pop_front() } else { None }
    }

    fn end(&mut self, sequence: i64, event: &AuditEvent) -> Operation {
        let place = self.open.iter().rposition(|operation| operation.is_operation_of(event));
        let own = place.and_then(|place| self.open.remove(place));
        let mut operation = own.unwrap_or_else(|| Operation::new(sequence, event));
        operation.take_in(sequence, event);
        operation.take_ending(event);
        operation
    }
}

impl Operation {
    fn new(sequence: i64, event: &AuditEvent) -> Self {
        let lacks_its_start = match &event.kind {
            AuditKind::AuthorizationChecked(_) => is_access_of_a_process(event),
            AuditKind::ProcessStarted(_) => !is_of_a_server(event),
            AuditKind::ProcessEnded(_) => true,
            // An ending names a grant only after a decision.
            kind => kind.ending().is_some() && event.grant_id.is_some(),
        };
        Self {
            entry: LogEntry::beginning_with(sequence, event),
            lacks_its_start,
            asks_for: None,
            met: Vec::new(),
            trace: event.identity.trace_id.clone(),
        }
    }

    fn is_operation_of(&self, event: &AuditEvent) -> bool {
        self.entry.operation_id == event.operation_id
            && self.trace == event.identity.trace_id
            && self.entry.actor == event.identity.actor
            && self.entry.session == event.identity.session
            && self.entry.tool == event.tool
            && !matches!(event.kind, AuditKind::EscalationResolved(_))
    }

    fn take_in(&mut self, sequence: i64, event: &AuditEvent) {
        let entry = &mut self.entry;
        entry.last_sequence = sequence;
        entry.last_at = event.at;
        add_labels(&mut entry.labels, event.kind.labels());
        match &event.kind {
            AuditKind::AuthorizationChecked(_) if is_access_of_a_process(event) => {
                entry.kind = LogKind::Command;
                add_access_of_a_process(entry, event);
            }
            AuditKind::AuthorizationChecked(check) => {
                // A call that asks its client something is decided several times.
                if let Some(access) = Access::decided_in(event)
                    && !entry.resources.listed.contains(&access)
                {
                    entry.resources.add(access);
                }
                entry.grant_id = entry.grant_id.take().or_else(|| event.grant_id.clone());
                add_labels(&mut entry.after, &check.denial.after);
            }
            AuditKind::ProcessStarted(start) => {
                entry.kind = LogKind::Command;
                entry.command = Some(start.command.clone());
            }
            AuditKind::ProcessEnded(end) => {
                entry.kind = LogKind::Command;
                entry.exit_code = end.exit_code;
                add_labels(&mut entry.labels, &end.labels);
            }
            AuditKind::EscalationRequested(_) => {
                entry.kind = LogKind::Request;
                self.take_what_is_asked(event);
            }
            AuditKind::EscalationResolved(change) => {
                let is_approved = event.outcome == AuditOutcome::Allowed;
                entry.request.clone_from(&event.operation_id);
                self.take_act(if is_approved { LogKind::Approve } else { LogKind::Reject }, change);
                self.take_what_is_asked(event);
            }
            AuditKind::GrantIssued(change) => self.take_act(LogKind::Grant, change),
            AuditKind::GrantRevoked(change) => self.take_act(LogKind::Revoke, change),
            AuditKind::SessionCleared(change) => self.take_act(LogKind::Clear, change),
            AuditKind::TokenCreated(change) => self.take_act(LogKind::CreateToken, change),
            AuditKind::TokenRevoked(change) => self.take_act(LogKind::RevokeToken, change),
            AuditKind::NamespacesUpdated(_) => entry.kind = LogKind::Switch,
            AuditKind::AuditArchived(checkpoint) => {
                entry.kind = LogKind::Archive;
                entry.operator = Some(checkpoint.operator.clone());
            }
            _ => {}
        }
    }

    fn note_resource(&mut self, event: &AuditEvent, noting: &Noting) {
        let Some(resource) = &event.resource else { return };
        let is_noted = match noting {
            Noting::All => true,
            Noting::FirstBelow(sought) => {
                self.met.is_empty() && sought.as_ref().is_some_and(|it| is_within(resource, it))
            }
        };
        if is_noted && is_access_of_a_process(event) {
            self.met.push(resource.clone());
        }
    }

    fn take_act(&mut self, kind: LogKind, change: &Change) {
        self.entry.kind = kind;
        self.entry.operator = Some(change.operator.clone());
        self.entry.issued.clone_from(&change.grant);
    }

    /// What a request asks for says more than the permission to ask does.
    fn take_what_is_asked(&mut self, event: &AuditEvent) {
        let Some(asked) = &event.requested_authority else { return };
        self.asks_for = Some(asked.id.clone());
        self.entry.resources = Accesses::default();
        for capability in &asked.capabilities {
            for action in &capability.actions {
                let action = action.clone();
                let resource = capability.resource.clone();
                self.entry.resources.add(Access { action, resource, reason: None, rule: None });
            }
        }
    }

    fn take_ending(&mut self, event: &AuditEvent) {
        let entry = &mut self.entry;
        entry.outcome = Some(event.outcome);
        entry.reason = event.cause.clone().or_else(|| event.reason.clone());
        entry.rule = event.kind.rule().cloned();
        entry.grant_id.clone_from(&event.grant_id);
        if entry.resources.count() == 0
            && let Some(access) = Access::decided_in(event)
        {
            entry.resources.add(access);
        }
    }
}

fn add_access_of_a_process(entry: &mut LogEntry, event: &AuditEvent) {
    let Some(access) = Access::decided_in(event) else { return };
    if event.outcome == AuditOutcome::Denied {
        entry.refusals.add(access);
        return;
    }
    let created_it = |it: &Access| it.action == "create" && it.resource == access.resource;
    match access.action.as_str() {
        "connect" => entry.connections.add(access),
        // Writing to a file is part of making it.
        "replace" | "append" if entry.changes.listed.iter().any(created_it) => {}
        "create" | "replace" | "append" | "delete" => entry.changes.add(access),
        _ => {}
    }
}

pub(crate) fn is_within(resource: &ResourceRef, top: &ResourceRef) -> bool {
    resource.namespace == top.namespace && resource.path.starts_with(&top.path)
}

fn add_labels(labels: &mut Vec<Label>, more: &[Label]) {
    for label in more {
        if !labels.contains(label) {
            labels.push(label.clone());
        }
    }
}

fn is_echo(event: &AuditEvent) -> bool {
    event.kind.ending().is_some_and(|ending| ending.echo)
}

fn is_of_a_server(event: &AuditEvent) -> bool {
    event.tool.as_ref().is_some_and(|tool| *tool == SERVER_TOOL)
}

/// The decision to run a command is about `shell:/`, and all that the command then does is not.
fn is_access_of_a_process(event: &AuditEvent) -> bool {
    let is_of_a_command = event.tool.as_ref().is_some_and(|tool| *tool == "shell.run");
    event.operation_id.is_some()
        && (is_of_a_command || is_of_a_server(event))
        && event.resource.as_ref().is_some_and(|resource| resource.namespace != "shell")
}
