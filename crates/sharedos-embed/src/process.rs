//! What belongs to one process, and cannot be carried across a fork: the runtime, each open store
//! and each sandbox. All of it is made at its first use.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use sharedos_admin::Tenant;
use sharedos_ports::{NamespaceId, ToolHandler};
use sharedos_store::sql::Store;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;

use crate::error::{Error, Result};

/// How long closing waits for work that is under way.
const GRACE: Duration = Duration::from_secs(5);

static CURRENT: Mutex<Option<Arc<Process>>> = Mutex::new(None);

pub(crate) struct Process {
    id: u32,
    runtime: Runtime,
    pub(crate) handle: Handle,
    /// By the number of each kernel's lease.
    kernels: Mutex<HashMap<u64, Arc<Resources>>>,
    /// The SQLite files that this process has opened.
    files: Mutex<Vec<PathBuf>>,
    /// Those that an ancestor had open when it forked.
    inherited_files: Vec<PathBuf>,
}

/// What one kernel has in this process.
#[derive(Default)]
pub(crate) struct Resources {
    pub(crate) tasks: TaskTracker,
    pub(crate) store: OnceCell<OpenStore>,
    pub(crate) shells: Mutex<HashMap<ShellKey, Arc<dyn ToolHandler>>>,
}

/// A tenant, and the root of its files.
pub(crate) type ShellKey = (NamespaceId, Option<PathBuf>);

#[derive(Clone)]
pub(crate) struct OpenStore {
    pub(crate) store: Store,
    /// Keeps the record of every tenant.
    pub(crate) trail: Tenant,
}

impl Process {
    pub(crate) fn current() -> Result<Arc<Self>> {
        let mut current = CURRENT.lock();
        let mut inherited_files = Vec::new();
        if let Some(parent) = current.take_if(|process| process.is_inherited()) {
            inherited_files = [&parent.inherited_files[..], &parent.files.lock()].concat();
            // Its threads were not copied, and closing its connections would harm the parent.
            std::mem::forget(parent);
        }
        match &*current {
            Some(process) => Ok(Arc::clone(process)),
            None => Ok(Arc::clone(current.insert(Arc::new(Self::start(inherited_files)?)))),
        }
    }

    fn start(inherited_files: Vec<PathBuf>) -> Result<Self> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(2).thread_name("sharedos").enable_all().build();
        let runtime = runtime.map_err(Error::unavailable)?;
        Ok(Self {
            id: std::process::id(),
            handle: runtime.handle().clone(),
            runtime,
            kernels: Mutex::default(),
            files: Mutex::default(),
            inherited_files,
        })
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.id != std::process::id()
    }

    pub(crate) fn resources(&self, lease: &Lease) -> Arc<Resources> {
        Arc::clone(self.kernels.lock().entry(lease.number).or_default())
    }

    /// Notes that `file` is about to be opened. SQLite remembers the locks of an inherited
    /// connection, which a child does not hold, so a new connection would run without them.
    pub(crate) fn claim_file(&self, file: &Path) -> Result {
        if self.inherited_files.iter().any(|inherited| inherited == file) {
            return Err(Error::unavailable(
                "this process was forked while its parent had a call under way, so it cannot use \
                 the SQLite store; fork between calls, spawn the workers, or use PostgreSQL",
            ));
        }
        let mut files = self.files.lock();
        if !files.iter().any(|known| known == file) {
            files.push(file.to_owned());
        }
        Ok(())
    }
}

impl Resources {
    async fn close(&self) {
        self.shells.lock().clear();
        if let Some(open) = self.store.get() {
            open.trail.close().await;
        }
    }
}

/// Closes every store and ends every thread, unless an operation is under way. They come back at
/// their next use. Call it before the process forks, and before it exits. It blocks,
/// and no other thread may fork meanwhile.
pub fn release_process() {
    let is_idle =
        |process: &mut Arc<Process>| !process.is_inherited() && Arc::strong_count(process) == 1;
    let Some(process) = CURRENT.lock().take_if(is_idle).and_then(Arc::into_inner) else { return };
    let Process { runtime, kernels, inherited_files, .. } = process;
    runtime.block_on(async {
        for resources in kernels.into_inner().into_values() {
            drop(tokio::time::timeout(GRACE, resources.close()).await);
        }
    });
    runtime.shutdown_timeout(GRACE);
    if !inherited_files.is_empty() {
        // What it has inherited stays with it.
        *CURRENT.lock() = Process::start(inherited_files).ok().map(Arc::new);
    }
}

/// A kernel's right to resources in each process that it is used in. Dropping it gives them up.
#[derive(Debug)]
pub(crate) struct Lease {
    number: u64,
    /// The only process that may use the kernel, if its state is in memory.
    confined_to: Option<u32>,
    is_closed: AtomicBool,
}

impl Lease {
    pub(crate) fn new(is_in_memory: bool) -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self {
            number: ISSUED.fetch_add(1, Ordering::Relaxed),
            confined_to: is_in_memory.then(std::process::id),
            is_closed: AtomicBool::new(false),
        }
    }

    /// Fails unless an operation may begin.
    pub(crate) fn check(&self) -> Result {
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(Error::unavailable("the kernel has been closed; make a new one"));
        }
        if self.confined_to.is_some_and(|process| process != std::process::id()) {
            return Err(Error::unavailable(
                "a kernel in memory cannot be used after a fork, since each process would spend \
                 its own copy of every budget; give it a `store`, or make it in the worker",
            ));
        }
        Ok(())
    }

    /// Refuses new operations, gives those under way some time, and closes the store.
    pub(crate) async fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        let Ok(process) = Process::current() else { return };
        let resources = process.resources(self);
        resources.tasks.close();
        drop(tokio::time::timeout(GRACE, resources.tasks.wait()).await);
        // An operation that takes longer opens the store again, to record its ending.
        process.kernels.lock().remove(&self.number);
        drop(tokio::time::timeout(GRACE, resources.close()).await);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let process = CURRENT.lock().clone().filter(|process| !process.is_inherited());
        if let Some(process) = process
            && let Some(resources) = process.kernels.lock().remove(&self.number)
        {
            // The task holds the process, so that a fork in the meantime knows of the open store.
            let held = Arc::clone(&process);
            process.handle.spawn(async move {
                resources.close().await;
                drop(held);
            });
        }
    }
}
