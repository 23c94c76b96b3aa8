//! The plan to take an entry back, and carrying it out.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::{Redirect, Response};
use axum::routing::{MethodRouter, get};
use maud::{Markup, html};
use sharedos_host::journal::{UndoPlan, Undone};
use sharedos_host::text::{list, shell_word};
use sharedos_host::wording::{self, Line};
use sharedos_host::{Error, ErrorKind, Host, LogEntry, Result, digest_of_plan, yields_to_force};
use sharedos_ports::Digest;
use tokio::sync::Mutex;

use super::changes::{lines, selection};
use super::entry::link;
use super::fields::{Fields, hidden};
use super::page::{Context, Done, Shared, command};
use super::text::{code, text, time};

const LINES_OF_A_LIST: usize = 200;

/// The plan that was carried out last, and how that went. It is locked while an undo runs.
type LastUndo = Arc<Mutex<Option<(Digest, Undone)>>>;

pub(super) fn route() -> MethodRouter<Arc<Shared>> {
    get(show).post(carry_out).layer(Extension(LastUndo::default()))
}

async fn plan(host: &Host, asked: &Fields) -> Result<(LogEntry, UndoPlan)> {
    let entry = host.log_entry(asked.required("sequence")?).await?;
    let entry = entry.ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no such entry"))?;
    let plan = host.plan_undo(&selection(&entry)?, asked.has("force")).await?;
    Ok((entry, plan))
}

async fn show(State(shared): Context, asked: Fields) -> Response {
    // The plan must not change under its reader, so a refresh has nothing to bring.
    let body = if asked.is_refresh { Ok(html! {}) } else { body(&shared.host, &asked).await };
    shared.page("activity", &asked, body).await
}

async fn body(host: &Host, asked: &Fields) -> Result<Markup> {
    let (entry, plan) = plan(host, asked).await?;
    let is_forced = asked.has("force");
    let force: &[_] = if is_forced { &[("force", "1")] } else { &[] };
    let id = list(entry.id.iter().map(shell_word), "");
    let whole = format!("undo {id} --dry-run{}", if is_forced { " --force" } else { "" });
    Ok(html! {
        div.heading {
            h1 { "Undo entry " (entry.sequence) }
            a href=(link(asked, "entry", &[])) { "Back to the entry" }
        }
        p { (code(wording::what(&entry))) span.faint { " by " (text(wording::who(&entry))) " at " (time(entry.at)) } }
        @if is_forced {
            p.notice.warn {
                "This also takes back what you or others have changed in these files since. "
                a href=(link(asked, "undo", &[])) { "Keep the later changes" }
            }
        }
        (lines(&wording::undo_plan(&plan, LINES_OF_A_LIST)))
        @if plan.restores.len().max(plan.left.len()) > LINES_OF_A_LIST {
            p.faint { (command(host, &whole)) " prints the whole plan." }
        }
        @if !is_forced && yields_to_force(&plan.left) {
            p { a href=(link(asked, "undo", &[("force", "1")])) { "Plan to restore what stays too, over the later changes" } }
        }
        @if plan.is_empty() {
            p.faint { "There is nothing to undo." }
        } @else {
            form.inline method="post" action="undo" {
                (hidden("shown", digest_of_plan(&plan)))
                (hidden("back", link(asked, "", force).trim_start_matches('?')))
                button.primary { @if is_forced { "Undo this, over the later changes" } @else { "Undo this" } }
                a href=(link(asked, "entry", &[])) { "Cancel" }
            }
        }
    })
}

async fn carry_out(
    State(shared): Context,
    Extension(last): Extension<LastUndo>,
    form: Fields,
) -> Redirect {
    let asked = form.back();
    let (entry, plan) = (link(&asked, "entry", &[]), asked.link_to("undo"));
    // A task of its own, since a browser that leaves must not stop an undo halfway.
    let task = Arc::clone(&shared);
    let act = tokio::spawn(async move { undo_if_shown(&task.host, &last, &form).await });
    let act = act.await.map_err(Error::failed).flatten();
    let page = if act.is_ok() { entry } else { plan };
    shared.after(act, &page)
}

async fn undo_if_shown(host: &Host, last: &LastUndo, form: &Fields) -> Result<Done> {
    let shown: Digest = form.required("shown")?;
    let mut last = last.lock().await;
    let (_, plan) = plan(host, &form.back()).await?;
    if digest_of_plan(&plan) == shown && !plan.is_empty() {
        // Were this to fail, an earlier undo of the same plan must not speak for it.
        *last = None;
        *last = Some((shown, host.undo(plan, |_| ()).await?));
    }
    match &*last {
        // The second click of a double click is told how the first went.
        Some((done, undone)) if *done == shown => report(undone),
        _ => Err(Error::invalid(
            "the files have changed since the plan was shown, so nothing was undone; read the new plan",
        )),
    }
}

/// What was not restored is left to the new plan, which a failure leads to.
fn report(undone: &Undone) -> Result<Done> {
    let remarks = wording::undone(undone, 0).into_iter().filter_map(|line| match line {
        Line::Remark(remark) => Some(remark),
        _ => None,
    });
    let remarks = list(remarks, " ");
    match wording::undo_failure(undone) {
        Some(failure) => Err(Error::failed(format!("{failure}. {remarks}"))),
        None => Ok(Done(remarks, Vec::new())),
    }
}
