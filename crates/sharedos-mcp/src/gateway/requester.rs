//! A client, as the handlers of its call can reach it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};
use sharedos_ports::json::Object;
use sharedos_ports::{Progress, Requester, async_trait};
use tokio::sync::{mpsc, oneshot};

use super::request::Request;
use super::revisions::fit_question;
use crate::{keys, wire};

/// The keys of W3C's trace context, each with the most bytes that its standard asks to be passed on.
const TRACE_CONTEXT: [(&str, usize); 3] =
    [("traceparent", 256), ("tracestate", 512), ("baggage", 8192)];

/// Some `inputRequests`, and where their `inputResponses` go.
pub(super) struct Round {
    pub(super) questions: Value,
    pub(super) answers: oneshot::Sender<Value>,
}

pub(super) struct Client {
    /// The request that waits for the result. After a round that is the continuation.
    waiting: Mutex<Arc<Request>>,
    notes: Object,
    rounds: mpsc::Sender<Round>,
    /// MCP wants the numbers of one request to keep growing. Reports of waiting count from zero, and
    /// the call's own are moved up to follow them.
    reports_of_waiting: AtomicU32,
}

impl Client {
    pub(super) fn new(request: &Arc<Request>) -> (Arc<Self>, mpsc::Receiver<Round>) {
        let trace = TRACE_CONTEXT.into_iter().filter_map(|(key, most)| {
            Some((key, request.meta(key)?.as_str().filter(|text| text.len() <= most)?))
        });
        let mut notes = Object::new();
        notes.insert(keys::VERBATIM.to_owned(), true.into());
        notes.insert(keys::TRACE.to_owned(), trace.collect());
        notes.extend(request.elicitation().map(|it| (keys::ELICITATION.to_owned(), it)));

        let (rounds, asked) = mpsc::channel(1);
        let waiting = Mutex::new(Arc::clone(request));
        (Arc::new(Self { waiting, notes, rounds, reports_of_waiting: AtomicU32::new(0) }), asked)
    }

    pub(super) fn request(&self) -> Arc<Request> {
        Arc::clone(&self.waiting.lock())
    }

    pub(super) fn continue_in(&self, request: &Arc<Request>) {
        *self.waiting.lock() = Arc::clone(request);
    }

    pub(super) fn report_waiting(&self, message: String) {
        let so_far = self.reports_of_waiting.fetch_add(1, Ordering::Relaxed);
        self.report(Progress { progress: so_far.into(), total: None, message: Some(message) });
    }

    fn report(&self, Progress { progress, total, message }: Progress) {
        let request = self.request();
        let Some(token) = request.meta("progressToken") else { return };
        let fields = [
            ("progressToken", token.clone()),
            ("progress", json!(progress)),
            ("total", json!(total)),
            ("message", json!(message)),
        ];
        let params = fields.into_iter().filter(|(_, value)| !value.is_null()).collect();
        request.outlet.send_unless_behind(wire::notification("notifications/progress", &params));
    }
}

#[async_trait]
impl Requester for Client {
    fn progress(&self, Progress { progress, total, message }: Progress) {
        let offset = f64::from(self.reports_of_waiting.load(Ordering::Relaxed));
        let total = total.map(|total| total + offset);
        self.report(Progress { progress: progress + offset, total, message });
    }

    fn notes(&self) -> Option<&Object> {
        Some(&self.notes)
    }

    async fn answer(&self, mut questions: Value) -> Option<Value> {
        let (capability, revision) =
            (self.notes.get(keys::ELICITATION)?, self.request().revision());
        for question in questions.as_object_mut()?.values_mut() {
            fit_question(question.get_mut("params")?, capability, revision).then_some(())?;
        }
        let (answers, answered) = oneshot::channel();
        self.rounds.send(Round { questions, answers }).await.ok()?;
        answered.await.ok()
    }
}
