//! Serving one client that writes a message to a line.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::{AbortHandle, JoinSet};

use super::Gateway;
use super::batch::Answers;
use super::outlet::{Outgoing, Outlet};
use super::request::{ClientSession, Request, read_object};
use super::rounds::Suspended;
use crate::Extensions;
use crate::wire::{self, Line, Lines, Message, RpcError, WITH_BATCHES, salvaged_id};

/// Further calls wait their turn. One that waits for approval does not count.
const MAX_CALLS_AT_WORK: usize = 64;
/// The memory for a client's open requests. While it is used up, no more are read.
const ROOM_BYTES: usize = 256 << 20;
/// What the smallest request counts for, which bounds their number.
const LEAST_WEIGHT: usize = ROOM_BYTES / 1024;
const MAX_UNREAD_BYTES: usize = 128 << 20;
/// How long requests may go on once the client has closed its end.
const TIME_TO_FINISH: Duration = Duration::from_secs(5);

impl Gateway {
    /// Serves one client on standard input and output, until it hangs up.
    pub async fn serve_stdio(self) -> io::Result<()> {
        // Tokio's own handles pass each message to another thread. Pipes that are opened anew can
        // be polled, and leave the flags that other processes see as they are.
        #[cfg(target_os = "linux")]
        {
            let options = tokio::net::unix::pipe::OpenOptions::new();
            if let Ok(input) = options.open_receiver("/proc/self/fd/0")
                && let Ok(output) = options.open_sender("/proc/self/fd/1")
            {
                return self.serve_streams(input, output).await;
            }
        }
        self.serve_streams(tokio::io::stdin(), tokio::io::stdout()).await
    }

    /// Serves one client that writes a message to a line, until it hangs up.
    pub async fn serve_streams(
        self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let closing = self.closing.child_token();
        let (outlet, outgoing) = Outlet::new();
        let connection = Connection {
            gateway: Self { closing, suspended: Suspended::default(), ..self },
            outlet,
            session: Arc::default(),
            room: Arc::new(Semaphore::new(ROOM_BYTES)),
            at_work: Arc::new(Semaphore::new(MAX_CALLS_AT_WORK)),
            tasks: JoinSet::new(),
            open: HashMap::new(),
            is_watching: false,
        };
        match tokio::try_join!(connection.serve(input), write_each(outgoing, output)) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }
}

/// Ends once every outlet is gone.
async fn write_each(
    mut outgoing: mpsc::UnboundedReceiver<Outgoing>,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    while let Some(mut message) = outgoing.recv().await {
        message.text.push('\n');
        output.write_all(message.text.as_bytes()).await?;
        output.flush().await?;
    }
    Ok(())
}

/// Where the answer to a request goes.
enum Reply {
    Alone(Outlet),
    In(Arc<Batch>),
}

/// It is sent once the last of its requests is answered or cancelled, and so lets go of it.
struct Batch {
    answers: Mutex<Answers>,
    outlet: Outlet,
}

impl Reply {
    /// `slot` is kept until an answer that goes alone has been written.
    fn send(
        &self,
        id: &Value,
        outcome: Result<String, RpcError>,
        slot: Option<OwnedSemaphorePermit>,
    ) {
        match self {
            Self::Alone(outlet) => outlet.send_holding(wire::answer(id, outcome), slot),
            Self::In(batch) => batch.answers.lock().add(id, outcome),
        }
    }

    /// Answers a message that could not be read.
    fn refuse(&self, text: &[u8], error: RpcError) {
        self.send(&salvaged_id(text).unwrap_or_default(), Err(error), None);
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        if let Some(text) = std::mem::take(self.answers.get_mut()).into_text() {
            self.outlet.send(text);
        }
    }
}

struct Connection {
    gateway: Gateway,
    outlet: Outlet,
    session: Arc<ClientSession>,
    room: Arc<Semaphore>,
    at_work: Arc<Semaphore>,
    /// Each ends with the id of its request.
    tasks: JoinSet<Value>,
    open: HashMap<Value, AbortHandle>,
    is_watching: bool,
}

impl Connection {
    async fn serve(mut self, input: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut lines = Lines(BufReader::with_capacity(64 << 10, input));
        // However the input ends, what was asked before is still answered.
        while let Ok(Some(line)) = lines.next().await {
            while let Some(ended) = self.tasks.try_join_next() {
                if let Ok(id) = ended
                    && self.open.get(&id).is_some_and(AbortHandle::is_finished)
                {
                    self.open.remove(&id);
                }
            }
            self.take(line).await;
            self.outlet.caught_up().await;
        }
        self.gateway.end_subscriptions();
        let finished = async { while self.tasks.join_next().await.is_some() {} };
        drop(tokio::time::timeout(TIME_TO_FINISH, finished).await);
        self.tasks.shutdown().await;
        Ok(())
    }

    async fn take(&mut self, line: Line) {
        let reply = Reply::Alone(self.outlet.clone());
        let text = match &line {
            Line::Whole(text) if text.trim_ascii().is_empty() => return,
            Line::Whole(text) => text,
            Line::TooLong(ends) => {
                return reply.refuse(ends, RpcError::invalid_request("send at most 16 MiB"));
            }
        };
        let has_batches = *self.session.revision.lock() == Some(WITH_BATCHES);
        match has_batches.then(|| wire::batch(text)).flatten() {
            None => self.take_one(text, reply).await,
            Some(Err(error)) => reply.refuse(b"", error),
            Some(Ok(messages)) => {
                let batch =
                    Arc::new(Batch { answers: Mutex::default(), outlet: self.outlet.clone() });
                for message in messages {
                    self.take_one(message.get().as_bytes(), Reply::In(Arc::clone(&batch))).await;
                }
            }
        }
    }

    async fn take_one(&mut self, text: &[u8], reply: Reply) {
        match Message::parse(text) {
            Ok(Message::Request { id, method, params }) => {
                self.start(id, method, params, reply).await
            }
            Ok(Message::Notification { method, params }) => {
                self.handle_notification(&method, params)
            }
            Ok(Message::Answer { id, outcome }) => self.session.take_answer(&id, outcome.ok()),
            Err(error) => reply.refuse(text, error),
        }
    }

    async fn start(&mut self, id: Value, method: String, params: Option<&RawValue>, reply: Reply) {
        let (params, weight) = match read_object(params) {
            Ok(read) => read,
            Err(error) => return reply.send(&id, Err(error), None),
        };
        let weight = weight.clamp(LEAST_WEIGHT, ROOM_BYTES) as u32;
        let room = Arc::clone(&self.room).acquire_many_owned(weight).await;

        let mut request = Request::new(id.clone(), method, params, self.outlet.clone());
        request.session = Some(Arc::clone(&self.session));
        request.agreed = *self.session.revision.lock();
        request.room = room.ok();
        let request = Arc::new(request);
        let (gateway, at_work) = (self.gateway.clone(), Arc::clone(&self.at_work));
        let task = self.tasks.spawn(async move {
            if request.is_a_call() {
                let slot = at_work.acquire_owned().await;
                *request.slot.lock() = slot.ok();
            }
            let mut outcome = gateway.respond(&request).await;
            if request.outlet.unsent_bytes() > MAX_UNREAD_BYTES {
                let problem = "its answer was dropped, since 128 MiB of others wait to be read";
                outcome =
                    Err(RpcError::new(RpcError::INTERNAL_ERROR, format!("It ran, but {problem}.")));
            }
            let slot = request.slot.lock().take();
            reply.send(&request.id, outcome, slot);
            request.id.clone()
        });
        self.open.insert(id, task);
    }

    fn handle_notification(&mut self, method: &str, params: Option<&RawValue>) {
        match method {
            "notifications/cancelled" => {
                if let Ok((params, _)) = read_object(params)
                    && let Some(task) = params.get("requestId").and_then(|id| self.open.remove(id))
                {
                    task.abort();
                }
            }
            "notifications/initialized" if !self.is_watching => {
                self.is_watching = true;
                let (gateway, outlet) = (self.gateway.clone(), self.outlet.clone());
                self.tasks.spawn(async move {
                    gateway.watch_session(&Extensions::default(), &outlet).await;
                    Value::Null
                });
            }
            _ => {}
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.gateway.end_subscriptions();
    }
}
