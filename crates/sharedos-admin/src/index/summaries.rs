//! Keeping the summaries up to date.
//!
//! They are made after the commits that they tell of, so no call waits for them. A reader makes
//! whichever are missing.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use sharedos_store::sql::Store;
use tokio::sync::Mutex;

use super::operations::LongFolds;
use super::reader::Reader;
use super::summary::{Part, STRETCH, Stretch, is_current, parse, surroundings};
use crate::error::{Error, Result};

/// The parts of the whole trail at one moment.
pub(crate) struct Contents {
    pub(crate) base: i64,
    pub(crate) head: i64,
    /// By the number of the event before each stretch.
    pub(crate) stretches: BTreeMap<i64, Arc<[Part]>>,
}

impl Contents {
    /// Whether the stretch after `start` has all its surroundings, and so will never change.
    pub(crate) fn is_complete(&self, start: i64) -> bool {
        let (first, last) = surroundings(start).into_inner();
        self.base < first && last <= self.head
    }

    fn starts(&self) -> impl Iterator<Item = i64> + use<> {
        (self.base / STRETCH..=self.head / STRETCH).map(|number| number * STRETCH)
    }
}

pub(crate) struct Summariser {
    store: Store,
    /// The parts of the complete stretches that have been read.
    known: Mutex<BTreeMap<i64, Arc<[Part]>>>,
    recorded_here: AtomicI64,
    catching_up: Mutex<()>,
    pub(super) long_folds: Mutex<LongFolds>,
}

impl Summariser {
    pub(crate) fn new(store: Store) -> Arc<Self> {
        let (known, recorded_here, catching_up, long_folds) = Default::default();
        Arc::new(Self { store, known, recorded_here, catching_up, long_folds })
    }

    /// Is told of each commit of this process, and now and then summarises in the background.
    pub(crate) fn note_recorded(self: &Arc<Self>, events: usize) {
        let events = events as i64;
        let before = self.recorded_here.fetch_add(events, Ordering::Relaxed);
        if before / STRETCH != (before + events) / STRETCH {
            let summariser = Arc::clone(self);
            tokio::spawn(async move {
                if let Err(error) = summariser.catch_up().await {
                    tracing::debug!(%error, "the trail was not summarised");
                }
            });
        }
    }

    async fn catch_up(&self) -> Result {
        let Ok(_alone) = self.catching_up.try_lock() else { return Ok(()) };
        let bounds = self.bounds().await?;
        let last = self.store.last_summary().await?;
        for start in bounds.starts().filter(|it| Some(*it) > last && bounds.is_complete(*it)) {
            let summary = self.compute(start, bounds.head).await?.to_summary(start)?;
            self.store.keep_summary(summary).await?;
        }
        Ok(())
    }

    pub(crate) async fn contents(&self) -> Result<Contents> {
        let mut known = self.known.lock().await;
        let mut contents = self.bounds().await?;
        known.retain(|start, _| contents.is_complete(*start));

        let is_missing = |start: &i64| contents.is_complete(*start) && !known.contains_key(start);
        if let Some(first_missing) = contents.starts().find(is_missing) {
            for (start, text) in self.store.summarised_contents(first_missing).await? {
                if let Some(parts) = parse::<Part>(&text) {
                    known.insert(start, parts.into());
                }
            }
        }
        for start in contents.starts() {
            if let Some(parts) = known.get(&start).filter(|_| contents.is_complete(start)) {
                contents.stretches.insert(start, Arc::clone(parts));
                continue;
            }
            let stretch = self.compute(start, contents.head).await?;
            if contents.is_complete(start) {
                // Reading goes on where nothing can be written, as on a full disk.
                drop(self.store.keep_summary(stretch.to_summary(start)?).await);
                known.insert(start, stretch.parts.clone().into());
            }
            contents.stretches.insert(start, stretch.parts.into());
        }
        Ok(contents)
    }

    /// The chain does not cover the summaries, and a false one would hide events from a filter.
    pub(crate) async fn verify(&self) -> Result {
        let bounds = self.bounds().await?;
        let contents = self.store.summarised_contents(bounds.base).await?;
        let counts = HashMap::<_, _>::from_iter(self.store.summarised_counts(bounds.base).await?);
        let mut first_false = None;
        for (start, contents) in contents.into_iter().filter(|it| bounds.is_complete(it.0)) {
            let true_one = self.compute(start, bounds.head).await?.to_summary(start)?;
            let counts = counts.get(&start).map_or("", String::as_str);
            let texts = [(contents.as_str(), &true_one.contents), (counts, &true_one.counts)];
            // No reader believes a text of another format, so it has hidden nothing.
            if texts.iter().any(|(stored, true_one)| is_current(stored) && stored != true_one) {
                self.store.keep_summary(true_one).await?;
                self.known.lock().await.clear();
                *self.long_folds.lock().await = LongFolds::default();
                first_false.get_or_insert(start);
            } else if !texts.iter().all(|(stored, _)| is_current(stored)) {
                drop(self.store.keep_summary(true_one).await);
            }
        }
        match first_false {
            None => Ok(()),
            Some(start) => Err(Error::failed(format!(
                "the chain holds, but the index of the events after {start} was changed and may \
                 have hidden some; it has been made anew, so read the trail again"
            ))),
        }
    }

    async fn bounds(&self) -> Result<Contents> {
        let base = self.store.base().await?.sequence;
        let head = self.store.head().await?.sequence;
        Ok(Contents { base, head, stretches: BTreeMap::new() })
    }

    async fn compute(&self, start: i64, head: i64) -> Result<Stretch> {
        let (first, last) = surroundings(start).into_inner();
        let mut reader = Reader::of(&self.store, vec![first..=last.min(head)]);
        let mut entries = Vec::new();
        while let Some(entry) = reader.next().await? {
            entries.push(entry);
        }
        let work = tokio::task::spawn_blocking(move || Stretch::of(start, &entries));
        work.await.map_err(Error::failed)?
    }
}
