//! Driving a call, which may have questions for the client's user on the way.
//!
//! A call is one operation of the kernel however many rounds it takes. In the stateless revision each
//! round ends the client's request, so the call waits here for its continuation.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sharedos_ports::json::Object;
use sharedos_ports::{Digest, Id};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Gateway;
use super::request::Request;
use super::requester::{Client, Round};
use crate::wire::{ELICIT, RpcError};

const TIME_TO_ANSWER: Duration = Duration::from_mins(10);
const MAX_SUSPENDED: usize = 256;

/// A call under way. Dropping it cancels the call.
struct Call {
    client: Arc<Client>,
    work: BoxFuture<'static, Result<Value, RpcError>>,
    rounds: mpsc::Receiver<Round>,
}

/// The calls that wait for a continuation, by the `requestState` that their client was given.
#[derive(Clone, Default)]
pub(super) struct Suspended(Arc<Mutex<HashMap<String, SuspendedCall>>>);

struct SuspendedCall {
    call: Call,
    round: Round,
    /// A digest of the caller and the request.
    fingerprint: Digest,
    _expiry: AbortOnDropHandle<()>,
}

impl Suspended {
    pub(super) fn clear(&self) {
        let calls = std::mem::take(&mut *self.0.lock());
        drop(calls);
    }

    /// Returns the `requestState`, if there is room.
    fn keep(&self, call: Call, round: Round, fingerprint: Digest) -> Option<String> {
        let mut waiting = self.0.lock();
        if waiting.len() == MAX_SUSPENDED {
            return None;
        }
        let state = Id::random().to_string();
        let (suspended, key) = (self.clone(), state.clone());
        let expiry = AbortOnDropHandle::new(tokio::spawn(async move {
            sleep(TIME_TO_ANSWER).await;
            suspended.take(&key, fingerprint);
        }));
        waiting.insert(state.clone(), SuspendedCall { call, round, fingerprint, _expiry: expiry });
        Some(state)
    }

    fn take(&self, state: &str, fingerprint: Digest) -> Option<SuspendedCall> {
        let mut waiting = self.0.lock();
        waiting.get(state).filter(|it| it.fingerprint == fingerprint)?;
        waiting.remove(state)
    }
}

impl Gateway {
    pub(super) async fn drive_call(&self, request: &Arc<Request>) -> Result<Value, RpcError> {
        let mut call = match request.param::<Option<String>>("requestState")? {
            Some(state) => self.resume(&state, request).await?,
            None => self.begin(request),
        };
        loop {
            let round = tokio::select! {
                result = &mut call.work => return result,
                Some(round) = call.rounds.recv() => round,
            };
            if request.is_stateless() {
                return self.suspend(call, round, request).await;
            }
            let answers = tokio::select! {
                result = &mut call.work => return result,
                answers = timeout(TIME_TO_ANSWER, self.ask_each(&round.questions, request)) => answers,
            };
            if let Ok(Some(answers)) = answers {
                drop(round.answers.send(answers));
            }
        }
    }

    fn begin(&self, request: &Arc<Request>) -> Call {
        let (client, rounds) = Client::new(request);
        let (gateway, request, calling) = (self.clone(), Arc::clone(request), Arc::clone(&client));
        let work = async move {
            match request.method.as_str() {
                "tools/call" => gateway.call(&request, &calling).await,
                #[cfg(feature = "upstream")]
                "resources/read" => gateway.read(&request, &calling).await,
                #[cfg(feature = "upstream")]
                "prompts/get" => gateway.prompt(&request, &calling).await,
                #[cfg(feature = "upstream")]
                "completion/complete" => gateway.complete(&request, &calling).await,
                _ => Err(RpcError::no_such_method()),
            }
        };
        Call { client, work: Box::pin(work), rounds }
    }

    /// Before the stateless revision, each question is a request from the gateway to the client.
    async fn ask_each(&self, questions: &Value, request: &Request) -> Option<Value> {
        let session = request.session.as_ref()?;
        let asker = self.fingerprint(request).await.ok()?;
        let mut answers = Object::new();
        for (key, question) in questions.as_object()? {
            let asked = session.ask(&request.outlet, ELICIT, question.get("params")?);
            answers.insert(key.clone(), self.closing.run_until_cancelled(asked).await??);
        }
        (self.fingerprint(request).await.ok()? == asker).then(|| answers.into())
    }

    async fn suspend(
        &self,
        call: Call,
        round: Round,
        request: &Request,
    ) -> Result<Value, RpcError> {
        let questions = round.questions.clone();
        let fingerprint = self.fingerprint(request).await?;
        let may_wait = self.callers.let_wait(&request.extensions).now_or_never().is_none();
        let state = may_wait.then(|| self.suspended.keep(call, round, fingerprint)).flatten();
        let state = state.ok_or_else(|| {
            let problem = format!(
                "{MAX_SUSPENDED} calls, or your share of them, wait for input already; try again later"
            );
            RpcError::new(RpcError::INTERNAL_ERROR, problem)
        })?;
        Ok(
            json!({ "resultType": "input_required", "inputRequests": questions, "requestState": state }),
        )
    }

    async fn resume(&self, state: &str, request: &Arc<Request>) -> Result<Call, RpcError> {
        let mut answers = request.param::<Option<Object>>("inputResponses")?.unwrap_or_default();
        let Some(SuspendedCall { call, round, .. }) =
            self.suspended.take(state, self.fingerprint(request).await?)
        else {
            return Err(RpcError::invalid_params(
                "that requestState has been used, has expired, or is of another call or instance; \
                 make the call again",
            ));
        };
        answers.retain(|key, _| round.questions.get(key).is_some());
        call.client.continue_in(request);
        drop(round.answers.send(answers.into()));
        Ok(call)
    }

    /// Stands for who is calling, with which namespaces, and what they ask for.
    async fn fingerprint(&self, request: &Request) -> Result<Digest, RpcError> {
        let who = self.context(&request.extensions).await.map_err(|it| self.protocol_error(it))?;
        let caller = (&who.namespace_id, &who.actor, &who.authority, &who.owner, &who.session);
        let asked = ["name", "uri", "arguments"].map(|key| request.params.get(key));
        let all = json!([caller, who.purpose, who.enabled_tool_namespaces, request.method, asked]);
        Digest::of_exact_json(&all).map_err(RpcError::invalid_params)
    }
}
