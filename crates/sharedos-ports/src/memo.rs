//! A slot for something computed from an immutable value, which lives as long as that value.

use std::any::Any;
use std::sync::{Arc, OnceLock};

#[derive(Default)]
pub(crate) struct Memo(OnceLock<Arc<dyn Any + Send + Sync>>);

impl Memo {
    /// The slot is keyed by type, so whoever stores a private type cannot be handed a forgery.
    pub(crate) fn get<T: Any + Send + Sync>(&self, compute: impl Fn() -> T) -> Arc<T> {
        let kept = self.0.get_or_init(|| Arc::new(compute()));
        Arc::clone(kept).downcast().unwrap_or_else(|_| Arc::new(compute()))
    }
}
