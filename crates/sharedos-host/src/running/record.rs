//! The way of events to the store. What the store cannot take waits in the journal.

use std::sync::atomic::{AtomicBool, Ordering};

use sharedos_admin::{Error, Result};
use sharedos_files::Journal;
use sharedos_ports::{AuditEvent, AuditSink, PortError, async_trait};

use crate::host::Host;

/// The audit sink of a host's kernels.
pub(super) struct HostAudit(pub(super) Host);

#[async_trait]
impl AuditSink for HostAudit {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.observe(events);
        self.0.tenant.record(events).await?;
        if self.0.is_record_behind.swap(false, Ordering::Relaxed) {
            let host = self.0.clone();
            tokio::spawn(async move { host.record_what_was_left().await });
        }
        Ok(())
    }

    /// Nobody will send an ending again, so it is kept if the write fails or is given up on.
    async fn record_ending(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.observe(events);
        let journal = self.0.journal.as_ref();
        let mut unsent = Unsent { journal, events, is_behind: &self.0.is_record_behind };
        self.0.tenant.record_ending(events).await?;
        unsent.journal = None;
        Ok(())
    }
}

impl HostAudit {
    fn observe(&self, events: &[AuditEvent]) {
        if let Some(observer) = &self.0.observer {
            events.iter().for_each(observer.as_ref());
        }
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
