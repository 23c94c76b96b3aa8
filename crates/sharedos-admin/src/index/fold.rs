//! Folding events, oldest first, into the entries of the log.

use std::collections::{BTreeSet, VecDeque};

use sharedos_kernel::Outcomes;
use sharedos_ports::{
    Action, AuditEvent, AuditKind, AuditOutcome, Change, GrantId, Id, Label, ProcessKind,
    ResourceRef, Source,
};

use super::changes;
use super::entry::{Access, Accesses, LogEntry, LogKind};

/// Past this many operations without an ending, the oldest is given up on.
const MAX_OPEN: usize = 1024;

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
    /// The grants that allowed it, or its process, anything.
    pub(crate) used: BTreeSet<GrantId>,
    /// How its process ended, which is known before its call ends.
    pub(crate) outcome_of_process: Option<AuditOutcome>,
    trace: Id,
}

/// Which of the resources that a process meets are noted in its operation.
#[derive(Debug)]
pub(crate) enum KeepResources {
    All,
    /// The first at or below this one, if there is one to look for.
    FirstBelow(Option<ResourceRef>),
}

#[derive(Debug)]
pub(crate) struct Fold {
    /// The operations that have begun and not ended, oldest first.
    pub(crate) open: VecDeque<Operation>,
    keep: KeepResources,
}

impl Fold {
    pub(crate) fn new(keep: KeepResources) -> Self {
        Self { open: VecDeque::new(), keep }
    }

    /// Takes in one event, and returns an entry to which nothing more will be added.
    pub(crate) fn add(&mut self, sequence: i64, event: &AuditEvent) -> Option<Operation> {
        let is_denied = event.outcome == AuditOutcome::Denied;
        match &event.kind {
            AuditKind::AuthorityResolved(_) => None,
            AuditKind::AuthorizationChecked(_) => self.add_check(sequence, event),
            AuditKind::ProcessStarted(_) | AuditKind::ProcessChanged(_) => {
                self.extend(sequence, event)
            }
            AuditKind::ProcessEnded(_) if is_standalone(event) => Some(self.end(sequence, event)),
            AuditKind::ProcessEnded(_) => self.extend(sequence, event),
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
            // The kernel records its own decision after a gate allows.
            return None;
        }
        let has_an_ending = event.operation_id.is_some() && !is_by_host;
        if has_an_ending || is_access_of_a_process(event) {
            return self.extend(sequence, event);
        }
        let mut operation = Operation::new(sequence, event);
        operation.apply(sequence, event);
        operation.apply_ending(event);
        operation.entry.kind = LogKind::Check;
        Some(operation)
    }

    /// Adds to an operation that has yet to end. Returns one that is given up on to make room.
    fn extend(&mut self, sequence: i64, event: &AuditEvent) -> Option<Operation> {
        let starts_a_process = matches!(event.kind, AuditKind::ProcessStarted(_));
        // A caller can use an id twice, and must not hide one command behind another that way.
        let own = self.open.iter_mut().rfind(|operation| operation.is_operation_of(event));
        if let Some(operation) = own.filter(|it| !(starts_a_process && it.entry.command.is_some()))
        {
            operation.apply(sequence, event);
            operation.note_resource(event, &self.keep);
            return None;
        }
        let mut operation = Operation::new(sequence, event);
        operation.apply(sequence, event);
        operation.note_resource(event, &self.keep);
        self.open.push_back(operation);
        if self.open.len() > MAX_OPEN { self.open.pop_front() } else { None }
    }

    fn end(&mut self, sequence: i64, event: &AuditEvent) -> Operation {
        let position = self.open.iter().rposition(|operation| operation.is_operation_of(event));
        let own = position.and_then(|position| self.open.remove(position));
        let mut operation = own.unwrap_or_else(|| Operation::new(sequence, event));
        operation.apply(sequence, event);
        operation.apply_ending(event);
        operation
    }
}

impl Operation {
    fn new(sequence: i64, event: &AuditEvent) -> Self {
        let lacks_its_start = match &event.kind {
            AuditKind::AuthorizationChecked(_) => is_access_of_a_process(event),
            AuditKind::ProcessStarted(_) => !is_standalone(event),
            AuditKind::ProcessChanged(_) | AuditKind::ProcessEnded(_) => true,
            // An ending names a grant only after a decision.
            kind => kind.ending().is_some() && event.grant_id.is_some(),
        };
        Self {
            entry: LogEntry::beginning_with(sequence, event),
            lacks_its_start,
            asks_for: None,
            met: Vec::new(),
            used: BTreeSet::new(),
            outcome_of_process: None,
            trace: event.identity.trace_id.clone(),
        }
    }

    /// Whether its id could tie it to events that were not folded, which may change its outcome.
    pub(crate) fn is_fragment(&self) -> bool {
        self.lacks_its_start && self.entry.operation_id.is_some()
    }

    fn is_operation_of(&self, event: &AuditEvent) -> bool {
        self.entry.operation_id == event.operation_id
            && self.trace == event.identity.trace_id
            && self.entry.actor == event.identity.actor
            && self.entry.session == event.identity.session
            && self.entry.tool == event.tool
            && !matches!(event.kind, AuditKind::EscalationResolved(_))
    }

    fn apply(&mut self, sequence: i64, event: &AuditEvent) {
        let entry = &mut self.entry;
        entry.last_sequence = sequence;
        entry.last_at = if event.late { entry.last_at.max(event.at) } else { event.at };
        add_labels(&mut entry.labels, event.kind.labels());
        self.used.extend(grant_used_in(event).cloned());
        match &event.kind {
            AuditKind::AuthorizationChecked(check) if is_access_of_a_process(event) => {
                entry.kind = LogKind::Command;
                if !check.journaled {
                    add_access_of_a_process(entry, event, check.draft);
                }
            }
            AuditKind::ProcessChanged(changed) => {
                entry.kind = LogKind::Command;
                changes::listed_in(event).into_iter().for_each(|it| entry.changes.add_net(it));
                for (folder, count) in &changed.counted {
                    *entry.counted_changes.entry(folder.clone()).or_default() += count;
                }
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
                self.outcome_of_process = process_of(event).map(|it| Outcomes::of_process(end, it));
                add_labels(&mut entry.labels, &end.labels);
            }
            AuditKind::EscalationRequested(_) => {
                entry.kind = LogKind::Request;
                self.apply_request(event);
            }
            AuditKind::EscalationResolved(change) => {
                let is_approved = event.outcome == AuditOutcome::Allowed;
                entry.request.clone_from(&event.operation_id);
                self.apply_change(
                    if is_approved { LogKind::Approve } else { LogKind::Reject },
                    change,
                );
                self.apply_request(event);
            }
            AuditKind::GrantIssued(change) => self.apply_change(LogKind::Grant, change),
            AuditKind::GrantRevoked(change) => self.apply_change(LogKind::Revoke, change),
            AuditKind::SessionCleared(change) => self.apply_change(LogKind::Clear, change),
            AuditKind::TokenCreated(change) => self.apply_change(LogKind::CreateToken, change),
            AuditKind::TokenRevoked(change) => self.apply_change(LogKind::RevokeToken, change),
            AuditKind::NamespacesUpdated(_) => entry.kind = LogKind::Switch,
            AuditKind::UndoStarted(start) => {
                entry.kind = LogKind::Undo;
                entry.operator = Some(start.operator.clone());
                entry.undoes.clone_from(&start.entries);
            }
            AuditKind::AuditArchived(checkpoint) => {
                entry.kind = LogKind::Archive;
                entry.operator = Some(checkpoint.operator.clone());
            }
            _ => {}
        }
    }

    fn note_resource(&mut self, event: &AuditEvent, keep: &KeepResources) {
        let accessed = event.resource.iter().filter(|_| is_access_of_a_process(event)).cloned();
        let mut met = accessed.chain(changes::resources_in(event));
        match keep {
            KeepResources::All => self.met.extend(met),
            KeepResources::FirstBelow(Some(sought)) if self.met.is_empty() => {
                self.met.extend(met.find(|resource| is_within(resource, sought)));
            }
            KeepResources::FirstBelow(_) => {}
        }
    }

    fn apply_change(&mut self, kind: LogKind, change: &Change) {
        self.entry.kind = kind;
        self.entry.operator = Some(change.operator.clone());
        self.entry.issued.clone_from(&change.grant);
    }

    /// What a request asks for says more than the permission to ask does.
    fn apply_request(&mut self, event: &AuditEvent) {
        let Some(asked) = &event.requested_authority else { return };
        self.asks_for = Some(asked.id.clone());
        self.entry.resources = Accesses::default();
        for capability in &asked.capabilities {
            for action in &capability.actions {
                let action = action.clone();
                let resource = capability.resource.clone();
                self.entry.resources.add(Access::new(action, resource));
            }
        }
    }

    fn apply_ending(&mut self, event: &AuditEvent) {
        let entry = &mut self.entry;
        let has_succeeded = event.outcome == AuditOutcome::Succeeded;
        entry.outcome = self.outcome_of_process.filter(|_| has_succeeded).or(Some(event.outcome));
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

fn add_access_of_a_process(entry: &mut LogEntry, event: &AuditEvent, is_draft: bool) {
    let Some(access) = Access::decided_in(event) else { return };
    if event.outcome == AuditOutcome::Denied {
        entry.refusals.add(access);
        return;
    }
    let created_it = |it: &Access| it.action == "create" && it.resource == access.resource;
    match access.action.as_str() {
        _ if matches!(access.resource.namespace.as_str(), "net" | "secrets" | "remotes") => {
            entry.connections.add(access);
        }
        // The host's file is as it was.
        "create" | "replace" | "append" | "delete" if is_draft => {
            let drafted = Access { action: Action::literal("draft"), ..access };
            if !entry.changes.listed.contains(&drafted) {
                entry.changes.add(drafted);
            }
        }
        // Writing to a file is part of making it.
        "replace" | "append" if entry.changes.listed.iter().any(created_it) => {}
        "create" | "replace" | "append" | "delete" => entry.changes.add(access),
        _ => {}
    }
}

pub(crate) fn grant_used_in(event: &AuditEvent) -> Option<&GrantId> {
    let is_decision = matches!(event.kind, AuditKind::AuthorizationChecked(_));
    event.grant_id.as_ref().filter(|_| is_decision && event.outcome == AuditOutcome::Allowed)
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

fn is_standalone(event: &AuditEvent) -> bool {
    process_of(event) == Some(ProcessKind::Standalone)
}

fn is_access_of_a_process(event: &AuditEvent) -> bool {
    event.resource.is_some() && process_of(event).is_some()
}

pub(crate) fn process_of(event: &AuditEvent) -> Option<ProcessKind> {
    event.process.or_else(|| process_of_older_event(event))
}

/// Events from before `process` was recorded have only the name of their tool to go by. There, the
/// decision to run a command is about `shell:/`, and the command's own accesses are not.
fn process_of_older_event(event: &AuditEvent) -> Option<ProcessKind> {
    let is_about_the_shell = event.resource.as_ref().is_some_and(|it| it.namespace == "shell");
    match event.tool.as_ref()?.as_str() {
        _ if event.operation_id.is_none() || is_about_the_shell => None,
        "shell.run" => Some(ProcessKind::Call),
        "shell.server" => Some(ProcessKind::Standalone),
        _ => None,
    }
}
