//! The audit trail: reading, counting, verifying and archiving it.

mod archive;
mod events;
mod log;
mod pages;
mod statistics;
mod verify;

pub use archive::{Archived, verify_archive};
pub use events::Events;
pub use log::Log;
pub use pages::LogPage;
pub use statistics::Statistics;
pub use verify::Verified;

use crate::error::Result;
use crate::index::filter::EventFilter;
use crate::index::fold::Operation;
use crate::index::operations::Source;
use crate::index::selection::Group;
use crate::tenant::Tenant;

impl Tenant {
    async fn operations_in(
        &self,
        group: &Group<'_>,
        filter: &EventFilter,
    ) -> Result<Vec<Operation>> {
        let source = Source { store: &self.store, tenant: &self.id, summariser: &self.summariser };
        source.operations_in(group, filter).await
    }
}
