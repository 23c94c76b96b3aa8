//! Speaking to a server over Streamable HTTP.

mod client;
mod events;
mod standing;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder, Response};
use serde_json::json;
use sharedos_ports::PortError;
use sharedos_ports::limits::MAX_JSON_VALUES;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use self::client::client;
pub use self::client::{client_builder, with_causes};
use self::events::{Resumption, SentToken, opens_with_an_endpoint, read_each, start_of};
pub(super) use self::standing::Standing;
use super::inbox::{Failure, Inbox, parse};
use crate::wire::headers::{self, Mirror};
use crate::wire::{self, Message, RpcError};

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
/// For a notice, a reply or a ping, which the server only acknowledges.
const NOTICE_TIMEOUT: Duration = Duration::from_secs(10);
/// Before a stream is taken up again, unless the server names a time.
const RESUME_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Http {
    client: Client,
    url: String,
    /// What each request carries: the operator's headers, and those that the handshake settles.
    headers: Mutex<HeaderMap>,
    standing: Arc<Standing>,
    has_served: AtomicBool,
}

impl Http {
    pub(super) fn new(
        url: &str,
        token: Option<&str>,
        configured: &[(String, String)],
        standing: Arc<Standing>,
    ) -> Result<Self, PortError> {
        let bearer = token.map(|token| (AUTHORIZATION.to_string(), format!("Bearer {token}")));
        let mut headers = HeaderMap::new();
        for (name, value) in configured.iter().chain(&bearer) {
            let unfit = || format!("the header {name:?} has a character that HTTP does not allow");
            let mut value = HeaderValue::from_str(value.trim()).map_err(|_| unfit())?;
            value.set_sensitive(true);
            headers.insert(name.trim().parse::<HeaderName>().map_err(|_| unfit())?, value);
        }
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        Ok(Self {
            client: client(url)?,
            url: url.to_owned(),
            headers: Mutex::new(headers),
            standing,
            has_served: AtomicBool::new(false),
        })
    }

    pub(super) fn agree_on(&self, revision: &'static str) {
        self.headers.lock().insert(headers::VERSION, HeaderValue::from_static(revision));
    }

    fn request(&self, method: Method) -> RequestBuilder {
        self.client.request(method, &self.url).headers(self.headers.lock().clone())
    }

    fn has_session(&self) -> bool {
        self.headers.lock().contains_key(SESSION)
    }

    async fn post(&self, message: String, mirrors: Vec<Mirror>) -> Result<Response, Failure> {
        let mut request = self.request(Method::POST).header(CONTENT_TYPE, "application/json");
        for (name, text) in mirrors {
            if let Some(text) = text {
                request = request.header(name, headers::encoded(&text));
            }
        }
        self.send(request.body(message)).await
    }

    /// Gives the response, unless that asks for a login or a pause. After a 401 it is sent once more,
    /// if there is a new token.
    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        self.standing.check_quiet()?;
        let (token, again) = (self.standing.token().await, request.try_clone());
        let mut response = send_with(request, token.as_deref()).await?;
        // A tool that has run may pass on a 401 that it has met, and must not run again.
        let may_be_passed_on = self.has_served.load(Ordering::Relaxed) && is_bare_401(&response);
        if may_be_passed_on && !self.rejects(token.as_deref()).await {
            return Ok(response);
        }
        if let Some((again, token)) = again.zip(self.standing.renewed(&response, token).await?) {
            let sent = send_with(again, Some(&token)).await;
            response = sent.map_err(|failure| Failure::Lost(failure.to_string()))?;
        }
        self.standing.check(&response).await?;
        self.has_served.fetch_or(response.status().is_success(), Ordering::Relaxed);
        if response.status().is_success()
            && let Some(session) = response.headers().get(SESSION)
        {
            self.headers.lock().entry(SESSION).or_insert_with(|| session.clone());
        }
        Ok(response)
    }

    /// Whether even a ping gets 401 with `token`.
    async fn rejects(&self, token: Option<&str>) -> bool {
        let ping = wire::request(&"ping-token".into(), "ping", &json!({}));
        let ping = self.request(Method::POST).header(CONTENT_TYPE, "application/json").body(ping);
        let answer = send_with(ping.timeout(NOTICE_TIMEOUT), token).await;
        answer.is_ok_and(|answer| answer.status() == StatusCode::UNAUTHORIZED)
    }

    /// Sends the request `id`, and gives the inbox all that comes of it.
    pub(super) async fn exchange(
        &self,
        id: u64,
        message: String,
        mirrors: Vec<Mirror>,
        inbox: &Inbox,
    ) {
        let failure = match self.post(message, mirrors).await {
            Ok(response) if response.status().is_success() => {
                self.follow(response, id, inbox).await
            }
            Ok(response) => self.explain(response, id, inbox).await,
            Err(failure) => failure,
        };
        inbox.settle(id, Err(failure));
    }

    /// Why the request `id` got an error status. If the session has expired, the inbox is ended.
    async fn explain(&self, response: Response, id: u64, inbox: &Inbox) -> Failure {
        let status = response.status();
        let failure = failure_in(response).await;
        if !self.has_session() || !may_mean_expiry(status) {
            return failure;
        }
        // A tool that has run can fail with the same status, but then a ping does not.
        let Ok(Some(status_of_ping)) = timeout(NOTICE_TIMEOUT, self.refusal_of_ping(id)).await
        else {
            return failure;
        };
        inbox.end(&Failure::Expired);
        // Only for 404 does the specification say that the request was turned away.
        match (status, status_of_ping) {
            (StatusCode::NOT_FOUND, StatusCode::NOT_FOUND) => Failure::Expired,
            _ => failure,
        }
    }

    /// The status of a ping, if that shows that the server no longer knows the session.
    async fn refusal_of_ping(&self, after: u64) -> Option<StatusCode> {
        let ping = wire::request(&format!("ping-{after}").into(), "ping", &json!({}));
        let response = self.post(ping, Vec::new()).await.ok()?;
        let status = Some(response.status()).filter(|status| may_mean_expiry(*status))?;
        match failure_in(response).await {
            Failure::Refused(error) if error.code == RpcError::no_such_method().code => None,
            _ => Some(status),
        }
    }

    /// Reads until the request is answered. Returns why it has failed if it is not.
    async fn follow(&self, mut response: Response, id: u64, inbox: &Inbox) -> Failure {
        let mut resumption = Resumption::default();
        loop {
            let read =
                read_each(response, &mut resumption, |line| inbox.take(line, Some(id))).await;
            // A server may close a stream, for its client to take it up again.
            if !inbox.is_waiting_for(id) || resumption.last_event.is_none() {
                let why = read.err().map(|error| with_causes(&error));
                return Failure::Lost(why.unwrap_or("its response held no answer".to_owned()));
            }
            response = match self.resume(&resumption).await {
                Ok(response) => response,
                Err(failure) => return Failure::Lost(failure.to_string()),
            };
        }
    }

    async fn resume(&self, from: &Resumption) -> Result<Response, Failure> {
        sleep(from.pause.unwrap_or(RESUME_PAUSE).max(RESUME_PAUSE / 10)).await;
        self.open_stream(from.last_event.as_ref()).await
    }

    async fn open_stream(&self, last_event: Option<&HeaderValue>) -> Result<Response, Failure> {
        self.standing.wait_out_quiet().await;
        let request = self.request(Method::GET);
        let response = match last_event {
            Some(last_event) => self.send(request.header("last-event-id", last_event)).await?,
            // A server that offers no stream may say so with 401, which must not pass for a lost login.
            None => send_with(request, self.standing.token().await.as_deref()).await?,
        };
        successful(response).await
    }

    /// Whether the server speaks HTTP with SSE, which came before Streamable HTTP.
    pub(super) async fn speaks_old_sse(&self) -> bool {
        let look = async { opens_with_an_endpoint(self.open_stream(None).await.ok()?).await.ok() };
        timeout(NOTICE_TIMEOUT, look).await == Ok(Some(true))
    }

    /// Before the stateless revision, a server tells of changes on a stream of its own, if it has one.
    pub(super) async fn listen(&self, inbox: &Inbox) {
        let mut resumption = Resumption::default();
        let mut opened = self.open_stream(None).await;
        while let Ok(response) = opened {
            drop(read_each(response, &mut resumption, |line| inbox.take(line, None)).await);
            opened = self.resume(&resumption).await;
        }
    }

    pub(super) async fn notify(&self, message: String) -> Result<(), Failure> {
        let sent = timeout(NOTICE_TIMEOUT, self.post(message, Vec::new())).await;
        let response = sent.map_err(|_| Failure::Lost("it stopped answering".to_owned()))??;
        successful(response).await.map(drop)
    }

    pub(super) async fn send_each(&self, mut replies: mpsc::Receiver<String>) {
        while let Some(reply) = replies.recv().await {
            self.standing.wait_out_quiet().await;
            drop(self.notify(reply).await);
        }
    }

    /// Lets the server forget its session, if it keeps one.
    pub(super) async fn end_session(&self) {
        if self.has_session() {
            drop(
                timeout(Duration::from_millis(500), self.send(self.request(Method::DELETE))).await,
            );
        }
    }
}

async fn send_with(request: RequestBuilder, token: Option<&str>) -> Result<Response, Failure> {
    let request = token.into_iter().fold(request, RequestBuilder::bearer_auth);
    let mut response = request.send().await.map_err(|error| match error.is_connect() {
        true => Failure::NotSent(with_causes(&error)),
        false => Failure::Lost(with_causes(&error)),
    })?;
    response.extensions_mut().insert(SentToken(token.map(str::to_owned)));
    Ok(response)
}

fn is_bare_401(response: &Response) -> bool {
    response.status() == StatusCode::UNAUTHORIZED
        && !response.headers().contains_key(WWW_AUTHENTICATE)
}

/// For a session that has expired the specification says 404, and many servers say 400.
fn may_mean_expiry(status: StatusCode) -> bool {
    matches!(status, StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST)
}

async fn successful(response: Response) -> Result<Response, Failure> {
    match response.status().is_success() {
        true => Ok(response),
        false => Err(failure_in(response).await),
    }
}

/// No status proves that nothing ran: a server may pass on one that its tool met halfway through.
async fn failure_in(response: Response) -> Failure {
    let status = response.status();
    let token = SentToken::of(&response);
    let body = token.removed_from(start_of(response, 64 << 10).await.unwrap_or_default());
    if let Ok(Message::Answer { outcome: Err(error), .. }) = Message::parse(&body)
        && let Ok(error) = parse(error.get(), MAX_JSON_VALUES)
    {
        return Failure::Refused(error);
    }
    Failure::Status { status, body: String::from_utf8_lossy(&body).chars().take(300).collect() }
}
