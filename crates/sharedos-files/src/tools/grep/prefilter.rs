//! Drops the files that have no match, on every core. The rest come back in their original order.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{Builder, Scope};

use tokio::sync::Semaphore;

use crate::skipped::Skipped;
use crate::walk::Selected;

/// A search of no more files than this is over before threads would help.
const UNFILTERED_FILES: usize = 256;
const BATCH_FILES: usize = 64;
/// Each folder stays open while its batch is in flight.
const BATCH_FOLDERS: usize = 4;
const BATCHES_PER_THREAD: usize = 3;

/// The limit for all searches together. It also bounds how many folders they keep open.
static THREADS: Semaphore = Semaphore::const_new(8);

/// A file, and what the walk skipped since the previous file. The walk runs ahead of the search, so
/// those entries are reported only if the search gets this far.
pub(super) struct Candidate {
    pub(super) skipped_before: Skipped,
    pub(super) file: Selected,
}

type Batch = Vec<Candidate>;

/// The channels to and from one thread.
struct Worker {
    to: Sender<Batch>,
    from: Receiver<Batch>,
}

pub(super) struct Prefilter<'scope, 'env, NewTest> {
    threads: &'scope Scope<'scope, 'env>,
    new_test: NewTest,
    files_seen: usize,
    workers: Vec<Worker>,
    batch: Batch,
    /// The worker of each batch in flight, oldest first.
    in_flight: VecDeque<usize>,
}

impl<'scope, 'env, NewTest, Test> Prefilter<'scope, 'env, NewTest>
where
    NewTest: Fn() -> Test,
    Test: FnMut(&Candidate) -> bool + Send + 'scope,
{
    /// `new_test` makes the test for one thread. A file may also pass without being tested.
    pub(super) fn new(threads: &'scope Scope<'scope, 'env>, new_test: NewTest) -> Self {
        let in_flight = VecDeque::new();
        Self { threads, new_test, files_seen: 0, workers: Vec::new(), batch: Vec::new(), in_flight }
    }

    /// Takes a file, and returns any that have passed by now.
    pub(super) fn add(&mut self, candidate: Candidate) -> Batch {
        self.files_seen += 1;
        if self.files_seen == UNFILTERED_FILES {
            let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
            self.workers = (0..cores).map_while(|_| self.start_worker()).collect();
        }
        if self.workers.is_empty() {
            return vec![candidate];
        }
        self.batch.push(candidate);
        let folders =
            self.batch.chunk_by(|a, b| Arc::ptr_eq(&a.file.folder, &b.file.folder)).count();
        if self.batch.len() == BATCH_FILES || folders == BATCH_FOLDERS {
            self.send_batch();
        }
        let is_far_ahead = self.in_flight.len() > BATCHES_PER_THREAD * self.workers.len();
        if is_far_ahead { self.oldest().unwrap_or_default() } else { Vec::new() }
    }

    /// The files that pass and have not been returned yet.
    pub(super) fn finish(mut self) -> impl Iterator<Item = Batch> {
        if !self.batch.is_empty() {
            self.send_batch();
        }
        std::iter::from_fn(move || self.oldest())
    }

    fn start_worker(&self) -> Option<Worker> {
        let permit = THREADS.try_acquire().ok()?;
        let (to, batches) = channel::<Batch>();
        let (passed, from) = channel();
        let mut passes = (self.new_test)();
        let filter = move || {
            let _permit = permit;
            for mut batch in batches {
                batch.retain(&mut passes);
                if passed.send(batch).is_err() {
                    break;
                }
            }
        };
        Builder::new().spawn_scoped(self.threads, filter).ok().map(|_| Worker { to, from })
    }

    /// A thread stops early only by a panic, which its scope passes on. So no file is lost in silence.
    fn send_batch(&mut self) {
        let next = self.in_flight.back().map_or(0, |last| (last + 1) % self.workers.len());
        if let Some(worker) = self.workers.get(next) {
            drop(worker.to.send(std::mem::take(&mut self.batch)));
            self.in_flight.push_back(next);
        }
    }

    fn oldest(&mut self) -> Option<Batch> {
        self.workers.get(self.in_flight.pop_front()?)?.from.recv().ok()
    }
}
