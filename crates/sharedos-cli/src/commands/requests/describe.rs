//! A request in words.

use serde_json::json;
use sharedos_host::text::{list as joined, safe, safe_json, shell_word};
use sharedos_host::{Request, RequestReview, wording};
use sharedos_ports::FiledCall;

use crate::show::BOLD;

/// Who asks for what, on several lines.
pub(super) fn describe(RequestReview { request, labels, .. }: &RequestReview) -> String {
    let Request { identity: asker, escalation, .. } = request;
    let process = if escalation.from_process { "a process of " } else { "" };
    let mut who = format!("{process}{}", safe(&asker.actor));
    if asker.authority != asker.owner {
        who.push_str(&format!(" via {}", safe(&asker.authority)));
    }
    let mut lines = vec![format!(
        "{BOLD}{}{BOLD:#}  {who}, in session {}, for {}, at {}",
        wording::id(&escalation.id),
        shell_word(&asker.session),
        shell_word(&asker.purpose),
        wording::time(escalation.requested_at)
    )];
    lines.extend(escalation.call.iter().flat_map(describe_call));
    for capability in escalation.capabilities() {
        lines.push(format!("  asks     {}", wording::capability(capability)));
    }
    if let Some(offer) = &escalation.drafts {
        lines.push(format!("  drafts   in {}", shell_word(&offer.root)));
        lines.extend(
            offer.changes().map(|(action, path)| format!("  {action:<8} {}", shell_word(path))),
        );
    }
    if let Some(waiver) = &escalation.waiver {
        lines.push(format!("  rules    {}", joined(waiver.rules.iter().map(shell_word), ", ")));
    }
    for raised in labels {
        let (label, origin) = (shell_word(&raised.label), wording::origin(raised));
        lines.push(format!("  label    {label}, from {origin} at {}", wording::time(raised.at)));
    }
    if escalation.drafts.is_none() {
        lines.push(format!("  says     {}", safe(json!(escalation.reason))));
    }
    lines.join("\n")
}

fn describe_call(call: &FiledCall) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(tool) = &call.tool {
        lines.push(format!("  calls    {}", safe(tool)));
    }
    // Show it in full, since this is what is approved.
    if let Some(arguments) = &call.arguments {
        lines.push(format!("  with     {}", safe_json(&arguments.to_string())));
    }
    if let Some(amount) = call.amount {
        lines.push(format!("  amount   {amount}"));
    }
    lines
}
