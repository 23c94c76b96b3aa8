//! Talking to a model: the tool behind a name that it used, and the text of a result.

use std::fmt::Display;

use serde_json::{Value, json};
use sharedos_ports::{
    Action, DenialDetails, EscalationStatus, OperationError, Outcome, Reach, ReasonCode, Receipt,
    RuntimeInput, Scope, ToolName,
};

use super::escalation::ESCALATE_TOOL;
use super::turn::Turn;

/// How many places a refusal lists.
const MAX_PLACES: usize = 20;

impl Turn {
    /// The tool that a model means by one of the names from
    /// [`ListedTool::for_model`](crate::ListedTool::for_model).
    ///
    /// A name that stands for nothing gives one that no tool has, so that the call is refused on
    /// the record like any other.
    pub async fn tool_for_model_name(&self, name: &str) -> ToolName {
        let entry = self.catalog().await.ok().and_then(|catalog| catalog.by_model_name(name));
        match entry {
            Some(entry) => entry.definition.name.clone(),
            None => ToolName::new(format!("?{name}")).unwrap_or(ToolName::literal("?")),
        }
    }

    /// A call's outcome as text for a model. A refusal says what is missing, what the actor may
    /// use, and how to ask a person if it may.
    pub async fn text_for_model(&self, outcome: &Outcome) -> String {
        let Some(refusal) = by_decision(outcome) else { return plain_text(outcome) };
        let reach = self.reach().await;
        let tools = self.explain_tools().await.unwrap_or_default();
        let may_escalate = tools
            .iter()
            .any(|(tool, hidden)| hidden.is_none() && tool.definition().name == ESCALATE_TOOL);
        refusal_text(refusal, &reach, may_escalate)
    }
}

/// As [`Turn::text_for_model`], for a runtime, which has its input and no turn.
pub fn text_for_model(outcome: &Outcome, input: &RuntimeInput) -> String {
    let may_escalate = input.tools.iter().any(|tool| tool.name == ESCALATE_TOOL);
    match by_decision(outcome) {
        Some(refusal) => refusal_text(refusal, &input.reach, may_escalate),
        None => plain_text(outcome),
    }
}

/// As [`Turn::text_for_model`], if only rules that ask gave `denial`. That takes no turn, so it
/// serves after a wait for the answer.
pub fn text_of_asking(denial: &OperationError) -> Option<String> {
    let details = denial.denial_details();
    (!details.ask.is_empty()).then(|| format!("{denial}\n{}", approval_text(details)))
}

/// A denial that was decided, as opposed to an outage.
fn by_decision(outcome: &Outcome) -> Option<&OperationError> {
    match outcome {
        Outcome::Denied { error } if !error.code.is_infrastructure() => Some(error),
        _ => None,
    }
}

fn plain_text(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Succeeded { output: Value::String(text) } => text.clone(),
        Outcome::Succeeded { output } => output.to_string(),
        Outcome::Denied { error } | Outcome::Failed { error } => error.to_string(),
    }
}

fn refusal_text(error: &OperationError, reach: &Reach, may_escalate: bool) -> String {
    if let Some(text) = text_of_asking(error) {
        return text;
    }
    let mut lines = vec![error.to_string()];
    let DenialDetails { needs, rule, after, .. } = error.denial_details();
    let is_by_policy = error.code == ReasonCode::HostPolicyDenied;
    if is_by_policy {
        let by_rule = rule.map(|rule| format!(" by the rule {}", json!(rule))).unwrap_or_default();
        lines.push(format!(
            "It is refused{by_rule}. No grant can change that, so do not try another way."
        ));
        if !after.is_empty() {
            let way_back = "Tell your user, who can clear labels with `sharedos sessions clear`.";
            lines.push(way_back.to_owned());
        }
    } else if !needs.is_empty() {
        lines.push("Missing:".to_owned());
        for need in needs.iter().take(MAX_PLACES) {
            lines.push(place(&need.actions, &need.resource, need.scope.unwrap_or(Scope::Exact)));
        }
    }

    if let Reach::Computed { reach } = reach {
        let heading = if reach.is_empty() { "You hold no permissions." } else { "You may use:" };
        lines.push(heading.to_owned());
        for entry in reach.iter().take(MAX_PLACES) {
            let resource = format!("{}:{}", entry.namespace, entry.path);
            lines.push(place(&entry.actions, resource, entry.scope));
        }
    }

    if may_escalate && !is_by_policy {
        // Of a tool that is hidden, it must not say what would be needed.
        let form = json!([{ "resource": "NAMESPACE:/PATH", "actions": ["ACTION"] }]);
        let needs = if needs.is_empty() { form } else { json!(needs) };
        let arguments = json!({ "reason": "why you need it", "needs": needs });
        lines.push(format!(
            "To ask a person, call sharedos_escalate with {arguments}, \
             and try again once they have approved. To ask for this one call, give \
             \"call\": {{\"tool\": NAME, \"arguments\": ...}} in place of \"needs\". \
             Add \"wait\": 50 to wait for the answer."
        ));
    }
    lines.join("\n")
}

/// What an agent should do about a call that rules have asked about.
fn approval_text(details: DenialDetails) -> String {
    let rules: Vec<_> = details.ask.iter().map(|rule| format!("\"{rule}\"")).collect();
    let asked_by = format!("It is asked for by {}.", rules.join(" and "));
    let next = match details.request {
        None => "Tell your user, who can lift that for you, and do not try another way.".to_owned(),
        Some(Receipt { id, status: EscalationStatus::Rejected, reason, .. }) => {
            let why = reason.map(|reason| format!(": {reason:?}")).unwrap_or_default();
            format!("The request {id} was rejected{why}. Do not try another way.")
        }
        Some(Receipt { id, status: EscalationStatus::Pending, .. }) => format!(
            "The request {id} is pending. Tell your user, and send exactly the same call again \
             to wait for the answer."
        ),
        Some(Receipt { id, .. }) => {
            format!("The request {id} is no longer pending. Send exactly the same call again.")
        }
    };
    format!("{asked_by} {next}")
}

fn place(actions: &[Action], resource: impl Display, scope: Scope) -> String {
    let actions: Vec<_> = actions.iter().map(Action::as_str).collect();
    let below = if scope == Scope::Descendants { " and below" } else { "" };
    format!("- {} on {resource}{below}", actions.join(", "))
}
