//! The page of requests, and the answers to them.

use axum::extract::State;
use axum::response::{Redirect, Response};
use maud::{Markup, html};
use serde_json::Value;
use sharedos_host::input::parse_duration;
use sharedos_host::text::list as joined;
use sharedos_host::{Approval, Host, Request, RequestReview, Result, Warning, wording};
use sharedos_ports::Amount;
use sharedos_ports::limits::MAX_REASON_CHARS;

use super::drafts;
use super::fields::{Fields, hidden};
use super::page::{Context, Done, empty, warnings};
use super::text::{code, label, text, time};

const MAX_SHOWN: usize = 20;
const LENGTHS: [(&str, &str); 5] =
    [("1h", "1 hour"), ("15m", "15 minutes"), ("8h", "8 hours"), ("1d", "1 day"), ("7d", "7 days")];

pub(super) async fn list(State(shared): Context, asked: Fields) -> Response {
    shared.page("requests", &asked, waiting(&shared.host).await).await
}

async fn waiting(host: &Host) -> Result<Markup> {
    let requests = host.requests().await?;
    let more = requests.len().saturating_sub(MAX_SHOWN);
    let mut reviews = Vec::new();
    for request in requests.into_iter().take(MAX_SHOWN) {
        reviews.push(host.review(request).await?);
    }
    Ok(html! {
        div.heading {
            h1 { "Requests" }
            p.keys { kbd { "j" } kbd { "k" } " choose a request, and the key on a button presses it" }
        }
        div #requests aria-live="polite" { @for review in &reviews { (card(review)) } }
        div #rest data-live {
            @if reviews.is_empty() {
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

fn card(review: &RequestReview) -> Markup {
    let Request { identity: asker, escalation, .. } = &review.request;
    let call = escalation.call.as_ref();
    let contents = drafts::contents(review);
    html! {
        article.card id={ "request-" (review.fingerprint().to_string()) } tabindex="0" {
            div.title {
                h2 {
                    @if escalation.from_process { "A process of " }
                    (text(&asker.actor))
                    @match call.and_then(|call| call.tool.as_ref()) {
                        Some(tool) => { span.faint { " wants to call " } (code(tool)) }
                        None if escalation.drafts.is_some() => span.faint { " offers changes to protected files" },
                        None => span.faint { " asks for more" },
                    }
                }
                p.faint { (code(wording::id(&escalation.id))) " · " (time(escalation.requested_at)) }
            }
            dl {
                @if let Some(given) = call.and_then(|call| call.arguments.as_ref()) {
                    dt { "Arguments" } dd { (arguments(given)) }
                }
                @if let Some(amount) = call.and_then(|call| call.amount) {
                    dt { "Amount" } dd { b { (text(amount)) } }
                }
                @if !escalation.capabilities().is_empty() {
                    dt { "Resources" }
                    @for capability in escalation.capabilities() { dd { (code(wording::capability(capability))) } }
                }
                (drafts::rows(review, contents.as_ref()))
                @if let Some(waiver) = &escalation.waiver {
                    dt { "Rule that asks" } dd { (code(joined(&waiver.rules, ", "))) }
                }
                dt { "Session" }
                dd {
                    (code(&asker.session)) span.faint { " for the purpose " } (code(&asker.purpose))
                    @if asker.authority != asker.owner { span.faint { " via " } (code(&asker.authority)) }
                }
                @for raised in &review.labels {
                    dd { (label(raised)) }
                }
                @if escalation.drafts.is_none() {
                    dt { "It says" } dd { q { (text(&escalation.reason)) } }
                }
            }
            (warnings(&review.warnings))
            (answers(review, contents.is_some()))
            p.notice.answered { "This has been answered elsewhere, or has grown into a new request." }
        }
    }
}

/// Whole, since this is what is approved. A string is shown as its lines, and all else as JSON.
fn arguments(given: &Value) -> Markup {
    let Some(named) = given.as_object().filter(|named| !named.is_empty()) else {
        return code(given);
    };
    html! {
        dl.arguments {
            @for (name, value) in named {
                dt { (code(name.escape_debug())) }
                @match value {
                    Value::String(lines) => dd { code.string { (text(lines)) } },
                    other => dd { (code(format_args!("{other:#}"))) },
                }
            }
        }
    }
}

fn answers(review: &RequestReview, shows_drafts: bool) -> Markup {
    let shown = hidden("shown", review.fingerprint());
    let offers = |approval| review.approvals.contains(&approval);
    let amount = review.approvals.iter().find_map(|approval| match approval {
        Approval::UpTo(amount, _) => Some(amount.to_string()),
        _ => None,
    });
    let has_amount = amount.is_some() || review.needs_an_amount;
    let is_for_a_while =
        has_amount || review.approvals.iter().any(|it| matches!(it, Approval::For(_)));
    html! {
        @if is_for_a_while {
            @for warning in &review.wider_warnings {
                p.notice.warn { "If you approve it for a while, " (text(warning)) "." }
            }
        }
        div.answers {
            @if shows_drafts {
                form method="post" action="approve" { (shown) (button("primary", 'y', "Apply")) }
            }
            @if offers(Approval::Once) {
                form method="post" action="approve" { (shown) (button("primary", 'y', "Approve once")) }
            }
            @if is_for_a_while {
                form.joined method="post" action="approve" {
                    (shown) (button("", 'h', "Approve for"))
                    select name="for" aria-label="For how long" {
                        @for (length, words) in LENGTHS { option value=(length) { (words) } }
                    }
                    @if has_amount {
                        input.short name="amount" value=[amount] required inputmode="decimal"
                            aria-label="Up to this amount in all" placeholder="Up to";
                    }
                }
            }
            @if offers(Approval::Always) {
                form method="post" action="approve" { (shown) (hidden("always", true)) (button("", 'a', "Always")) }
            }
            form.joined.reject method="post" action="reject" {
                (shown)
                input name="reason" maxlength=(MAX_REASON_CHARS) autocomplete="off" data-key="r"
                    aria-keyshortcuts="r" aria-label="Reason" placeholder="Reason for the agent (r)";
                (button("danger", 'n', "Reject"))
            }
        }
    }
}

fn button(class: &str, key: char, words: &str) -> Markup {
    html! {
        button class=(class) data-key=(key) aria-keyshortcuts=(key) { (words) kbd aria-hidden="true" { (key) } }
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
        let grant = host.approve_exactly(&request, approval).await?.grant;
        let (allows, bounds) = (wording::capabilities(&grant), wording::bounds(&grant));
        Ok(Done(format!("Approved for {}: {allows}, {bounds}.", grant.subject), Vec::new()))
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
        Ok(Done(words, Vec::new()))
    };
    shared.after(act.await, "requests")
}
