//! Reading the operations of a group.
//!
//! A large command takes seconds to fold, and a page that follows the log asks for it again and
//! again. Its fold is therefore kept, and is given only the events that have come since.

use std::collections::VecDeque;

use sharedos_ports::{Address, Id, NamespaceId, ResourceRef};
use sharedos_store::sql::Store;

use super::filter::EventFilter;
use super::fold::{Fold, Operation};
use super::reader::Reader;
use super::selection::Group;
use super::summaries::Summariser;
use super::summary::STRETCH;
use crate::error::Result;

/// More than a page of the console has entries.
const MAX_KEPT: usize = 128;

/// The folds of long operations, the one that was used last at the back.
#[derive(Default)]
pub(super) struct LongFolds(VecDeque<(Key, Progress)>);

/// All that a fold depends on, other than its events.
#[derive(PartialEq)]
struct Key {
    tenant: NamespaceId,
    operation: Id,
    /// It moves when the start of the operation is archived.
    first: i64,
    actor: Option<Address>,
    session: Option<Id>,
    resource: Option<ResourceRef>,
}

struct Progress {
    last_read: i64,
    fold: Fold,
    ended: Vec<Operation>,
}

impl Progress {
    fn new(filter: &EventFilter) -> Self {
        Self { last_read: 0, fold: filter.fold(), ended: Vec::new() }
    }
}

impl LongFolds {
    fn progress_of(&mut self, key: Key, filter: &EventFilter) -> &mut Progress {
        let position = self.0.iter().position(|(kept, _)| *kept == key);
        let kept = position.and_then(|position| self.0.remove(position));
        if self.0.len() >= MAX_KEPT {
            self.0.pop_front();
        }
        &mut self.0.push_back_mut(kept.unwrap_or_else(|| (key, Progress::new(filter)))).1
    }
}

/// One tenant's part of a store's trail.
pub(crate) struct Source<'a> {
    pub(crate) store: &'a Store,
    pub(crate) tenant: &'a NamespaceId,
    pub(crate) summariser: &'a Summariser,
}

impl Source<'_> {
    /// The short operations of a block, or the long one of a group, that `filter` wants.
    pub(crate) async fn operations_in(
        &self,
        group: &Group<'_>,
        filter: &EventFilter,
    ) -> Result<Vec<Operation>> {
        if !group.has_entries() {
            return Ok(Vec::new());
        }
        let Some(operation) = group.operation().filter(|_| group.last() - group.first() >= STRETCH)
        else {
            return self.fold_on(&mut Progress::new(filter), group, filter).await;
        };
        let key = Key {
            tenant: self.tenant.clone(),
            operation: operation.clone(),
            first: group.first(),
            actor: filter.actor.clone(),
            session: filter.session.clone(),
            resource: filter.resource.clone(),
        };
        let mut kept = self.summariser.long_folds.lock().await;
        self.fold_on(kept.progress_of(key, filter), group, filter).await
    }

    /// `progress` stays sound if this is dropped halfway.
    async fn fold_on(
        &self,
        progress: &mut Progress,
        group: &Group<'_>,
        filter: &EventFilter,
    ) -> Result<Vec<Operation>> {
        let prefilter = match group.operation() {
            Some(operation) => serde_json::to_string(operation)?,
            None => filter.prefilter(),
        };
        let mut reader = Reader::of(self.store, group.spans()).after(progress.last_read);
        while let Some(stored) = reader.next().await? {
            if stored.text.contains(&prefilter) {
                let event = stored.event()?;
                let is_of_the_group =
                    group.operation().is_none_or(|own| event.operation_id.as_ref() == Some(own));
                if is_of_the_group && filter.is_about(self.tenant, &event.identity) {
                    progress.ended.extend(progress.fold.add(stored.sequence, &event));
                }
            }
            progress.last_read = stored.sequence;
        }
        // What a block sees only a part of is whole in another group.
        let is_long = group.operation().is_some();
        let ended = progress.ended.iter().filter(|it| is_long || !it.is_fragment());
        let open = progress.fold.open.iter().filter(|_| is_long);
        Ok(ended.chain(open).filter(|it| filter.wants(*it)).cloned().collect())
    }
}
