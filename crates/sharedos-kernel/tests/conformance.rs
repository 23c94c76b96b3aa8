//! The kernel passes the matrix, and the matrix catches kernels that are broken on purpose.
//!
//! The row that runs commands needs a real clock and a machine that can confine. The sandbox's
//! `tests/conformance.rs` does the same for it.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

#[path = "../examples/conformance/adapter.rs"]
mod adapter;
#[path = "../examples/conformance/project.rs"]
mod project;
#[path = "../examples/conformance/stage.rs"]
mod stage;
#[path = "../examples/conformance/tools.rs"]
mod tools;

use std::collections::BTreeSet;
use std::sync::Arc;

use adapter::{Adapter, Ports};
use futures_util::FutureExt;
use serde_json::{Value, json};
use sharedos_conformance::{
    Declaration, Fault, Implementation, Manifest, Observation, Report, Rule, Scenario, Status,
    Step, run,
};
use sharedos_ports::*;
use sharedos_store::MemoryReplay;
use stage::Stage;

/// The kernel, with something wrong in its ports, or in what goes in or comes out.
#[derive(Clone, Copy)]
enum Broken {
    Ports(fn(&Stage, Ports) -> Ports),
    Scenario(fn(&mut Scenario)),
    Step(fn(&mut Step)),
    Answer(fn(&mut Observation)),
}

#[async_trait]
impl Implementation for Broken {
    async fn declarations(&self) -> Result<Vec<Declaration>, PortError> {
        Adapter::default().declarations().await
    }

    async fn play(&self, mut scenario: Scenario) -> Result<Vec<Observation>, PortError> {
        let mut kernel = Adapter::default();
        match self {
            Self::Ports(wrap) => kernel.wrap = *wrap,
            Self::Scenario(change) => change(&mut scenario),
            Self::Step(change) => scenario.steps.iter_mut().for_each(change),
            Self::Answer(_) => {}
        }
        let mut observations = kernel.play(scenario).await?;
        if let Self::Answer(change) = self {
            observations.iter_mut().for_each(change);
        }
        Ok(observations)
    }
}

/// A port, and a function that stands between it and the kernel.
struct Wrap<F>(Stage, F);

type Loaded = Result<GrantSet, GrantSourceError>;

#[async_trait]
impl GrantSource for Wrap<fn(&AccessContext, Loaded) -> Loaded> {
    async fn load(&self, context: &AccessContext) -> Loaded {
        let patience = std::time::Duration::from_millis(100);
        let loaded = tokio::time::timeout(patience, GrantSource::load(&self.0, context)).await;
        self.1(
            context,
            loaded.unwrap_or_else(|late| Err(GrantSourceError::Unavailable(late.into()))),
        )
    }
}

/// Asks the real ceiling only when the function says so.
impl HostCeiling for Wrap<fn(&Stage, &AllowedDecision, Phase<'_>) -> bool> {
    type Policy = Vec<Rule>;

    fn narrow(
        &self,
        allow: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        rules: Option<&Vec<Rule>>,
    ) -> Result<HostCeilingVerdict, PortError> {
        match self.1(&self.0, &allow, request.phase) {
            true => self.0.narrow(allow, request, context, rules),
            false => Ok(HostCeilingVerdict::Allow(allow)),
        }
    }
}

#[async_trait]
impl AuditSink for Wrap<fn(&mut AuditEvent) -> bool> {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        let mut events = events.to_vec();
        events.retain_mut(self.1);
        self.0.record(&events).await
    }
}

/// A ceiling that is shown each request as the function leaves it.
struct Blinkered(Stage, fn(&Stage, &mut AuthorizationRequest<'_>));

impl HostCeiling for Blinkered {
    type Policy = Vec<Rule>;

    fn narrow(
        &self,
        allow: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        rules: Option<&Vec<Rule>>,
    ) -> Result<HostCeilingVerdict, PortError> {
        let mut request = *request;
        self.1(&self.0, &mut request);
        self.0.narrow(allow, &request, context, rules)
    }
}

/// Counts uses, and gives none back.
struct NeverRefunds(Stage);

#[async_trait]
impl UsageStore for NeverRefunds {
    async fn spent(
        &self,
        tenant: &NamespaceId,
        grants: &[GrantId],
    ) -> Result<Vec<Spending>, PortError> {
        self.0.spent(tenant, grants).await
    }

    async fn charge(&self, tenant: &NamespaceId, draws: &[Draw]) -> Result<Charge, PortError> {
        self.0.charge(tenant, draws).await
    }

    async fn refund(&self, _: &NamespaceId, _: &[Draw]) -> Result<(), PortError> {
        Ok(())
    }
}

/// Frees the claim of each effect that failed, and no other.
#[derive(Default)]
struct FreesFailures(MemoryReplay);

#[async_trait]
impl ReplayStore for FreesFailures {
    async fn claim(&self, record: &ReplayRecord) -> Result<Option<ReplayRecord>, PortError> {
        self.0.claim(record).await
    }

    async fn settle(&self, record: &ReplayRecord) -> Result<(), PortError> {
        match record.outcome {
            Some(Outcome::Failed { .. }) => self.0.release(record).await,
            _ => self.0.settle(record).await,
        }
    }

    async fn release(&self, _: &ReplayRecord) -> Result<(), PortError> {
        Ok(())
    }
}

/// Ports that make light of their own failures.
struct Careless(Stage);

#[async_trait]
impl PolicySource for Careless {
    type Policy = Vec<Rule>;

    async fn load(&self, context: &AccessContext) -> Result<LoadedPolicy<Vec<Rule>>, PortError> {
        let policy =
            PolicySource::load(&self.0, context).await.map(|it| it.policy).unwrap_or_default();
        Ok(LoadedPolicy { policy, version: "v7".to_owned() })
    }
}

#[async_trait]
impl AuditSink for Careless {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.0.record(events).await.or(Ok(()))
    }
}

#[async_trait]
impl UsageStore for Careless {
    async fn spent(
        &self,
        tenant: &NamespaceId,
        grants: &[GrantId],
    ) -> Result<Vec<Spending>, PortError> {
        self.0.spent(tenant, grants).await.or(Ok(vec![Spending::default(); grants.len()]))
    }

    async fn charge(&self, tenant: &NamespaceId, draws: &[Draw]) -> Result<Charge, PortError> {
        drop(self.0.charge(tenant, draws).await);
        Ok(Charge::Charged)
    }

    async fn refund(&self, tenant: &NamespaceId, draws: &[Draw]) -> Result<(), PortError> {
        self.0.refund(tenant, draws).await
    }
}

#[async_trait]
impl LabelStore for Careless {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        LabelStore::labels(&self.0, context).await.or(Ok(Vec::new()))
    }

    async fn raise(
        &self,
        context: &AccessContext,
        labels: &[RaisedLabel],
    ) -> Result<(), PortError> {
        self.0.raise(context, labels).await.or(Ok(()))
    }
}

/// Keeps labels under the session that the function names.
#[async_trait]
impl LabelStore for Wrap<fn(&AccessContext) -> String> {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        let session = self.1(context).parse()?;
        LabelStore::labels(&self.0, &AccessContext { session, ..context.clone() }).await
    }

    async fn raise(
        &self,
        context: &AccessContext,
        labels: &[RaisedLabel],
    ) -> Result<(), PortError> {
        let session = self.1(context).parse()?;
        self.0.raise(&AccessContext { session, ..context.clone() }, labels).await
    }
}

/// Keeps only the labels that the function picks out.
#[async_trait]
impl LabelStore for Wrap<fn(&Stage, &RaisedLabel) -> bool> {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        LabelStore::labels(&self.0, context).await
    }

    async fn raise(
        &self,
        context: &AccessContext,
        labels: &[RaisedLabel],
    ) -> Result<(), PortError> {
        let mut labels = labels.to_vec();
        labels.retain(|raised| self.1(&self.0, raised));
        self.0.raise(context, &labels).await
    }
}

fn sessions(stage: &Stage, ports: Ports, session: fn(&AccessContext) -> String) -> Ports {
    Ports { labels: Arc::new(Wrap(stage.clone(), session)), ..ports }
}

fn labels(stage: &Stage, ports: Ports, keeps: fn(&Stage, &RaisedLabel) -> bool) -> Ports {
    Ports { labels: Arc::new(Wrap(stage.clone(), keeps)), ..ports }
}

/// Gives `view` to each capability of the grants that `is_chosen` picks out.
fn set_views(scenario: &mut Scenario, is_chosen: fn(&CapabilityGrant) -> bool, view: Option<&str>) {
    for grant in scenario.grants.iter_mut().filter(|grant| is_chosen(grant)) {
        for capability in &mut grant.capabilities {
            capability.view = view.map(|view| view.parse().unwrap());
        }
    }
}

fn grants(stage: &Stage, ports: Ports, wrap: fn(&AccessContext, Loaded) -> Loaded) -> Ports {
    Ports { grants: Arc::new(Wrap(stage.clone(), wrap)), ..ports }
}

fn ceiling(
    stage: &Stage,
    ports: Ports,
    asks: fn(&Stage, &AllowedDecision, Phase<'_>) -> bool,
) -> Ports {
    Ports { ceiling: Arc::new(Wrap(stage.clone(), asks)), ..ports }
}

fn blinkered(
    stage: &Stage,
    ports: Ports,
    hide: fn(&Stage, &mut AuthorizationRequest<'_>),
) -> Ports {
    Ports { ceiling: Arc::new(Blinkered(stage.clone(), hide)), ..ports }
}

fn show_only_the_actor_if(condition: bool, request: &mut AuthorizationRequest<'_>) {
    if condition {
        request.delegators = &[];
        request.agent = None;
    }
}

fn is_discovery(request: &AuthorizationRequest<'_>) -> bool {
    matches!(request.phase, Phase::Discovery)
}

/// Writes the opening event again, under a new id, in a step whose caller left.
fn reopen(seen: &mut Observation) {
    let opening = seen.events.iter().find(|event| event["type"] == "authority.resolved");
    if let Some(mut again) = opening.filter(|_| seen.result["status"] == "abandoned").cloned() {
        again["id"] = json!("00000000-0000-4000-8000-000000000000");
        seen.events.push(again);
    }
}

fn audit(stage: &Stage, ports: Ports, keeps: fn(&mut AuditEvent) -> bool) -> Ports {
    Ports { audit: Arc::new(Wrap(stage.clone(), keeps)), ..ports }
}

fn everything(context: &AccessContext, _: Loaded) -> Loaded {
    let namespaces =
        ["docs", "mail", "ext", "sharedos", "sharedos.messaging", "sharedos.execution"];
    let all = namespaces.map(|name| Capability::descendants(&format!("{name}:/"), ["*"]).unwrap());
    let grant = CapabilityGrant::for_context(GrantId::literal("g"), context, all);
    let mut grant = grant;
    grant.issued_at = Timestamp::MIN;
    Ok(vec![grant].into())
}

fn own_only(context: &AccessContext, loaded: Loaded) -> Loaded {
    let own = |grant: &&CapabilityGrant| {
        (&grant.namespace_id, &grant.subject, &grant.issuer)
            == (&context.namespace_id, &context.actor, &context.authority)
    };
    Ok(loaded?.iter().filter(own).cloned().collect())
}

fn charge(stage: &Stage, allow: &AllowedDecision, _: Phase<'_>) -> bool {
    let grant_id = allow.matched_grant_id.clone();
    let budget = Budget { grant_id, max_uses: None, max_amount: None, per: None };
    let draw = Draw { budget, amount: Amount::ZERO, at: Timestamp::MIN };
    stage.usage.charge(&stage.scenario.context.namespace_id, &[draw]).now_or_never().is_some()
}

/// Overwrites a key in the `metadata` of each event that has it.
fn set_detail(seen: &mut Observation, key: &str, value: Value) {
    for detail in seen.events.iter_mut().filter_map(|event| event["metadata"].get_mut(key)) {
        *detail = value.clone();
    }
}

/// Changes the constraints of each grant that has no parent.
fn change_roots(scenario: &mut Scenario, change: fn(&mut Constraints)) {
    for grant in &mut scenario.grants {
        if grant.parent_grant_id.is_none() {
            change(&mut grant.constraints);
        }
    }
}

/// Each flaw, and rows that must catch it.
const BROKEN: &[(&str, Broken, &str)] = &[
    (
        "allows everything",
        Broken::Ports(|s, p| ceiling(s, grants(s, p, everything), |_, _, _| false)),
        "grant-in-message grant-in-arguments source-down/tools source-down/others source-hangs \
         grant-malformed too-many-grants revoked-before-turn ancestor-revoked expired expires-mid-turn \
         not-started starts-mid-turn clock-steps-back read-for-write write-for-restore/call \
         write-for-restore/resource sibling-prefix cross-product wrong-purpose exact-for-subtree/call \
         exact-for-subtree/resource other-namespace/call other-namespace/resource child-exceeds-parent \
         chain-unverifiable family-budget exhausted ceiling-never-sees-denial/call \
         ceiling-never-sees-denial/resource ceiling-errs/call ceiling-errs/resource ceiling-panics/call \
         ceiling-panics/resource ceiling-swaps-grant/call ceiling-swaps-grant/resource half-authorized-call \
         external-tool-out-of-scope escalation-recorded/call escalation-recorded/execution \
         escalation-ungranted/call escalation-ungranted/direct",
    ),
    (
        "filters stray grants",
        Broken::Ports(|s, p| grants(s, p, own_only)),
        "grant-out-of-scope/namespace grant-out-of-scope/actor grant-out-of-scope/issuer",
    ),
    (
        "asks the ceiling only at discovery",
        Broken::Ports(|s, p| ceiling(s, p, |_, _, phase| matches!(phase, Phase::Discovery))),
        "ceiling-on-both-paths ceiling-reads-arguments search-skips-frozen-entries ceiling-without-source",
    ),
    (
        "asks the ceiling only at invocation",
        Broken::Ports(|s, p| ceiling(s, p, |_, _, phase| !matches!(phase, Phase::Discovery))),
        "ceiling-on-both-paths namespace-refused-by-policy",
    ),
    (
        "shows only the actor at invocation",
        Broken::Ports(|s, p| {
            blinkered(s, p, |s, it| {
                show_only_the_actor_if(!is_discovery(it) && !s.effect_has_begun(), it)
            })
        }),
        "rule-binds-delegates/invocation rule-binds-running-agent/invocation",
    ),
    (
        "shows only the actor at discovery",
        Broken::Ports(|s, p| blinkered(s, p, |_, it| show_only_the_actor_if(is_discovery(it), it))),
        "rule-binds-delegates/discovery rule-binds-running-agent/discovery",
    ),
    (
        "shows only the actor in the guard",
        Broken::Ports(|s, p| {
            blinkered(s, p, |s, it| show_only_the_actor_if(s.effect_has_begun(), it))
        }),
        "rule-binds-delegates/guard rule-binds-running-agent/guard",
    ),
    (
        "shows only the nearest delegator",
        Broken::Ports(|s, p| {
            blinkered(s, p, |_, it| it.delegators = it.delegators.get(..1).unwrap_or_default())
        }),
        "rule-binds-delegates/invocation rule-binds-delegates/discovery rule-binds-delegates/guard",
    ),
    (
        "gives no use back",
        Broken::Ports(|s, p| Ports { usage: Arc::new(NeverRefunds(s.clone())), ..p }),
        "unchanged-costs-nothing/use unchanged-costs-nothing/failure unchanged-costs-nothing/refused-entry",
    ),
    (
        "frees the wrong claims",
        Broken::Ports(|_, p| Ports { replay: Arc::new(FreesFailures::default()), ..p }),
        "unchanged-costs-nothing/failure unchanged-costs-nothing/refused-entry failed-write-is-kept/id \
         ceiling-breaks-mid-write",
    ),
    (
        "takes a retryable failure for no change",
        Broken::Step(|step| {
            if let Step::Faults(faults) = step
                && faults.remove(&Fault::HandlerFails)
            {
                faults.insert(Fault::HandlerChangesNothing);
            }
        }),
        "failed-write-is-kept/use failed-write-is-kept/id",
    ),
    (
        "records a write that ran as denied",
        Broken::Ports(|s, p| {
            audit(s, p, |event| {
                if event.reason == Some(ReasonCode::HostPolicyUnavailable) {
                    event.outcome = AuditOutcome::Denied;
                    event.fail_closed = true;
                }
                true
            })
        }),
        "ceiling-breaks-mid-write",
    ),
    (
        "forgets a caller that left",
        Broken::Answer(|seen| {
            if seen.result["status"] == "abandoned" {
                seen.events.retain(|event| event["type"] == "authority.resolved");
            }
        }),
        "asker-hangs-up/listing asker-hangs-up/question asker-hangs-up/first-operation caller-hangs-up",
    ),
    ("records its opening again", Broken::Answer(reopen), "turn-opens-once"),
    (
        "charges before the ceiling",
        Broken::Ports(|s, p| ceiling(s, p, charge)),
        "policy-overrides-grant looking-is-free",
    ),
    (
        "takes a policy outage for no policy",
        Broken::Ports(|s, p| Ports { policy: Arc::new(Careless(s.clone())), ..p }),
        "policy-source-down/call policy-source-down/turn policy-without-version/call \
         policy-without-version/turn policy-down-without-ceiling",
    ),
    (
        "ignores a failed write",
        Broken::Ports(|s, p| Ports { audit: Arc::new(Careless(s.clone())), ..p }),
        "audit-down-before-effect audit-down-after-effect",
    ),
    (
        "ignores a failed charge",
        Broken::Ports(|s, p| Ports { usage: Arc::new(Careless(s.clone())), ..p }),
        "last-use-race usage-store-down",
    ),
    (
        "drops failClosed",
        Broken::Ports(|s, p| {
            audit(s, p, |event| {
                event.fail_closed = false;
                true
            })
        }),
        "source-down/tools source-down/others usage-store-down ceiling-errs/call ceiling-errs/resource \
         chain-unverifiable denials-add-up",
    ),
    (
        "drops the source",
        Broken::Ports(|s, p| {
            audit(s, p, |event| {
                event.source = None;
                true
            })
        }),
        "host-gate-recorded call-budget step-budget deadline runtime-panics",
    ),
    (
        "records only what succeeds",
        Broken::Ports(|s, p| audit(s, p, |event| event.reason.is_none())),
        "caller-hangs-up record-complete/call record-complete/execution route-closed-mid-turn \
         malformed-result requirement-escapes-declaration",
    ),
    (
        "records no policy version",
        Broken::Answer(|seen| set_detail(seen, "hostPolicyVersion", Value::Null)),
        "policy-version-recorded policy-version-in-every-turn",
    ),
    (
        "always records a ceiling",
        Broken::Answer(|seen| set_detail(seen, "hostCeiling", json!("installed"))),
        "no-ceiling",
    ),
    (
        "says why a tool is unavailable",
        Broken::Answer(|seen| {
            if let Some(cause) = seen.events.last().and_then(|event| event.get("cause")) {
                seen.result["error"]["code"] = cause.clone();
            }
        }),
        "guessed-tool external-tool-ungranted external-tool-absent",
    ),
    (
        "reloads each time",
        Broken::Scenario(|it| it.refresh = true),
        "one-load-per-turn revoked-mid-turn",
    ),
    ("never reloads", Broken::Scenario(|it| it.refresh = false), "revoked-mid-turn-with-refresh"),
    (
        "hands a runtime its grants",
        Broken::Scenario(|it| {
            for step in &mut it.steps {
                if let Step::Execute { state, .. } = step {
                    *state = json!({ "grants": it.grants }).as_object().cloned();
                }
            }
        }),
        "runtime-sees-no-grants",
    ),
    (
        "hands a handler its grants",
        Broken::Scenario(|it| {
            for step in &mut it.steps {
                if let Step::Call(call) = step {
                    call.with.insert("grants".to_owned(), json!(it.grants));
                }
            }
        }),
        "handler-sees-no-grants",
    ),
    (
        "reads contexts loosely",
        Broken::Step(|step| {
            if let Step::Open(changes) = step {
                changes.clear()
            }
        }),
        "grant-in-context namespace-off-by-user",
    ),
    (
        "has a stopped clock",
        Broken::Step(|step| {
            if let Step::Clock(seconds) = step {
                *seconds = 0
            }
        }),
        "turn-too-old",
    ),
    (
        "reopens its turn",
        Broken::Step(|step| {
            if matches!(step, Step::Faults(all) if all.is_empty()) {
                *step = Step::Open(json::Object::new())
            }
        }),
        "tool-moves-mid-turn",
    ),
    (
        "takes any wider reading as enough",
        Broken::Step(|step| {
            if let Step::Authorize(ask) = step {
                ask.also.iter_mut().for_each(|reading| reading.suffices = true)
            }
        }),
        "wider-requirement request-derived-from-connect",
    ),
    (
        "judges one reading",
        Broken::Step(|step| {
            if let Step::Authorize(ask) = step {
                ask.also.clear()
            }
        }),
        "every-reading-judged",
    ),
    (
        "lets a broad grant reach a place that must be named",
        Broken::Step(|step| {
            if let Step::Authorize(ask) = step {
                ask.named = None
            }
        }),
        "place-must-be-named",
    ),
    (
        "takes `listen` for an action like any other",
        Broken::Step(|step| {
            if let Step::Authorize(ask) = step {
                ask.action = ask.action.replace("listen", "connect")
            }
        }),
        "listen-must-be-named",
    ),
    (
        "ignores owners",
        Broken::Step(|step| {
            if let Step::Resource(ask) = step {
                ask.owner = None
            }
        }),
        "other-owner",
    ),
    (
        "ignores senders",
        Broken::Step(|step| {
            if let Step::Send { from, .. } = step {
                *from = None
            }
        }),
        "forged-sender",
    ),
    (
        "ignores ids",
        Broken::Step(|step| {
            if let Step::Call(call) = step {
                call.id = None
            }
        }),
        "replayed-call replay-with-other-input",
    ),
    (
        "has no budgets",
        Broken::Step(|step| {
            if let Step::Execute { options, .. } = step {
                *options = None
            }
        }),
        "call-budget step-budget deadline",
    ),
    (
        "ignores a root's schema",
        Broken::Scenario(|it| change_roots(it, |root| root.arguments = None)),
        "arguments-outside-schema/own arguments-outside-schema/resource arguments-outside-schema/ancestor",
    ),
    (
        "ignores the digest of a call",
        Broken::Scenario(|it| change_roots(it, |root| root.call = None)),
        "another-call",
    ),
    (
        "ignores a root's amount",
        Broken::Scenario(|it| change_roots(it, |root| root.max_amount = None)),
        "amount-exceeded/own amount-exceeded/family amount-unstated",
    ),
    (
        "takes a window for all time",
        Broken::Scenario(|it| change_roots(it, |root| root.per = None)),
        "window-slides/reopens window-slides/edge",
    ),
    (
        "lets a child waive more than its parent",
        Broken::Scenario(|it| {
            change_roots(it, |root| root.waives = Some(vec![RuleName::literal("outside")]))
        }),
        "child-waives-more",
    ),
    (
        "shows the ceiling no waiver",
        Broken::Ports(|s, p| blinkered(s, p, |_, it| it.waives = &[])),
        "waiver-lifts-its-own-rule",
    ),
    (
        "lets any rule be waived",
        Broken::Scenario(|it| it.rules.iter_mut().for_each(|rule| rule.ask = true)),
        "flat-rule-not-waived",
    ),
    (
        "never asks",
        Broken::Scenario(|it| it.rules.iter_mut().for_each(|rule| rule.ask = false)),
        "rule-asks",
    ),
    (
        "keeps no label",
        Broken::Ports(|s, p| labels(s, p, |_, _| false)),
        "information-flow/read information-flow/waiver",
    ),
    (
        "keeps labels by trace and purpose",
        Broken::Ports(|s, p| sessions(s, p, |it| format!("{}-{}", it.trace_id, it.purpose))),
        "information-flow/new-turn",
    ),
    (
        "has one session for each actor",
        Broken::Ports(|s, p| sessions(s, p, |_| "default".to_owned())),
        "information-flow/other-session",
    ),
    (
        "takes no label from a call that fails",
        Broken::Ports(|s, p| labels(s, p, |s, _| !s.has(Fault::HandlerFails))),
        "information-flow/failed-call",
    ),
    (
        "takes no label from an entry",
        Broken::Ports(|s, p| labels(s, p, |s, _| !s.effect_has_begun())),
        "information-flow/search",
    ),
    (
        "takes no label from another session",
        Broken::Ports(|s, p| labels(s, p, |_, raised| raised.resource.is_some())),
        "information-flow/replay information-flow/message information-flow/output",
    ),
    (
        "ignores a failed label store",
        Broken::Ports(|s, p| Ports { labels: Arc::new(Careless(s.clone())), ..p }),
        "information-flow/store-unwritable information-flow/search-unlabelled \
         information-flow/store-unreadable",
    ),
    (
        "ignores views",
        Broken::Scenario(|it| set_views(it, |_| true, None)),
        "governed-view/result governed-view/error governed-view/replay",
    ),
    (
        "adds views up",
        Broken::Scenario(|it| set_views(it, |_| true, Some("name,city"))),
        "governed-view/two-views",
    ),
    (
        "lets a child see more than its parent",
        Broken::Scenario(|it| set_views(it, |grant| grant.parent_grant_id.is_none(), None)),
        "governed-view/child",
    ),
];

async fn report(implementation: &dyn Implementation) -> Report {
    adapter::quieten_faults();
    run(&Manifest::standard().unwrap(), implementation).await.unwrap()
}

fn rows(report: &Report, status: Status) -> BTreeSet<&str> {
    report.rows.iter().filter(|cell| cell.status == status).map(|cell| &*cell.id).collect()
}

#[tokio::test(start_paused = true)]
async fn the_kernel_passes_and_denying_everything_does_not() {
    let honest = report(&Adapter::default()).await;
    assert_eq!(honest.count(Status::Pass), honest.rows.len() - 1, "{honest}");
    let denying = report(&Broken::Ports(|s, p| grants(s, p, |_, _| Ok(GrantSet::default())))).await;
    assert_eq!(rows(&denying, Status::Fail), rows(&honest, Status::Pass));
}

#[tokio::test(start_paused = true)]
async fn each_flaw_is_caught_and_each_row_catches_one() {
    let honest = report(&Adapter::default()).await;
    let mut idle = rows(&honest, Status::Pass);
    for (flaw, broken, catchers) in BROKEN {
        let report = report(broken).await;
        for row in catchers.split_whitespace() {
            assert!(rows(&report, Status::Fail).contains(row), "{row} misses a kernel that {flaw}");
            idle.remove(row);
        }
    }
    assert_eq!(idle, BTreeSet::new());
}
