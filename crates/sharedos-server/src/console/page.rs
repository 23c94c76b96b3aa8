//! What every page has around it, and the pieces that several use.

use std::path::Path;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};
use parking_lot::Mutex;
use serde_json::json;
use sharedos_host::{ErrorKind, Host, Result, Settings, Verified, Warning};
use sharedos_mcp::ServerStatus;
use sharedos_ports::Digest;

use super::fields::Fields;
use super::slow::Slow;
use super::text::{code, sentence, text};

pub(super) type Context = State<Arc<Shared>>;

pub(super) struct Shared {
    pub(super) host: Host,
    pub(super) chain: Slow<Verified>,
    pub(super) servers: Slow<Vec<ServerStatus>>,
    /// How the last act went, for the page that follows it.
    notice: Mutex<Option<Result<Done>>>,
}

/// What an act did, and what to know of that.
pub(super) struct Done(pub(super) String, pub(super) Vec<Warning>);

impl Shared {
    pub(super) fn new(host: Host) -> Arc<Self> {
        Arc::new(Self { host, chain: Slow::new(), servers: Slow::new(), notice: Mutex::default() })
    }

    /// Leads to `page`, which tells how the act went. Loading that again does nothing again.
    pub(super) fn after(&self, act: Result<Done>, page: &str) -> Redirect {
        *self.notice.lock() = Some(act);
        Redirect::to(page)
    }

    pub(super) async fn page(&self, tab: &str, asked: &Fields, body: Result<Markup>) -> Response {
        let status = match body.as_ref().map_err(sharedos_host::Error::kind) {
            Ok(_) => StatusCode::OK,
            Err(ErrorKind::Invalid) => StatusCode::BAD_REQUEST,
            Err(ErrorKind::NotFound) => StatusCode::NOT_FOUND,
            Err(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        let body = body.unwrap_or_else(|error| {
            html! {
                h1 { "This page cannot be shown" }
                (problem(error))
                p { a href=(tab) { "Try again" } ", or look at the terminal that runs the console." }
            }
        });
        let notice = if asked.is_refresh { None } else { self.notice.lock().take() };
        let waiting = self.host.requests().await.map_or(0, |requests| requests.len());
        (status, Html(self.frame(tab, waiting, notice, &body).into_string())).into_response()
    }

    /// The address and the name of each.
    fn tabs(&self) -> [(&'static str, &'static str); 5] {
        let is_embedded = self.host.project().is_embedded();
        [
            ("requests", "Requests"),
            ("activity", "Activity"),
            ("overview", "Overview"),
            ("grants", "Grants"),
            ("servers", if is_embedded { "Sessions" } else { "Servers and sessions" }),
        ]
    }

    /// The name of the project's folder, or an embedder's tenant with its owner.
    fn subject(&self) -> String {
        let Settings { file, tenant, owner, .. } = self.host.settings();
        if self.host.project().is_embedded() {
            return format!("{tenant} · {owner}");
        }
        file.parent().and_then(Path::file_name).unwrap_or_default().display().to_string()
    }

    fn frame(
        &self,
        tab: &str,
        waiting: usize,
        notice: Option<Result<Done>>,
        body: &Markup,
    ) -> Markup {
        let tabs = self.tabs();
        let name = tabs.iter().find(|(address, _)| *address == tab).map_or("", |(_, name)| name);
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { @if waiting > 0 { "(" (waiting) ") " } (name) " · SharedOS" }
                    link rel="icon" href="icon.svg";
                    link rel="stylesheet" href="console.css";
                    script type="module" src="console.js" {}
                }
                body {
                    header {
                        p.brand { img src="icon.svg" alt=""; b { "SharedOS" } span { (text(self.subject())) } }
                        nav aria-label="Pages" {
                            @for (address, name) in tabs {
                                a href=(address) aria-current=[(address == tab).then_some("page")] {
                                    @match name.split_once(' ') {
                                        Some((first, rest)) => { (first) span.roomy { " " (rest) } }
                                        None => (name),
                                    }
                                    @if address == "requests" { span #waiting hidden[waiting == 0] { (waiting) } }
                                }
                            }
                        }
                    }
                    main {
                        p #offline .notice.bad role="alert" hidden {
                            "The console does not answer, so this page is out of date. If you have stopped it, run "
                            (command(&self.host, "console")) " and follow the new link."
                        }
                        @if let Err(trouble) = self.host.require_trust() {
                            p.notice.warn { b { "Agents are refused, and nothing can be granted. " } (sentence(trouble)) }
                        }
                        @match notice {
                            Some(Ok(Done(what, noted))) => { p.notice.good role="status" { (text(what)) } (warnings(&noted)) }
                            Some(Err(error)) => (problem(error)),
                            None => {}
                        }
                        (body)
                    }
                }
            }
        }
    }
}

/// What the script asks each second. While `version` stays the same, no page has changed.
pub(super) async fn pulse(State(shared): Context) -> Response {
    let host = &shared.host;
    let (Ok(requests), Ok(last_event)) = (host.requests().await, host.last_event().await) else {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    };
    let ids: Vec<_> = requests.iter().map(|request| &request.escalation.id).collect();
    let version = Digest::of_bytes(json!([last_event, ids]).to_string());
    axum::Json(json!({ "waiting": requests.len(), "version": version })).into_response()
}

/// A command to type, which works on what the console shows.
pub(super) fn command(host: &Host, words: &str) -> Markup {
    code(host.project().command(words))
}

pub(super) fn problem(error: sharedos_host::Error) -> Markup {
    html! { p.notice.bad role="alert" { (sentence(error)) } }
}

pub(super) fn warnings(warnings: &[Warning]) -> Markup {
    html! { @for warning in warnings { p.notice.warn { span.sentence { (text(warning)) } } } }
}

/// What stands in place of a list that has nothing in it.
pub(super) fn empty(what: &str, next: Markup) -> Markup {
    html! { div.empty { p { b { (what) } } p { (next) } } }
}

/// The script asks again for as long as a page has this.
pub(super) fn loading(what: &str) -> Markup {
    html! { p.loading aria-busy="true" { (what) } }
}

pub(super) fn table(columns: &[&str], rows: Markup) -> Markup {
    html! {
        table {
            thead { tr { @for column in columns { th scope="col" { (column) } } } }
            tbody { (rows) }
        }
    }
}

/// A form for an act that cannot be undone, which opens to say what it will do.
pub(super) fn confirmed(verb: &str, action: &str, consequence: &str, fields: Markup) -> Markup {
    html! {
        details.confirm {
            summary { (verb) }
            form method="post" action=(action) {
                (fields)
                p { (consequence) }
                button.danger { "Yes, " (verb.to_lowercase()) }
            }
        }
    }
}
