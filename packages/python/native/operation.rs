//! An operation, whose steps Python gets as tuples that start with their kind.

use std::rc::Rc;
use std::time::{Duration, Instant};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use serde_json::{Value, json};
use sharedos_embed::{Answer, Ceiling, Failure, Run, Step, Ticket};

use crate::bell::Bell;
use crate::callbacks::call_back;
use crate::values::{Purpose, from_json, raise, to_json};

/// How long Ctrl-C may go unnoticed while a thread waits.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

#[pyclass(frozen, module = "sharedos._native")]
pub(crate) struct Operation(pub(crate) sharedos_embed::Operation);

#[pymethods]
impl Operation {
    /// The next step, which may be `pending`.
    fn step<'py>(
        &self,
        py: Python<'py>,
        ceiling: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        to_tuple(py, self.0.step(ceiling.map(as_ceiling)))
    }

    /// The next step that is not `pending`, unless `patience` seconds pass. Other threads run meanwhile.
    fn block<'py>(
        &self,
        py: Python<'py>,
        ceiling: Option<Py<PyAny>>,
        patience: Option<f64>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let ceiling = ceiling.map(as_ceiling);
        let limit = patience.map(|seconds| (Instant::now(), seconds));
        let has_time =
            || limit.is_none_or(|(began, seconds)| began.elapsed().as_secs_f64() < seconds);
        loop {
            match self.0.step(ceiling.clone()) {
                Step::Pending if has_time() => py.detach(|| self.0.wait(SIGNAL_INTERVAL)),
                step => return to_tuple(py, step),
            };
            py.check_signals()?;
        }
    }

    fn when_woken(&self, bell: &Bell, number: u64) {
        self.0.when_woken(bell.waker(number));
    }

    fn answer(&self, ticket: Ticket, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.answer(ticket, Answer::Value(to_json(value, Purpose::Output)?));
        Ok(())
    }

    fn fail(
        &self,
        ticket: Ticket,
        message: Option<&str>,
        code: Option<&str>,
        unchanged: bool,
    ) -> PyResult<()> {
        let code = code
            .map(str::parse)
            .transpose()
            .map_err(|error| raise(sharedos_embed::Error::invalid(error)))?;
        let failure = Failure { message: message.map(str::to_owned), code, unchanged };
        self.0.answer(ticket, Answer::Failed(failure));
        Ok(())
    }

    fn interrupt(&self, ticket: Ticket) {
        self.0.answer(ticket, Answer::Interrupted);
    }

    fn cancel(&self) {
        self.0.cancel();
    }

    fn abandon(&self) {
        self.0.abandon();
    }
}

fn as_ceiling(function: Py<PyAny>) -> Ceiling {
    Rc::new(move |request, context| {
        let call = |py: Python<'_>| {
            let verdict =
                function.bind(py).call1((from_json(py, &request)?, from_json(py, &context)?))?;
            to_json(&verdict, Purpose::Input)
        };
        // Wording the error runs Python's code too.
        let answer =
            Python::attach(|py| call_back(|| Ok(call(py).map_err(|error| error.to_string()))));
        answer.unwrap_or_else(|_| Err("the interpreter is exiting".to_owned()))
    })
}

fn to_tuple(py: Python<'_>, step: Step) -> PyResult<Bound<'_, PyTuple>> {
    match step {
        Step::Pending => (intern!(py, "pending"),).into_pyobject(py),
        Step::Run(Run { ticket, call_id, rewritten, is_under_view }) => {
            let rewritten = from_json(py, &Value::Object(rewritten))?;
            (intern!(py, "run"), ticket, call_id.as_str(), rewritten, is_under_view)
                .into_pyobject(py)
        }
        Step::Ask(ticket, port, input) => {
            (intern!(py, "ask"), ticket, port.name(), from_json(py, &input)?).into_pyobject(py)
        }
        Step::Report(port, message) => (intern!(py, "report"), port, message).into_pyobject(py),
        Step::Return(value) => (intern!(py, "return"), from_json(py, &value)?).into_pyobject(py),
        Step::Own => (intern!(py, "own"),).into_pyobject(py),
        Step::Raise(error) => {
            (intern!(py, "raise"), from_json(py, &json!(error))?).into_pyobject(py)
        }
    }
}
