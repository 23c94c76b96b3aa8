//! A request in words.

use serde_json::json;
use sharedos_host::text::{list as joined, safe, safe_json, shell_word};
use sharedos_host::{Push, PushedRef, Request, RequestReview, wording};
use sharedos_ports::FiledCall;

use crate::show::BOLD;

/// Who asks for what, on several lines.
pub(super) fn describe(RequestReview { request, labels, .. }: &RequestReview) -> String {
    let Request { identity: asker, escalation, .. } = request;
    let is_a_process = escalation.from_process || escalation.command.is_some();
    let process = if is_a_process { "a process of " } else { "" };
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
    lines.extend(wording::command(request).map(|line| format!("  command  {}", safe(line))));
    for access in &escalation.tried {
        lines.push(format!("  tried    {}", wording::capability(access)));
    }
    match Push::of(escalation) {
        Some(push) => lines.extend(describe_push(&push)),
        None => lines.extend(escalation.call.iter().flat_map(describe_call)),
    }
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

fn describe_push(Push { remote, url, refs, .. }: &Push) -> Vec<String> {
    let mut lines = vec![format!("  to       {}, at {}", safe(remote), safe(url))];
    for PushedRef { name, action, old, new, commits, dropped, is_cut, .. } in refs {
        let [old, new] = [old, new].map(|id| safe(id.as_deref().unwrap_or("nothing")));
        lines.push(format!("  {:<8} {}, from {old:.12} to {new:.12}", safe(action), safe(name)));
        for (word, commits) in [("adds", commits), ("drops", dropped)] {
            for (id, rest) in commits.iter().filter_map(|line| line.split_once(' ')) {
                lines.push(format!("    {word:<6} {:.12} {}", safe(id), safe(rest)));
            }
        }
        if *is_cut {
            lines.push(format!("    It is too long to show in full. The project's copy, which the agent can change, is \
                 shown by `git --no-replace-objects log -p --text {new}`."));
        }
    }
    lines
}

/// The patch of the push that `request` is for, which is safe to print.
pub(super) fn patch_of_push(request: &Request) -> String {
    let refs = Push::of(&request.escalation).map(|push| push.refs).unwrap_or_default();
    let headed = |it: &PushedRef| format!("=== {}\n{}", it.name, it.diff);
    let patches: Vec<_> = refs.iter().filter(|it| !it.diff.is_empty()).map(headed).collect();
    let lines = patches.iter().flat_map(|patch| patch.lines());
    lines.map(|line| safe(line.replace('\t', "    ")) + "\n").collect()
}
