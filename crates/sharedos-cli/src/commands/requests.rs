//! `sharedos requests`, `approve` and `reject`.

mod follow;
mod keyboard;

use std::io::{self, IsTerminal};

use serde_json::json;
use sharedos_host::text::{list as joined, safe, safe_json, shell_word};
use sharedos_host::{Approval, Host, Request, RequestReview, Warning, default_approval, wording};
use sharedos_ports::FiledCall;

pub(super) use self::follow::follow;
use super::grants::show_issued;
use crate::args::Approve;
use crate::failure::{Result, Status};
use crate::show::{self, BOLD};

pub(super) async fn list(host: &Host, json: bool) -> Result {
    let mut reviews = Vec::new();
    for request in host.requests().await? {
        reviews.push(host.review(request).await?);
    }
    if json {
        return Ok(show::json(&reviews)?);
    }
    if reviews.is_empty() {
        say!("No request is waiting.");
    }
    for (index, review) in reviews.iter().enumerate() {
        if index > 0 {
            say!("");
        }
        show_review(review)?;
        show_commands(review)?;
    }
    Ok(())
}

fn show_review(review: &RequestReview) -> io::Result<()> {
    say!("{}", describe(review));
    show_warnings(&review.warnings)
}

fn show_warnings(warnings: &[Warning]) -> io::Result<()> {
    for warning in warnings {
        say!("  warning  {}", safe(warning));
    }
    Ok(())
}

fn show_commands(review: &RequestReview) -> io::Result<()> {
    for (label, command) in review.commands() {
        say!("  {label:<8} {command}");
    }
    Ok(())
}

/// Who asks for what, on several lines.
fn describe(RequestReview { request, labels, .. }: &RequestReview) -> String {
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
    if let Some(waiver) = &escalation.waiver {
        lines.push(format!("  rules    {}", joined(waiver.rules.iter().map(shell_word), ", ")));
    }
    for raised in labels {
        let (label, origin) = (shell_word(&raised.label), wording::origin(raised));
        lines.push(format!("  label    {label}, from {origin} at {}", wording::time(raised.at)));
    }
    lines.push(format!("  says     {}", safe(json!(escalation.reason))));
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

pub(super) async fn approve(host: &Host, options: Approve, json: bool) -> Result {
    let request = host.request(&options.id).await?;
    let approval = match (options.length, options.amount) {
        (Some(length), Some(amount)) => Approval::UpTo(amount, length),
        (Some(length), None) => Approval::For(length),
        _ if options.always => Approval::Always,
        _ if options.once => Approval::Once,
        _ => default_approval(&request),
    };

    let warnings = host.approval_warnings(&request, approval).await?;
    let must_confirm = !warnings.is_empty() && !options.yes && io::stdin().is_terminal();
    if must_confirm {
        note!("{}", describe(&host.review(request.clone()).await?));
    }
    show::warnings(&warnings);
    if must_confirm && !show::confirm("Approve it all the same?").await? {
        return Err(Status::Failed.saying("not approved; the request is still waiting"));
    }

    let mut issued = host.approve_exactly(&request, approval).await?;
    issued.warnings.clear();
    show_issued(&issued, json)
}

pub(super) async fn reject(host: &Host, id: &str, reason: Option<&str>, json: bool) -> Result {
    let request = host.reject_because(id, reason.unwrap_or_default()).await?;
    if json {
        show::json(&json!({ "rejected": request.escalation.id }))?;
    } else {
        say!("Rejected {}.", wording::id(&request.escalation.id));
    }
    Ok(())
}
