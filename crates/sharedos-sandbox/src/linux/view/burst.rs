//! Keeps the thread that answers requests awake through a burst of them.
//!
//! Waking a thread takes longer than most answers do, and a program that walks a tree asks again
//! as soon as it has one. A program that computes in between would only lose a core to the wait.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// How soon after an answer a request must come to be part of the same burst.
const GAP: Duration = Duration::from_micros(50);
/// A burst is over after this many waits in a row were in vain.
const PATIENCE: u32 = 3;
/// Between bursts, one answer in this many is followed by a wait, to notice the next.
const PROBE: u32 = 16;

pub(super) struct Burst {
    device: Arc<File>,
    /// How many answers ago a request last came in time.
    quiet_for: AtomicU32,
}

impl Burst {
    pub(super) fn new(device: Arc<File>) -> Self {
        Self { device, quiet_for: AtomicU32::new(0) }
    }

    /// Waits for the next request without sleeping, if it is likely to come at once.
    pub(super) fn linger(&self) {
        let quiet_for = self.quiet_for.fetch_add(1, Relaxed);
        if (quiet_for < PATIENCE || quiet_for.is_multiple_of(PROBE)) && self.goes_on() {
            self.quiet_for.store(0, Relaxed);
        }
    }

    fn goes_on(&self) -> bool {
        let start = Instant::now();
        while start.elapsed() < GAP {
            let mut device = [PollFd::new(&self.device, PollFlags::IN)];
            if poll(&mut device, Some(&Timespec::default())) != Ok(0) {
                return true;
            }
            // The program that was answered may be waiting for this very core.
            thread::yield_now();
        }
        false
    }
}
