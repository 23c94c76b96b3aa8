//! Talking to a model: the tool behind a name that it used, and the text of a result.

use std::fmt::Display;

use serde_json::{Value, json};
use sharedos_ports::{
    Action, OperationError, Outcome, Reach, ReasonCode, RuntimeInput, Scope, ToolName,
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
    let mut lines = vec![error.to_string()];
    let needs = error.needs();
    let is_by_policy = error.code == ReasonCode::HostPolicyDenied;
    if is_by_policy {
        let rule = error.details.as_ref().and_then(|details| details.get("rule"));
        let by_rule = rule.map(|rule| format!(" by the rule {rule}")).unwrap_or_default();
        lines.push(format!(
            "It is refused{by_rule}. No grant can change that, so do not try another way."
        ));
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
             and try again once they have approved."
        ));
    }
    lines.join("\n")
}

fn place(actions: &[Action], resource: impl Display, scope: Scope) -> String {
    let actions: Vec<_> = actions.iter().map(Action::as_str).collect();
    let below = if scope == Scope::Descendants { " and below" } else { "" };
    format!("- {} on {resource}{below}", actions.join(", "))
}
