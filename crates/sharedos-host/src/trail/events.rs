//! Reading the trail.

use sharedos_ports::{Address, AuditEvent, AuditOutcome, Id, Identity, Timestamp};
use sharedos_store::sql::Entry;

use crate::error::Result;
use crate::host::Host;

/// Which of the tenant's events to read. The default is all of them.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct EventFilter {
    /// Only those from this time on.
    pub since: Option<Timestamp>,
    /// Only this actor's.
    pub actor: Option<Address>,
    /// Only those of sessions with this id.
    pub session: Option<Id>,
    /// Only denials. In the log, that includes a command that was refused something.
    pub only_denied: bool,
}

impl EventFilter {
    /// Whether it takes in what is done under `identity`.
    pub(super) fn is_about(&self, host: &Host, identity: &Identity) -> bool {
        identity.namespace_id == host.settings().tenant
            && self.actor.as_ref().is_none_or(|actor| identity.actor == *actor)
            && self.session.as_ref().is_none_or(|session| identity.session == *session)
    }
}

/// A place in the trail, which is read a page at a time.
#[derive(Debug)]
pub struct Events {
    host: Host,
    filter: EventFilter,
    page: std::vec::IntoIter<Entry>,
    last_read: i64,
}

impl Host {
    /// The events that pass `filter`, oldest first.
    pub fn events(&self, filter: EventFilter) -> Events {
        Events { host: self.clone(), filter, page: Vec::new().into_iter(), last_read: 0 }
    }
}

impl Events {
    /// The next event, or `None` at the end of the trail. Ask again later to follow it as it grows.
    pub async fn next(&mut self) -> Result<Option<AuditEvent>> {
        loop {
            if self.page.as_slice().is_empty() {
                self.page = self.host.store.entries(self.last_read).await?.into_iter();
            }
            let Some(entry) = self.page.next() else { return Ok(None) };
            self.last_read = entry.sequence;
            let event = entry.event()?;
            if self.is_wanted(&event) {
                return Ok(Some(event));
            }
        }
    }

    fn is_wanted(&self, event: &AuditEvent) -> bool {
        self.filter.is_about(&self.host, &event.identity)
            && self.filter.since.is_none_or(|since| event.at >= since)
            && (!self.filter.only_denied || event.outcome == AuditOutcome::Denied)
    }
}
