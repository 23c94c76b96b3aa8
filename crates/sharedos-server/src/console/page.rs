//! What every page has around it, and the pieces that several use.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};
use sharedos_host::{ErrorKind, Host, Result, SecretStatus, Settings, Verified, Warning, wording};
use sharedos_mcp::ServerStatus;
use sharedos_ports::{Digest, Timestamp};

use super::fields::Fields;
pub(super) use super::notices::Done;
use super::notices::Notices;
use super::pulse::Pulse;
use super::slow::Slow;
use super::text::{code, message, sentence, text};

pub(super) type Context = State<Arc<Shared>>;

pub(super) struct Shared {
    pub(super) host: Host,
    pub(super) chain: Slow<Verified>,
    /// Each is tried alone, so that one which hangs hides no other.
    pub(super) servers: BTreeMap<String, Slow<ServerStatus>>,
    pub(super) secrets: Slow<Vec<SecretStatus>>,
    notices: Notices,
}

impl Shared {
    pub(super) fn new(host: Host) -> Arc<Self> {
        let servers =
            host.settings().servers().map(|name| (name.to_owned(), Slow::default())).collect();
        let (chain, secrets, notices) = Default::default();
        Arc::new(Self { host, chain, servers, secrets, notices })
    }

    /// Leads to `page`, which tells how the act went. No other tab is told, and loading that page
    /// again does nothing again.
    pub(super) fn after(&self, act: Result<Done>, page: &str) -> Redirect {
        let separator = if page.contains('?') { '&' } else { '?' };
        Redirect::to(&format!("{page}{separator}notice={}", self.notices.keep(act)))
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
                // The script loads the page anew once an outage is over.
                h1 id=[status.is_server_error().then_some("outage")] { "This page cannot be shown" }
                (problem(error))
                p { a href=(tab) { "Try again" } ", or look at the terminal that runs the console." }
            }
        });
        let notice = asked.notice.as_ref().filter(|_| !asked.is_refresh);
        let notice = notice.and_then(|key| self.notices.take(key));
        let pulse = Pulse::of(&self.host).await;
        (status, Html(self.frame(tab, &pulse, notice, &body).into_string())).into_response()
    }

    /// The address and the name of each.
    fn tabs(&self) -> Vec<(&'static str, &'static str)> {
        let mut tabs = vec![
            ("requests", "Requests"),
            ("activity", "Activity"),
            ("overview", "Overview"),
            ("grants", "Grants"),
        ];
        if self.host.project().is_embedded() {
            tabs.push(("servers", "Sessions"));
        } else {
            tabs.extend([("servers", "Servers and sessions"), ("network", "Network")]);
        }
        tabs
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
        Pulse { waiting, banners, .. }: &Pulse,
        notice: Option<Result<Done>>,
        body: &Markup,
    ) -> Markup {
        let (tabs, waiting) = (self.tabs(), *waiting);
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
                            "The console does not answer, so this page is out of date. If it is suspended, resume it. "
                            "If you have stopped it, run " (command(&self.host, "console")) " and follow the new link."
                        }
                        (banners)
                        div #notice {
                            @match notice {
                                Some(Ok(Done(what, noted))) => { p.notice.good role="status" { (message(what)) } (warnings(&noted)) }
                                Some(Err(error)) => (problem(error)),
                                None => {}
                            }
                        }
                        (body)
                    }
                }
            }
        }
    }
}

pub(super) async fn pulse(State(shared): Context) -> Response {
    axum::Json(Pulse::of(&shared.host).await.into_json()).into_response()
}

/// A command to type, which works on what the console shows.
pub(super) fn command(host: &Host, words: &str) -> Markup {
    code(host.project().command(words))
}

pub(super) fn problem(error: sharedos_host::Error) -> Markup {
    html! { p.notice.bad role="alert" { (sentence(error)) } }
}

pub(super) fn warnings(warnings: &[Warning]) -> Markup {
    html! { @for warning in warnings { p.notice.warn { (sentence(warning)) } } }
}

/// What stands in place of a list that has nothing in it.
pub(super) fn empty(what: &str, next: Markup) -> Markup {
    html! { div.empty { p { b { (what) } } p { (next) } } }
}

/// The script asks again for as long as a page has this.
pub(super) fn loading(what: &str) -> Markup {
    html! { p.loading aria-busy="true" { (what) } }
}

/// Has the script ask for the page again at that time, though nothing may have been done.
pub(super) fn stale_at(at: Timestamp) -> Markup {
    html! { span hidden data-stale-at=(wording::time(at)) {} }
}

pub(super) fn table(columns: &[&str], rows: Markup) -> Markup {
    html! {
        table {
            thead { tr { @for column in columns { th scope="col" { (column) } } } }
            tbody { (rows) }
        }
    }
}

/// A button for an act that cannot be undone, which first says what it will do to `object`.
///
/// The browser keeps one popover open at a time, and closes it on Escape or a click elsewhere.
pub(super) fn confirmed(
    verb: &str,
    object: &str,
    action: &str,
    consequence: &str,
    fields: Markup,
) -> Markup {
    let id = format!("confirm-{:.16}", Digest::of_bytes(format!("{action} {}", fields.0)));
    html! {
        button.confirm type="button" popovertarget=(id) { (verb) }
        form id=(id) popover method="post" action=(action) {
            (fields)
            p { b { (verb) " " (text(object)) "?" } }
            p { (consequence) }
            div.inline {
                button.danger { "Yes, " (verb.to_lowercase()) }
                button type="button" popovertarget=(id) popovertargetaction="hide" autofocus { "Cancel" }
            }
        }
    }
}
