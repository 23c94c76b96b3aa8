//! One conversation of one agent. Each of its operations opens a turn, so a change counts at once.

mod delegate;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sharedos_kernel::{Question, Turn};
use sharedos_ports::json::respell_whole_numbers;
use sharedos_ports::{
    AccessContext, Address, EscalationStatus, Id, Namespace, Outcome, Purpose, ReasonCode,
    Timestamp, ToolName,
};
use sharedos_sandbox::shell;

use crate::error::{Error, Result, no_such_method, read};
use crate::exchange::{Exchange, Step};
use crate::operation::Operation;
use crate::scope::Scope;
use crate::shown;
use crate::tool::Tool;

/// An actor, and which of its memories is at work. Clones are cheap.
#[derive(Clone)]
pub struct Session(Arc<Acting>);

struct Acting {
    scope: Arc<Scope>,
    /// With no tool namespace switched on.
    context: AccessContext,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    actor: String,
    id: Id,
    purpose: Option<Purpose>,
    via: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WantedCall {
    /// Its own name, or the one that a model is shown.
    tool: String,
    #[serde(default)]
    arguments: Value,
    /// In place of the arguments, why the program could not read what the model wrote.
    problem: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Waiting {
    id: Id,
    seconds: Option<f64>,
}

impl Session {
    pub(crate) fn new(scope: &Arc<Scope>, options: Value) -> Result<Self> {
        let Written { actor, id, purpose, via } = read(options)?;
        let purpose = purpose.unwrap_or(Purpose::literal("general"));
        let mut context = AccessContext::new(
            scope.id.clone(),
            actor.trim().parse()?,
            scope.owner.clone(),
            purpose,
        );
        context.session = id;
        if let Some(via) = via {
            context.authority = via.trim().parse::<Address>()?;
        }
        Ok(Self(Arc::new(Acting { scope: Arc::clone(scope), context })))
    }

    /// Begins a call that the program makes itself. It ends in [`Step::Own`], unless it is refused or
    /// a view applies.
    pub fn invoke(&self, tool: &Tool, arguments: Value) -> Result<Operation> {
        let definition = tool.definition();
        let name = definition.name.clone();
        // It would be decided by the other function's needs.
        if self.0.scope.setup.tools.get(&name).is_some_and(|known| !known.is_same(tool)) {
            return Err(Error::invalid(format!(
                "this session's kernel has another function as the tool {name}; \
                 give it this one in `tools`, or rename one"
            )));
        }
        self.begin_own_call(name, definition.namespace.clone(), arguments)
    }

    /// Begins one of these. `call` and `prepare` return `{output, text, error}`, and raise no refusal.
    ///
    /// | Method | Input | Returns |
    /// |---|---|---|
    /// | `tools` | Nothing | Those that the actor may use |
    /// | `call`, `prepare`, `explain` | `tool`, and `arguments` or the `problem` with them | The result for a model, or the explanation |
    /// | `shell` | The arguments of `shell.run` | Its output |
    /// | `wait` | A request's `id`, and perhaps `seconds` | Its `id`, `status` and `reason` |
    /// | `delegate` | As for a tenant's `grant` | Null |
    pub fn start(&self, method: &str, input: Value) -> Result<Operation> {
        match method {
            "tools" => self.begin(input, Acting::tools),
            "call" => self.begin(input, Acting::call),
            "prepare" => self.begin(input, Acting::prepare),
            "explain" => self.begin(input, Acting::explain),
            "wait" => self.begin(input, Acting::wait),
            "delegate" => self.begin(input, Acting::delegate),
            "shell" if self.0.scope.setup.has_sandbox() => self.begin_own_call(
                ToolName::literal(shell::TOOL),
                Namespace::literal(shell::NAMESPACE),
                input,
            ),
            "shell" => Err(Error::invalid("the kernel has no sandbox; make it with `sandbox`")),
            _ => Err(no_such_method(method)),
        }
    }

    fn begin<I: DeserializeOwned, F: Future<Output = Result<Value>> + Send + 'static>(
        &self,
        input: Value,
        method: fn(Arc<Acting>, Arc<Exchange>, I) -> F,
    ) -> Result<Operation> {
        let input = read(input)?;
        Operation::returning(&self.0.scope.setup.lease, |exchange| {
            method(Arc::clone(&self.0), exchange, input)
        })
    }

    fn begin_own_call(
        &self,
        tool: ToolName,
        namespace: Namespace,
        arguments: Value,
    ) -> Result<Operation> {
        let acting = Arc::clone(&self.0);
        Operation::new(&self.0.scope.setup.lease, |exchange| {
            acting.own_call(exchange, tool, namespace, arguments)
        })
    }
}

impl Acting {
    async fn turn(&self, enabled_tool_namespaces: BTreeSet<Namespace>) -> Turn {
        let (trace_id, now) = (Id::random(), Timestamp::now());
        let context =
            AccessContext { trace_id, now, enabled_tool_namespaces, ..self.context.clone() };
        self.scope.kernel.open_turn(context).await
    }

    async fn full_turn(&self) -> Turn {
        self.turn(self.scope.namespaces.clone()).await
    }

    /// A turn in which to make `call`, with the tool and the arguments that it means.
    async fn resolve(
        &self,
        WantedCall { tool, mut arguments, .. }: WantedCall,
    ) -> (Turn, ToolName, Value) {
        let turn = self.full_turn().await;
        let tool = match tool.parse() {
            Ok(name) if self.scope.setup.vocabulary.tools.contains(&tool) => name,
            _ => turn.tool_for_model_name(&tool).await,
        };
        respell_whole_numbers(&mut arguments);
        (turn, tool, arguments)
    }

    /// Only the tool's own namespace is on. So a refusal does not send a model to `sharedos.escalate`,
    /// which a program that calls functions itself has not offered it.
    async fn own_call(
        self: Arc<Self>,
        exchange: Arc<Exchange>,
        tool: ToolName,
        namespace: Namespace,
        mut arguments: Value,
    ) -> Step {
        respell_whole_numbers(&mut arguments);
        let turn = self.turn([namespace].into()).await;
        let outcome =
            turn.call_until(tool.clone(), arguments, exchange.cancel.cancelled()).await.outcome;
        let is_withheld = outcome.error().is_some_and(|error| error.code.is_infrastructure());
        match outcome {
            _ if exchange.has_own_result() && !is_withheld => Step::Own,
            Outcome::Succeeded { output } => Step::Return(output),
            refusal => Box::pin(self.raise(&turn, &tool, refusal)).await,
        }
    }

    async fn raise(&self, turn: &Turn, tool: &ToolName, refusal: Outcome) -> Step {
        let text = turn.text_for_model(&refusal).await;
        let Some(mut error) = Error::of_outcome(&refusal, &text) else { return Step::Own };
        let is_hidden = refusal.error().is_some_and(|it| it.code == ReasonCode::ToolUnavailable);
        if is_hidden && self.scope.setup.vocabulary.tools.contains(tool.as_str()) {
            let actor = &self.context.actor;
            error = error.with_note(format!(
                "No grant lets {actor} use {tool}, or a rule hides it; `explain` tells which."
            ));
        } else if is_hidden {
            error = error.with_note(format!(
                "The kernel has no tool {tool}; add the function to its `tools`."
            ));
        }
        Step::Raise(error)
    }

    async fn tools(self: Arc<Self>, _: Arc<Exchange>, _: Value) -> Result<Value> {
        let tools = self.full_turn().await.list_tools().await.map_err(Error::refused)?;
        Ok(tools.iter().map(shown::tool).collect())
    }

    async fn call(self: Arc<Self>, exchange: Arc<Exchange>, mut call: WantedCall) -> Result<Value> {
        let problem = call.problem.take();
        let (turn, tool, arguments) = self.resolve(call).await;
        let outcome = turn.call_until(tool, arguments, exchange.cancel.cancelled()).await.outcome;
        Ok(for_a_model(&turn, outcome, problem).await)
    }

    async fn prepare(self: Arc<Self>, _: Arc<Exchange>, mut call: WantedCall) -> Result<Value> {
        let problem = call.problem.take();
        let (turn, tool, arguments) = self.resolve(call).await;
        let outcome = match turn.prepare(tool, arguments).await {
            Outcome::Succeeded { output: () } => {
                return Ok(json!({ "output": null, "text": "", "error": null }));
            }
            Outcome::Denied { error } => Outcome::Denied { error },
            Outcome::Failed { error } => Outcome::Failed { error },
        };
        Ok(for_a_model(&turn, outcome, problem).await)
    }

    async fn explain(self: Arc<Self>, _: Arc<Exchange>, mut call: WantedCall) -> Result<Value> {
        let problem = call.problem.take();
        let (turn, tool, arguments) = self.resolve(call).await;
        let mut explanation = turn.explain(Question::call(tool, arguments)).await;
        explanation.problem = explanation.problem.map(|own| problem.unwrap_or(own));
        Ok(shown::explanation(&explanation))
    }

    async fn wait(
        self: Arc<Self>,
        exchange: Arc<Exchange>,
        Waiting { id, seconds }: Waiting,
    ) -> Result<Value> {
        let patience = seconds.map_or(Ok(Duration::MAX), Duration::try_from_secs_f64);
        let patience =
            patience.map_err(|_| Error::invalid("give the time to wait as seconds, from 0"))?;
        let began = Instant::now();
        // The kernel waits for five minutes at most.
        loop {
            let left = patience.saturating_sub(began.elapsed());
            let waiting = self.scope.kernel.wait_for_answer(&self.context, &id, left);
            let answer = exchange.cancel.run_until_cancelled(waiting).await;
            let answer = answer.ok_or_else(|| Error::unavailable("the wait was cancelled"))?;
            let receipt = answer.map_err(Error::unavailable)?.ok_or_else(|| {
                Error::invalid(format!("{} has made no request {id}", self.context.actor))
            })?;
            if receipt.status != EscalationStatus::Pending || began.elapsed() >= patience {
                return Ok(
                    json!({ "id": receipt.id, "status": receipt.status, "reason": receipt.reason }),
                );
            }
        }
    }
}

async fn for_a_model(turn: &Turn, mut outcome: Outcome, problem: Option<String>) -> Value {
    if let (Outcome::Failed { error }, Some(problem)) = (&mut outcome, problem) {
        error.message = problem;
    }
    let text = turn.text_for_model(&outcome).await;
    let error = Error::of_outcome(&outcome, &text);
    let mut result = json!({ "text": text, "error": error });
    if let Some(result) = result.as_object_mut() {
        result.insert("output".to_owned(), outcome.into_result().unwrap_or_default());
    }
    result
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.0.context).finish()
    }
}
