//! Ruling files out on every core. Those that pass come back in the order in which they were given.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{Builder, Scope};

use tokio::sync::Semaphore;

use crate::skipped::Skipped;
use crate::walk::Selected;

/// A search of no more files than this is over before threads would help.
const UNSIFTED_FILES: usize = 256;
const BATCH_FILES: usize = 64;
/// Each is kept open while its batch is out.
const BATCH_FOLDERS: usize = 4;
const BATCHES_PER_THREAD: usize = 3;

/// For all searches together, which bounds the folders that they keep open too.
static THREADS: Semaphore = Semaphore::const_new(8);

/// A file, and what the walk left out since the one before. The walk runs ahead of the search, so
/// that counts only if the search gets this far.
pub(super) struct Step {
    pub(super) skipped_before: Skipped,
    pub(super) file: Selected,
}

type Batch = Vec<Step>;

/// The way to one thread and back.
struct Lane {
    to: Sender<Batch>,
    from: Receiver<Batch>,
}

pub(super) struct Sieve<'scope, 'env, NewTest> {
    threads: &'scope Scope<'scope, 'env>,
    new_test: NewTest,
    files_seen: usize,
    lanes: Vec<Lane>,
    batch: Batch,
    /// The lane of each batch that is out, oldest first.
    out: VecDeque<usize>,
}

impl<'scope, 'env, NewTest, Test> Sieve<'scope, 'env, NewTest>
where
    NewTest: Fn() -> Test,
    Test: FnMut(&Step) -> bool + Send + 'scope,
{
    /// `new_test` makes the test for one thread. A file may also pass without being tested.
    pub(super) fn new(threads: &'scope Scope<'scope, 'env>, new_test: NewTest) -> Self {
        let out = VecDeque::new();
        Self { threads, new_test, files_seen: 0, lanes: Vec::new(), batch: Vec::new(), out }
    }

    /// Takes a file, and returns any that have passed by now.
    pub(super) fn add(&mut self, step: Step) -> Batch {
        self.files_seen += 1;
        if self.files_seen == UNSIFTED_FILES {
            let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
            self.lanes = (0..cores).map_while(|_| self.start_lane()).collect();
        }
        if self.lanes.is_empty() {
            return vec![step];
        }
        self.batch.push(step);
        let folders =
            self.batch.chunk_by(|a, b| Arc::ptr_eq(&a.file.folder, &b.file.folder)).count();
        if self.batch.len() == BATCH_FILES || folders == BATCH_FOLDERS {
            self.send_batch();
        }
        let is_far_ahead = self.out.len() > BATCHES_PER_THREAD * self.lanes.len();
        if is_far_ahead { self.oldest().unwrap_or_default() } else { Vec::new() }
    }

    /// The files that pass and have not been returned yet.
    pub(super) fn rest(mut self) -> impl Iterator<Item = Batch> {
        if !self.batch.is_empty() {
            self.send_batch();
        }
        std::iter::from_fn(move || self.oldest())
    }

    fn start_lane(&self) -> Option<Lane> {
        let permit = THREADS.try_acquire().ok()?;
        let (to, batches) = channel::<Batch>();
        let (passed, from) = channel();
        let mut passes = (self.new_test)();
        let sift = move || {
            let _permit = permit;
            for mut batch in batches {
                batch.retain(&mut passes);
                if passed.send(batch).is_err() {
                    break;
                }
            }
        };
        Builder::new().spawn_scoped(self.threads, sift).ok().map(|_| Lane { to, from })
    }

    /// A thread stops early only by a panic, which its scope passes on. So no file is lost in silence.
    fn send_batch(&mut self) {
        let next = self.out.back().map_or(0, |last| (last + 1) % self.lanes.len());
        if let Some(lane) = self.lanes.get(next) {
            drop(lane.to.send(std::mem::take(&mut self.batch)));
            self.out.push_back(next);
        }
    }

    fn oldest(&mut self) -> Option<Batch> {
        self.lanes.get(self.out.pop_front()?)?.from.recv().ok()
    }
}
