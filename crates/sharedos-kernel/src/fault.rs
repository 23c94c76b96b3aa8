//! The boundary with host code. An error, a panic or a missed deadline behind it becomes a plain
//! "no answer" for the kernel, and the detail goes to the host's hook alone.

use std::any::Any;
use std::fmt;
use std::future::Future;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::poll_immediate;
use sharedos_ports::PortError;

/// A failure of something that the host plugged in.
#[derive(Debug, thiserror::Error)]
#[error("{kind} provider failed: {error}")]
#[non_exhaustive]
pub struct ProviderError {
    /// Which port failed.
    pub kind: ProviderKind,
    /// What it returned, or what it panicked with.
    pub error: PortError,
}

/// The port behind a [`ProviderError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ProviderKind {
    /// The grant source.
    Grants,
    /// The policy source or the ceiling.
    Policy,
    /// The usage store.
    Usage,
    /// The audit sink.
    Audit,
    /// A provider of tools.
    Catalog,
    /// A tool.
    Tool,
    /// A resource provider.
    Resource,
    /// The delegation resolver.
    Delegation,
    /// The message transport.
    Transport,
    /// The escalation sink.
    Escalation,
    /// The store of namespace settings.
    Settings,
    /// The replay store.
    Replay,
    /// The label store.
    Labels,
    /// An agent's runtime.
    Runtime,
    /// The clock.
    Clock,
    /// A caller's progress listener, or its requester.
    Progress,
}

/// The variant's name in lower case.
impl fmt::Display for ProviderKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A port gave no usable answer, and the host has been told why.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reported;

pub(crate) type Hook = Box<dyn Fn(&ProviderError) + Send + Sync>;

pub(crate) struct Faults {
    pub(crate) hook: Option<Hook>,
    pub(crate) deadline: Duration,
}

impl Faults {
    pub(crate) fn report(&self, kind: ProviderKind, error: impl Into<PortError>) -> Reported {
        // Error text can quote arguments, so the log gets only the kind.
        tracing::warn!(%kind, "a provider failed");
        if let Some(hook) = &self.hook {
            let error = ProviderError { kind, error: error.into() };
            // A hook that panics has nobody left to be reported to.
            drop(catch_unwind(AssertUnwindSafe(|| hook(&error))));
        }
        Reported
    }

    /// Calls a synchronous port.
    pub(crate) fn call<T>(
        &self,
        kind: ProviderKind,
        port: impl FnOnce() -> T,
    ) -> Result<T, Reported> {
        catch_unwind(AssertUnwindSafe(port)).map_err(|panic| self.panicked(kind, &*panic))
    }

    /// Runs host code for as long as it takes. Call the port inside `work`, not before it.
    pub(crate) fn run<T>(
        &self,
        kind: ProviderKind,
        work: impl Future<Output = T>,
    ) -> impl Future<Output = Result<T, Reported>> {
        let caught = AssertUnwindSafe(work).catch_unwind();
        caught.map(move |result| result.map_err(|panic| self.panicked(kind, &*panic)))
    }

    /// Asks an asynchronous port, under the deadline.
    pub(crate) async fn ask<T, F: Future<Output = Result<T, PortError>>>(
        &self,
        kind: ProviderKind,
        port: impl FnOnce() -> F,
    ) -> Result<T, Reported> {
        let answer = self.run(kind, async {
            let mut answer = pin!(port());
            // Ports in memory answer at once, and a timer would cost more than they do.
            if let Some(answer) = poll_immediate(&mut answer).await {
                return answer;
            }
            let late = |_| Err(format!("no answer within {:?}", self.deadline).into());
            Box::pin(tokio::time::timeout(self.deadline, answer)).await.unwrap_or_else(late)
        });
        answer.await?.map_err(|error| self.report(kind, error))
    }

    fn panicked(&self, kind: ProviderKind, panic: &(dyn Any + Send)) -> Reported {
        let text = panic.downcast_ref::<&str>().copied();
        let text = text.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
        self.report(kind, format!("panicked: {}", text.unwrap_or("no message")))
    }
}
