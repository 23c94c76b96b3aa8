//! The native module of the Python package `sharedos`. It converts types, and decides nothing.

mod bell;
mod callbacks;
mod operation;
mod values;

use pyo3::prelude::*;

use crate::operation::Operation;
use crate::values::{Purpose, raise, to_json};

#[pyclass(frozen, module = "sharedos._native")]
struct Tool(sharedos_embed::Tool);

#[pymethods]
impl Tool {
    #[new]
    fn new(written: &Bound<'_, PyAny>) -> PyResult<Self> {
        sharedos_embed::Tool::new(to_json(written, Purpose::Input)?).map(Self).map_err(raise)
    }

    #[getter]
    fn model_name(&self) -> String {
        self.0.model_name()
    }
}

#[pyclass(frozen, module = "sharedos._native")]
struct Kernel(sharedos_embed::Kernel);

#[pymethods]
impl Kernel {
    #[new]
    fn new(options: &Bound<'_, PyAny>, tools: Vec<Bound<'_, Tool>>) -> PyResult<Self> {
        let tools = tools.iter().map(|tool| tool.get().0.clone()).collect();
        sharedos_embed::Kernel::new(to_json(options, Purpose::Input)?, tools)
            .map(Self)
            .map_err(raise)
    }

    fn tenant(&self, options: &Bound<'_, PyAny>) -> PyResult<Tenant> {
        self.0.tenant(to_json(options, Purpose::Input)?).map(Tenant).map_err(raise)
    }

    fn start(&self, method: &str) -> PyResult<Operation> {
        self.0.start(method).map(Operation).map_err(raise)
    }
}

#[pyclass(frozen, module = "sharedos._native")]
struct Tenant(sharedos_embed::Tenant);

#[pymethods]
impl Tenant {
    fn session(&self, options: &Bound<'_, PyAny>) -> PyResult<Session> {
        self.0.session(to_json(options, Purpose::Input)?).map(Session).map_err(raise)
    }

    fn start(&self, method: &str, input: &Bound<'_, PyAny>) -> PyResult<Operation> {
        self.0.start(method, to_json(input, Purpose::Input)?).map(Operation).map_err(raise)
    }
}

#[pyclass(frozen, module = "sharedos._native")]
struct Session(sharedos_embed::Session);

#[pymethods]
impl Session {
    fn invoke(&self, tool: &Tool, arguments: &Bound<'_, PyAny>) -> PyResult<Operation> {
        self.0.invoke(&tool.0, to_json(arguments, Purpose::Input)?).map(Operation).map_err(raise)
    }

    fn start(&self, method: &str, input: &Bound<'_, PyAny>) -> PyResult<Operation> {
        self.0.start(method, to_json(input, Purpose::Input)?).map(Operation).map_err(raise)
    }
}

#[pyfunction]
fn check_need(need: &Bound<'_, PyAny>) -> PyResult<()> {
    sharedos_embed::check_need(to_json(need, Purpose::Input)?).map_err(raise)
}

#[pyfunction]
fn release_process(py: Python<'_>) {
    py.detach(sharedos_embed::release_process);
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Kernel, Operation, Session, Tenant, Tool, bell::Bell, callbacks::stop_callbacks,
        check_need, release_process,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
