//! What passes between the kernel's future and the program that steps through it.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::Deserialize;
use serde_json::Value;
use sharedos_kernel::ProviderError;
use sharedos_ports::json::Object;
use sharedos_ports::{AccessContext, Id, PortError, ReasonCode};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::error::Error;

/// What the program is to do next. The last three end the operation.
#[derive(Debug)]
pub enum Step {
    /// Wait until the operation is woken, and step again.
    Pending,
    /// Call the tool's function, and answer.
    Run(Run),
    /// Call one of the program's ports with this input, and answer. Other steps may be taken meanwhile.
    Ask(Ticket, Port, Value),
    /// Tell the program's error hook what went wrong with the port of this name.
    Report(String, String),
    /// Return this.
    Return(Value),
    /// Return what the function returned, or raise what it raised.
    Own,
    /// Raise this.
    Raise(Error),
}

/// Ties an [`Answer`] to its question.
pub type Ticket = u32;

/// A call that the kernel has allowed, charged and recorded.
#[derive(Debug)]
pub struct Run {
    /// For the answer.
    pub ticket: Ticket,
    /// The id on the call's events.
    pub call_id: Id,
    /// The arguments that the function must get in place of the caller's, such as a checked path.
    pub rewritten: Object,
    /// Whether a view applies. The answer must then hold the result, and no error of the function
    /// reaches the caller.
    pub is_under_view: bool,
}

/// A port that a program can supply, and that may take its time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Port {
    /// Gets a context, and gives a list of grants.
    Grants,
    /// Gets a context, and gives the version of the policy. The program keeps the policy itself.
    Policy,
    /// Gets a list of events, and gives anything.
    Audit,
}

impl Port {
    /// The option that supplies it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Grants => "grants",
            Self::Policy => "policy",
            Self::Audit => "audit",
        }
    }
}

/// The program's ceiling, which is called within a step. It gets a request and a context, and gives
/// `true`, `false` or `{"rule": NAMES, "ask": BOOL}`, with one name or a list. Anything else fails
/// closed.
pub type Ceiling = Rc<dyn Fn(Value, Value) -> Result<Value, String>>;

/// How a function or a port ended.
#[derive(Debug)]
pub enum Answer {
    /// It returned this. A function's result may be left out unless a view applies or a model waits.
    Value(Value),
    /// It raised an error.
    Failed(Failure),
    /// It was cancelled, and has unwound.
    Interrupted,
}

/// An error of the program's. A function's is shown to a model, and a port's to the error hook.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Failure {
    /// Without one, nothing is told but that it failed.
    pub message: Option<String>,
    /// A function's own code for it.
    pub code: Option<ReasonCode>,
    /// Whether a function is certain to have changed nothing, so that its charge is given back.
    pub unchanged: bool,
}

tokio::task_local! {
    /// The operation that this thread is stepping through, by which a port finds its program.
    static CURRENT: (Arc<Exchange>, Option<Ceiling>);
}

/// One operation's side of the conversation. It is also that operation's waker.
#[derive(Default)]
pub(crate) struct Exchange {
    state: Mutex<State>,
    woken: Condvar,
    pub(crate) cancel: CancellationToken,
}

#[derive(Default)]
struct State {
    steps: VecDeque<Step>,
    /// By ticket.
    answers: Vec<Option<oneshot::Sender<Answer>>>,
    is_woken: bool,
    waker: Option<Waker>,
    /// Whom the operation acts for, once a port of the program has been asked about them.
    context: Option<AccessContext>,
    /// Whether the function has been run, and no view stands between it and its caller.
    has_own_result: bool,
    first_report: Option<String>,
}

impl Exchange {
    /// Does `work` with this as the current exchange.
    pub(crate) fn enter<T>(
        self: &Arc<Self>,
        ceiling: Option<Ceiling>,
        work: impl FnOnce() -> T,
    ) -> T {
        CURRENT.sync_scope((Arc::clone(self), ceiling), work)
    }

    pub(crate) fn current() -> Result<Arc<Self>, PortError> {
        Ok(CURRENT.try_with(|(exchange, _)| Arc::clone(exchange)).map_err(|_| GONE)?)
    }

    pub(crate) fn current_ceiling() -> Result<Ceiling, PortError> {
        Ok(CURRENT.try_with(|(_, ceiling)| ceiling.clone()).ok().flatten().ok_or(GONE)?)
    }

    /// Has the program call a port.
    pub(crate) async fn ask(&self, port: Port, input: Value) -> Result<Value, PortError> {
        match self.post(|ticket| Step::Ask(ticket, port, input)).await {
            Answer::Value(value) => Ok(value),
            Answer::Failed(failure) => Err(failure.message.unwrap_or_default().into()),
            Answer::Interrupted => Err("it was interrupted".into()),
        }
    }

    /// Has the program call the function.
    pub(crate) async fn run(&self, call_id: Id, rewritten: Object, is_under_view: bool) -> Answer {
        let answer =
            self.post(|ticket| Step::Run(Run { ticket, call_id, rewritten, is_under_view }));
        let answer = answer.await;
        self.state.lock().has_own_result = !is_under_view;
        answer
    }

    async fn post(&self, step: impl FnOnce(Ticket) -> Step) -> Answer {
        let (sender, answer) = oneshot::channel();
        {
            let State { steps, answers, .. } = &mut *self.state.lock();
            steps.push_back(step(answers.len() as Ticket));
            answers.push(Some(sender));
        }
        answer.await.unwrap_or(Answer::Interrupted)
    }

    pub(crate) fn answer(&self, ticket: Ticket, answer: Answer) {
        let sender = self.state.lock().answers.get_mut(ticket as usize).and_then(Option::take);
        if let Some(sender) = sender {
            // The kernel may have stopped waiting, at its deadline.
            drop(sender.send(answer));
        }
    }

    /// Ends every wait for the program, which has left.
    pub(crate) fn abandon(&self) {
        self.cancel.cancel();
        let unanswered = std::mem::take(&mut self.state.lock().answers);
        drop(unanswered);
    }

    /// The kernel's error hook. It has no listener on the sandbox's own threads.
    pub(crate) fn report(error: &ProviderError) {
        if let Ok(exchange) = Self::current() {
            exchange.state.lock().first_report.get_or_insert_with(|| error.to_string());
            exchange.warn(&error.kind.to_string(), error.to_string());
        }
    }

    pub(crate) fn warn(&self, port: &str, message: String) {
        self.state.lock().steps.push_back(Step::Report(port.to_owned(), message));
    }

    pub(crate) fn next_step(&self) -> Option<Step> {
        self.state.lock().steps.pop_front()
    }

    pub(crate) fn first_report(&self) -> Option<String> {
        self.state.lock().first_report.clone()
    }

    pub(crate) fn has_own_result(&self) -> bool {
        self.state.lock().has_own_result
    }

    pub(crate) fn context(&self) -> Option<AccessContext> {
        self.state.lock().context.clone()
    }

    pub(crate) fn set_context(&self, context: &AccessContext) {
        self.state.lock().context = Some(context.clone());
    }

    /// Whether it has been woken since this was last asked.
    pub(crate) fn take_wake(&self) -> bool {
        std::mem::take(&mut self.state.lock().is_woken)
    }

    pub(crate) fn wait(&self, patience: Duration) -> bool {
        let mut state = self.state.lock();
        self.woken.wait_while_for(&mut state, |state| !state.is_woken, patience);
        state.is_woken
    }

    pub(crate) fn when_woken(&self, waker: Waker) {
        let mut state = self.state.lock();
        if state.is_woken {
            drop(state);
            waker.wake();
        } else {
            state.waker = Some(waker);
        }
    }
}

const GONE: &str = "the caller has left, so none of its code can be run";

impl Wake for Exchange {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let waker = {
            let mut state = self.state.lock();
            state.is_woken = true;
            state.waker.take()
        };
        self.woken.notify_all();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}
