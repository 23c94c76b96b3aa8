//! What a person is asked. Only the reason, and the needs or the call, are the agent's to choose.

use std::sync::Arc;

use sharedos_ports::limits::{MAX_ACTIONS, MAX_CAPABILITIES, MAX_FILED_BYTES, MAX_REASON_CHARS};
use sharedos_ports::{
    Capability, Escalation, EscalationRequest, FiledCall, Label, ReasonCode, Requirement, ToolName,
    Waiver, WantedCall,
};

use super::ESCALATE_TOOL;
use crate::authority::request_for;
use crate::decide::Decision;
use crate::operations::catalog::{Catalog, CatalogTool};
use crate::pipeline::{Basis, Failure, Intent};
use crate::schema::check_depth;

pub(super) struct Described {
    pub(super) escalation: Escalation,
    /// Whether the needs are those of a tool that the actor must learn nothing of.
    pub(super) hides_needs: bool,
}

/// What an actor asks for in its own words.
pub(super) async fn describe_request(
    EscalationRequest { reason, needs, call, .. }: EscalationRequest,
    tools: &Catalog,
    basis: &Basis,
) -> Result<Described, Failure> {
    if reason.trim().is_empty() || reason.chars().nth(MAX_REASON_CHARS).is_some() {
        let problem = format!("give a reason of 1 to {MAX_REASON_CHARS} characters");
        return Err(Failure::bad_arguments(problem));
    }
    let Some(call) = call else {
        if needs.len() > MAX_CAPABILITIES {
            return Err(too_many_needs());
        }
        let escalation = asking_for(reason, needs.into_iter().map(Capability::from), basis)?;
        return Ok(Described { escalation, hides_needs: false });
    };

    check_depth(&call.arguments).map_err(Failure::bad_arguments)?;
    let entry = tools.by_any_name(&call.tool).filter(|it| it.definition.name != ESCALATE_TOOL);
    let hidden_by = match entry {
        Some(entry) => entry.discover(basis).err().map(|denial| denial.reason),
        None => Some(ReasonCode::NotRegistered),
    };
    let escalation = match (entry, &hidden_by) {
        (Some(entry), None) => describe_call(&reason, entry, &call, tools, basis).await?,
        // A hidden tool must look like one that does not exist, so neither is an error.
        (Some(entry), Some(ReasonCode::NoMatchingGrant)) => {
            match describe_call(&reason, entry, &call, tools, basis).await {
                Ok(escalation) => escalation,
                Err(_) => describe_unknown(reason, call, basis)?,
            }
        }
        _ => describe_unknown(reason, call, basis)?,
    };
    Ok(Described { escalation, hides_needs: hidden_by.is_some() })
}

/// An operation that only rules which ask have refused.
pub(in crate::operations) fn describe_refusal(
    tool: Option<&ToolName>,
    intent: &Intent,
    waiver: Waiver,
    basis: &Basis,
) -> Result<Escalation, Failure> {
    let rules: Vec<_> = waiver.rules.iter().map(Label::as_str).collect();
    let reason = format!("A rule asks for approval: {}.", rules.join(", "));
    asking_to_waive(reason, tool, intent, waiver, basis)
}

/// Decides the call without making it, and asks for what stands in its way.
async fn describe_call(
    reason: &str,
    tool: &CatalogTool,
    call: &WantedCall,
    tools: &Catalog,
    basis: &Basis,
) -> Result<Escalation, Failure> {
    let intent = tool.plan(Arc::new(call.arguments.clone()), tools, basis).await?.intent;
    let name = Some(&tool.definition.name);
    let mut decision = Decision::new(basis.decider(), intent.requests());
    decision.count_uses().await;
    if let Some(waiver) = decision.waiver() {
        return asking_to_waive(reason.to_owned(), name, &intent, waiver, basis);
    }
    let Some((_, denial)) = decision.denial() else {
        return Err(Failure::bad_arguments("that call is allowed as it is; make it"));
    };
    if denial.reason.is_infrastructure() {
        return Err(Failure::refused(denial));
    }
    match decision.lacking().filter(|_| denial.reason != ReasonCode::HostPolicyDenied) {
        Some(lacking) => {
            let mut escalation =
                asking_for(reason.to_owned(), lacking.capabilities.clone(), basis)?;
            escalation.call = Some(call_of(name, &intent)?);
            Ok(escalation)
        }
        None => Err(Failure::bad_arguments(format!(
            "that call is refused as {}, which no approval can change",
            denial.reason
        ))),
    }
}

/// A call whose needs cannot be worked out. The person sees it, and has nothing to approve.
fn describe_unknown(
    reason: String,
    call: WantedCall,
    basis: &Basis,
) -> Result<Escalation, Failure> {
    let mut escalation = asking_for(reason, [], basis)?;
    escalation.call = Some(within_limit(FiledCall::new(Some(call.tool), Some(call.arguments)))?);
    Ok(escalation)
}

/// It names all that the call requires, so that an approved call needs no other grant's budget.
fn asking_to_waive(
    reason: String,
    tool: Option<&ToolName>,
    intent: &Intent,
    waiver: Waiver,
    basis: &Basis,
) -> Result<Escalation, Failure> {
    let required = intent.requirements.iter().map(Requirement::to_capability);
    let mut escalation = asking_for(reason, required, basis)?;
    escalation.call = Some(call_of(tool, intent)?);
    escalation.waiver = Some(waiver);
    Ok(escalation)
}

fn asking_for(
    reason: String,
    capabilities: impl IntoIterator<Item = Capability>,
    basis: &Basis,
) -> Result<Escalation, Failure> {
    let context = &basis.turn.context;
    let now = basis.turn.now();
    let mut escalation = Escalation::new(reason, context.owner.clone(), now);
    escalation.requested_authority = request_for(context, capabilities, now);

    let asked = escalation.capabilities();
    let fits = |capability: &Capability| (1..=MAX_ACTIONS).contains(&capability.actions.len());
    if asked.len() > MAX_CAPABILITIES || !asked.iter().all(fits) {
        return Err(too_many_needs());
    }
    Ok(escalation)
}

fn too_many_needs() -> Failure {
    Failure::bad_arguments(format!(
        "one request holds at most {MAX_CAPABILITIES} needs, each with 1 to {MAX_ACTIONS} actions"
    ))
}

fn call_of(tool: Option<&ToolName>, intent: &Intent) -> Result<FiledCall, Failure> {
    let arguments = intent.arguments.as_deref().cloned();
    let mut call = within_limit(FiledCall::new(tool.cloned(), arguments))?;
    call.amount = intent.total_amount();
    Ok(call)
}

fn within_limit(call: serde_json::Result<FiledCall>) -> Result<FiledCall, Failure> {
    let call = call.map_err(Failure::bad_arguments)?;
    match call.arguments.as_ref().map_or(0, |arguments| arguments.to_string().len()) {
        ..=MAX_FILED_BYTES => Ok(call),
        size => Err(Failure::bad_arguments(format!(
            "its arguments take {size} bytes, and a person is shown at most {MAX_FILED_BYTES}; \
             make smaller calls"
        ))),
    }
}
