//! How each act went, kept for the one page that follows it.

use std::collections::VecDeque;

use parking_lot::Mutex;
use sharedos_host::{Result, Warning};
use sharedos_ports::Id;

/// A browser may never ask for the page, so only the latest are kept.
const KEPT: usize = 64;

/// What an act did, and what to know of that.
pub(super) struct Done(pub(super) String, pub(super) Vec<Warning>);

#[derive(Default)]
pub(super) struct Notices(Mutex<VecDeque<(Id, Result<Done>)>>);

impl Notices {
    /// Returns the key by which to take it.
    pub(super) fn keep(&self, act: Result<Done>) -> Id {
        let (mut kept, key) = (self.0.lock(), Id::random());
        kept.truncate(KEPT - 1);
        kept.push_front((key.clone(), act));
        key
    }

    pub(super) fn take(&self, key: &str) -> Option<Result<Done>> {
        let mut kept = self.0.lock();
        let position = kept.iter().position(|(known, _)| known.as_str() == key)?;
        kept.remove(position).map(|(_, act)| act)
    }
}
