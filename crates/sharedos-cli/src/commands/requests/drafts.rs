//! Showing and answering a request that offers drafts.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use rustix::process::getpgrp;
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use serde_json::json;
use sharedos_host::journal::Applied;
use sharedos_host::text::{list, safe};
use sharedos_host::{Host, Rejected, Request, RequestReview, Warning, wording};
use sharedos_ports::Receipt;

use super::describe::describe;
use super::keyboard::TIME_TO_SEE;
use crate::args::{Approve, Selectors, Undo};
use crate::commands::{diff, undo};
use crate::failure::{Result, Status, usage};
use crate::show;

pub(super) async fn approve(host: &Host, request: Request, options: Approve, json: bool) -> Result {
    let Approve { once, length, always, yes, paths, .. } = options;
    if once || always || length.is_some() {
        return Err(usage(
            "drafts are applied and grant nothing; leave out --once, --for and --always",
        ));
    }
    let from_root = |path: &PathBuf| host.path_from_root(path);
    let paths = paths.iter().map(from_root).collect::<std::result::Result<Vec<_>, _>>()?;
    if !yes && io::stdin().is_terminal() {
        note_review(&host.review(request.clone()).await?)?;
        let which = if paths.is_empty() { "these drafts" } else { "those that you named" };
        if !show::confirm(&format!("Apply {which}?")).await? {
            return Err(Status::Failed.saying("not applied; the request is still waiting"));
        }
    }
    let (applied, rest) = host.apply_drafts(&request, &paths).await?;
    if json {
        show::json(&json!({ "applied": applied, "request": rest }))?;
    } else {
        say!("{}", words_for_applied(host, &applied, rest.as_ref()));
    }
    match applied.left.is_empty() {
        true => Ok(()),
        false => Err(Status::Failed.saying("not all the drafts could be applied")),
    }
}

pub(super) async fn reject(host: &Host, request: &Request, reason: &str, json: bool) -> Result {
    let rejected = host.reject_drafts(request, reason).await?;
    show::warnings(&rejected.warnings);
    if json {
        show::json(&json!({ "rejected": request.escalation.id, "drafts": rejected }))?;
    } else {
        say!("{}", words_for_rejected(request, &rejected));
        if io::stdout().is_terminal() && can_ask() {
            offer_to_undo(host, &rejected).await;
        }
    }
    Ok(())
}

/// Each undo shows its plan and asks. The rejection stands whatever comes of that.
async fn offer_to_undo(host: &Host, rejected: &Rejected) {
    for entry in rejected.entries() {
        let selectors = Selectors { id: Some(entry.to_owned()), ..Selectors::default() };
        let options = Undo { selectors, dry_run: false, force: false, yes: false };
        if let Err(failure) = undo::run(host, options, false).await {
            failure.report();
            return;
        }
    }
}

/// Answers with a yes or a no, and says what came of that.
pub(super) async fn answer(
    host: &Host,
    request: &Request,
    is_yes: bool,
) -> sharedos_host::Result<String> {
    if is_yes {
        let (applied, rest) = host.apply_drafts(request, &[]).await?;
        return Ok(words_for_applied(host, &applied, rest.as_ref()));
    }
    let rejected = host.reject_drafts(request, "").await?;
    show::warnings(&rejected.warnings);
    Ok(words_for_rejected(request, &rejected))
}

/// Whether a person is there to be asked. A job in the background would be stopped if it read.
pub(in crate::commands) fn can_ask() -> bool {
    io::stderr().is_terminal() && tcgetpgrp(io::stdin()).is_ok_and(|group| group == getpgrp())
}

/// Shows `request` on the terminal that a confined program has just left, and takes an answer.
pub(in crate::commands) async fn ask(host: &Host, request: Request) -> Result {
    // The program may have left the text invisible.
    note!("{}", anstyle::Reset);
    note_review(&host.review(request.clone()).await?)?;
    // It can also make the terminal answer a query, with a `y` in it. So what has been typed until
    // now is dropped, and the answer is a whole line.
    tokio::time::sleep(TIME_TO_SEE).await;
    tcflush(io::stdin(), QueueSelector::IFlush).map_err(io::Error::from)?;
    let question = "Apply these drafts? [y] apply, [r] reject, or Enter to decide later";
    match show::ask(question).await?.as_str() {
        "y" | "yes" => note!("{}", answer(host, &request, true).await?),
        "r" | "reject" => note!("{}", answer(host, &request, false).await?),
        _ => note!("{}", wording::how_to_answer(&request.escalation.id)),
    }
    Ok(())
}

/// The patch comes first, so that the list of its files stays in sight.
fn note_review(review: &RequestReview) -> io::Result<()> {
    note!("{}{}", diff::patch_to_read(&review.drafts)?, describe(review));
    show::warnings(&review.warnings);
    Ok(())
}

fn words_for_applied(host: &Host, applied: &Applied, rest: Option<&Receipt>) -> String {
    let mut lines = vec![wording::applied(applied)];
    lines.extend(
        applied
            .left
            .iter()
            .map(|left| format!("Not applied: {}.", safe(Warning::from(left.clone())))),
    );
    lines.extend(host.require_trust().err().map(|trouble| format!("{}.", safe(trouble))));
    lines.extend(rest.map(words_for_the_rest));
    list(lines, "\n")
}

fn words_for_rejected(request: &Request, rejected: &Rejected) -> String {
    let mut lines = vec![format!("Rejected {}.", wording::id(&request.escalation.id))];
    lines.extend(wording::rejected(rejected));
    lines.extend(rejected.request.as_ref().map(words_for_the_rest));
    list(lines, "\n")
}

fn words_for_the_rest(request: &Receipt) -> String {
    format!("The session's other drafts are now the request {}.", wording::id(&request.id))
}
