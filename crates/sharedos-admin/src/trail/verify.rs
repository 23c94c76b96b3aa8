//! Checking the hash chain.

use sharedos_ports::Digest;
use sharedos_store::sql::Head;

use crate::error::{Error, Result};
use crate::tenant::Tenant;

/// A chain that holds.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Verified {
    /// Its last point. Keep the hash elsewhere, to show later that nothing was cut or rewritten.
    pub head: Head,
    /// The head that the archive before it must have, unless it starts with the first event.
    pub base: Option<Head>,
}

/// What is noted while the points of a chain go by.
pub(super) struct Walk {
    /// A head that the chain should pass through, and has not yet.
    awaited: Option<Digest>,
    first: Option<Head>,
}

impl Walk {
    pub(super) fn awaiting(kept_head: Option<Digest>) -> Self {
        Self { awaited: kept_head, first: None }
    }

    pub(super) fn visit(&mut self, point: Head) {
        self.awaited.take_if(|awaited| *awaited == point.hash);
        self.first.get_or_insert(point);
    }

    pub(super) fn end_at(self, head: Head) -> Result<Verified> {
        if let Some(kept) = self.awaited {
            return Err(Error::failed(format!(
                "the chain never had the head {kept}: \
                 it was cut short or rewritten, or that part was archived"
            )));
        }
        Ok(Verified { head, base: self.first.filter(|first| first.sequence > 0) })
    }
}

impl Tenant {
    /// Checks the store's chain, which must pass through `kept_head` if there is one, and its index.
    /// `progress` is given the number of each event, and that of the last.
    pub async fn verify(
        &self,
        kept_head: Option<Digest>,
        mut progress: impl FnMut(i64, i64) + Send,
    ) -> Result<Verified> {
        let mut walk = Walk::awaiting(kept_head);
        let visit = |point: Head, last| {
            walk.visit(point);
            progress(point.sequence, last);
        };
        let head = self.store.verify(visit).await?;
        let verified = walk.end_at(head)?;
        self.summariser.verify().await?;
        Ok(verified)
    }
}
