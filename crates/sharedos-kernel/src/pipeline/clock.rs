//! A turn's view of time, in which time only removes authority.

use std::time::Duration;

use parking_lot::Mutex;
use sharedos_ports::Timestamp;
use tokio::time::Instant;

use crate::authority::Moment;

pub(super) struct TurnClock {
    pub(super) opened: Moment,
    /// The latest reading of the clock.
    clock: Mutex<Timestamp>,
    expires: Timestamp,
    /// The same limit on the monotonic clock, which a wall clock that steps back cannot extend.
    expires_monotonic: Option<Instant>,
}

impl TurnClock {
    pub(super) fn new(claimed: Timestamp, clock: Timestamp, max_age: Duration) -> Self {
        Self {
            opened: Moment { admitted: claimed.min(clock), latest: claimed.max(clock), clock },
            clock: Mutex::new(clock),
            expires: clock.saturating_add(max_age),
            expires_monotonic: Instant::now().checked_add(max_age),
        }
    }

    /// Takes in a reading of the clock, and returns the latest so far.
    pub(super) fn observe(&self, reading: Option<Timestamp>) -> Timestamp {
        let mut clock = self.clock.lock();
        *clock = reading.map_or(*clock, |reading| reading.max(*clock));
        *clock
    }

    /// The moment for a decision at `now`, unless the turn is too old to make one.
    pub(super) fn moment(&self, now: Timestamp) -> Option<Moment> {
        let expired =
            now > self.expires || self.expires_monotonic.is_some_and(|end| Instant::now() > end);
        (!expired).then(|| Moment {
            latest: self.opened.latest.max(now),
            clock: now,
            ..self.opened
        })
    }
}
