//! Waiting in a test for something that another thread or process is about to do.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough for a busy machine. Only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_mins(2);

const PAUSE: Duration = Duration::from_millis(25);

/// Evaluates a condition again and again until it holds.
///
/// # Panics
///
/// After [`PATIENCE`], with the condition's source text.
#[macro_export]
macro_rules! eventually {
    ($condition:expr $(,)?) => {
        $crate::wait::until($crate::wait::PATIENCE, stringify!($condition), || $condition)
    };
}

/// What [`eventually!`] expands to.
#[track_caller]
pub fn until(patience: Duration, condition: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < patience, "waited {patience:?} in vain for `{condition}`");
        sleep(PAUSE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_ends_as_soon_as_the_condition_holds() {
        let mut answers = [false, false, true, false].into_iter();
        eventually!(answers.next().unwrap());
        assert_eq!(answers.len(), 1);
    }

    #[test]
    #[should_panic(expected = "in vain for `the lock is free`")]
    fn giving_up_names_the_condition() {
        until(Duration::ZERO, "the lock is free", || false);
    }
}
