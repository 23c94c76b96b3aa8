//! Remembering what was worked out from a shared, immutable value, for as long as that value lives.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::RwLock;

/// A cache whose keys are `Arc`s, told apart by address. Nothing in it can go stale, since a key
/// cannot change, and the weak pointer keeps its address from being given to another.
pub(crate) struct PointerCache<K, V>(RwLock<Entries<K, V>>);

struct Entries<K, V> {
    by_address: HashMap<usize, (Weak<K>, V)>,
    /// The size at which the entries of keys that have been dropped are next removed.
    sweep_at: usize,
}

impl<K, V> Default for PointerCache<K, V> {
    fn default() -> Self {
        Self(RwLock::new(Entries { by_address: HashMap::default(), sweep_at: 0 }))
    }
}

impl<K, V: Clone> PointerCache<K, V> {
    pub(crate) fn get_or_compute(&self, key: &Arc<K>, compute: impl FnOnce(&K) -> V) -> V {
        let address = Arc::as_ptr(key).addr();
        if let Some((_, known)) = self.0.read().by_address.get(&address) {
            return known.clone();
        }
        let value = compute(key);
        // A key that nobody else holds will never be seen again.
        if Arc::strong_count(key) > 1 {
            let mut entries = self.0.write();
            if entries.by_address.len() >= entries.sweep_at {
                entries.by_address.retain(|_, (key, _)| key.strong_count() > 0);
                entries.sweep_at = 2 * entries.by_address.len() + 1;
            }
            entries.by_address.insert(address, (Arc::downgrade(key), value.clone()));
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_computed_once_and_goes_with_its_key() {
        let cache = PointerCache::default();
        let value = Arc::new(());
        let kept = Arc::new(1);
        cache.get_or_compute(&Arc::clone(&kept), |_| None);
        for number in 0..100 {
            let passing = Arc::new(number);
            let computed = cache.get_or_compute(&Arc::clone(&passing), |_| Some(value.clone()));
            assert!(computed.is_some());
        }
        assert!(cache.get_or_compute(&kept, |_| Some(value.clone())).is_none());
        assert!(Arc::strong_count(&value) < 5);
    }
}
