//! How much of the server one token may take.
//!
//! Of each thing a token gets at most half of what the others have left, so there is always some
//! for the next.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use sharedos_http::ApiError;
use sharedos_ports::Digest;

const MAX_RUNNING: usize = 512;
/// Subscriptions, and requests that wait for a person.
const MAX_WAITING: usize = 256;
const MAX_BYTES: usize = 512 << 20;

/// Something of which there is only so much.
#[derive(Clone)]
struct Pool(Arc<Mutex<Holdings>>);

struct Holdings {
    free: usize,
    by_token: HashMap<Digest, usize>,
}

/// A part of a pool, which is free again when this is dropped.
struct Share {
    pool: Pool,
    token: Digest,
    amount: usize,
}

impl Pool {
    fn of(size: usize) -> Self {
        Self(Arc::new(Mutex::new(Holdings { free: size, by_token: HashMap::new() })))
    }

    fn empty_share(&self, token: Digest) -> Share {
        Share { pool: self.clone(), token, amount: 0 }
    }
}

impl Share {
    /// Says whether the token may have that much.
    fn grow_to(&mut self, amount: usize) -> bool {
        let more = amount.saturating_sub(self.amount);
        if more == 0 {
            return true;
        }
        let mut holdings = self.pool.0.lock();
        let held = holdings.by_token.get(&self.token).copied().unwrap_or(0) + more;
        let Some(free) = holdings.free.checked_sub(more).filter(|free| held <= *free) else {
            return false;
        };
        holdings.free = free;
        holdings.by_token.insert(self.token, held);
        self.amount = amount;
        true
    }

    fn give_back(&mut self) {
        let amount = std::mem::take(&mut self.amount);
        let mut holdings = self.pool.0.lock();
        holdings.free += amount;
        if let Some(held) = holdings.by_token.remove(&self.token).filter(|held| *held > amount) {
            holdings.by_token.insert(self.token, held - amount);
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.give_back();
    }
}

pub(crate) struct Slots {
    running: Pool,
    waiting: Pool,
    bytes: Pool,
}

/// What one request holds, which is free again when the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Slot(Arc<Mutex<Shares>>);

struct Shares {
    running: Share,
    waiting: Share,
    bytes: Share,
}

fn overloaded(what: &str) -> ApiError {
    let message = format!("This token has its share of {what}; try again when some have ended.");
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", message)
}

impl Slots {
    pub(crate) fn new() -> Self {
        Self {
            running: Pool::of(MAX_RUNNING),
            waiting: Pool::of(MAX_WAITING),
            bytes: Pool::of(MAX_BYTES),
        }
    }

    pub(crate) fn take(&self, token: Digest) -> Result<Slot, ApiError> {
        let mut running = self.running.empty_share(token);
        if !running.grow_to(1) {
            return Err(overloaded(&format!("the {MAX_RUNNING} requests that may run")));
        }
        let (waiting, bytes) = (self.waiting.empty_share(token), self.bytes.empty_share(token));
        Ok(Slot(Arc::new(Mutex::new(Shares { running, waiting, bytes }))))
    }
}

impl Slot {
    /// Notes that the request takes this much memory in all.
    pub(crate) fn occupy(&self, bytes: usize) -> Result<(), ApiError> {
        match self.0.lock().bytes.grow_to(bytes) {
            true => Ok(()),
            false => Err(overloaded(&format!("the {} MiB for open requests", MAX_BYTES >> 20))),
        }
    }

    /// Trades it for a slot among those that wait, and says whether there was one.
    pub(crate) fn step_aside(&self) -> bool {
        let mut shares = self.0.lock();
        let may_wait = shares.waiting.grow_to(1);
        if may_wait {
            shares.running.give_back();
        }
        may_wait
    }

    /// An event stream runs on after its head is sent, so the body holds the request's slot.
    pub(crate) fn held_by(self, body: Body) -> Body {
        Body::new(body.map_frame(move |frame| {
            let _held = &self;
            frame
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_for(slots: &Slots, token: &str) -> Vec<Slot> {
        std::iter::from_fn(|| slots.take(Digest::of_bytes(token)).ok()).collect()
    }

    #[test]
    fn a_token_gets_half_of_what_is_left_and_gives_it_back() {
        let slots = Slots::new();
        let (first, second) = (all_for(&slots, "a"), all_for(&slots, "b"));
        assert_eq!([first.len(), second.len()], [MAX_RUNNING / 2, MAX_RUNNING / 4]);

        assert!(first[0].occupy(MAX_BYTES / 2).is_ok() && first[1].occupy(1).is_err());
        assert!(second[0].occupy(MAX_BYTES / 4).is_ok());
        drop((first, second));
        assert_eq!(all_for(&slots, "b").len(), MAX_RUNNING / 2);
    }

    #[test]
    fn those_that_wait_are_bounded_and_leave_their_running_slots_free() {
        let slots = Slots::new();
        let mut waiting = all_for(&slots, "a");
        waiting.retain(Slot::step_aside);
        assert_eq!(waiting.len(), MAX_WAITING / 2);
        assert!(waiting.iter().all(Slot::step_aside));
        assert_eq!(all_for(&slots, "a").len(), MAX_RUNNING / 2);
    }
}
