//! The operations that one JavaScript thread has under way, each known by a number.
//!
//! An object for each would be freed only when the event loop turns, which a loop of calls in memory
//! never lets it do.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use napi::bindgen_prelude::{Function, FunctionRef};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Result, Status};
use napi_derive::napi;
use serde_json::{Value, json};
use sharedos_embed::{Answer, Ceiling, Error, Failure, Operation, Run, Step};

use crate::text::{read, throw, write};

/// Gets the number of an operation that has been woken. It does not keep the event loop alive.
type Bell = ThreadsafeFunction<u32, (), u32, Status, false, true>;

/// When its thread is terminated, it is dropped, and the operations end in the background.
#[napi]
pub struct Stepper {
    operations: RefCell<BTreeMap<u32, Rc<Operation>>>,
    last_number: Cell<u32>,
    bell: Arc<Bell>,
}

struct Ringer(Arc<Bell>, u32);

impl Wake for Ringer {
    fn wake(self: Arc<Self>) {
        // It fails only once the thread has ended.
        self.0.call(self.1, ThreadsafeFunctionCallMode::NonBlocking);
    }
}

impl Stepper {
    pub(crate) fn keep(&self, operation: sharedos_embed::Result<Operation>) -> Result<u32> {
        let operation = Rc::new(operation.map_err(throw)?);
        let mut operations = self.operations.borrow_mut();
        let mut number = self.last_number.get().wrapping_add(1);
        while operations.contains_key(&number) {
            number = number.wrapping_add(1);
        }
        self.last_number.set(number);
        operations.insert(number, operation);
        Ok(number)
    }

    /// The table is not borrowed meanwhile, since a ceiling may begin another operation.
    fn get(&self, number: u32) -> Result<Rc<Operation>> {
        let operation = self.operations.borrow().get(&number).cloned();
        operation.ok_or_else(|| throw(Error::invalid("the operation has ended")))
    }
}

#[napi]
impl Stepper {
    /// `wake` runs in the async context of this call, so it must run none of the program's code.
    #[napi(constructor)]
    pub fn new(wake: Function<'_, u32, ()>) -> Result<Self> {
        let bell = wake.build_threadsafe_function().callee_handled::<false>().weak::<true>();
        let bell = Arc::new(bell.build()?);
        Ok(Self { operations: RefCell::default(), last_number: Cell::new(0), bell })
    }

    /// The next step, as a list that starts with its kind.
    #[napi(catch_unwind)]
    pub fn step(
        &self,
        env: Env,
        number: u32,
        ceiling: Option<FunctionRef<String, String>>,
    ) -> Result<String> {
        let ceiling = ceiling.map(|function| as_ceiling(env, function));
        Ok(match self.get(number)?.step(ceiling) {
            Step::Pending => r#"["pending"]"#.to_owned(),
            Step::Own => r#"["own"]"#.to_owned(),
            Step::Run(Run { ticket, call_id, rewritten, is_under_view }) => write([
                "run".into(),
                ticket.into(),
                call_id.as_str().into(),
                rewritten.into(),
                is_under_view.into(),
            ]),
            Step::Ask(ticket, port, input) => {
                write(["ask".into(), ticket.into(), port.name().into(), input])
            }
            Step::Report(port, message) => write(["report".into(), port.into(), message.into()]),
            Step::Return(value) => write(["return".into(), value]),
            Step::Raise(error) => write(["raise".into(), json!(error)]),
        })
    }

    /// Has `wake` called once, when another step is due.
    #[napi]
    pub fn when_woken(&self, number: u32) -> Result<()> {
        self.get(number)?.when_woken(Arc::new(Ringer(Arc::clone(&self.bell), number)).into());
        Ok(())
    }

    /// Blocks until another step is due, for a process whose event loop will not turn again.
    #[napi]
    pub fn wait(&self, number: u32, milliseconds: u32) -> Result<bool> {
        Ok(self.get(number)?.wait(Duration::from_millis(milliseconds.into())))
    }

    /// Tells what a function or a port returned, if the kernel needs that.
    #[napi(catch_unwind)]
    pub fn answer(&self, number: u32, ticket: u32, value: Option<String>) -> Result<()> {
        let value = value.as_deref().map_or(Ok(Value::Null), read)?;
        self.get(number)?.answer(ticket, Answer::Value(value));
        Ok(())
    }

    /// Tells that it threw.
    #[napi(catch_unwind)]
    pub fn fail(&self, number: u32, ticket: u32, failure: String) -> Result<()> {
        let failure: Failure =
            serde_json::from_str(&failure).map_err(|error| throw(Error::invalid(error)))?;
        self.get(number)?.answer(ticket, Answer::Failed(failure));
        Ok(())
    }

    /// Tells that it was cancelled.
    #[napi]
    pub fn interrupt(&self, number: u32, ticket: u32) -> Result<()> {
        self.get(number)?.answer(ticket, Answer::Interrupted);
        Ok(())
    }

    /// Asks the operation to end soon.
    #[napi]
    pub fn cancel(&self, number: u32) -> Result<()> {
        self.get(number)?.cancel();
        Ok(())
    }

    /// Forgets the operation. If it has not ended, it does so in the background.
    #[napi(catch_unwind)]
    pub fn release(&self, number: u32) {
        self.operations.borrow_mut().remove(&number);
    }
}

/// `function` gives `{"verdict": …}`, or `{"problem": TEXT}` if the program's ceiling threw.
fn as_ceiling(env: Env, function: FunctionRef<String, String>) -> Ceiling {
    Rc::new(move |attempt, context| {
        let answer = function.borrow_back(&env).and_then(|it| it.call(write([attempt, context])));
        let answer = answer.and_then(|text| read(&text)).map_err(|error| error.to_string())?;
        match answer.get("problem").and_then(Value::as_str) {
            Some(problem) => Err(problem.to_owned()),
            None => Ok(answer.get("verdict").cloned().unwrap_or_default()),
        }
    })
}

impl fmt::Debug for Stepper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stepper").finish_non_exhaustive()
    }
}
