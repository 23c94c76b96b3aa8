//! The ports of a scenario's world, with their faults and counters.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sharedos_conformance::{FAULT_TEXT, Fault, Observation, Port, Rule, Scenario};
use sharedos_ports::*;
use sharedos_store::{MemoryAudit, MemoryGrants, MemoryLabels, MemoryUsage};
use tokio::sync::Notify;

#[derive(Clone)]
pub(crate) struct Stage(Arc<State>);

pub(crate) struct State {
    pub(crate) scenario: Scenario,
    pub(crate) grants: MemoryGrants,
    pub(crate) usage: MemoryUsage,
    labels: MemoryLabels,
    pub(crate) audit: MemoryAudit,
    pub(crate) clock: Mutex<Timestamp>,
    pub(crate) faults: Mutex<BTreeSet<Fault>>,
    /// The step so far.
    pub(crate) seen: Mutex<Observation>,
    /// While it is set, a handler says that it has begun and then never ends.
    pub(crate) hanging: Mutex<Option<Arc<Notify>>>,
    /// Wakes whoever listens when a slow port begins to wait.
    pub(crate) waiting: Notify,
}

impl Deref for Stage {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Stage {
    pub(crate) fn new(scenario: Scenario) -> Result<Self, PortError> {
        let grants = MemoryGrants::default();
        scenario.grants.iter().try_for_each(|grant| grants.issue(grant.clone()))?;
        Ok(Self(Arc::new(State {
            clock: Mutex::new(scenario.context.now),
            scenario,
            grants,
            usage: MemoryUsage::default(),
            labels: MemoryLabels::default(),
            audit: MemoryAudit::default(),
            faults: Mutex::default(),
            seen: Mutex::default(),
            hanging: Mutex::default(),
            waiting: Notify::new(),
        })))
    }

    pub(crate) fn enter(&self, port: Port) {
        *self.seen.lock().entered.entry(port).or_default() += 1;
    }

    pub(crate) fn has(&self, fault: Fault) -> bool {
        self.faults.lock().contains(&fault)
    }

    pub(crate) async fn wait_if(&self, fault: Fault) {
        if self.has(fault) {
            self.waiting.notify_waiters();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Whether a handler has been entered in this step.
    pub(crate) fn effect_has_begun(&self) -> bool {
        self.seen.lock().entered.contains_key(&Port::Handler)
    }

    fn unless(&self, fault: Fault) -> Result<(), PortError> {
        if self.has(fault) { Err(FAULT_TEXT.into()) } else { Ok(()) }
    }

    fn corrupt(
        &self,
        grants: &mut Vec<CapabilityGrant>,
        context: &AccessContext,
    ) -> Result<(), InvalidValue> {
        let extra = CapabilityGrant::for_context(
            "extra".parse()?,
            context,
            [Capability::exact("other:/", ["read"])?],
        );
        for fault in &*self.faults.lock() {
            let mut extra = extra.clone();
            match fault {
                Fault::GrantMalformed => extra.capabilities.clear(),
                Fault::ForeignNamespace => extra.namespace_id = "other".parse()?,
                Fault::ForeignActor => extra.subject = "agent:other".parse()?,
                Fault::ForeignIssuer => extra.issuer = "human:other".parse()?,
                Fault::TooManyGrants => {
                    for n in grants.len()..limits::MAX_RESOLVED_GRANTS {
                        let mut filler = extra.clone();
                        filler.id = GrantId::new(n.to_string())?;
                        grants.push(filler);
                    }
                }
                _ => continue,
            }
            grants.push(extra);
        }
        Ok(())
    }
}

#[async_trait]
impl GrantSource for Stage {
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        self.enter(Port::Grants);
        self.unless(Fault::GrantsDown).map_err(GrantSourceError::Unavailable)?;
        if self.has(Fault::GrantsHang) {
            return std::future::pending().await;
        }
        let mut grants = self.grants.load(context).await?.to_vec();
        self.corrupt(&mut grants, context).map_err(|e| GrantSourceError::Unavailable(e.into()))?;
        Ok(grants.into())
    }
}

#[async_trait]
impl DelegationResolver for Stage {
    async fn ancestors(
        &self,
        tenant: &NamespaceId,
        ids: &[GrantId],
    ) -> Result<Vec<CapabilityGrant>, PortError> {
        self.unless(Fault::AncestorsDown)?;
        self.grants.ancestors(tenant, ids).await
    }
}

#[async_trait]
impl UsageStore for Stage {
    async fn spent(
        &self,
        tenant: &NamespaceId,
        grants: &[GrantId],
    ) -> Result<Vec<Spending>, PortError> {
        self.unless(Fault::UsageDown)?;
        let counts = self.usage.spent(tenant, grants).await;
        // So that racing calls all read before any of them charges.
        tokio::time::sleep(Duration::from_millis(1)).await;
        counts
    }

    async fn charge(&self, tenant: &NamespaceId, draws: &[Draw]) -> Result<Charge, PortError> {
        self.unless(Fault::UsageDown)?;
        self.usage.charge(tenant, draws).await
    }

    async fn refund(&self, tenant: &NamespaceId, draws: &[Draw]) -> Result<(), PortError> {
        self.usage.refund(tenant, draws).await
    }
}

#[async_trait]
impl LabelStore for Stage {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        self.unless(Fault::LabelsUnreadable)?;
        self.labels.labels(context).await
    }

    async fn raise(
        &self,
        context: &AccessContext,
        labels: &[RaisedLabel],
    ) -> Result<(), PortError> {
        self.unless(Fault::LabelsUnwritable)?;
        self.labels.raise(context, labels).await
    }
}

#[async_trait]
impl AuditSink for Stage {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.unless(Fault::AuditDown)?;
        if self.effect_has_begun() {
            self.unless(Fault::AuditDownAfterEffect)?;
        }
        self.wait_if(Fault::AuditSlowToKeep).await;
        self.seen.lock().events.extend(events.iter().map(|event| serde_json::json!(event)));
        self.audit.record(events).await?;
        self.wait_if(Fault::AuditSlowToAnswer).await;
        Ok(())
    }
}

#[async_trait]
impl PolicySource for Stage {
    type Policy = Vec<Rule>;

    async fn load(&self, _: &AccessContext) -> Result<LoadedPolicy<Vec<Rule>>, PortError> {
        self.enter(Port::Policy);
        self.unless(Fault::PolicyDown)?;
        let version = if self.has(Fault::PolicyWithoutVersion) { "" } else { "v7" };
        Ok(LoadedPolicy { policy: self.scenario.rules.clone(), version: version.to_owned() })
    }
}

impl HostCeiling for Stage {
    type Policy = Vec<Rule>;

    fn narrow(
        &self,
        allow: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        policy: Option<&Vec<Rule>>,
    ) -> Result<HostCeilingVerdict, PortError> {
        self.enter(Port::Ceiling);
        self.unless(Fault::CeilingErrs)?;
        if self.effect_has_begun() {
            self.unless(Fault::CeilingErrsInGuard)?;
        }
        assert!(!self.has(Fault::CeilingPanics), "{FAULT_TEXT}");
        if self.has(Fault::CeilingSwapsGrant) {
            return Ok(HostCeilingVerdict::Allow(AllowedDecision {
                matched_grant_id: "other".parse()?,
            }));
        }
        let rules = policy.unwrap_or(&self.scenario.rules);
        let refusing =
            || rules.iter().filter(|rule| !rule.label && applies(rule, request, context));
        if let Some(rule) = refusing().find(|rule| !rule.ask) {
            return Ok(HostCeilingVerdict::deny(rule.name.clone()));
        }
        let names = refusing().map(|rule| rule.name.clone());
        let asking: Vec<_> = names.filter(|name| !request.waives.contains(name)).collect();
        if asking.is_empty() || matches!(request.phase, Phase::Discovery) {
            return Ok(HostCeilingVerdict::Allow(allow));
        }
        Ok(HostCeilingVerdict::ask(asking))
    }

    fn labels(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        policy: Option<&Vec<Rule>>,
    ) -> Vec<Label> {
        let rules = policy.unwrap_or(&self.scenario.rules);
        let giving = rules.iter().filter(|rule| rule.label && applies(rule, request, context));
        giving.map(|rule| rule.name.clone()).collect()
    }

    fn uses_labels(&self, policy: Option<&Vec<Rule>>) -> bool {
        policy.unwrap_or(&self.scenario.rules).iter().any(|rule| rule.label)
    }
}

fn applies(rule: &Rule, request: &AuthorizationRequest<'_>, context: &AccessContext) -> bool {
    let place = format!("{}/", request.resource);
    let namespace = request.tool.map(|tool| tool.namespace);
    let to = request.arguments().and_then(|arguments| arguments.get("to")?.as_str());
    let is_party = |actor: &str| request.parties(context).any(|party| party.to_string() == actor);
    let held = match request.phase {
        Phase::Discovery => &[],
        _ => request.labels.unwrap_or_default(),
    };

    rule.under.as_ref().is_none_or(|top| place.starts_with(&format!("{top}/")))
        && rule.tools.as_ref().is_none_or(|refused| namespace == Some(refused))
        && rule.to.as_deref().is_none_or(|refused| to == Some(refused))
        && rule.actor.as_deref().is_none_or(is_party)
        && rule.after.as_ref().is_none_or(|label| held.contains(label))
}
