//! Who may come in. A request needs both the secret prefix and the cookie, since a browser sends a
//! cookie to every port of a host, and an address can be read over a shoulder.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::{Request, State};
use axum::http::header::{COOKIE, ORIGIN, SET_COOKIE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use sharedos_mcp::{OtherSite, check_site};
use sharedos_ports::Digest;

use super::peer;
use crate::listen::Ends;

const COOKIE_NAME: &str = "sharedos_console=";

const HEADERS: [(&str, &str); 7] = [
    ("cache-control", "no-store"),
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // With `no-referrer`, our own forms would be posted with the origin `null`.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

const START_AGAIN: &str = "Stop `sharedos console`, start it again, and follow the new link.";

struct Secret(String);

impl Secret {
    fn new() -> std::io::Result<Self> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(std::io::Error::other)?;
        Ok(Self(Digest::of_bytes(random).to_string().chars().take(32).collect()))
    }

    /// The time that it takes to compare two hashes says nothing of the secret.
    fn is(&self, guess: &str) -> bool {
        Digest::of_bytes(&self.0) == Digest::of_bytes(guess)
    }
}

pub(super) struct Door {
    /// The values of `Host` that mean us.
    hosts: [String; 2],
    ticket: Secret,
    is_ticket_used: AtomicBool,
    prefix: Secret,
    cookie: Secret,
}

pub(super) async fn guard(State(door): State<Arc<Door>>, request: Request, next: Next) -> Response {
    let mut response = match door.admit(&request) {
        Ok(Some(welcome)) => welcome,
        Ok(None) => next.run(request).await,
        Err(reason) => (StatusCode::FORBIDDEN, format!("{reason} {START_AGAIN}\n")).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

impl Door {
    pub(super) fn new(address: SocketAddr) -> std::io::Result<Self> {
        Ok(Self {
            hosts: [address.to_string(), format!("localhost:{}", address.port())],
            ticket: Secret::new()?,
            is_ticket_used: AtomicBool::new(false),
            prefix: Secret::new()?,
            cookie: Secret::new()?,
        })
    }

    pub(super) fn entrance(&self) -> String {
        format!("/{}", self.ticket.0)
    }

    pub(super) fn prefix(&self) -> String {
        format!("/{}/", self.prefix.0)
    }

    /// Answers the link itself, and lets any other request pass or says why not.
    fn admit(&self, request: &Request) -> Result<Option<Response>, &'static str> {
        self.check_site(request)?;
        let first_segment = request.uri().path().split('/').nth(1).unwrap_or_default();
        if self.ticket.is(first_segment) && request.method() == Method::GET {
            return self.take_ticket(request).map(Some);
        }
        if self.prefix.is(first_segment) && self.has_cookie(request.headers()) {
            return Ok(None);
        }
        Err("This browser has not been let in.")
    }

    fn check_site(&self, request: &Request) -> Result<(), &'static str> {
        let headers = request.headers();
        let is_ours = |host: &Authority| self.hosts.iter().any(|ours| ours == host.as_str());
        // Another port of this host is `same-site`.
        let fetch_site = headers.get("sec-fetch-site").map(HeaderValue::as_bytes);
        let is_own_page = matches!(fetch_site, None | Some(b"none" | b"same-origin"))
            && (headers.contains_key(ORIGIN) || request.method().is_safe());
        match check_site(headers, request.uri(), &["http"], is_ours) {
            Ok(()) if is_own_page => Ok(()),
            Err(OtherSite::Host) => Err("That is not the console's host name."),
            _ => Err(
                "That came from another site. If you clicked the link on a page, paste it instead.",
            ),
        }
    }

    fn take_ticket(&self, request: &Request) -> Result<Response, &'static str> {
        if request.extensions().get::<Ends>().is_some_and(peer::is_another_user) {
            return Err("The link is for the user who started the console.");
        }
        if self.is_ticket_used.swap(true, Ordering::SeqCst) {
            return Err("The link works once, and has been used.");
        }
        let prefix = self.prefix();
        let cookie =
            format!("{COOKIE_NAME}{}; Path={prefix}; HttpOnly; SameSite=Strict", self.cookie.0);
        Ok(([(SET_COOKIE, cookie)], Redirect::to(&format!("{prefix}requests"))).into_response())
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let lines = headers.get_all(COOKIE).into_iter().flat_map(HeaderValue::to_str);
        let cookies = lines.flat_map(|line| line.split(';'));
        cookies.filter_map(|it| it.trim().strip_prefix(COOKIE_NAME)).any(|it| self.cookie.is(it))
    }
}

impl fmt::Debug for Door {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Door").finish_non_exhaustive()
    }
}
