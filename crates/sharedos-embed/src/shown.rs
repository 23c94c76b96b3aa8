//! The kernel's values as a program is shown them: flat, and with each name as text.

use serde_json::{Value, json};
use sharedos_admin::GrantRecord;
use sharedos_kernel::{Explanation, ListedTool};
use sharedos_ports::{
    AccessContext, AllowedDecision, AuditEvent, AuthorizationDecision, AuthorizationRequest,
    Capability, DenialDetails, Need, Phase, ReadWrite, ResourceRef,
};
use sharedos_store::sql::Request;

fn text(value: Option<impl ToString>) -> Value {
    value.map(|value| value.to_string()).into()
}

fn texts(values: impl IntoIterator<Item: ToString>) -> Value {
    values.into_iter().map(|value| value.to_string()).collect()
}

/// Without its owner, who is the tenant's.
fn resource(ResourceRef { namespace, path, .. }: &ResourceRef) -> String {
    format!("{namespace}:{path}")
}

fn needs(capabilities: &[Capability]) -> Value {
    let need = |capability: &Capability| {
        let mut need = Need::from(capability.clone());
        need.resource.owner = None;
        json!(need)
    };
    capabilities.iter().map(need).collect()
}

pub(crate) fn context(context: &AccessContext) -> Value {
    json!({
        "tenant": context.namespace_id,
        "actor": context.actor.to_string(),
        "authority": context.authority.to_string(),
        "owner": context.owner.to_string(),
        "purpose": context.purpose,
        "session": context.session,
        "traceId": context.trace_id,
    })
}

pub(crate) fn attempt(
    request: &AuthorizationRequest<'_>,
    allow: &AllowedDecision,
    context: &AccessContext,
) -> Value {
    json!({
        "action": request.action,
        "resource": resource(request.resource),
        "extent": request.extent,
        "tool": request.tool.map(|tool| tool.name),
        "arguments": request.arguments(),
        "amount": text(request.amount),
        "isDiscovery": matches!(request.phase, Phase::Discovery),
        "parties": texts(request.parties(context)),
        "labels": request.labels.unwrap_or_default(),
        "grantId": allow.matched_grant_id,
    })
}

pub(crate) fn status(record: &GrantRecord) -> &'static str {
    match record {
        GrantRecord { revoked: true, .. } => "revoked",
        GrantRecord { ended: true, .. } => "expired",
        GrantRecord { grant: Err(_), .. } => "damaged",
        GrantRecord { spent_for_good: true, .. } => "spent",
        _ => "live",
    }
}

pub(crate) fn grant(record: &GrantRecord) -> Value {
    let grant = record.grant.as_ref().ok();
    let capabilities = grant.map_or(&[][..], |grant| &grant.capabilities);
    json!({
        "id": record.id,
        "holder": record.subject.to_string(),
        "status": status(record),
        "allows": needs(capabilities),
        "view": capabilities.first().and_then(|capability| capability.view.as_ref()),
        "usesLeft": record.uses_left,
        "amountLeft": text(record.amount_left),
        "per": text(grant.and_then(|grant| grant.constraints.per)),
        "until": grant.and_then(|grant| grant.constraints.expires_at),
        "parentId": grant.and_then(|grant| grant.parent_grant_id.as_ref()),
    })
}

pub(crate) fn request(Request { identity, escalation, .. }: &Request) -> Value {
    let call = escalation.call.as_ref();
    json!({
        "id": escalation.id,
        "actor": identity.actor.to_string(),
        "session": identity.session,
        "tool": call.and_then(|call| call.tool.as_ref()),
        "arguments": call.and_then(|call| call.arguments.as_ref()),
        "amount": text(call.and_then(|call| call.amount)),
        "digest": call.map(|call| call.digest),
        "rules": escalation.waiver.as_ref().map_or(&[][..], |waiver| &waiver.rules),
        "needs": needs(escalation.capabilities()),
        "reason": escalation.reason,
        "at": escalation.requested_at,
    })
}

pub(crate) fn event(event: &AuditEvent) -> Value {
    json!({
        "type": event.kind.name(),
        "outcome": event.outcome,
        "at": event.at,
        "actor": event.identity.actor.to_string(),
        "session": event.identity.session,
        "tool": event.tool,
        "action": event.action,
        "resource": event.resource.as_ref().map(resource),
        "code": event.reason,
        "rule": event.kind.rule(),
        "grantId": event.grant_id,
        "callId": event.operation_id,
        "record": event,
    })
}

pub(crate) fn tool(tool: &ListedTool) -> Value {
    let definition = tool.definition();
    json!({
        "name": definition.name,
        "modelName": tool.model_name(),
        "description": definition.description,
        "readOnly": definition.read_write == ReadWrite::Read,
        "schema": definition.input_schema,
    })
}

pub(crate) fn explanation(explanation: &Explanation) -> Value {
    let decision = &explanation.decision;
    let details = match decision {
        AuthorizationDecision::Allowed(_) => DenialDetails::default(),
        AuthorizationDecision::Denied(denial) => denial.into(),
    };
    json!({
        "allowed": decision.is_allowed(),
        "code": decision.reason_code(),
        "rule": details.rule,
        "asks": !details.ask.is_empty(),
        "needs": details.needs,
        "grantId": decision.matched_grant_id(),
        "nearMisses": explanation.rejected_grants,
        "views": explanation.views,
        "problem": explanation.problem,
    })
}
