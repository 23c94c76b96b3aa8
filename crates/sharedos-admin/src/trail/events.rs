//! Reading the trail.

use sharedos_ports::AuditEvent;

use crate::error::Result;
use crate::index::filter::EventFilter;
use crate::index::reader::Reader;
use crate::tenant::Tenant;

/// A position in the trail, which is read a page at a time.
#[derive(Debug)]
pub struct Events {
    tenant: Tenant,
    filter: EventFilter,
    reader: Option<Reader>,
}

impl Tenant {
    /// The events that pass `filter`, oldest first.
    pub fn events(&self, filter: EventFilter) -> Events {
        Events { tenant: self.clone(), filter, reader: None }
    }

    /// The number of the latest event. While it stays the same, nothing has been done.
    pub async fn last_event(&self) -> Result<i64> {
        Ok(self.store.head().await?.sequence)
    }

    async fn reader_of_events(&self, filter: &EventFilter) -> Result<Reader> {
        if filter.wants_all() {
            return Ok(Reader::of(&self.store, vec![1..=i64::MAX]));
        }
        let contents = self.summariser.contents().await?;
        // Every event is in a block, whatever operation it belongs to.
        let blocks = contents.groups(filter).into_iter().filter(|it| it.operation().is_none());
        let mut spans: Vec<_> = blocks.flat_map(|block| block.spans()).collect();
        spans.push(contents.future());
        Ok(Reader::of(&self.store, spans))
    }
}

impl Events {
    /// The next event, or `None` at the end of the trail. Ask again later to follow it as it grows.
    pub async fn next(&mut self) -> Result<Option<AuditEvent>> {
        let Self { tenant, filter, reader } = self;
        let reader = match reader {
            Some(reader) => reader,
            None => reader.insert(tenant.reader_of_events(filter).await?),
        };
        while let Some(entry) = reader.next().await? {
            let event = entry.event()?;
            if filter.passes(&tenant.id, &event) {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }
}
