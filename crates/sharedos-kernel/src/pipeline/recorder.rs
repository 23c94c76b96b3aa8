//! Writes a turn's events, with its opening event before all others.

use sharedos_ports::AuditEvent;
use tokio::sync::OnceCell;

use super::ports::Ports;
use crate::fault::Reported;

/// `authority.resolved` shares the write of the turn's first event, which saves a commit. It is
/// offered with each write until one that holds it succeeds.
pub(super) struct Recorder {
    pub(super) opening: AuditEvent,
    opened: OnceCell<()>,
}

impl Recorder {
    pub(super) fn new(opening: AuditEvent) -> Self {
        Self { opening, opened: OnceCell::new() }
    }

    pub(super) async fn write(&self, ports: &Ports, events: &[AuditEvent]) -> Result<(), Reported> {
        let mut is_written = events.is_empty();
        let open = || {
            is_written = true;
            let batch: Vec<_> = [&self.opening].into_iter().chain(events).cloned().collect();
            async move { ports.write(&batch).await }
        };
        self.opened.get_or_try_init(open).await?;
        if is_written { Ok(()) } else { ports.write(events).await }
    }
}
