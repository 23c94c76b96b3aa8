//! The kernel as a program holds it.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::error::{Result, no_such_method};
use crate::operation::Operation;
use crate::setup::Setup;
use crate::storage::Storage;
use crate::tenant::Tenant;
use crate::tool::Tool;

/// A program's tools and rules, with a store for any number of tenants. Clones are cheap.
#[derive(Clone)]
pub struct Kernel {
    setup: Arc<Setup>,
    /// Serves each tenant that has no files or rules of its own.
    common: sharedos_kernel::Kernel,
}

impl Kernel {
    /// Reads the options `store`, `rules`, `labels`, `sandbox` and `ports`. The last lists which of
    /// `grants`, `policy`, `ceiling` and `audit` the program supplies. The sandbox has a `helper`, and
    /// may have `homes`, `read` and `env`.
    ///
    /// The store is opened at its first use in each process.
    pub fn new(options: Value, tools: Vec<Tool>) -> Result<Self> {
        let setup = Arc::new(Setup::new(options, tools)?);
        Ok(Self { common: setup.kernel(None, &[])?, setup })
    }

    /// Reads an `id` and an `owner`, and the `files` and `rules` that the tenant may have.
    pub fn tenant(&self, options: Value) -> Result<Tenant> {
        Tenant::new(&self.setup, &self.common, options)
    }

    /// Begins `open`, which opens the store now, or `prune` or `close`. Each returns null.
    pub fn start(&self, method: &str) -> Result<Operation> {
        let setup = Arc::clone(&self.setup);
        let prunes = match method {
            "close" => return Operation::untracked(async move { setup.lease.close().await }),
            "open" => false,
            "prune" => true,
            _ => return Err(no_such_method(method)),
        };
        Operation::returning(&self.setup.lease, |_| async move {
            if let Storage::Database(database) = &setup.storage {
                let work = database.with(move |open| async move {
                    if prunes { open.trail.prune().await } else { Ok(()) }
                });
                work.await??;
            }
            Ok(Value::Null)
        })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").finish_non_exhaustive()
    }
}
