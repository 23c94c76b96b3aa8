//! Passing on a request that the kernel has allowed, with all its rounds.

use std::time::Duration;

use serde_json::value::RawValue;
use serde_json::{Value, json};
use sharedos_ports::json::Object;
use sharedos_ports::{
    CallContext, HandlerError, Namespace, OperationError, PortError, Requirement, Unanswered,
};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::errors::{before_sending, error, in_words, unavailable, unusable, with_answer};
use super::inbox::{Failure, Update, parse};
use super::redact::without_keys;
use super::result::{Fields, MAX_PARSED_VALUES};
use super::session::{Event, ForCall, Session};
use super::state::ServerState;
use crate::keys;
use crate::wire::{self, CAPABILITIES_KEY, ELICIT, RpcError};

/// How long a call waits for a server that is restarting. It is within the kernel's deadline.
const RESTART_TIMEOUT: Duration = Duration::from_secs(3);
/// Progress puts off a call's timeout, but not beyond this many times that in all.
const MAX_TIMEOUTS: u32 = 12;
const MAX_ROUNDS: usize = 32;

/// What is sent for one call.
pub(super) struct UpstreamRequest<'a> {
    pub(super) method: &'a str,
    pub(super) params: Object,
    /// The input schema of its tool.
    pub(super) schema: Option<&'a Value>,
    /// Whether the server still offers what was authorized.
    pub(super) is_as_expected: &'a (dyn Fn(&ServerState) -> bool + Sync),
}

/// Why one request of a call has no result.
enum Stop {
    Failed(Failure),
    Abandoned(OperationError),
}

#[derive(Clone)]
pub(super) struct Relay {
    server: Namespace,
    pub(super) state: watch::Receiver<ServerState>,
    timeout: Duration,
}

impl Relay {
    pub(super) fn new(
        server: Namespace,
        state: watch::Receiver<ServerState>,
        timeout: Duration,
    ) -> Self {
        Self { server, state, timeout }
    }

    /// The connection, provided that the server is up and what it offers passes `is_as_expected`.
    pub(super) async fn session_if(
        &self,
        is_as_expected: impl Fn(&ServerState) -> bool,
    ) -> Result<Session, HandlerError> {
        let barred = |state: &ServerState| {
            state.awaited_login.as_ref().filter(|it| !it.has_come()).map(|it| it.failure.clone())
        };
        let mut state = self.state.clone();
        let state =
            timeout(RESTART_TIMEOUT, state.wait_for(|it| it.is_up() || barred(it).is_some())).await;
        let state = state.ok().and_then(Result::ok);
        if let Some(failure) = state.as_deref().and_then(barred) {
            return Err(before_sending(in_words(failure)));
        }
        let state = state.filter(|state| is_as_expected(state));
        state.and_then(|state| state.session.clone()).ok_or_else(unavailable)
    }

    /// Makes the call, and puts the server's questions to the caller until there is a result.
    pub(super) async fn call(
        &self,
        mut outgoing: UpstreamRequest<'_>,
        call: &CallContext,
    ) -> Result<Value, HandlerError> {
        for round in 0..MAX_ROUNDS {
            let result = self.send(&outgoing, call).await.map_err(|error| match error {
                HandlerError::Unchanged(_) if round > 0 => {
                    unusable("it went down between two rounds")
                }
                error => error,
            })?;
            let fields = Fields::of(result.get()).map_err(unusable)?;
            match fields.get::<String>("resultType").as_deref() {
                None | Some("complete") => return self.output(&fields, call),
                Some("input_required") => {
                    self.continue_from(&fields, &mut outgoing.params, call).await?
                }
                Some(_) => return Err(unusable("its result is of a type that was not asked for")),
            }
        }
        Err(unusable(format_args!("it asked for input more than {MAX_ROUNDS} times")))
    }

    /// A request is sent again only if the server turned it away because its session had expired.
    async fn send(
        &self,
        outgoing: &UpstreamRequest<'_>,
        call: &CallContext,
    ) -> Result<Box<RawValue>, HandlerError> {
        for _ in 0..2 {
            let session = self.session_if(outgoing.is_as_expected).await?;
            let failure = match self.exchange(&session, outgoing, call).await {
                Ok(result) => return Ok(result),
                Err(Stop::Abandoned(error)) => return Err(HandlerError::Failed(error)),
                Err(Stop::Failed(Failure::Expired)) => continue,
                Err(Stop::Failed(Failure::Refused(own))) => return Err(self.refusal(own, call)),
                Err(Stop::Failed(failure)) => failure,
            };
            tracing::debug!(error = ?without_keys(&failure.to_string()), "a call got no answer");
            if !matches!(failure, Failure::Throttled { .. } | Failure::ScopeRequired(_)) {
                session.inbox.mark_stale();
            }
            return Err(in_words(failure));
        }
        Err(unavailable())
    }

    /// The server's own error, without what is the gateway's to say.
    fn refusal(&self, mut own: RpcError, call: &CallContext) -> HandlerError {
        if own.code == RpcError::URL_ELICITATION_REQUIRED && !self.may_ask(call) {
            let message = "The server asked for input, which may not be relayed.";
            return HandlerError::Failed(error("input_required", message));
        }
        // To a client, these would be about its own request to the gateway.
        if RpcError::ABOUT_ONE_HOP.contains(&own.code) {
            own.code = RpcError::INTERNAL_ERROR;
        }
        if let Some(Value::Object(data)) = &mut own.data {
            data.retain(|key, _| !key.starts_with("sharedos/"));
        }
        with_answer(error("server_error", &own.message), keys::ERROR, json!(own))
    }

    async fn exchange(
        &self,
        session: &Session,
        UpstreamRequest { method, params, schema, .. }: &UpstreamRequest<'_>,
        call: &CallContext,
    ) -> Result<Box<RawValue>, Stop> {
        let for_call = ForCall { meta: self.meta_for(session, call), schema: *schema };
        let sent =
            timeout(self.timeout, session.send(method, params.clone(), Some(for_call))).await;
        let sent = sent.unwrap_or_else(|_| Err(Failure::NotSent("it does not read".to_owned())));
        let mut exchange = sent.map_err(Stop::Failed)?;

        let in_all = self.timeout.saturating_mul(MAX_TIMEOUTS);
        let mut left = in_all;
        let mut questions = 0;
        loop {
            let began = Instant::now();
            let Ok(event) = timeout(self.timeout.min(left), exchange.next()).await else {
                let limit = if left < self.timeout { in_all } else { self.timeout };
                return Err(Stop::Failed(Failure::Unusable(format!("none came within {limit:?}"))));
            };
            left = left.saturating_sub(began.elapsed().max(Duration::from_micros(1)));
            match event {
                Event::Answer(outcome) => return outcome.map_err(Stop::Failed),
                Event::Update(Update::Progress(_)) if left.is_zero() => {
                    return Err(Stop::Failed(Failure::Unusable(format!(
                        "none came within {in_all:?}"
                    ))));
                }
                Event::Update(Update::Progress(progress)) => call.report(progress),
                Event::Update(Update::Question { id, .. }) if questions == MAX_ROUNDS => {
                    session.inbox.decline(&id)
                }
                Event::Update(Update::Question { id, params }) => {
                    questions += 1;
                    tokio::select! {
                        biased;
                        // A server may tire of waiting for a person, and go on without them.
                        outcome = exchange.outcome() => return outcome.map_err(Stop::Failed),
                        passed = self.pass_question(session, &id, params, call) => {
                            passed.map_err(Stop::Abandoned)?;
                        }
                    }
                }
            }
        }
    }

    /// The caller's trace and, if the server may ask them things, their capability to answer.
    fn meta_for(&self, session: &Session, call: &CallContext) -> Object {
        let note = |key| call.notes()?.get(key);
        let mut meta = note(keys::TRACE).and_then(Value::as_object).cloned().unwrap_or_default();
        if session.is_stateless
            && let Some(capability) = note(keys::ELICITATION)
            && self.may_ask(call)
        {
            meta.insert(CAPABILITIES_KEY.to_owned(), json!({ "elicitation": capability }));
        }
        meta
    }

    fn may_ask(&self, call: &CallContext) -> bool {
        self.permit().is_ok_and(|permit| call.could(&permit.action, &permit.resource))
    }

    fn permit(&self) -> Result<Requirement, PortError> {
        Ok(Requirement::parse(&format!("{}:/client/elicitation", self.server), "relay")?)
    }

    async fn ask(&self, questions: Value, call: &CallContext) -> Result<Value, Unanswered> {
        let can_answer = call.notes().is_some_and(|notes| notes.contains_key(keys::ELICITATION));
        let Some(permit) = self.permit().ok().filter(|_| can_answer) else {
            let message = "The server asked for input, which this client cannot give.";
            return Err(Unanswered::NotAsked(error("input_required", message)));
        };
        call.ask(permit, questions).await
    }

    /// Before the stateless revision, a server asks by a request of its own while the call is open.
    async fn pass_question(
        &self,
        session: &Session,
        id: &Value,
        params: Value,
        call: &CallContext,
    ) -> Result<(), OperationError> {
        const KEY: &str = "question";

        let answers = self.ask(json!({ KEY: { "method": ELICIT, "params": params } }), call).await;
        match answers.as_ref().ok().and_then(|answers| answers.get(KEY)) {
            Some(answer) => session.inbox.reply(wire::answer(id, Ok(answer))),
            None => session.inbox.decline(id),
        }
        match answers {
            Err(Unanswered::Abandoned(error)) => Err(error),
            _ => Ok(()),
        }
    }

    /// Makes `params` those of the request that follows a result of `input_required`.
    async fn continue_from(
        &self,
        result: &Fields<'_>,
        params: &mut Object,
        call: &CallContext,
    ) -> Result<(), HandlerError> {
        params.retain(|key, _| key != "requestState" && key != "inputResponses");
        if let Some(state) = result.get::<String>("requestState") {
            params.insert("requestState".to_owned(), state.into());
        }
        let questions = result.get::<Object>("inputRequests").unwrap_or_default();
        // With neither, the next round would be the same call over again.
        if questions.is_empty() && !params.contains_key("requestState") {
            return Err(unusable("it asked for input, and did not say which"));
        }
        if questions.values().any(|question| question.get("method").is_none_or(|it| it != ELICIT)) {
            let message = "The server asked for sampling or roots, which the gateway declines.";
            return Err(HandlerError::Failed(error("input_required", message)));
        }
        if !questions.is_empty() {
            let answers = self.ask(questions.into(), call).await.map_err(|why| {
                let (Unanswered::NotAsked(error) | Unanswered::Abandoned(error)) = why;
                HandlerError::Failed(error)
            })?;
            params.insert("inputResponses".to_owned(), answers);
        }
        Ok(())
    }

    fn output(&self, result: &Fields<'_>, call: &CallContext) -> Result<Value, HandlerError> {
        let text = result.passed_on().map_err(unusable)?;
        let output = match call.notes().is_some_and(|notes| notes.contains_key(keys::VERBATIM)) {
            true => Value::String(text),
            false => parse(&text, MAX_PARSED_VALUES).map_err(unusable)?,
        };
        if result.get("isError") != Some(true) {
            return Ok(output);
        }
        let message = result.content().next().and_then(|first| first.get("text"));
        let message = message.unwrap_or_else(|| "The tool failed.".to_owned());
        Err(with_answer(error("tool_error", message), keys::RESULT, output))
    }
}
