//! Waking an event loop from another thread, without the interpreter's lock.
//!
//! A thread that took the lock while the interpreter exits would never get it back.

use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Wake, Waker};

use pyo3::prelude::*;

/// A descriptor that becomes readable when an operation is woken, and the numbers of those that were.
#[pyclass(frozen, module = "sharedos._native")]
pub(crate) struct Bell(Arc<Shared>);

struct Shared {
    reader: UnixStream,
    writer: UnixStream,
    woken: Mutex<Vec<u64>>,
}

struct Ringer(Arc<Shared>, u64);

impl Wake for Ringer {
    fn wake(self: Arc<Self>) {
        let Self(bell, number) = &*self;
        bell.woken.lock().unwrap_or_else(PoisonError::into_inner).push(*number);
        // It fails only if the socket is full, and is then readable already.
        drop((&bell.writer).write(&[0]));
    }
}

impl Bell {
    pub(crate) fn waker(&self, number: u64) -> Waker {
        Arc::new(Ringer(Arc::clone(&self.0), number)).into()
    }
}

#[pymethods]
impl Bell {
    #[new]
    fn new() -> PyResult<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Self(Arc::new(Shared { reader, writer, woken: Mutex::default() })))
    }

    fn fileno(&self) -> RawFd {
        self.0.reader.as_raw_fd()
    }

    /// The numbers of the operations that have been woken since this was last asked.
    fn take(&self) -> Vec<u64> {
        drop((&self.0.reader).read(&mut [0; 4096]));
        std::mem::take(&mut self.0.woken.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
