//! The short form in which the manifest writes a world.

use std::num::NonZeroU64;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::json::Object;
use sharedos_ports::{
    AccessContext, Amount, ArgumentSchema, Capability, CapabilityGrant, Digest, GrantId, Id,
    InvalidValue, Namespace, NamespaceId, Period, PortError, Purpose, RuleName, View,
};

use crate::Call;

/// The context in which every case starts.
pub(crate) fn context() -> Result<AccessContext, InvalidValue> {
    let scout = "agent:scout".parse()?;
    let ana = "human:ana".parse()?;
    Ok(AccessContext {
        trace_id: Id::literal("trace"),
        enabled_tool_namespaces: ["docs", "mail", "ext", "sharedos"].map(Namespace::literal).into(),
        now: "2026-06-01T12:00:00Z".parse()?,
        ..AccessContext::new("acme".parse()?, scout, ana, "review".parse()?)
    })
}

/// A grant from `human:ana` to `agent:scout` in `acme`, unless it says otherwise. Times are seconds
/// after the start.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grant {
    id: GrantId,
    /// Capabilities, such as `read,write docs:/a`. A closing `/**` makes the scope `descendants`.
    may: Vec<String>,
    from: Option<String>,
    to: Option<String>,
    tenant: Option<NamespaceId>,
    parent: Option<GrantId>,
    depth: Option<u32>,
    uses: Option<NonZeroU64>,
    purposes: Option<Vec<Purpose>>,
    starts: Option<u64>,
    expires: Option<u64>,
    /// A JSON Schema that a call's arguments must fit.
    arguments: Option<Object>,
    /// The one call that it allows.
    call: Option<Call>,
    amount: Option<Amount>,
    per: Option<Period>,
    waives: Option<Vec<RuleName>>,
    /// The view of each of its capabilities.
    view: Option<Vec<String>>,
}

impl Grant {
    pub(crate) fn expand(&self, context: &AccessContext) -> Result<CapabilityGrant, PortError> {
        let at = |seconds| context.now.saturating_add(Duration::from_secs(seconds));
        let capabilities = self.may.iter().map(|text| capability(text));
        let mut capabilities = capabilities.collect::<Result<Vec<_>, _>>()?;
        for capability in &mut capabilities {
            capability.view = self.view.as_ref().map(View::new).transpose()?;
        }
        let mut grant = CapabilityGrant::for_context(self.id.clone(), context, capabilities);
        if let Some(issuer) = &self.from {
            grant.issuer = issuer.parse()?;
        }
        if let Some(subject) = &self.to {
            grant.subject = subject.parse()?;
        }
        if let Some(tenant) = &self.tenant {
            grant.namespace_id = tenant.clone();
        }
        grant.parent_grant_id = self.parent.clone();
        grant.constraints.delegation_depth = self.depth;
        grant.constraints.expires_at = self.expires.map(at);
        grant.constraints.max_uses = self.uses;
        grant.constraints.not_before = self.starts.map(at);
        grant.constraints.purposes = self.purposes.clone();
        let schema = self.arguments.clone().map(|schema| ArgumentSchema::new(schema.into()));
        grant.constraints.arguments = schema.transpose()?;
        grant.constraints.call = self.call.as_ref().map(digest).transpose()?;
        grant.constraints.max_amount = self.amount;
        grant.constraints.per = self.per;
        grant.constraints.waives = self.waives.clone();
        grant.validate()?;
        Ok(grant)
    }
}

fn digest(call: &Call) -> serde_json::Result<Digest> {
    Digest::of_call(Some(&call.tool), Some(&call.with.clone().into()))
}

fn capability(text: &str) -> Result<Capability, InvalidValue> {
    let (actions, resource) = text.split_once(' ').unwrap_or((text, ""));
    match resource.strip_suffix("/**") {
        Some(root) if root.ends_with(':') => {
            Capability::descendants(&format!("{root}/"), actions.split(','))
        }
        Some(folder) => Capability::descendants(folder, actions.split(',')),
        None => Capability::exact(resource, actions.split(',')),
    }
}
