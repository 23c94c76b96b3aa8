//! What leads out of the sandbox: secrets, git remotes, logins and published ports.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::State;
use axum::response::{Redirect, Response};
use maud::{Markup, html};
use sharedos_host::text::list;
use sharedos_host::{GrantRecord, Host, Result, SecretStatus, wording};
use sharedos_ports::{Capability, CapabilityGrant};

use super::fields::{Fields, hidden};
use super::grants::revoking;
use super::page::{Context, Done, Shared, confirmed, loading, problem, stale_at, table};
use super::text::{code, message, text, time};

pub(super) async fn show(State(shared): Context, asked: Fields) -> Response {
    shared.page("network", &asked, network(&shared).await).await
}

async fn network(shared: &Shared) -> Result<Markup> {
    let mut live = shared.host.grants().await?;
    live.retain(|record| !record.ended && !record.spent_for_good);
    let next_end = live.iter().flat_map(|it| &it.grant).filter_map(CapabilityGrant::ends_at).min();
    Ok(html! {
        h1 { "Network" }
        div #network data-live {
            h2 { "Secrets" } (secrets(shared, &live))
            h2 { "Git remotes" } (remotes(&shared.host, &live))
            h2 { "Logins" } (logins(&shared.host).unwrap_or_else(problem))
            h2 { "Published ports" } (ports(&live))
            @if let Some(end) = next_end { (stale_at(end)) }
        }
    })
}

fn none(what: &str, command: &str) -> Markup {
    html! { p.faint { (what) " " code { (command) } "." } }
}

fn secrets(shared: &Shared, live: &[GrantRecord]) -> Markup {
    let host = shared.host.clone();
    let (at, statuses) = match shared.secrets.get(async move { host.secrets().await }) {
        None => return loading("Asking the source of each secret."),
        Some((_, Ok(statuses))) if statuses.is_empty() => {
            return none(
                "There is none. To let agents use a key that they never see, run",
                "sharedos secret add",
            );
        }
        Some(finished) => finished,
    };
    let rows = |statuses: Vec<_>| html! { @for status in &statuses { (secret(status, live)) } };
    let columns = ["Secret", "Source", "Sent to", "Granted to"];
    html! {
        (statuses.map_or_else(problem, |statuses| table(&columns, rows(statuses))))
        form.inline method="post" action="ask" { button { "Ask the sources again" } span.faint { "Asked at " (time(at)) } }
    }
}

fn secret(status: &SecretStatus, live: &[GrantRecord]) -> Markup {
    html! {
        tr {
            td.who { b { (text(&status.name)) } div.faint { "as " (code(&status.env)) } }
            td {
                (code(&status.source)) " "
                @match &status.problem {
                    Some(problem) => { span.tag.bad { "fails" } div.faint { (message(problem)) } }
                    None if status.answers => span.tag.good { "answers" },
                    None => span.tag.warn { "is empty" },
                }
            }
            td { @for host in &status.hosts { div { (code(host)) } } }
            td { (holders(live, "secrets", &status.name)) }
        }
    }
}

fn remotes(host: &Host, live: &[GrantRecord]) -> Markup {
    let remotes: Vec<_> = host.settings().remotes().collect();
    if remotes.is_empty() {
        return none("There is none. To add those of this repository, run", "sharedos connect");
    }
    let rows = html! {
        @for (name, url) in &remotes {
            tr { td.who { b { (text(name)) } } td { (code(url)) } td { (holders(live, "remotes", name)) } }
        }
    };
    table(&["Remote", "URL", "Granted to"], rows)
}

/// Who has a grant on the secret or the remote `name`, or on a part of it. Rules may still refuse them.
fn holders(live: &[GrantRecord], namespace: &str, name: &str) -> Markup {
    let is_about = |Capability { resource, .. }: &&Capability| {
        resource.namespace == namespace && resource.path.first().is_none_or(|first| *first == name)
    };
    let mut by_holder = BTreeMap::<_, BTreeSet<_>>::new();
    for grant in live.iter().flat_map(|record| &record.grant) {
        for capability in grant.capabilities.iter().filter(is_about) {
            by_holder
                .entry(grant.subject.to_string())
                .or_default()
                .insert(wording::capability(capability));
        }
    }
    html! {
        @if by_holder.is_empty() { span.faint { "Nobody" } }
        @for (holder, allowed) in &by_holder {
            div {
                a href=(Fields::default().with("holder", holder).link_to("grants")) { (text(holder)) }
                " " span.faint { (code(list(allowed, "; "))) }
            }
        }
    }
}

fn logins(host: &Host) -> Result<Markup> {
    let logins = host.logins()?;
    if logins.is_empty() {
        return Ok(html! { p.faint { "No server takes a login." } });
    }
    let consequence = "Every gateway loses that server until you log in again.";
    let rows = html! {
        @for (server, is_kept) in logins {
            tr {
                td.who { b { (text(server)) } }
                @if is_kept {
                    td.wide { span.tag.good { "logged in" } }
                    td.tight { (confirmed("Log out", &format!("of {server}"), "logout", consequence, hidden("server", server))) }
                } @else {
                    td.wide colspan="2" { "If it needs one, log in with " (code(format_args!("sharedos login {server}"))) "." }
                }
            }
        }
    };
    Ok(table(&["Server", "Login", "Act"], rows))
}

fn ports(live: &[GrantRecord]) -> Markup {
    let listens = |capability: &&Capability| {
        capability.resource.namespace == "net"
            && capability.actions.iter().any(|it| *it == "listen")
    };
    let rows = html! {
        @for record in live {
            @if let Ok(grant) = &record.grant && grant.capabilities.iter().any(|it| listens(&it)) {
                tr {
                    td { @for port in grant.capabilities.iter().filter(listens) { div { (code(&port.resource)) } } }
                    td.who { (text(&record.subject)) }
                    td.wide.faint { (message(wording::bounds(grant))) }
                    td.tight { (revoking(record, hidden("network", true))) }
                }
            }
        }
    };
    if rows.0.is_empty() {
        return none(
            "There is none. To reach a server in the sandbox from outside, use",
            "sharedos run --publish PORT",
        );
    }
    table(&["Port", "Holder", "Bounds", "Act"], rows)
}

pub(super) async fn ask_sources_again(State(shared): Context) -> Redirect {
    shared.secrets.forget();
    Redirect::to("network")
}

pub(super) async fn log_out(State(shared): Context, form: Fields) -> Redirect {
    let server = form.text("server");
    let ended = shared.host.log_out(server).await;
    shared.servers.get(server).into_iter().for_each(super::slow::Slow::forget);
    shared
        .after(ended.map(|ended| Done(wording::logged_out(server, &ended), Vec::new())), "network")
}
