//! The page of requests, and the answers to them.

mod answers;
mod call;
mod lines;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::response::{Redirect, Response};
use axum::routing::{MethodRouter, get};
use maud::{Markup, html};
use parking_lot::Mutex;
use sharedos_host::input::parse_duration;
use sharedos_host::text::{list as joined, no_backticks};
use sharedos_host::{Approval, Host, Issued, Request, RequestReview, Result, Warning, wording};
use sharedos_ports::{Amount, Digest, Timestamp};

use self::answers::answers;
use self::call::Call;
use self::lines::lines;
use super::drafts::Diffs;
use super::fields::Fields;
use super::page::{Context, Done, Shared, empty, stale_at, warnings};
use super::text::{code, label, text, time};

const WAITING_IS_RECHECKED: Duration = Duration::from_secs(3);
const MAX_SHOWN: usize = 20;

/// The diffs of the cards that were shown last, by their fingerprints. An open page keeps the cards
/// that it has, so a refresh need not compare their files again.
type LastDiffs = Arc<Mutex<HashMap<Digest, Arc<Diffs>>>>;

pub(super) fn route() -> MethodRouter<Arc<Shared>> {
    get(list).layer(Extension(LastDiffs::default()))
}

async fn list(
    State(shared): Context,
    Extension(last): Extension<LastDiffs>,
    asked: Fields,
) -> Response {
    if !asked.is_refresh {
        last.lock().clear();
    }
    shared.page("requests", &asked, waiting(&shared.host, &last).await).await
}

async fn waiting(host: &Host, last: &LastDiffs) -> Result<Markup> {
    let requests = host.requests().await?;
    let more = requests.len().saturating_sub(MAX_SHOWN);
    let (mut cards, mut shown) = (Vec::new(), HashMap::new());
    for request in requests.into_iter().take(MAX_SHOWN) {
        let is_awaited = host.is_awaited(&request).await?;
        let review = host.review(request).await?;
        let fingerprint = review.fingerprint();
        let known = last.lock().get(&fingerprint).cloned();
        let diffs = match known {
            Some(diffs) => diffs,
            None => Arc::new(Diffs::of(&review).await?),
        };
        cards.push(card(&review, &diffs, is_awaited));
        // Drafts that could not be read are tried again.
        shown.extend((!review.drafts.is_empty()).then_some((fingerprint, diffs)));
    }
    *last.lock() = shown;
    Ok(html! {
        div.heading {
            h1 { "Requests" }
            p.keys { kbd { "j" } kbd { "k" } " choose a request, and the key on a button presses it" }
        }
        div #requests aria-live="polite" { @for card in &cards { (card) } }
        div #rest data-live {
            @if cards.is_empty() {
                (empty("No request is waiting.", html! {
                    "One appears here as soon as an agent asks, or a rule asks for it. An agent may ask once it holds "
                    code { "request" } " on " code { "sharedos:/escalation" } "."
                }))
            } @else if more > 0 {
                p.faint { (more) " more will follow as you answer these." }
            }
        }
    })
}

fn card(review: &RequestReview, diffs: &Diffs, is_awaited: Option<bool>) -> Markup {
    let Request { identity: asker, escalation, .. } = &review.request;
    let call = escalation.call.as_ref();
    let (shown, id) = (Call::of(escalation), review.fingerprint().to_string());
    html! {
        article.card id={ "request-" (id) } tabindex="0" {
            div.title {
                h2 {
                    @if escalation.from_process || escalation.command.is_some() { "A process of " }
                    (text(&asker.actor))
                    @match call.and_then(|call| call.tool.as_ref()) {
                        _ if matches!(shown, Some(Call::Push(_))) => span.faint { " wants to push" },
                        _ if matches!(shown, Some(Call::Http(_))) => span.faint { " wants to send a request" },
                        Some(tool) => { span.faint { " wants to call " } (code(tool)) }
                        None if escalation.drafts.is_some() => span.faint { " offers changes to protected files" },
                        None => span.faint { " asks for more" },
                    }
                }
                p.faint { (code(wording::id(&escalation.id))) " · " (time(escalation.requested_at)) }
            }
            dl {
                @if let Some(command) = wording::command(&review.request) {
                    dt { "Command" } dd { (lines("command", &command)) }
                }
                @if !escalation.tried.is_empty() {
                    dt { "First tried" }
                    @for access in &escalation.tried { dd { (code(wording::capability(access))) } }
                }
                @if let Some(shown) = &shown { (shown.rows()) }
                @if let Some(amount) = call.and_then(|call| call.amount) {
                    dt { "Amount" } dd { b { (text(amount)) } }
                }
                @if !escalation.capabilities().is_empty() {
                    dt { "Asks for" }
                    @for capability in escalation.capabilities() { dd { (code(wording::capability(capability))) } }
                }
                (diffs.rows(review))
                @if let Some(waiver) = &escalation.waiver {
                    dt { "Rule that asks" } dd { (code(joined(&waiver.rules, ", "))) }
                }
                dt { "Asked in session" }
                dd {
                    (code(&asker.session)) span.faint { " for the purpose " } (code(&asker.purpose))
                    @if asker.authority != asker.owner { span.faint { " via " } (code(&asker.authority)) }
                }
                @for raised in &review.labels {
                    dd { (label(raised)) }
                }
                // A process says nothing, and the kernel's words for it repeat the rows above.
                @if escalation.drafts.is_none() && escalation.command.is_none() {
                    dt { "It says" } dd { (lines("said", &escalation.reason)) }
                }
            }
            div id={ "warnings-" (id) } data-live { (warnings(&review.warnings)) }
            @if let Some(words) = wording::waiting(&review.request, is_awaited) {
                div id={ "waiting-" (id) } data-live {
                    p.faint.live[is_awaited == Some(true)] { (words) }
                    // No event tells when an agent stops waiting, or starts again.
                    (stale_at(Timestamp::now().saturating_add(WAITING_IS_RECHECKED)))
                }
            }
            (answers(review, diffs.is_whole))
            p.notice.answered { "This has been answered elsewhere, or has grown into a new request." }
        }
    }
}

pub(super) async fn approve(State(shared): Context, form: Fields) -> Redirect {
    let host = &shared.host;
    let act = async {
        let request = host.request_as_shown(&form.required("shown")?).await?;
        if request.escalation.drafts.is_some() {
            let (applied, _) = host.apply_drafts(&request, &[]).await?;
            let words = wording::applied(&applied);
            return Ok(Done(words, applied.left.into_iter().map(Warning::from).collect()));
        }
        let approval = match (form.read("for", parse_duration)?, form.optional::<Amount>("amount")?)
        {
            (Some(length), Some(amount)) => Approval::UpTo(amount, length),
            (Some(length), None) => Approval::For(length),
            (None, _) if form.has("always") => Approval::Always,
            (None, _) => Approval::Once,
        };
        let Issued { grant, mut warnings, .. } = host.approve_exactly(&request, approval).await?;
        // The card has shown the others.
        warnings.retain(|warning| matches!(warning, Warning::NotAwaited));
        let (allows, bounds) = (wording::capabilities(&grant), wording::bounds(&grant));
        let sessions = if grant.constraints.session.is_none() { ", in every session" } else { "" };
        let words = format!("Approved for {}: {allows}, {bounds}{sessions}.", grant.subject);
        Ok(Done(no_backticks(words), warnings))
    };
    shared.after(act.await, "requests")
}

pub(super) async fn reject(State(shared): Context, form: Fields) -> Redirect {
    let host = &shared.host;
    let act = async {
        let request = host.request_as_shown(&form.required("shown")?).await?;
        let words = format!("Rejected the request of {}.", request.identity.actor);
        if request.escalation.drafts.is_some() {
            let rejected = host.reject_drafts(&request, form.text("reason")).await?;
            let words = joined([words].into_iter().chain(wording::rejected(&rejected)), " ");
            return Ok(Done(words, rejected.warnings));
        }
        host.reject_exactly(&request, form.text("reason")).await?;
        let reach = no_backticks(wording::reach_of_rejection(&request));
        Ok(Done(format!("{words} {reach}"), Vec::new()))
    };
    shared.after(act.await, "requests")
}
