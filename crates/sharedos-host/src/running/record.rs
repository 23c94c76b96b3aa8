//! The way of events to the store. What the store cannot take waits in the journal.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sharedos_admin::{Error, Result};
use sharedos_files::Journal;
use sharedos_ports::{AuditEvent, AuditKind, AuditSink, PortError, async_trait};
use tokio::time::timeout;

use crate::host::Host;

/// How long an ending waits for a store that has failed the write before it.
const SHORT_DEADLINE: Duration = Duration::from_secs(1);

/// The audit sink of a host's kernels.
pub(super) struct HostAudit {
    host: Host,
    /// Whether the last write failed, or was given up on.
    is_failing: AtomicBool,
}

#[async_trait]
impl AuditSink for HostAudit {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.observe(events);
        self.attempt(self.host.tenant.record(events)).await?;
        if self.host.is_record_behind.swap(false, Ordering::Relaxed) {
            let host = self.host.clone();
            tokio::spawn(async move { host.record_what_was_left().await });
        }
        Ok(())
    }

    /// Nobody will send an ending again, so it is kept if the write fails or is given up on.
    async fn record_ending(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.observe(events);
        let Host { tenant, journal, is_record_behind, .. } = &self.host;
        let Some(journal) = journal else { return tenant.record_ending(events).await };

        // Changes that are unwritten at the end were left behind in their entry. Whoever takes that
        // over records them, and a write from here could store them a second time.
        let mut events = Cow::from(events);
        if events.iter().any(is_change) {
            events.to_mut().retain(|event| !is_change(event));
            is_record_behind.store(true, Ordering::Relaxed);
        }

        let mut unsent =
            Unsent { journal: Some(journal), events: &events, is_behind: is_record_behind };
        let write = self.attempt(tenant.record_ending(&events));
        if self.is_failing.load(Ordering::Relaxed) {
            timeout(SHORT_DEADLINE, write)
                .await
                .map_err(|_| "the store is still unavailable")??;
        } else {
            write.await?;
        }
        unsent.journal = None;
        Ok(())
    }
}

impl HostAudit {
    pub(super) fn new(host: Host) -> Self {
        Self { host, is_failing: AtomicBool::new(false) }
    }

    fn observe(&self, events: &[AuditEvent]) {
        if let Some(observer) = &self.host.observer {
            events.iter().for_each(observer.as_ref());
        }
    }

    async fn attempt(
        &self,
        write: impl Future<Output = Result<(), PortError>>,
    ) -> Result<(), PortError> {
        let mut attempt = Attempt { is_failing: &self.is_failing, has_succeeded: false };
        write.await?;
        attempt.has_succeeded = true;
        Ok(())
    }
}

fn is_change(event: &AuditEvent) -> bool {
    matches!(event.kind, AuditKind::ProcessChanged(_))
}

/// Notes how a write went when it is dropped, since one that misses its deadline never returns.
struct Attempt<'a> {
    is_failing: &'a AtomicBool,
    has_succeeded: bool,
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.is_failing.store(!self.has_succeeded, Ordering::Relaxed);
    }
}

/// Puts events in the journal when it is dropped.
struct Unsent<'a> {
    journal: Option<&'a Journal>,
    events: &'a [AuditEvent],
    is_behind: &'a AtomicBool,
}

impl Drop for Unsent<'_> {
    fn drop(&mut self) {
        match self.journal.map(|journal| journal.keep_unsent(self.events)) {
            Some(Ok(())) => self.is_behind.store(true, Ordering::Relaxed),
            Some(Err(error)) => tracing::warn!(%error, "the ending of an operation is lost"),
            None => {}
        }
    }
}

impl Host {
    /// Records `event` now or, if the store is down, by way of the journal.
    pub(crate) async fn record_or_keep(&self, event: AuditEvent) {
        if let Err(error) = HostAudit::new(self.clone()).record_ending(&[event]).await {
            tracing::warn!(%error, "the store could not take an event");
        }
    }

    /// Records what a killed program or an outage has left in the journal. One damaged entry does not
    /// hold up the others.
    pub(crate) async fn record_what_was_left(&self) -> Result {
        let Some(journal) = &self.journal else { return Ok(()) };
        let mut outcome = Ok(());
        for left in journal.left_behind()? {
            let mut left = match left {
                Ok(left) => left,
                Err(damage) => {
                    outcome = Err(Error::from(damage));
                    continue;
                }
            };
            while let events @ [_, ..] = &*left.next_events()? {
                let recorded = self.store.record_late(events.to_vec()).await;
                recorded.inspect_err(|_| self.is_record_behind.store(true, Ordering::Relaxed))?;
                left.recorded()?;
            }
        }
        outcome
    }
}
