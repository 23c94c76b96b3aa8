//! `sharedos requests`, `approve` and `reject`.

mod describe;
pub(super) mod drafts;
mod follow;
mod keyboard;

use std::io::{self, IsTerminal};

use serde_json::json;
use sharedos_host::text::safe;
use sharedos_host::{
    Approval, Host, OfferedAnswer, Request, RequestReview, Warning, default_approval, wording,
};

use self::describe::{describe, patch_of_push};
pub(super) use self::follow::follow;
use super::diff;
use super::grants::show_issued;
use crate::args::Approve;
use crate::failure::{Result, Status, usage};
use crate::show;

/// A list of requests shows no more of one patch.
const LINES_OF_A_PATCH: usize = 200;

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
        show_review(review, LINES_OF_A_PATCH)?;
        show_waiting(host, review).await?;
        show_commands(review)?;
    }
    Ok(())
}

fn show_review(review: &RequestReview, lines_of_a_patch: usize) -> io::Result<()> {
    say!("{}", describe(review));
    let patch = diff::patch_to_read(&review.drafts)?;
    let mut lines = patch.lines();
    for line in lines.by_ref().take(lines_of_a_patch) {
        say!("    {line}");
    }
    if let more @ 1.. = lines.count() {
        say!("  and {more} more lines, which `sharedos diff --drafts` shows");
    }
    // It has a cap of its own, and no other command shows it.
    for line in patch_of_push(&review.request).lines() {
        say!("    {line}");
    }
    show_warnings(&review.warnings)
}

fn show_warnings(warnings: &[Warning]) -> io::Result<()> {
    for warning in warnings {
        say!("  warning  {}", safe(warning));
    }
    Ok(())
}

fn show_commands(review: &RequestReview) -> io::Result<()> {
    for OfferedAnswer { label, command, reach, .. } in review.answers() {
        say!("  {label:<8} {command}\n           {}", safe(reach));
    }
    Ok(())
}

async fn show_waiting(host: &Host, RequestReview { request, .. }: &RequestReview) -> Result {
    if let Some(words) = wording::waiting(request, host.is_awaited(request).await?) {
        say!("  note     {words}");
    }
    Ok(())
}

fn show_rejected(request: &Request) -> io::Result<()> {
    let reach = safe(wording::reach_of_rejection(request));
    say!("Rejected {}. {reach}", wording::id(&request.escalation.id));
    Ok(())
}

pub(super) async fn approve(host: &Host, options: Approve, json: bool) -> Result {
    let request = host.request(&options.id).await?;
    if request.escalation.drafts.is_some() {
        return drafts::approve(host, request, options, json).await;
    }
    if !options.paths.is_empty() {
        return Err(usage(
            "this request offers no drafts, so it is approved whole; leave out the paths",
        ));
    }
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
    issued.warnings.retain(|warning| matches!(warning, Warning::NotAwaited));
    show_issued(&issued, json)
}

pub(super) async fn reject(host: &Host, id: &str, reason: Option<&str>, json: bool) -> Result {
    let (request, reason) = (host.request(id).await?, reason.unwrap_or_default());
    if request.escalation.drafts.is_some() {
        return drafts::reject(host, &request, reason, json).await;
    }
    host.reject_exactly(&request, reason).await?;
    if json {
        show::json(&json!({ "rejected": request.escalation.id }))?;
    } else {
        show_rejected(&request)?;
    }
    Ok(())
}
