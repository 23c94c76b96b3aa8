//! `sharedos requests`, `approve` and `reject`.

use std::io::{self, IsTerminal};

use serde_json::json;
use sharedos_host::text::{list as joined, safe, safe_json, shell_word};
use sharedos_host::{Approval, Host, Request, default_approval};
use sharedos_ports::{Amount, FiledCall, RaisedLabel};

use super::grants::show_issued;
use crate::args::Approve;
use crate::failure::{Result, Status};
use crate::show::{self, BOLD};

pub(super) async fn list(host: &Host, json: bool) -> Result {
    let requests = host.requests().await?;
    if json {
        return list_as_json(host, &requests).await;
    }
    if requests.is_empty() {
        say!("No request is waiting.");
    }
    for (index, request) in requests.iter().enumerate() {
        if index > 0 {
            say!("");
        }
        say!("{}", describe(request, &labels_behind(host, request).await?));
        for warning in host.request_warnings(request).await? {
            say!("  warning  {}", safe(warning));
        }
        for (label, command) in answers(host, request) {
            say!("  {label:<8} {command}");
        }
    }
    Ok(())
}

async fn list_as_json(host: &Host, requests: &[Request]) -> Result {
    let mut listed = Vec::new();
    for request in requests {
        let warnings = host.request_warnings(request).await?;
        let warnings: Vec<_> = warnings.iter().map(ToString::to_string).collect();
        let commands = answers(host, request).into_iter().map(|(_, command)| command);
        let labels = labels_behind(host, request).await?;
        let mut entry = json!(request);
        if let Some(fields) = entry.as_object_mut() {
            fields.insert("labels".to_owned(), json!(labels));
            fields.insert("warnings".to_owned(), json!(warnings));
            fields.insert("commands".to_owned(), commands.collect());
        }
        listed.push(entry);
    }
    Ok(show::json(&listed)?)
}

/// What the asking session has been shown, which may be where the request really comes from.
async fn labels_behind(host: &Host, request: &Request) -> Result<Vec<RaisedLabel>> {
    Ok(host.session_labels(&request.identity.actor, &request.identity.session).await?)
}

/// Who asks for what, on several lines.
fn describe(request: &Request, labels: &[RaisedLabel]) -> String {
    let Request { identity: asker, escalation, .. } = request;
    let process = if escalation.from_process { "a process of " } else { "" };
    let mut who = format!("{process}{}", safe(&asker.actor));
    if asker.authority != asker.owner {
        who.push_str(&format!(" via {}", safe(&asker.authority)));
    }
    let mut lines = vec![format!(
        "{BOLD}{}{BOLD:#}  {who}, in session {}, for {}, at {}",
        show::id(&escalation.id),
        shell_word(&asker.session),
        shell_word(&asker.purpose),
        show::time(escalation.requested_at)
    )];
    lines.extend(escalation.call.iter().flat_map(describe_call));
    for capability in escalation.capabilities() {
        lines.push(format!("  asks     {}", show::capability(capability)));
    }
    if let Some(waiver) = &escalation.waiver {
        lines.push(format!("  rules    {}", joined(waiver.rules.iter().map(shell_word), ", ")));
    }
    for raised in labels {
        let (label, origin) = (shell_word(&raised.label), show::origin(raised));
        lines.push(format!("  label    {label}, from {origin} at {}", show::time(raised.at)));
    }
    lines.push(format!("  says     {}", safe(json!(escalation.reason))));
    lines.join("\n")
}

fn describe_call(call: &FiledCall) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(tool) = &call.tool {
        lines.push(format!("  calls    {}", safe(tool)));
    }
    // Whole, since this is what is approved.
    if let Some(arguments) = &call.arguments {
        lines.push(format!("  with     {}", safe_json(&arguments.to_string())));
    }
    if let Some(amount) = call.amount {
        lines.push(format!("  amount   {amount}"));
    }
    lines
}

/// Each command that can answer a request, after a word for what it does.
fn answers(host: &Host, request: &Request) -> Vec<(&'static str, String)> {
    let escalation = &request.escalation;
    let id = shell_word(show::id(&escalation.id));
    let approve = format!("sharedos approve {id}");
    let mut answers = Vec::new();
    if host.needs_an_amount(request) {
        answers.push(("an hour", format!("{approve} --for 1h --amount AMOUNT")));
    } else if !escalation.capabilities().is_empty() {
        if !escalation.from_process {
            answers.push(("once", approve.clone()));
        }
        match escalation.call.as_ref().and_then(|call| call.amount) {
            None => answers.push(("an hour", format!("{approve} --for 1h"))),
            Some(Amount::UNKNOWN) => {}
            Some(amount) => {
                answers.push(("an hour", format!("{approve} --for 1h --amount {amount}")))
            }
        }
        if escalation.is_for_a_host() {
            answers.push(("always", format!("{approve} --always")));
        }
    }
    answers.push(("no", format!("sharedos reject {id}")));
    answers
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
        note!("{}", describe(&request, &labels_behind(host, &request).await?));
    }
    show::warnings(&warnings);
    if must_confirm && !show::confirm("Approve it all the same?").await? {
        return Err(Status::Failed.saying("not approved; the request is still waiting"));
    }

    // By its whole id, so that what is granted is what was warned of.
    let mut issued = host.approve(request.escalation.id.as_str(), approval).await?;
    issued.warnings.clear();
    show_issued(&issued, json)
}

pub(super) async fn reject(host: &Host, id: &str, reason: Option<&str>, json: bool) -> Result {
    let request = host.reject_because(id, reason.unwrap_or_default()).await?;
    if json {
        show::json(&json!({ "rejected": request.escalation.id }))?;
    } else {
        say!("Rejected {}.", show::id(&request.escalation.id));
    }
    Ok(())
}
