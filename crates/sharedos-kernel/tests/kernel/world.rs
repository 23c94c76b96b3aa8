//! A small host whose every port can be made to fail.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
pub(crate) use serde_json::{Value, json};
pub(crate) use sharedos_kernel::{Kernel, KernelBuilder, ProviderKind, Turn};
pub(crate) use sharedos_ports::*;
use sharedos_store::{MemoryAudit, MemoryEscalations, MemoryGrants, MemoryReplay, MemoryUsage};

pub(crate) const SECRET: &str = "hunter2";

pub(crate) fn at(seconds: u64) -> Timestamp {
    let start: Timestamp = "2026-06-01T12:00:00Z".parse().unwrap();
    start.saturating_add(Duration::from_secs(seconds))
}

pub(crate) fn parse<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub(crate) fn context() -> AccessContext {
    let context = AccessContext::new(
        parse("acme"),
        parse("agent:scout"),
        parse("human:ana"),
        parse("review"),
    );
    AccessContext { now: at(100), ..context }
        .enable(parse("notes"))
        .enable(parse("messages"))
        .enable(parse("sharedos"))
}

/// A grant of `actions` on `resource` and below, issued long before the turn.
pub(crate) fn grant(id: &str, resource: &str, actions: &[&str]) -> CapabilityGrant {
    let capability = Capability::descendants(resource, actions).unwrap();
    let grant = CapabilityGrant::for_context(parse(id), &context(), [capability]);
    altered!(grant, issued_at = at(0))
}

pub(crate) fn with(mut grant: CapabilityGrant, constraints: Value) -> CapabilityGrant {
    grant.constraints = serde_json::from_value(constraints).unwrap();
    grant
}

pub(crate) fn needs(resource: &str, action: &str) -> Requirement {
    Requirement::parse(resource, action).unwrap()
}

/// `ok`, `denied CODE` or `failed CODE`.
pub(crate) fn said<T>(outcome: &Outcome<T>) -> String {
    match outcome {
        Outcome::Succeeded { .. } => "ok".to_owned(),
        Outcome::Denied { error } => format!("denied {}", error.code),
        Outcome::Failed { error } => format!("failed {}", error.code),
    }
}

pub(crate) async fn read(turn: &Turn, note: &str) -> String {
    said(&turn.call(parse("notes.read"), json!({ "note": note })).await.outcome)
}

pub(crate) async fn listed(turn: &Turn) -> Result<Vec<String>, ReasonCode> {
    let tools = turn.list_tools().await.map_err(|error| error.code)?;
    Ok(tools.iter().map(|tool| tool.definition().name.to_string()).collect())
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Fault {
    Errs,
    Panics,
    Hangs,
    /// Answers after a second.
    Slow,
}

pub(crate) const OUTAGES: [Fault; 3] = [Fault::Errs, Fault::Panics, Fault::Hangs];

#[derive(Default)]
struct Switches {
    /// For each port, a fault and the call of that port from which it applies.
    faults: HashMap<&'static str, (Fault, usize)>,
    entered: HashMap<&'static str, usize>,
    reported: Vec<(ProviderKind, String)>,
    now: Option<Timestamp>,
}

#[derive(Clone, Default)]
pub(crate) struct World {
    pub(crate) grants: MemoryGrants,
    pub(crate) usage: MemoryUsage,
    pub(crate) escalations: MemoryEscalations,
    pub(crate) replay: MemoryReplay,
    audit: MemoryAudit,
    switches: Arc<Mutex<Switches>>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Note {
    pub(crate) note: String,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Copying {
    from: String,
    to: String,
}

impl World {
    pub(crate) fn new(grants: impl IntoIterator<Item = CapabilityGrant>) -> Self {
        let world = Self::default();
        grants.into_iter().for_each(|grant| world.grants.issue(grant).unwrap());
        world
    }

    /// A kernel with only the required ports, a clock and an error hook.
    pub(crate) fn bare(&self, grants: impl GrantSource + 'static) -> KernelBuilder {
        let (clock, hook) = (self.switches.clone(), self.switches.clone());
        Kernel::builder(grants, self.clone())
            .clock(move || clock.lock().now.unwrap_or(at(100)))
            .on_provider_error(move |e| hook.lock().reported.push((e.kind, e.error.to_string())))
    }

    pub(crate) fn builder(&self) -> KernelBuilder {
        self.bare(self.clone()).usage_store(self.clone()).tools(self.note_tools())
    }

    /// A kernel with every port but a policy.
    pub(crate) fn complete(&self) -> KernelBuilder {
        self.builder()
            .delegation_resolver(self.clone())
            .message_transport(self.clone())
            .escalation_sink(self.clone())
            .replay_store(self.clone())
    }

    pub(crate) async fn open(&self, builder: KernelBuilder) -> Turn {
        builder.build().unwrap().open_turn(context()).await
    }

    pub(crate) async fn turn(&self) -> Turn {
        self.open(self.builder()).await
    }

    /// `notes.read`, which only reads, and `notes.copy`, which has two requirements.
    pub(crate) fn note_tools(&self) -> [Tool; 2] {
        let note = |path: &str, action| Requirement::parse(&format!("notes:/{path}"), action);
        let effect = |world: Self| async move { Ok(world.enter("effect").await.map(|()| "done")?) };
        let (reader, copier) = (self.clone(), self.clone());
        let read = Tool::builder("notes.read", "").declares("notes:/", "read").read_only().build(
            move |args: &Note| Ok([note(&args.note, "read")?]),
            move |_, _| effect(reader.clone()),
        );
        let copy = Tool::builder("notes.copy", "")
            .declares("notes:/", "read")
            .declares("notes:/", "write");
        let copy = copy.build(
            move |args: &Copying| Ok([note(&args.from, "read")?, note(&args.to, "write")?]),
            move |_, _| effect(copier.clone()),
        );
        [read.unwrap(), copy.unwrap()]
    }

    pub(crate) fn set_clock(&self, seconds: u64) {
        self.switches.lock().now = Some(at(seconds));
    }

    pub(crate) fn break_port(&self, port: &'static str, fault: Fault) {
        self.break_after(port, fault, 0);
    }

    /// Breaks `port` once it has answered `calls` more times.
    pub(crate) fn break_after(&self, port: &'static str, fault: Fault, calls: usize) {
        let from = self.entered(port) + calls;
        self.switches.lock().faults.insert(port, (fault, from));
    }

    pub(crate) fn mend(&self) {
        self.switches.lock().faults.clear();
    }

    pub(crate) async fn enter(&self, port: &'static str) -> Result<(), PortError> {
        let fault = {
            let Switches { faults, entered, .. } = &mut *self.switches.lock();
            let calls = entered.entry(port).or_default();
            *calls += 1;
            faults.get(port).filter(|(_, from)| *calls > *from).map(|(fault, _)| *fault)
        };
        match fault {
            None => {}
            Some(Fault::Errs) => return Err(SECRET.into()),
            Some(Fault::Panics) => panic!("{SECRET}"),
            Some(Fault::Hangs) => std::future::pending().await,
            Some(Fault::Slow) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
        Ok(())
    }

    pub(crate) fn entered(&self, port: &str) -> usize {
        self.switches.lock().entered.get(port).copied().unwrap_or(0)
    }

    pub(crate) fn reported(&self) -> Vec<ProviderKind> {
        self.switches.lock().reported.iter().map(|(kind, _)| *kind).collect()
    }

    pub(crate) fn last_report(&self) -> String {
        self.switches.lock().reported.last().unwrap().1.clone()
    }

    pub(crate) async fn spent(&self, grant: &str) -> u64 {
        self.usage.spent(&parse("acme"), &[parse(grant)]).await.unwrap()[0].total().uses
    }

    pub(crate) fn events(&self) -> Vec<AuditEvent> {
        self.audit.events()
    }

    /// Each event as `TYPE OUTCOME`.
    pub(crate) fn trail(&self) -> Vec<String> {
        self.events().iter().map(|e| format!("{} {}", e.kind.name(), e.outcome)).collect()
    }

    /// The latest event of a type, as it is on the wire.
    pub(crate) fn last(&self, kind: &str) -> Value {
        json!(self.events().iter().rfind(|event| event.kind.name() == kind).unwrap())
    }
}

#[async_trait]
impl GrantSource for World {
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        self.enter("grants").await.map_err(GrantSourceError::Unavailable)?;
        self.grants.load(context).await
    }
}

#[async_trait]
impl AuditSink for World {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.enter("audit").await?;
        self.audit.record(events).await
    }
}

#[async_trait]
impl UsageStore for World {
    async fn spent(
        &self,
        space: &NamespaceId,
        grants: &[GrantId],
    ) -> Result<Vec<Spending>, PortError> {
        let counts = self.usage.spent(space, grants).await;
        self.enter("used").await.and(counts)
    }

    async fn charge(&self, space: &NamespaceId, draws: &[Draw]) -> Result<Charge, PortError> {
        self.enter("charge").await?;
        self.usage.charge(space, draws).await
    }

    async fn refund(&self, space: &NamespaceId, draws: &[Draw]) -> Result<(), PortError> {
        self.usage.refund(space, draws).await
    }
}

#[async_trait]
impl DelegationResolver for World {
    async fn ancestors(
        &self,
        space: &NamespaceId,
        ids: &[GrantId],
    ) -> Result<Vec<CapabilityGrant>, PortError> {
        self.enter("ancestors").await?;
        self.grants.ancestors(space, ids).await
    }
}

/// The payloads `closed` and `lost` get a refusal, and a receipt for another message.
#[async_trait]
impl MessageTransport for World {
    async fn deliver(
        &self,
        message: &MessageEnvelope,
        _: &CallContext,
    ) -> Result<MessageDeliveryResult, HandlerError> {
        self.enter("transport").await?;
        let mut receipt = MessageDeliveryResult::new(message, Delivery::Delivered);
        match message.payload.as_str() {
            Some("closed") => {
                let error = ReasonCode::custom("route_closed").into();
                receipt.status =
                    Delivery::Denied { error: OperationError { retryable: Some(false), ..error } }
            }
            Some("lost") => receipt.message_id = parse("another"),
            _ => {}
        }
        Ok(receipt)
    }
}

#[async_trait]
impl EscalationSink for World {
    async fn submit(
        &self,
        escalation: &Escalation,
        context: &AccessContext,
    ) -> Result<(), HandlerError> {
        self.enter("escalations").await?;
        self.escalations.submit(escalation, context).await
    }
}

#[async_trait]
impl ReplayStore for World {
    async fn claim(&self, record: &ReplayRecord) -> Result<Option<ReplayRecord>, PortError> {
        let held = self.replay.claim(record).await;
        self.enter("claim").await.and(held)
    }

    async fn settle(&self, record: &ReplayRecord) -> Result<(), PortError> {
        self.enter("settle").await?;
        self.replay.settle(record).await
    }

    async fn release(&self, record: &ReplayRecord) -> Result<(), PortError> {
        self.replay.release(record).await
    }
}

#[async_trait]
impl PolicySource for World {
    type Policy = ();

    async fn load(&self, _: &AccessContext) -> Result<LoadedPolicy<()>, PortError> {
        self.enter("policy").await?;
        Ok(LoadedPolicy { policy: (), version: "r7".to_owned() })
    }
}

/// A ceiling made of a function.
pub(crate) struct Ceiling<F>(F);

pub(crate) fn ceiling<F>(narrow: F) -> Ceiling<F>
where
    F: Fn(AllowedDecision, &AuthorizationRequest<'_>) -> Result<HostCeilingVerdict, PortError>,
{
    Ceiling(narrow)
}

/// A ceiling that refuses, by the rule `frozen`, whatever `refuses` picks out.
pub(crate) fn refusing(
    refuses: impl Fn(&AuthorizationRequest<'_>) -> bool + Send + Sync,
) -> impl HostCeiling<Policy = ()> {
    ceiling(move |allow, request| match refuses(request) {
        true => Ok(HostCeilingVerdict::deny(parse("frozen"))),
        false => Ok(HostCeilingVerdict::Allow(allow)),
    })
}

pub(crate) fn is_frozen(request: &AuthorizationRequest<'_>) -> bool {
    request.resource.path.iter().any(|segment| *segment == "frozen")
}

impl<F> HostCeiling for Ceiling<F>
where
    F: Fn(AllowedDecision, &AuthorizationRequest<'_>) -> Result<HostCeilingVerdict, PortError>,
    F: Send + Sync,
{
    type Policy = ();

    fn narrow(
        &self,
        decision: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        _: &AccessContext,
        _: Option<&()>,
    ) -> Result<HostCeilingVerdict, PortError> {
        self.0(decision, request)
    }
}

/// A source that returns its list to everyone, unfiltered and unchecked.
pub(crate) struct Careless(pub(crate) GrantSet);

#[async_trait]
impl GrantSource for Careless {
    async fn load(&self, _: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        Ok(self.0.clone())
    }
}
