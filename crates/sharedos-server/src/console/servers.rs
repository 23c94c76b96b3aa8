//! The state of each server, and the labels of each session.

use axum::extract::State;
use axum::response::{Redirect, Response};
use maud::{Markup, html};
use sharedos_host::{Result, Session};
use sharedos_mcp::{ServerStatus, Withheld};
use sharedos_ports::{Address, Id};

use super::fields::{Fields, hidden};
use super::page::{Context, Done, Shared, confirmed, empty, loading, problem, table, warnings};
use super::slow::Slow;
use super::text::{code, label, text, time};

const CLEARING: &str = "Its labels go, and so does all in its home in the sandbox, with any login. \
    Stop the agent first, and then start it on a new conversation.";

pub(super) async fn list(State(shared): Context, asked: Fields) -> Response {
    shared.page("servers", &asked, servers_and_sessions(&shared).await).await
}

async fn servers_and_sessions(shared: &Shared) -> Result<Markup> {
    let sessions = shared.host.sessions(None).await?;
    if shared.host.project().is_embedded() {
        return Ok(sessions_of_an_embedder(&sessions));
    }
    let without_grants = shared.host.servers_without_grants().await?;
    Ok(html! {
        h1 { "Servers and sessions" }
        h2 { "Servers" }
        div #servers data-live { (servers(shared)) (warnings(&without_grants)) }
        h2 { "Sessions with labels" }
        div #sessions data-live {
            @if sessions.is_empty() {
                (empty("No session has a label.", html! {
                    "A " code { "[[label]]" } " in the configuration marks a session once it has been shown something."
                }))
            } @else {
                (table(&["Actor", "Session", "Labels", "Act"], html! { @for it in &sessions { (session(it, true)) } }))
            }
        }
    })
}

/// An embedder starts its own servers, and only it can empty a session's home.
fn sessions_of_an_embedder(sessions: &[Session]) -> Markup {
    html! {
        h1 { "Sessions with labels" }
        div #sessions data-live {
            @if sessions.is_empty() {
                (empty("No session has a label.", html! {
                    "The program that keeps this store can mark a session once it has been shown something."
                }))
            } @else {
                (table(&["Actor", "Session", "Labels"], html! { @for it in sessions { (session(it, false)) } }))
            }
        }
    }
}

fn servers(shared: &Shared) -> Markup {
    if shared.servers.is_empty() {
        let next = html! { "Add one to the configuration as " code { "[servers.NAME]" } ", and run " code { "sharedos trust" } "." };
        return empty("No server is configured.", next);
    }
    let rows = html! {
        @for (name, status) in &shared.servers {
            @let (host, own_name) = (shared.host.clone(), name.clone());
            tr {
                td.who { b { (name) } }
                @match status.get(async move { host.server_status(&own_name).await }) {
                    None => td colspan="4" { (loading("Starting it, to see how it does.")) },
                    Some((_, Err(error))) => td colspan="4" { (problem(error)) },
                    Some((at, Ok(status))) => { (server(shared, &status)) td.tight.faint { (time(at)) } }
                }
            }
        }
    };
    html! {
        (table(&["Server", "State", "Confinement", "Tools", "Tried at"], rows))
        form.inline method="post" action="start" { button { "Try them again" } }
    }
}

fn server(shared: &Shared, status: &ServerStatus) -> Markup {
    let (name, settings) = (status.name.as_str(), shared.host.settings());
    html! {
        td.tight { @if status.login.is_some() { span.tag.warn { "needs a login" } } @else if status.trouble.is_some() { span.tag.bad { "down" } } @else { span.tag.good { "up" } } }
        td.tight {
            @if settings.unconfined_servers().any(|it| it == name) {
                span.tag.warn { "unconfined" }
            } @else if settings.remote_servers().any(|it| it == name) {
                "Reached by URL"
            } @else {
                "Confined as " code { "service:" (name) }
            }
        }
        td.wide {
            @match &status.trouble {
                Some(_) if status.login.is_some() => {}
                Some(trouble) => (text(trouble)),
                None => { (status.tools.len()) " on offer" }
            }
            @if let Some(command) = &status.login {
                div { "Log in with " code { (command) } "." }
            }
            @for (tool, reason) in &status.withheld {
                div { span.tag.warn { "withheld" } " " (code(tool)) " " span.faint { (text(reason)) } }
            }
            @if status.withheld.values().any(Withheld::awaits_trust) {
                div { "Review the changes with " code { "sharedos trust" } "." }
            }
        }
    }
}

fn session(session: &Session, can_clear: bool) -> Markup {
    let name = format!("the session {} of {}", session.id, session.actor);
    let fields = html! { (hidden("actor", &session.actor)) (hidden("session", &session.id)) };
    html! {
        tr {
            td.who { (text(&session.actor)) }
            td { (code(&session.id)) }
            td.wide {
                @for raised in &session.labels {
                    div { (label(raised)) }
                }
            }
            @if can_clear { td.tight { (confirmed("Clear", &name, "clear", CLEARING, fields)) } }
        }
    }
}

pub(super) async fn start_again(State(shared): Context) -> Redirect {
    shared.servers.values().for_each(Slow::forget);
    Redirect::to("servers")
}

pub(super) async fn clear_session(State(shared): Context, form: Fields) -> Redirect {
    let act = async {
        let (actor, id): (Address, Id) = (form.required("actor")?, form.required("session")?);
        shared.host.clear_session(&actor, &id).await?;
        Ok(Done(format!("Cleared the session {id} of {actor}."), Vec::new()))
    };
    shared.after(act.await, "servers")
}
