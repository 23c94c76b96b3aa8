//! Running Python's code from ours, which must be over before the interpreter exits.
//!
//! An exiting interpreter ends each daemon thread where it stands. One that stands above Rust's
//! frames aborts the process.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;

const PATIENCE: Duration = Duration::from_secs(1);

static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
static EXITING_THREAD: OnceLock<ThreadId> = OnceLock::new();

/// Does `work`, unless the interpreter is exiting on another thread.
pub(crate) fn call_back<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    if EXITING_THREAD.get().is_some_and(|exiting| *exiting != thread::current().id()) {
        return Err(PySystemExit::new_err(()));
    }
    UNDER_WAY.fetch_add(1, Ordering::SeqCst);
    let result = work();
    UNDER_WAY.fetch_sub(1, Ordering::SeqCst);
    result
}

/// Lets no other thread call back from now on, and gives those that are doing so time to finish.
#[pyfunction]
pub(crate) fn stop_callbacks(py: Python<'_>) {
    EXITING_THREAD.get_or_init(|| thread::current().id());
    let began = Instant::now();
    while UNDER_WAY.load(Ordering::SeqCst) > 0 && began.elapsed() < PATIENCE {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
    }
}
