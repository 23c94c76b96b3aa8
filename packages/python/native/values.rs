//! Python's values as JSON, and back.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};
use serde_json::{Map, Number, Value, json};
use sharedos_embed::{Error, MAX_JSON_DEPTH, MAX_JSON_VALUES};

use crate::callbacks::call_back;

/// What a value is converted for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// To be decided on, so nothing is guessed.
    Input,
    /// To be shown, so a date or a UUID may become text.
    Output,
}

/// An error as the package's own exception.
pub(crate) fn raise(error: Error) -> PyErr {
    let exception = |py: Python<'_>| {
        let shown = from_json(py, &json!(error))?;
        Ok(PyErr::from_value(py.import("sharedos._errors")?.call_method1("from_native", (shown,))?))
    };
    Python::attach(|py| call_back(|| exception(py))).unwrap_or_else(|failed| failed)
}

pub(crate) fn to_json(value: &Bound<'_, PyAny>, purpose: Purpose) -> PyResult<Value> {
    // A list that holds another twice, which holds a third twice, is small until it is written out.
    let room = if purpose == Purpose::Input { MAX_JSON_VALUES } else { 16 * MAX_JSON_VALUES };
    Converter { purpose, room }.convert(value, MAX_JSON_DEPTH).map_err(|refusal| match refusal {
        Refusal::Raised(error) => error,
        Refusal::Unfit { path, problem, is_of_type } => {
            let steps: Vec<_> = path.iter().rev().take(8).map(String::as_str).collect();
            let place = if steps.is_empty() { "the value".to_owned() } else { steps.join(".") };
            let problem = format!("{place} {problem}");
            // `json.loads` gives no other types, but it does give NaN and half a surrogate pair.
            raise(if is_of_type {
                Error::invalid(problem)
            } else {
                Error::unfit_arguments(problem)
            })
        }
    })
}

struct Converter {
    purpose: Purpose,
    /// How many more values there may be.
    room: usize,
}

enum Refusal {
    Raised(PyErr),
    /// The path runs from the value at fault outwards.
    Unfit {
        path: Vec<String>,
        problem: String,
        is_of_type: bool,
    },
}

impl From<PyErr> for Refusal {
    fn from(error: PyErr) -> Self {
        Self::Raised(error)
    }
}

impl Refusal {
    fn unfit(problem: impl Into<String>) -> Self {
        Self::Unfit { path: Vec::new(), problem: problem.into(), is_of_type: false }
    }

    fn of_type(problem: impl Into<String>) -> Self {
        Self::Unfit { path: Vec::new(), problem: problem.into(), is_of_type: true }
    }

    fn within(mut self, key: impl ToString) -> Self {
        if let Self::Unfit { path, .. } = &mut self {
            path.push(key.to_string());
        }
        self
    }
}

impl Converter {
    fn convert(&mut self, value: &Bound<'_, PyAny>, levels: usize) -> Result<Value, Refusal> {
        self.room = self
            .room
            .checked_sub(1)
            .ok_or_else(|| Refusal::unfit("is past the limit on values; pass fewer"))?;
        if let Ok(text) = value.cast::<PyString>() {
            return Ok(text_of(text)?.into());
        } else if value.is_none() {
            return Ok(Value::Null);
        } else if let Ok(flag) = value.cast::<PyBool>() {
            return Ok(flag.is_true().into());
        } else if let Ok(integer) = value.cast::<PyInt>() {
            // A subclass may print itself otherwise.
            let digits = || value.py().get_type::<PyInt>().call_method1("__repr__", (integer,));
            return integer
                .extract::<i64>()
                .map_or_else(|_| number(digits()), |small| Ok(small.into()));
        } else if let Ok(float) = value.cast::<PyFloat>() {
            return Number::from_f64(float.value()).map(Value::from).ok_or_else(not_finite);
        }

        let too_deep =
            || Refusal::unfit(format!("holds itself, or nests over {MAX_JSON_DEPTH} levels deep"));
        let levels = levels.checked_sub(1).ok_or_else(too_deep)?;
        if let Ok(dict) = value.cast::<PyDict>() {
            // A copy, since converting an item can run code that changes the original.
            self.object(&dict.copy()?, levels)
        } else if let Ok(list) = value.cast::<PyList>() {
            self.array(&list.to_tuple(), levels)
        } else if let Ok(tuple) = value.cast::<PyTuple>() {
            self.array(tuple, levels)
        } else {
            self.other(value, levels)
        }
    }

    fn object(&mut self, dict: &Bound<'_, PyDict>, levels: usize) -> Result<Value, Refusal> {
        let mut object = Map::with_capacity(dict.len());
        for (key, item) in dict {
            let key = match key.cast::<PyString>() {
                Ok(key) => text_of(key)?.to_owned(),
                Err(_) if self.purpose == Purpose::Output => call_back(|| key.str())?.to_string(),
                Err(_) => {
                    return Err(Refusal::of_type("has a key that is not a str; convert it to one"));
                }
            };
            let item = self.convert(&item, levels).map_err(|refusal| refusal.within(&key))?;
            object.insert(key, item);
        }
        Ok(object.into())
    }

    fn array(&mut self, items: &Bound<'_, PyTuple>, levels: usize) -> Result<Value, Refusal> {
        let convert =
            |(index, item)| self.convert(&item, levels).map_err(|refusal| refusal.within(index));
        items.iter().enumerate().map(convert).collect()
    }

    /// A decimal, or what the package can make plainer, such as an enum or a dataclass.
    fn other(&mut self, value: &Bound<'_, PyAny>, levels: usize) -> Result<Value, Refusal> {
        let py = value.py();
        let values = call_back(|| py.import(intern!(py, "sharedos._values")))?;
        if value.get_type().is_subclass(&values.getattr(intern!(py, "Decimal"))?)? {
            return number(Ok(value.clone()));
        }
        let is_output = self.purpose == Purpose::Output;
        let plainer =
            call_back(|| values.call_method1(intern!(py, "plainer"), (value, is_output)))?;
        if plainer.is(py.NotImplemented()) {
            return Err(Refusal::of_type(format!(
                "is of the type {}, which JSON cannot hold; convert it to text, a number, a list or a dict",
                value.get_type().name()?
            )));
        }
        self.convert(&plainer, levels)
    }
}

fn text_of<'a>(text: &'a Bound<'_, PyString>) -> Result<&'a str, Refusal> {
    text.to_str()
        .map_err(|_| Refusal::unfit("holds half of a surrogate pair; remove that character"))
}

/// The number that `digits` prints as, if a float could come near it.
fn number(digits: PyResult<Bound<'_, PyAny>>) -> Result<Value, Refusal> {
    let number = digits.ok().and_then(|digits| digits.to_string().parse::<Number>().ok());
    number.filter(|number| number.as_f64().is_some()).map(Value::from).ok_or_else(not_finite)
}

fn not_finite() -> Refusal {
    Refusal::unfit("is NaN, infinite or too large, which JSON cannot hold; give a finite number")
}

pub(crate) fn from_json<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::String(text) => text.into_bound_py_any(py),
        Value::Number(number) => match number.as_i64() {
            Some(small) => small.into_bound_py_any(py),
            None if number.is_f64() => number.as_f64().into_bound_py_any(py),
            None => py.get_type::<PyInt>().call1((number.to_string(),)),
        },
        Value::Array(items) => {
            let items = items.iter().map(|item| from_json(py, item));
            items.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Value::Object(object) => {
            let dict = PyDict::new(py);
            for (key, item) in object {
                dict.set_item(key, from_json(py, item)?)?;
            }
            Ok(dict.into_any())
        }
    }
}
