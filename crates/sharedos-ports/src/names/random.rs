//! The random bytes of ids.

use std::cell::RefCell;

use forkguard::Guard;
use rand::Rng;

thread_local! {
    static FORKS: RefCell<Guard> = RefCell::default();
}

/// Bytes that nobody can guess, and that no other process gets.
pub(crate) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut generator = rand::rng();
    // A forked process starts with a copy of its parent's generator, and would repeat its ids.
    if FORKS.with_borrow_mut(Guard::detected_fork) {
        // The system has given a seed before, and has no way to stop giving them.
        let _ = generator.reseed();
    }
    let mut bytes = [0; N];
    generator.fill_bytes(&mut bytes);
    bytes
}
