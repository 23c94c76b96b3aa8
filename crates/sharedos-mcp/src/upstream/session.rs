//! One connection to a server, and the requests that are made on it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use sharedos_ports::json::Object;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::sync::oneshot::error::RecvError;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::http::Http;
use super::inbox::{Expected, Failure, Inbox, Reply, Update, parse};
use crate::wire::{self, CAPABILITIES_KEY, STATELESS, VERSION_KEY, headers};

/// Of a server's introduction, or of a page of one of its lists.
pub(super) const MAX_LISTED_VALUES: usize = 1_000_000;

#[derive(Clone)]
pub(super) enum Transport {
    /// The requests that are yet to be written.
    Pipes(mpsc::Sender<String>),
    /// With the runtime of the server's own thread.
    Http(Arc<Http>, Handle),
}

#[derive(Clone)]
pub(super) struct Session {
    pub(super) transport: Transport,
    pub(super) inbox: Arc<Inbox>,
    pub(super) is_stateless: bool,
}

/// What a request has if it is made for a caller.
pub(super) struct ForCall<'a> {
    /// Fields for its `_meta`.
    pub(super) meta: Object,
    /// The input schema of its tool.
    pub(super) schema: Option<&'a Value>,
}

/// A request that has been sent. Dropped before its answer, it is cancelled.
pub(super) struct Exchange {
    session: Session,
    expected: Expected,
    is_a_call: bool,
    posting: Option<JoinHandle<()>>,
}

pub(super) enum Event {
    Update(Update),
    Answer(Reply),
}

impl Session {
    /// Sends one request, exactly once. If this is cancelled or fails, nothing has been sent.
    pub(super) async fn send(
        &self,
        method: &str,
        mut params: Object,
        call: Option<ForCall<'_>>,
    ) -> Result<Exchange, Failure> {
        let is_a_call = call.is_some();
        let ForCall { mut meta, schema } =
            call.unwrap_or(ForCall { meta: Object::new(), schema: None });
        let room = match &self.transport {
            Transport::Pipes(requests) => requests.reserve().await.ok(),
            Transport::Http(..) => None,
        };
        let expected = self.inbox.expect(is_a_call)?;
        let id = expected.id;
        let mut exchange = Exchange { session: self.clone(), expected, is_a_call, posting: None };

        let mut mirrors = Vec::new();
        if is_a_call {
            meta.insert("progressToken".to_owned(), id.into());
        }
        if self.is_stateless {
            meta.insert(VERSION_KEY.to_owned(), STATELESS.into());
            meta.insert("io.modelcontextprotocol/clientInfo".to_owned(), wire::implementation());
            meta.entry(CAPABILITIES_KEY).or_insert_with(|| json!({}));
            mirrors = headers::of_request(method, &params);
            mirrors.push((headers::VERSION, Some(STATELESS.to_owned())));
            mirrors.extend(
                schema
                    .into_iter()
                    .flat_map(|it| headers::of_arguments(it, params.get("arguments"))),
            );
        }
        if !meta.is_empty() {
            params.insert("_meta".to_owned(), meta.into());
        }
        let message = wire::request(&id.into(), method, &params.into());

        match (&self.transport, room) {
            (Transport::Http(http, runtime), _) => {
                let (http, inbox) = (Arc::clone(http), Arc::clone(&self.inbox));
                let posting = async move { http.exchange(id, message, mirrors, &inbox).await };
                exchange.posting = Some(runtime.spawn(posting));
            }
            (Transport::Pipes(_), Some(room)) => room.send(message),
            (Transport::Pipes(_), None) => {
                return Err(Failure::NotSent("it has closed its input".to_owned()));
            }
        }
        Ok(exchange)
    }

    /// A request of the gateway's own. Whoever makes it sets the deadline.
    pub(super) async fn request(&self, method: &str, params: Object) -> Result<Value, Failure> {
        let mut exchange = self.send(method, params, None).await?;
        loop {
            if let Event::Answer(outcome) = exchange.next().await {
                let parsed = parse(outcome?.get(), MAX_LISTED_VALUES);
                return parsed.map_err(|why| Failure::Unusable(why.to_string()));
            }
        }
    }

    /// Returns once the notice is ahead of every later request.
    pub(super) async fn notify(&self, method: &str) -> Result<(), Failure> {
        let message = wire::notification(method, &json!({}));
        match &self.transport {
            Transport::Pipes(requests) => {
                let closed = |_| Failure::NotSent("it has closed its input".to_owned());
                requests.send(message).await.map_err(closed)
            }
            Transport::Http(http, _) => http.notify(message).await,
        }
    }

    /// Has the server tell of changes to its lists, for as long as it will.
    pub(super) async fn listen(&self) {
        const PAUSE: Duration = Duration::from_secs(30);

        let kinds = ["toolsListChanged", "promptsListChanged", "resourcesListChanged"];
        let wanted = Value::from_iter(kinds.map(|kind| (kind, true)));
        let params = Object::from_iter([("notifications".to_owned(), wanted)]);
        if self.is_stateless {
            let listen = || self.request("subscriptions/listen", params.clone());
            while !matches!(listen().await, Err(Failure::Refused(_))) {
                sleep(PAUSE).await;
            }
        } else if let Transport::Http(http, _) = &self.transport {
            http.listen(&self.inbox).await;
        }
    }
}

impl Exchange {
    pub(super) async fn next(&mut self) -> Event {
        tokio::select! {
            biased;
            Some(update) = self.expected.update.recv() => Event::Update(update),
            outcome = &mut self.expected.outcome => Event::Answer(outcome.unwrap_or_else(lost)),
        }
    }

    /// Waits for the answer alone. Any news stays for [`next`](Self::next).
    pub(super) async fn outcome(&mut self) -> Reply {
        (&mut self.expected.outcome).await.unwrap_or_else(lost)
    }
}

fn lost(_: RecvError) -> Reply {
    Err(Failure::Lost("it has gone".to_owned()))
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Session { transport, inbox, is_stateless } = &self.session;
        let is_unanswered = inbox.forget(self.expected.id);
        let mut is_told = false;
        if let (Some(mut posting), Transport::Http(_, runtime)) = (self.posting.take(), transport) {
            // A connection can be used again only if its response is read to the end.
            let grace = if is_unanswered { Duration::ZERO } else { Duration::from_secs(1) };
            runtime.spawn(async move {
                drop(timeout(grace, &mut posting).await);
                posting.abort();
            });
            is_told = *is_stateless;
        }
        if is_unanswered && self.is_a_call && !is_told {
            let params = json!({ "requestId": self.expected.id });
            inbox.reply(wire::notification("notifications/cancelled", &params));
        }
    }
}
