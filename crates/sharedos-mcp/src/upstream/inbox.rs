//! What a server sends, sorted to those who wait for it.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sharedos_ports::limits::MAX_JSON_VALUES;
use sharedos_ports::{PortError, Progress, json};
use tokio::sync::{mpsc, oneshot, watch};

use crate::wire::{self, ELICIT, Line, Message, RpcError, repaired, salvaged_id};

/// A server that leaves this many of our replies unread is hung up on.
const MAX_UNREAD_REPLIES: usize = 1024;
const MAX_ABANDONED: usize = 1024;
/// The id of no request, so that no answer settles it.
const FOR_GOOD: u64 = u64::MAX;

/// Why a request has no result.
#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Failure {
    #[error("it answered with an error: {0}")]
    Refused(RpcError),
    /// It never reached the server. The text is for the host alone.
    #[error("{0}")]
    NotSent(String),
    /// The server cannot have acted on it, so it may be sent in a new session.
    #[error("its session has expired")]
    Expired,
    /// With the command that a person has to run.
    #[error("it answered 401, and needs a login; run `{0}`")]
    LoginRequired(String),
    #[error("it needs a wider scope than its login has; run `{0}`")]
    ScopeRequired(String),
    /// The text is for the host alone.
    #[error("its login cannot be renewed now: {0}")]
    NotRenewed(String),
    /// The server has asked for a pause, of which this much is left.
    #[error("it has asked to be left alone for {} more seconds", left.as_secs_f64().ceil())]
    Throttled { left: Duration, was_sent: bool },
    /// An error of HTTP. The body is for the host alone.
    #[error("it answered {status}: {body}")]
    Status { status: StatusCode, body: String },
    /// The text is for the host alone.
    #[error("{0}")]
    Lost(String),
    /// The text is our own, so anyone may be told.
    #[error("{0}")]
    Unusable(String),
}

impl Failure {
    /// Whether it is an answer that the server would give again.
    pub(super) fn is_lasting(&self) -> bool {
        match self {
            Self::Status { status, .. } => !status.is_server_error(),
            _ => matches!(self, Self::Refused(_) | Self::Unusable(_)),
        }
    }

    /// Whether the server would answer any other request in the same way.
    pub(super) fn bars_every_request(&self) -> bool {
        matches!(self, Self::LoginRequired(_) | Self::NotRenewed(_) | Self::Throttled { .. })
    }
}

/// What a server tells of a request before it answers.
pub(super) enum Update {
    Progress(Progress),
    /// A request for elicitation, to which it awaits a reply.
    Question {
        id: Value,
        params: Value,
    },
}

pub(super) type Reply = Result<Box<RawValue>, Failure>;

struct PendingRequest {
    is_a_call: bool,
    update: mpsc::Sender<Update>,
    outcome: oneshot::Sender<Reply>,
}

pub(super) struct Expected {
    pub(super) id: u64,
    pub(super) update: mpsc::Receiver<Update>,
    pub(super) outcome: oneshot::Receiver<Reply>,
}

pub(super) struct Inbox {
    last_id: AtomicU64,
    waiting: Mutex<HashMap<u64, PendingRequest>>,
    /// Calls that nobody waits for any more, on which the server may still be at work.
    abandoned: Mutex<HashSet<u64>>,
    /// Our replies and notices, on their way to the server.
    replies: mpsc::Sender<String>,
    /// Why the connection takes no more requests.
    ended: watch::Sender<Option<Failure>>,
    on_list_changed: Box<dyn Fn() + Send + Sync>,
}

/// Parses a part of a server's message, if it has at most `max_values` values.
pub(super) fn parse<T: DeserializeOwned>(text: &str, max_values: usize) -> Result<T, PortError> {
    json::weigh(text.as_bytes(), max_values)?;
    // The parser's own words could quote what a view hides.
    serde_json::from_str(text).map_err(|_| "its answer is malformed".into())
}

impl Inbox {
    pub(super) fn new(
        on_list_changed: impl Fn() + Send + Sync + 'static,
    ) -> (Self, mpsc::Receiver<String>) {
        let (replies, unsent) = mpsc::channel(MAX_UNREAD_REPLIES);
        let inbox = Self {
            last_id: AtomicU64::new(0),
            waiting: Mutex::default(),
            abandoned: Mutex::default(),
            replies,
            ended: watch::Sender::new(None),
            on_list_changed: Box::new(on_list_changed),
        };
        (inbox, unsent)
    }

    /// Makes a place for the answer to a new request.
    pub(super) fn expect(&self, is_a_call: bool) -> Result<Expected, Failure> {
        let (tell, update) = mpsc::channel(32);
        let (answer, outcome) = oneshot::channel();
        let mut waiting = self.waiting.lock();
        match &*self.ended.borrow() {
            None => {}
            Some(Failure::Expired) => return Err(Failure::Expired),
            Some(why) => return Err(Failure::NotSent(why.to_string())),
        }
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        waiting.insert(id, PendingRequest { is_a_call, update: tell, outcome: answer });
        Ok(Expected { id, update, outcome })
    }

    pub(super) fn is_waiting_for(&self, id: u64) -> bool {
        self.waiting.lock().contains_key(&id)
    }

    pub(super) fn has_calls(&self) -> bool {
        self.waiting.lock().values().any(|waiting| waiting.is_a_call)
    }

    /// Stops waiting for an answer, and says whether it was still to come.
    pub(super) fn forget(&self, id: u64) -> bool {
        let mut waiting = self.waiting.lock();
        let Some(forgotten) = waiting.remove(&id) else { return false };
        if forgotten.is_a_call {
            let mut abandoned = self.abandoned.lock();
            let has_room = abandoned.len() < MAX_ABANDONED;
            abandoned.insert(if has_room { id } else { FOR_GOOD });
        }
        true
    }

    pub(super) fn settle(&self, id: u64, outcome: Reply) {
        if let Some(waiting) = self.waiting.lock().remove(&id) {
            drop(waiting.outcome.send(outcome));
        } else if id != FOR_GOOD {
            self.abandoned.lock().remove(&id);
        }
    }

    /// When a session expires, each request that is under way finds out for itself how it fared.
    pub(super) fn end(&self, why: &Failure) {
        let mut waiting = self.waiting.lock();
        self.ended.send_modify(|ended| _ = ended.get_or_insert_with(|| why.clone()));
        if !matches!(*self.ended.borrow(), Some(Failure::Expired)) {
            for (_, waiting) in waiting.drain() {
                drop(waiting.outcome.send(Err(Failure::Lost(why.to_string()))));
            }
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.borrow().is_some()
    }

    pub(super) async fn ended(&self) -> Failure {
        let mut watched = self.ended.subscribe();
        let why = watched.wait_for(Option::is_some).await.ok().and_then(|why| why.clone());
        why.unwrap_or_else(|| Failure::Lost("it has gone".to_owned()))
    }

    /// Has the lists read again, which also shows whether the server is still there.
    pub(super) fn mark_stale(&self) {
        (self.on_list_changed)();
    }

    pub(super) fn reply(&self, message: String) {
        if self.replies.try_send(message).is_err() {
            self.end(&Failure::Lost(format!("it left {MAX_UNREAD_REPLIES} replies unread")));
        }
    }

    pub(super) fn decline(&self, question: &Value) {
        self.reply(wire::answer(question, Ok(json!({ "action": "decline" }))));
    }

    /// Takes one message. Over HTTP, `stream` is the request in whose response it came.
    pub(super) fn take(&self, line: Line, stream: Option<u64>) {
        let text = match line {
            Line::Whole(text) => repaired(text),
            Line::TooLong(ends) => return self.take_unreadable(&ends, stream, "is over 16 MiB"),
        };
        match wire::batch(&text) {
            Some(Ok(messages)) => {
                messages.iter().for_each(|it| self.take_one(it.get().as_bytes(), stream))
            }
            _ => self.take_one(&text, stream),
        }
    }

    fn take_one(&self, text: &[u8], stream: Option<u64>) {
        match Message::parse(text) {
            Ok(Message::Answer { id, outcome }) => {
                let outcome = outcome.map(ToOwned::to_owned).map_err(|error| {
                    let unusable = |why: PortError| Failure::Unusable(why.to_string());
                    parse(error.get(), MAX_JSON_VALUES).map_or_else(unusable, Failure::Refused)
                });
                if let Some(id) = number_in(&id).or(stream) {
                    self.settle(id, outcome);
                }
            }
            Ok(Message::Request { id, method, params }) => {
                self.take_request(id, &method, params, stream)
            }
            Ok(Message::Notification { method, params }) => self.take_notice(&method, params),
            Err(_) => self.take_unreadable(text, stream, "is not well-formed JSON-RPC"),
        }
    }

    /// Many servers also log on their standard output, and such a line is passed over.
    fn take_unreadable(&self, text: &[u8], stream: Option<u64>, fault: &str) {
        let has_key = |key: &[u8]| text.windows(key.len()).any(|part| part == key);
        if has_key(br#""result""#) || has_key(br#""error""#) || has_key(br#""jsonrpc""#) {
            let id = salvaged_id(text).as_ref().and_then(number_in);
            if let Some(id) = stream.or(id) {
                self.settle(id, Err(Failure::Unusable(format!("its answer {fault}"))));
            }
        }
    }

    fn take_request(
        &self,
        id: Value,
        method: &str,
        params: Option<&RawValue>,
        stream: Option<u64>,
    ) {
        let outcome = match method {
            "ping" => Ok(json!({})),
            "roots/list" => Ok(json!({ "roots": [] })),
            ELICIT => {
                let params = params.and_then(|it| parse(it.get(), MAX_JSON_VALUES).ok());
                let passed_on = params.zip(self.asker(stream)).and_then(|(params, asker)| {
                    asker.try_send(Update::Question { id: id.clone(), params }).ok()
                });
                return passed_on.unwrap_or_else(|| self.decline(&id));
            }
            _ => Err(RpcError::no_such_method()),
        };
        self.reply(wire::answer(&id, outcome));
    }

    /// The call that a question belongs to. On a pipe nothing says which, unless there is only one.
    fn asker(&self, stream: Option<u64>) -> Option<mpsc::Sender<Update>> {
        let waiting = self.waiting.lock();
        if stream.is_none() && !self.abandoned.lock().is_empty() {
            return None;
        }
        let mut calls =
            waiting.iter().filter(|(id, it)| it.is_a_call && stream.is_none_or(|own| own == **id));
        let (_, first) = calls.next()?;
        calls.next().is_none().then(|| first.update.clone())
    }

    fn take_notice(&self, method: &str, params: Option<&RawValue>) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct ProgressParams {
            progress_token: Value,
            progress: f64,
            total: Option<f64>,
            message: Option<String>,
        }

        if method.ends_with("/list_changed") {
            self.mark_stale();
        } else if method == "notifications/progress"
            && let Some(Ok(report)) = params.map(|it| parse::<ProgressParams>(it.get(), 64))
            && let Some(id) = number_in(&report.progress_token)
            && let Some(waiting) = self.waiting.lock().get(&id)
        {
            let ProgressParams { progress, total, message, .. } = report;
            // A report that finds the queue full is dropped; a later one says more.
            drop(waiting.update.try_send(Update::Progress(Progress { progress, total, message })));
        }
    }
}

/// Some servers give an id back as a string.
fn number_in(id: &Value) -> Option<u64> {
    id.as_u64().or_else(|| id.as_str()?.parse().ok())
}
