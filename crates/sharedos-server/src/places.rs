//! How many requests may be open. Those that wait for a person are counted apart from the rest.

use std::sync::Arc;

use axum::body::Body;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_RUNNING: usize = 512;
const MAX_WAITING: usize = 256;

pub(crate) struct Places {
    running: Arc<Semaphore>,
    waiting: Arc<Semaphore>,
}

/// The place of one request, which is free again when the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Place {
    permit: Arc<Mutex<OwnedSemaphorePermit>>,
    waiting: Arc<Semaphore>,
}

impl Places {
    pub(crate) fn new() -> Self {
        Self {
            running: Arc::new(Semaphore::new(MAX_RUNNING)),
            waiting: Arc::new(Semaphore::new(MAX_WAITING)),
        }
    }

    pub(crate) fn take(&self) -> Option<Place> {
        let permit = Arc::clone(&self.running).try_acquire_owned().ok()?;
        Some(Place { permit: Arc::new(Mutex::new(permit)), waiting: Arc::clone(&self.waiting) })
    }
}

impl Place {
    /// Trades it for a place among those that wait, and says whether there was one.
    pub(crate) fn step_aside(&self) -> bool {
        let mut permit = self.permit.lock();
        if Arc::ptr_eq(permit.semaphore(), &self.waiting) {
            return true;
        }
        let Ok(waiting) = Arc::clone(&self.waiting).try_acquire_owned() else { return false };
        *permit = waiting;
        true
    }

    /// An event stream runs on after its head is sent, so the body holds the request's place.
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

    #[test]
    fn those_that_wait_are_bounded_and_leave_every_running_place_free() {
        let places = Places::new();
        let waiting: Vec<_> = (0..MAX_WAITING).map_while(|_| places.take()).collect();
        assert!(waiting.iter().all(Place::step_aside));

        let running: Vec<_> = std::iter::from_fn(|| places.take()).collect();
        assert_eq!(running.len(), MAX_RUNNING);
        assert!(!running.iter().any(Place::step_aside));
        assert!(waiting.iter().all(Place::step_aside));

        drop(waiting);
        assert!(running.first().is_some_and(Place::step_aside));
    }
}
