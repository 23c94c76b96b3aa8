//! Which events are wanted, and the marks by which a summary says where they may be.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::json;
use sharedos_ports::{
    Address, AuditEvent, AuditOutcome, Id, Identity, NamespaceId, ResourceRef, Timestamp, ToolName,
};

use super::changes;
use super::fold::{Fold, KeepResources, Operation, is_within};

/// A resource is marked with each folder above it, down to this depth.
const MAX_MARKED_DEPTH: usize = 6;

/// Which of the tenant's events, or entries of the log, to read. The default is all of them.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct EventFilter {
    /// Only those from this time on.
    pub since: Option<Timestamp>,
    /// Only those from before this time.
    pub until: Option<Timestamp>,
    /// Only this actor's.
    pub actor: Option<Address>,
    /// Only those of sessions with this id.
    pub session: Option<Id>,
    /// Only those of this tool.
    pub tool: Option<ToolName>,
    /// Only those about this resource, or one below it.
    pub resource: Option<ResourceRef>,
    /// Only those with this outcome.
    pub outcome: Option<AuditOutcome>,
    /// Only denials. In the log, that includes a command that was refused something.
    pub only_denied: bool,
}

/// What a filter asks of an event or an entry.
pub(crate) struct Facts<'a> {
    pub(crate) earliest: Timestamp,
    pub(crate) latest: Timestamp,
    actor: &'a Address,
    session: &'a Id,
    tool: Option<&'a ToolName>,
    resources: Vec<Cow<'a, ResourceRef>>,
    outcome: Option<AuditOutcome>,
    has_a_denial: bool,
}

/// A fact that a summary notes, if any event of a stretch has it.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Mark {
    Actor(Address),
    Session(Id),
    Tool(ToolName),
    Resource(String),
    Outcome(AuditOutcome),
    Denial,
}

impl<'a> From<&'a AuditEvent> for Facts<'a> {
    fn from(event: &'a AuditEvent) -> Self {
        let changed = changes::resources_in(event).into_iter().map(Cow::Owned);
        Self {
            earliest: event.at,
            latest: event.at,
            actor: &event.identity.actor,
            session: &event.identity.session,
            tool: event.tool.as_ref(),
            resources: event.resource.iter().map(Cow::Borrowed).chain(changed).collect(),
            outcome: Some(event.outcome),
            has_a_denial: event.outcome == AuditOutcome::Denied,
        }
    }
}

impl<'a> From<&'a Operation> for Facts<'a> {
    fn from(Operation { entry, met, .. }: &'a Operation) -> Self {
        let lists = [&entry.resources, &entry.changes, &entry.connections, &entry.refusals];
        let accesses = lists.into_iter().flat_map(|list| &list.listed);
        Self {
            earliest: entry.at,
            latest: entry.last_at,
            actor: &entry.actor,
            session: &entry.session,
            tool: entry.tool.as_ref(),
            resources: accesses
                .map(|access| &access.resource)
                .chain(met)
                .map(Cow::Borrowed)
                .collect(),
            outcome: entry.outcome,
            has_a_denial: entry.has_a_denial(),
        }
    }
}

impl Facts<'_> {
    pub(crate) fn marks(&self) -> Vec<Mark> {
        let mut marks = vec![Mark::Actor(self.actor.clone()), Mark::Session(self.session.clone())];
        marks.extend(self.tool.cloned().map(Mark::Tool));
        marks.extend(self.resources.iter().flat_map(|resource| marks_down_to(resource)));
        marks.extend(self.outcome.map(Mark::Outcome));
        marks.extend(self.has_a_denial.then_some(Mark::Denial));
        marks
    }
}

fn marks_down_to(resource: &ResourceRef) -> Vec<Mark> {
    let mut path = format!("{}:", resource.namespace);
    let mut marks = vec![Mark::Resource(path.clone())];
    for segment in resource.path.iter().take(MAX_MARKED_DEPTH) {
        let _ = write!(path, "/{segment}");
        marks.push(Mark::Resource(path.clone()));
    }
    marks
}

impl Mark {
    /// What is stored. Two marks may share one, which costs a reader only time.
    pub(crate) fn number(&self) -> u32 {
        let text = match self {
            Self::Actor(actor) => format!("actor {actor}"),
            Self::Session(session) => format!("session {session}"),
            Self::Tool(tool) => format!("tool {tool}"),
            Self::Resource(path) => format!("resource {path}"),
            Self::Outcome(outcome) => format!("outcome {outcome}"),
            Self::Denial => "denial".to_owned(),
        };
        crc32fast::hash(text.as_bytes())
    }
}

impl EventFilter {
    /// Whether `event` is one of the tenant's that are wanted.
    pub fn passes(&self, tenant: &NamespaceId, event: &AuditEvent) -> bool {
        self.is_about(tenant, &event.identity) && self.wants(event)
    }

    /// Whether it takes in what is done under `identity`.
    pub(crate) fn is_about(&self, tenant: &NamespaceId, identity: &Identity) -> bool {
        identity.namespace_id == *tenant
            && self.is_about_session(&identity.actor, &identity.session)
    }

    /// A substring that every matching event contains. Searching for it first avoids parsing most
    /// events of other actors.
    pub(crate) fn prefilter(&self) -> String {
        self.actor.as_ref().map(|actor| json!(actor.id()).to_string()).unwrap_or_default()
    }

    pub(crate) fn is_about_session(&self, actor: &Address, session: &Id) -> bool {
        self.actor.as_ref().is_none_or(|wanted| wanted == actor)
            && self.session.as_ref().is_none_or(|wanted| wanted == session)
    }

    pub(crate) fn overlaps(&self, earliest: Timestamp, latest: Timestamp) -> bool {
        self.since.is_none_or(|since| latest >= since)
            && self.until.is_none_or(|until| earliest < until)
    }

    /// If this holds of some of an operation's events, it holds of its whole entry too.
    pub(crate) fn wants<'a>(&self, facts: impl Into<Facts<'a>>) -> bool {
        let facts = facts.into();
        let is_below = |wanted| facts.resources.iter().any(|it| is_within(it, wanted));
        self.is_about_session(facts.actor, facts.session)
            && self.overlaps(facts.earliest, facts.latest)
            && self.tool.as_ref().is_none_or(|tool| facts.tool == Some(tool))
            && self.resource.as_ref().is_none_or(is_below)
            && self.outcome.is_none_or(|outcome| facts.outcome == Some(outcome))
            && (facts.has_a_denial || !self.only_denied)
    }

    /// A fold whose operations have all that this filter asks about.
    pub(crate) fn fold(&self) -> Fold {
        Fold::new(KeepResources::FirstBelow(self.resource.clone()))
    }

    /// The marks that all it wants must have.
    pub(crate) fn marks(&self) -> Vec<u32> {
        let marks = [
            self.actor.clone().map(Mark::Actor),
            self.session.clone().map(Mark::Session),
            self.tool.clone().map(Mark::Tool),
            self.resource.as_ref().and_then(|resource| marks_down_to(resource).pop()),
            self.outcome.map(Mark::Outcome),
            self.only_denied.then_some(Mark::Denial),
        ];
        marks.iter().flatten().map(Mark::number).collect()
    }

    /// Whether no summary could spare a reader anything.
    pub(crate) fn wants_all(&self) -> bool {
        self.since.is_none() && self.until.is_none() && self.marks().is_empty()
    }

    /// The same filter without its conditions on what was done, or when.
    pub(crate) fn of_the_same_sessions(&self) -> Self {
        Self { actor: self.actor.clone(), session: self.session.clone(), ..Self::default() }
    }
}
